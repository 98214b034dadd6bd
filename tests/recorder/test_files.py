# SPDX-License-Identifier: MIT
"""Outputs are private and never replace an input, and a damaged index loses nothing."""

import os
import random
import shutil
import stat

import pytest

from tracer.helpers import LEAKS_ALLOWED

OURS = 125


@pytest.fixture(scope="module")
def recording(mlx5, make_shared):
    directory = make_shared() / "trace"
    mlx5.run(["ibvtrace", "record", "-o", directory, "confined", "idle"], env=LEAKS_ALLOWED)
    return directory


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command, cause", [
    ("-o ./app ./app", "the program to run"),
    ("-o job.sh -- job.sh", "the program to run"),
    ("-o link ./app data", "an argument"),
    ("check --perfetto data ./app --input=data", "an argument"),
    ("-o data ./app < data", "the program's input"),
    ("-o app -- sh -c 'exec ./app'", "a program, a library or a core file"),
    ("report -o data data", "a source"),
    ("report --perfetto link trace data", "a source"),
    ("report -o trace/*/records trace", "part of a source"),
    ("report -o $(find trace -name '*_0') trace", "part of a source"),
    ("report -o new --perfetto ./new trace", "both name"),
])
def test_an_input_is_never_overwritten(host, shared, recording, command, cause):
    shutil.copy("/bin/true", shared / "app")
    shutil.copytree(recording, shared / "trace")
    (shared / "job.sh").write_text("#!/bin/sh\n")
    (shared / "job.sh").chmod(0o755)
    (shared / "data").write_text("precious")
    (shared / "link").symlink_to("data")
    before = contents(shared)
    run = host.run(f"PATH=$PATH:. ibvtrace {command}", cwd=shared, check=False)
    assert run.returncode == OURS and cause in run.stderr
    assert contents(shared) == before


def test_an_earlier_report_beside_the_trace_is_replaced(host, shared, recording):
    shutil.copytree(recording, shared / "trace")
    (shared / "trace/report").write_text("earlier")
    host.run(["ibvtrace", "report", "-c", "-o", shared / "trace/report", shared / "trace"])
    assert "ibv_post_send" in (shared / "trace/report").read_text()


def test_outputs_are_private(host, shared, recording):
    (shared / "old").write_text("")
    (shared / "old").chmod(0o644)
    host.run(f"umask 0; ibvtrace report -c -o old --perfetto new --to 0 {recording}", cwd=shared)
    assert [stat.S_IMODE((shared / name).stat().st_mode) for name in ("old", "new")] == [0o600] * 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_outputs_belong_to_the_user_who_ran_sudo(host, shared):
    host.run("ibvtrace -o text --perfetto timeline -- confined call; "
             "ibvtrace record -o trace confined call", cwd=shared,
             env={"SUDO_UID": 1234, "SUDO_GID": 5678} | LEAKS_ALLOWED)
    paths = list(shared.rglob("*"))
    assert {"text", "timeline", "metadata"} <= {path.name for path in paths}
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {(1234, 5678)}


@pytest.mark.parametrize("command", ["-o /dev/full --", "check -o /dev/full --json",
                                     "--perfetto /dev/full --"])
def test_a_failed_write_is_a_failure(host, command):
    run = host.run(f"ibvtrace {command} confined call", env=LEAKS_ALLOWED, check=False)
    assert run.returncode == OURS and "No space left on device" in run.stderr


@pytest.mark.parametrize("command", ["-o {}/x -- true", "--perfetto {}/x -- true", "-- {}",
                                     "report {}", "record -o /dev/null/{} true", "-e {} -- true",
                                     "explain {}", "--suppress {} -- true"])
def test_messages_show_escape_sequences_as_text(host, command):
    run = host.run(["ibvtrace", *command.format("a\x1b[2Jb").split()], check=False)
    assert run.returncode != 0 and "\x1b" not in run.stderr and "[2Jb" in run.stderr


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_index_loses_nothing(host, shared, recording, seed):
    shutil.copytree(recording, shared / "trace")
    index, = (shared / "trace").rglob("*_0.idx")
    damaged = bytearray(index.read_bytes())
    chance = random.Random(seed)
    start = chance.randrange(32) if seed else 12
    damaged[start:start + 40] = chance.randbytes(40) if seed else bytes(40)
    index.write_bytes(damaged)
    run = host.run(["ibvtrace", "report", "-c", shared / "trace"])
    assert "its index is damaged" in run.stderr
    assert run.stdout == host.run(["ibvtrace", "report", "-c", recording]).stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can capture")
def test_the_capture_lasts_until_the_last_rank_ends(mlx5, host, shared):
    # A RoCE acknowledgement: BTH, AETH and ICRC.
    send = r"printf '\x11\0\xff\xff\0\0\0\x07\0\0\0\x01%8s' >/dev/udp/127.0.0.1/4791"
    ranks = []
    for rank in range(3):
        ranks.append(mlx5.start(["ibvtrace", "record", "--wire=lo", "-o", shared / "job", "--",
                                 "bash", "-c", f"echo ready; read line; {send}"],
                                env={"RANK": rank, "WORLD_SIZE": 3}))
        ranks[-1].wait_for_output("ready")
    for process in ranks:
        process.write("\n")
        assert process.wait() == 0
    capture, = (shared / "job").glob("*/wire.pcapng")
    assert stat.S_IMODE(capture.stat().st_mode) == 0o600
    assert host.run(["rdmadump", "-r", capture]).stdout.count("qp 7 psn 1") == 3
