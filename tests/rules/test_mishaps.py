# SPDX-License-Identifier: MIT
"""Mistakes on Soft-RoCE beyond those of tests/faults, all made under one `ibvtrace check`."""

import json
import time

import pytest

# The rule, and words that its finding must have.
EXPECTED = {
    "no_device_nodes": ("no-device", "/dev/infiniband"),
    "cq_too_large": ("over-device-limit", "cqe 16777216 is above rxe0's limit"),
    "no_neighbour": ("addr-unreachable", "198.51.100.77"),
    "half_mapped": ("mr-not-mapped", "from byte 4096 on"),
    "string_constant": ("mr-bad-access", "is read-only"),
    "too_many_receives": ("rq-overflow", "the post failed with"),
    "too_many_shared_receives": ("rq-overflow", "srq1"),
    "destroys_null": ("object-invalid", "NULL for its qp"),
    "unicast_group": ("mcast-bad-group", "not a multicast GID"),
    "port_in_use": ("call-failed", "rdma_bind_addr failed with EADDR"),
    "rejected_with_data": ("cm-rejected", "too busy"),
    "writes_past_the_end": ("rkey-bounds", "ends 32 bytes past"),
    "stale_rkey": ("rkey-unknown", "the peer deregistered the region"),
    "swapped_rkey": ("rkey-unknown", "byte-swapped"),
    "short_shared_receive": ("recv-too-small", "64 bytes met a receive of 48"),
    "stranger_refuses": ("wc-error", "which is not in the trace"),
    # These hang.
    "peer_left_in_reset": ("peer-not-ready", "still in RESET"),
    "never_rearms": ("cq-missed-wakeup", "was not armed again"),
    "polls_unarmed_channel": ("cq-missed-wakeup", "the program's own poll"),
    "keeps_async_event": ("event-unacked", "ibv_ack_async_event"),
    "keeps_cm_event": ("event-unacked", "rdma_ack_cm_event"),
    "empty_shared_queue": ("recv-missing", "srq1"),
    "killed_peer": ("peer-gone", "the peer's process"),
    "stranger_has_no_receive": ("stalled", "rnr_retry 7"),
}
HEALTHY = "writes_up_to_the_end"


def whole_lines(text):
    return text.split("\n")[:-1]


def findings_by_mishap(process, output):
    names = {int(pid): name for pid, name in map(str.split, whole_lines(process.stdout))}
    found = {name: [] for name in [*EXPECTED, HEALTHY]}
    for line in whole_lines(output.read_text()):
        record = json.loads(line)
        if record.get("event") == "finding" and record["pid"] in names:
            found[names[record["pid"]]].append(record)
    return found


def alarms(findings):
    return [finding for finding in findings if finding["severity"] != "note"]


def has_run(found):
    """Each mistake has been reported, and the healthy program has left its note on exit."""
    return all(alarms(found[name]) for name in EXPECTED) and found[HEALTHY]


@pytest.fixture(scope="module")
def findings(lab, make_shared):
    """What was found while the hanging programs still hung, and in the end."""
    output = make_shared() / "findings.json"
    output.touch()
    process = lab.start(["ibvtrace", "check", "--json", "-o", output, "--",
                         "mishaps", *EXPECTED, HEALTHY])
    deadline = time.monotonic() + 600
    while not has_run(early := findings_by_mishap(process, output)):
        assert process.returncode is None, process.stderr
        if time.monotonic() > deadline:
            break
        time.sleep(0.2)
    process.close_stdin()
    assert process.wait() == 1, process.stderr
    return early, findings_by_mishap(process, output)


@pytest.mark.parametrize("name", EXPECTED)
def test_mistake_gets_its_rule_and_no_other(findings, name):
    rule, words = EXPECTED[name]
    for found in findings:
        assert [finding["rule"] for finding in alarms(found[name])] == [rule], found[name]
        assert words in json.dumps(alarms(found[name]))


def test_healthy_program_gets_only_notes(findings):
    assert {finding["rule"] for finding in findings[-1][HEALTHY]} == {"leak"}
