# SPDX-License-Identifier: MIT
"""The rdmalab command as a user runs it. Each boot is slow, so each one shows many things."""

import os
import signal

import pytest

from rdmalab.kernel import find_kernel

ODD = "a 'b' \"c\",$d\\ *\né" + os.fsdecode(b"\xff") + "\n"


@pytest.mark.parametrize("arguments, cause", [
    (["--bogus"], "--bogus"),
    (["--kernel"], "expected one argument"),
    (["--kernel", "six"], "neither a version"),
    (["--share", "/no/such/directory"], "not a directory"),
    (["--share", "/"], "of its own"),
    (["--hosts", "3"], "invalid choice"),
    (["--clock-offset", "1"], "needs --hosts 2"),
    (["--hosts", "2", "--clock-offset", "nan"], "not within"),
])
def test_bad_usage(host, arguments, cause):
    result = host.run(["rdmalab", *arguments], check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_help_and_version(host):
    assert "--kernel VERSION" in host.run(["rdmalab", "--help"]).stdout
    assert host.run(["rdmalab", "--version"]).stdout.startswith("rdmalab (rdmascope) ")


def test_a_file_that_is_no_kernel(host):
    result = host.run(["rdmalab", "--kernel", "/etc/passwd", "true"], check=False)
    assert result.returncode == 125
    assert "/etc/passwd is not an x86 kernel image" in result.stderr


@pytest.mark.guest
def test_installed_command_passes_everything_on(host, build, tmp_path):
    host.run(["meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path / "root"])
    (rdmalab,) = (tmp_path / "root").glob("**/bin/rdmalab")
    kernel = find_kernel("6.1")
    directory = tmp_path / ODD
    directory.mkdir()
    script = 'cat; printf "%s|" "$(uname -r)" "$PWD" "$ODD" "$@" > report; echo oops >&2; exit 42'
    every_byte = bytes(range(256)) * 1000

    result = host.run([rdmalab, "--kernel", kernel.image, "--share", ".", "--accel", "tcg",
                       "sh", "-c", script, "sh", ODD, "", "--", "--help"],
                      cwd=directory, env={"ODD": ODD}, input=every_byte, check=False)

    assert (result.returncode, result.stderr) == (42, "oops\n")
    assert result.stdout_bytes == every_byte
    assert os.fsdecode((directory / "report").read_bytes()).split("|") == [
        kernel.release, str(directory), ODD, ODD, "", "--", "--help", ""]


@pytest.mark.guest
def test_interactive_shell_until_the_kernel_crashes(host):
    shell = host.start(["rdmalab"], env={"SHELL": "/bin/sh", "PS1": "prompt>"}, terminal=(30, 100))
    shell.wait_for_output("prompt>")
    shell.write("stty size; sh -c 'echo sleep$((1 + 1)); exec sleep 1000'\r")
    shell.wait_for_output("sleep2")
    assert "30 100" in shell.stdout
    shell.write("\x03")
    shell.wait_for_output("^C")
    shell.write("echo status=$?\r")
    shell.wait_for_output("status=130")

    shell.write("echo c > /proc/sysrq-trigger\r")
    assert shell.wait() == 125
    assert "the guest stopped" in shell.stdout
    assert "Kernel panic" in shell.stdout


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.guest
def test_qemu_never_outlives_rdmalab(host, number):
    rdmalab = host.start(["rdmalab", "--accel", "tcg", "sleep", "1000"])
    find_qemu = f"pgrep -P {rdmalab.pid} qemu"
    host.wait_for(f"{find_qemu} || ! kill -0 {rdmalab.pid}")
    qemu = int(host.run(find_qemu).stdout)
    # Stopped, it cannot notice that it is alone and exit by itself.
    os.kill(qemu, signal.SIGSTOP)

    rdmalab.kill(number)

    assert rdmalab.wait() == -number
    assert "Traceback" not in rdmalab.stderr
    host.wait_for(f"! grep -qs '^State:.[^Z]' /proc/{qemu}/status")
