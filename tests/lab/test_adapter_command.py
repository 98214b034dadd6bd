"""rdmalab --adapter, as a command."""

from harness import mpirun


def test_exit_status_and_signals_are_the_command_s(host):
    assert host.run("rdmalab --adapter efa sh -c 'exit 7'", check=False).returncode == 7
    assert host.run("rdmalab --adapter efa sh -c 'kill -ABRT $$'", check=False).returncode == -6


def test_devices(mlx5, efa):
    assert "PORT_ACTIVE" in mlx5.run("ibv_devinfo -d mlx5_0").stdout
    assert "PORT_ACTIVE" in efa.run("ibv_devinfo -d efa_0").stdout


def test_mpi(mlx5):
    mlx5.run(mpirun(2, "mpi_exchange"))
