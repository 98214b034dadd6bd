# SPDX-License-Identifier: MIT
"""--inject: what the program sees, how the trace marks it, and what the rules make of it."""

import errno
import os

import pytest

from harness import BUILD
from tracer.helpers import trace

WITNESS = BUILD / "tests/inject/programs/witness"
FLUSH, RETRY = 5, 12


def inject(mlx5, directory, scenario, *specs, options=(), **run_options):
    options = [*options, *(f"--inject={spec}" for spec in specs)]
    return trace(mlx5, directory, WITNESS, scenario, options=options, **run_options)


def injected(events):
    return [event["event"] for event in events if event.get("injected")]


def notes(events):
    return [finding["message"] for finding in events.named("finding", rule="injected")]


@pytest.mark.parametrize(("when", "failed"), [
    ("3", [3]), ("38+", [38, 39, 40]), ("10+15", [10, 25, 40])])
def test_when_chooses_the_calls(mlx5, shared, when, failed):
    events = inject(mlx5, shared, "registrations", f"ibv_reg_mr:error=ENOMEM:when={when}")
    assert events.process.stdout.split() == [f"{number}:{errno.ENOMEM}" for number in failed]
    assert injected(events) == ["ibv_reg_mr"] * len(failed)
    assert notes(events)[0].startswith("--inject made ibv_reg_mr fail with ENOMEM")
    assert events.alarms == []


def test_a_seed_repeats_exactly(mlx5):
    def failures(seed):
        spec = f"ibv_reg_mr:error=EIO:when=2+:probability=50%:seed={seed}"
        return mlx5.run(["ibvtrace", "flight", "--inject", spec, WITNESS, "registrations"]).stdout

    assert failures(1) == failures(1) != failures(2)
    assert 8 < len(failures(1).split()) < 31


def test_a_program_that_gives_up_is_not_blamed(mlx5, shared):
    events = inject(mlx5, shared, "writes", "ibv_create_qp:error=ENOMEM", check=False)
    assert events.process.returncode == 2
    assert len(notes(events)) == 1 and events.alarms == []


def test_a_failed_completion_flushes_the_rest_of_its_qp_only(mlx5, shared):
    events = inject(mlx5, shared, "writes", "completion:status=RETRY_EXC_ERR:when=2")
    assert events.process.stdout.splitlines() == [f"0 {RETRY} {FLUSH} {FLUSH} ERR", "0 0 0 0 RTS"]
    assert injected(events) == ["completion"] * 3
    assert notes(events) == ["--inject made a request complete with RETRY_EXC_ERR"]
    assert events.alarms == []


def test_a_refused_post_does_not_reach_the_adapter(mlx5, shared):
    events = inject(mlx5, shared, "writes", "ibv_post_send:error=ENOMEM:when=2")
    assert events.process.stdout.splitlines()[0] == f"refused:{errno.ENOMEM} 0 0 0 RTS"
    assert injected(events) == ["post_failed"] and events.alarms == []


def test_the_extended_calls(mlx5, shared):
    events = inject(mlx5, shared, "batches", "ibv_wr_complete:error=ENOMEM:when=1",
                    "completion:status=12:when=2")
    assert events.process.stdout.split() == [
        f"refused:{errno.ENOMEM}", "2=0", f"3={RETRY}", f"4={FLUSH}"]
    assert events.alarms == []


def test_a_delay_is_in_the_duration(mlx5, shared):
    events = inject(mlx5, shared, "writes", "ibv_destroy_qp:delay=50ms:when=2")
    first, second = events.named("ibv_destroy_qp")
    assert second["injected"] and second["duration_ns"] >= 49_000_000 and "injected" not in first


@pytest.mark.parametrize(("event", "seen"), [
    ("PORT_ERR", "port error"), ("QP_FATAL", "local work queue catastrophic error of the QP")])
@pytest.mark.parametrize("place", ["mlx5", "lab"])
def test_an_event_wakes_the_program(request, place, shared, event, seen):
    events = inject(request.getfixturevalue(place), shared, "event",
                    f"ibv_post_send:event={event}")
    assert events.process.stdout.strip() == seen
    assert notes(events) == [f"--inject raised {event}"] and events.alarms == []


def test_what_the_program_does_next_is_judged(mlx5, shared):
    events = inject(mlx5, shared, "careless", "completion:status=REM_ACCESS_ERR")
    assert [alarm.split(":")[0] for alarm in events.alarms] == ["error[object-busy]"]


@pytest.mark.parametrize("call", ["devx_create_qp", "devx_destroy_cq"])
def test_ucx_survives_a_failed_command(mlx5, shared, call):
    """It frees a ring whose CQ it could not destroy, so the tracer must stop reading it."""
    ucx = os.environ.get("RDMASCOPE_UCX") or pytest.skip("RDMASCOPE_UCX is not set")
    events = trace(mlx5, shared, f"{ucx}/bin/ucx_perftest", "-l", "-t", "tag_lat", "-n3", "-w1",
                   options=["--inject", f"{call}:error=ENOMEM"], env={"UCX_TLS": "rc_x"},
                   check=False)
    assert call in injected(events)
    assert events.named("process_exit")[0]["how"] == "EXIT"


@pytest.mark.parametrize(("selection", "states"), [
    (["--qp", "mlx5_0/1"], ["RTS", "RTS"]), (["--qp", "mlx5_0/257"], ["RTS", "ERR"]),
    (["--rank", "0-2"], ["RTS", "RTS"]), (["--rank", "3"], ["ERR", "ERR"])])
def test_qp_and_rank_select(host, selection, states):
    run = host.run(["rdmalab", "--adapter", "mlx5", "ibvtrace", "flight", *selection,
                    "--inject=completion:status=12", WITNESS, "writes"], env={"PMI_RANK": "3"})
    assert [line.split()[-1] for line in run.stdout.splitlines()] == states


@pytest.mark.parametrize(("spec", "says"), [
    ("ibv_reg_mr", "CALL:error=ERRNO"),
    ("ibv_regmr:error=EIO", "neither a traced call"),
    ("ibv_reg_mr:error=EWHAT", "is no errno"),
    ("ibv_reg_mr:error=EIO:when=0", "counted from 1"),
    ("ibv_reg_mr:error=EIO:probability=2", "0 to 1"),
    ("completion:error=EIO", "takes status="),
    ("ibv_ack_cq_events:error=EIO", "cannot report an error"),
    ("ibv_alloc_pd:event=QP_FATAL", "needs a call on one")])
def test_bad_usage(host, spec, says):
    run = host.run(["ibvtrace", "--inject", spec, "--", "true"], check=False)
    assert run.returncode == 125 and says in run.stderr
