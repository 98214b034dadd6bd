# SPDX-License-Identifier: MIT
"""What the options select and show, and how ibvtrace itself fails."""

import re

import pytest

from harness import SOURCE
from tracer.helpers import LEAKS_ALLOWED, trace

FRAME = {"header", "process", "process_exit", "thread_exit", "finding", "empty_polls"}


def calls(events):
    return set(events.counts) - FRAME


def text(mlx5, *arguments, **options):
    return mlx5.run(["ibvtrace", *arguments], env=LEAKS_ALLOWED, **options).stderr


def test_json_has_the_fixed_keys(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "traffic", 1)
    assert events[0]["event"] == "header" and events[0]["schema"] == 1
    for event in events:
        assert {"event", "time", "host", "pid", "tid"} <= event.keys()
        assert re.fullmatch(r"\d+\.\d{9}", event["time"])
    (post,), (completion,) = events.named("ibv_post_send"), events.named("completion")
    assert post["wr_id"] == completion["wr_id"] == "0x0"
    assert post["sg_list"][0]["addr"].startswith("0x")
    took = int(completion["time"].replace(".", "")) - int(post["time"].replace(".", ""))
    assert completion["latency_ns"] == pytest.approx(took, rel=0.1, abs=50000)


@pytest.mark.parametrize("selection, expected", [
    ("ibv_reg_mr,completion", {"ibv_reg_mr", "completion"}),
    ("memory", {"ibv_alloc_pd", "ibv_reg_mr"}),
    ("data", {"ibv_post_send", "completion"}),
    ("qp,!ibv_modify_qp", {"ibv_create_qp"}),
])
def test_selecting_events(mlx5, shared, selection, expected):
    assert calls(trace(mlx5, shared, "unruly", "traffic", options=["-e", selection])) == expected


def test_failures_only(mlx5, shared):
    events = trace(mlx5, shared, "unruly", "results", options=["-Z"], check=False)
    assert calls(events) == {"ibv_reg_mr", "ibv_create_cq", "ibv_modify_qp", "ibv_query_gid",
                             "post_failed"}
    assert events.counts["ibv_modify_qp"] == 1


@pytest.mark.parametrize("qp, posts",
                         [("257", 10), ("0x101", 10), ("mlx5_0/257", 10), ("efa_0/257", 0)])
def test_one_qp(host, shared, qp, posts):
    """A new adapter numbers its QPs from 256."""
    events = trace(host, shared, "rdmalab", "--adapter", "mlx5", "unruly", "threads", 10,
                   options=["--qp", qp])
    assert [event["qp_num"] for event in events.named("ibv_post_send")] == [257] * posts
    assert events.counts["ibv_modify_qp"] == (3 if posts else 0)


@pytest.mark.parametrize("program", ["unruly", "unruly_unoptimised"])
def test_call_sites_are_the_programs_own_lines(mlx5, program):
    source = (SOURCE / "tests/rig/rig.c").read_text().splitlines()
    shown = text(mlx5, "-k", "--", program, "traffic", 1)
    for event, call in [("ibv_alloc_pd",) * 2, ("ibv_reg_mr",) * 2, ("ibv_query_port",) * 2,
                        ("ibv_post_send",) * 2, ("completion", "ibv_poll_cq")]:
        line = re.search(rf" {event}\(.* at \w+ \(rig\.c:(\d+)\)", shown)
        assert line and call in source[int(line[1]) - 1]


def test_summary(mlx5):
    shown = text(mlx5, "-c", "--", "unruly", "traffic", 16)
    assert re.search(r"^ibv_modify_qp +3 +0 +[\d.]+ [mun]?s ", shown, re.MULTILINE)
    assert re.search(r"^ibv_post_send +16 +0 ", shown, re.MULTILINE)
    assert re.search(r"qp1 mlx5_0/\d+ RC +16 +1(\.00)? KiB .*( +[\d.]+ [mun]?s){4}\n", shown)
    assert "ibv_post_send(" not in shown


def test_output_goes_to_stderr_or_a_file(mlx5, shared):
    run = mlx5.run(["ibvtrace", "--", "unruly", "traffic"], env=LEAKS_ALLOWED)
    assert run.stdout == "" and run.stderr.count("ibv_post_send(") == 10
    assert "\033" not in run.stderr
    assert text(mlx5, "-o", shared / "out", "--", "unruly", "traffic") == ""
    assert (shared / "out").read_text().count("ibv_post_send(") == 10


def test_calls_are_shown_as_they_happen(mlx5):
    process = mlx5.start(["ibvtrace", "--", "unruly", "interlude"], env=LEAKS_ALLOWED)
    process.wait_for_output("completion(")
    assert process.returncode is None


def test_flight_becomes_the_program_and_prints_nothing(mlx5):
    process = mlx5.start(["ibvtrace", "flight", "unruly", "interlude"], env=LEAKS_ALLOWED)
    process.wait_for_output(f"pid {process.pid} is ready")
    assert "/memfd:ibvtrace" in mlx5.run(["cat", f"/proc/{process.pid}/maps"]).stdout
    process.write("\n")
    assert (process.wait(), process.stderr) == (0, "")


@pytest.mark.parametrize("arguments, status, message", [
    (["--", "no-such-program"], 127, "no-such-program"),
    (["flight", "no-such-program"], 127, "no-such-program"),
    (["--", "/etc/passwd"], 126, "Permission denied"),
    (["-o", "/no/such/directory", "--", "true"], 125, "/no/such/directory"),
    (["-e", "ibv_nothing", "--", "true"], 125, "ibv_nothing"),
    (["--qp", "seven", "--", "true"], 125, "seven"),
    (["--json", "--", "true"], 125, "-o"),
    (["true"], 125, "--"),
    (["check", "true"], 125, "no process was traced"),
    (["--", "no_rdma"], 7, "no process was traced"),
])
def test_exit_status(mlx5, arguments, status, message):
    run = mlx5.run(["ibvtrace", *arguments], check=False)
    assert run.returncode == status
    assert message in run.stderr
