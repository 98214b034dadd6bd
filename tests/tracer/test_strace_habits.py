# SPDX-License-Identifier: MIT
"""What a user of strace types without thinking."""

import re
import time

import pytest

from tracer.helpers import LEAKS_ALLOWED, trace
from tracer.test_options import calls


def text(mlx5, *options, env=()):
    return mlx5.run(["ibvtrace", *options, "--", "unruly", "traffic", 1],
                    env=LEAKS_ALLOWED | dict(env))


def stamps(mlx5, *options, **settings):
    lines = text(mlx5, "-e", "control", *options, **settings).stderr.splitlines()
    return [re.match(r"(.*?) \d+ +ibv_", line)[1].strip() for line in lines
            if re.match(r"[\d:. ()+]+ ibv_", line)]


def test_wall_clock_times(mlx5):
    before = time.time()
    since_1970 = [float(stamp) for stamp in stamps(mlx5, "-f", "-T", "-ttt")]
    fine = stamps(mlx5, "-tt", env={"TZ": "EAST-5"})
    coarse = stamps(mlx5, "-t", env={"TZ": "EAST-5"})
    seconds = range(int(before), int(time.time()) + 1)
    assert len(since_1970) == len(fine) == len(coarse) > 5
    assert all(int(stamp) in seconds for stamp in since_1970)
    clock = {time.strftime("%T", time.gmtime(second + 5 * 3600)) for second in seconds}
    assert set(coarse) <= clock
    assert all(re.fullmatch(r".{8}\.\d{6}", stamp) and stamp[:8] in clock for stamp in fine)


def test_relative_times(mlx5):
    both = [re.fullmatch(r"(\S+) \(\+ *(\S+)\)", stamp) for stamp in stamps(mlx5, "-ttt", "-r")]
    for earlier, later in zip(both, both[1:]):
        assert float(later[2]) == pytest.approx(float(later[1]) - float(earlier[1]), abs=3e-6)
    alone = [float(stamp) for stamp in stamps(mlx5, "-r")]
    assert alone != sorted(alone)


@pytest.mark.parametrize("selection, expected", [
    ("trace=ibv_create_*", {"ibv_create_cq", "ibv_create_qp"}),
    ("/^ibv_(reg|alloc)_", {"ibv_alloc_pd", "ibv_reg_mr"}),
    ("ibv_po*", {"ibv_post_send", "completion"}),
    ("trace=%qp,!*modify*", {"ibv_create_qp"}),
])
def test_patterns(mlx5, shared, selection, expected):
    assert calls(trace(mlx5, shared, "unruly", "traffic", options=["-e", selection])) == expected


@pytest.mark.parametrize("pattern", ["ibv_none*", "/("])
def test_a_pattern_must_match(mlx5, pattern):
    result = mlx5.run(["ibvtrace", "-e", pattern, "--", "true"], check=False)
    assert result.returncode == 125 and "matches no traced call" in result.stderr


def test_output_to_a_command(mlx5):
    result = text(mlx5, "-o", "|sleep 0.2; grep -c 'ibv_modify_qp('")
    assert (result.stdout.split()[-1], result.stderr) == ("3", "")
    assert text(mlx5, "-o", "|true").returncode == 0


def test_ranks(mlx5, shared):
    job = "for rank in 0 1 2 3; do RANK=$rank unruly traffic 1; done"
    events = trace(mlx5, shared, "sh", "-c", job, options=["--rank", "0,2-3"])
    assert [event["rank"] for event in events.named("process")] == [0, 2, 3]
    assert events.counts["ibv_post_send"] == 3
