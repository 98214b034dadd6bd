# SPDX-License-Identifier: MIT
"""Verdicts that need many ranks, hosts or rails, on synthetic snapshots."""

import re

import pytest

from job.helpers import culprits, judged, outcome
from report.helpers import complaints, events, report


def job(host, shared, ranks, story):
    host.run(["synthetic_job", shared, ranks, story])
    return shared


def page(host, *arguments):
    text = report(host, *arguments).stdout
    assert len(text.splitlines()) <= 60
    return text


def test_like_ranks_are_folded(host, shared):
    text = page(host, job(host, shared, 256, "ring"))
    assert "error[job-hung]: rank 128 is the likely cause" in text
    assert re.search(r"\n  0-127,130-255 +32 hosts +polling .* rank 128, through others\n", text)
    assert "ranks to each" in text
    page(host, "-c", shared)


@pytest.mark.parametrize("story, said", [
    ("nic", "one NIC, mlx5_0 of node1"), ("host", "one host, node1"),
    ("rail", "one rail, that of the NICs named mlx5_1")])
def test_what_failures_share_is_said_once(host, shared, story, said):
    text = page(host, "-c", job(host, shared, 32, story))
    assert text.count(said) == 1 and "more like it" in text
    assert ("node1 mlx5_0/1 link_downed +1" in text) == (story != "rail")


def test_a_request_that_is_never_acknowledged_blames_both_ends(host, shared):
    assert culprits(judged(host, job(host, shared, 16, "unanswered"))) == [8, 9]
    assert "a request from rank 8 to rank 9 is never acknowledged" in page(host, shared)


def test_an_idle_job_gets_no_finding(host, shared):
    found = judged(host, job(host, shared, 16, "all-to-all"))
    assert (outcome(found), events(found, "finding")) == ("quiet", [])


def test_a_write_before_the_first_message_makes_nobody_late(host, shared):
    assert events(judged(host, job(host, shared, 4, "steps")), "finding") == []


def test_a_job_that_went_over_tcp(host, shared):
    assert complaints(judged(host, job(host, shared, 16, "tcp"))) == ["rdma-unused"]
    assert "sent 1.00 GiB to other hosts over TCP, and nothing over RDMA" in page(host, shared)
