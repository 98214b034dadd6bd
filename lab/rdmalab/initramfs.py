# SPDX-License-Identifier: MIT
"""Builds a guest's initramfs: busybox, the first modules, our scripts and the guest's settings."""

import contextlib
import gzip
import lzma
import re
import shlex
import stat
import subprocess
from pathlib import Path
from typing import BinaryIO

from .errors import LabError
from .host import output_of, program
from .kernel import Kernel

PACKAGE = Path(__file__).parent

# Later modules come from the shared directory, through the host's modprobe.
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "dummy", "veth",
                "rdma_rxe", "rdma_ucm", "ib_umad"]
# Soft-RoCE asks the crypto layer for CRC32 by name, so no module depends on this one.
OPTIONAL_MODULES = ["crc32_generic"]


class Archive:
    """A cpio archive in the "newc" format, which the kernel unpacks."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._directories = {""}

    def add(self, name: str, content: bytes) -> None:
        self._add_parent(name)
        self._add_entry(name, stat.S_IFREG | 0o755, content)

    def finish(self) -> None:
        self._add_entry("TRAILER!!!", 0, b"")
        self._file.flush()

    def _add_parent(self, name: str) -> None:
        directory = name.rpartition("/")[0]
        if directory not in self._directories:
            self._add_parent(directory)
            self._directories.add(directory)
            self._add_entry(directory, stat.S_IFDIR | 0o755, b"")

    def _add_entry(self, name: str, mode: int, content: bytes) -> None:
        path = name.encode() + b"\0"
        fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"%08x" * len(fields) % fields + path, content):
            self._file.write(part + bytes(-len(part) % 4))


def _module_files(kernel: Kernel) -> list[Path]:
    """The files of the boot modules, each after those that it needs."""
    if kernel.root is None:
        return []

    def show_depends(names: list[str]) -> list[Path]:
        listing = output_of("modprobe", f"--dirname={kernel.root}", "--config=/dev/null",
                            f"--set-version={kernel.release}", "--show-depends", "--all", *names)
        return [Path(line.removeprefix("insmod ").rstrip())
                for line in listing.splitlines() if line.startswith("insmod ")]

    optional = []
    for name in OPTIONAL_MODULES:
        with contextlib.suppress(LabError):
            optional += show_depends([name])
    try:
        return list(dict.fromkeys(optional + show_depends(BOOT_MODULES)))
    except LabError as error:
        raise LabError(f"Linux {kernel.release} lacks a module: {error}") from error


def write_initramfs(file: BinaryIO, kernel: Kernel, own_module: Path | None,
                    settings: dict[str, str], shares: list[Path]) -> None:
    archive = Archive(file)
    _add_busybox(archive)
    archive.add("init", (PACKAGE / "guest/init").read_bytes())
    modules = ([own_module] if own_module else []) + _module_files(kernel)
    for number, module in enumerate(modules):
        archive.add(f"modules/{number:03}-{module.name.partition('.')[0]}", _unpacked(module))

    # /init copies this directory to /run/rdmalab.
    for script in ("setup", "labsh"):
        archive.add(f"rdmalab/{script}", (PACKAGE / "guest" / script).read_bytes())
    for source in PACKAGE.glob("*.py"):
        archive.add(f"rdmalab/rdmalab/{source.name}", source.read_bytes())
    assignments = "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
    archive.add("rdmalab/settings", assignments.encode(errors="surrogateescape"))
    for number, share in enumerate(shares):
        archive.add(f"shares/share{number:02}", bytes(share))
    archive.finish()


def _unpacked(module: Path) -> bytes:
    content = module.read_bytes()
    match module.suffix:
        case ".xz":
            return lzma.decompress(content)
        case ".gz":
            return gzip.decompress(content)
        case ".zst":
            return subprocess.run([program("zstd"), "--decompress"], input=content,
                                  stdout=subprocess.PIPE).stdout
    return content


def _add_busybox(archive: Archive) -> None:
    """Either build will do: installing the static one would replace the host's own."""
    busybox = program("busybox")
    archive.add("bin/busybox", Path(busybox).read_bytes())
    listing = subprocess.run([program("ldd"), busybox], capture_output=True, text=True).stdout
    for library in re.findall(r"\s/(\S+) \(0x", listing):
        archive.add(library, Path("/", library).read_bytes())
