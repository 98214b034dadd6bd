# SPDX-License-Identifier: MIT
"""QEMU's command line, and the choice between KVM and emulation."""

import contextlib
import os
import subprocess
from pathlib import Path

from .errors import note
from .host import cache_directory, cache_lock, tied_to_us
from .kernel import Kernel

# Both ends of most RDMA programs busy-poll.
CPUS = 2
MEMORY = "3G"
KERNEL_LINE = "console=ttyS0 panic=-1 mitigations=off cryptomgr.notests no_timer_check"
FOR_EMULATION = (
    # QEMU reuses translated code only at the same address, which halves a program's start-up.
    "norandmaps",
    # A second emulated CPU is safe only once stale_int3 is loaded, so /init starts it.
    "maxcpus=1",
    # QEMU 7.2's cmpxchg16b can leave an operand in EFLAGS, and an interrupt just after it then
    # crashes the kernel's allocator. This hides it, by its number, from the kernel alone.
    "clearcpuid=141",
)
# KVM needs a second or two. One that takes longer than emulation is of no use either.
BOOT_TEST_SECONDS = 8


def machine(kernel: Kernel, accel: str) -> list[str]:
    """A machine with no devices, not even a network card, that exits when the kernel dies."""
    return [*tied_to_us("qemu-system-x86_64"), "-nodefaults", "-no-user-config", "-no-reboot",
            "-display", "none", "-accel", accel, "-cpu", "max", "-smp", str(CPUS), "-m", MEMORY,
            "-kernel", str(kernel.image), "-serial", "stdio"]


def kernel_line(accel: str) -> str:
    return " ".join([KERNEL_LINE, "quiet", *(FOR_EMULATION if accel == "tcg" else ())])


def export(tag: str, directory: Path, writable: bool = False) -> list[str]:
    path = str(directory).replace(",", ",,")
    readonly = "off" if writable else "on"
    return ["-fsdev", f"local,id={tag},path={path},security_model=none,multidevs=remap,"
                      f"readonly={readonly}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def agent_port(fd: int) -> list[str]:
    return ["-chardev", f"socket,id=agent,fd={fd}", "-device", "virtio-serial-pci",
            "-device", "virtserialport,chardev=agent,nr=1"]


def link(fd: int, number: int) -> list[str]:
    return ["-netdev", f"socket,id=link,fd={fd}",
            "-device", f"virtio-net-pci,netdev=link,mac=02:00:00:00:00:{number:02x},romfile="]


def best_accel(kernel: Kernel) -> str:
    """Nested virtualisation often offers a /dev/kvm that cannot run a guest, so try it out."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    verdict = cache_directory() / "accel"

    def remembered() -> str | None:
        with contextlib.suppress(FileNotFoundError):
            known_boot, _, accel = verdict.read_text().partition(" ")
            if known_boot == boot and accel in ("kvm", "tcg"):
                return accel
        return None

    if accel := remembered():
        return accel
    with cache_lock("accel"):
        if accel := remembered():
            return accel
        note("checking whether KVM works here")
        accel = "kvm" if boots(kernel, "kvm") else "tcg"
        if accel == "tcg":
            note("it does not: guests will be emulated")
        verdict.write_text(f"{boot} {accel}")
        return accel


def boots(kernel: Kernel, accel: str, seconds: float = BOOT_TEST_SECONDS) -> bool:
    """Whether the kernel gets as far as looking for a root file system."""
    try:
        result = subprocess.run([*machine(kernel, accel), "-append", KERNEL_LINE],
                                stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds,
                                start_new_session=True)
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in result.stdout
