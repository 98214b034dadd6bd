# SPDX-License-Identifier: MIT
"""Other people's programs pass under trace, with their posts seen and no false alarm."""

import re
import shutil
from collections import Counter

import pytest

from harness import RPING_RACE
from tracer.helpers import trace
from tracer.third_party import HEALTHY, command


def data_path(events, pid):
    return Counter(event["event"] for event in events
                   if event["pid"] == pid and re.match("ibv_post|completion", event["event"]))


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_program(lab, shared, name):
    if name == "dtest" and not shutil.which(name):
        pytest.skip("Debian 13 has no DAPL")
    events = trace(lab, shared, *command(name), env=HEALTHY[name].env)
    assert events.lost == 0
    assert events.named("ibv_post_send") and events.named("completion", status="SUCCESS")
    ends = {event["pid"] for event in events if event["event"].startswith("ibv_create_qp")}
    assert len(ends) == 2
    if name.endswith(("_pingpong", "_pingpong_wr", "_pingpong_events")):
        check_pingpong(name, events, ends)
    if name == "open_mpi":
        assert {event["pid"] for event in events.named("ibv_post_send")} == ends
        assert {event.get("rank") for event in events.named("process")} >= {0, 1}
    assert len(events.alarms) <= events.process.stderr.count(RPING_RACE), events.alarms


def check_pingpong(name, events, ends):
    """Each end posts 500 receives, and then makes 100 exchanges."""
    receive = "ibv_post_srq_recv" if name == "srq_pingpong" else "ibv_post_recv"
    for pid in ends:
        found = data_path(events, pid)
        if name == "srq_pingpong":
            # Its 16 QPs run at once, and it stops as soon as it has counted 100 each way.
            assert found[receive] == 500 and found["ibv_post_send"] >= 100
        else:
            assert found == {"ibv_post_send": 100, receive: 500, "completion": 200}
    assert {event["wr_api"] for event in events.named("ibv_post_send")} == {name.endswith("_wr")}
    assert all(event["latency_ns"] > 0 for event in events.named("completion"))
