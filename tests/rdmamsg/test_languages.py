# SPDX-License-Identifier: MIT
"""The echo example of each binding, against those in C."""

import os

import pytest

from harness import BUILD, skip_under_sanitizers
from rdmamsg.helpers import LIBRARY_FOLDER, guest_port, host_port
from rdmamsg.test_examples import serve

BINDINGS = LIBRARY_FOLDER / "bindings"
ENV = {"LD_LIBRARY_PATH": str(LIBRARY_FOLDER), "MONO_PATH": str(BINDINGS)}
CLASS_PATH = f"{BUILD}/examples/echo.jar:{BINDINGS}/rdmamsg.jar:/usr/share/java/jna.jar"
ECHOES = {
    "cpp": ["echo_cpp"],
    "java": ["java", "-Xint", "-XX:+UseSerialGC", "-cp", CLASS_PATH, "Echo"],
    "csharp": ["mono", BUILD / "examples/Echo.exe"],
}

pytestmark = pytest.mark.parametrize("echo", ECHOES.values(), ids=ECHOES)


@pytest.fixture(autouse=True)
def bindings_are_built():
    skip_under_sanitizers("the bindings' runtimes cannot load an instrumented library")


def test_client_over_rdma(lab, echo):
    port = guest_port()
    server = serve(lab, ["echo_server"], port)
    client = lab.run([*echo, lab.address, port, "hello"], env=ENV)
    assert client.stdout == "hello\n" and "using RDMA on rxe0" in client.stderr
    server.wait(check=True)


def test_server_over_rdma(lab, echo):
    port = guest_port()
    server = serve(lab, echo, port, env=ENV)
    data = os.urandom(600_000)
    caller = lab.run(["rdmacat", "-t", "rdma", "-w", 120, lab.address, port], input=data)
    assert caller.stdout_bytes == data
    server.wait(check=True)


def test_a_failure_has_the_reason(host, echo):
    client = host.run([*echo, "127.0.0.1", host_port(), "hello"], env=ENV, check=False)
    assert client.returncode != 0 and "nobody listens on that port" in client.stderr
