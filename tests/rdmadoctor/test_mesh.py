# SPDX-License-Identifier: MIT
"""rdmadoctor mesh. On a software adapter, each rank stands for a host."""

import contextlib
import signal
import socket

import pytest

from harness.mpi import mpirun
from rdmadoctor.helpers import Report


def start_rank(target, rank, ranks, *arguments, **env):
    return target.start(["rdmadoctor", "mesh", "--json", *arguments],
                        env={"RANK": rank, "WORLD_SIZE": ranks} | env)


def report_of(processes):
    """The first prints the report, and the others end silently and well."""
    statuses = [process.wait() for process in processes]
    assert [(process.stdout, process.stderr) for process in processes[1:]] \
        == [("", "")] * len(processes[1:]) and not any(statuses[1:])
    return Report(processes[0])


def run_mesh(targets, *arguments, **env):
    return report_of([start_rank(target, rank, len(targets), *arguments, **env)
                      for rank, target in enumerate(targets)])


def results(report):
    return {(link["from"]["port"], link["to"]["port"], link["result"])
            for link in report.events("link")}


def test_under_mpirun_in_the_current_directory(adapter, shared):
    text = adapter("mlx5", devices=2).run(mpirun(3, "rdmadoctor", "mesh"), cwd=shared,
                                          env={"NO_COLOR": 1}).stdout
    assert text.startswith("3 hosts with 6 NICs: 3 of 3 pairs of hosts met, in 3 rounds.")
    assert "\nRAIL      mlx5_0:1 " in text and "\nHOST " in text
    assert text.endswith("\nFit for RDMA: 12 of 12 links work.\n") and list(shared.iterdir()) == []


@pytest.mark.parametrize("model, shape, mtu", [
    ("mlx5", {"devices": 2, "roce": True}, 4096), ("efa", {"devices": 2}, 8928)])
def test_at_the_launchers_address(adapter, model, shape, mtu):
    report = run_mesh([adapter(model, **shape)] * 4, MASTER_ADDR="localhost", MASTER_PORT=29600)
    assert report.findings == [] and len(report.events("link")) == 6 * 4
    assert all(link["largest_payload"] == mtu and link["gbps"] > 0 and link["round_trip_ns"] > 0
               for link in report.events("link"))


def test_the_jobs_settings_choose_the_ports_and_the_mtu(adapter, shared):
    report = run_mesh([adapter("mlx5", devices=2, roce=True)] * 2, "--dir", shared,
                      NCCL_IB_HCA="^mlx5_0", UCX_IB_PATH_MTU=1024, NCCL_IB_GID_INDEX=1)
    [link] = report.events("link")
    assert (link["to"]["port"], link["largest_payload"]) == ("mlx5_1:1", 1024)
    assert link["to"]["address"].startswith("fe80::")


@pytest.mark.parametrize("env, severity", [({}, "warning"), ({"NCCL_CROSS_NIC": 0}, "note")])
def test_rails_that_cannot_cross(adapter, shared, env, severity):
    report = run_mesh([adapter("mlx5", devices=2, subnets=2)] * 2, "--dir", shared, **env)
    [finding] = report.of_rule("addr-unreachable")
    assert finding.startswith(f"{severity}[addr-unreachable]: rails cannot cross")
    assert ("mlx5_1:1", "mlx5_1:1", "ok") in results(report)


def test_a_hosts_own_error_is_reported_and_the_rest_run(mlx5, shared):
    report = report_of([start_rank(mlx5, rank, 3, "--dir", shared, NCCL_IB_HCA=name)
                        for rank, name in enumerate(["mlx5", "mlx5", "mlx4"])])
    report.expect("error[env-mismatch]", "(rank 2) reports: NCCL_IB_HCA=mlx4 leaves")
    assert report.events("mesh")[0]["good"] >= 1


@pytest.mark.parametrize("absent", [0, 1])
def test_a_host_that_never_arrives_is_named(mlx5, shared, absent):
    """A killed run has left that rank's files behind, too."""
    names = [socket.gethostname()] * 3
    names[absent] = "gpu[07]"

    def start(rank, wait):
        return mlx5.start(["rdmadoctor", "mesh", "--json", "--dir", shared, "--wait", wait], env={
            "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 3, "SLURM_JOB_ID": 7,
            "SLURM_STEP_NODELIST": ",".join(names)})

    earlier = start(absent, 600)
    mlx5.wait_for(f"ls {shared}/.rdmadoctor-*/alive.{absent}")
    earlier.kill()
    earlier.wait()
    # The second is given all the time that it needs, and the first starts only once it is there.
    first, second = (rank for rank in range(3) if rank != absent)
    waiting = start(second, 600)
    mlx5.wait_for(f"ls {shared}/.rdmadoctor-*/alive.{second}")
    report = report_of([start(first, 2), waiting])
    report.expect("error[host-missing]", f"gpu07 (rank {absent}) never arrived")
    assert results(report) == {("mlx5_0:1", "mlx5_0:1", "ok")}


def test_a_host_that_stops_is_named(mlx5, shared):
    """It shows two heartbeats and then stops, before there is a roster for it to read."""
    stopping = start_rank(mlx5, 1, 2, "--dir", shared)
    mlx5.wait_for(f"ls {shared}/.rdmadoctor-*/alive.1")
    stopping.kill(signal.SIGSTOP)
    [directory] = shared.iterdir()
    first = start_rank(mlx5, 0, 2, "--dir", shared, "--wait", 2)
    mlx5.wait_for(f"date +%N%N | head -c 16 >{shared}/beat; mv {shared}/beat {directory}/alive.1;"
                  f"test -e {directory}/roster")
    report_of([first]).expect("error[host-missing]", "rank 1 stopped answering")


def test_a_rank_of_another_run_is_not_let_in(mlx5):
    def start(rank, run):
        return start_rank(mlx5, rank, 2, "--address", "127.0.0.1:29700", TORCHELASTIC_RUN_ID=run)

    first, stranger = start(0, "ours"), start(1, "theirs")
    assert stranger.wait() == 2 and "belongs to another run" in stranger.stderr
    assert report_of([first, start(1, "ours")]).findings == []


@pytest.mark.parametrize("command, status, says", [
    ("rdmadoctor mesh", 2, "start it with mpirun, srun or torchrun"),
    ("RANK=2 WORLD_SIZE=2 rdmadoctor mesh", 2, "has no rank 2"),
    ("RANK=0 WORLD_SIZE=2 rdmadoctor mesh --dir /proc/none", 2, "cannot create /proc/none"),
    ("RANK=0 WORLD_SIZE=2 rdmadoctor mesh --address localhost:x", 2, "is not HOST or HOST:PORT"),
    ("RANK=1 WORLD_SIZE=2 rdmadoctor mesh --address 127.0.0.1 --wait 1", 1, "rank 0 never arrived"),
    ("rdmadoctor --rounds 3", 2, "are for mesh"),
])
def test_mistakes(mlx5, command, status, says):
    run = mlx5.run(command, check=False)
    assert run.returncode == status and says in run.stderr


@contextlib.contextmanager
def second_rail(guests):
    """A second device on each guest, in a subnet of its own. It shares the first one's wire, so
    each interface must answer ARP only for itself."""
    try:
        for number, guest in enumerate(guests, start=1):
            guest.run(f"""set -e
                echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
                ip link set lab0 mtu 9000
                ip link add rail1 link lab0 type macvlan mode bridge
                ip address add 203.0.113.{number}/24 dev rail1
                ip link set rail1 up
                rdma link add rxe1 type rxe netdev rail1""")
        yield
    finally:
        for guest in guests:
            guest.run("rdma link delete rxe1; ip link delete rail1; ip link set lab0 mtu 1500;"
                      "echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore", check=False)


def test_two_guests_with_a_blocked_rail_and_an_mtu_black_hole(two_hosts, shared):
    def mesh(**env):
        return run_mesh(two_hosts, "--dir", shared, NCCL_CROSS_NIC=0, **env)

    with second_rail(two_hosts):
        healthy = mesh()
        assert healthy.alarms() == [] and ("rxe1:1", "rxe1:1", "ok") in results(healthy)

        # A token bucket drops every packet that is larger than the bucket.
        two_hosts[1].run("tc qdisc add dev rail1 root tbf rate 1gbit burst 1600 limit 1m")
        holed = mesh(NCCL_IB_HCA="rxe1")
        holed.expect("error[mtu-black-hole]", "payloads of 1024 bytes pass", "MTU is 4096",
                     "to 1500")

        two_hosts[1].run("tc qdisc replace dev rail1 root netem loss 100%")
        blocked = mesh()
        blocked.expect("error[addr-unreachable]", "rxe1:1")
        assert ("rxe0:1", "rxe0:1", "ok") in results(blocked)
