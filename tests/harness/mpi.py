# SPDX-License-Identifier: MIT
"""Open MPI over UCX on the software ConnectX."""

# Between hosts UCX would pick `ib` by itself, but here every rank is on one host.
BETWEEN_HOSTS = "ib,self"
PARAMETERS = {
    "pml": "ucx", "btl": "self", "osc": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any",
    "oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1",
}


def mpirun(ranks, *command, transports=BETWEEN_HOSTS):
    """The arguments that run `command` as a job. `transports` is UCX_TLS."""
    parameters = [word for name, value in PARAMETERS.items() for word in ("--mca", name, value)]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *parameters,
            "-x", f"UCX_TLS={transports}", "-np", str(ranks), *map(str, command)]
