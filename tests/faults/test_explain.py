# SPDX-License-Identifier: MIT
import json
import re

import pytest

from harness import BUILD

# A public interface: users filter and suppress by these.
RELEASED = """
    no-device device-down qp-bad-transition qp-attr-missing qp-attr-forbidden over-device-limit
    addr-no-grh addr-bad-gid addr-unreachable mr-bad-access mr-not-mapped memlock-limit
    post-wrong-state wr-invalid atomic-misaligned lkey-unknown lkey-bounds lkey-access
    freed-in-flight sq-overflow rq-overflow cq-overrun cq-missed-wakeup event-unacked object-busy
    object-invalid leak peer-qpn-mismatch peer-psn-mismatch peer-mtu-mismatch peer-not-ready
    peer-gone peer-qp-access rkey-unknown rkey-bounds rkey-access recv-missing recv-too-small
    ud-grh-room ud-qkey-mismatch ud-over-mtu mcast-bad-group cm-rejected stalled call-failed
    wc-error data-path-bypassed
""".split()


def test_every_rule_is_listed_explained_and_in_the_manual(host):
    listed = host.run("ibvtrace explain").stdout
    rules = {rule["rule"]: rule
             for rule in map(json.loads, host.run("ibvtrace explain --json").stdout.splitlines())}
    manual = (BUILD / "man/ibvtrace-rules.7.filled").read_text().replace("\\_", "_")
    assert set(RELEASED) <= set(rules)
    for name, rule in rules.items():
        assert re.search(rf"^{name} +{rule['severity']} ", listed, re.M)
        assert rule["explanation"] in manual and rule["fix"] in manual


@pytest.mark.parametrize("topic, start", [
    ("rkey-bounds", "error[rkey-bounds]: a read, write or atomic leaves"),
    ("status 12", "completion status 12, IBV_WC_RETRY_EXC_ERR: the peer never"),
    ("0xc", "completion status 12,"),
    ("IBV_WC_REM_ACCESS_ERR", "completion status 10,"),
    ("rnr_retry_exc_err", "completion status 13,"),
    ("reject 8", "CM reject code 8, INVALID_SERVICE_ID"),
    ("vendor 129", "vendor error 129 (0x81) of mlx5: the transport's retries"),
    ("vendor err 249", "vendor error 249 (0xf9) of mlx5: the request was flushed"),
    ("129", "vendor error 129 (0x81) of mlx5"),
    ("0x81", "vendor error 129 (0x81) of mlx5"),
    ("vendor_err=14", "vendor error 14 (0xe) of EFA: the peer has no address handle"),
    ("28", "CM reject code 28, CONSUMER_DEFINED"),
])
def test_topic(host, topic, start):
    assert host.run(f"ibvtrace explain {topic}").stdout.startswith(start)


def test_bare_number_is_explained_both_ways(host):
    text = host.run("ibvtrace explain 8").stdout
    assert "IBV_WC_LOC_ACCESS_ERR" in text and "INVALID_SERVICE_ID" in text


def test_statuses_lead_to_rules_that_exist(host):
    text = host.run("for status in $(seq 0 23); do ibvtrace explain status $status; done").stdout
    leads = set(re.findall(r"^  ([a-z-]+) ", text, re.M))
    assert "peer-gone" in leads and leads <= set(RELEASED)


def test_unknown_topic(host):
    run = host.run("ibvtrace explain status 99", check=False)
    assert run.returncode == 125
    assert "'status 99' is no rule, completion status or CM reject code" in run.stderr


def test_a_vendor_error_is_not_guessed_at(host):
    run = host.run("ibvtrace explain vendor 77", check=False)
    assert run.returncode == 125 and "no public source gives the meaning" in run.stderr
