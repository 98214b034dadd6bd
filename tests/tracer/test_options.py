"""What the options select and show, and how ibvtrace itself fails."""

import re

import pytest

from harness import SOURCE
from tracer.helpers import ON_STANDIN, trace

FRAME = {"header", "process", "process_exit", "thread_exit", "finding"}


def calls(events):
    return set(events.counts) - FRAME


def text(host, *arguments, **options):
    return host.run(["ibvtrace", *arguments], env=ON_STANDIN, **options).stderr


def test_json_has_the_fixed_keys(host, shared):
    events = trace(host, shared, "unruly", "traffic", 1)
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
def test_selecting_events(host, shared, selection, expected):
    assert calls(trace(host, shared, "unruly", "traffic", options=["-e", selection])) == expected


def test_failures_only(host, shared):
    events = trace(host, shared, "unruly", "results", options=["-Z"], check=False)
    assert calls(events) == {"ibv_reg_mr", "ibv_create_cq", "ibv_modify_qp", "ibv_query_gid",
                             "post_failed"}
    assert events.counts["ibv_modify_qp"] == 1


@pytest.mark.parametrize("qp, posts",
                         [("18", 10), ("0x12", 10), ("mlx5_0/18", 10), ("efa_0/18", 0)])
def test_one_qp(host, shared, qp, posts):
    events = trace(host, shared, "unruly", "threads", 10, options=["--qp", qp])
    assert [event["qp_num"] for event in events.named("ibv_post_send")] == [18] * posts
    assert events.counts["ibv_modify_qp"] == (3 if posts else 0)


@pytest.mark.parametrize("program", ["unruly", "unruly_unoptimised"])
def test_call_sites_are_the_programs_own_lines(host, program):
    source = (SOURCE / "tests/rig/rig.c").read_text().splitlines()
    shown = text(host, "-k", "--", program, "traffic", 1)
    for event, call in [("ibv_alloc_pd",) * 2, ("ibv_reg_mr",) * 2, ("ibv_query_port",) * 2,
                        ("ibv_post_send",) * 2, ("completion", "ibv_poll_cq")]:
        line = re.search(rf" {event}\(.* at \w+ \(rig\.c:(\d+)\)", shown)
        assert line and call in source[int(line[1]) - 1]


def test_summary(host):
    shown = text(host, "-c", "--", "unruly", "traffic", 16)
    assert re.search(r"^ibv_modify_qp +3 +0 +[\d.]+ [mun]?s ", shown, re.MULTILINE)
    assert re.search(r"^ibv_post_send +16 +0 ", shown, re.MULTILINE)
    assert re.search(r"qp1 mlx5_0/17 RC +16 +1(\.00)? KiB .*( +[\d.]+ [mun]?s){4}\n", shown)
    assert "ibv_post_send(" not in shown


def test_output_goes_to_stderr_or_a_file(host, shared):
    run = host.run(["ibvtrace", "--", "unruly", "traffic"], env=ON_STANDIN)
    assert run.stdout == "" and run.stderr.count("ibv_post_send(") == 10
    assert "\033" not in run.stderr
    assert text(host, "-o", shared / "out", "--", "unruly", "traffic") == ""
    assert (shared / "out").read_text().count("ibv_post_send(") == 10


def test_calls_are_shown_as_they_happen(host):
    process = host.start(["ibvtrace", "--", "unruly", "interlude"], env=ON_STANDIN)
    process.wait_for_output("completion(")
    assert process.returncode is None


def test_flight_becomes_the_program_and_prints_nothing(host):
    process = host.start(["ibvtrace", "flight", "unruly", "interlude"], env=ON_STANDIN)
    process.wait_for_output(f"pid {process.pid} is ready")
    assert "/memfd:ibvtrace" in host.run(["cat", f"/proc/{process.pid}/maps"]).stdout
    process.write("\n")
    assert (process.wait(), process.stderr) == (0, "")


@pytest.mark.parametrize("arguments, status, message", [
    (["--", "no-such-program"], 127, "no-such-program"),
    (["flight", "no-such-program"], 127, "no-such-program"),
    (["--", "/etc/passwd"], 126, "Permission denied"),
    (["-o", "/no/such/folder", "--", "true"], 125, "/no/such/folder"),
    (["-e", "ibv_nothing", "--", "true"], 125, "ibv_nothing"),
    (["--qp", "seven", "--", "true"], 125, "seven"),
    (["--json", "--", "true"], 125, "-o"),
    (["true"], 125, "--"),
    (["check", "true"], 125, "no process was traced"),
    (["--", "no_rdma"], 7, "no process was traced"),
])
def test_exit_status(host, arguments, status, message):
    run = host.run(["ibvtrace", *arguments], check=False)
    assert run.returncode == status
    assert message in run.stderr
