# SPDX-License-Identifier: MIT
"""Where the source and the built programs are."""

import json
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMASCOPE_BUILD") or SOURCE / "build").resolve()


def program_directories():
    """Every directory of the build with an executable in it: the commands' before the tests'."""
    found = []
    for directory, subdirectories, names in os.walk(BUILD):
        subdirectories[:] = sorted(name for name in subdirectories
                                   if not name.startswith("meson-") and not name.endswith(".p"))
        if any(os.access(os.path.join(directory, name), os.X_OK) for name in names):
            found.append(directory)
    return sorted(found, key=lambda directory: Path(directory).is_relative_to(BUILD / "tests"))


def build_option(name):
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == name)
