# SPDX-License-Identifier: MIT
"""How rdmalab passes streams, signals and the exit status on."""

import random
import shlex
import signal
import sys

import pytest

from harness import SOURCE

RELAY = ["env", f"PYTHONPATH={SOURCE}/lab:{SOURCE}/tests", sys.executable,
         str(SOURCE / "tests/lab/relay_natively.py")]
relay = shlex.join(RELAY)


def test_megabytes_pass_both_ways_at_once(host):
    data = random.Random(1).randbytes(5_000_000)
    result = host.run([*RELAY, "tee", "/dev/stderr"], input=data)
    assert result.stdout_bytes == data
    assert result.stderr_bytes == data


def test_merged_streams_keep_their_order(host):
    script = "for i in $(seq 200); do echo out $i; echo err $i >&2; done"
    expected = "".join(f"out {i}\nerr {i}\n" for i in range(1, 201))
    assert host.run(f"{relay} sh -c '{script}' 2>&1").stdout == expected


@pytest.mark.parametrize("argv, status, message", [
    (["sh", "-c", "exit 255"], 255, ""),
    (["sh", "-c", "kill -KILL $$"], 137, ""),
    (["no-such-program"], 127, "rdmalab: cannot run no-such-program: No such file or directory\n"),
    (["/etc/passwd"], 126, "rdmalab: cannot run /etc/passwd: Permission denied\n"),
])
def test_exit_status(host, argv, status, message):
    result = host.run([*RELAY, *argv], check=False)
    assert (result.returncode, result.stderr) == (status, message)


def test_endless_input_and_a_closed_reader_end_the_pipeline(host):
    result = host.run(f"yes | {relay} cat | head -n 1; echo ${{PIPESTATUS[@]}}")
    assert (result.stdout, result.stderr) == ("y\n141 141 0\n", "")


def test_lost_output_is_an_error(host):
    result = host.run(f"{relay} echo text > /dev/full", check=False)
    assert result.returncode == 125
    assert "No space left on device" in result.stderr


def test_closed_streams_are_harmless(host):
    assert host.run(f"{relay} sh -c 'cat; echo a >&2; echo b' <&- 2>&-").stdout == "b\n"


def test_a_background_job_does_not_delay_the_exit(host):
    assert host.run([*RELAY, "sh", "-c", "sleep 1000 & echo done"]).stdout == "done\n"


def test_the_command_handles_a_signal(host):
    process = host.start([*RELAY, "sh", "-c", "trap 'exit 7' TERM; echo ready; read line"])
    process.wait_for_output("ready")
    process.kill(signal.SIGTERM)
    assert process.wait() == 7


def test_the_third_interrupt_ends_a_command_that_ignores_them(host):
    script = "trap 'echo got $((n += 1))' INT; echo got 0; while :; do sleep 0.05; done"
    process = host.start([*RELAY, "sh", "-c", script])
    for count in range(3):
        process.wait_for_output(f"got {count}")
        process.kill(signal.SIGINT)
    assert process.wait() == -signal.SIGINT


def test_the_terminal_is_restored_and_stderr_stays_apart(host, tmp_path):
    inner = "stty size; test -t 2 || echo piped >&2"
    result = host.run(f"stty -g; {relay} sh -c '{inner}' 2> {tmp_path}/err; stty -g",
                      terminal=(31, 97))
    before, size, after = result.stdout.splitlines()
    assert (size, after) == ("31 97", before)
    assert (tmp_path / "err").read_text() == "piped\n"
