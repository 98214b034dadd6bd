# SPDX-License-Identifier: MIT
"""The namespaces and mounts that show a command our /dev, /sys and network, not the host's."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import LabError
from . import network

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_SLAVE = 0x80000

_libc = ctypes.CDLL(None, use_errno=True)


def enter() -> None:
    """Move into new mount and network namespaces, keeping our user and process IDs."""
    if _libc.unshare(CLONE_NEWNS | CLONE_NEWNET):
        _enter_as_ordinary_user()
    _mount("none", Path("/"), "none", MS_REC | MS_SLAVE)
    network.bring_up("lo")


def _enter_as_ordinary_user() -> None:
    """A user namespace grants the right to mount, until the command is executed."""
    user, group = os.geteuid(), os.getegid()
    try:
        if _libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except OSError as error:
        raise LabError(f"cannot create a user namespace: {error.strerror} "
                       "(this host or container forbids them to you)") from error


def _mount(source: str | Path, target: Path, kind: str, flags: int, options: str = "") -> None:
    if _libc.mount(os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags),
                   options.encode()):
        raise LabError(f"cannot mount on {target}: {os.strerror(ctypes.get_errno())}")


def bind(source: Path, target: Path) -> None:
    """Make `source` appear at `target`, which is created if need be."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
    elif not target.exists():
        target.touch()
    _mount(source, target, "none", MS_BIND | MS_REC)


@contextlib.contextmanager
def covered(directory: Path) -> Iterator[Path]:
    """Cover `directory` with an empty one, and yield a path to the original."""
    original = os.open(directory, os.O_PATH | os.O_DIRECTORY)
    try:
        _mount("rdmalab", directory, "tmpfs", 0, "mode=755")
        yield Path(f"/proc/self/fd/{original}")
    finally:
        os.close(original)


def keep(original: Path, target: Path) -> None:
    """Bring an entry of a covered directory back."""
    if original.is_symlink():
        target.symlink_to(original.readlink())
    elif original.exists():
        bind(original, target)


def mount_terminals(dev: Path) -> None:
    """Mount new pseudo-terminals, since the host's /dev/ptmx does not work where it is bound."""
    (dev / "pts").mkdir()
    _mount("devpts", dev / "pts", "devpts", 0, "newinstance,ptmxmode=666")
    (dev / "ptmx").symlink_to("pts/ptmx")
