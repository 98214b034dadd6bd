# SPDX-License-Identifier: MIT
"""The models of adapters, as rdma-core and other people's programs find them."""

import os

import pytest

from harness import mpirun, ucx_perftest

PINGPONG_PORT = 18515


@pytest.mark.parametrize("case", [
    "data_moves", "arguments", "remote_error", "unread_event", "key_reuse", "window",
    "completion_events", "shared_receives", "killed_peer", "devx_refusals"])
def test_mlx5(mlx5, case):
    mlx5.run(["mlx5_behaviour", case])


@pytest.mark.parametrize("case, options", [
    ("port_down", ""), ("subnets", "--devices 4 --subnets 2"),
    ("roce_addresses", "--roce --devices 2")])
def test_mlx5_in_other_shapes(host, case, options):
    host.run(f"rdmalab --adapter mlx5 {options} mlx5_behaviour {case}")


@pytest.mark.parametrize("case", ["errors_are_survived", "arguments"])
def test_efa(efa, case):
    efa.run(["efa_behaviour", case])


def run_pair(target, server, client, port, env=None):
    process = target.start(server, env=env)
    target.wait_for_listener(port)
    target.run(client, env=env)
    assert process.wait() == 0


@pytest.mark.parametrize("command", [
    "ibv_rc_pingpong -e -c", "ibv_rc_pingpong -j -c", "ibv_uc_pingpong -c", "ibv_ud_pingpong -c",
    "ib_write_bw -F -c DC"])
def test_verbs_programs(mlx5, command):
    run_pair(mlx5, f"{command} -n 20", f"{command} -n 20 127.0.0.1", PINGPONG_PORT)


@pytest.mark.parametrize("ucx", ["/usr", os.environ.get("RDMASCOPE_UCX")], ids=["debian", "newer"])
def test_a_fenced_put_through_an_indirect_key(mlx5, ucx):
    if not ucx:
        pytest.skip("RDMASCOPE_UCX is not set")
    perftest = " ".join(ucx_perftest(ucx))
    run_pair(mlx5, perftest, f"{perftest} 127.0.0.1 -t ucp_put_bw -n 100 -w 0", 13337,
             {"UCX_TLS": "rc_x", "UCX_IB_PCI_RELAXED_ORDERING": "on"})


def test_mpi_over_dc_on_roce(adapter):
    # Open MPI 5 refuses loopback on a host that has another interface.
    adapter("mlx5", devices=2, roce=True).run(
        mpirun(2, "mpi_exchange", transports="dc_x,self", interface="lab0"))


def test_libfabric_on_efa(efa):
    command = "fi_pingpong -p efa -e rdm -I 2 -S 100000"
    run_pair(efa, command, f"{command} 127.0.0.1", 47592, {"FI_EFA_ENABLE_SHM_TRANSFER": 0})
