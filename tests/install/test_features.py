# SPDX-License-Identifier: MIT
"""Each feature can be turned off alone. These only configure."""

import json

import pytest

from harness import SOURCE

# Part of a path that each feature installs.
INSTALLS = {
    "ibvtrace": "bin/ibvtrace",
    "lttng": "libibvtrace-lttng.so",
    "rdmatop": "bin/rdmatop",
    "rdmadoctor": "bin/rdmadoctor",
    "rdmadump": "bin/rdmadump",
    "rdmamsg": "rdmamsg.h",
    "rdmalab": "bin/rdmalab",
    "man": "/man1/",
}
FEATURES = [*INSTALLS, "ebpf", "tests"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """One for all, since meson then remembers its checks."""
    return tmp_path_factory.mktemp("features")


@pytest.mark.parametrize("off", FEATURES)
def test_a_feature_turned_off_takes_only_its_own_files_along(host, directory, off):
    options = [f"-D{name}={'disabled' if name == off else 'enabled'}" for name in FEATURES]
    again = ["--reconfigure"] if (directory / "build.ninja").exists() else []
    host.run(["meson", "setup", *again, directory, SOURCE, *options])

    paths = json.loads((directory / "meson-info/intro-installed.json").read_text()).values()
    missing = {feature for feature, part in INSTALLS.items()
               if not any(part in path for path in paths)}
    assert missing == ({"ibvtrace", "lttng"} if off == "ibvtrace" else {off} & INSTALLS.keys())
