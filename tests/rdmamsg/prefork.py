# SPDX-License-Identifier: MIT
"""prefork.py ADDRESS TRANSPORT: a pre-fork server whose workers each serve one caller at a time."""

import os
import sys
import time

import rdmamsg

WORKERS = 3
address, transport = sys.argv[1:]
patient = {"connect_timeout": 120, "peer_timeout": 120}
listener = rdmamsg.listen(None, 0, shared=True, **patient)
port = listener.getsockname()[1]


def start_worker():
    if pid := os.fork():
        return pid
    while True:
        with listener.accept()[0] as conn:
            assert conn.getsockname()[1] == port
            conn.send(b"%d" % os.getpid())
            list(conn)


def call_all(workers):
    """A busy worker would never answer, so each caller must reach another."""
    conns = [rdmamsg.connect(address, port, transport=transport, **patient) for _ in workers]
    assert {int(conn.recv()) for conn in conns} == set(workers)
    for conn in conns:
        assert conn.getpeername()[1] == port
        conn.close()


workers = [start_worker() for _ in range(WORKERS)]
call_all(workers)
os.kill(workers[0], 9)
os.waitpid(workers.pop(0), 0)
call_all(workers)

listener.close()
while True:
    try:
        call_all(workers)
        break
    except ConnectionRefusedError:
        time.sleep(0.1)
for worker in workers:
    os.kill(worker, 9)
print("served")
