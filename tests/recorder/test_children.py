# SPDX-License-Identifier: MIT
"""A child with a cleaned environment is followed where that is harmless, and otherwise reported."""

import shutil

import pytest

from harness import skip_under_sanitizers
from tracer.helpers import LEAKS_ALLOWED, Trace, trace

STARTERS = ["execle", "execlp", "posix_spawn", "system", "popen"]


@pytest.fixture(scope="module")
def confined():
    return shutil.which("confined")


@pytest.mark.parametrize("prefix", [["env", "-i"], ["env", "-u", "IBVTRACE_RECORDER"],
                                    ["env", "LD_PRELOAD=libm.so.6"],
                                    ["env", "-i", "/bin/sh", "-c", '"$0" "$1"; true'],
                                    *(["starter", how] for how in STARTERS)], ids=" ".join)
def test_the_child_is_traced(host, shared, confined, prefix):
    events = trace(host, shared, *prefix, confined, "call", env=LEAKS_ALLOWED)
    assert events.counts["ibv_fork_init"] == 1 and events.alarms == []


@pytest.mark.parametrize("prefix", [["env", "-i"], ["env", "-i", "A=1", "LD_PRELOAD=", "B=2"],
                                    ["env", "-i", "LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=help=0"],
                                    *(["starter", how] for how in STARTERS)], ids=" ".join)
def test_the_child_sees_the_environment_that_it_was_given(host, prefix):
    command = [*prefix, "/usr/bin/env"]
    assert host.run(["ibvtrace", "--", *command]).stdout == host.run(command).stdout


def test_a_small_stack_is_enough_to_start_a_child(host, shared, confined):
    skip_under_sanitizers("they do not follow a change of stacks")
    events = trace(host, shared, "starter", "small-stack", confined, "call")
    assert events.counts["ibv_fork_init"] == 1


def test_a_child_that_could_not_load_the_preload_is_left_alone(host, shared):
    """This copy of env has a loader that differs from ours, as one in a container would."""
    loader = b"/lib64/ld-linux-x86-64.so.2"
    foreign = bytearray(open(loader, "rb").read())
    foreign[15] = 1  # padding in the ELF header
    (shared / "ld").write_bytes(foreign)
    (shared / "env").write_bytes(open("/usr/bin/env", "rb").read().replace(
        loader, b"./ld".ljust(len(loader), b"\0")))
    for name in ("ld", "env"):
        (shared / name).chmod(0o755)
    run = host.run(["ibvtrace", "--", "env", "-i", "./env", "/bin/cat", "/proc/self/environ"],
                   cwd=shared)
    assert run.stdout == ""


@pytest.mark.parametrize("options, status", [([], 1), (["--suppress", "incomplete"], 0)])
def test_a_child_that_is_not_followed_fails_the_check(host, shared, confined, options, status):
    script = f"confined call </dev/null; starter syscall {confined} call"
    process = host.start(["ibvtrace", "--json", "-o", shared / "trace", "-e", "all",
                          "--error-exitcode=1", *options, "--", "sh", "-c", script],
                         env=LEAKS_ALLOWED)
    host.wait_for(f"grep -qs untraced_child {shared}/trace")
    process.close_stdin()
    assert process.wait() == status
    alarms = Trace(shared / "trace").alarms
    assert len(alarms) == status
    assert all(alarm.startswith("error[incomplete]") and "confined" in alarm for alarm in alarms)


def test_one_rank_in_the_directory_and_in_the_trace(host, shared):
    host.run(["ibvtrace", "record", "-o", shared / "job", "confined", "call"],
             env={"PMIX_RANK": 1, "RANK": 9} | LEAKS_ALLOWED)
    host.run(["ibvtrace", "report", "--json", "-o", shared / "trace", shared / "job"])
    assert [path.name.split(".")[0] for path in (shared / "job").iterdir()] == ["rank-9"]
    assert Trace(shared / "trace").named("process")[0]["rank"] == 9
