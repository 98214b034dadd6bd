"""What a user of strace types without thinking."""

import re
import time

import pytest

from tracer.helpers import ON_STANDIN, trace
from tracer.test_options import calls


def text(host, *options, env=()):
    return host.run(["ibvtrace", *options, "--", "unruly", "traffic", 1],
                    env=ON_STANDIN | dict(env))


def stamps(host, *options, **settings):
    lines = text(host, "-e", "control", *options, **settings).stderr.splitlines()
    return [re.match(r"(.*?) \d+ +ibv_", line)[1].strip() for line in lines
            if re.match(r"[\d:. ()+]+ ibv_", line)]


def test_wall_clock_times(host):
    before = time.time()
    since_1970 = [float(stamp) for stamp in stamps(host, "-f", "-T", "-ttt")]
    fine = stamps(host, "-tt", env={"TZ": "EAST-5"})
    coarse = stamps(host, "-t", env={"TZ": "EAST-5"})
    seconds = range(int(before), int(time.time()) + 1)
    assert len(since_1970) == len(fine) == len(coarse) > 5
    assert all(int(stamp) in seconds for stamp in since_1970)
    clock = {time.strftime("%T", time.gmtime(second + 5 * 3600)) for second in seconds}
    assert set(coarse) <= clock
    assert all(re.fullmatch(r".{8}\.\d{6}", stamp) and stamp[:8] in clock for stamp in fine)


def test_relative_times(host):
    both = [re.fullmatch(r"(\S+) \(\+ *(\S+)\)", stamp) for stamp in stamps(host, "-ttt", "-r")]
    for earlier, later in zip(both, both[1:]):
        assert float(later[2]) == pytest.approx(float(later[1]) - float(earlier[1]), abs=3e-6)
    alone = [float(stamp) for stamp in stamps(host, "-r")]
    assert alone != sorted(alone)


@pytest.mark.parametrize("selection, expected", [
    ("trace=ibv_create_*", {"ibv_create_cq", "ibv_create_qp"}),
    ("/^ibv_(reg|alloc)_", {"ibv_alloc_pd", "ibv_reg_mr"}),
    ("ibv_po*", {"ibv_post_send", "completion"}),
    ("trace=%qp,!*modify*", {"ibv_create_qp"}),
])
def test_patterns(host, shared, selection, expected):
    assert calls(trace(host, shared, "unruly", "traffic", options=["-e", selection])) == expected


@pytest.mark.parametrize("pattern", ["ibv_none*", "/("])
def test_a_pattern_must_match(host, pattern):
    result = host.run(["ibvtrace", "-e", pattern, "--", "true"], check=False)
    assert result.returncode == 125 and "matches no traced call" in result.stderr


def test_output_to_a_command(host):
    result = text(host, "-o", "|sleep 0.2; grep -c 'ibv_modify_qp('")
    assert (result.stdout.split()[-1], result.stderr) == ("3", "")
    assert text(host, "-o", "|true").returncode == 0


def test_ranks(host, shared):
    job = "for rank in 0 1 2 3; do RANK=$rank unruly traffic 1; done"
    events = trace(host, shared, "sh", "-c", job, options=["--rank", "0,2-3"])
    assert [event["rank"] for event in events.named("process")] == [0, 2, 3]
    assert events.counts["ibv_post_send"] == 3
