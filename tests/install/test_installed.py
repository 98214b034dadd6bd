# SPDX-License-Identifier: MIT
"""What `meson install` leaves, moved away from its prefix and used without the build."""

import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, build_option

COMMANDS = ["ibvtrace", "rdmacat", "rdmadoctor", "rdmadump", "rdmalab", "rdmarun", "rdmatop"]


class Installation:
    def __init__(self, host, directory):
        self.host = host
        self.directory = directory
        self.prefix = directory / "moved"
        self.libdir = self.prefix / build_option("libdir")
        host.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir",
                  directory / "staged"])
        shutil.move(f"{directory}/staged{build_option('prefix')}", self.prefix)

    def start(self, command, **env):
        env["PATH"] = f"{self.prefix}/bin:/usr/bin:/bin"
        return self.host.start(command, env=env, cwd=self.directory, input="")

    def output(self, command, **env):
        process = self.start(command, **env)
        process.wait(check=True)
        return process.stdout


@pytest.fixture(scope="module")
def installed(host, make_shared):
    return Installation(host, make_shared("installed"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_it_all_lands_under_the_prefix(installed):
    assert [path for path in (installed.directory / "staged").rglob("*") if not path.is_dir()] == []
    assert sorted(path.name for path in (installed.prefix / "bin").iterdir()) == COMMANDS
    links = [path for path in installed.prefix.rglob("*") if path.is_symlink()]
    assert links and all(link.resolve(True).is_relative_to(installed.prefix) for link in links)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_the_packages_version_a_page_and_completion(installed, command):
    version = re.search(r"\((.*?)\)", (SOURCE / "debian/changelog").read_text())[1]
    assert version in installed.output([command, "--version"])
    assert "SYNOPSIS" in installed.output(["man", command], MANPATH=installed.prefix / "share/man")
    assert "--help" in installed.output(f"""
        . /usr/share/bash-completion/bash_completion
        . {installed.prefix}/share/bash-completion/completions/{command}
        COMP_WORDS=({command} --h) COMP_CWORD=1 COMP_LINE='{command} --h'
        COMP_POINT=${{#COMP_LINE}}
        $(complete -p {command} | sed -E 's/.* -F ([^ ]+).*/\\1/') {command} --h {command}
        echo "${{COMPREPLY[@]}}" """).split()


def test_ibvtrace_preloads_its_own_copy(installed):
    preload = installed.output(["ibvtrace", "flight", "printenv", "LD_PRELOAD"]).strip()
    assert Path(preload) == installed.libdir / "rdmascope/libibvtrace.so"


def test_ibvtrace_records_and_reports(installed):
    installed.output(["ibvtrace", "record", "-o", "trace", "ibv_devices"],
                     LD_LIBRARY_PATH=BUILD / "tests/standin")
    assert "ibv_get_device_list" in installed.output("ibvtrace report trace 2>&1")


def test_rdmadump_decodes_and_answers_wireshark(installed):
    capture = SOURCE / "tests/rdmadump/captures/rnr_nak.pcap"
    assert "RNR" in installed.output(["rdmadump", "-r", capture]).upper()
    extcap = installed.libdir / "wireshark/extcap/rdmadump"
    assert installed.output([extcap, "--extcap-interfaces"]).startswith("extcap {version=")


def test_rdmacat_uses_the_installed_library(installed):
    assert str(installed.prefix) in installed.output("ldd $(command -v rdmacat) | grep librdmamsg")
    port = free_port()
    listener = installed.start(["rdmacat", "-l", "127.0.0.1", port], input="")
    installed.host.wait_for_listener(port)
    installed.output(f"echo hello | rdmacat 127.0.0.1 {port}")
    assert (listener.wait(), listener.stdout) == (0, "hello\n")


def test_a_c_program_built_with_pkg_config_talks_to_the_python_binding(installed):
    flags = f"pkg-config --define-variable=prefix={installed.prefix} --cflags --libs rdmamsg"
    installed.output(f"cc -o client {SOURCE}/examples/echo_client.c $({flags})",
                     PKG_CONFIG_PATH=installed.libdir / "pkgconfig")
    [binding] = installed.prefix.rglob("rdmamsg/__init__.py")
    port = free_port()
    server = installed.start(["/usr/bin/python3", SOURCE / "examples/echo.py", port],
                             PYTHONPATH=binding.parents[1])
    installed.host.wait_for_listener(port)
    assert installed.output(["./client", "127.0.0.1", port, "hello"],
                            LD_LIBRARY_PATH=installed.libdir) == "hello\n"
    assert server.wait() == 0


def test_rdmalab_has_its_guests_files(installed):
    def files(directory):
        return {path.relative_to(directory): path.stat().st_mode & 0o100
                for path in directory.rglob("*") if "__pycache__" not in path.parts}

    assert files(installed.prefix / "share/rdmascope/rdmalab") == files(SOURCE / "lab/rdmalab")


def test_each_function_has_a_page(installed):
    header = (installed.prefix / "include/rdmamsg.h").read_text()
    functions = set(re.findall(r"^\w.*\b(rdmamsg_\w+)\(", header, re.MULTILINE))
    assert functions == {page.stem for page in (installed.prefix / "share/man/man3").iterdir()}
