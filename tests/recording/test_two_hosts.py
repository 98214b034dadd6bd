# SPDX-License-Identifier: MIT
"""Traces of two hosts whose clocks are 5 s apart."""

import re

import pytest

from harness import RPING_RACE, rping_passed
from recording.helpers import Report, babeltrace, eventually, order, record


def record_ends(two_hosts, shared, port, server, client):
    """The server runs on lab2, whose clock is ahead. Returns the client, and the running server."""
    lab1, lab2 = two_hosts
    serving = lab2.start(["ibvtrace", "record", "-o", shared / "server", *server.split()])
    lab2.wait_for_listener(port)
    return record(lab1, shared / "client", *client.split(), lab2.address, check=False), serving


def assert_five_seconds(report, host, side, other):
    found = re.search(rf"{host}: its clock was ([\d.]+) s \(give or take .*\) {side} {other}'s",
                      report.stderr)
    assert found and 4 < float(found[1]) < 6, report.stderr


def test_an_mtu_mismatch_is_diagnosed_across_hosts(two_hosts, host, shared):
    pingpong = "ibv_rc_pingpong -g 1 -n 5 -m"
    client, server = record_ends(two_hosts, shared, 18515, f"{pingpong} 512", f"{pingpong} 1024")
    assert client.returncode != 0
    server.kill(15)
    server.wait()
    both = Report(host, "--findings", shared / "client", shared / "server")
    assert (both.returncode, both.alarms()[0]) == (1, "peer-mtu-mismatch")
    assert_five_seconds(both, "lab2", "ahead of", "lab1")
    assert "peer-mtu-mismatch" not in Report(host, shared / "client").alarms()


@pytest.mark.parametrize("mistake, rule", [("stale", "rkey-unknown"), ("bounds", "rkey-bounds")])
def test_a_stale_rkey_is_told_from_a_bad_address(two_hosts, host, shared, mistake, rule):
    program = f"stale_key {mistake}"
    client, server = record_ends(two_hosts, shared, 18600, program, program)
    assert (client.returncode, server.wait()) == (0, 0)
    both = Report(host, shared / "server", shared / "client")
    assert both.alarms() == [rule]
    assert_five_seconds(both, "lab1", "behind", "lab2")
    assert rule not in Report(host, shared / "client").alarms()


def test_a_relay_receives_both_ends_of_a_cm_connection(two_hosts, host, shared):
    lab1, lab2 = two_hosts
    relay = lab1.start(["lttng-relayd", "-o", shared / "relayed"])
    lab1.wait_for_listener(5342)
    lab1.wait_for_listener(5343)
    recorder = f"ibvtrace record --url net://{lab1.address}"
    server = lab2.start(f"{recorder} rping -s -a {lab2.address} -C 10")
    lab2.wait_for_listener(7174)
    client = lab1.start(f"{recorder} rping -c -a {lab2.address} -C 10")
    assert rping_passed(client) and rping_passed(server)

    report = Report(host, shared / "relayed")
    assert_five_seconds(report, "lab2", "ahead of", "lab1")
    assert report.counts["ibv_post_send"] == 60 and not report.of("lost")
    assert len(report.alarms()) <= (client.stderr + server.stderr).count(RPING_RACE)
    steps = [line.get("event_type", line["event"]) for line in report.lines
             if line["event"] in ("rdma_resolve_route", "rdma_get_cm_event")]
    assert steps.index("ROUTE_RESOLVED") < steps.index("CONNECT_REQUEST") < \
        steps.index("ESTABLISHED")
    assert any(f'dst_addr = "{lab2.address}:7174"' in line
               for line in babeltrace(host, shared / "relayed/lab1")[0])

    cut_off = lab2.start(f"{recorder} steady")
    order(cut_off, "10")
    relay.kill(group=True)
    order(cut_off, "30000")
    eventually(lambda: "the recording has failed" in cut_off.stderr)
    cut_off.close_stdin()
    assert cut_off.wait() == 125 and "records were lost" in cut_off.stderr

    refused = lab2.run(f"{recorder} true", check=False)
    assert refused.returncode == 125 and "no lttng-relayd answers at net://" in refused.stderr
