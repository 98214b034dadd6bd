# SPDX-License-Identifier: MIT
"""A command that a test started, and what it has printed."""

import contextlib
import signal
import threading

from rdmalab.errors import LabError

# Only a guard against hangs: an emulated guest on a loaded host is very slow.
TIMEOUT = 180
REPORT_CHARACTERS = 6000


class CommandFailed(AssertionError):
    pass


class Process:
    def __init__(self, client, command, description):
        self.description = description
        self._client = client
        self._output = {1: bytearray(), 2: bytearray()}
        self._remote = client.start(command, lambda fd, data: self._output[fd].extend(data),
                                    TIMEOUT)
        self.pid = self._remote.pid

    def __repr__(self):
        return f"<{self.description}>"

    @property
    def returncode(self):
        """None while it runs; minus the signal's number if one killed it."""
        return self._remote.returncode

    @property
    def stdout_bytes(self):
        return bytes(self._output[1])

    @property
    def stderr_bytes(self):
        return bytes(self._output[2])

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self):
        return self.stderr_bytes.decode(errors="replace")

    def wait(self, timeout=TIMEOUT, check=False):
        """Wait for the exit and return its status."""
        __tracebackhide__ = True
        if not self._client.wait_until(lambda: self.returncode is not None, timeout):
            raise self._failure(f"still running after {timeout} s")
        if check and self.returncode:
            raise self._failure("command failed")
        return self.returncode

    def wait_for_output(self, text, timeout=TIMEOUT):
        """Wait until `text` has appeared on stdout or stderr."""
        __tracebackhide__ = True

        def seen():
            return any(text.encode() in output for output in self._output.values())

        self._client.wait_until(lambda: seen() or self.returncode is not None, timeout)
        if not seen():
            raise self._failure(f"{text!r} was not printed")

    def write(self, data):
        """Send text or bytes to its standard input; blocks while the pipe is full."""
        self._remote.write(data.encode() if isinstance(data, str) else data)

    def close_stdin(self):
        self._remote.close_input()

    def feed(self, data):
        """Send `data` and then the end of input, without waiting for either to be read."""
        def send():
            with contextlib.suppress(LabError):
                self.write(data)
                self.close_stdin()

        if data:
            threading.Thread(target=send, daemon=True).start()
        else:
            self.close_stdin()

    def kill(self, sig=signal.SIGKILL, group=False):
        self._remote.send_signal(sig, group)

    def end(self):
        """Kill it and all that it started. Return False if the agent no longer answers."""
        self._remote.end()
        with contextlib.suppress(LabError):
            return self._client.wait_until(lambda: self._remote.ended, TIMEOUT)
        return False

    def report(self):
        status = "running" if self.returncode is None else f"status {self.returncode}"
        lines = [f"{self.description}  [{status}]"]
        for name, text in (("stdout", self.stdout), ("stderr", self.stderr)):
            if text:
                lines += [f"--- {name}", _shortened(text).rstrip("\n")]
        return "\n".join(lines)

    def _failure(self, what):
        return CommandFailed(f"{what}\n{self.report()}")


def _shortened(text):
    if len(text) <= REPORT_CHARACTERS:
        return text
    half = REPORT_CHARACTERS // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters ...]\n{text[-half:]}"
