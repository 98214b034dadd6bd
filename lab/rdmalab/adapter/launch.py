# SPDX-License-Identifier: MIT
"""Sets up the namespaces of a software adapter, and replaces rdmalab with the command."""

import os
import signal
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from ..errors import EXIT_CANNOT_RUN, EXIT_NOT_FOUND, LabError
from . import namespaces
from .devices import NODE, SYS, Adapters, Device, describe

DEV = Path("/dev")
PRIVATE = DEV / "rdmalab"
# The models' sparse files: see fabric.c and system_calls.c in lab/adapters/core.
SHARED_FILES = {"fabric": 1 << 28, "memory": 1 << 42}
# LD_PRELOAD cannot hold a path with a space or a colon in it, so the model is bound here.
PRELOAD = PRIVATE / "adapter.so"
HOSTS = Path("/etc/hosts")
KEPT_IN_SYS = ("devices/system", "fs", "kernel", "module")


def _replace_sys(adapters: Adapters) -> list[Device]:
    with namespaces.covered(SYS) as original:
        for name in KEPT_IN_SYS:
            namespaces.keep(original / name, SYS / name)
    return describe(adapters)


def _replace_dev(devices: list[Device]) -> None:
    with namespaces.covered(DEV) as original:
        for entry in original.iterdir():
            if entry.name not in ("infiniband", PRIVATE.name, "ptmx", "pts"):
                namespaces.keep(entry, DEV / entry.name)
    namespaces.mount_terminals(DEV)
    for device in devices:
        namespaces.bind(NODE, DEV / "infiniband" / device.uverbs)
    PRIVATE.mkdir()
    for name, size in SHARED_FILES.items():
        (PRIVATE / name).touch()
        (PRIVATE / name).chmod(0o666)
        os.truncate(PRIVATE / name, size)


def _resolve_host_name_to_loopback() -> None:
    """MPI and others connect to the host's name, and loopback is the only network here."""
    ours = PRIVATE / "hosts"
    ours.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n")
    namespaces.bind(ours, HOSTS)


def environment_with_adapter(original: Mapping[str, str]) -> dict[str, str]:
    """The model comes last, so that it lies beneath the user's preloads as a kernel would."""
    env = dict(original)
    env["LD_PRELOAD"] = ":".join(filter(None, (env.get("LD_PRELOAD"), str(PRELOAD))))
    # AddressSanitizer otherwise refuses to start behind another library.
    env["ASAN_OPTIONS"] = ":".join(filter(None, ("verify_asan_link_order=0",
                                                 env.get("ASAN_OPTIONS"))))
    return env


def execute(adapters: Adapters, libraries: Path, argv: list[str]) -> NoReturn:
    library = libraries / f"librdmalab-{adapters.model}.so"
    if not library.exists():
        raise LabError(f"the software adapter is not built: {library} is missing")
    namespaces.enter()
    _replace_dev(_replace_sys(adapters))
    _resolve_host_name_to_loopback()
    namespaces.bind(library, PRELOAD)
    # Python ignores these two, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], argv, environment_with_adapter(os.environ))
    except OSError as error:
        status = EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else EXIT_CANNOT_RUN
        raise LabError(f"cannot run {argv[0]}: {error.strerror}", status) from error
