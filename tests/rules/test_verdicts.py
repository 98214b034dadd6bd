# SPDX-License-Identifier: MIT
"""The verdicts of check and record on real Open MPI jobs, on the software ConnectX."""

import json
import re
import shutil

import pytest

from harness import mpirun
from report.helpers import complaints, events, lines, report

VERBS = "rc_verbs,ud_verbs,self"
NO_CORES = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh"]


def record_job(mlx5, directory, fate, **options):
    recorder = [shutil.which("ibvtrace"), "record", "-o", directory]
    job = mpirun(4, *recorder, "mpi_fate", fate, **options)
    return mlx5.run(NO_CORES + job, check=False)


@pytest.fixture(scope="module")
def healthy(mlx5, make_shared):
    directory = make_shared() / "job"
    assert record_job(mlx5, directory, "0").returncode == 0
    return directory


@pytest.mark.parametrize("status", [0, 3])
def test_check_blames_nothing_in_a_correct_job(mlx5, status):
    run = mlx5.run(["ibvtrace", "check", "--", *mpirun(4, "mpi_fate", status)], check=False)
    assert run.returncode == status
    assert not re.search(r"^(error|warning)\[|\[(no-device|call-failed)\]", run.stderr, re.M)


def test_text_shows_probes_only_when_asked(host, healthy):
    assert not complaints(lines(host, "--findings", healthy))
    assert "note[no-device]" not in report(host, "--findings", healthy).stdout
    assert report(host, "--findings", "-v", healthy).stdout.count("note[no-device]") >= 4


def test_a_note_that_processes_share_is_shown_once(mlx5):
    text = mlx5.run(["ibvtrace", "check", "sh", "-c", "wreck few; wreck few; wreck few"]).stderr
    assert text.count("note[leak]") == 1
    assert "(leak, likewise in 2 more processes" in text


def test_a_job_with_a_rank_missing_does_not_pass(host, healthy):
    ranks = sorted(healthy.iterdir())
    run = report(host, "--findings", *ranks[:2], ranks[3], check=False)
    assert run.returncode == 1
    assert "error[incomplete]: there is no trace of rank 2, in a job of 4" in run.stdout
    report(host, "--findings", "--suppress", "incomplete", *ranks[:2], ranks[3])


def test_check_ties_every_error_to_the_killed_rank(mlx5, shared):
    output = shared / "findings.json"
    run = mlx5.run(NO_CORES + ["ibvtrace", "check", "--json", "-o", output, "--",
                               *mpirun(4, "mpi_fate", "kill", transports=VERBS)], check=False)
    found = [json.loads(line) for line in output.read_text().splitlines()]
    assert run.returncode != 0
    assert set(complaints(found)) - {"job-hung"} == {"peer-gone"}
    assert all("rank 2" in hung["message"] for hung in events(found, "finding", rule="job-hung"))
    assert "rank 2" in json.dumps(events(found, "finding", rule="peer-gone")[0]["details"])


def test_the_killed_rank_is_the_first_failure(mlx5, host, shared):
    record_job(mlx5, shared / "job", "kill", transports=VERBS)
    found = lines(host, "-c", shared / "job")
    first, = events(found, "first_failure")
    assert (first["rank"], first["message"]) == (2, "killed by SIGKILL")
    # The launcher kills the survivors' recorders too, unless they end first.
    assert set(complaints(found)) <= {"peer-gone", "job-hung", "incomplete"}
