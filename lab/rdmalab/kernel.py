# SPDX-License-Identifier: MIT
"""Finds the guest's kernel: one of Debian's in the cache, or the user's own image."""

import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from . import apt
from .errors import LabError, note
from .host import cache_directory, cache_lock, output_of

DEFAULT_VERSION = "6.12"


@dataclass(frozen=True)
class Kernel:
    image: Path
    release: str
    # The directory that holds lib/modules/RELEASE; None if the kernel comes without modules.
    root: Path | None

    @property
    def modules(self) -> Path | None:
        return self.root / "lib/modules" / self.release if self.root else None


def is_version(name: str) -> bool:
    return re.fullmatch(r"[0-9]+\.[0-9]+", name) is not None


def find_kernel(name: str) -> Kernel:
    """`name` is a series such as 6.12, or the path of an image."""
    image = _debian_image(name) if is_version(name) else Path(name).resolve()
    release = _release_of(image)
    roots = (root for root in image.parents if (root / "lib/modules" / release).is_dir())
    return Kernel(image, release, next(roots, None))


def _debian_image(version: str) -> Path:
    directory = cache_directory() / version
    if not directory.exists():
        with cache_lock(version, waiting_for=f"fetch Linux {version}"):
            if not directory.exists():
                _fetch(version, directory)
    for image in directory.glob("boot/vmlinuz-*"):
        return image
    raise LabError(f"the cached kernel is damaged: remove {directory}")


def _fetch(version: str, directory: Path) -> None:
    """Make `directory` appear complete or not at all."""
    note(f"first run with Linux {version}: it will be kept in {directory}")
    work = directory.with_name(f"{version}.partial")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    try:
        package = apt.download_kernel(version, work)
        root = work / "root"
        note("unpacking the kernel")
        output_of("dpkg-deb", "--extract", package, root)
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        note("indexing its modules")
        for modules in (root / "lib/modules").iterdir():
            output_of("depmod", "--basedir", root, modules.name)
        root.rename(directory)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _release_of(image: Path) -> str:
    """Read `uname -r` from the setup header (Linux's Documentation/arch/x86/boot.rst)."""
    try:
        with image.open("rb") as file:
            header = file.read(0x10400)
    except OSError as error:
        raise LabError(f"cannot read the kernel image {image}: {error.strerror}") from error
    if len(header) >= 0x210 and header[0x202:0x206] == b"HdrS":
        (offset,) = struct.unpack_from("<H", header, 0x20E)
        match = re.match(rb"[!-~]+", header[0x200 + offset:])
        if match:
            return match[0].decode()
    raise LabError(f"{image} is not an x86 kernel image (vmlinuz or bzImage)")
