# SPDX-License-Identifier: MIT
"""The slow-* notes, each with its cost, and what -c says of speed."""

import re

import pytest

from tracer.helpers import trace

SAID = {
    "registration": r"registered 1001 times, 1000 of them .* in registering and deregistering",
    "receiver": r"20 of 20 messages had to wait .* \d\S* ms in all",
    "mtu": r"MTU is 256, where both ports allow 4096 .* 4096 packets instead of 256, and 9% more",
    "read-depth": r"max_rd_atomic is 1, but up to 16 reads .* queued behind that limit for",
    "rail": r"mlx5_0 carries 100% .* 20.0 MiB in .* mlx5_1: opened",
}


def slow_notes(events):
    return {note["rule"]: " ".join([note["message"], *(line["text"] for line in note["details"])])
            for note in events.named("finding") if note["rule"].startswith("slow-")}


@pytest.mark.parametrize("habit", SAID)
def test_a_slow_habit_is_measured(adapter, shared, habit):
    target = adapter("mlx5", devices=2)
    bad = trace(target, shared, "wasteful", habit, "bad")
    assert list(slow_notes(bad)) == [f"slow-{habit}"] and not bad.alarms
    assert re.search(SAID[habit], slow_notes(bad)[f"slow-{habit}"])
    assert not slow_notes(trace(target, shared, "wasteful", habit, "good"))


def test_the_summary_has_rates_sizes_depths_and_samples(mlx5, shared):
    events = trace(mlx5, shared, "wasteful", "read-depth", "good", options=["-c"])
    qp, = events.named("qp_summary")
    assert (qp["size_min"], qp["size_p50"], qp["size_max"]) == (64, 64, 64)
    assert (qp["most_outstanding"], qp["latency_samples"]) == (16, 320)
    assert qp["send_bytes_per_second"] == pytest.approx(320 * 64e9 / qp["elapsed_ns"], abs=1)
    assert events.named("run_summary")[0]["elapsed_ns"] > qp["elapsed_ns"]

    text = mlx5.run("ibvtrace -c -- wasteful read-depth good").stderr
    assert re.search(r"B/s +- +64 B +64 B +64 B +16 of \d+ +320\n", text)
    assert re.search(r"elapsed .*; 20.0 KiB in 320 sends", text)
