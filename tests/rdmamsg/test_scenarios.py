# SPDX-License-Identifier: MIT
"""The scenarios of programs/, over RDMA under `ibvtrace check` and over TCP.

Each also checks that it leaves no descriptor, thread, pinned page or heap behind.
"""

import contextlib
import re

import pytest

from rdmamsg.helpers import Checked

HEALTHY = ["all_sizes", "both_send_first", "no_copy", "many_connections", "regions",
           "multi_receive", "stalled_receiver", "stopped_receiver", "stalled_large", "timeouts",
           "idle", "restarting_signals", "orderly_close", "unread_at_close", "close_together",
           "forked_callers", "stream"]
KILLED = ["killed_receiver", "killed_sender"]
BAD_KEYS = ["stale_key", "foreign_key"]
EXITS = ["exit_without_close", "exit_at_once"]
ACROSS_VETH = ["198.51.100.2", "198.51.100.1"]


@pytest.mark.parametrize("scenario", HEALTHY + KILLED + BAD_KEYS + EXITS)
def test_over_tcp(host, scenario):
    host.run(["msg_scenario", scenario, "tcp", "127.0.0.1"])


@pytest.mark.parametrize("scenario", HEALTHY)
def test_over_rdma(lab, shared, scenario):
    assert Checked(lab, shared, ["msg_scenario", scenario, "rdma", lab.address]).findings() == []


def test_exit_delivers_over_rdma(lab, shared):
    run = Checked(lab, shared, ["msg_scenario", "exit_without_close", "rdma", lab.address])
    assert {rule for rule, _ in run.findings()} <= {"leak"}


def test_a_loss_at_a_sudden_exit_shows_over_rdma(lab):
    lab.run(["msg_scenario", "exit_at_once", "rdma", lab.address])


@pytest.mark.parametrize("scenario", KILLED)
def test_a_peer_killed_over_rdma(lab, shared, scenario):
    """A request may meet the dead peer before the news does, and that is no fault of ours."""
    run = Checked(lab, shared, ["msg_scenario", scenario, "rdma", lab.address])
    for rule, message in run.findings():
        # Its regions are freed first, and the trace can end before it is seen to have died.
        assert rule == "peer-gone" or (rule == "wc-error" and "REM_ACCESS_ERR" in message)


@pytest.mark.parametrize("scenario", BAD_KEYS)
def test_a_bad_key_opens_nothing(lab, shared, scenario):
    run = Checked(lab, shared, ["msg_scenario", scenario, "rdma", lab.address])
    assert [rule for rule, _ in run.findings()] == ["rkey-unknown"]


def test_ipv6_on_both_kernels(any_lab, shared):
    run = Checked(any_lab, shared, ["msg_scenario", "modest_sizes", "rdma", "2001:db8::1"])
    assert run.findings() == []


def test_an_unknown_neighbour_costs_no_long_wait(lab):
    """The kernel misses an ARP reply that comes at once, as it does on a veth pair."""
    lab.run("ip neigh flush all")
    lab.run(["msg_scenario", "unread_at_close", "rdma", *ACROSS_VETH], timeout=60)


def test_a_connection_whose_rtu_is_late_ends_in_order(lab, shared):
    """To the listener's kernel it is not yet established, and closing would reject it."""
    to_qp_1, rtu = "u32 1 0xffffff at 32", "u16 0x14 0xffff at 64"
    lab.run("tc qdisc add dev vb ingress")
    try:
        lab.run(f"tc filter add dev vb ingress protocol ip u32 match {to_qp_1} match {rtu} "
                "action drop")
        run = Checked(lab, shared, ["msg_scenario", "close_together", "rdma", *ACROSS_VETH])
        assert run.findings() == []
        assert dropped(lab, "vb ingress") >= 10
    finally:
        lab.run("tc qdisc del dev vb ingress")


def test_memory_that_cannot_be_pinned_is_copied(lab):
    """The connection's own buffers fit under this limit, and a whole piece does not."""
    lab.run(f"ulimit -l 1000 && msg_scenario modest_sizes rdma {lab.address}", user="lab")


@contextlib.contextmanager
def netem(lab, transport):
    """Yields a function that sets the loss. Enter before connecting: see docs/testing.md."""
    # TCP between two addresses of one host takes the loopback link.
    links = ["va", "vb"] if transport == "rdma" else ["lo"]

    def tc(command, qdisc=""):
        lab.run(" && ".join(f"tc qdisc {command} dev {link} root {qdisc}" for link in links))

    tc("add", "netem")
    try:
        yield lambda loss: tc("change", f"netem loss {loss}")
    finally:
        tc("del")


def test_rdma_under_loss(lab, shared):
    with netem(lab, "rdma") as lose:
        run = Checked(lab, shared, ["msg_scenario", "modest_sizes_on_cue", "rdma", *ACROSS_VETH])
        run.process.wait_for_output("connected")
        lose("0.2%")
        run.process.write("\n")
        assert run.findings() == []
        assert dropped(lab, "va") > 0


def test_tcp_under_loss(lab):
    with netem(lab, "tcp") as lose:
        process = lab.start(["msg_scenario", "modest_sizes_on_cue", "tcp", *ACROSS_VETH])
        process.wait_for_output("connected")
        lose("8%")
        process.write("\n")
        process.wait(check=True)
        assert dropped(lab, "lo") > 0


def dropped(lab, link):
    return int(re.search(r"dropped (\d+)", lab.run(f"tc -s qdisc show dev {link}").stdout)[1])


@pytest.mark.parametrize("transport", ["rdma", "tcp"])
def test_a_silent_peer_is_given_up(lab, transport):
    with netem(lab, transport) as lose:
        process = lab.start(["msg_scenario", "lost_link", transport, *ACROSS_VETH])
        process.wait_for_output("connected")
        lose("100%")
        process.write("\n")
        process.wait(timeout=60, check=True)
    assert process.stdout.count("the peer has not answered for 2500 ms") == 2
