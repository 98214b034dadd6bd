# SPDX-License-Identifier: MIT
"""The cases of programs/field*.c: each gets its rule, and its corrected twin gets nothing."""

import pytest

from harness import skip_under_sanitizers
from tracer.helpers import Trace

LIFETIMES = {
    "fork_page": ("fork-hazard", "shares a page with other data"),
    "crash_after_exec": None,
    "wild_attributes": ("died-in-call", "SIGSEGV inside ibv_query_device"),
    "inline_read": ("wr-invalid", "RDMA_READ cannot be inline"),
    "reset_receives": ("recv-missing", "RESET discarded 4 posted receives"),
}
BUFFERS = {
    "cache_madvise": ("mr-stale", "madvise() released"),
    "cache_munmap": ("mr-stale", "munmap() released"),
    "cache_map_fixed": ("mr-stale", "mmap() released"),
    "cache_mremap": ("mr-stale", "mremap() released"),
    "cache_free": ("mr-stale", "free() released"),
    "cache_realloc": ("mr-stale", "realloc() released"),
    "cache_trim": ("mr-stale", "free() released"),
    "cache_trim_in_thread": ("mr-stale", "free() released"),
    "stale_target": ("mr-stale", "the peer's pages"),
    "stale_receive": ("mr-stale", "a receive uses"),
    "harmless_releases": None,
    "send_reuse": ("buffer-changed", "a posted SEND changed"),
    "unsignaled_reuse": ("buffer-changed", "before its completion was polled"),
    "receive_cleared_late": ("buffer-changed", "before any message was sent"),
    "receive_tail_used": ("buffer-changed", "beyond the end of the message"),
    "read_target_written": ("buffer-changed", "an outstanding RDMA_READ"),
    "shared_receive": ("buffer-overlap", "another outstanding receive"),
    "fence": ("buffer-overlap", "is still to fill"),
    "write_overtakes_read": ("buffer-overlap", "is still to read"),
    "harmless_sharing": None,
}
ON_SOFT_ROCE = {
    "old_completion": ("stale-completion", "SUCCESS for wr_id 1"),
    "private_long": ("over-device-limit", "72 bytes of private data, and its message holds 56"),
    "ack_twice": ("object-invalid", "was acknowledged"),
    "reject_leak": ("leak", "4 ids of rejected connections"),
}


def run_cases(target, directory, cases, *options):
    """Traces all the cases and their twins in one run. Returns the findings by their arguments."""
    skip_under_sanitizers("the cases crash on purpose, and rely on glibc's allocator")
    # An orphan passes to ibvtrace, which then learns of the signal that ends it.
    script = 'for name; do (field "$name" &); field "$name" ok || echo "$name"; done'
    run = target.run(["ibvtrace", "--json", "-e", "process", "-o", directory / "trace", *options,
                      "--", "sh", "-c", script, "sh", *cases], timeout=200)
    assert run.stdout == "", "these twins failed"
    events = Trace(directory / "trace")
    return {process["command"].removeprefix("field "): events.named("finding", pid=process["pid"])
            for process in events.named("process")}


def check(found, name, expected):
    def alarms(arguments):
        return [finding for finding in found[arguments] if finding["severity"] != "note"]

    assert alarms(f"{name} ok") == []
    assert [finding["rule"] for finding in alarms(name)] == ([expected[0]] if expected else [])
    for words in expected[1:] if expected else ():
        assert words in str(alarms(name))


@pytest.fixture(scope="module")
def by_default(mlx5, make_shared):
    return run_cases(mlx5, make_shared(), LIFETIMES)


@pytest.fixture(scope="module")
def with_buffers(mlx5, make_shared):
    return run_cases(mlx5, make_shared(), BUFFERS, "--buffers")


@pytest.fixture(scope="module")
def on_soft_roce(lab, make_shared):
    return run_cases(lab, make_shared(), ON_SOFT_ROCE)


@pytest.mark.parametrize("name", LIFETIMES)
def test_by_default(by_default, name):
    check(by_default, name, LIFETIMES[name])


@pytest.mark.parametrize("name", BUFFERS)
def test_with_buffers(with_buffers, name):
    check(with_buffers, name, BUFFERS[name])


@pytest.mark.parametrize("name", ON_SOFT_ROCE)
def test_on_soft_roce(on_soft_roce, name):
    check(on_soft_roce, name, ON_SOFT_ROCE[name])


def test_buffers_on_soft_roce(lab, shared):
    """Its pages are really pinned, and its transfers run beside the program."""
    names = ("cache_free", "cache_munmap", "send_reuse", "harmless_sharing")
    found = run_cases(lab, shared, names, "--buffers")
    for name in names:
        check(found, name, BUFFERS[name])


def test_an_expected_reject_is_a_note_that_names_its_call(on_soft_roce):
    note, = [found for found in on_soft_roce["ack_twice ok"] if found["rule"] == "cm-rejected"]
    assert note["severity"] == "note"
    assert "with rdma_reject()" in str(note) and "ack_twice (field_lifetimes.c:" in str(note)
