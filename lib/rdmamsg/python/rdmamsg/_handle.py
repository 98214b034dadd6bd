# SPDX-License-Identifier: MIT
"""What listeners, connections and datagram endpoints share."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import errno
import math
import os
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from . import _native
from ._buffer import Borrowed, WritableBuffer
from ._native import check, lib, text, unsigned

_Self = TypeVar("_Self", bound="Handle")
_SOCKADDR_SIZE = 128


class Transport(enum.IntFlag):
    ANY = 0
    RDMA = 1
    TCP = 2


class Stats(NamedTuple):
    messages_sent: int
    bytes_sent: int
    messages_received: int
    bytes_received: int
    direct_bytes_sent: int
    direct_bytes_received: int
    datagrams_dropped: int


def _ticks(seconds: float | None, per_second: int, name: str) -> int:
    if seconds is not None and seconds < 0:
        raise ValueError(f"{name} is negative")
    return unsigned(math.ceil((seconds or 0) * per_second), 31, name)


def _transport(transport: Transport | str) -> Transport:
    if not isinstance(transport, str):
        return transport
    if transport.upper() not in Transport.__members__:
        raise ValueError(f"the transport is {transport!r}, not 'rdma', 'tcp' or 'any'")
    return Transport[transport.upper()]


def wanted_transport(options: _native.Options) -> Transport:
    return _transport(options.transport or os.environ.get("RDMAMSG_TRANSPORT") or "any")


def make_options(*, source: str | None = None, toward: str | None = None,
                 transport: Transport | str = "any", max_message: int | None = None,
                 connect_timeout: float | None = None, peer_timeout: float | None = None,
                 spin: float | None = None) -> _native.Options:
    return _native.Options(
        source=text(source), toward=text(toward), transport=_transport(transport),
        max_message=unsigned(max_message or 0, 64, "max_message"),
        connect_timeout_ms=_ticks(connect_timeout, 1000, "connect_timeout"),
        peer_timeout_ms=_ticks(peer_timeout, 1000, "peer_timeout"),
        spin_us=-1 if spin == 0 else _ticks(spin, 1000000, "spin"))


def open_handle(function: Callable[..., int], host: str | None, port: int | str | None,
                options: _native.Options) -> tuple[ctypes.c_void_p, int]:
    pointer = ctypes.c_void_p()
    while (result := function(pointer, text(host), text(port), options)) == -errno.EINTR:
        pass
    return pointer, check(result)


class Handle:
    def __init__(self, pointer: ctypes.c_void_p) -> None:
        self._pointer = pointer
        self._timeout: float | None = None
        # Re-entrant, because a signal handler or a finaliser may close the handle.
        self._lock = threading.RLock()
        self._calls = 0
        self._closed = False

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[ctypes.c_void_p]:
        """Keeps the handle from being freed. After a close(), the last call to leave frees it."""
        with self._lock:
            if self._closed:
                raise OSError(errno.EBADF, f"the {type(self).__name__.lower()} is closed")
            self._calls += 1
        try:
            yield self._pointer
        finally:
            with self._lock:
                self._calls -= 1
                if self._closed and not self._calls:
                    self._free()

    def _call(self, function: Callable[..., int], *arguments: object) -> int:
        """After a signal whose handler raises nothing, the call goes on, as socket calls do."""
        start = time.monotonic()
        with self._in_use() as pointer:
            while (result := function(pointer, *arguments)) == -errno.EINTR:
                if self._timeout and time.monotonic() - start >= self._timeout:
                    raise TimeoutError(errno.ETIMEDOUT, "timed out")
            return check(result)

    def _free(self) -> int:
        return int(lib.rdmamsg_close(self._pointer))

    def close(self) -> None:
        """Waits until everything sent is delivered, and raises if it was not.

        A non-blocking handle does not wait, and delivers in the background.
        While another thread is in a call on this handle, it is aborted instead.
        """
        with self._lock:
            if self._closed:
                return
            self._closed = True
            if self._calls:
                lib.rdmamsg_abort(self._pointer)
                return
        check(self._free())

    def abort(self) -> None:
        """Drops what is undelivered, and makes calls in other threads fail."""
        self._call(lib.rdmamsg_abort)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
            return
        # The first exception is the one that matters.
        with contextlib.suppress(OSError):
            if issubclass(kind, KeyboardInterrupt):
                self.abort()
            self.close()

    def __del__(self) -> None:
        if not self._closed:
            warnings.warn(f"unclosed {type(self).__name__}", ResourceWarning, source=self)
            with contextlib.suppress(OSError):
                self.setblocking(False)
                self.close()

    def fileno(self) -> int:
        """For select, selectors and asyncio only. -1 once closed."""
        return -1 if self._closed else self._call(lib.rdmamsg_fd)

    def settimeout(self, seconds: float | None) -> None:
        """None waits for ever, and 0 not at all."""
        self._call(lib.rdmamsg_set_timeout,
                   -1 if seconds is None else _ticks(seconds, 1000, "the timeout"))
        self._timeout = seconds

    def gettimeout(self) -> float | None:
        return self._timeout

    def setblocking(self, blocking: bool) -> None:
        self.settimeout(None if blocking else 0.0)

    def getblocking(self) -> bool:
        return self._timeout != 0

    def _address(self, function: Callable[..., int]) -> tuple[str, int]:
        storage = ctypes.create_string_buffer(_SOCKADDR_SIZE)
        self._call(function, storage)
        family = int.from_bytes(storage.raw[:2], sys.byteorder)
        host = storage.raw[4:8] if family == socket.AF_INET else storage.raw[8:24]
        return socket.inet_ntop(family, host), int.from_bytes(storage.raw[2:4], "big")

    def getsockname(self) -> tuple[str, int]:
        return self._address(lib.rdmamsg_local_address)

    @property
    def transport(self) -> Transport:
        """The one in use; for a listener, all that it serves."""
        return Transport(self._call(lib.rdmamsg_transport))

    @property
    def transport_reason(self) -> str:
        with self._in_use() as pointer:
            return str(lib.rdmamsg_transport_reason(pointer), errors="replace")

    @property
    def max_message(self) -> int:
        return self._call(lib.rdmamsg_max_message)

    @property
    def stats(self) -> Stats:
        counters = _native.Stats()
        self._call(lib.rdmamsg_get_stats, counters)
        return Stats(*counters[:len(Stats._fields)])


class Receiver(Handle):
    """The receive calls. On a connection they raise EOFError after the peer's last message."""

    def recv(self, limit: int | None = None) -> bytes:
        """The next message; b"" is an empty one. One above `limit` stays, and raises EMSGSIZE."""
        if limit is not None:
            buffer = bytearray(limit)
            return bytes(memoryview(buffer)[:self.recv_into(buffer)])
        data = ctypes.c_void_p()
        try:
            size = self._call(lib.rdmamsg_recv_alloc, data, 0)
            return (ctypes.c_char * size).from_address(data.value or 0).raw
        finally:
            _native.free(data)

    def recv_into(self, buffer: WritableBuffer) -> int:
        """Returns the message's size. One that does not fit stays, and raises EMSGSIZE."""
        with Borrowed(buffer, writable=True) as view:
            return self._call(lib.rdmamsg_recvfrom, view.address, view.size, None, 0)

    def next_size(self) -> int:
        return self._call(lib.rdmamsg_next_size, 0)

    def _recv_many(self, buffer: WritableBuffer,
                   limit: int) -> list[tuple[memoryview, _native.Peer]]:
        messages = (_native.Message * unsigned(limit, 31, "limit"))()
        with Borrowed(buffer, writable=True) as view:
            count = self._call(lib.rdmamsg_recv_many, view.address, view.size, messages, limit, 0)
        whole = memoryview(buffer).cast("B")
        return [(whole[message.data - view.address:][:message.size], message.sender)
                for message in messages[:count]]

    def recv_many(self, buffer: WritableBuffer, limit: int = 256) -> list[memoryview]:
        """Packs the waiting messages into the buffer, and returns a view of each."""
        return [data for data, _ in self._recv_many(buffer, limit)]
