# SPDX-License-Identifier: MIT
"""Each check on hosts with other adapters: one thing broken, and a near miss that stays silent."""

import itertools
import threading

import pytest

from rdmadoctor import trees
from rdmadoctor.trees import ACS, ACS_ON, ATS, config_space

DOWN = {"state": "1: DOWN", "phys_state": "2: Polling"}


@pytest.fixture
def connectx(tmp_path):
    return trees.connectx(tmp_path)


@pytest.fixture
def broadcom(tmp_path):
    return trees.broadcom(tmp_path)


@pytest.mark.parametrize("make, device, facts", [
    (trees.connectx, "mlx5_5", {
        "driver": "mlx5_core", "firmware": "28.39.1002", "link": "IB", "rate_gbps": 400, "lid": 25,
        "gid_index": 0, "numa_node": 1, "gpu": "0000:63:00.0", "gpu_distance": "PIX"}),
    (trees.efa, "rdmap144s27", {
        "driver": "efa", "driver_version": "2.13.0g", "link": "EFA", "pcie_width": None,
        "gpu": "0000:90:1c.0", "gpu_distance": "PHB", "mtu": None}),
    (trees.broadcom, "bnxt_re2", {
        "driver": "bnxt_re", "link": "RoCE", "netdev": "ens1f0np0", "netdev_mtu": 9000,
        "gid_index": 3, "pcie_gts": 16, "gpu": None}),
])
def test_a_healthy_host_has_no_finding(host, tmp_path, make, device, facts):
    report = make(tmp_path).examine(host)
    assert {finding["rule"] for finding in report.findings} <= {"memlock-limit"}
    assert {name: report.ports[device][name] for name in facts} == facts


def test_the_screen_has_a_row_a_port_and_folds_like_findings(host, connectx):
    for index in range(8):
        connectx.set(f"mlx5_{index}", {"state": "2: INIT"})
    screen = connectx.screen(host, NCCL_IB_HCA="mlx5\x1b[2J", TOKEN="secret", MC_HOST_s3="secret")
    assert "mlx5_7:1  mlx5_core  28.39.1002  IB    INIT   400G  0    1     7 PIX\n" in screen
    assert screen.count("error[no-subnet-manager]") == 1 and "likewise mlx5_1:1, " in screen
    assert "\nNot fit for RDMA: 0 of 8 ports ready; " in screen and screen.count("\n") <= 30
    assert "secret" not in screen and "\x1b" not in screen


def test_modules(host, connectx):
    connectx.remove("class/infiniband_verbs")
    connectx.examine(host).expect("error[no-device]", "8 RDMA devices", "modprobe ib_uverbs")
    connectx.remove("class/infiniband")
    connectx.examine(host).expect("error[no-device]", "modprobe mlx5_ib")


def test_a_container_with_some_or_none_of_the_nodes(host, connectx):
    for index in range(1, 8):
        (connectx.nodes / f"uverbs{index}").unlink()
    connectx.set("mlx5_6", DOWN)
    report = connectx.examine(host)
    assert report.alarms() == [] and "mlx5_1, mlx5_2" in report.of_rule("no-device")[0]
    connectx.examine(host, NCCL_IB_HCA="mlx5_0,mlx5_1").expect("error[no-device]", "uverbs1")
    connectx.set("mlx5_6", {"state": "4: ACTIVE"})
    (connectx.nodes / "uverbs0").unlink()
    connectx.examine(host).expect("error[no-device]", "--device /dev/infiniband")


def test_nodes_that_this_user_may_not_open(host, broadcom):
    (broadcom.nodes / "rdma_cm").chmod(0o400)
    broadcom.examine(host).expect("warning[no-device]", "rdma_cm cannot be opened")
    for node in broadcom.nodes.iterdir():
        node.chmod(0o400)
    broadcom.examine(host).expect("error[no-device]", "uverbs0 cannot be opened: Permission denied")


def test_a_vendors_driver_with_another_abi(host, broadcom):
    broadcom.write(broadcom.sys, {"class/infiniband_verbs/uverbs2/abi_version": 8})
    report = broadcom.examine(host)
    report.expect("error[provider-mismatch]", "bnxt_re2", "ABI version 8", "(supports 1 to 1)")
    assert len(report.alarms()) == 1


def test_a_missing_provider_or_library(host, tmp_path):
    tree = trees.efa(tmp_path)
    tree.setup.append("mount --bind /dev/null /etc/libibverbs.d/mlx5.driver")
    assert tree.examine(host).alarms() == []
    tree.setup.append("mount --bind /dev/null /etc/libibverbs.d/efa.driver")
    tree.examine(host).expect("error[provider-mismatch]", "no library for efa", "ibverbs-providers")
    (tmp_path / "libibverbs.so.1").touch()
    tree.examine(host, LD_LIBRARY_PATH=tmp_path).expect(
        "error[no-device]", "libibverbs cannot be loaded", str(tmp_path))


def test_a_port_that_is_down(host, connectx):
    connectx.set("mlx5_3", DOWN)
    connectx.examine(host).expect("error[device-down]", "mlx5_3:1 is down", "7 of the 8", "cable")
    assert connectx.examine(host, NCCL_IB_HCA="^mlx5_3").alarms() == []


def test_a_pulled_ethernet_cable_is_worse_than_an_interface_that_is_off(host, broadcom):
    broadcom.set("bnxt_re2", {"state": "1: DOWN", "phys_state": "3: Disabled"})
    broadcom.interfaces["ens1f0np0"] = (None, 9000)
    broadcom.examine(host).expect("error[device-down]", "it has no link")
    broadcom.setup.append("ip link set ens1f0np0 down")
    broadcom.examine(host).expect("warning[device-down]", "ip link set ens1f0np0 up")


def test_a_spare_port_matters_once_it_is_named_or_has_an_address(host, broadcom):
    broadcom.examine(host, UCX_NET_DEVICES="bnxt_re0:1,bnxt_re1:1").expect(
        "error[device-down]", "bnxt_re1:1", "a setting names it")
    broadcom.interfaces["ens0f1np1"] = ("198.18.9.7/24", 1500)
    broadcom.examine(host).expect("error[device-down]", "ens0f1np1 has the address 198.18.9.7")


@pytest.mark.parametrize("files, title, says", [
    ({"state": "2: INIT", "lid": "0xffff", "sm_lid": "0x0"}, "error[no-subnet-manager]", "opensm"),
    ({"pkeys/0": "0x7fff"}, "error[pkey-missing]", "limited member"),
    ({"pkeys/0": "0x0000"}, "error[pkey-missing]", "no P_Key at index 0"),
    ({"pkeys/0": "0x7fff", "pkeys/1": "0x8012"}, "warning[pkey-missing]", "NCCL_IB_PKEY=1"),
    ({"rate": "200 Gb/sec (2X NDR)"}, "warning[link-degraded]", "7 ports of its kind run at 400"),
    ({"state": ""}, "error[device-down]", "firmware"),
])
def test_an_infiniband_port(host, connectx, files, title, says):
    connectx.set("mlx5_2", files)
    connectx.examine(host).expect(title, "mlx5_2:1", says)


def test_a_partition_that_the_settings_choose(host, connectx):
    for index in range(8):
        connectx.set(f"mlx5_{index}", {"pkeys/0": "0x7fff", "pkeys/1": "0x8012"})
    assert connectx.examine(host, NCCL_IB_PKEY=1).alarms() == []
    assert connectx.examine(host, UCX_IB_PKEY="0x12").alarms() == []
    connectx.examine(host, NCCL_IB_PKEY="0x8012").expect("error[env-mismatch]", "not its value")


def test_a_slower_adapter_of_another_kind_is_no_finding(host, connectx):
    connectx.set("mlx5_2", {"rate": "200 Gb/sec (4X HDR)", "../../board_id": "MT_0000000834"})
    assert connectx.examine(host).alarms() == []


@pytest.mark.parametrize("counter, expected", [
    ("counters/symbol_error", "warning[port-errors]: mlx5_1:1 has link errors right now: symbol"),
    ("hw_counters/packet_seq_err", "note[port-errors]: mlx5_1:1 is losing packets"),
    ("hw_counters/req_cqe_flush_error", None),
])
def test_counters_that_move(host, connectx, counter, expected):
    connectx.set("mlx5_1", {"counters/link_downed": 3, "counters/port_rcv_errors": 900, counter: 0})
    done = threading.Event()

    def count():
        for value in itertools.takewhile(lambda _: not done.wait(0.01), itertools.count(1)):
            connectx.set("mlx5_1", {"next": value})
            (connectx.port("mlx5_1") / "next").rename(connectx.port("mlx5_1") / counter)

    counting = threading.Thread(target=count)
    counting.start()
    try:
        found = connectx.examine(host).of_rule("port-errors")
    finally:
        done.set()
        counting.join()
    assert [text[:len(expected or "")] for text in found] == ([expected] if expected else [])


def test_gids_of_a_container_on_a_macvlan(host, broadcom):
    """The host's entries stay in the table, and the container's come after them."""
    broadcom.interfaces = {}
    broadcom.examine(host).expect("error[addr-bad-gid]", "no GID in this network namespace",
                                  "ens0f0np0", "--network host")
    for card in range(3):
        broadcom.gids(f"bnxt_re{2 * card}", f"net{card}", [f"198.18.{card}.99"], first=4)
        broadcom.interfaces[f"net{card}"] = (f"198.18.{card}.99/24", 9000)
    report = broadcom.examine(host)
    assert report.alarms() == [] and report.ports["bnxt_re0"]["gid_index"] == 5
    broadcom.examine(host, NCCL_IB_GID_INDEX=3).expect(
        "error[env-mismatch]", "another network namespace", "NCCL_IB_GID_INDEX=5")


def test_an_interface_without_an_address(host, broadcom):
    broadcom.gids("bnxt_re2", "ens1f0np0", [None], first=2)
    broadcom.interfaces["ens1f0np0"] = (None, 9000)
    broadcom.examine(host).expect("warning[addr-bad-gid]", "bnxt_re2:1", "dev ens1f0np0")
    assert broadcom.examine(host, NCCL_IB_HCA="bnxt_re0,bnxt_re4").alarms() == []


def test_a_virtual_function_that_a_container_has_is_not_the_hosts_concern(host, broadcom):
    del broadcom.interfaces["ens1f0np0"]
    broadcom.examine(host).expect("warning[addr-bad-gid]", "bnxt_re2:1")
    broadcom.link(broadcom.pci("bnxt_re2") / "physfn", broadcom.pci("bnxt_re0"))
    assert broadcom.examine(host).alarms() == []


def test_an_interface_with_a_smaller_mtu(host, broadcom):
    broadcom.interfaces["ens1f0np0"] = ("198.18.1.7/24", 4200)
    assert broadcom.examine(host).alarms() == []
    broadcom.interfaces["ens1f0np0"] = ("198.18.1.7/24", 1500)
    broadcom.examine(host).expect("warning[link-degraded]", "MTU of 1024", "ens1f0np0 mtu 9000")


def test_two_interfaces_on_one_subnet(host, broadcom):
    sysctl = "echo {} >/proc/sys/net/ipv4/conf/{}".format
    broadcom.roce("bnxt_re2", "ens1f0np0", "198.18.0.8")
    broadcom.setup += [sysctl(0, f"{name}/arp_{setting}") for setting in ("ignore", "filter")
                       for name in ("all", "ens0f0np0", "ens1f0np0")]
    broadcom.examine(host).expect("warning[arp-flux]", "ens0f0np0 and ens1f0np0", "arp_ignore=1")
    broadcom.setup.append(sysctl(1, "all/arp_ignore"))
    assert broadcom.examine(host).alarms() == []


@pytest.mark.parametrize("hops, files, says", [
    ((0, 1), {"current_link_width": 8}, "has PCIe x8 at 32 GT/s, not x16 at 32 GT/s"),
    ((0, 1), {"current_link_speed": "16.0 GT/s PCIe"}, "carries 252 Gb/s, and its port 400"),
    ((2, 3), {"current_link_width": 4}, "is behind a switch with PCIe x4"),
])
def test_a_pcie_link_that_trained_low(host, connectx, hops, files, says):
    for hop in hops:
        connectx.write(connectx.pci("mlx5_4", hop), files)
    connectx.examine(host).expect("warning[pcie-degraded]", "mlx5_4", says, "reseat")


def test_an_older_slot_matters_only_if_it_is_too_slow(host, broadcom):
    gen3 = {"current_link_speed": "8.0 GT/s PCIe"}
    broadcom.write(broadcom.pci("bnxt_re0"), gen3)
    broadcom.write(broadcom.pci("bnxt_re0", 1), gen3 | {"max_link_speed": "8.0 GT/s PCIe"})
    broadcom.examine(host).expect("warning[pcie-degraded]", "its slot can do no more")
    for card in range(3):
        broadcom.set(f"bnxt_re{2 * card}", {"rate": "100 Gb/sec (4X EDR)"})
    assert broadcom.examine(host).of_rule("pcie-degraded") == []


def test_acs_on_a_switch(host, connectx):
    port = connectx.pci("mlx5_1", 1)
    connectx.write(port, {"config": config_space(ACS, ACS_ON)})
    connectx.examine(host).expect("warning[gpu-direct]", "ACS", "mlx5_1",
                                  f"in {port.name}; do setpci")
    connectx.write(connectx.pci("mlx5_1"), {"config": config_space(ATS, 0x8000)})
    assert connectx.examine(host).alarms() == []


def test_acs_is_listed_as_unchecked_for_an_ordinary_user(host, connectx):
    assert "ACS" not in connectx.examine(host).unchecked
    connectx.write(connectx.pci("mlx5_1", 1), {"config": config_space(ACS, ACS_ON)[:64]})
    report = connectx.examine(host)
    assert report.alarms() == [] and "ACS" in report.unchecked


def test_an_iommu_that_translates_matters_only_beside_a_gpu(host, connectx, tmp_path):
    connectx.write(connectx.pci("mlx5_0"), {"iommu_group/type": "DMA-FQ"})
    connectx.examine(host).expect("warning[gpu-direct]", "mlx5_0", "iommu=pt")
    without = trees.broadcom(tmp_path / "other")
    without.write(without.pci("bnxt_re0"), {"iommu_group/type": "DMA-FQ"})
    assert without.examine(host).alarms() == []


def test_gpu_memory_needs_peer_memory_or_dma_buf(host, connectx):
    connectx.remove("module/nvidia_peermem")
    connectx.examine(host).expect("warning[gpu-direct]", "proprietary", "modprobe nvidia-peermem")
    connectx.write(connectx.sys, {"module/nvidia/taint": "OE"})
    report = connectx.examine(host)
    assert report.alarms() == [] and "dma-buf" in report.unchecked
