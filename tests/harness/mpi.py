# SPDX-License-Identifier: MIT
"""Open MPI and UCX on the software ConnectX."""

import subprocess

# Between hosts UCX would pick `ib` by itself, but here every rank is on one host.
BETWEEN_HOSTS = "ib,self"
PARAMETERS = {
    "pml": "ucx", "btl": "self", "osc": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any",
    "mpi_yield_when_idle": "1",
}


def mpirun(ranks, *command, transports=BETWEEN_HOSTS, interface="lo"):
    """The arguments that run `command` as a job. `transports` is UCX_TLS."""
    settings = PARAMETERS | {"oob_tcp_if_include": interface}
    parameters = [word for name, value in settings.items() for word in ("--mca", name, value)]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *parameters,
            "-x", f"UCX_TLS={transports}", "-np", str(ranks), *map(str, command)]


def ucx_perftest(prefix="/usr"):
    """Its command. A build with MPI, as Debian 13's is, must be told to use sockets."""
    program = f"{prefix}/bin/ucx_perftest"
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return [program, "-P", "0"] if "libmpi" in libraries else [program]
