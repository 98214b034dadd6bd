# SPDX-License-Identifier: MIT
"""--perfetto, checked against the Trace Event format and against the trace itself."""

import json
from collections import Counter

import pytest

from harness import mpirun
from report.helpers import OURS, events, lines, record, report


@pytest.fixture(scope="module")
def trace(mlx5, make_shared):
    return record(mlx5, make_shared() / "trace", "wreck", "chat", "burst", "leave", "bad-key")


def timeline(mlx5, directory, *arguments):
    report(mlx5, "--perfetto", directory / "timeline.json", *arguments)
    return json.loads((directory / "timeline.json").read_text())["traceEvents"]


def phases(found, phase):
    return [event for event in found if event["ph"] == phase]


def assert_well_formed(found):
    begun = {event["id2"]["local"]: event for event in phases(found, "b")}
    assert sorted(begun) == sorted(event["id2"]["local"] for event in phases(found, "e"))
    for end in phases(found, "e"):
        start = begun[end["id2"]["local"]]
        assert start["name"] == end["name"] and start["ts"] <= end["ts"]

    slices = {(event["pid"], event["tid"], event["ts"]): event for event in phases(found, "X")}
    for start, end in zip(phases(found, "s"), phases(found, "f"), strict=True):
        assert start["id"] == end["id"] and start["ts"] < end["ts"]
        send, receive = (slices[each["pid"], each["tid"], each["ts"]] for each in (start, end))
        assert (send["name"], receive["args"]["opcode"]) == ("ibv_post_send", "RECV")
        assert send["args"]["wr_id"] == receive["args"]["wr_id"]


def test_everything_is_drawn(mlx5, shared, trace):
    found = timeline(mlx5, shared, trace)
    assert_well_formed(found)
    calls = Counter(event["name"] for event in phases(found, "X"))
    traced = lines(mlx5, trace)
    for name in ["ibv_create_qp", "ibv_modify_qp", "ibv_post_send", "completion"]:
        assert calls[name] == len(events(traced, name))
    sends = [event["args"]["status"] for event in phases(found, "b") if "sends" in event["name"]]
    assert Counter(sends) == {"SUCCESS": 5, "unsignaled": 2, "unfinished": 1, "LOC_PROT_ERR": 1}
    assert len(phases(found, "s")) == 4

    counters = [(event["name"], event["args"]) for event in phases(found, "C")]
    assert [args["outstanding"] for name, args in counters
            if name.startswith("qp2 ") and name.endswith("send queue")] == [1, 2, 3, 0]
    assert sum(args["MB/s"] for name, args in counters
               if name.startswith("qp2 ") and name.endswith("throughput")) == 9
    assert "error[lkey-unknown]" in [event["name"] for event in phases(found, "i")]


def test_a_window_is_cut_out(mlx5, shared, trace):
    posts = [event["ts"] for event in timeline(mlx5, shared, trace)
             if event["name"] == "ibv_post_send"]
    found = timeline(mlx5, shared, trace, "--from", f"{posts[1]}us", "--to", posts[3] / 1e6)
    assert_well_formed(found)
    assert [event["ts"] for event in found if event["name"] == "ibv_post_send"] == posts[1:4]
    assert all(posts[1] <= event["ts"] <= posts[3] for event in found if event["ph"] != "M")
    assert timeline(mlx5, shared, trace, "--from", "1000") == []


def test_a_live_run_is_drawn(mlx5, shared):
    mlx5.run(["ibvtrace", "check", "--perfetto", shared / "live.json", "wreck", "chat"])
    found = json.loads((shared / "live.json").read_text())["traceEvents"]
    assert_well_formed(found)
    assert len(phases(found, "s")) == 4


@pytest.mark.parametrize("arguments, message", [
    (["--perfetto", "/dev/full"], "No space left"), (["--from", "1"], "need --perfetto"),
    (["--perfetto", "/dev/null", "--to", "soon"], "takes a time"),
    (["--perfetto", "/dev/null", "--from", "2", "--to", "1"], "later than")])
def test_refusals(mlx5, trace, arguments, message):
    result = report(mlx5, trace, *arguments, check=False)
    assert result.returncode == OURS and message in result.stderr


def test_a_job_is_drawn_by_rank_and_peer(mlx5, shared):
    mlx5.run(["ibvtrace", "check", "--perfetto", shared / "job.json", *mpirun(2, "mpi_exchange")])
    found = json.loads((shared / "job.json").read_text())["traceEvents"]
    order = {event["pid"]: event["args"]["sort_index"] for event in found
             if event["name"] == "process_sort_index"}
    assert sorted(order.values()) == [0, 1]
    for pid, rank in order.items():
        assert any(event["name"].endswith(f"with rank {1 - rank}: sends")
                   for event in phases(found, "b") if event["pid"] == pid)
    posts = [event for event in phases(found, "X") if event["name"].endswith("_recv")]
    assert len(posts) < len(found) / 10
    assert sum(event["args"].get("more_in_a_row", 1) for event in posts) > 500
