# SPDX-License-Identifier: MIT
"""Connections and servers for asyncio.

    async def echo(conn):
        async for message in conn:
            await conn.send(message)

    async with await rdmamsg.aio.start_server(echo, None, 7471) as server:
        await server.serve_forever()

Options are those of rdmamsg.connect() and rdmamsg.listen(). A call that is cancelled has sent or
received nothing, so asyncio.wait_for() is safe.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from . import _connection, _native
from ._buffer import ReadableBuffer
from ._handle import Handle, Stats, Transport, make_options, open_handle, wanted_transport

__all__ = ["Connection", "Server", "connect", "start_server"]

_Result = TypeVar("_Result")


class _Readiness:
    """Lets any number of tasks wait for one direction of a handle. The loop allows only one."""

    def __init__(self, handle: Handle, *, writing: bool) -> None:
        self._loop = loop = asyncio.get_running_loop()
        self._fd = handle.fileno()
        self._watch = loop.add_writer if writing else loop.add_reader
        self._unwatch = loop.remove_writer if writing else loop.remove_reader
        self._waiters: list[asyncio.Future[None]] = []
        self._turn = asyncio.Lock()

    def wake(self) -> None:
        if self._waiters:
            self._unwatch(self._fd)
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self) -> None:
        if not self._waiters:
            self._watch(self._fd, self.wake)
        self._waiters.append(self._loop.create_future())
        await self._waiters[-1]

    async def retry(self, call: Callable[[], _Result]) -> _Result:
        """Calls take turns in their order. Each yields first, so a busy peer starves no task."""
        async with self._turn:
            await asyncio.sleep(0)
            while True:
                with contextlib.suppress(BlockingIOError):
                    return call()
                await self.wait()


class Connection:
    """Reliable, ordered messages. `async for` yields them until the peer's last."""

    def __init__(self, conn: _connection.Connection) -> None:
        conn.setblocking(False)
        self._conn = conn
        self._readable = _Readiness(conn, writing=False)
        self._writable = _Readiness(conn, writing=True)

    async def send(self, data: ReadableBuffer) -> int:
        """Sends one message, whole. It waits while the peer is too far behind."""
        return await self._writable.retry(lambda: self._conn.send(data))

    async def recv(self) -> bytes:
        """The next message. Raises EOFError after the peer's last."""
        return await self._readable.retry(self._conn.recv)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(EOFError):
            while True:
                yield await self.recv()

    def shutdown(self) -> None:
        """Sends no more: the peer gets EOFError after the last message."""
        self._conn.shutdown()

    def abort(self) -> None:
        """Drops what is undelivered. The connection must still be closed."""
        self._conn.abort()

    async def close(self) -> None:
        """What was sent is delivered in the background. Calls that still wait raise OSError."""
        self._readable.wake()
        self._writable.wake()
        self._conn.close()

    async def __aenter__(self) -> "Connection":
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        # The first exception is the one that matters.
        with contextlib.suppress(*([OSError] if kind else [])):
            await self.close()

    def getsockname(self) -> tuple[str, int]:
        return self._conn.getsockname()

    def getpeername(self) -> tuple[str, int]:
        return self._conn.getpeername()

    @property
    def transport(self) -> Transport:
        return self._conn.transport

    @property
    def transport_reason(self) -> str:
        return self._conn.transport_reason

    @property
    def stats(self) -> Stats:
        return self._conn.stats


class Server:
    """Runs the handler as a task for each caller, and closes the connection after it."""

    def __init__(self, listener: _connection.Listener,
                 handler: Callable[[Connection], Awaitable[object]]) -> None:
        listener.setblocking(False)
        self._listener = listener
        self._handler = handler
        self._readable = _Readiness(listener, writing=False)
        self._handlers: set[asyncio.Task[None]] = set()
        self._accepting = asyncio.create_task(self._accept())

    async def _accept(self) -> None:
        while True:
            conn, _ = await self._readable.retry(self._listener.accept)
            task = asyncio.create_task(self._serve(conn))
            self._handlers.add(task)
            task.add_done_callback(self._handlers.discard)

    async def _serve(self, accepted: _connection.Connection) -> None:
        try:
            async with Connection(accepted) as conn:
                await self._handler(conn)
        except Exception as error:
            asyncio.get_running_loop().call_exception_handler(
                {"message": "Unhandled exception in an rdmamsg handler", "exception": error})

    def getsockname(self) -> tuple[str, int]:
        return self._listener.getsockname()

    async def serve_forever(self) -> None:
        """Until it is cancelled, or the server is closed."""
        try:
            await self._accepting
        finally:
            self.close()

    def close(self) -> None:
        """Stops listening. Connections that were accepted go on."""
        self._accepting.cancel()
        self._readable.wake()
        self._listener.close()

    async def wait_closed(self) -> None:
        """Waits for close(), and then for the handlers."""
        await asyncio.wait([self._accepting])
        if self._handlers:
            await asyncio.wait(self._handlers)

    async def __aenter__(self) -> "Server":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


async def _addresses(host: str) -> list[str]:
    """The library would resolve a name in the calling thread, which stalls the loop."""
    try:
        socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        return [host]
    except socket.gaierror:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def _connect_to(address: str, port: int | str, options: _native.Options) -> Connection:
    plain = _connection.Connection(open_handle(_native.lib.rdmamsg_connect, address, port,
                                               options)[0])
    conn = Connection(plain)
    try:
        await conn._writable.wait()
        if conn.transport == Transport.TCP and wanted_transport(options) == Transport.ANY:
            warnings.warn(f"fell back to {conn.transport_reason}", _connection.FallbackWarning,
                          stacklevel=3)
    except BaseException:
        conn.abort()
        await conn.close()
        raise
    return conn


async def connect(host: str, port: int | str, **options: Any) -> Connection:
    """Connects over RDMA, or else over TCP with a FallbackWarning, at each address in turn."""
    settings = make_options(**options)
    settings.flags |= _native.DONTWAIT
    *others, last = await _addresses(host)
    for address in others:
        with contextlib.suppress(OSError):
            return await _connect_to(address, port, settings)
    return await _connect_to(last, port, settings)


async def start_server(handler: Callable[[Connection], Awaitable[object]], host: str | None,
                       port: int | str, **options: Any) -> Server:
    """Listens over RDMA and TCP, and serves at once; with no host, at every address."""
    address = (await _addresses(host))[0] if host else None
    return Server(_connection.listen(address, port, **options), handler)
