# SPDX-License-Identifier: MIT
"""Which rank hangs and which is slow, from snapshots, cores, recordings and interrupted runs."""

import re
import signal
import time
from pathlib import Path

import pytest

from harness import mpirun
from job.helpers import FLIGHT, culprits, judged, mpi, outcome, ring
from recording.helpers import eventually
from report.helpers import complaints, events, gcore, report

RANKS = 4
CULPRIT = 2
STEPS = 20
SAID = {
    "sleep": "rank 2 no longer polls while the others",
    "stop": "rank 2 is stopped",
    "kill": "rank 2 is probably gone",
    "poll": "rank 2 is the likely cause: it still polls, but went quiet first",
}


def command(stack, shared, trouble, steps=STEPS, compute_ms=5, **options):
    arguments = trouble, CULPRIT, steps, compute_ms
    return mpi(RANKS, *arguments, **options) if stack == "mpi" else ring(
        RANKS, shared, *arguments, **options)


def start_troubled(target, arguments):
    job = target.start(arguments)
    job.wait_for_output("trouble in")
    return job


def snapshot_when_silent(target, job, shared):
    """Returns the directory of the first snapshots whose verdict is not that the job goes on."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        # A rank that is being killed can vanish between the listing and the reading.
        run = target.run(["ibvtrace", "snapshot", "-o", shared / "snapshots", "-p", job.pid],
                         check=False)
        assert run.returncode == 0 or "there is no such process" in run.stderr, run.stderr
        if outcome(judged(target, shared / "snapshots")) != "progressing":
            return shared / "snapshots"
    pytest.fail("the job never fell silent")


@pytest.mark.parametrize("stack, trouble", [
    (stack, trouble) for stack in ["mpi", "ring"] for trouble in SAID
    if (stack, trouble) != ("mpi", "kill")])
def test_the_rank_that_hangs_is_named(mlx5, host, shared, stack, trouble):
    job = start_troubled(mlx5, command(stack, shared, trouble))
    snapshots = snapshot_when_silent(mlx5, job, shared)
    assert culprits(judged(host, snapshots)) == [CULPRIT]

    text = report(host, snapshots).stdout
    assert text.splitlines()[0].startswith("A job of 4 ranks") and len(text.splitlines()) <= 60
    assert f"error[job-hung]: {SAID[trouble]}" in text
    if trouble in ("sleep", "poll"):
        assert re.search(r"waiting +ranks? [\d,-]+ for rank 2", text)
    if trouble == "sleep":
        assert re.search(r"stack .*\n(.*\n)? +load_next_batch \(trouble.h:\d+\)", text)
    assert report(host, "--findings", snapshots, check=False).returncode == 1


@pytest.mark.parametrize("under", [FLIGHT, ()], ids=["traced", "untraced"])
def test_a_rank_in_another_call_than_the_rest_stands_out(mlx5, host, shared, under):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this host forbids the perf events that catch a running thread's stack")
    job = start_troubled(mlx5, command("mpi", shared, "poll", under=under))

    def stands_out():
        """A thread that gets no CPU between the two readings has no stack in that snapshot."""
        mlx5.run(["ibvtrace", "snapshot", "-o", shared / "snapshots", "-p", job.pid])
        return re.search(r"Where the main threads are.*\n"
                         r"  2      P?MPI_Recv < main \(mpi_steps.c:\d+\)\n"
                         r"  0-1,3  P?MPI_Allreduce < communicate \(mpi_steps.c:\d+\)",
                         report(host, shared / "snapshots").stdout)

    assert eventually(stands_out)


def test_a_killed_mpi_rank_is_told_from_those_that_abort_over_it(mlx5, shared):
    under = [*FLIGHT, "-o", shared / "flight"]
    start_troubled(mlx5, command("mpi", shared, "kill", under=under))
    mlx5.wait_for(f"ibvtrace report {shared}/flight | grep 'job-hung.: rank 2 is gone'")
    text = report(mlx5, shared / "flight").stdout
    assert "error[job-hung]: rank 2 is gone" in text
    # The others fail only if they send to it after its death, and they may have sent before.
    assert re.findall(r"First failure\n.*rank (\d)", text) in ([], ["2"])


@pytest.mark.parametrize("collectors", ["one", "each"])
def test_a_killed_rank_is_told_from_those_that_mpirun_then_kills(mlx5, shared, collectors):
    flight = [*FLIGHT, "-o", shared / "flight"]
    around, under = (flight, []) if collectors == "one" else ([], flight)
    mlx5.run([*around, *mpirun(RANKS, *under, "mpi_steps", "allreduce", "kill", CULPRIT, STEPS, 5)],
             check=False)
    mlx5.wait_for(f"test $(find {shared}/flight -name '*.ibvflight' -type f | wc -l) = {RANKS}")
    assert re.search(r"The first of those to end was rank 2, |job-hung.: rank 2 ",
                     report(mlx5, shared / "flight").stdout)


@pytest.mark.parametrize("stack", ["mpi", "ring"])
def test_an_idle_job_is_not_hung(mlx5, shared, stack):
    job = start_troubled(mlx5, command(stack, shared, "idle"))
    snapshots = snapshot_when_silent(mlx5, job, shared)
    assert complaints(judged(mlx5, snapshots)) == []
    assert "RDMA is not at fault" in report(mlx5, snapshots).stdout


def test_details_come_on_request(mlx5, shared):
    job = start_troubled(mlx5, command("ring", shared, "stop"))
    snapshots = snapshot_when_silent(mlx5, job, shared)

    def pages(*options):
        text = report(mlx5, *options, snapshots).stdout
        assert "error[job-hung]" in text
        return sorted(re.findall(r"^pid \d+ \(proxy_ring, rank (\d)\) on \S+: (.*)", text, re.M))

    assert pages() == []
    assert pages("--rank", "2") == [("2", "stopped")]
    assert [rank for rank, _ in pages("-v")] == list("0123")


def test_cores_show_the_hang(mlx5, shared):
    job = start_troubled(mlx5, command("ring", shared, "poll"))
    found = judged(mlx5, snapshot_when_silent(mlx5, job, shared))
    cores = [gcore(mlx5, shared, rank["pid"]) for rank in events(found, "rank_summary")]
    assert culprits(judged(mlx5, *cores)) == [CULPRIT]


def test_flight_files_show_the_hang_after_all_were_killed(mlx5, shared):
    under = [*FLIGHT, "-o", shared / "flight"]
    job = start_troubled(mlx5, command("ring", shared, "sleep", under=under))
    found = judged(mlx5, snapshot_when_silent(mlx5, job, shared))
    mlx5.run(["kill", "-KILL", *(rank["pid"] for rank in events(found, "rank_summary"))])
    job.wait()
    assert culprits(judged(mlx5, shared / "flight")) == [CULPRIT]


@pytest.mark.parametrize("trouble, said", [("sleep", SAID["sleep"]), ("kill", "rank 2 is gone")])
def test_an_interrupted_run_gets_the_verdict(mlx5, shared, trouble, said):
    job = start_troubled(mlx5, ["ibvtrace", "check", *command("ring", shared, trouble, under=())])
    snapshot_when_silent(mlx5, job, shared)
    job.kill(signal.SIGTERM, group=True)
    assert job.wait() == 1
    assert f"error[job-hung]: {said}" in job.stderr
    assert re.search(r"\n  2 .*\(the culprit\)", job.stderr)


def test_a_recording_that_a_watchdog_ends_gets_the_verdict(mlx5, shared):
    under = ["ibvtrace", "record", "-o", shared / "trace"]
    job = start_troubled(mlx5, command("ring", shared, "poll", under=under))
    found = judged(mlx5, snapshot_when_silent(mlx5, job, shared))
    mlx5.run(["kill", "-KILL", *(rank["pid"] for rank in events(found, "rank_summary"))])
    job.wait()
    assert culprits(judged(mlx5, shared / "trace")) == [CULPRIT]


@pytest.mark.parametrize("stack", ["mpi", "ring"])
def test_the_straggler_is_named(mlx5, shared, stack):
    mlx5.run(["ibvtrace", "record", "-o", shared / "trace",
              *command(stack, shared, "straggle", 16, 30, under=())])
    found = judged(mlx5, shared / "trace")
    assert complaints(found) == ["job-straggler"]
    assert culprits(found, "job-straggler") == [CULPRIT]
    message = events(found, "finding", rule="job-straggler")[0]["message"]
    assert 25 <= int(re.search(r"lose (\d+)%", message)[1]) <= 90
    text = report(mlx5, "-c", shared / "trace").stdout
    assert len(text.splitlines()) <= 60 and "warning[job-straggler]" in text.splitlines()[2]


def test_healthy_jobs_that_load_each_other_accuse_nobody(mlx5, make_shared):
    """Twenty runs, five at a time. In some, one rank is always early."""
    patterns = ["allreduce", "halo", "bcast+allreduce", "tree", "alltoall+barrier"]
    for compute_ms, trouble in [(0, "none"), (20, "none"), (20, "hurry"), (40, "none")]:
        arguments = trouble, CULPRIT, 600 // (compute_ms or 4), compute_ms
        patterns.append(patterns.pop(0))
        commands = [ring(RANKS, make_shared(), *arguments, under=()) for _ in range(3)]
        commands += [mpi(RANKS, *arguments, under=(), pattern=each) for each in patterns[:2]]
        for job in [mlx5.start(["ibvtrace", "check", *each]) for each in commands]:
            assert job.wait() == 0 and not re.search(r"(error|warning)\[", job.stderr)


def test_a_hang_across_two_hosts(two_hosts, host, shared):
    """The clock of the second host, which has the culprit, is 5 s ahead."""
    jobs = [guest.start(ring(RANKS, shared, "poll", CULPRIT, 8, 20, only=ranks),
                        env={"DEVICE": "rxe0"})
            for guest, ranks in zip(two_hosts, [(0, 1), (2, 3)])]
    jobs[1].wait_for_output("trouble in")
    deadline = time.monotonic() + 120
    found = None
    while not found or outcome(found) == "progressing":
        assert time.monotonic() < deadline
        for guest in two_hosts:
            guest.run(["ibvtrace", "snapshot", "-o", shared / "snapshots", "--all"])
        found = judged(host, shared / "snapshots")
    culprit, = events(found, "finding", rule="job-hung")[0]["culprits"]
    assert (culprit["host"], culprit["rank"]) == ("lab2", CULPRIT)
