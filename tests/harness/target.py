# SPDX-License-Identifier: MIT
"""A place where tests run commands: a guest, the host, or the host with a software adapter."""

import os
import shlex

from rdmalab.adapter.launch import environment_with_adapter
from rdmalab.client import Command
from rdmalab.errors import LabError

from .paths import SOURCE
from .process import TIMEOUT, CommandFailed, Process

REPORTED_COMMANDS = 12


class Target:
    def __init__(self, name, client, env):
        self.name = name
        self.client = client
        self.env = env
        self.processes = []
        self._answers = True

    def __repr__(self):
        return f"<{self.name}>"

    @property
    def alive(self):
        return self._answers and not self.client.lost

    def start(self, cmd, user=None, env=None, input=None, cwd=None, terminal=None):
        """Start a shell string or an argument list. Without `input`, its stdin stays open."""
        if isinstance(cmd, str):
            argv, text = ["bash", "-c", cmd], cmd
        else:
            argv = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in cmd]
            text = shlex.join(argv)
        command = Command(argv, self._environment(user, env or {}), str(cwd or SOURCE), user=user,
                          terminal=terminal)
        prompt = f"{user}@{self.name}" if user else self.name
        process = Process(self.client, command, f"{prompt}$ {text}")
        self.processes.append(process)
        if input is not None:
            process.feed(input)
        return process

    def run(self, cmd, user=None, env=None, input=None, timeout=TIMEOUT, check=True, cwd=None,
            terminal=None):
        """Run a command to its end, and fail the test if `check` and its status is not 0."""
        __tracebackhide__ = True
        process = self.start(cmd, user, env, input or b"", cwd, terminal)
        process.wait(timeout, check)
        return process

    def wait_for(self, condition, timeout=TIMEOUT, user=None):
        """Wait until a shell command succeeds."""
        __tracebackhide__ = True
        process = self.start(f"until ({condition}\n); do sleep 0.1; done", user, input=b"")
        try:
            process.wait(timeout, check=True)
        except CommandFailed:
            process.kill(group=True)
            raise

    def wait_for_listener(self, port, timeout=TIMEOUT):
        """Wait until something listens on a TCP or RDMA CM port."""
        __tracebackhide__ = True
        tcp = f"grep -qsE '^ *[0-9]+: [0-9A-F]+:{port:04X} [0-9A-F:]+ 0A ' /proc/net/tcp{{,6}}"
        cm = (f"[[ $(rdma resource show cm_id state LISTEN 2>&1) =~ "
              f"src-addr\\ [^\\ ]*:{port}[[:space:]] ]]")
        self.wait_for(f"{tcp} || {cm}", timeout)

    def end_processes(self, keep=0):
        """End all but the first `keep` processes, and whatever they started."""
        while len(self.processes) > keep:
            process = self.processes.pop()
            self._answers = self.alive and process.end()

    def report(self, skip=0):
        """Titled sections on what went on here, for a test that failed."""
        reports = [process.report() for process in self.processes[skip:][-REPORTED_COMMANDS:]]
        return [(f"commands on {self.name}", "\n\n".join(reports))] if reports else []

    def _environment(self, user, changes):
        env = {name: value for name, value in self.env.items() if not (user and name == "HOME")}
        return {name: str(value) for name, value in (env | changes).items() if value is not None}


class AdapterTarget(Target):
    address = "127.0.0.1"

    def __init__(self, model, client):
        super().__init__(model, client, environment_with_adapter(os.environ))

    def _environment(self, user, changes):
        """A test's own LD_PRELOAD is added to the adapter's."""
        env = super()._environment(user, changes)
        return environment_with_adapter(env) if "LD_PRELOAD" in changes else env


class GuestTarget(Target):
    def __init__(self, guest, version, env):
        super().__init__(guest.name, guest.client, env)
        self.kernel = version
        self.address = guest.address
        self.set_clock = guest.set_clock
        self._guest = guest

    def __repr__(self):
        return f"<{self.name}, Linux {self.kernel}>"

    def report(self, skip=0):
        sections = super().report(skip)
        try:
            log = self.run("cat /proc/uptime; dmesg | tail -n 30", timeout=30).stdout
            uptime, _, messages = log.partition("\n")
            sections.append((f"dmesg on {self.name} at {uptime.split()[0]} s", messages))
        except (LabError, CommandFailed):
            sections.append((f"console of {self.name}", self._guest.console()))
        return sections
