# SPDX-License-Identifier: MIT
"""The program runs as it would untraced, and each event is either kept or counted as lost."""

import re
import signal
from collections import defaultdict

import pytest

from harness import skip_under_sanitizers
from tracer.helpers import LEAKS_ALLOWED, Trace, trace, traced

# Several times what a ring holds.
MANY = 20000


def assert_whole(events, writes):
    assert events.counts["ibv_post_send"] == events.counts["completion"] == writes
    assert events.lost == 0
    assert events.alarms == []
    times = [event["time"] for event in events]
    assert times == sorted(times)


def test_results_errno_and_exit_status(mlx5, shared):
    untraced = mlx5.run(["unruly", "results"], env=LEAKS_ALLOWED, check=False)
    assert untraced.returncode == 42
    for prefix in (["ibvtrace", "-o", shared / "trace", "--"], ["ibvtrace", "flight"]):
        run = mlx5.run([*prefix, "unruly", "results"], env=LEAKS_ALLOWED, check=False)
        assert (run.returncode, run.stdout, run.stderr) == (42, untraced.stdout, "")


def test_threads_lose_nothing_and_keep_their_order(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "threads", MANY // 2)
    assert_whole(events, 2 * MANY)
    by_thread = defaultdict(list)
    for event in events.named("completion"):
        by_thread[event["tid"]].append(int(event["wr_id"], 16))
    assert list(by_thread.values()) == [list(range(MANY // 2))] * 4


def test_a_completion_follows_its_request_on_a_shared_queue(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "sharing", 2000)
    assert_whole(events, 8000)
    outstanding = {}
    for event in events:
        if event["event"] == "ibv_post_send":
            outstanding[event["wr_id"]] = event["number"]
        elif event["event"] == "completion":
            number = outstanding.pop(event["wr_id"])
            assert event.get("number", number) == number


def test_a_thousand_threads(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "brief-threads", 1000)
    assert_whole(events, 1000)
    assert len({event["tid"] for event in events.named("completion")}) > 900


def test_a_thousand_children(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "brief-children", 1000)
    assert_whole(events, 1000)
    assert events.counts["process"] == events.counts["process_exit"] == 1001
    assert len(events.named("ibv_reg_mr", pd="pd1")) == 1001


def test_forks_beside_a_busy_thread(mlx5, shared):
    options = ["-e", "data"]
    assert_whole(trace(mlx5, shared, "unruly", "busy-forks", 100, options=options), 100)


def test_exec(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "exec", 10)
    assert_whole(events, 20)
    assert [event["how"] for event in events.named("process_exit")] == ["EXEC", "EXIT"]


def test_a_daemon_that_closes_every_descriptor(mlx5, shared):
    events = trace(mlx5, shared, "prlimit", "--nofile=1024", "unruly", "daemon", 10)
    assert_whole(events, 30)
    assert events.named("process_exit")[-1]["code"] == 0


def test_a_cancelled_thread(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "cancel", 10)
    assert events.counts["completion"] == 10
    assert "ibv_get_async_event" in str(events.named("unfinished"))


def test_a_program_with_its_own_hook(mlx5, shared):
    assert_whole(trace(mlx5, shared, "unruly", "own-hook", 10), 10)


def test_a_signal_handler_that_calls_verbs(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "signals", 40)
    writes, queries = map(int, events.process.stdout.split())
    kept = sum(events.counts[name] for name in ("ibv_post_send", "completion", "ibv_query_pkey"))
    assert kept + events.lost == 2 * writes + queries
    assert all(alarm.startswith("error[incomplete]") for alarm in events.alarms)


@pytest.mark.parametrize("scenario, number",
                         [("crash", signal.SIGSEGV), ("killed", signal.SIGKILL)])
def test_events_are_kept_up_to_the_end(mlx5, shared, scenario, number):
    if scenario == "crash":
        skip_under_sanitizers("UBSan stops the program before it crashes")
    events = trace(mlx5, shared, "prlimit", "--core=0", "unruly", scenario, 1000, check=False,
                   env=LEAKS_ALLOWED | {"ASAN_OPTIONS": "handle_segv=0"})
    assert events.process.returncode == -number
    assert events.counts["completion"] == 1000
    assert events.named("process_exit", how="SIGNAL", code=number)
    assert ("ibv_destroy_qp" in str(events.named("unfinished"))) == (scenario == "crash")


def start_interlude(mlx5, shared, options=()):
    process = mlx5.start(traced(shared / "trace.json", "unruly", "interlude", MANY,
                                options=options), env=LEAKS_ALLOWED)
    mlx5.wait_for(f"grep -qs completion {shared}/trace.json")
    return process


@pytest.mark.parametrize("options", [[], ["--drop"]], ids=["overwritten", "dropped"])
def test_a_stopped_ibvtrace_frees_the_program_and_counts_the_loss(mlx5, shared, options):
    process = start_interlude(mlx5, shared, options)
    process.kill(signal.SIGSTOP)
    process.write("\n")
    process.wait_for_output("done")
    process.kill(signal.SIGCONT)
    assert process.wait() == 0
    events = Trace(shared / "trace.json")
    assert events.lost > 0
    assert events.counts["ibv_post_send"] + events.counts["completion"] + events.lost == 2 * MANY
    assert events.alarms == [f"error[incomplete]: {events.lost} records were lost"]


def test_a_full_disk(mlx5):
    run = mlx5.run(["ibvtrace", "-o", "/dev/full", "--", "unruly", "interlude", MANY],
                   env=LEAKS_ALLOWED, check=False)
    assert run.returncode == 125 and run.stdout.endswith("done\n")
    assert "No space left on device" in run.stderr


def test_a_closed_pipe(mlx5, shared):
    run = mlx5.run(f"ibvtrace -- sh -c 'unruly interlude {MANY} > {shared}/out' 2>&1 | head -n 1; "
                   "echo ${PIPESTATUS[0]}", env=LEAKS_ALLOWED)
    assert run.stdout.endswith("+++\n0\n")
    assert (shared / "out").read_text().endswith("done\n")


@pytest.mark.parametrize("limit", [6, 16])
def test_few_descriptors(mlx5, shared, limit):
    command = ["prlimit", f"--nofile={limit}", "unruly", "descriptors", MANY // 2]
    events = trace(mlx5, shared, *command)
    assert events.process.stdout == mlx5.run(command, env=LEAKS_ALLOWED).stdout
    assert_whole(events, MANY)


def test_a_low_limit_on_file_sizes(mlx5, shared):
    assert_whole(trace(mlx5, shared, "prlimit", "--fsize=200000", "unruly", "traffic", MANY), MANY)


def test_a_limit_too_low_to_trace_under(mlx5, shared):
    for command in (["ibvtrace", "--"], ["ibvtrace", "flight"]):
        run = mlx5.run([*command, "prlimit", "--fsize=0", "unruly", "threads"], env=LEAKS_ALLOWED)
        assert re.match(r"ibvtrace: pid \d+ is not traced: .*File too large\n", run.stderr)
        assert ("error[incomplete]" in run.stderr) == ("flight" not in command)


def test_a_device_removed_under_load(lab, shared):
    lab.run("ip link add doomed type dummy && ip address add 203.0.113.9/32 dev doomed && "
            "ip link set doomed up && rdma link add rxe_doomed type rxe netdev doomed")
    try:
        lab.wait_for("grep -q ffff:cb00 /sys/class/infiniband/rxe_doomed/ports/1/gids/1")
        process = lab.start(traced(shared / "trace.json", "unruly", "until-failure", 10),
                            env={"UNRULY_DEVICE": "rxe_doomed"})
        process.wait_for_output("ready")
    finally:
        lab.start("ip link delete doomed")
    assert process.wait() == 0
    lab.wait_for("! test -e /sys/class/net/doomed")
    events = Trace(shared / "trace.json")
    assert events.counts["ibv_post_send"] == int(process.stdout.split()[-1])
    assert events.named("ibv_query_qp")[-1].get("qp_state") != "RTS"
