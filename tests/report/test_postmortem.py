# SPDX-License-Identifier: MIT
"""report CORE and report -p PID, on programs that use the software ConnectX."""

import gzip
import json
import re
import signal
import struct

import pytest

from harness import SOURCE, skip_under_sanitizers
from report.helpers import (OURS, complaints, core_after, events, gcore, lines, made_core, report,
                            start_wreck)
from tracer.helpers import ON_STANDIN

MAGIC = b"ibvtrace segment\x01\x00\x00\x00"
LEFT = [("send", "0x200")] + [("recv", hex(0x100 + i)) for i in range(5)]


def live(mlx5, *steps):
    process = start_wreck(mlx5, *steps, "idle")
    return lines(mlx5, "-p", process.pid)


def outstanding(found):
    return [(line["queue"].lower(), line["wr_id"]) for line in events(found, "outstanding")]


def names(found):
    return [line["name"] for line in events(found, "object")]


def segment_offset(data):
    """A mapping starts on a page, which a copy of the name in the preload's data does not."""
    headers, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    offsets = [struct.unpack_from("<Q", data, headers + 56 * i + 8)[0] for i in range(count)]
    return next(offset for offset in offsets if data.startswith(MAGIC, offset))


@pytest.fixture(scope="module")
def core(mlx5, make_shared):
    return core_after(mlx5, make_shared(), "leave", "bad-key", "waiter", "messages", "wrap")


def test_objects_outlast_the_rings(mlx5, core):
    found = lines(mlx5, core)
    assert events(found, "lost", reason="HISTORY")[0]["count"] > 60000
    assert names(found) == ["context1", "pd1", "mr1", "cq1", "qp1", "cq2", "qp2", "cq3", "qp3",
                            "channel1", "cq4", "qp4", "cq5", "qp5"]
    region, = events(found, "object", kind="mr")
    assert (region["length"], region["call_site"]["function"]) == (4096, "rig_on")
    qps = events(found, "object", kind="qp")
    assert [qp["state"] for qp in qps] == ["RTS", "RTS", "ERR", "RTS", "RTS"]
    assert all(qp["attributes"]["dest_qp_num"] == qp["qp_num"] for qp in qps)


def test_requests_and_calls_outlast_the_rings(mlx5, core):
    found = lines(mlx5, core)
    assert outstanding(found) == LEFT + [("recv", "0x510")] + [("recv", "0x0")] * 8
    call, = events(found, "unfinished")
    assert call["call"] == "ibv_get_cq_event" and call["tid"] != call["pid"]
    assert events(found, "completion")[-1]["wr_id"] == hex(30000)
    assert len(events(found, "ibv_post_recv", wr_id="0x510")) == 1
    times = [line["time"] for line in found if line["event"] != "finding"]
    assert times == sorted(times)


def test_text(mlx5, core):
    text = report(mlx5, core).stdout
    titles = re.findall(r"^[A-Z][a-z]+(?: [a-z]+)*?(?= of |$)", text, re.M)
    assert titles == ["Live objects", "Outstanding requests", "Calls in progress", "Last calls",
                      "Last calls", "Findings"]
    assert re.search(r"qp3 +ERR after LOC_PROT_ERR; created by ibv_create_qp in rig_loop", text)
    assert re.search(r"qp2 \(RC mlx5_0/\d+\): 5 receives in a queue of 16", text)
    assert re.search(r"thread \d+: ibv_get_cq_event\(channel1\), called .* by await_event", text)
    assert text.count("completion(cq1") == 5
    assert report(mlx5, "--last", "40", core).stdout.count("completion(cq1") == 20


@pytest.mark.parametrize("steps", [
    ["few"], ["messages"], ["churn"], ["messages", "churn", "wrap"], ["wrap", "reset", "few"],
    ["waiter", "churn", "reset", "messages"]], ids=" ".join)
def test_a_healthy_run_gets_no_finding(mlx5, steps):
    found = live(mlx5, *steps)
    assert complaints(found) == []
    assert [line for line in outstanding(found) if line[0] == "send"] == []
    assert [name for name in names(found) if name.startswith("mr")] == ["mr1"]


@pytest.mark.parametrize("step, rule", [
    ("bad-key", "lkey-unknown"), ("busy", "object-busy"), ("overflow", "sq-overflow"),
    ("recover", "sq-overflow")])
@pytest.mark.parametrize("later", ["few", "wrap"])
def test_an_early_failure_is_found(mlx5, step, rule, later):
    assert complaints(live(mlx5, step, later)).count(rule) == 1


def test_a_key_is_not_blamed_once_regions_are_forgotten(mlx5):
    assert complaints(live(mlx5, "bad-key", "churn")) == ["wc-error"]


def test_every_object_of_many_is_there(mlx5):
    assert len(events(live(mlx5, "hoard", "wrap"), "object", kind="mr")) == 20001


def test_objects_from_one_call_site_are_grouped(mlx5):
    process = start_wreck(mlx5, "hoard", "idle")
    text = report(mlx5, "-p", process.pid).stdout
    assert " 19999 more from there, the last of them mr20001" in text
    assert text.count("\n") < 200
    assert report(mlx5, "-v", "-p", process.pid).stdout.count("created by ibv_reg_mr") == 20001


def test_a_refusal_takes_back_only_its_own_request(mlx5):
    assert outstanding(live(mlx5, "overflow", "wrap")) == [
        ("send", hex(0x400 + i)) for i in range(6)]


def test_a_sleeper_and_a_spinner_are_seen(mlx5):
    sleeper = start_wreck(mlx5, "few", "oversleep")
    mlx5.wait_for(f"ibvtrace report -p {sleeper.pid} | grep 'asleep in poll.* on channel1'")
    assert "cq-missed-wakeup" in complaints(lines(mlx5, "-p", sleeper.pid))
    spinner = start_wreck(mlx5, "few", "spin")
    mlx5.wait_for(f"ibvtrace report -p {spinner.pid} | grep 'cq1 is being polled'")


def test_a_busy_process_is_read_as_it_runs(mlx5):
    process = start_wreck(mlx5, "leave", "run")
    for _ in range(5):
        found = lines(mlx5, "-p", process.pid, "--suppress", "stalled")
        assert complaints(found) == []
        assert outstanding(found)[-6:] == LEFT and len(outstanding(found)) <= 7
        assert events(found, "process_exit", how="RUNNING")
        assert not events(found, "lost", reason="CORRUPT")
    assert process.returncode is None


def test_a_kernel_core_and_a_users_daemon(lab, shared):
    daemon = start_wreck(lab, "leave", "daemonize", "idle", user="lab", env=ON_STANDIN)
    assert outstanding(lines(lab, "-p", daemon.pid, user="lab")) == LEFT

    others = start_wreck(lab, "idle")
    refused = report(lab, "-p", others.pid, user="lab", check=False)
    assert refused.returncode == OURS and "permission denied" in refused.stderr

    skip_under_sanitizers("ASan turns core files off")
    lab.run("cd $(mktemp -d) && ulimit -c unlimited && ! ibvtrace flight wreck leave wrap crash"
            f" && cp core* {shared}/core", env=ON_STANDIN)
    found = lines(lab, shared / "core")
    assert outstanding(found) == LEFT
    assert events(found, "process_exit", how="SIGNAL", code=signal.SIGABRT)


@pytest.mark.parametrize("pieces", [1, 5])
def test_a_segment_of_format_1_is_read(mlx5, shared, pieces):
    """The file is what the first release left after `wreck leave bad-key waiter wrap`."""
    segment = gzip.decompress((SOURCE / "tests/report/segments/format1.gz").read_bytes())
    (shared / "core").write_bytes(made_core(segment, pieces, signal.SIGSEGV))
    assert report(mlx5, shared / "core").stderr == ""
    found = lines(mlx5, shared / "core")
    assert [line["reason"] for line in events(found, "lost")] == ["HISTORY"]
    assert len(names(found)) == 12 and events(found, "object", name="mr1", length=4096)
    assert outstanding(found) == LEFT + [("recv", "0x510")]
    assert events(found, "unfinished", call="ibv_get_cq_event")
    assert events(found, "completion")[-1]["wr_id"] == hex(30000)
    assert complaints(found) == ["lkey-unknown"]
    assert events(found, "process_exit", how="SIGNAL", code=signal.SIGSEGV, tid=4242)


def refusal(mlx5, *arguments):
    result = report(mlx5, *arguments, check=False)
    assert (result.returncode, result.stdout) == (OURS, "")
    return result.stderr


def test_what_cannot_be_read_is_refused(mlx5, shared, core):
    process = mlx5.start(["sleep", "600"])
    assert "has no flight recorder segment" in refusal(mlx5, gcore(mlx5, shared, process.pid))
    assert "no such process" in refusal(mlx5, "-p", 2**31 - 1)
    assert "not a core file" in refusal(mlx5, "/bin/sh")

    data = core.read_bytes()
    start = segment_offset(data)
    for content, message in [(data[:20], "truncated"), (data[:200], "truncated"),
                             (data[:start], "truncated"), (b"", "empty"),
                             (b"\x28\xb5\x2f\xfd" + data[:99], "compressed"),
                             (data[:start + 16] + b"\x02" + data[start + 17:], "newer format")]:
        (shared / "bad").write_bytes(content)
        assert message in refusal(mlx5, shared / "bad")


def test_a_truncated_core_gives_what_is_left(mlx5, shared, core):
    data = core.read_bytes()
    start = segment_offset(data)
    used, = struct.unpack_from("<I", data, start + 20)
    whole = lines(mlx5, core)
    seen = []
    for size in [100000, used // 2 + 5000, used - 1000, used]:
        (shared / "cut").write_bytes(data[:start + size])
        result = report(mlx5, "--json", shared / "cut")
        found = [json.loads(line) for line in result.stdout.splitlines()]
        assert "truncated" in result.stderr
        assert events(found, "completion")
        assert set(names(found)) <= set(names(whole))
        assert set(complaints(found)) <= set(complaints(whole)) | {"wc-error", "incomplete"}
        seen.append(len(names(found)))
    assert seen == sorted(seen) and seen[1] > 0 and seen[-1] == len(names(whole))


@pytest.mark.parametrize("command", [[], ["check"]])
def test_an_interrupt_shows_what_was_outstanding(mlx5, command):
    process = mlx5.start(["ibvtrace", *command, "--", "wreck", "leave", "waiter", "oversleep"])
    process.wait_for_output("[cq-missed-wakeup]")
    process.kill(signal.SIGINT, group=True)
    process.wait()
    shown = process.stderr.split("when it was interrupted")[1]
    assert "ibv_get_cq_event(channel1), called" in shown
    assert "RDMA_WRITE wr_id 512, 64 B" in shown
