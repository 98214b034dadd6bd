# SPDX-License-Identifier: MIT
"""rdmatop beside iproute2's rdma, under perftest, rping and NVMe over RDMA, on both kernels."""

import json

import pytest

from rdmatop.helpers import Watch, metric, metrics, owner, sample, until

NVME_UP = """
set -e
modprobe -a nvmet-rdma nvme-rdma
modprobe brd rd_nr=1 rd_size=4096
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/nvmet
mkdir subsystems/top subsystems/top/namespaces/1 ports/77
echo 1 > subsystems/top/attr_allow_any_host
echo -n /dev/ram0 > subsystems/top/namespaces/1/device_path
echo 1 > subsystems/top/namespaces/1/enable
echo rdma > ports/77/addr_trtype
echo ipv4 > ports/77/addr_adrfam
echo 192.0.2.1 > ports/77/addr_traddr
echo 4477 > ports/77/addr_trsvcid
ln -s $PWD/subsystems/top ports/77/subsystems/top
echo transport=rdma,traddr=192.0.2.1,trsvcid=4477,nqn=top,nr_io_queues=1,queue_size=16 \\
    > /dev/nvme-fabrics
"""
NVME_DOWN = """
for name in $(grep -lx top /sys/class/nvme/*/subsysnqn); do
    echo 1 > ${name%/*}/delete_controller
done
cd /sys/kernel/config/nvmet
rm ports/77/subsystems/top
rmdir ports/77 subsystems/top/namespaces/1 subsystems/top
"""

# For each kind: our list, and our keys with rdma's names for them. PSNs move, so they are not here.
FIELDS = {
    "qp": ("qps", {"lqpn": "lqpn", "type": "type", "state": "state", "rqpn": "rqpn", "pdn": "pdn"}),
    "mr": ("mrs", {"mrn": "mrn", "pdn": "pdn"}),
    "cq": ("cqs", {"cqn": "cqn", "cqe": "cqe", "users": "users"}),
    "pd": ("pds", {"pdn": "pdn", "ctxn": "ctxn"}),
    "srq": ("srqs", {"srqn": "srqn", "pdn": "pdn"}),
    "ctx": ("contexts", {"ctxn": "ctxn"}),
    "cm_id": ("cm_ids", {"cm_idn": "cm-idn", "state": "state", "lqpn": "lqpn",
                         "source": "src-addr", "port_space": "ps"}),
}


@pytest.fixture
def nvme(any_lab):
    any_lab.run(NVME_UP)
    yield
    any_lab.run(NVME_DOWN)


@pytest.fixture
def load(any_lab, nvme):
    """Busy programs of two users. They run niced, or they would starve the guest's two CPUs."""
    lab = any_lab
    perftest = "nice -n 19 ib_send_bw -d rxe0 -x 1 -F -s 1024 -t 1 -q 2 -D 3600"
    rping = "nice -n 19 rping -a 192.0.2.1 -p 7177"
    programs = {
        "bw_server": lab.start(f"{perftest} --use-srq"),
        "ping_server": lab.start(f"{rping} -s", user="lab"),
    }
    lab.wait_for_listener(18515)
    lab.wait_for_listener(7177)
    programs["bw_client"] = lab.start(f"{perftest} {lab.address}")
    programs["ping_client"] = lab.start(f"{rping} -c", user="lab")
    yield {name: program.pid for name, program in programs.items()}
    for program in programs.values():
        program.kill()


def is_busy(snapshot, pids):
    rates = {entry["pid"]: entry["sq_packets_per_second"] for entry in snapshot["processes"]}
    return all(rates.get(pids[name]) for name in ("bw_client", "ping_client", "ping_server"))


def listed_by_rdma(lab, user):
    commands = "; ".join(f"rdma -j res show {kind}; echo @" for kind in FIELDS)
    text = lab.run(commands, user=user).stdout
    return dict(zip(FIELDS, map(json.loads, text.split("@\n"))))


def compare(lab, user):
    theirs = listed_by_rdma(lab, user)
    snapshot = sample(lab, user=user)
    for kind, (key, fields) in FIELDS.items():
        ours = {(item["device"], *(item[field] for field in fields)): (entry, item)
                for entry in snapshot["processes"] for item in entry[key]}
        assert len(ours) == len(theirs[kind]) > 0, kind
        for item in theirs[kind]:
            entry, same = ours[item["ifname"], *map(item.get, fields.values())]
            if "pid" not in item:
                assert entry["owner"] == "kernel"
                assert item["comm"].strip("[]") in (entry["comm"], "rdma_cm")
                continue
            # For an SRQ, rdma 6.1 prints its QP numbers in place of the name.
            assert entry["comm"] == item["comm"] or kind == "srq"
            if kind == "mr":
                assert same["length"] == item["mrlen"]
                assert same["rkey"] == (int(item["rkey"], 16) if user is None else None)
            if entry["comm"] == "ib_send_bw":
                assert entry["pid"] == item["pid"]
    return snapshot


def check_peers(snapshot, pids):
    (ping,) = owner(snapshot, pids["ping_client"])["qps"]
    assert ping["peer_address"] == "192.0.2.1:7177"
    assert ping["local_peer"] == {"owner": "process", "pid": pids["ping_server"], "comm": "rping",
                                  "device": "rxe0", "certain": True}

    for qp in owner(snapshot, pids["bw_client"])["qps"]:
        assert qp["peer_address"] is None
        assert (qp["local_peer"]["pid"], qp["local_peer"]["certain"]) == (pids["bw_server"], False)

    modules = {entry["comm"]: entry for entry in snapshot["processes"] if entry["pid"] is None}
    assert modules.keys() == {"ib_core", "nvme_rdma", "nvmet_rdma"}
    assert [(qp["peer_address"], qp["local_peer"]["comm"]) for qp in modules["nvme_rdma"]["qps"]] \
        == [("192.0.2.1:4477", "nvmet_rdma")] * 2


def test_agrees_with_rdma_under_load(any_lab, load):
    watch = Watch(any_lab, delay=0.3, user="lab")
    busy = until(lambda: is_busy(last := watch.samples()[-1], load) and last)
    watch.process.kill()
    (port,) = next(device for device in busy["devices"] if device["name"] == "rxe0")["ports"]
    assert (port["state"], port["netdev"]) == ("ACTIVE", "lab0")
    assert port["tx_packets_per_second"] > 0
    assert port["tx_bytes_per_second"] is None

    for user in (None, "lab"):
        snapshot = compare(any_lab, user)
        check_peers(snapshot, load)
        assert owner(snapshot, load["bw_client"])["user"] == "root"
        assert owner(snapshot, load["ping_server"])["user"] == "lab"

    families = metrics(any_lab.run("rdmatop --prometheus").stdout)
    assert metric(families, "rdma_process_objects", comm="nvme_rdma", kind="qp") == [2]
