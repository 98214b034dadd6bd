# SPDX-License-Identifier: MIT
"""snapshot, flight -o and -p: gathering what a job's processes know, without harming them."""

import json
import os
import re
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from recording.helpers import Report, eventually
from tracer.helpers import LEAKS_ALLOWED, Trace

OURS = 125
MANY = 20000
TWO_RANKS = ("for RANK in 0 1; do RANK=$RANK WORLD_SIZE=2 ibvtrace flight {} confined idle <&0 & "
             "done; echo launcher $$.; wait")


def start_ranks(target, options=""):
    process = target.start(TWO_RANKS.format(options), env=LEAKS_ALLOWED)
    eventually(lambda: process.stdout.count("is ready") == 2 and "launcher" in process.stdout)
    return (process, re.search(r"launcher (\d+)", process.stdout)[1],
            re.findall(r"pid (\d+)", process.stdout))


def start_flight(target, *options, scenario="idle", **settings):
    process = target.start(["ibvtrace", "flight", *options, "confined", scenario],
                           env=LEAKS_ALLOWED, **settings)
    process.wait_for_output("ready")
    return process, re.search(r"pid (\d+)", process.stdout)[1]


def ranks(report):
    return sorted(line["rank"] for line in report.of("process"))


@pytest.fixture(params=["disk", "memory"])
def directory(request, shared):
    if request.param == "disk":
        yield shared / "new" / "flight"
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
        yield Path(path)


def test_a_snapshot_of_all_is_read_without_the_program(mlx5, host, shared):
    shutil.copy(shutil.which("confined"), shared)
    process = mlx5.start(TWO_RANKS.replace("confined", "./confined").format(""), cwd=shared,
                         env=LEAKS_ALLOWED)
    eventually(lambda: process.stdout.count("is ready") == 2)
    assert "saved 2 processes" in mlx5.run(["ibvtrace", "snapshot", "-o", shared / "job",
                                            "--all"]).stderr
    process.write("\n" * 8192)
    assert process.wait() == 0
    (shared / "confined").unlink()

    files = sorted((shared / "job").iterdir())
    assert [path.name.split(".")[0] for path in files] == ["rank-0", "rank-1"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    report = Report(host, "-k", shared / "job")
    assert ranks(report) == [0, 1] and report.counts["completion"] == 20
    assert {line["how"] for line in report.of("process_exit")} == {"RUNNING"}
    site = report.of("ibv_post_send")[0]["call_site"]
    assert site["file"].endswith("rig.c") and site["line"] > 0
    assert report.alarms() == []


def test_a_launcher_stands_for_its_ranks(mlx5):
    _, launcher, pids = start_ranks(mlx5)
    for chosen in (launcher, ",".join(pids), " ".join([*pids, launcher])):
        assert ranks(Report(mlx5, "-p", chosen)) == [0, 1]


def test_a_recorder_is_not_taken_for_its_program(mlx5, shared):
    process = mlx5.start(["ibvtrace", "check", "confined", "idle"], env=LEAKS_ALLOWED)
    process.wait_for_output("ready")
    assert "saved 1 process " in mlx5.run(["ibvtrace", "snapshot", "-o", shared, "--all"]).stderr


def test_an_untraced_or_missing_pid_does_not_end_the_report(mlx5):
    _, traced = start_flight(mlx5)
    plain = mlx5.start(["confined", "idle"], env=LEAKS_ALLOWED)
    plain.wait_for_output("ready")
    untraced = re.search(r"pid (\d+)", plain.stdout)[1]
    mlx5.wait_for(f"grep -q pipe_ /proc/{untraced}/wchan || grep -q '^0 ' /proc/{untraced}/syscall")
    run = mlx5.run(["ibvtrace", "report", "--json", "-e", "all", "-p",
                    f"{untraced},{2**31 - 1},{traced}"], check=False)
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert run.returncode == OURS and "no such process" in run.stderr
    assert f"pid {untraced}: not traced" in run.stderr and "ibvtrace flight" in run.stderr
    assert {line["pid"]: line.get("untraced", 0) for line in lines if line["event"] == "process"
            } == {int(untraced): 1, int(traced): 0}
    assert any(line["event"] == "call_site" and line["pid"] == int(untraced) and
               line["names"].startswith("idle\t") for line in lines)


def test_the_stack_of_a_thread_that_spins(host):
    if not Path("/proc/sys/kernel/perf_event_paranoid").exists() or os.geteuid():
        pytest.skip("perf events may be forbidden")
    process = host.start(["confined", "spin"])
    process.wait_for_output("ready")
    eventually(lambda: any(line["names"].startswith("spin\t") for line in
                           Report(host, "-e", "all", "-p", process.pid).of("call_site")))


def test_the_qps_of_an_untraced_process(lab):
    process = lab.start(["confined", "stream"])
    process.wait_for_output("ready")
    sample, = eventually(lambda: [line for line in
                                  Report(lab, "-e", "all", "-p", process.pid).of("qp_sample")
                                  if line["sq_moved"]])
    assert (sample["device"], sample["qp_state"], sample["psns_known"]) == ("rxe0", "RTS", 1)


@pytest.mark.parametrize("keep", [0.001, 0.5, 0.999])
def test_a_snapshot_that_is_cut_short_spoils_no_other(mlx5, host, shared, keep):
    _, launcher, _ = start_ranks(mlx5)
    mlx5.run(["ibvtrace", "snapshot", "-o", shared, "-p", launcher])
    first, _ = sorted(shared.iterdir())
    os.truncate(first, int(first.stat().st_size * keep))
    run = host.run(["ibvtrace", "report", "--json", shared], check=False)
    assert run.returncode == OURS and f"{first}: the file is cut short" in run.stderr
    assert run.stdout.count('"event":"process",') == 1


@pytest.mark.parametrize("group", [False, True])
def test_a_flight_file_outlives_sigkill(mlx5, directory, group):
    process, _ = start_flight(mlx5, "-o", directory)
    mlx5.wait_for(f"test -f {directory}/*.ibvflight")
    assert Report(mlx5, directory).of("process_exit")[0]["how"] == "RUNNING"
    process.kill(signal.SIGKILL, group)
    process.wait()
    eventually(lambda: Report(mlx5, directory).of("process_exit")[0]["how"] == "UNKNOWN")
    assert Report(mlx5, directory).counts["completion"] == 10
    eventually(lambda: [stat.filemode(path.lstat().st_mode) for path in directory.iterdir()
                        if path.suffix == ".ibvflight"] == ["-rw-------"])


def test_a_daemon_has_a_flight_file(mlx5, shared):
    """Its first call comes after the command has ended, and the collector has noticed that."""
    daemon = "exec 3<&0; (read -r line; exec confined idle) <&3 &"
    process = mlx5.start(f"ibvtrace flight -o {shared} sh -c '{daemon}'; echo ended; "
                         "exec sleep infinity", env=LEAKS_ALLOWED)
    process.wait_for_output("ended")
    mlx5.run(["ibvtrace", "snapshot", "-o", shared, "--all"], check=False)
    process.write("go\n")
    process.wait_for_output("ready")
    assert process.stderr == ""
    eventually(lambda: list(shared.glob("*.ibvflight")))
    process.close_stdin()
    eventually(lambda: not list(shared.glob("*.ibvflight")))


def test_a_flight_file_outlives_its_collector(mlx5, shared):
    process, _ = start_flight(mlx5, "-o", shared)
    link, = eventually(lambda: list(shared.iterdir()))
    in_memory = os.path.dirname(os.readlink(link))
    # The adapter's PID namespace holds only what the tests have started.
    mlx5.run(f"for pid in $(pgrep -f 'flight -o {shared} [c]onfined'); do kill -KILL $pid; done")
    process.kill()
    process.wait()
    assert link.is_symlink() and Report(mlx5, shared).counts["completion"] == 10
    mlx5.run(["ibvtrace", "snapshot", "-o", shared, "--all"], check=False)
    mlx5.run(["rmdir", in_memory])
    assert not link.is_symlink() and Report(mlx5, shared).counts["completion"] == 10


def test_a_clean_exit_leaves_nothing(mlx5, directory):
    process, pid = start_flight(mlx5, "-o", directory)
    in_memory = re.search(r"/\S+ibvflight", mlx5.run(["cat", f"/proc/{pid}/maps"]).stdout)[0]
    process.close_stdin()
    assert process.wait() == 0 and process.stderr == ""
    eventually(lambda: not list(directory.iterdir()))
    if not in_memory.startswith(str(directory)):
        mlx5.wait_for(f"! test -e {os.path.dirname(in_memory)}")


@pytest.mark.parametrize("size, complains", [("64k", True), ("1100k", False)])
def test_a_full_file_system_does_not_hurt(mlx5, shared, size, complains):
    run = mlx5.run(["unshare", "--map-root-user", "--mount", "sh", "-c",
                    f"mount -t tmpfs -o size={size} full {shared} && "
                    f"ibvtrace flight -o {shared} confined threads"], env=LEAKS_ALLOWED)
    assert run.stdout == "done\n"
    assert ("No space left on device" in run.stderr) == complains


def test_a_directory_that_cannot_be_used_is_refused(host):
    run = host.run(["ibvtrace", "flight", "-o", "/dev/null", "echo", "ran"], check=False)
    assert (run.returncode, run.stdout) == (OURS, "") and "Not a directory" in run.stderr


@pytest.mark.parametrize("in_file", [False, True])
def test_following_a_process_to_its_end(mlx5, shared, in_file):
    process, pid = start_flight(mlx5, *(["-o", shared / "flight"] if in_file else []))
    follower = mlx5.start(["ibvtrace", "--json", "-o", shared / "trace", "-p", pid])
    mlx5.wait_for(f"grep -qs completion {shared}/trace")
    process.close_stdin()
    assert (process.wait(), follower.wait()) == (0, 0)
    events = Trace(shared / "trace")
    assert events.counts["ibv_create_qp"] == 1
    assert events.counts["ibv_post_send"] + events.counts["completion"] + events.lost == \
        2 * (MANY + 10)
    assert all(alarm.startswith("error[incomplete]") for alarm in events.alarms)
    assert events.named("process_exit", how="EXIT", code=0)


def test_a_follower_changes_nothing_and_is_never_waited_for(mlx5, shared):
    process, pid = start_flight(mlx5)
    mlx5.wait_for(f"grep -q '^0 ' /proc/{pid}/syscall")
    digest = f"head -c 4M /proc/{pid}/fd/1000 | sha1sum"
    before = mlx5.run(digest).stdout
    for stop in (signal.SIGINT, signal.SIGSTOP):
        follower = mlx5.start(["ibvtrace", "-p", pid])
        follower.wait_for_output("completion")
        follower.kill(stop)
        if stop == signal.SIGINT:
            assert follower.wait() == 0
        assert mlx5.run(digest).stdout == before
    process.close_stdin()
    assert process.wait() == 0


@pytest.mark.parametrize("directory", ["memory"], indirect=True)
def test_a_follower_says_that_its_flight_file_was_truncated(mlx5, directory):
    process, pid = start_flight(mlx5, "-o", directory)
    follower = mlx5.start(["ibvtrace", "-p", pid])
    follower.wait_for_output("completion")
    mlx5.run(f"truncate --size 0 /proc/{pid}/fd/1000")
    assert follower.wait() == OURS
    assert "has been truncated" in follower.stderr
    process.kill(signal.SIGKILL)
