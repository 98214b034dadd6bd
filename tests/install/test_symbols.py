# SPDX-License-Identifier: MIT
"""What the libraries export. The preload's hooks are checked in tests/tracer/."""

import re

import pytest

from harness import BUILD, SOURCE


def exports(host, library):
    listing = host.run(["nm", "--dynamic", "--defined-only", BUILD / library]).stdout
    return set(re.findall(r" [^A] (\S+)", listing))


def test_librdmamsg_exports_the_kept_list(host):
    """Released symbols stay, at their versions; a new one is added to that list too."""
    kept = (SOURCE / "debian/librdmamsg1.symbols").read_text()
    expected = {f"{name}@@{version}"
                for name, version in re.findall(r"^ (rdmamsg_\w+)@(\S+)", kept, re.MULTILINE)}
    library = f"lib/rdmamsg/{kept.split()[0]}"
    assert exports(host, library) == expected
    assert f"soname: [{kept.split()[0]}]" in host.run(["readelf", "-d", BUILD / library]).stdout


@pytest.mark.parametrize("module, expected", [
    ("libibvtrace-lttng.so", {"ibvtrace_provider"}),
    ("libibvtrace-lttng-clock.so", {"lttng_ust_clock_plugin_init"}),
])
def test_an_lttng_module_exports_only_its_entry(host, module, expected):
    assert exports(host, f"lib/ibvtrace/lttng/{module}") == expected
