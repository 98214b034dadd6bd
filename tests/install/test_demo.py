# SPDX-License-Identifier: MIT
"""scripts/demo, whose output the README quotes."""

from harness import BUILD, SOURCE, skip_under_sanitizers


def test_the_three_questions_are_answered(host):
    skip_under_sanitizers("Open MPI lacks their runtime")
    text = host.run([SOURCE / "scripts/demo"], env={"RDMASCOPE_BUILD": BUILD}).stdout
    fit, failed, stuck = text.split("\n# ")[1:]
    assert "error[env-mismatch]: NCCL_IB_HCA=mlx5_4" in fit
    assert "error[rkey-bounds]: RDMA_WRITE ends 256 bytes past" in failed
    assert "send_edge (mpi_trouble.c:" in failed
    assert "error[job-hung]: rank 2 " in stuck and "load_batch (mpi_trouble.c:" in stuck
