# SPDX-License-Identifier: MIT
"""CMD gets each signal as often as it would without ibvtrace."""

import os
import re
import signal
from pathlib import Path

import pytest

from recording.helpers import eventually

# Unlike the standard signals, two of these are never delivered as one.
QUEUED = signal.SIGRTMIN + 3


def start(host, *prefix):
    process = host.start(["ibvtrace", "--", *prefix, "confined", "signals"])
    process.wait_for_output("ready")
    return process, int(re.search(r"pid (\d+)", process.stdout)[1])


def finish(process):
    """The last signal takes the way of those that ibvtrace passes on, so it comes after them."""
    process.kill(signal.SIGRTMAX)
    assert process.wait() == 0
    return [int(number) for number in re.findall(r"got (\d+)", process.stdout)]


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def test_any_signal_to_ibvtrace_alone_arrives(host):
    process, _ = start(host)
    sent = sorted({*range(1, 32), QUEUED} - {signal.SIGKILL, signal.SIGSTOP})
    for number in sent:
        process.kill(number)
        process.wait_for_output(f"got {number}.")
    assert finish(process) == sent


@pytest.mark.parametrize("prefix", [[], ["setsid"]], ids=["same group", "own group"])
def test_a_signal_to_the_group_arrives_once(host, prefix):
    process, _ = start(host, *prefix)
    for _ in range(3):
        process.kill(QUEUED, group=True)
    assert finish(process) == [QUEUED] * 3


@pytest.mark.parametrize("prefix", [[], ["setsid"]], ids=["same group", "own group"])
def test_a_signal_to_each_process_of_a_job_arrives_once(host, prefix):
    process, _ = start(host, *prefix)
    for pid in [*children(process.pid), process.pid]:
        os.kill(pid, QUEUED)
    assert finish(process) == [QUEUED]


def test_ibvtrace_stops_and_continues_with_its_command(host):
    shell = host.start("set -m; ibvtrace -- sh -c 'echo pid $$ $PPID.; exec sleep infinity' & "
                       "exec sleep infinity")
    shell.wait_for_output(".")
    program, tracer = map(int, re.search(r"pid (\d+) (\d+)", shell.stdout).groups())
    os.kill(tracer, signal.SIGTSTP)
    eventually(lambda: state(program) == state(tracer) == "T")
    os.kill(tracer, signal.SIGCONT)
    eventually(lambda: state(program) == state(tracer) == "S")
    os.kill(tracer, signal.SIGTERM)
