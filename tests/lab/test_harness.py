# SPDX-License-Identifier: MIT
"""The harness and scripts/count-results: a failure must never pass for a success."""

import json
import shutil
import sys

import pytest

from harness import SOURCE, CommandFailed


def test_a_failed_command_is_shown_with_its_output(host):
    with pytest.raises(CommandFailed) as failure:
        host.run("echo $((1 + 1)); echo $((2 + 2)) >&2; exit 3")
    assert str(failure.value).endswith("[status 3]\n--- stdout\n2\n--- stderr\n4")


def test_waits_give_up(host):
    with pytest.raises(CommandFailed, match="still running"):
        host.wait_for("false", timeout=0.1)
    with pytest.raises(CommandFailed, match="was not printed"):
        host.start("true").wait_for_output("text")


def test_all_that_a_command_started_is_ended(lab):
    earlier = len(lab.processes)
    # With job control, the job gets a process group of its own.
    pid = int(lab.run("set -m; sleep 1000 & echo $!").stdout)
    lab.end_processes(keep=earlier)
    lab.wait_for(f"! test -e /proc/{pid}")


def test_a_guest_reports_its_kernel_log(lab):
    lab.run("echo seen by the kernel > /dev/kmsg")
    (_, commands), (_, log) = lab.report()
    assert "lab$ echo seen by the kernel" in commands
    assert "] seen by the kernel" in log


def test_a_lab_that_cannot_start_fails_its_tests(host, tmp_path):
    shutil.copy(SOURCE / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text("def test_it(lab): pass\ndef test_more(): pass\n")
    env = {"RDMALAB_CACHE": "/dev/null/cache", "PYTHONPATH": f"{SOURCE}/tests:{SOURCE}/lab"}
    run = host.run([sys.executable, "-m", "pytest", "--junitxml=report.xml"], cwd=tmp_path,
                   env=env, check=False)
    assert "the lab cannot start: cannot create the cache directory" in run.stdout

    (tmp_path / "unit.json").touch()
    count = host.run([SOURCE / "scripts/count-results", "unit.json", 0, "report.xml",
                      run.returncode], cwd=tmp_path, check=False)
    assert (count.returncode, count.stdout) == (1, "1 passed, 1 failed\n")


@pytest.mark.parametrize("result, output, pytest_status, line", [
    ("OK", "100%: Checks: 7, Failures: 0, Errors: 0", 0, "8 passed, 0 failed"),
    ("FAIL", "57%: Checks: 7, Failures: 2, Errors: 1", 0, "5 passed, 3 failed"),
    ("FAIL", "100%: Checks: 7, Failures: 0, Errors: 0", 0, "8 passed, 1 failed"),
    ("TIMEOUT", "", 0, "1 passed, 1 failed"),
    ("OK", "", 2, "2 passed, 1 failed"),
])
def test_counting(host, tmp_path, result, output, pytest_status, line):
    (tmp_path / "unit.json").write_text(json.dumps({"result": result, "stdout": output}))
    (tmp_path / "report.xml").write_text("<testsuite><testcase/></testsuite>")
    count = host.run([SOURCE / "scripts/count-results", "unit.json", int(result != "OK"),
                      "report.xml", pytest_status], cwd=tmp_path, check=False)
    assert count.stdout == line + "\n"
    assert (count.returncode == 0) == line.endswith(" 0 failed")
