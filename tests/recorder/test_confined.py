# SPDX-License-Identifier: MIT
"""Programs that limit or copy themselves run as they would untraced, and lose no record."""

import os
import re
import signal
import time

import pytest

from harness import skip_under_sanitizers
from recording.helpers import eventually
from tracer.helpers import LEAKS_ALLOWED, Trace, trace

MANY = 20000


@pytest.mark.parametrize("mode", ["flight", "check"])
def test_little_address_space_is_taken(mlx5, mode):
    skip_under_sanitizers("they need terabytes of address space")
    run = mlx5.run(["ibvtrace", mode, "confined", "address-space"])
    assert 0 < int(run.stdout) < 3 << 20


def test_nothing_is_lost_under_valgrind(mlx5, shared):
    skip_under_sanitizers("valgrind cannot run them")
    events = trace(mlx5, shared, "valgrind", "-q", "--tool=none", "confined", "threads")
    assert events.counts["ibv_query_pkey"] == MANY
    assert events.lost == 0


@pytest.mark.parametrize("how", ["_Fork", "clone"])
def test_a_child_that_no_fork_handler_sees_gets_its_own_rings(mlx5, shared, how):
    skip_under_sanitizers("their own state needs the fork handlers")
    events = trace(mlx5, shared, "confined", how, env={})
    parent, child = (event["pid"] for event in events.named("process"))
    assert len(events.named("ibv_query_pkey", pid=parent)) == MANY // 4
    assert len(events.named("ibv_query_pkey", pid=child)) == MANY // 4 + 1
    assert events.lost == 0


@pytest.mark.parametrize("mode, scenario", [("flight", "sandbox"), ("check", "sandbox"),
                                            ("flight", "sandboxed-thread")])
def test_the_data_path_makes_no_system_call_but_futex(mlx5, mode, scenario):
    skip_under_sanitizers("they make system calls of their own")
    assert mlx5.run(["ibvtrace", mode, "confined", scenario]).stdout == "ready\ndone\n"


def test_a_filter_that_kills_at_the_first_call_is_named(host):
    run = host.run(["prlimit", "--core=0", "ibvtrace", "check", "confined", "sandbox-first"],
                   check=False)
    assert run.returncode == -signal.SIGSYS
    assert "a seccomp filter killed the program" in run.stderr


@pytest.mark.parametrize("scenario", ["idle", "sandbox"])
def test_a_killed_recorder_frees_the_program_and_leaves_no_socket(mlx5, shared, scenario):
    if scenario == "sandbox":
        skip_under_sanitizers("they make system calls of their own")
    # The shell stays, and with it the program's input and output.
    process = mlx5.start(f"ibvtrace --json -o {shared}/trace -- sh -c 'echo $IBVTRACE_RECORDER; "
                         f"exec confined {scenario}' <&0 & echo tracer $!.; exec sleep infinity",
                         env=LEAKS_ALLOWED)
    mlx5.wait_for(f"grep -qs completion {shared}/trace")
    process.wait_for_output("ready")
    process.wait_for_output(".")
    socket = re.search(r"/tmp/\S+", process.stdout)[0]
    assert os.path.exists(socket)
    mlx5.run("kill -KILL " + re.search(r"tracer (\d+)", process.stdout)[1])
    process.write("\n")
    process.wait_for_output("done")
    eventually(lambda: not os.path.exists(socket))


def test_a_killed_process_group_leaves_no_socket(host):
    process = host.start(["ibvtrace", "--", "sh", "-c", "echo $IBVTRACE_RECORDER .; read line"])
    process.wait_for_output(".")
    socket = process.stdout.split()[0]
    assert os.path.exists(socket)
    process.kill(signal.SIGKILL, group=True)
    eventually(lambda: not os.path.exists(socket))


def test_a_reader_that_pauses_loses_nothing(mlx5, shared):
    """The pause has to outlast the ten seconds for which a program waits for a stopped recorder."""
    os.mkfifo(shared / "pipe")
    script = "confined idle </dev/null & sleep 0.5; confined idle </dev/null; wait"
    process = mlx5.start(["ibvtrace", "--json", "-o", shared / "pipe", "--", "sh", "-c", script],
                         env=LEAKS_ALLOWED)
    with open(shared / "pipe") as pipe:
        eventually(lambda: process.stdout.count("ready") == 2)
        time.sleep(13)
        assert "done" not in process.stdout
        (shared / "trace").write_text(pipe.read())
    events = Trace(shared / "trace")
    assert process.wait() == 0
    assert (events.counts["completion"], events.lost) == (2 * (MANY + 10), 0)
