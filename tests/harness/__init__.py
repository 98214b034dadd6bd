# SPDX-License-Identifier: MIT
"""Runs the commands of end-to-end tests in lab guests and on the host: see docs/testing.md."""

import pytest

from .mpi import mpirun, ucx_perftest
from .paths import BUILD, SOURCE, build_option
from .process import CommandFailed, Process
from .target import Target

__all__ = ["BUILD", "SOURCE", "CommandFailed", "Process", "Target", "RPING_RACE", "build_option",
           "mpirun", "rping_passed", "skip_under_sanitizers", "ucx_perftest"]

# At its end rping closes a channel that another of its threads reads, which may then call exit(-1).
RPING_RACE = "rdma_get_cm_event: Bad file descriptor"


def rping_passed(process):
    return process.wait() == 0 or RPING_RACE in process.stderr


def skip_under_sanitizers(reason):
    if build_option("b_sanitize") != "none":
        pytest.skip(reason)
