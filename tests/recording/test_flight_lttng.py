# SPDX-License-Identifier: MIT
"""`flight --lttng`, into the sessions of a daemon that the test runs as a user would."""

import os
import shutil
import signal
import tempfile

import pytest

from recording.helpers import Report, babeltrace, order
from tracer.helpers import LEAKS_ALLOWED

# Root has no daemon but the system's.
AS_A_USER = "setpriv --reuid 65534 --regid 65534 --clear-groups" if os.getuid() == 0 else ""


@pytest.fixture
def home(host):
    """The environment of a running session daemon."""
    directory = tempfile.mkdtemp(dir="/tmp")
    os.chmod(directory, 0o777)
    env = {"LTTNG_HOME": directory, "LTTNG_UST_REGISTER_TIMEOUT": "170000"}
    daemon = host.start(f"exec {AS_A_USER} lttng-sessiond --no-kernel", env=env, cwd=directory)
    host.wait_for(f"LTTNG_HOME={directory} {AS_A_USER} lttng -n list")
    yield env
    daemon.kill(signal.SIGTERM)
    daemon.wait()
    shutil.rmtree(directory)


def test_sessions_get_all_or_what_they_ask_for(host, home, shared):
    def lttng(*commands):
        for command in commands:
            host.run(f"{AS_A_USER} lttng -n {command}", env=home, cwd=shared)

    lttng(f"create all -o {shared}/all", "enable-event -u 'ibvtrace:*'", "start",
          f"create some -o {shared}/some",
          "enable-event -u ibvtrace:ibv_post_send --filter "
          "'wr_id >= 97 && sg_list_length[0] == 64 && depth == 0'",
          "enable-event -u ibvtrace:ibv_open_device --filter 'device == \"null*\" && !failed'",
          "start")
    program = host.start("ibvtrace flight --lttng steady", env=home | LEAKS_ALLOWED)
    for line in ("50", "close", "fork", "50"):
        order(program, line)
    lttng(f"create late -o {shared}/late", "enable-event -u 'ibvtrace:*'", "start")
    order(program, "1")
    program.close_stdin()
    assert program.wait() == 0 and program.stderr == ""
    lttng("destroy --all")

    everything = Report(host, shared / "all")
    assert everything.counts["ibv_post_send"] == everything.counts["completion"] == 108
    assert everything.counts["process"] == everything.counts["process_exit"] == 2
    assert all(line["latency_ns"] < 60e9 for line in everything.of("completion"))
    assert not everything.of("lost") and not everything.alarms()
    assert babeltrace(host, shared / "some")[1] == {"ibv_post_send": 4, "ibv_open_device": 2}

    for partial in (Report(host, shared / "late"), Report(host, shared / "some")):
        assert partial.of("ibv_post_send") and partial.of("lost")
        assert partial.alarms() == ["incomplete"]


def test_the_program_runs_with_no_daemon_at_all(host, shared):
    run = host.run("ibvtrace flight --lttng steady", input="5\nfork\n",
                   env={"LTTNG_HOME": str(shared)} | LEAKS_ALLOWED)
    assert "fork: pid" in run.stdout and run.stderr == ""
