# SPDX-License-Identifier: MIT
"""The libraries' settings against a host's ports."""

import re

import pytest

from rdmadoctor import trees
from rdmadoctor.helpers import doctor

ERROR, WARNING, UNUSED = "error[env-mismatch]", "warning[env-mismatch]", "warning[rdma-unused]"

# The host, the variables, and the finding's title and words; without a title, silence.
CASES = [
    ("ib", "NCCL_IB_HCA=mlx5"),
    ("ib", "NCCL_IB_HCA="),
    ("ib", "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1:0:1"),
    ("ib", "NCCL_IB_HCA=^=mlx5_1,mlx5_bond_0"),
    ("ib", "NCCL_IB_HCA=mlx5_1,mlx5_10"),
    ("ib", "NCCL_IB_HCA=mlx4_0", ERROR, "'mlx4_0' is no device", "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1"),
    ("ib", "NCCL_IB_HCA==mlx5", ERROR, "leaves NCCL no active RDMA port"),
    ("ib", "NCCL_IB_HCA==^mlx5_0", ERROR, "'^mlx5_0' is no device"),
    ("ib", "NCCL_IB_HCA=^mlx5", ERROR),
    ("ib", "NCCL_IB_HCA=mlx5_0:2", ERROR, "mlx5_0 has no port 2"),
    ("ib", "NCCL_IB_HCA=mlx5_0,mlx5_12", WARNING, "'mlx5_12' is no device", "HCA==mlx5_0:1,"),
    ("ib", "NCCL_IB_HCA=mlx5_0,mlx5_1", WARNING, "also takes mlx5_10", "HCA==mlx5_0,mlx5_1"),
    ("ib", "NCCL_IB_HCA=^mlx5_1", WARNING, "also excludes mlx5_10", "HCA='^=mlx5_1'"),
    ("roce", "NCCL_IB_HCA=ens0f0np0", ERROR, "its RDMA device is bnxt_re0"),
    ("efa", "NCCL_IB_HCA=mlx5 NCCL_IB_DISABLE=1"),
    ("ib", "NCCL_IB_GID_INDEX=3"),
    ("roce", "NCCL_IB_GID_INDEX=0x3"),
    ("roce", "NCCL_IB_GID_INDEX=-1"),
    ("roce", "NCCL_IB_GID_INDEX=5", ERROR, "empty entry", "set NCCL_IB_GID_INDEX=3"),
    ("roce", "NCCL_IB_GID_INDEX=2", WARNING, "RoCE v1", "198.18.0.7"),
    ("roce", "NCCL_IB_GID_INDEX=auto", WARNING, "link-local"),
    ("ib", "NCCL_IB_DISABLE=1 NCCL_IB_HCA=none", UNUSED, "unset NCCL_IB_DISABLE"),
    ("ib", "NCCL_IB_DISABLE=true"),
    ("ib", "NCCL_NET=socket", UNUSED),
    ("roce", "NCCL_SOCKET_IFNAME=eth,ens"),
    ("roce", "NCCL_SOCKET_IFNAME=eth0", ERROR, "ens0f0np0"),

    ("ib", "UCX_NET_DEVICES=all UCX_TLS=all UCX_IB_GID_INDEX=auto"),
    ("ib", "UCX_NET_DEVICES=mlx5_1:1,lo UCX_TLS=dc_x,sm,cuda"),
    ("ib", "UCX_NET_DEVICES=mlx5", ERROR, "UCX_NET_DEVICES=mlx5_0:1,"),
    ("ib", "UCX_NET_DEVICES=mlx5_1", WARNING, "set UCX_NET_DEVICES=mlx5_1:1"),
    ("ib", "UCX_NET_DEVICES=mlx5_[2-3]:1", WARNING, "set UCX_NET_DEVICES=mlx5_2:1,mlx5_3:1"),
    ("roce", "UCX_NET_DEVICES=ens0f0np0", UNUSED, "its RDMA device is bnxt_re0"),
    ("ib", "UCX_TLS=tcp,sm,self", UNUSED, "add rc"),
    ("ib", "UCX_TLS=^ib", UNUSED),
    ("ib", "UCX_TLS=^rc,ud"),
    ("roce", "UCX_TLS=^rc,ud", UNUSED),
    ("roce", "UCX_TLS=rc_x,sm", ERROR, "adapters lack"),
    ("efa", "UCX_TLS=rc", ERROR, "srd"),
    ("ib", "UCX_IB_GID_INDEX=1", ERROR, "empty entry", "UCX_IB_GID_INDEX=0"),
    ("roce", "UCX_IB_GID_INDEX=three", ERROR, "neither"),

    ("ib", "NVSHMEM_HCA_LIST=mlx5_1:1,mlx5_2"),
    ("ib", "NVSHMEM_HCA_LIST=^mlx5"),
    ("ib", "NVSHMEM_HCA_LIST=mlx5", ERROR, "leaves NVSHMEM no"),
    ("ib", "NVSHMEM_HCA_PE_MAPPING=mlx5_0:1:4,mlx5_1:2:4", WARNING, "mlx5_1 has no port 2"),
    ("roce", "NVSHMEM_IB_GID_INDEX=7", ERROR, "NVSHMEM_IB_GID_INDEX=3"),
    ("ib", "NVSHMEM_REMOTE_TRANSPORT=none", UNUSED),
    ("ib", "NVSHMEM_REMOTE_TRANSPORT=none NVSHMEM_IB_ENABLE_IBGDA=1"),

    ("efa", "FI_PROVIDER=efa FI_EFA_IFACE=rdmap16s27"),
    ("efa", "FI_EFA_IFACE=rdmap", ERROR, "FI_EFA_IFACE=rdmap16s27,"),
    ("efa", "FI_PROVIDER=tcp", UNUSED, "FI_PROVIDER=efa"),
    ("roce", "FI_PROVIDER=efa", ERROR, "FI_PROVIDER=verbs"),
    ("roce", "FI_PROVIDER=^verbs", UNUSED),
    ("roce", "FI_PROVIDER=Verbs;ofi_rxm FI_VERBS_DEVICE_NAME=BNXT FI_VERBS_IFACE=ens"),
    ("roce", "FI_VERBS_IFACE=ib0", ERROR, "ens0f0np0"),
    ("roce", "FI_VERBS_GID_IDX=9", ERROR, "set FI_VERBS_GID_IDX=3"),

    ("roce", "MC_TE_FILTERS=bnxt_re0,\tbnxt_re2 MC_GID_INDEX=3 MC_IB_PORT=0"),
    ("roce", "MC_GID_INDEX=999"),
    ("roce", "MC_MS_FILTERS=bnxt_re", ERROR, "leaves Mooncake no"),
    ("roce", "MC_GID_INDEX=6", ERROR, "MC_GID_INDEX=3"),
    ("roce", "MC_IB_PORT=2", ERROR, "not an active port"),
    ("roce", "MC_FORCE_TCP=0", UNUSED),
]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    return {"ib": trees.connectx(tmp_path_factory.mktemp("ib"), count=11),
            "roce": trees.broadcom(tmp_path_factory.mktemp("roce")),
            "efa": trees.efa(tmp_path_factory.mktemp("efa"))}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]} {case[1]}")
def test_setting(host, hosts, case):
    kind, variables, *expected = case
    report = hosts[kind].examine(host, **dict(word.split("=", 1) for word in variables.split(" ")))
    if expected:
        report.expect(*expected)
    else:
        assert report.alarms() == []


def test_configuration_files_yield_to_the_environment(host, hosts, tmp_path):
    (tmp_path / ".nccl.conf").write_bytes(b"#NCCL_IB_DISABLE=1\r\nNCCL_IB_GID_INDEX=7\r\nKEY=x\r\n")
    (tmp_path / "ucx.conf").write_text("UCX_TLS=tcp\nUCX_TLS = rc ; fast\n[Other]\nUCX_TLS=tcp\n")
    report = hosts["roce"].examine(host, HOME=tmp_path)
    report.expect(ERROR, f"NCCL_IB_GID_INDEX=7 (in {tmp_path}/.nccl.conf)")
    assert {line["name"]: line["value"] for line in report.events("setting")} == {
        "NCCL_IB_GID_INDEX": "7", "UCX_TLS": "rc"}
    assert hosts["roce"].examine(host, HOME=tmp_path, NCCL_IB_GID_INDEX=3).alarms() == []


@pytest.mark.parametrize("variable, value", [
    ("UCX_NET_DEVICES", "mlx5_0:1"), ("UCX_NET_DEVICES", "mlx5_0"), ("UCX_NET_DEVICES", "lo"),
    ("UCX_NET_DEVICES", "mlx5_1:1"), ("UCX_TLS", "\\rc_verbs,ud"), ("UCX_TLS", "^ib"),
    ("UCX_TLS", "^rc"), ("UCX_TLS", "RC,tcp"),
])
def test_we_are_silent_exactly_when_ucx_itself_takes_the_adapter(mlx5, variable, value):
    env = {variable: value}
    # Without a warning, a setting must work with the older UCX that Debian has.
    resources = mlx5.run("ucx_info -p -u t", env=env, check=False).stdout
    # A resource with the flag "a" only helps to connect others.
    takes_adapter = bool(re.search(r"flags -\S* +\w+/mlx5_0:1", resources))
    assert (doctor(mlx5, "--no-loopback", env=env).alarms() == []) == takes_adapter
