# SPDX-License-Identifier: MIT
"""The fixtures of the end-to-end tests: see docs/testing.md."""

import os
import re
import tempfile
from pathlib import Path

import pytest

from harness.paths import BUILD, program_directories
from harness.pool import Pool
from rdmalab.host import with_system_path

KERNELS = ("6.12", "6.1")
# For each target, how many processes it had when the test began.
EARLIER_PROCESSES = pytest.StashKey()


def pytest_configure(config):
    config.addinivalue_line("markers", "guest: boots a guest; given to the users of its fixtures")
    if not (BUILD / "build.ninja").exists():
        raise pytest.UsageError(f"{BUILD} is not a build directory: run scripts/test, or set "
                                "RDMASCOPE_BUILD")
    os.environ["PATH"] = ":".join([*program_directories(), with_system_path(os.environ["PATH"])])


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def machine_of(item):
    """Whether a test needs two guests, and the place of its kernel in KERNELS."""
    kernel = parameters(item).get("any_lab", KERNELS[0])
    return "two_hosts" in item.fixturenames, KERNELS.index(kernel)


def uses_guest(item):
    """A parameter may name the fixture, too."""
    names = [*item.fixturenames, *parameters(item).values()]
    return any(fixture in names for fixture in ("lab", "any_lab", "two_hosts"))


def pytest_itemcollected(item):
    if uses_guest(item):
        item.add_marker("guest")
    # The default guest's tests take as long as all others. No guest serves both workers.
    in_default_guest = uses_guest(item) and machine_of(item) == (False, 0)
    item.add_marker(pytest.mark.xdist_group("lab" if in_default_guest else "rest"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run each guest's tests together, and otherwise in the order of their files."""
    items.sort(key=lambda item: (machine_of(item), item.path))


def printable(text):
    return text.encode(errors="backslashreplace").decode()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when != "teardown":
        for target, earlier in item.stash.get(EARLIER_PROCESSES, {}).items():
            if len(target.processes) > earlier:
                report.sections += target.report(skip=earlier)
    if report.failed:
        # A parallel run crashes on a report that holds bytes which are not UTF-8.
        report.sections = [(name, printable(text)) for name, text in report.sections]
        if printable(report.longreprtext) != report.longreprtext:
            report.longrepr = printable(report.longreprtext)


@pytest.fixture(scope="session")
def pool():
    with tempfile.TemporaryDirectory(prefix="rdmascope-", ignore_cleanup_errors=True) as share:
        os.chmod(share, 0o755)
        pool = Pool(Path(share).resolve())
        yield pool
        pool.close()


@pytest.fixture(autouse=True)
def end_processes(request, pool):
    """End what the test starts. Fixtures of wider scope have run by now, and keep theirs."""
    pool.revive()
    earlier = {target: len(target.processes) for target in pool.targets}
    request.node.stash[EARLIER_PROCESSES] = earlier
    yield
    for target in pool.targets:
        target.end_processes(keep=earlier.get(target, 0))


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def host(pool):
    return pool.host()


@pytest.fixture(scope="session")
def adapter(pool):
    """Gives software adapters in other shapes: adapter("mlx5", devices=2, roce=True)."""
    return pool.adapter


@pytest.fixture(scope="session")
def mlx5(adapter):
    return adapter("mlx5")


@pytest.fixture(scope="session")
def efa(adapter):
    return adapter("efa")


@pytest.fixture(scope="session")
def lab(pool):
    return pool.guests(KERNELS[0])[0]


@pytest.fixture(scope="session", params=KERNELS)
def any_lab(request, pool):
    return pool.guests(request.param)[0]


@pytest.fixture(scope="session")
def two_hosts(pool):
    return tuple(pool.guests(KERNELS[0], hosts=2))


@pytest.fixture(scope="session")
def make_shared(pool):
    """Creates directories like `shared`, for fixtures of wider scope."""
    def make(name="shared"):
        prefix = re.sub(r"\W", "_", name, flags=re.ASCII)[:24]
        directory = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=pool.share))
        directory.chmod(0o777)
        return directory

    return make


@pytest.fixture
def shared(request, make_shared):
    return make_shared(request.node.name)
