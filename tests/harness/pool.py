# SPDX-License-Identifier: MIT
"""The guests and the agents of a test run: each starts when first needed, and only once."""

import contextlib
import os
import socket
import subprocess
import sys

from rdmalab.client import Client
from rdmalab.errors import LabError
from rdmalab.machine import Options, boot

from .paths import BUILD, SOURCE
from .target import AdapterTarget, GuestTarget, Target

# Far enough apart to show any code that compares the two hosts' timestamps.
CLOCK_OFFSET = 5.0
# Guests get these of the developer's variables, and no others.
KEPT_VARIABLES = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LSAN_OPTIONS")
# A PID namespace hides other tests' processes from tools that look at all of a host's. The shell
# is its init, which reaps orphans.
OWN_PROCESSES = ("unshare", *["--map-current-user"] * bool(os.geteuid()), "--pid", "--fork",
                 "--kill-child", "--mount-proc", "bash", "-c", '"$@"; exit', "init")


@contextlib.contextmanager
def start_agent(wrapper=()):
    """Yield the client of an agent that runs on the host, under the command `wrapper`."""
    ours, theirs = socket.socketpair()
    with theirs:
        agent = subprocess.Popen([*wrapper, sys.executable, "-m", "rdmalab.agent"], stdin=theirs,
                                 cwd=SOURCE / "lab", start_new_session=True)
    with agent, ours:
        try:
            yield Client(os.dup(ours.fileno()), lambda: "the host's agent stopped")
        finally:
            ours.shutdown(socket.SHUT_RDWR)


class Pool:
    def __init__(self, share):
        self.share = share
        self.targets = []
        self._guests = {}
        self._adapters = {}
        self._failures = {}
        self._stack = contextlib.ExitStack()

    def close(self):
        self._stack.close()

    def host(self):
        target = Target("host", self._stack.enter_context(start_agent()), dict(os.environ))
        self.targets.append(target)
        return target

    def adapter(self, model, devices=1, subnets=1, roce=False):
        """The host as `rdmalab --adapter` shows it. All its commands share one set of devices."""
        rdmalab = (BUILD / "lab/rdmalab", "--adapter", model, f"--devices={devices}",
                   f"--subnets={subnets}", *["--roce"] * roce)
        if rdmalab not in self._adapters:
            client = self._stack.enter_context(start_agent([*rdmalab, *OWN_PROCESSES]))
            self._adapters[rdmalab] = AdapterTarget(model, client)
            self.targets.append(self._adapters[rdmalab])
        return self._adapters[rdmalab]

    def guests(self, kernel, hosts=1):
        __tracebackhide__ = True
        options = Options(kernel, hosts=hosts, clock_offset=CLOCK_OFFSET, shares=(self.share,))
        if options not in self._guests:
            self._guests[options] = self._boot(options)
            self.targets += self._guests[options][0]
        return self._guests[options][0]

    def revive(self):
        """Replace guests that a test has crashed or hung, so that only that test fails."""
        for options, (targets, stack) in self._guests.items():
            if not all(target.alive for target in targets):
                stack.close()
                fresh, stack = self._boot(options)
                for target, replacement in zip(targets, fresh):
                    vars(target).update(vars(replacement))
                self._guests[options] = (targets, stack)

    def _boot(self, options):
        __tracebackhide__ = True
        stack = self._stack.enter_context(contextlib.ExitStack())
        if options not in self._failures:
            try:
                guests = stack.enter_context(boot(options))
                return [self._prepare(guest, options.kernel) for guest in guests], stack
            except LabError as error:
                self._failures[options] = str(error)
        raise LabError(f"the lab cannot start: {self._failures[options]}")

    def _prepare(self, guest, kernel):
        env = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
        target = GuestTarget(guest, kernel, env | {"HOME": "/run/home/root", "LANG": "C.UTF-8"})
        # The clone may be in a private home directory, and ordinary users must reach it.
        closed = {each for path in (SOURCE, BUILD, self.share) for each in (path, *path.parents)
                  if not each.stat().st_mode & 0o001}
        target.run(["sh", "-ec", 'mkdir "$HOME"; for f; do chmod o+x "$f"; done', "sh", *closed])
        return target
