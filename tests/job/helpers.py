# SPDX-License-Identifier: MIT
"""Jobs that can be told to go wrong, and what ibvtrace says of them."""

import json

from harness import mpirun
from report.helpers import events, report

FLIGHT = ("ibvtrace", "flight")


def ring(ranks, directory, *arguments, under=FLIGHT, only=None):
    """The command for a ring in NCCL's pattern, or for `only` some of its ranks."""
    words = " ".join(map(str, [*under, "proxy_ring", directory, *arguments]))
    numbers = " ".join(map(str, only or range(ranks)))
    return ["sh", "-c", f"for rank in {numbers}; do RANK=$rank WORLD_SIZE={ranks} {words} & done; "
                        "wait"]


def mpi(ranks, *arguments, under=FLIGHT, pattern="allreduce"):
    """Without recovery, mpirun would end the job as soon as a rank is killed."""
    command = mpirun(ranks, *under, "mpi_steps", pattern, *arguments)
    return [command[0], "--enable-recovery", *command[1:]]


def judged(target, *sources):
    output = report(target, "--json", "-c", *sources).stdout
    return [json.loads(line) for line in output.splitlines()]


def culprits(found, rule="job-hung"):
    return [culprit["rank"] for finding in events(found, "finding", rule=rule)
            for culprit in finding["culprits"]]


def outcome(found):
    verdict, = events(found, "verdict")
    return verdict["outcome"]
