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
SENDS = ["write", "send", "writev", "sendmmsg", "sendfile", "stdio", "epoll", "early"]
ENDS = ["exit", "_exit", "close", "shutdown", "exec", "kill", "alarm", "timeout"]
LIKE_TCP = ["more", "cork", "sendfile_past_the_end", "splice", "shutdown_wakes_reader",
            "shutdown_wakes_acceptor", "shared_port_on_own_address", "number_reused_during_send",
            "number_reused_before_any_room"]
# The supervisor takes seconds to start in an emulated guest, so it runs only where it is tested.
PRELOAD = ["rdmarun", "--preload"]
SUPERVISORS = "pgrep -x smc-supervisor"


def start_receiver(guest, count, *arguments, wrapper=PRELOAD):
    port = next(PORTS)
    receiver = guest.start([*wrapper, "/usr/bin/python3", "-S", HERE / "receiver.py", port, count,
                            *arguments])
    receiver.wait_for_output("listening")
    return receiver, [guest.address, port]


def set_buffers(guests, size):
    for guest in guests:
        guest.run(f"modprobe smc && sysctl net.smc.wmem={size} net.smc.rmem={size}")


@pytest.fixture
def small_buffers(two_hosts):
    """Little data fills these. They differ from the kernel's default, which rdmarun would raise."""
    set_buffers(two_hosts, 64000)


def test_root_sets_up_what_a_user_is_told_to(two_hosts):
    guest = two_hosts[0]
    refused = guest.run("rdmarun --setup", user="lab", check=False)
    assert refused.returncode == 125
    assert "loaded the kernel module smc\n" in refused.stderr
    assert "run: sudo rdmarun --setup" in refused.stderr
    assert '"smc":"no-enterprise-id"' in guest.run([*DOCTOR, "--json"], check=False).stdout
    assert "added the SMC enterprise ID RDMASCOPE" in guest.run([*PRELOAD, "true"]).stderr
    assert guest.run("rdmarun --setup", user="lab").stderr == ""
    assert "SMC-R ready" in guest.run(DOCTOR, user="lab", check=False).stdout


def test_a_client_may_send_a_megabyte_before_it_reads_the_echo(two_hosts):
    set_buffers(two_hosts, 65536)
    receiver, where = start_receiver(two_hosts[1], 1, "echo")
    script = (f"import socket; peer = socket.create_connection({tuple(where)}); "
              "peer.sendall(bytes(1000000)); print(len(peer.makefile('rb').read(1000000)))")
    client = two_hosts[0].run([*PRELOAD, "--require", "/usr/bin/python3", "-Sc", script])
    assert client.stdout == "1000000\n"
    assert "raised net.smc.wmem" in client.stderr and "raised net.smc.rmem" in receiver.stderr


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("user, program, sends, ends", [
    ("root", "careless_sender_static", [*SENDS, "raw", "masked"], [*ENDS, "raw-close"]),
    ("lab", "careless_sender", SENDS, ENDS),
], ids=["supervisor", "preload"])
def test_a_careless_sender_loses_nothing_and_a_plain_peer_is_refused(two_hosts, user, program,
                                                                     sends, ends):
    prompt, prompt_place = start_receiver(two_hosts[1], len(sends))
    late, late_place = start_receiver(two_hosts[1], len(ends), "late")
    plain, plain_place = start_receiver(two_hosts[1], 1, wrapper=())

    def send(place, ways):
        return " ".join(map(str, [program, *place, *ways]))

    script = (f"{send(prompt_place, sends)} && ! {send(plain_place, ['write'])} && "
              f"{send(late_place, ends)}")
    sender = two_hosts[0].run(["rdmarun", "--require", "sh", "-c", script], user=user, check=False)
    assert sender.returncode == 125
    assert f"rdmarun: {len(sends) + len(ends)} connections over RDMA on rxe0\n" in sender.stderr
    assert "Connection refused" in sender.stderr
    assert "1 connection refused by --require: the peer uses plain TCP" in sender.stderr
    assert ("guards only data that is sent through libc" in sender.stderr) == (user == "lab")

    late.write("read now\n")
    for receiver in prompt, late, plain:
        receiver.wait(check=True)
    assert prompt.stdout.split() == ["400000"] * len(sends)
    assert late.stdout == sender.stdout and len(late.stdout.split()) == len(ends)
    assert plain.stdout.split() == ["0"]


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("user, cases", [("root", [*LIKE_TCP, "shutdown_wakes_writer"]),
                                         ("lab", LIKE_TCP)], ids=["supervisor", "preload"])
def test_a_program_behaves_as_on_tcp_and_rdmatop_shows_it(two_hosts, user, cases):
    guest = two_hosts[0]
    _, where = start_receiver(two_hosts[1], len(cases) + 1, "echo")
    # Python's pid is above rdmarun's and the supervisor's, which also have its sockets open.
    script = 'unaware_of_tracer && "$@"; exit' if user == "root" else '"$@"; exit'
    program = guest.start(["rdmarun", "--require", "sh", "-c", script, "sh", "/usr/bin/python3",
                           "-S", HERE / "like_tcp.py", *where, *cases], user=user)
    program.wait_for_output("holding")
    sample = json.loads(guest.run("rdmatop --json -n 1").stdout)
    (owner,) = [owner for owner in sample["processes"] if owner["comm"] == "python3"]
    assert [(each["transport"], each["device"], each["peer"]) for each in owner["smc"]] == [
        ("rdma", "rxe0", f"{where[0]}:{where[1]}")]
    program.write("end now\n")
    program.wait(check=True)
    assert f"{len(cases) + 1} connections over RDMA" in program.stderr
    assert "1 connection within this machine" in program.stderr


def test_without_root_a_plain_peer_works_and_a_static_program_stays_on_tcp(two_hosts):
    receiver, where = start_receiver(two_hosts[1], 2, wrapper=())
    dynamic, static = (two_hosts[0].run(["rdmarun", program, *where, "write"], user="lab")
                       for program in ("careless_sender", "careless_sender_static"))
    assert "1 connection over TCP: the peer uses plain TCP" in dynamic.stderr
    assert "stay on TCP" in static.stderr and "as root" in static.stderr
    receiver.wait(check=True)
    assert receiver.stdout.split() == ["400000"] * 2


def test_a_daemon_is_switched_and_nobody_else(two_hosts):
    guest = two_hosts[0]
    plain, plain_place = start_receiver(two_hosts[1], 1, wrapper=())
    receiver, place = start_receiver(two_hosts[1], 2)
    send = "careless_sender_static {} {} write".format
    guest.run("mkfifo /tmp/rdmarun-go")
    command = guest.run(["rdmarun", "sh", "-c", f"""
        {send(*plain_place)} || exit
        setsid -f sh -c 'cat /tmp/rdmarun-go; {send(*place)}' > /dev/null 2>&1
        exit 7"""], check=False)
    assert command.returncode == 7, command.stderr
    assert "1 connection over TCP: the peer uses plain TCP" in command.stderr
    guest.run(f"{SUPERVISORS} && {send(*place)}")
    receiver.wait_for_output("the peer uses plain TCP")
    guest.run(": > /tmp/rdmarun-go; rm /tmp/rdmarun-go")
    for each, count in (plain, 1), (receiver, 2):
        each.wait(check=True)
        assert each.stdout.split() == ["400000"] * count
    assert "1 connection over RDMA" in receiver.stderr
    guest.wait_for(f"! {SUPERVISORS}")


@pytest.mark.usefixtures("small_buffers")
def test_a_send_that_is_under_way_survives_the_supervisor(two_hosts):
    guest = two_hosts[0]
    receiver, where = start_receiver(two_hosts[1], 1, "late")
    sender = guest.start(["rdmarun", "-v", "careless_sender_static", *where, "stdio"])
    sender.wait_for_output("over RDMA")
    guest.wait_for("pgrep -r t careless_sender")
    guest.run(f"kill -KILL $({SUPERVISORS} -P {sender.pid})")
    sender.wait_for_output("the supervisor was killed")
    receiver.write("read now\n")
    assert sender.wait() == 0
    receiver.wait(check=True)
    # What the peer had no room for at the exit is lost, as the message says.
    assert int(receiver.stdout) >= 400000 - 65536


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
                guest.address, port, "/file", shared / "java"], user="lab")
    assert (shared / "java").read_bytes().split(b"\r\n\r\n", 1)[1] == content

    server.kill(signal.SIGTERM)
    assert server.wait() == -signal.SIGTERM
    assert "2 connections over RDMA" in server.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["sh", "-c", "exit 7"], 7, "saw no connection"),
    (["--require", "true"], 125, "saw no connection"),
    (["--require", "careless_sender_static"], 125, "stay on TCP"),
    (["/no/such/command"], 127, "cannot run /no/such/command"),
    ([], 125, "no command"),
])
def test_exit_status(two_hosts, arguments, status, message):
    result = two_hosts[0].run(["rdmarun", *arguments], user="lab", check=False)
    assert result.returncode == status
    assert message in result.stderr
