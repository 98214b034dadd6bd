# SPDX-License-Identifier: MIT
"""A peer that breaks the protocol of docs/rdmamsg.md, which this file speaks by itself."""

import contextlib
import errno
import socket
import struct
import threading

import pytest

from rdmamsg.helpers import import_binding, raises_errno

rdmamsg = import_binding()
TCP = rdmamsg.Transport.TCP

(HELLO, MESSAGE, CREDIT, OFFER, GRANT, PULL, PIECE, PLACED, END, CLOSE, CLOSED, PUT, GET, REPLY,
 REFUSED) = range(1, 16)
KIB, MIB = 1 << 10, 1 << 20


def frame(kind, payload=b"", *, location=None, value=None):
    return ((kind << 20 | len(payload)).to_bytes(3, "big")
            + (struct.pack(">QI", *location) if location else b"")
            + (struct.pack(">Q", value) if value is not None else b"") + payload)


def hello(version=1, limit=256 * MIB, extra=b""):
    return frame(HELLO, extra, location=(int.from_bytes(b"rdmamsg\0", "big"), version << 16),
                 value=limit)


def expect(peer, wanted):
    received = b""
    while len(received) < len(wanted) and (more := peer.recv(len(wanted) - len(received))):
        received += more
    assert received == wanted


@pytest.fixture
def listener():
    with rdmamsg.listen("127.0.0.1", 0, transport=TCP, max_message=4 * MIB) as listening:
        listening.settimeout(60)
        yield listening


@pytest.fixture
def ends(listener):
    with socket.create_connection(listener.getsockname(), timeout=60) as peer:
        peer.sendall(hello(extra=b"from a later release"))
        expect(peer, hello(limit=4 * MIB))
        conn, _ = listener.accept()
        conn.settimeout(60)
        yield peer, conn
        conn.abort()
        with contextlib.suppress(OSError):
            conn.close()


def test_a_whole_conversation_a_byte_at_a_time(ends):
    peer, conn = ends
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in frame(MESSAGE, b"hi") + frame(MESSAGE) + frame(END):
        peer.send(bytes([byte]))
    assert list(conn) == [b"hi", b""]
    conn.send(b"ho")
    expect(peer, frame(MESSAGE, b"ho"))
    peer.sendall(frame(CLOSE, value=1))
    expect(peer, frame(CLOSED, value=2))


def test_a_timeout_in_the_middle_of_a_message_loses_nothing(ends):
    peer, conn = ends
    conn.settimeout(0.1)
    half = threading.Timer(0.02, peer.sendall, [frame(MESSAGE, b"first, second")[:-6]])
    half.start()
    with pytest.raises(TimeoutError):
        conn.recv_into(bytearray(100))
    conn.settimeout(60)
    half.join()
    peer.sendall(b"second")
    assert conn.recv() == b"first, second"


@pytest.mark.parametrize("bad, reason", [
    (b"\0\0\0", "no known type"),
    (hello(), "HELLO out of turn"),
    (frame(MESSAGE, bytes(256 * KIB + 1))[:3], "MESSAGE with 262145 bytes"),
    (frame(END, b"x"), "END with 1 bytes"),
    (frame(CREDIT, value=1), "credit that was never used"),
    (frame(OFFER, value=4 * MIB + 1), "the limit is 4194304"),
    (frame(OFFER, value=2**64 - 1), "the limit is"),
    (frame(OFFER, value=1), "should have sent"),
    (frame(OFFER, value=MIB) + frame(MESSAGE), "MESSAGE out of turn"),
    (frame(OFFER, value=MIB) + frame(END), "END out of turn"),
    (frame(OFFER, value=MIB) + frame(CLOSE, value=0), "CLOSE out of turn"),
    (frame(OFFER, value=MIB) + frame(PLACED), "PLACED out of turn"),
    (frame(PIECE, b"x"), "PIECE out of turn"),
    (frame(PULL, value=1), "PULL out of turn"),
    (frame(GET, location=(0, 1), value=MIB), "read 1048576 bytes at once"),
    (frame(REPLY), "REPLY out of turn"),
    (frame(REFUSED), "REFUSED out of turn"),
    (frame(CLOSED, value=0), "CLOSED out of turn"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_frame_ends_the_connection(ends, bad, reason):
    peer, conn = ends
    peer.sendall(frame(MESSAGE, b"good") + bad)
    assert conn.recv() == b"good"
    with raises_errno(errno.EPROTO, reason):
        conn.recv()


def wait_until_dropped(peer):
    with contextlib.suppress(ConnectionError):
        while peer.recv(MIB):
            pass


def test_sending_without_credit(ends):
    peer, conn = ends
    peer.sendall(frame(MESSAGE) * (MIB // 128 + 1))
    wait_until_dropped(peer)
    with raises_errno(errno.EPROTO, "more than it had credit for"):
        conn.send(b"")


@pytest.mark.parametrize("size", [0, 300 * KIB + 1, 2**64 - 1])
def test_asking_for_more_than_was_offered(ends, size):
    peer, conn = ends
    conn.setblocking(False)
    conn.send(bytes(300 * KIB))
    expect(peer, frame(OFFER, value=300 * KIB))
    peer.sendall(frame(PULL, value=size))
    assert peer.recv(1) == b""


def test_sending_more_than_was_asked_for(ends):
    peer, conn = ends
    peer.sendall(frame(OFFER, value=300 * KIB))
    expect(peer, frame(PULL, value=300 * KIB))
    peer.sendall(frame(PIECE, bytes(200 * KIB)) + frame(PIECE, bytes(100 * KIB + 1))[:4])
    with raises_errno(errno.EPROTO, "longer piece"):
        conn.recv()


def test_only_what_is_exposed_can_be_reached(ends):
    peer, conn = ends
    memory = bytearray(b"secret public secret")
    view = memoryview(memory)
    key = struct.unpack(">QQII", conn.register(view[7:13], remote_read=True).key)[2]
    private = struct.unpack(">QQII", conn.register(view).key)[2]

    peer.sendall(frame(GET, location=(0, key), value=6))
    expect(peer, frame(REPLY, b"public"))
    for request in [frame(GET, location=(0, key), value=7),
                    frame(GET, location=(2**64 - 7, key), value=8),
                    frame(GET, location=(0, private), value=6),
                    frame(PUT, b"x", location=(0, key)),
                    frame(PUT, b"x", location=(0, private))]:
        peer.sendall(request)
        expect(peer, frame(REFUSED))
    assert memory == b"secret public secret"


def test_asking_without_reading(ends):
    peer, conn = ends
    key = struct.unpack(">QQII", conn.register(bytes(256 * KIB), remote_read=True).key)[2]
    peer.sendall(frame(GET, location=(0, key), value=256 * KIB) * 500)
    with raises_errno(errno.EPROTO, "does not read"):
        conn.recv()


@pytest.mark.parametrize("greeting", [b"", b"G", b"GET / HTTP/1.1\r\n", hello(version=2),
                                      hello()[:-1], frame(MESSAGE, b"no hello")], ids=repr)
def test_strangers_do_not_disturb_a_listener(listener, greeting):
    with socket.create_connection(listener.getsockname()) as stranger:
        stranger.sendall(greeting)
        with rdmamsg.connect(*listener.getsockname(), transport=TCP) as client:
            conn, address = listener.accept()
            with conn:
                assert address == client.getsockname()


def test_a_caller_that_never_greets_is_dropped():
    with rdmamsg.listen("127.0.0.1", 0, transport=TCP, connect_timeout=0.05) as listener:
        with socket.create_connection(listener.getsockname(), timeout=60) as stranger:
            wait_until_dropped(stranger)


@pytest.mark.parametrize("greeting, reason", [(hello(version=2), "speaks version 2"),
                                              (b"SSH-2.0", "does not speak the rdmamsg protocol")],
                         ids=["newer", "other"])
def test_calling_something_else(host, greeting, reason):
    with socket.create_server(("127.0.0.1", 0)) as server:
        caller = host.start(["rdmacat", *server.getsockname()])
        with server.accept()[0] as peer:
            peer.sendall(greeting)
            assert caller.wait() == 1
    assert reason in caller.stderr
