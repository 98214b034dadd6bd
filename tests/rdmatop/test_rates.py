# SPDX-License-Identifier: MIT
"""Rates of QPs and ports, and steadiness while things come and go."""

import json

import pytest

from rdmatop.helpers import Holder, Watch, moved, owner, until


def test_psn_rates_add_up_to_the_packets_sent(any_lab):
    holder = Holder(any_lab, "pair")
    watch = Watch(any_lab, "-p", holder.pid, "--device", "rxe0", user="lab")
    # Each message is 3 packets, and the PSNs pass 2^24.
    holder.obey("send 100 3000")
    watch.fresh()

    samples = list(watch.samples())
    for qp in owner(samples[0], holder.pid)["qps"]:
        assert (qp["sq_packets_per_second"], qp["exact"]) == (None, None)
    for index, key, packets in [(0, "sq", 300), (0, "rq", 0), (1, "sq", 0), (1, "rq", 300)]:
        rate = f"{key}_packets_per_second"
        assert moved(samples, lambda s: s["processes"][0]["qps"][index][rate], "interval") \
            == pytest.approx(packets, abs=0.1)
    assert not any(qp["may_have_wrapped"] for s in samples for qp in s["processes"][0]["qps"])
    # The acknowledgements are on the port too.
    assert moved(samples, lambda s: s["devices"][0]["ports"][0]["tx_packets_per_second"]) \
        == pytest.approx(400, abs=0.1)


def test_no_object_is_skipped_while_others_vanish(any_lab):
    holder = Holder(any_lab, *["mrs 20 1", "mrs 20 2"] * 50)
    options = ["-p", holder.pid]
    watch = Watch(any_lab, *options, delay=0.01)
    single = any_lab.start(f"while rdmatop --json -n 1 -p {holder.pid}; do :; done")
    holder.obey("drain 1 500")
    single.kill(group=True)
    watch.fresh()

    series = watch.samples() + [json.loads(line) for line in single.stdout.split("\n")[:-1]]
    lengths = [[mr["length"] for mr in owner(snapshot, holder.pid)["mrs"]] for snapshot in series]
    assert any(0 < listed.count(1) < 1000 for listed in lengths)
    assert {listed.count(2) for listed in lengths} == {1000}


def test_watching_does_not_flood_the_kernel_log(lab):
    """The kernel warns at each query of a port whose netdev has no speed."""
    latest_warning = "dmesg | grep 'speed is unknown' | tail -1"
    watch = Watch(lab, delay=0.01)
    before = lab.run(latest_warning).stdout
    watch.fresh()
    assert lab.run(latest_warning).stdout == before


def port_state(snapshot, name):
    return [port["state"] for device in snapshot["devices"] if device["name"] == name
            for port in device["ports"]]


def test_processes_and_devices_come_and_go(lab):
    watch = Watch(lab, delay=0.01)
    try:
        lab.run("ip link add top0 up type dummy && rdma link add rxetop type rxe netdev top0")
        for change, state in [("down", "DOWN"), ("up", "ACTIVE")]:
            lab.run(f"ip link set top0 {change}")
            watch.when(lambda snapshot: port_state(snapshot, "rxetop") == [state])
        for device in ("rxe0", "rxetop", "rxe0"):
            holder = Holder(lab, "qps 100", "mrs 100 1", device=device)
            watch.when(lambda snapshot: holder.pid in [p["pid"] for p in snapshot["processes"]])
            holder.process.kill()
            holder.process.wait()
    finally:
        lab.run("rdma link delete rxetop; ip link delete top0")
    until(lambda: len(watch.samples()[-1]["devices"]) == 3)

    for snapshot in watch.samples():
        assert {"rxe0", "rxea", "rxeb"} <= {device["name"] for device in snapshot["devices"]}
        for entry in snapshot["processes"]:
            assert entry["comm"] in ("res_holder", "ib_core")
