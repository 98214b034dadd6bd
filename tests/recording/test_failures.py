# SPDX-License-Identifier: MIT
"""Whatever happens to a recording, the program is unharmed, losses show, and no daemon stays."""

import os
import random
import re
import signal
import time
import uuid

import pytest

from recording.helpers import (Report, await_completions, babeltrace, eventually, helpers_of,
                               order, start_steady, stream_of)


@pytest.fixture
def marked(host):
    """An environment by which a test's daemons can be found. None may outlive the test."""
    marker = uuid.uuid4().hex
    scratch = f"/tmp/{marker[:12]}"
    os.mkdir(scratch)
    yield {"MARKER": marker, "TMPDIR": scratch}
    eventually(lambda: not helpers_of(host, marker))
    os.rmdir(scratch)


def flood_for_a_moment(process, seed):
    process.write("flood\n")
    time.sleep(random.Random(seed).uniform(0, 0.3))


def test_ctrl_c_loses_nothing(host, shared, marked):
    process, _ = start_steady(host, shared / "trace", env=marked, terminal=(24, 80))
    order(process, "5000")
    process.write("\x03")
    assert process.wait() == -signal.SIGINT
    counts = babeltrace(host, shared / "trace")[1]
    assert (counts["completion"], counts["interrupt"], counts["trace_end"]) == (5010, 1, 1)


def test_sigterm_to_every_process_of_a_job_loses_nothing(host, shared, marked):
    process, _ = start_steady(host, shared / "trace", env=marked)
    for pid in helpers_of(host, marked["MARKER"]).values():
        os.kill(pid, signal.SIGTERM)
    order(process, "5000")
    process.kill(signal.SIGTERM)
    assert process.wait() == -signal.SIGTERM
    counts = babeltrace(host, shared / "trace")[1]
    assert (counts["completion"], counts["process_exit"], counts["trace_end"]) == (5010, 1, 1)


def test_too_few_files_are_refused(host, shared, marked):
    run = host.run(f"ulimit -n 32; ibvtrace record -o {shared}/trace echo ran", env=marked,
                   check=False)
    assert (run.returncode, run.stdout) == (125, "")
    assert "'ulimit -Hn' allows 32" in run.stderr


def test_a_limit_on_file_size_ends_the_trace_and_not_the_program(host, shared, marked):
    run = host.run(f"ulimit -f 2000; ibvtrace record -o {shared}/trace steady", env=marked,
                   input="20000\n", check=False)
    assert run.returncode == 125 and "made 20000." in run.stdout
    assert "File too large" in run.stderr
    report = Report(host, shared / "trace")
    assert report.counts["completion"] > 1000 and report.of("lost")[0]["count"] > 20000


def test_a_killed_program_loses_nothing(host, shared, marked):
    process, pid = start_steady(host, shared / "trace", env=marked)
    flood_for_a_moment(process, 3)
    os.kill(pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    report = Report(host, shared / "trace")
    posts = [int(post["wr_id"], 16) for post in report.of("ibv_post_send")]
    assert posts == list(range(len(posts))) and len(posts) - report.counts["completion"] in (0, 1)
    assert report.of("process_exit")[0]["code"] == signal.SIGKILL
    assert report.stderr == "" and not report.of("lost")


@pytest.mark.parametrize("seed", [1, 2])
def test_a_killed_recorder_frees_the_program(host, shared, marked, seed):
    process, _ = start_steady(host, shared / "trace", env=marked)
    await_completions(host, shared / "trace", 10)
    flood_for_a_moment(process, seed)
    process.kill()
    eventually(lambda: not helpers_of(host, marked["MARKER"]))
    report = Report(host, shared / "trace")
    assert "its recorder was killed" in report.stderr
    assert report.counts["completion"] >= 10 and report.of("lost")
    assert report.alarms() == ["incomplete"]


@pytest.mark.parametrize("seed, victim",
                         enumerate(["lttng-sessiond", "lttng-consumerd", "ibvtrace-lttng-"]))
def test_a_killed_daemon_is_reported_and_the_loss_counted(host, shared, marked, victim, seed):
    process, _ = start_steady(host, shared / "trace", env=marked)
    pid = helpers_of(host, marked["MARKER"])[victim]
    flood_for_a_moment(process, seed)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: "the recording has failed" in process.stderr)
    _, writes = order(process, "50000")
    process.close_stdin()
    assert process.wait() == 125
    total = int(re.search(r"at least \d+ of (\d+) records were lost", process.stderr)[1])
    assert 0 < total - 2 * writes < 1000

    report = Report(host, shared / "trace")
    kept = report.counts["ibv_post_send"] + report.counts["completion"]
    assert 2 * writes <= kept + sum(line["count"] for line in report.of("lost")) <= total
    assert report.alarms() == ["incomplete"]


def test_a_consumer_that_pauses_loses_nothing(host, shared, marked):
    process, _ = start_steady(host, shared / "trace", env=marked)
    consumer = helpers_of(host, marked["MARKER"])["lttng-consumerd"]
    os.kill(consumer, signal.SIGSTOP)
    process.write("30000\n")
    time.sleep(0.5)
    os.kill(consumer, signal.SIGCONT)
    process.close_stdin()
    assert process.wait() == 0 and process.stderr == ""
    assert stream_of(shared / "trace").stat().st_size > 4 << 20
    report = Report(host, "-e", "completion", shared / "trace")
    assert report.counts["completion"] == 30010 and not report.of("lost")
