# SPDX-License-Identifier: MIT
"""The programs of examples/, and what a user of the installed library gets."""

import os
import re

import pytest

from harness import SOURCE
from rdmamsg.helpers import LIBRARY_FOLDER, PYTHON_ENV, guest_port, host_port

ECHO_PY = SOURCE / "examples/echo.py"


@pytest.fixture(params=["host", "lab"])
def place(request):
    """Where to run, an address and a free port there, and the transport that they lead to."""
    target = request.getfixturevalue(request.param)
    if request.param == "host":
        return target, "127.0.0.1", host_port(), "TCP"
    return target, target.address, guest_port(), "RDMA on rxe0"


def serve(target, command, port, **arguments):
    """A listener opens its TCP port last."""
    server = target.start([*command, port], **arguments)
    target.wait_for(f"grep -q ':{port:04X} 0*:0000 0A' /proc/net/tcp6")
    return server


def test_echo(place):
    target, address, port, transport = place
    server = serve(target, ["echo_server"], port)
    client = target.run(["echo_client", address, port, "hello"])
    assert client.stdout == "hello\n" and f"using {transport}" in client.stderr
    server.wait(check=True)


def test_shared_memory(place):
    target, address, port, _ = place
    server = serve(target, ["shared_memory"], port)
    assert target.run(["shared_memory", address, port, "news"]).stdout.endswith(": nothing yet\n")
    server.wait(check=True)
    assert server.stdout.endswith(": news\n")


def test_poll_server(place):
    target, address, port, _ = place
    serve(target, ["poll_server"], port)
    idle = target.start(["rdmacat", address, port])
    idle.wait_for_output("connected")
    data = os.urandom(2_000_000)
    assert target.run(["rdmacat", address, port], input=data).stdout_bytes == data


def test_python_echo(host):
    port = host_port()
    server = serve(host, [ECHO_PY], port, env=PYTHON_ENV)
    assert host.run([ECHO_PY, "127.0.0.1", port, "héllo"], env=PYTHON_ENV).stdout == "héllo\n"
    server.wait(check=True)


def test_the_library_exports_its_header_and_never_prints_or_exits(host):
    symbols = host.run(["nm", "-D", LIBRARY_FOLDER / "librdmamsg.so"]).stdout
    header = re.sub(r"/\*.*?\*/", "", (SOURCE / "lib/rdmamsg/rdmamsg.h").read_text(), flags=re.S)
    assert (set(re.findall(r" T (\w+)@@RDMAMSG_", symbols))
            == set(re.findall(r"\b(rdmamsg_\w+)\(", header)))
    assert not re.search(r" U _*(exit|abort|assert_fail|v?f?printf|f?puts|perror|stderr)\b",
                         symbols)


def test_what_is_installed(host, build, shared):
    host.run(["meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", shared])
    package = next(shared.rglob("rdmamsg.pc"))
    library = next(shared.rglob("librdmamsg.so")).parent
    binding = next(shared.rglob("py.typed")).parent
    env = {"PKG_CONFIG_PATH": str(package.parent), "PKG_CONFIG_SYSROOT_DIR": str(shared),
           "PYTHONPATH": str(binding.parent), "LD_LIBRARY_PATH": str(library)}

    host.run(f"cc -std=c99 -Wall -Wextra -pedantic -Werror -o {shared}/server"
             " examples/echo_server.c $(pkg-config --cflags --libs rdmamsg)", env=env)
    port = host_port()
    server = serve(host, [shared / "server"], port, env=env)
    assert host.run([ECHO_PY, "127.0.0.1", port, "hello"], env=env).stdout == "hello\n"
    server.wait(check=True)

    searched = host.run(["/usr/bin/python3", "-c", "import site; print(site.getsitepackages())"])
    assert f"/{binding.parent.relative_to(shared)}" in searched.stdout
