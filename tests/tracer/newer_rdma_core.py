# SPDX-License-Identifier: MIT
"""A newer rdma-core's programs and calls are traced. Only scripts/check-rdma-core runs this."""

import os

import pytest

from harness import RPING_RACE
from tracer.helpers import trace
from tracer.test_predicted import compare, families, outermost_renumbered
from tracer.third_party import command

PREFIX = os.environ["RDMA_CORE_PREFIX"]
PROGRAM = os.environ["PREDICT_NEWER"]


@pytest.mark.parametrize("_, family", families("predict_newer"))
def test_newer_calls(lab, shared, _, family):
    compare(lab, shared, PROGRAM, family, outermost_renumbered if family == "sockets" else
            lambda lines: [line["text"] for line in lines])


@pytest.mark.parametrize("name", ["rc_pingpong", "rc_pingpong_wr", "ud_pingpong", "srq_pingpong",
                                  "rping", "ucmatose", "rstream"])
def test_its_programs(lab, shared, name):
    path = lab.run("echo $PATH").stdout.strip()
    env = {"PATH": f"{PREFIX}/bin:{path}", "LD_LIBRARY_PATH": f"{PREFIX}/lib"}
    assert f"libibverbs.so.1 => {PREFIX}/" in lab.run("ldd $(command -v rping)", env=env).stdout
    events = trace(lab, shared, *command(name), env=env)
    assert events.named("ibv_post_send") and events.named("completion", status="SUCCESS")
    assert events.lost == 0 and len(events.alarms) <= events.process.stderr.count(RPING_RACE)
