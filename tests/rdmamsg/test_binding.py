# SPDX-License-Identifier: MIT
"""The Python binding, and through it the library's calls, over TCP on the loopback link."""

import array
import asyncio
import errno
import mmap
import os
import select
import signal
import socket
import threading
import warnings

import pytest

from rdmamsg.helpers import connected, import_binding, raises_errno

rdmamsg = import_binding()
TCP = rdmamsg.Transport.TCP


@pytest.fixture
def pair():
    with connected() as ends:
        yield ends


def test_any_buffer_is_one_message(pair):
    client, server = pair
    messages = [b"", b"bytes", bytearray(b"\0\1"), memoryview(b"a view")[2:],
                array.array("H", [1, 2]), os.urandom(3 << 20)]
    for message in messages:
        client.send(message)
    client.shutdown()
    assert list(server) == [bytes(message) for message in messages]
    with pytest.raises(EOFError):
        server.recv()
    with pytest.raises(BrokenPipeError):
        client.send(b"after the last")


def test_what_is_no_buffer_is_refused(pair):
    client, server = pair
    for wrong in ["text", 7, None, memoryview(b"strided")[::2]]:
        with pytest.raises(TypeError):
            client.send(wrong)
    with pytest.raises(TypeError):
        server.recv_into(b"read-only")


def test_a_message_that_does_not_fit_stays(pair):
    client, server = pair
    client.send(b"twelve bytes")
    with raises_errno(errno.EMSGSIZE, "has 12 bytes, and the buffer only 11"):
        server.recv_into(bytearray(11))
    buffer = bytearray(server.next_size())
    assert server.recv_into(buffer) == 12 and buffer == b"twelve bytes"


def test_one_buffer_takes_many_messages(pair):
    client, server = pair
    for message in [b"one", b"", b"three", b"four", b"x" * 30]:
        client.send(message, more=True)
    client.close()
    buffer = bytearray(32)
    assert server.recv_many(buffer, limit=1) == [b"one"]
    assert server.recv_many(buffer) == [b"", b"three", b"four"]
    assert server.recv_many(buffer) == [b"x" * 30]


def test_the_lower_limit_holds_both_ways():
    with connected(max_message=100) as (client, server):
        assert client.max_message == server.max_message == 100
        with raises_errno(errno.EMSGSIZE, "limit is 100"):
            client.send(bytes(101))
        client.send(bytes(100))
        assert len(server.recv()) == 100


def test_timeouts_and_select(pair):
    client, server = pair
    server.settimeout(0.01)
    with pytest.raises(TimeoutError):
        server.recv()
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.recv()
    assert select.select([server], [server], [], 0) == ([], [server], [])

    client.send(bytes(1 << 20))
    assert select.select([server], [], [], 60)[0] == [server]
    assert len(server.recv()) == 1 << 20
    assert select.select([server], [], [], 0)[0] == []


def test_asyncios_socket_calls_move_each_message_once(pair):
    client, server = pair
    messages = [b"x", bytes(3 << 20), *[bytes(100_000)] * 30, b"last"]

    async def send(loop):
        for message in messages:
            await loop.sock_sendall(client, message)
        client.shutdown()

    async def main():
        loop = asyncio.get_running_loop()
        sending = asyncio.create_task(send(loop))
        for message in messages:
            assert await loop.sock_recv(server, 3 << 20) == message
        with pytest.raises(EOFError):
            await loop.sock_recv_into(server, bytearray(1))
        await sending

    client.setblocking(False)
    server.setblocking(False)
    asyncio.run(main())


def test_a_signal_handler_runs_during_a_call(pair):
    client, server = pair
    before = signal.signal(signal.SIGALRM, lambda *_: client.send(b"from the handler"))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        server.settimeout(60)
        assert server.recv() == b"from the handler"
    finally:
        signal.signal(signal.SIGALRM, before)


def test_closing_wakes_another_thread(pair):
    client, server = pair
    failures = []

    def receive():
        with pytest.raises(OSError) as failure:
            server.recv()
        failures.append(failure.value.errno)

    thread = threading.Thread(target=receive)
    thread.start()
    thread.join(0.1)
    server.close()
    thread.join()
    assert failures in ([errno.ECONNABORTED], [errno.EBADF])
    assert server.fileno() == -1
    with raises_errno(errno.EBADF, "closed"):
        server.recv()


def test_regions(pair):
    client, server = pair
    memory = bytearray(b"0123456789")
    with server.register(memory, remote_read=True, remote_write=True) as region:
        client.write(b"ab", region.key, 8)
        assert client.read(4, region.key, 6) == b"67ab"
        with raises_errno(errno.ERANGE, "leave the region"):
            client.read(4, region.key, 7)
        with pytest.raises(BufferError):
            memory.extend(b"moving it would leave the peer writing to freed memory")
    memory.extend(b"!")

    with mmap.mmap(-1, 4096, prot=mmap.PROT_READ) as pages:
        with pytest.raises(TypeError):
            server.register(pages, remote_write=True)
        assert client.read(3, server.register(pages, remote_read=True).key) == bytes(3)
        server.close()


def test_a_forked_child_cannot_harm_a_connection(pair):
    client, server = pair
    child = os.fork()
    if child == 0:
        status = 1
        try:
            with raises_errno(errno.EBADF, "belongs to the parent"):
                client.close()
            with connected() as (one, other):
                one.send(b"its own")
                status = other.recv() != b"its own"
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    client.send(b"still here")
    assert server.recv() == b"still here"


@pytest.mark.parametrize("host, source", [("127.0.0.1", "127.0.0.9"), ("::1", "::1")])
def test_a_wildcard_listener_takes_both_families(host, source):
    with rdmamsg.listen(None, 0, transport=TCP) as listener:
        port = listener.getsockname()[1]
        with rdmamsg.connect(host, port, source=source, transport=TCP) as client:
            server, address = listener.accept()
            with server:
                assert address == client.getsockname() and address[0] == source
                assert client.getpeername() == server.getsockname() == (host, port)


def test_a_fallback_is_never_silent():
    with pytest.warns(rdmamsg.FallbackWarning, match=r"fell back to TCP \(RDMA: .+\)"):
        listener = rdmamsg.listen("127.0.0.1", 0)
    with listener:
        with pytest.warns(rdmamsg.FallbackWarning, match=r"TCP \(RDMA: .+\)"):
            client = rdmamsg.connect(*listener.getsockname())
        with pytest.warns(rdmamsg.FallbackWarning, match="the caller could not use RDMA"):
            server, _ = listener.accept()
        with client, server:
            assert client.transport == server.transport == listener.transport == TCP


def test_a_listener_that_asked_for_tcp_has_not_fallen_back():
    with rdmamsg.listen("127.0.0.1", 0, transport="tcp") as listener:
        with pytest.warns(rdmamsg.FallbackWarning):
            client = rdmamsg.connect(*listener.getsockname())
        with client, warnings.catch_warnings(action="error"), listener.accept()[0] as server:
            assert server.transport_reason == "TCP (as asked)"


def test_the_environment_can_insist(monkeypatch):
    monkeypatch.setenv("RDMAMSG_TRANSPORT", "tcp")
    with warnings.catch_warnings(action="error"), rdmamsg.listen("127.0.0.1", 0) as listener:
        assert listener.transport_reason == "TCP (as asked)"
        with pytest.raises(OSError, match=r"cannot connect .*\(RDMA: [^;]*\)$"):
            rdmamsg.connect(*listener.getsockname(), transport=rdmamsg.Transport.RDMA)
        monkeypatch.setenv("RDMAMSG_TRANSPORT", "pigeon")
        with raises_errno(errno.EINVAL, "pigeon"):
            rdmamsg.connect(*listener.getsockname())


def test_failures_to_open_name_their_cause():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        address = taken.getsockname()
        with raises_errno(errno.ECONNREFUSED, "TCP: nobody listens on that port"):
            rdmamsg.connect(*address)
        taken.listen()
        with raises_errno(errno.EADDRINUSE, f"cannot listen on port {address[1]}"):
            rdmamsg.listen(*address)
        with raises_errno(errno.ETIMEDOUT, "no answer in time"):
            rdmamsg.connect(*address, connect_timeout=0.05)
    with raises_errno(errno.EINVAL, "not between 0 and 65535"):
        rdmamsg.connect("127.0.0.1", 65536)
    with raises_errno(errno.EINVAL, "neither a port number nor a service"):
        rdmamsg.listen(None, "no-such-service")
    with raises_errno(errno.EAFNOSUPPORT, "IPv6"):
        rdmamsg.connect("::1", 7, source="127.0.0.1")
    with pytest.raises(ValueError):
        rdmamsg.connect("127.0.0.1\0.example", 7)
