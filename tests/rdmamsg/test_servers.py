# SPDX-License-Identifier: MIT
"""What servers need: event loops, many connections, and a build inside their own."""

import asyncio
import json
import os
import signal
import sys

import pytest

from harness import SOURCE
from rdmamsg.helpers import PYTHON_ENV, guest_port, import_binding

rdmamsg = import_binding()

RECEIVER = """
import rdmamsg
with rdmamsg.listen("127.0.0.1", 0, transport="tcp") as listener:
    print(listener.getsockname()[1], "is the port", flush=True)
    with listener.accept()[0] as conn:
        print([len(message) for message in conn])
"""


def test_a_non_blocking_close_delivers_to_a_stopped_peer_later(host):
    peer = host.start([sys.executable, "-c", RECEIVER], env=PYTHON_ENV)
    peer.wait_for_output("is the port")
    conn = rdmamsg.connect("127.0.0.1", peer.stdout.split()[0], transport="tcp")
    peer.kill(signal.SIGSTOP)
    host.wait_for(f"! grep -h State: /proc/{peer.pid}/task/*/status | grep -v stopped")
    conn.setblocking(False)
    conn.register(bytearray(8), remote_write=True)
    conn.send(b"small")
    conn.send(bytes(3_000_000))
    descriptors = len(os.listdir("/proc/self/fd"))
    conn.close()
    peer.kill(signal.SIGCONT)
    peer.wait(check=True)
    assert peer.stdout.endswith("[5, 3000000]\n")
    host.wait_for(f"[ $(ls /proc/{os.getpid()}/fd | wc -l) -lt {descriptors} ]")


async def echo(conn):
    async for message in conn:
        await conn.send(message)


def test_asyncio_serves_many_callers_both_ways_at_once():
    async def call(port):
        messages = [os.urandom(size) for size in (0, 10, 200_000, 2_000_000) * 3]
        async with await rdmamsg.aio.connect("localhost", port, transport="tcp") as conn:
            sends = asyncio.gather(*map(conn.send, messages))
            assert [await conn.recv() for _ in messages] == messages
            await sends

    async def main():
        async with await rdmamsg.aio.start_server(echo, "127.0.0.1", 0, transport="tcp") as server:
            await asyncio.gather(*(call(server.getsockname()[1]) for _ in range(5)))
        await server.wait_closed()

    asyncio.run(asyncio.wait_for(main(), 60))


def test_asyncio_cancelling_closing_and_refusal():
    async def main():
        async with await rdmamsg.aio.start_server(echo, "127.0.0.1", 0, transport="tcp") as server:
            address = server.getsockname()
            with pytest.warns(rdmamsg.FallbackWarning):
                conn = await rdmamsg.aio.connect(*address)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(conn.recv(), 0.01)
            await conn.send(b"after the timeout")
            assert await conn.recv() == b"after the timeout"
            waiting = asyncio.create_task(conn.recv())
            await asyncio.sleep(0.01)
            await conn.close()
            with pytest.raises(OSError, match="closed"):
                await waiting
        with pytest.raises(ConnectionRefusedError):
            await rdmamsg.aio.connect(*address, transport="tcp")
        with pytest.raises(ValueError, match="not 'rdma', 'tcp' or 'any'"):
            await rdmamsg.aio.connect(*address, transport="udp")

    asyncio.run(asyncio.wait_for(main(), 60))


def test_200_connections_fit_the_usual_memlock_limit(lab):
    """The server is root in a user namespace, which does not lift the limit."""
    limit = "ulimit -l 8192 -n 4096; exec"
    crowd = f"/usr/bin/python3 -S {SOURCE}/tests/rdmamsg/crowd.py {lab.address} {guest_port()}"
    server = lab.start(f"{limit} unshare -r {crowd}", user="lab", env=PYTHON_ENV)
    server.wait_for_output("listening")
    assert lab.run(f"{limit} {crowd} 200", user="lab", env=PYTHON_ENV).stdout == "200 connected\n"


def test_every_connection_gets_large_buffers_in_its_turn(lab, shared):
    lab.run(f"ulimit -l 4096; ibvtrace --json -o {shared}/trace -e ibv_post_send -- "
            f"msg_scenario loans_in_turn rdma {lab.address}", user="lab")
    records = map(json.loads, (shared / "trace").read_text().splitlines())
    assert len({record["qp_num"] for record in records if record.get("length", 0) > 1024
                and record["event"] == "ibv_post_send"}) == 10


def test_a_stopped_peer_with_the_large_buffers_holds_up_nobody(lab):
    lab.run(f"ulimit -l 4096; msg_scenario loans_held_by_stopped rdma {lab.address}", user="lab")


@pytest.mark.parametrize("place, transport", [("host", "tcp"), ("lab", "rdma")])
def test_a_pre_fork_server(request, place, transport):
    target = request.getfixturevalue(place)
    address = target.address if place == "lab" else "127.0.0.1"
    served = target.run(["/usr/bin/python3", "-S", SOURCE / "tests/rdmamsg/prefork.py", address,
                         transport], env=PYTHON_ENV, timeout=60)
    assert served.stdout == "served\n"


def test_as_a_meson_subproject(host, shared):
    (shared / "subprojects").mkdir()
    (shared / "subprojects/rdmascope").symlink_to(SOURCE)
    (shared / "main.c").write_text((SOURCE / "examples/echo_client.c").read_text())
    (shared / "meson.build").write_text("""project('user', 'c')
executable('user', 'main.c', dependencies: dependency('rdmamsg', fallback: 'rdmascope'))
""")
    host.run("meson setup --force-fallback-for=rdmamsg --buildtype=plain build && ninja -C build",
             cwd=shared)
    assert "usage" in host.run([shared / "build/user"], check=False).stderr
    assert not list(shared.glob("build/subprojects/rdmascope/tracer"))
