# SPDX-License-Identifier: MIT
"""rdmalab --adapter, as a command."""

import os

from harness import mpirun


def test_exit_status_and_signals_are_the_command_s(host):
    assert host.run("rdmalab --adapter efa sh -c 'exit 7'", check=False).returncode == 7
    assert host.run("rdmalab --adapter efa sh -c 'kill -ABRT $$'", check=False).returncode == -6


def test_devices(mlx5, efa):
    assert "PORT_ACTIVE" in mlx5.run("ibv_devinfo -d mlx5_0").stdout
    assert "PORT_ACTIVE" in efa.run("ibv_devinfo -d efa_0").stdout


def test_mpi(mlx5):
    mlx5.run(mpirun(2, "mpi_exchange"))


def test_an_ordinary_user(host):
    """The build may lie in a private directory, so root only pretends to be another user."""
    as_user = "unshare --map-user=1000 --map-group=1000" if os.geteuid() == 0 else ""
    run = host.run(f"{as_user} rdmalab --adapter mlx5 --roce sh -c "
                   "'mlx5_behaviour killed_peer && grep CapEff /proc/self/status'")
    assert run.stdout.split() == ["CapEff:", "0" * 16]


def test_an_open_device_shows_in_proc(mlx5):
    process = mlx5.start("exec unruly interlude")
    process.wait_for_output("is ready")
    assert "-> /dev/infiniband/uverbs0" in mlx5.run(f"ls -l /proc/{process.pid}/fd").stdout
