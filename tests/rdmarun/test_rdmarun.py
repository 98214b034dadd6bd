# SPDX-License-Identifier: MIT
"""rdmarun between two hosts, and as a wrapper of commands."""

import itertools
import json
import random
import signal

import pytest

from harness import SOURCE

HERE = SOURCE / "tests/rdmarun"
DOCTOR = ["rdmadoctor", "--no-loopback"]
PORTS = itertools.count(7900)
SENDS = ["write", "send", "writev", "sendmmsg", "sendfile", "stdio"]
ENDS = ["exit", "_exit", "close", "shutdown"]


def start_receiver(guest, count, *arguments, wrapper=("rdmarun",)):
    port = next(PORTS)
    receiver = guest.start([*wrapper, "/usr/bin/python3", "-S", HERE / "receiver.py", port, count,
                            *arguments])
    receiver.wait_for_output("listening")
    return receiver, [guest.address, port]


def test_root_sets_up_what_a_user_is_told_to(two_hosts):
    guest = two_hosts[0]
    refused = guest.run("rdmarun --setup", user="lab", check=False)
    assert refused.returncode == 125
    assert "loaded the kernel module smc\n" in refused.stderr
    assert "run: sudo rdmarun --setup" in refused.stderr
    assert '"smc":"no-enterprise-id"' in guest.run([*DOCTOR, "--json"], check=False).stdout
    assert "added the SMC enterprise ID RDMASCOPE" in guest.run("rdmarun true").stderr
    assert guest.run("rdmarun --setup", user="lab").stderr == ""
    assert "SMC-R ready" in guest.run(DOCTOR, user="lab", check=False).stdout


def test_a_sender_that_ignores_counts_loses_nothing(two_hosts):
    receiver, where = start_receiver(two_hosts[1], len(SENDS))
    sender = two_hosts[0].run(["rdmarun", "--require", "careless_sender", *where, *SENDS])
    receiver.wait(check=True)
    assert receiver.stdout.split() == ["400000"] * len(SENDS)
    for end in sender, receiver:
        assert f"rdmarun: {len(SENDS)} connections over RDMA on rxe0\n" in end.stderr


def test_data_outlives_its_sender_and_rdmatop_shows_the_connections(two_hosts):
    receiver, where = start_receiver(two_hosts[1], len(ENDS), "late")
    sender = two_hosts[0].run(["rdmarun", "--require", "careless_sender", *where, *ENDS])
    sample = json.loads(two_hosts[1].run("rdmatop --json -n 1").stdout)
    (owner,) = [owner for owner in sample["processes"] if owner["smc"]]
    assert "receiver.py" in owner["command"] and len(owner["smc"]) == len(ENDS)
    assert {(each["transport"], each["device"], each["local"]) for each in owner["smc"]} == {
        ("rdma", "rxe0", f"{where[0]}:{where[1]}")}
    receiver.write("read now\n")
    receiver.wait(check=True)
    assert len(sender.stdout.split()) == len(ENDS)
    assert receiver.stdout == sender.stdout


def test_a_plain_peer_works_unless_rdma_is_required(two_hosts):
    receiver, where = start_receiver(two_hosts[1], 2, wrapper=())
    command = ["careless_sender", *where, "write"]
    assert "1 connection over TCP: the peer uses plain TCP" in two_hosts[0].run(
        ["rdmarun", *command]).stderr
    refused = two_hosts[0].run(["rdmarun", "--require", *command], check=False)
    assert refused.returncode == 1
    assert "refused by --require: the peer uses plain TCP" in refused.stderr
    receiver.wait(check=True)
    assert receiver.stdout.split() == ["400000", "0"]


def test_a_static_program_stays_on_tcp(two_hosts):
    receiver, where = start_receiver(two_hosts[1], 1)
    sender = two_hosts[0].run(["rdmarun", "careless_sender_static", *where, "write"])
    assert "stay on TCP" in sender.stderr
    receiver.wait(check=True)
    assert receiver.stdout.split() == ["400000"]
    assert "1 connection over TCP: the peer uses plain TCP" in receiver.stderr


def test_http_server_with_curl_and_java(two_hosts, host, shared):
    client, guest = two_hosts
    content = random.Random(1).randbytes(1_000_000)
    (shared / "file").write_bytes(content)
    compiler = host.start(["javac", "-d", shared, HERE / "Fetch.java"])
    port = next(PORTS)
    server = guest.start(["rdmarun", "--require", "/usr/bin/python3", "-uS", "-m", "http.server",
                          "-d", shared, port])
    server.wait_for_output("Serving")
    curl = ["curl", "-sS", "--noproxy", "*", "-o", shared / "curl",
            f"http://{guest.address}:{port}/file"]

    assert client.run(curl, check=False).returncode != 0
    server.wait_for_output("refused by --require")
    fetched = client.run(["rdmarun", "-rv", *curl], user="lab")
    assert f"connection to {guest.address}:{port} over RDMA on rxe0" in fetched.stderr
    assert (shared / "curl").read_bytes() == content

    compiler.wait(check=True)
    client.run(["rdmarun", "--require", "java", "-Xint", "-XX:+UseSerialGC", "-cp", shared, "Fetch",
                guest.address, port, "/file", shared / "java"])
    assert (shared / "java").read_bytes().split(b"\r\n\r\n", 1)[1] == content

    server.kill(signal.SIGTERM)
    assert server.wait() == -signal.SIGTERM
    assert "2 connections over RDMA" in server.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["sh", "-c", "exit 7"], 7, "saw no connection"),
    (["--require", "true"], 125, "saw no connection"),
    (["--require", "careless_sender_static"], 125, "stay on TCP"),
    (["no-such-command"], 127, "cannot run no-such-command"),
    ([], 125, "no command"),
])
def test_exit_status(two_hosts, arguments, status, message):
    result = two_hosts[0].run(["rdmarun", *arguments], check=False)
    assert result.returncode == status
    assert message in result.stderr
