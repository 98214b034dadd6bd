# SPDX-License-Identifier: MIT
"""`pip install` of the source: builds what this host has the libraries for, as meson would."""

import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import wheel_file


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [tool for tool in ("meson", "ninja") if not shutil.which(tool)]


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        build, staged = Path(scratch, "build"), Path(scratch, "staged")
        subprocess.run(["meson", "setup", build, wheel_file.SOURCE, "--prefix=/rdmascope",
                        "--libdir=lib", "-Dibvtrace=enabled", "-Drdmamsg=enabled",
                        "-Djava=disabled", "-Dcsharp=disabled", "-Dtests=disabled"], check=True)
        subprocess.run(["meson", "install", "-C", build, "--destdir", staged], check=True)
        return wheel_file.write(staged / "rdmascope", f"linux_{platform.machine()}",
                                Path(wheel_directory)).name
