# SPDX-License-Identifier: MIT
"""Builds guest/stale_int3.c, which emulated guests need, for the kernels in the cache."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from . import apt
from .errors import LabError, note
from .host import cache_lock, cache_path, output_of, program
from .kernel import Kernel

SOURCE = Path(__file__).parent / "guest/stale_int3.c"


def find_module(kernel: Kernel, accel: str) -> Path | None:
    """None under KVM, or for a kernel of the user's own. Failure is a note: most runs survive."""
    if accel != "tcg" or not kernel.root or kernel.root.parent.resolve() != cache_path().resolve():
        return None
    revision = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
    module = kernel.root / f"{SOURCE.stem}.{revision}.ko"
    if module.exists():
        return module
    try:
        with cache_lock(kernel.root.name, waiting_for=f"prepare Linux {kernel.release}"):
            if not module.exists():
                _build(kernel.release, module)
    except (LabError, OSError) as error:
        note(f"going on without {SOURCE.stem} (see EMULATION in the manual): {error}")
        return None
    return module


def _build(release: str, module: Path) -> None:
    for name in ("gcc", "make"):
        program(name)
    # Not in the cache, whose path may have characters that make cannot take.
    with tempfile.TemporaryDirectory(prefix="rdmalab-", dir="/tmp") as name:
        work = Path(name)
        for package in apt.download_headers(release, work):
            output_of("dpkg-deb", "--extract", package, work)
        headers = work / f"usr/src/linux-headers-{release}"
        makefile = headers / "Makefile"
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {work}/usr/src/"))

        note(f"building {SOURCE.stem}, a module for emulated guests")
        source = Path(shutil.copy(SOURCE, work))
        (work / "Kbuild").write_text(f"obj-m := {source.stem}.o\n")
        # BTF would need pahole. The headers name Debian 12's gcc, which Debian 13 lacks.
        output_of("make", "-C", headers, f"M={work}", "CC=gcc", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                  "modules")
        partial = module.with_suffix(".partial")
        shutil.copy(source.with_suffix(".ko"), partial)
        partial.rename(module)
