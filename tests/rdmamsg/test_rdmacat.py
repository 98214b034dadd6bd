# SPDX-License-Identifier: MIT
"""rdmacat: over TCP on the host, where only the command is under test, and over RDMA."""

import os
import re
import sys
import time

import pytest

from rdmamsg.helpers import Checked, guest_port

DATA = os.urandom(3_000_000)


def listen(host, redirections="", options="", **arguments):
    """Returns a listener on the host, and its port."""
    listener = host.start(f"exec rdmacat -l {options} 127.0.0.1 0 {redirections}", **arguments)
    listener.wait_for_output(")")
    return listener, re.search(r"port (\d+)", listener.stderr or listener.stdout)[1]


@pytest.mark.parametrize("data", [DATA, b""], ids=["data", "nothing"])
@pytest.mark.parametrize("stdin", ["</dev/null", "<&-"], ids=["empty", "closed"])
def test_both_ends_exit_after_an_upload(host, data, stdin):
    listener, port = listen(host, stdin)
    host.run(["rdmacat", "127.0.0.1", port], input=data)
    listener.wait(check=True)
    assert listener.stdout_bytes == data


def test_an_inherited_input_that_stays_silent_is_given_up(host):
    uploads = []
    for data in DATA, b"":
        listener, port = listen(host)
        uploads.append((data, listener, host.start(["rdmacat", "127.0.0.1", port], input=data)))
    for data, listener, caller in uploads:
        assert caller.wait() == listener.wait() == 0
        assert listener.stdout_bytes == data
        assert "sent nothing: stdin was silent for 5 s" in listener.stderr


def test_an_answer_to_the_whole_upload_is_delivered(host):
    """The listener's parent holds the pipe, and writes once it has read everything."""
    program = """
import subprocess
from subprocess import PIPE
with subprocess.Popen("rdmacat -l 127.0.0.1 0".split(), stdin=PIPE, stdout=PIPE) as listener:
    listener.stdin.write(listener.stdout.read().upper())
"""
    parent = host.start([sys.executable, "-c", program])
    parent.wait_for_output(")")
    port = re.search(r"port (\d+)", parent.stderr)[1]
    assert host.run(["rdmacat", "127.0.0.1", port], input="request").stdout == "REQUEST"
    parent.wait(check=True)


def test_a_pipeline_is_waited_for_through_a_wrapper(host):
    """The second listener starts to wait later, so its giving up shows that the first has not."""
    patient = host.start("cat | timeout 170 rdmacat -l 127.0.0.1 0")
    patient.wait_for_output(")")
    caller = host.start(["rdmacat", "127.0.0.1", re.search(r"port (\d+)", patient.stderr)[1]],
                        input="request")
    patient.wait_for_output("request")
    _, port = listen(host)
    host.run(["rdmacat", "127.0.0.1", port], input="request")
    patient.write("late")
    patient.close_stdin()
    assert caller.wait() == patient.wait() == 0
    assert caller.stdout == "late"


def test_both_ways_at_once(host, shared):
    (shared / "data").write_bytes(DATA)
    listener, port = listen(host, f"<{shared}/data")
    assert host.run(["rdmacat", "127.0.0.1", port], input=b"short").stdout_bytes == DATA
    listener.wait(check=True)
    assert listener.stdout == "short"


def test_a_slow_input_is_waited_for(host):
    listener, port = listen(host, input="banner")
    caller = host.start(["rdmacat", "127.0.0.1", hex(int(port))])
    caller.wait_for_output("banner")
    caller.write("late")
    caller.close_stdin()
    assert caller.wait() == listener.wait() == 0
    assert listener.stdout == "late"


@pytest.mark.parametrize("option, terminal", [("--recv-only", None), ("", (24, 80))])
def test_a_download_ends_without_input(host, option, terminal):
    listener, port = listen(host, input="the file")
    caller = host.start(f"rdmacat {option} 127.0.0.1 {port}", terminal=terminal)
    assert caller.wait() == listener.wait() == 0
    assert "the file" in caller.stdout


def test_a_failed_transfer_fails_at_both_ends(host):
    listener, port = listen(host, ">/dev/full")
    caller = host.run(["rdmacat", "127.0.0.1", port], input=DATA, check=False)
    assert caller.returncode == listener.wait() == 1
    assert "cannot write to stdout: No space left on device" in listener.stderr
    assert "the peer went away" in caller.stderr


@pytest.mark.parametrize("stdin", ["", "</dev/null"], ids=["idle", "empty"])
@pytest.mark.parametrize("option", ["", "--send-only"])
def test_a_sender_fails_if_even_a_little_was_not_stored(host, stdin, option):
    listener, port = listen(host, f">/dev/full {stdin}")
    caller = host.run(f"rdmacat {option} 127.0.0.1 {port}", input="little", check=False)
    assert caller.returncode == listener.wait() == 1


def test_a_listener_fails_if_its_caller_stored_nothing(host):
    listener, port = listen(host, input="little")
    caller = host.run(f"rdmacat --recv-only 127.0.0.1 {port} >/dev/full", check=False)
    assert caller.returncode == listener.wait() == 1


@pytest.mark.parametrize("pipeline, calling", [
    ("", "--recv-only"), ("", "</dev/null"), ("", "<<<request"), ("cat |", "--recv-only"),
    ("cat |", "<<<request")])
def test_a_listeners_late_input_is_delivered(host, pipeline, calling):
    listener = host.start(f"{pipeline} rdmacat -l 127.0.0.1 0")
    listener.wait_for_output(")")
    port = re.search(r"port (\d+)", listener.stderr)[1]
    caller = host.start(f"rdmacat 127.0.0.1 {port} {calling}")
    listener.wait_for_output("connection from")
    # Nothing shows that the caller's end has arrived. If it is later than this, the test passes.
    time.sleep(0.2)
    listener.write("late")
    listener.close_stdin()
    assert caller.wait() == listener.wait() == 0
    assert caller.stdout == "late"


def test_a_killed_sender_is_no_end_of_file(host):
    listener, port = listen(host)
    caller = host.start(["rdmacat", "127.0.0.1", port])
    caller.write("half")
    listener.wait_for_output("half")
    caller.kill()
    assert listener.wait() == 1


def test_progress_shows_only_on_a_terminal(host, shared):
    (shared / "data").write_bytes(DATA)
    listener, port = listen(host, "</dev/null")
    caller = host.run(f"rdmacat 127.0.0.1 {port} <{shared}/data", terminal=(24, 80))
    assert re.search(r"\rsent 2.86 MiB, received 0 B in .*/s\x1b\[K\r\n$", caller.stdout)
    listener.wait(check=True)
    assert "\r" not in listener.stderr


def test_quiet_still_says_a_fallback(host):
    _, port = listen(host, "</dev/null")
    assert "falling back to TCP" in host.run(f"rdmacat -q 127.0.0.1 {port}", input="").stderr
    _, port = listen(host, "</dev/null")
    assert host.run(f"rdmacat -q -t tcp 127.0.0.1 {port}", input="").stderr == ""


def test_bench(host):
    listener, port = listen(host, options="--bench --spin 0")
    table = host.run(f"rdmacat --bench --spin 0 -c 2 127.0.0.1 {port}").stdout.splitlines()
    listener.wait(check=True)
    assert table[0].split() == ["bytes", "latency_us", "MB/s", "messages/s"]
    assert [int(row.split()[0]) for row in table[1:]] == [64, 4096, 65536, 1 << 20, 16 << 20]

    _, port = listen(host, "</dev/null")
    assert "not running --bench" in host.run(f"rdmacat --bench 127.0.0.1 {port}",
                                             check=False).stderr


@pytest.mark.parametrize("arguments, complaint", [
    ("", "a host and a port are needed"),
    ("-l", "a port is needed"),
    ("a b c", "too many arguments"),
    ("localhost 65536", "from 0 to 65535"),
    ("localhost $'7\\e[2J'", "7\\x1b[2J"),
    ("-t smoke localhost 7", "rdma or tcp"),
    ("--qkey 1 localhost 7", "need a multicast group"),
    ("--bench -u localhost 7", "not datagrams"),
    ("--frobnicate", "unrecognized option"),
])
def test_bad_usage(host, arguments, complaint):
    result = host.run(f"rdmacat {arguments}", check=False)
    assert result.returncode == 2 and complaint in result.stderr


def test_help_and_version(host):
    assert host.run("rdmacat --help").stdout.startswith("usage: rdmacat")
    assert re.fullmatch(r"rdmacat \d+\.\d+\.\d+\n", host.run("rdmacat --version").stdout)


def test_rdma_is_chosen_across_a_link(lab, shared):
    port = guest_port()
    listener = lab.start(["rdmacat", "-l", port], input="")
    listener.wait_for_output("using RDMA and TCP")
    caller = Checked(lab, shared, ["rdmacat", "-s", "198.51.100.1", "198.51.100.2", port],
                     input=DATA)
    assert caller.findings() == []
    listener.wait(check=True)
    assert "using RDMA on rxea" in caller.process.stderr
    assert re.search(r"from 198.51.100.1 port \d+, using RDMA on rxeb", listener.stderr)
    assert listener.stdout_bytes == DATA


@pytest.mark.parametrize("listening, calling, said", [
    ("-t tcp", "{address}", "falling back to TCP (RDMA: nobody listens on that port)"),
    ("", "localhost", "falling back to TCP (RDMA: a loopback address has no RDMA device)"),
    ("", "-t tcp {address}", "using TCP (as asked)"),
    ("", "{name}", "using RDMA on rxe0"),
])
def test_transport_choice(lab, listening, calling, said):
    port = guest_port()
    listener = lab.start(f"rdmacat -l {listening} {port}", input="")
    listener.wait_for_output("listening on")
    calling = calling.format(address=lab.address, name=lab.name)
    assert said in lab.run(f"rdmacat -w 120 {calling} {port}", input="hello").stderr
    listener.wait(check=True)
    assert listener.stdout == "hello"


def test_too_little_locked_memory_is_named(lab):
    port = guest_port()
    lab.start(["rdmacat", "-l", port], input="").wait_for_output("listening on")
    said = lab.run(f"ulimit -l 16; rdmacat -w 120 {lab.address} {port}", user="lab", input="")
    assert re.search(r"falling back to TCP .*\(ulimit -l\) is 16 KiB", said.stderr)


def test_other_rdma_programs_are_turned_away(lab):
    port = guest_port()
    listener = lab.start(["rdmacat", "-l", port], input="")
    listener.wait_for_output("listening on")
    assert "REJECTED" in lab.run(f"rping -c -a {lab.address} -p {port}", check=False).stderr
    lab.run(f"rdmacat -t rdma -w 120 {lab.address} {port}", input="next")
    listener.wait(check=True)
    assert listener.stdout == "next"
