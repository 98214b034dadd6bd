# SPDX-License-Identifier: MIT
import json

import pytest

from rdmadoctor import trees
from rdmadoctor.helpers import Report


@pytest.fixture(scope="module")
def healthy(host, tmp_path_factory):
    report = trees.broadcom(tmp_path_factory.mktemp("tree")).examine(host, NCCL_IB_TC=106)
    return [line for line in report.lines if line["event"] != "finding"]


def lines_of(healthy, name, device=None, **changes):
    def changed(line):
        applies = changes.keys() <= line.keys() and device in (None, line.get("device"))
        return line | {"host": name} | (changes if applies else {})
    return [json.dumps(changed(line)) + "\n" for line in healthy]


def compare(host, directory, reports):
    for index, lines in enumerate(reports):
        (directory / f"{index}.json").write_text("".join(lines))
    return Report(host.run(f"rdmadoctor compare --json {directory}/*.json", check=False))


def test_like_hosts_are_silent_although_their_addresses_differ(host, healthy, tmp_path):
    reports = [lines_of(healthy, f"n{index}", lid=index, netdev=f"e{index}") for index in range(3)]
    assert compare(host, tmp_path, reports).findings == []


@pytest.mark.parametrize("change, says", [
    ({"firmware": "1.2"}, ["firmware of bnxt_re0:1, bnxt_re1:1", "1.2 on odd", "on 3 hosts"]),
    ({"driver": "bnxt_x"}, ["driver of"]),
    ({"device": "bnxt_re2", "rate_gbps": 100}, ["rate of bnxt_re2:1", "100 Gb/s on odd"]),
    ({"device": "bnxt_re2", "netdev_mtu": 1500}, ["MTU of bnxt_re2:1"]),
    ({"device": "bnxt_re0", "gid_index": 5}, ["GID index", "leave NCCL_IB_GID_INDEX"]),
    ({"value": "0"}, ["NCCL_IB_TC", "106 on 3 hosts"]),
    ({"kernel": "5.4.0"}, ["kernel"]),
])
def test_the_odd_host_is_named_once(host, healthy, tmp_path, change, says):
    reports = [lines_of(healthy, "odd", **change), *(lines_of(healthy, name) for name in "abc")]
    report = compare(host, tmp_path, reports)
    report.expect("warning[host-differs]: odd differs from the rest", *says)
    assert [finding["host"] for finding in report.findings] == ["odd"]


@pytest.mark.parametrize("lacks, says", [("NCCL_IB_TC", "(not set) on c"), ("bnxt_re4", "ports")])
def test_a_host_that_lacks_something(host, healthy, tmp_path, lacks, says):
    odd = [line for line in lines_of(healthy, "c") if lacks not in line]
    compare(host, tmp_path, [lines_of(healthy, "a"), lines_of(healthy, "b"), odd]).expect(
        "warning[host-differs]: c differs", says)


def test_of_two_hosts_neither_is_the_odd_one(host, healthy, tmp_path):
    compare(host, tmp_path, [lines_of(healthy, "a"), lines_of(healthy, "b", kernel="5")]).expect(
        "warning[host-differs]: a and b differ: kernel")


def test_errors_and_empty_files_fail(host, healthy, tmp_path):
    down = {"event": "finding", "rule": "device-down", "severity": "error", "message": "x is down"}
    reports = [lines_of([*healthy, down], "a"), lines_of([*healthy, down], "b"), []]
    missing, repeated = compare(host, tmp_path, reports).alarms()
    assert "2.json" in missing and repeated.startswith("error[device-down]: on a and b, x is down")


def test_a_thousand_hosts_mixed_on_standard_input_with_labels(host, healthy):
    reports = [[f"n{index}: {line}".replace("\n", "\r\n") for line in lines_of(
        healthy, f"n{index}", kernel="5" if index == 617 else "6")] for index in range(1000)]
    mixed = "".join(line for lines in zip(*reports) for line in lines)
    text = host.run("rdmadoctor compare -", input="srun: job 7 queued\n" + mixed).stdout
    assert "n617 differs from the rest: kernel" in text and "usual 6 on 999 hosts" in text


@pytest.mark.parametrize("text, says", [
    ("node7: Linux 6.8\n", "is not what 'rdmadoctor --json' prints"),
    ('{"event":"header","host":"a"}\n{"event":"po', "line 2: the JSON is damaged or cut short"),
    ('{"event":"header","host":"a","schema":9}\n', "newer"),
    ('{"a":1}\n', "not from 'rdmadoctor --json'"),
])
def test_bad_input(host, text, says):
    run = host.run("rdmadoctor compare -", input=text, check=False)
    assert run.returncode == 2 and says in run.stderr
