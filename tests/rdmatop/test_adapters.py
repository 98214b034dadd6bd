# SPDX-License-Identifier: MIT
"""What adapters do differently: QPs that netlink hides or lacks, and QPs that cost to list."""

import re
import signal

import pytest

from harness import ucx_perftest
from rdmatop.helpers import AS_ADAPTER, Holder, Watch, owner, sample

AS_MLX5, AS_EFA = ([*AS_ADAPTER, f"AS_DRIVER={number}"] for number in (1, 17))
TRACED = ["ibvtrace", "flight", "--"]


def test_srd_qps_and_an_implicit_mr(lab):
    holder = Holder(lab, "ud", "mrs 1 12345", "mrs 2 4096")
    entry = owner(sample(lab, prefix=AS_EFA), holder.pid)
    assert [qp["type"] for qp in entry["qps"]] == ["SRD"]
    assert entry["registered_bytes"] == 8192
    assert [(mr["length"], mr["implicit"]) for mr in entry["mrs"]] \
        == [(None, True), (4096, False), (4096, False)]


def test_the_netdevs_pause_and_phy_counters(lab):
    counters = sample(lab, prefix=AS_MLX5)["devices"][0]["ports"][0]["counters"]
    assert {counter["name"]: (counter["class"], counter["value"]) for counter in counters
            if counter["name"].startswith("rx")} == {
        "rx_prio3_pause": ("congestion", 101), "rx_prio3_pause_duration": ("other", 102),
        "rx_crc_errors_phy": ("error", 103), "rx_corrected_bits_phy": ("other", 104)}


def test_one_device_is_read_alone(lab):
    said = lab.run([*AS_ADAPTER, "LOG_DUMPS=1", "rdmatop", "-n", 1, "--device", "rxea"]).stderr
    assert len(re.findall("dump of device", said)) == 1


def test_a_process_that_may_have_devx_qps_does_not_look_idle(lab):
    ucx = lab.run("ls /usr/lib/*/ucx/libuct_ib.so.0").stdout.strip()
    holders = [Holder(lab, "qps 1", prefix=["env", f"LD_PRELOAD={ucx}",
                                            "ASAN_OPTIONS=verify_asan_link_order=0"]),
               Holder(lab, "open"), Holder(lab, "qps 1"), Holder(lab, "open", prefix=TRACED)]
    snapshot = sample(lab, prefix=AS_MLX5)
    entries = [owner(snapshot, holder.pid) for holder in holders]
    assert [entry["hidden_qps"] for entry in entries] == ["devx", "devx", None, None]
    assert ["qps" in entry["incomplete"] for entry in entries] == [True, True, False, False]
    assert f"pid {holders[0].pid} and 1 more: netlink cannot list DEVX QPs" \
        in lab.run([*AS_MLX5, "rdmatop", "-n", 1]).stdout
    assert owner(sample(lab), holders[0].pid)["hidden_qps"] is None


def test_ranks_states_and_qps_without_netlink(mlx5):
    traced = Holder(mlx5, "qps 2", device="mlx5_0", prefix=["env", "PMIX_RANK=3", *TRACED])
    untraced = Holder(mlx5, "qps 2", device="mlx5_0", prefix=["env", "SLURM_PROCID=4"])
    untraced.process.kill(signal.SIGSTOP)
    snapshot = Watch(mlx5).when(lambda now: owner(now, untraced.pid)["state"] == "stopped")
    assert [(port["state"], port["link_bits_per_second"])
            for port in snapshot["devices"][0]["ports"]] == [("ACTIVE", 200e9)]
    entries = [owner(snapshot, holder.pid) for holder in (traced, untraced)]
    assert [(entry["rank"], entry["hidden_qps"], len(entry["qps"])) for entry in entries] \
        == [(3, None, 2), (4, "no-netlink", 0)]
    text = mlx5.run("rdmatop -n 1").stdout
    assert re.search(rf"^ *{untraced.pid} \S+ +4 T +- +- ", text, re.MULTILINE), text


@pytest.mark.parametrize("transport, types", [("rc_x", {"RC"}), ("dc_x", {"DCI", "DCT"})])
def test_the_direct_queues_of_ucx(mlx5, transport, types):
    port = 13400 + len(types)
    command = ["env", f"UCX_TLS={transport}", *TRACED, *ucx_perftest(), "-p", port]
    mlx5.start(command)
    mlx5.wait_for_listener(port)
    client = mlx5.start([*command, "127.0.0.1", "-t", "ucp_put_bw", "-s", 1000, "-n", 10 ** 9])

    def busiest(snapshot):
        qps = [qp for entry in snapshot["processes"] if entry["pid"] == client.pid
               for qp in entry["qps"] if (qp["exact"]["send"]["bytes_per_second"] or 0) > 10000]
        return qps and qps[0]

    snapshot = Watch(mlx5).when(busiest)
    qp, entry = busiest(snapshot), owner(snapshot, client.pid)
    assert qp["type"] in types and qp["state"] == "RTS"
    assert types <= {qp["type"] for qp in entry["qps"]} and entry["hidden_qps"] is None
    sent = qp["exact"]["send"]
    assert sent["bytes_per_second"] / sent["requests_per_second"] == pytest.approx(1000, rel=0.2)
