# SPDX-License-Identifier: MIT
"""Listeners, connections and regions."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Iterator
from typing import TypeVar

from . import _native
from ._buffer import Borrowed, ReadableBuffer, WritableBuffer
from ._handle import Handle, Receiver, Transport, make_options, open_handle
from ._native import check, lib, unsigned

_Opened = TypeVar("_Opened", bound=Handle)


class FallbackWarning(RuntimeWarning):
    """RDMA could not be used. Pass a transport to insist on one."""


def _warn_of_fallback(handle: _Opened, result: int) -> _Opened:
    if result == _native.FELL_BACK:
        try:
            warnings.warn(_native.reason(), FallbackWarning, stacklevel=3)
        except FallbackWarning:
            handle.abort()
            handle.close()
            raise
    return handle


def _key(key: ReadableBuffer) -> _native.Key:
    if len(bytes(key)) != ctypes.sizeof(_native.Key):
        raise ValueError(f"a key has {ctypes.sizeof(_native.Key)} bytes")
    return _native.Key.from_buffer_copy(key)


class Region:
    """A buffer that the peer may use, until this or its connection is closed."""

    def __init__(self, conn: "Connection", pointer: ctypes.c_void_p) -> None:
        self._conn = conn
        self._pointer = pointer
        self.key = bytes(lib.rdmamsg_region_key(pointer))
        """What the peer needs for read() and write()."""

    def close(self) -> None:
        self._conn._deregister(self._pointer)
        self._pointer = ctypes.c_void_p()

    def __enter__(self) -> "Region":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Connection(Receiver):
    """Reliable, ordered messages. Iterating yields them until the peer's last."""

    def __init__(self, pointer: ctypes.c_void_p) -> None:
        super().__init__(pointer)
        self._exposed: dict[int | None, Borrowed] = {}

    def _free(self) -> int:
        result = super()._free()
        while self._exposed:
            self._exposed.popitem()[1].release()
        return result

    def send(self, data: ReadableBuffer, *, more: bool = False) -> int:
        """Sends one message, whole, and returns its size as a socket does.

        With `more`, it may wait a millisecond for the next.
        """
        with Borrowed(data) as view:
            self._call(lib.rdmamsg_send, view.address, view.size, _native.MORE if more else 0)
            return view.size

    def __iter__(self) -> Iterator[bytes]:
        while True:
            try:
                yield self.recv()
            except EOFError:
                return

    def shutdown(self) -> None:
        """Sends no more: the peer gets EOFError after the last message."""
        self._call(lib.rdmamsg_shutdown)

    def getpeername(self) -> tuple[str, int]:
        return self._address(lib.rdmamsg_remote_address)

    def register(self, buffer: ReadableBuffer, *, remote_read: bool = False,
                 remote_write: bool = False) -> Region:
        """With neither access, it only spares later calls the pinning of this buffer."""
        flags = _native.REMOTE_READ * remote_read | _native.REMOTE_WRITE * remote_write
        view = Borrowed(buffer, writable=flags != _native.REMOTE_READ)
        pointer = ctypes.c_void_p()
        try:
            with self._in_use():
                self._call(lib.rdmamsg_register, pointer, view.address, view.size, flags)
                self._exposed[pointer.value] = view
                return Region(self, pointer)
        finally:
            if not pointer:
                view.release()

    def _deregister(self, pointer: ctypes.c_void_p) -> None:
        with self._lock:
            if not self._closed and pointer.value in self._exposed:
                check(lib.rdmamsg_deregister(pointer))
                self._exposed.pop(pointer.value).release()

    def read_into(self, buffer: WritableBuffer, key: ReadableBuffer, offset: int = 0) -> None:
        """Fills the buffer from the peer's region."""
        with Borrowed(buffer, writable=True) as view:
            self._call(lib.rdmamsg_read, view.address, view.size, _key(key),
                       unsigned(offset, 64, "offset"))

    def read(self, size: int, key: ReadableBuffer, offset: int = 0) -> bytes:
        buffer = bytearray(size)
        self.read_into(buffer, key, offset)
        return bytes(buffer)

    def write(self, data: ReadableBuffer, key: ReadableBuffer, offset: int = 0) -> None:
        """Returns when the data is in the peer's region."""
        with Borrowed(data) as view:
            self._call(lib.rdmamsg_write, view.address, view.size, _key(key),
                       unsigned(offset, 64, "offset"))


class Listener(Handle):
    def accept(self) -> tuple[Connection, tuple[str, int]]:
        """A new connection, and the caller's address."""
        pointer = ctypes.c_void_p()
        result = self._call(lib.rdmamsg_accept, pointer, 0)
        conn = _warn_of_fallback(Connection(pointer), result)
        return conn, conn.getpeername()


def listen(host: str | None, port: int | str, *, transport: Transport | str = "any",
           max_message: int | None = None, connect_timeout: float | None = None,
           peer_timeout: float | None = None, spin: float | None = None,
           shared: bool = False) -> Listener:
    """Listens over RDMA and TCP; with no host, at every address. Times are in seconds.

    Children of os.fork() can accept from a shared listener too.
    """
    options = make_options(transport=transport, max_message=max_message, spin=spin,
                           connect_timeout=connect_timeout, peer_timeout=peer_timeout)
    options.flags |= _native.SHARED * shared
    pointer, result = open_handle(lib.rdmamsg_listen, host, port, options)
    return _warn_of_fallback(Listener(pointer), result)


def connect(host: str, port: int | str, *, source: str | None = None,
            transport: Transport | str = "any", max_message: int | None = None,
            connect_timeout: float | None = None, peer_timeout: float | None = None,
            spin: float | None = None) -> Connection:
    """Connects over RDMA, or else over TCP with a FallbackWarning. Times are in seconds."""
    options = make_options(source=source, transport=transport, max_message=max_message, spin=spin,
                           connect_timeout=connect_timeout, peer_timeout=peer_timeout)
    pointer, result = open_handle(lib.rdmamsg_connect, host, port, options)
    return _warn_of_fallback(Connection(pointer), result)
