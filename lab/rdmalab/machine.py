# SPDX-License-Identifier: MIT
"""Boots and stops guests."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import qemu, stale_int3
from .client import Client
from .errors import LabError
from .host import program
from .initramfs import write_initramfs
from .kernel import DEFAULT_VERSION, Kernel, find_kernel
from .protocol import Kind

BOOT_SECONDS = 300
CONSOLE_LINES = 40
# Each takes one of the machine's PCI slots.
MAX_SHARES = 16


@dataclass(frozen=True)
class Options:
    kernel: str = DEFAULT_VERSION
    accel: str = "auto"
    hosts: int = 1
    # How far the second guest's clock is ahead, in seconds.
    clock_offset: float = 0
    # Resolved paths of the directories that guests may write to.
    shares: Sequence[Path] = ()


class Guest:
    """A running QEMU. It dies with the thread that created it, and leaves no file behind."""

    def __init__(self, kernel: Kernel, accel: str, own_module: Path | None, shares: Sequence[Path],
                 number: int, link: socket.socket | None) -> None:
        self.kernel = kernel
        self.name = f"lab{number}" if link else "lab"
        self.address = f"192.0.2.{number}"
        self._console = tempfile.TemporaryFile("a+b")
        # Parents first, or they would hide the shares inside them.
        shares = sorted(set(shares))
        settings = {
            "name": self.name,
            "number": str(number),
            "linked": "yes" if link else "",
            "release": kernel.release if kernel.modules else "",
            "python": os.path.realpath(sys.executable),
            "host_uid": str(os.getuid()),
        }

        ours, theirs = socket.socketpair()
        with ours, theirs, open(os.memfd_create("initramfs"), "wb") as initramfs:
            write_initramfs(initramfs, kernel, own_module, settings, shares)
            fds = [initramfs.fileno(), theirs.fileno()]
            command = [*qemu.machine(kernel, accel), "-append", qemu.kernel_line(accel),
                       "-initrd", f"/proc/self/fd/{initramfs.fileno()}",
                       *qemu.agent_port(theirs.fileno()), *qemu.export("root", Path("/"))]
            if kernel.modules:
                command += qemu.export("modules", kernel.modules)
            for index, share in enumerate(shares):
                command += qemu.export(f"share{index:02}", share, writable=True)
            if link:
                command += qemu.link(link.fileno(), number)
                fds.append(link.fileno())
            # In a session of its own, so that Ctrl-C is for the command and not for QEMU.
            self._qemu = subprocess.Popen(command, pass_fds=fds, stdin=subprocess.DEVNULL,
                                          stdout=self._console, stderr=self._console,
                                          start_new_session=True)
            self.client = Client(ours.detach(), lambda: self._explain("stopped"))

    def wait_ready(self) -> None:
        if not self.client.wait_ready(BOOT_SECONDS):
            raise LabError(self._explain(f"did not boot within {BOOT_SECONDS} s"))

    def set_clock(self, offset: float = 0) -> None:
        """Set the guest's wall clock `offset` seconds ahead of the host's."""
        self.client.connection.send(Kind.SET_CLOCK, value=time.time() + offset)

    def console(self) -> str:
        """The last words of QEMU, the kernel and the boot scripts."""
        fd = self._console.fileno()
        size = os.fstat(fd).st_size
        text = os.pread(fd, 65536, max(0, size - 65536)).decode(errors="replace")
        lines = [line for line in text.splitlines() if line]
        # A long backtrace must not push out the reason for it: a panic, or the first oops.
        reasons = [line for line in lines[:-CONSOLE_LINES]
                   if "Kernel panic" in line or " [#1] " in line]
        return "\n".join(reasons + lines[-CONSOLE_LINES:])

    def stop(self) -> None:
        """Nothing is lost: shares are written through, and the rest is thrown away anyhow."""
        self._qemu.kill()
        self._qemu.wait()

    def _explain(self, what: str) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._qemu.wait(1)
        console = self.console()
        return f"the guest {what}" + (f"; its console ends with:\n{console}" if console else "")


@contextlib.contextmanager
def boot(options: Options) -> Iterator[list[Guest]]:
    """Yield `options.hosts` guests that are ready for commands."""
    _check_host()
    kernel = find_kernel(options.kernel)
    accel = qemu.best_accel(kernel) if options.accel == "auto" else options.accel
    own_module = stale_int3.find_module(kernel, accel)
    links = socket.socketpair() if options.hosts == 2 else [None]
    guests: list[Guest] = []
    try:
        for number, link in enumerate(links, 1):
            with link or contextlib.nullcontext():
                guests.append(Guest(kernel, accel, own_module, options.shares, number, link))
        for guest, offset in zip(guests, (0, options.clock_offset)):
            guest.wait_ready()
            guest.set_clock(offset)
        yield guests
    finally:
        for guest in guests:
            guest.stop()


def _check_host() -> None:
    """Find out before the download, and before the guest needs them."""
    if os.uname().machine != "x86_64":
        raise LabError(f"the lab needs an x86-64 host, and this one is {os.uname().machine}")
    for name in ("qemu-system-x86_64", "busybox", "modprobe", "ip", "rdma"):
        program(name)
