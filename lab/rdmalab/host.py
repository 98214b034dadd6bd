# SPDX-License-Identifier: MIT
"""What rdmalab needs from the host: some programs and a cache directory."""

import contextlib
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .errors import LabError, note

SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"]

PACKAGE_OF = {
    "apt-cache": "apt",
    "apt-get": "apt",
    "busybox": "busybox",
    "depmod": "kmod",
    "dpkg-deb": "dpkg",
    "gcc": "gcc",
    "ip": "iproute2",
    "ldd": "libc-bin",
    "make": "make",
    "modprobe": "kmod",
    "qemu-system-x86_64": "qemu-system-x86",
    "rdma": "iproute2",
    "setpriv": "util-linux",
    "zstd": "zstd",
}


def with_system_path(path: str) -> str:
    """Complete PATH with the directories that root has and an ordinary user lacks."""
    directories = path.split(":") if path else []
    return ":".join(directories + [each for each in SYSTEM_PATH if each not in directories])


def program(name: str) -> str:
    found = shutil.which(name, path=with_system_path(os.environ.get("PATH", "")))
    if not found:
        raise LabError(f"{name} is not installed (Debian's package is {PACKAGE_OF[name]})")
    return found


def tied_to_us(name: str) -> list[str]:
    """The start of a command line whose process dies with the calling thread, even on SIGKILL."""
    return [program("setpriv"), "--pdeathsig", "KILL", program(name)]


def output_of(name: str, *arguments: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run([*tied_to_us(name), *arguments], cwd=cwd, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, errors="replace",
                            env={**os.environ, "LC_ALL": "C"})
    if result.returncode:
        raise LabError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout


def cache_path() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("RDMALAB_CACHE") or Path(base, "rdmalab")).absolute()


def cache_directory() -> Path:
    directory = cache_path()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LabError(f"cannot create the cache directory {directory}: {error.strerror} "
                       "(RDMALAB_CACHE chooses another)") from error
    return directory


@contextlib.contextmanager
def cache_lock(name: str, waiting_for: str = "") -> Iterator[None]:
    """Keep other runs from making the cache entry `name` at the same time."""
    with open(cache_directory() / f"{name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if waiting_for:
                note(f"waiting for another run to {waiting_for}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
