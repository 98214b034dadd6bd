# SPDX-License-Identifier: MIT
"""Rings that are overwritten, reset, freed, compressed, in a GPU, or only sampled."""

import pytest

from report.helpers import gcore
from tracer.helpers import LEAKS_ALLOWED, Trace, trace


def run(mlx5, shared, scenario, **options):
    return trace(mlx5, shared, "own_rings", scenario, **options)


def lengths(events):
    return [send["length"] for send in events.named("ibv_post_send")]


def rules(events, severity="error"):
    return [finding["rule"] for finding in events.named("finding", severity=severity)]


def visibility(events):
    """The last word on each queue."""
    return {queue.get("qp") or queue.get("cq"): queue["visibility"]
            for queue in events.named("direct_queue")}


def test_overwritten_requests_are_counted_as_lost(mlx5, shared):
    events = run(mlx5, shared, "lapped", check=False)
    seen = lengths(events)
    assert events.lost > 0 and seen == list(range(events.lost + 1, 206))
    assert len(events.named("completion", status="SUCCESS")) == 205
    assert rules(events) == ["incomplete"]


def test_overwritten_completions_are_counted_as_lost(mlx5, shared):
    events = run(mlx5, shared, "cq_lapped", check=False)
    assert lengths(events) == list(range(1, 27))
    assert events.lost > 0 and len(events.named("completion")) + events.lost == 26
    assert rules(events) == ["incomplete"]


def test_a_queue_is_followed_through_a_reset(mlx5, shared):
    events = run(mlx5, shared, "reset", check=False)
    assert lengths(events) == [64, 1, 2, 3]
    assert [(each["status"], each["number"]) for each in events.named("completion")] == [
        ("REM_ACCESS_ERR", 1), ("SUCCESS", 2), ("SUCCESS", 3), ("SUCCESS", 4)]
    assert (events.lost, rules(events)) == (0, ["rkey-bounds"])


def test_another_thread_can_destroy_queues_during_progress(mlx5, shared):
    events = run(mlx5, shared, "destroyed_by_another_thread")
    assert len(events.named("direct_queue", visibility="FOLLOWED")) == 302
    assert (events.lost, events.alarms) == (0, [])


def test_a_sampled_queue_gives_its_indexes_and_says_what_was_not_seen(mlx5, shared):
    events = run(mlx5, shared, "sampled")
    assert visibility(events) == {"cq2": "SAMPLED", "qp1": "SAMPLED"}
    assert [(each["posted"], each["completed"]) for each in events.named("queue_indexes")] == [
        (100, 100)]
    assert (lengths(events), events.alarms) == ([], [])
    assert "data-path-bypassed" in rules(events, "note")


def test_a_sampled_failure_is_found_before_its_memory_is_deregistered(mlx5, shared):
    events = run(mlx5, shared, "sampled_failure", check=False)
    assert lengths(events) == [64]
    assert [each["status"] for each in events.named("completion")] == ["REM_ACCESS_ERR"]
    assert rules(events) == ["rkey-bounds"]


def test_a_ring_in_device_memory_is_not_touched(mlx5, shared):
    events = run(mlx5, shared, "device_memory")
    assert visibility(events) == {"cq2": "FOLLOWED", "qp1": "FOLLOWED", "cq3": "DEVICE_MEMORY"}
    assert lengths(events) == [1, 2, 3]
    # Each was complete before it was first seen, so how long it took is not known.
    assert ["latency_ns" in each for each in events.named("completion")] == [False] * 3


def test_compression_leaves_only_samples(mlx5, shared):
    events = run(mlx5, shared, "compressed", check=False)
    assert visibility(events) == {"cq2": "SAMPLED", "qp1": "SAMPLED"}
    assert (lengths(events), rules(events)) == ([1, 2, 3, 64], ["rkey-bounds"])


def test_a_ring_that_was_unmapped_is_not_read(mlx5, shared):
    indexes, = run(mlx5, shared, "unmapped").named("queue_indexes")
    assert indexes["posted"] == 3 and "completed" not in indexes


def test_a_ring_is_left_alone_after_its_destruction_has_failed(mlx5, shared):
    events = run(mlx5, shared, "freed_anyway")
    assert (lengths(events), visibility(events)["cq2"]) == ([1, 2, 3], "UNDECODED")


def test_a_refused_command_has_its_status_and_syndrome(mlx5, shared):
    events = run(mlx5, shared, "refused", check=False)
    refusal, = events.named("firmware_error", command="CREATE_CQ", status="BAD_PARAM_ERR")
    assert events.named("devx_create_cq", cqe=1024, error="EREMOTEIO")
    finding, = events.named("finding", severity="error")
    assert refusal["syndrome"] and f"syndrome {refusal['syndrome']:#x}" in str(finding)


def test_a_failure_on_efas_direct_path_is_sampled(efa, shared, newer_libraries):
    events = trace(efa, shared, "efa_rings", env=newer_libraries | LEAKS_ALLOWED, check=False)
    assert visibility(events) == {"qp1": "DEVICE_MEMORY", "cq1": "SAMPLED"}
    assert events.named("completion", qp="qp1", status="LOC_PROT_ERR", vendor_err=5)


@pytest.fixture(params=["process", "core"])
def look(request, mlx5, shared):
    """Gives the lines of a report on a scenario that waits under the flight recorder."""
    def report(scenario):
        program = mlx5.start(["ibvtrace", "flight", "--", "own_rings", scenario], env=LEAKS_ALLOWED)
        program.wait_for_output("\n")
        pid = program.stdout.strip()
        source = ["-p", pid] if request.param == "process" else [gcore(mlx5, shared, pid)]
        mlx5.run(["ibvtrace", "report", "--json", "-o", shared / "report.json", *source],
                 check=False)
        return Trace(shared / "report.json")
    return report


def test_a_look_at_a_sampled_queue_shows_what_is_outstanding(look):
    events = look("sampled_waiting")
    assert [(each["posted"], each["completed"]) for each in events.named("queue_indexes")] == [
        (102, 100)]
    assert lengths(events) == [111, 222]
    assert "incomplete" not in rules(events)


def test_a_look_finds_a_failure_that_no_progress_call_has(look):
    events = look("unread_failure")
    assert lengths(events) == [1, 2, 3, 64]
    assert rules(events) == ["rkey-bounds"]
