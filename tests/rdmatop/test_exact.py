# SPDX-License-Identifier: MIT
"""Exact counters of programs that run under ibvtrace."""

import pytest

from rdmatop.helpers import Holder, Terminal, Watch, metric, metrics, moved, owner, sample

TRACED = ["ibvtrace", "flight", "--"]


def exact(snapshot, holder):
    return [qp["exact"] for qp in owner(snapshot, holder.pid)["qps"]]


def test_traffic_a_stuck_send_and_errors(lab):
    holder = Holder(lab, "pair", prefix=TRACED, user="lab")
    watch = Watch(lab, user="lab")
    holder.obey("send 50 3000")
    sender, receiver = exact(watch.fresh(), holder)
    assert (sender["send"]["requests"], sender["send"]["bytes"]) == (50, 150000)
    assert (receiver["receive"]["requests"], receiver["receive"]["bytes"]) == (50, 150000)
    assert (sender["send"]["outstanding"], sender["oldest_send_ns"]) == (0, 0)
    assert moved(watch.samples(), lambda s: exact(s, holder)[0]["send"]["bytes_per_second"]) \
        == pytest.approx(150000, abs=1)

    holder.obey("stall 3")
    first, last = watch.fresh(), watch.fresh()
    sender = exact(last, holder)[0]
    assert (sender["send"]["outstanding"], sender["error_completions"]) == (3, 0)
    assert sender["send"]["depth"] >= 16
    assert sender["oldest_send_ns"] > exact(first, holder)[0]["oldest_send_ns"] + 1e8
    watch.process.kill()

    terminal = Terminal(lab, f"exec rdmatop -d 0.2 -p {holder.pid}")
    terminal.expect(r"TXB/s +RXB/s +OLDEST .*\n.* \d[\d.]*m?s ")
    terminal.press("Enter")
    terminal.expect(rf" 3/{sender['send']['depth']} [\s\S]*TXB 146K")

    holder.obey("fail 3")
    families = metrics(lab.run("rdmatop --prometheus").stdout)
    assert metric(families, "rdma_qp_error_completions_total", pid=holder.pid) == [3, 0]
    assert metric(families, "rdma_qp_outstanding_requests", direction="send") == [0, 0]
    assert metric(families, "rdma_process_qps_in_error", pid=holder.pid) == [1]


def test_leaked_address_handles(lab):
    holder = Holder(lab, "ahs 5 2", prefix=TRACED)
    watch = Watch(lab)
    holder.obey("ahs 900 300")
    entry = owner(watch.fresh(), holder.pid)
    assert (entry["address_handles"], entry["growth"]["address_handles"]) == (302, 300)


def test_a_segment_that_cannot_be_read_leaves_counters_unknown(lab):
    holder = Holder(lab, "pair", prefix=TRACED)
    assert exact(sample(lab, user="lab"), holder) == [None, None]


def test_a_daemon_that_closed_its_descriptors(lab):
    holder = Holder(lab, "pair", "send 2 100", "close-memfds", prefix=TRACED)
    assert "memfd" not in lab.run(f"ls -l /proc/{holder.pid}/fd").stdout
    assert exact(sample(lab), holder)[0]["send"]["bytes"] == 200


def test_a_corrupt_segment_harms_nothing(lab):
    holder = Holder(lab, "pair", "qps 20", "send 5 100", "stall 3", prefix=TRACED)
    segment = lab.run(f"find /proc/{holder.pid}/fd -lname '/memfd:*'").stdout.strip()
    watch = Watch(lab, delay=0.02)
    assert all(exact(watch.samples()[0], holder))

    for seed in range(1, 7):
        lab.run(f"scribble {segment} {seed} && rdmatop -b -v -n 1")
    counters = exact(watch.fresh(), holder)
    assert len(counters) == 22 and not any(counters)
