# SPDX-License-Identifier: MIT
"""like_tcp.py ADDRESS PORT CASE...: does what works on TCP, and hangs or fails on bare SMC.

The peer is `receiver.py echo`. At the end it holds a connection until it reads a line."""

import contextlib
import errno
import fcntl
import os
import select
import socket
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PEER = sys.argv[1], int(sys.argv[2])
PATTERN = bytes(range(251)) * 600
background = ThreadPoolExecutor(1)
WORKER = Path(f"/proc/self/task/{background.submit(threading.get_native_id).result()}")


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def start_blocking(call, *arguments):
    """Returns once the other thread is in a system call on the socket whose method is `call`."""
    future = background.submit(call, *arguments)
    fd = hex(call.__self__.fileno())
    wait_until(lambda: (WORKER / "syscall").read_text().split()[1:2] == [fd])
    return future


def more(peer):
    peer.send(b"x", socket.MSG_MORE)
    assert peer.recv(9) == b"x"


def cork(peer):
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    for byte in b"x", b"y":
        peer.send(byte)
        assert peer.recv(9) == byte


def sendfile_past_the_end(peer):
    file = os.memfd_create("short")
    os.write(file, b"x")
    assert os.sendfile(peer.fileno(), file, 0, 1 << 20) == 1
    assert peer.recv(9) == b"x"


def splice(peer):
    """Go's io.Copy() does this. The Unix socket keeps pages that it is given, until it is read."""
    near, far = socket.socketpair()
    outlet, inlet = os.pipe()
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
    background.submit(peer.sendall, PATTERN)
    moved = 0
    while moved < len(PATTERN):
        moved += os.splice(outlet, near.fileno(), os.splice(peer.fileno(), inlet, 1 << 20))
    assert far.recv(moved, socket.MSG_WAITALL) == PATTERN


def shutdown_wakes_reader(peer):
    reader = start_blocking(peer.recv, 1)
    peer.shutdown(socket.SHUT_RD)
    assert reader.result() == b""


def is_full(peer):
    return any(fcntl.ioctl(peer, termios.FIONREAD, bytes(4))) and not select.select(
        [], [peer], [], 0.1)[1]


def shutdown_wakes_writer(peer):
    writer = start_blocking(peer.sendall, PATTERN * 100)
    wait_until(lambda: is_full(peer))
    peer.shutdown(socket.SHUT_RDWR)
    assert writer.exception().errno == errno.EPIPE


def number_reused_during_send(peer):
    """The rest of a blocked send must not go to the socket that has taken over its number."""
    original = peer.dup()
    near, far = socket.socketpair()
    writer = start_blocking(peer.send, PATTERN * 4)
    wait_until(lambda: is_full(peer))
    os.dup2(near.fileno(), peer.fileno())
    while not writer.done():
        for ready in select.select([original, far], [], [], 0.01)[0]:
            assert ready is original
            original.recv(1 << 20)
    assert not select.select([far], [], [], 0)[0]
    original.shutdown(socket.SHUT_WR)
    while original.recv(1 << 20):
        continue


def number_reused_before_any_room(peer):
    while not is_full(peer):
        with contextlib.suppress(BlockingIOError):
            peer.send(PATTERN, socket.MSG_DONTWAIT)
    number_reused_during_send(peer)


def shutdown_wakes_acceptor(peer):
    listener = socket.create_server(("", 0))
    acceptor = start_blocking(listener.accept)
    listener.shutdown(socket.SHUT_RDWR)
    assert acceptor.exception().errno == errno.EINVAL


def shared_port_on_own_address(peer):
    first = socket.create_server((peer.getsockname()[0], 0), reuse_port=True)
    with socket.create_server(first.getsockname(), reuse_port=True):
        assert socket.create_connection(first.getsockname()).send(b"x") == 1


for case in sys.argv[3:]:
    with socket.socket() as connection:
        connection.connect(PEER)
        print(case, flush=True)
        globals()[case](connection)
# Java reaches IPv4 hosts in this way.
with socket.socket(socket.AF_INET6) as connection:
    connection.connect((f"::ffff:{PEER[0]}", PEER[1]))
    print("holding", flush=True)
    input()
