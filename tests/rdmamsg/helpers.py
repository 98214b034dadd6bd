# SPDX-License-Identifier: MIT
"""What the librdmamsg tests share."""

import contextlib
import ctypes
import importlib.util
import itertools
import json
import socket
import sys

import pytest

from harness import BUILD, SOURCE

LIBRARY_FOLDER = BUILD / "lib/rdmamsg"
BINDING_FOLDER = SOURCE / "lib/rdmamsg/python"
PYTHON_ENV = {"PYTHONPATH": str(BINDING_FOLDER), "LD_LIBRARY_PATH": str(LIBRARY_FOLDER),
              "PYTHONDONTWRITEBYTECODE": "1"}

_guest_ports = itertools.count(7400)


def import_binding():
    """Under another name, since this directory has its own. It finds a loaded library by soname."""
    ctypes.CDLL(str(LIBRARY_FOLDER / "librdmamsg.so"))
    spec = importlib.util.spec_from_file_location("binding", BINDING_FOLDER / "rdmamsg/__init__.py")
    if spec.name not in sys.modules:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules[spec.name]


@contextlib.contextmanager
def connected(**listener_options):
    """Both ends of a TCP connection in this process."""
    rdmamsg = import_binding()
    tcp = rdmamsg.Transport.TCP
    with rdmamsg.listen("127.0.0.1", 0, transport=tcp, **listener_options) as listener:
        ends = rdmamsg.connect(*listener.getsockname(), transport=tcp), listener.accept()[0]
    try:
        yield ends
    finally:
        for end in ends:
            with contextlib.suppress(ConnectionError):
                end.close()


@contextlib.contextmanager
def raises_errno(code, text=""):
    with pytest.raises(OSError) as failure:
        yield
    assert failure.value.errno == code
    assert text in failure.value.strerror


def guest_port():
    return next(_guest_ports)


def host_port():
    with socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True) as probe:
        return probe.getsockname()[1]


class Checked:
    """A command run under `ibvtrace check`."""

    def __init__(self, lab, shared, command, **arguments):
        self._log = shared / "check.json"
        self.process = lab.start(["ibvtrace", "check", "--error-exitcode", 0, "--json",
                                  "-o", self._log, "--", *command], **arguments)

    def findings(self):
        """Those of any severity, once the command has succeeded with no record lost."""
        self.process.wait(check=True)
        records = [json.loads(line) for line in self._log.read_text().splitlines()]
        assert [record for record in records if record["event"] == "lost"] == []
        # Notes about speed depend on timing, and a large message is registered by design.
        # So does whether a process that a scenario kills is inside a call just then.
        return [(record["rule"], record["message"]) for record in records
                if record["event"] == "finding" and not record["rule"].startswith("slow-")
                and (record["rule"], record["severity"]) != ("died-in-call", "note")]
