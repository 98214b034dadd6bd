"""What adapters do differently: QPs that netlink hides or lacks, and QPs that cost to list."""

import re
import signal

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
