# SPDX-License-Identifier: MIT
"""rdmadoctor on devices that carry data: the software adapters, and Soft-RoCE in a guest."""

import os

import pytest

from harness import BUILD
from rdmadoctor.helpers import Report, after, doctor
from rdmadoctor.trees import WITHOUT_CAPABILITIES

# Root must give up the capability that lifts the memlock limit.
UNPRIVILEGED = () if os.geteuid() else WITHOUT_CAPABILITIES
HOLDS_A_DEVICE = ["ibv_asyncwatch", "-d"]


def own_adapter(*options):
    return [BUILD / "lab/rdmalab", "--adapter", *options, "--"]


def with_fault(fault):
    return {"LD_PRELOAD": BUILD / "tests/rdmadoctor/programs/libfaulty_verbs.so", "FAULT": fault}


def hold_device(target, device, prefix=(), **options):
    process = target.start([*prefix, *HOLDS_A_DEVICE, device], **options)
    process.wait_for_output("async event FD")
    return process


@pytest.mark.parametrize("model, shape, mtu", [
    ("mlx5", {"devices": 8}, 4096), ("mlx5", {"devices": 2, "roce": True}, 4096),
    ("efa", {}, 8928)])
def test_each_port_of_a_healthy_adapter_sends_to_itself(adapter, model, shape, mtu):
    report = doctor(adapter(model, **shape))
    assert report.alarms() == []
    assert [(port["loopback"], port["mtu"]) for port in report.ports.values()] \
        == [(True, mtu)] * shape.get("devices", 1)


@pytest.mark.parametrize("fault, title, says", [
    ("reg_mr", "error[loopback-failed]", "ibv_reg_mr gives 'Input/output error'"),
    ("lkey", "error[loopback-failed]", "status 4"),
    ("data", "error[loopback-failed]", "not what was sent"),
    ("open", "error[no-device]", "ibv_open_device gives"),
    ("crash", "error[provider-mismatch]", "Segmentation fault"),
])
def test_a_device_that_fails(adapter, fault, title, says):
    report = doctor(adapter("mlx5", devices=2), env=with_fault(fault))
    report.expect(title, "mlx5_1", says)
    assert report.ports["mlx5_0"]["loopback"] and len(report.alarms()) == 1


@pytest.mark.parametrize("fault, alarms", [("none", 0), ("dmabuf", 1)])
def test_dma_buf_is_asked_of_the_driver(host, fault, alarms):
    gpu = "/sys/devices/pci0000:00/0000:00:1f.0"
    add_gpu = after(f"mkdir {gpu}; echo 0x030200 >{gpu}/class; ln -s nvidia {gpu}/driver; "
                    f"ln -s {gpu} /sys/bus/pci/devices", *own_adapter("mlx5", "--devices=2"))
    report = doctor(host, prefix=add_gpu, env=with_fault(fault))
    assert ["takes no dma-buf" in alarm for alarm in report.alarms()] == [True] * alarms


@pytest.mark.parametrize("kib, env, expected", [
    (64, {"SLURM_JOB_ID": 1}, ("error[memlock-limit]", "64.0 KiB", "slurmd")),
    (0, {"container": "podman"}, ("error[memlock-limit]", "--ulimit memlock=-1")),
])
def test_a_tiny_memlock_limit(mlx5, kib, env, expected):
    report = doctor(mlx5, prefix=[*after(f"ulimit -l {kib}"), *UNPRIVILEGED], env=env)
    [finding] = report.of_rule("memlock-limit")
    assert all(part in finding for part in expected) and report.alarms() == []


def test_a_process_is_judged_by_its_own_settings_and_limits(mlx5):
    process = hold_device(mlx5, "mlx5_0", [*after("ulimit -l 64"), *UNPRIVILEGED],
                          env={"NCCL_IB_HCA": "mlx5_9", "PASSWORD": "hunter2"})
    report = doctor(mlx5, "-p", process.pid, env={"UCX_TLS": "tcp"})
    report.expect("error[env-mismatch]", "NCCL_IB_HCA=mlx5_9")
    assert "64.0 KiB" in report.of_rule("memlock-limit")[0] and "hunter2" not in str(report.lines)
    assert report.events("process")[0]["devices"] == ["mlx5_0"]


def test_a_process_that_does_not_use_rdma(mlx5):
    idle = mlx5.start("cat")
    doctor(mlx5, "-p", idle.pid).expect("warning[rdma-unused]", "has no RDMA device open")
    launcher = hold_device(mlx5, "mlx5_0", ["sh", "-c", '"$@"; exit', "sh"])
    report = doctor(mlx5, "-p", launcher.pid)
    assert report.alarms() == [] and "its descendant" in report.of_rule("rdma-unused")[0]


@pytest.mark.parametrize("script, namespaces, title, says", [
    ("mount -t tmpfs none /dev/infiniband", "-rm", "error[no-device]", "uverbs0 is missing"),
    ("mount -t tmpfs none /usr/lib/*-gnu/libibverbs", "-rm", "error[provider-mismatch]", "mlx5"),
    ("true", "-rn", "error[addr-bad-gid]", "no GID in this network namespace"),
])
def test_a_process_in_a_container(adapter, script, namespaces, title, says):
    target = adapter("mlx5", devices=2, roce=True)
    process = target.start([*after(f"{script}; echo ready", "unshare", namespaces), "cat"])
    process.wait_for_output("ready")
    unused, first, *_ = doctor(target, "-p", process.pid).alarms()
    assert "rdma-unused" in unused and first.startswith(title) and says in first


@pytest.mark.parametrize("arguments, says", [
    ("-p 4194303", "there is no process 4194303"), ("-p x", "-p needs a process id, not 'x'"),
    ("check", "unexpected argument 'check'"), ("compare", "compare needs the files"),
    (">/dev/full", "cannot write the report: No space left"),
])
def test_trouble_has_its_own_status(host, arguments, says):
    run = host.run(f"rdmadoctor {arguments}", check=False)
    assert run.returncode == 2 and says in run.stderr


def test_a_healthy_guest_as_an_ordinary_user(any_lab):
    report = doctor(any_lab, user="lab")
    assert report.findings == []
    assert {name: (port["driver"], port["netdev"], port["gid_index"], port["mtu"], port["loopback"])
            for name, port in report.ports.items()} == {
        "rxe0": ("rxe", "lab0", 1, 1024, True), "rxea": ("rxe", "va", 1, 1024, True),
        "rxeb": ("rxe", "vb", 1, 1024, True)}


def test_an_iwarp_port_connects_through_rdma_cm(lab, shared):
    """Debian's kernels have no Soft-iWARP, so a Soft-RoCE device poses as an RNIC."""
    (shared / "node_type").write_text("4: RNIC\n")
    pose = f"mount --bind {shared}/node_type /sys/class/infiniband/rxe0/node_type"
    report = doctor(lab, prefix=after(pose, "unshare", "--mount"))
    assert report.findings == []
    assert (report.ports["rxe0"]["link"], report.ports["rxe0"]["loopback"]) == ("iWARP", True)


def test_a_guest_with_a_port_down_and_little_memlock(lab):
    try:
        lab.run("ip link add spare type dummy; ip address add 203.0.113.1/24 dev spare;"
                "rdma link add rxes type rxe netdev spare")
        lab.wait_for("chmod 666 /dev/infiniband/uverbs*")
        report = doctor(lab, prefix=after("ulimit -l 64"), user="lab")
    finally:
        lab.run("rdma link delete rxes; ip link delete spare")
    report.expect("error[device-down]", "rxes:1", "ip link set spare up")
    assert report.of_rule("memlock-limit")[0].startswith("error")


@pytest.mark.parametrize("user, expected", [("lab", ["warning"]), (None, [])])
def test_a_mere_limit_on_memlock_is_a_warning_unless_it_is_lifted(lab, user, expected):
    report = Report(lab.run("ulimit -l 65536; rdmadoctor --json --no-loopback", user=user))
    assert [finding["severity"] for finding in report.findings] == expected


def test_a_guests_other_network_namespace(lab):
    doctor(lab, prefix=["unshare", "--net"]).expect("error[addr-bad-gid]", "rxe0:1", "lab0")


def test_a_guests_process(lab):
    process = hold_device(lab, "rxea", user="lab", env={"UCX_IB_GID_INDEX": 9})
    report = doctor(lab, "-p", process.pid, user="lab")
    report.expect("error[env-mismatch]", "set UCX_IB_GID_INDEX=1")
    assert report.events("process")[0]["devices"] == ["rxea"]
    refused = lab.run("rdmadoctor -p 1", user="lab", check=False)
    assert refused.returncode == 2 and "run as its user, or as root" in refused.stderr
