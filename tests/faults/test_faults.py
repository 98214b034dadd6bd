# SPDX-License-Identifier: MIT
"""The classic mistakes of programs/faults.c, on Soft-RoCE under both kernels."""

import json
import re
from pathlib import Path

import pytest

TABLE = Path(__file__).with_name("expected.tsv").read_text()
EXPECTED = dict(line.split("\t") for line in TABLE.splitlines() if not line.startswith("#"))

# The limit is for those that lose a completion. Any that they are sure of is awaited regardless.
RUN_ALL = """
    printf '%s\\n' "$@" | xargs -P 3 -n 1 sh -c '
        case $0 in
        psn-* | wrong-dest-qpn | sge-past-mr | wrong-lkey | no-recv-forever | cq-overrun | ud-*)
            wait=1500 ;;
        *) wait=100000 ;;
        esac
        FAULTS_WAIT=$wait exec faults "$0" >/dev/null'
"""


def findings_by_scenario(text):
    scenarios = dict(re.findall(r" (\d+) \+\+\+ faults (\S+) \+\+\+", text))
    found = {name: [] for name in scenarios.values()}
    for severity, rule, pid in re.findall(r"^(\w+)\[([a-z-]+)\]: .*\n  pid (\d+) ", text, re.M):
        found[scenarios[pid]].append((severity, rule))
    return found


@pytest.fixture(scope="module")
def traces(any_lab, host, make_shared):
    """One run of all scenarios, as it was printed live and as it reads back.

    Without -v, two scenarios that leave as many objects would share one note.
    """
    directory = make_shared() / "trace"
    live = any_lab.run(["ibvtrace", "record", "--print", "-v", "-o", directory, "--",
                        "bash", "-c", RUN_ALL, "bash", *EXPECTED], check=False, timeout=900)
    stored = host.run(["ibvtrace", "report", "-v", directory])
    return {"live": findings_by_scenario(live.stderr),
            "stored": findings_by_scenario(stored.stdout)}


@pytest.mark.parametrize("scenario", EXPECTED)
def test_scenario_gives_its_rule_and_no_other(traces, scenario):
    rule = EXPECTED[scenario]
    for source, found in traces.items():
        alarms = {found_rule for severity, found_rule in found[scenario] if severity != "note"}
        if rule == "-":
            assert found[scenario] == [], source
        elif rule == "leak":
            assert found[scenario] == [("note", "leak")], source
        else:
            assert alarms == {rule}, source


def test_finding_names_values_places_and_remedy(lab):
    run = lab.run("ibvtrace check faults remote-out-of-range", env={"FAULTS_WAIT": "100000"},
                  check=False)
    assert run.returncode == 1
    assert re.fullmatch(
        r"error\[rkey-bounds\]: RDMA_WRITE ends 32 bytes past the peer's memory region\n"
        r"  pid \d+ \(faults\)  rxe0 qp \d+ \(qp1\)  wr_id 1  "
        r"posted by post_send \(faults.c:\d+\)\n"
        r"  target 0x\w+ \+ 64, rkey (0x\w+)\n"
        r"  region 0x\w+ \+ 8192, rkey \1, registered by register_buf \(faults.c:\d+\)\n"
        r"  result REM_ACCESS_ERR after [\d.]+ .?s\n"
        r"  fix: keep remote_addr \+ length inside the region\n", run.stderr)


@pytest.mark.parametrize("options, status, shown", [
    ("check --error-exitcode 42", 42, True),
    ("check --suppress sq-overflow,leak", 0, False),
    ("-e qp --", 0, True),
])
def test_findings_set_the_exit_status_only_when_asked(lab, options, status, shown):
    # Soft-RoCE forgives this mistake, so the program itself exits with 0.
    run = lab.run(f"ibvtrace {options} faults sq-unsignaled", check=False)
    assert run.returncode == status
    assert ("error[sq-overflow]" in run.stderr) == shown


def test_findings_as_json(lab, shared):
    lab.run(f"ibvtrace check --json -o {shared}/out faults no-grh", check=False)
    header, finding = map(json.loads, (shared / "out").read_text().splitlines())
    assert (header["event"], header["schema"]) == ("header", 1)
    assert (finding["event"], finding["rule"], finding["severity"]) == (
        "finding", "addr-no-grh", "error")
    assert finding["message"].startswith("the address has is_global 0")
    assert finding["call_site"]["function"] == "move"
    assert re.fullmatch(r"\d+\.\d{9}", finding["time"])
