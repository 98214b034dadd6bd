# SPDX-License-Identifier: MIT
"""The first run's download, against a small apt repository on disk."""

import hashlib
import struct
import sys

import pytest

from harness import SOURCE

RELEASE = "9.9.0-1-amd64"
FIND = "import sys; from rdmalab.kernel import find_kernel; print(find_kernel(sys.argv[1]).modules)"
FIND_MODULE = ("import sys; from rdmalab import kernel, stale_int3; "
               "print(stale_int3.find_module(kernel.find_kernel(sys.argv[1]), 'tcg'))")


def image_header():
    header = bytearray(0x400)
    header[0x202:0x206] = b"HdrS"
    struct.pack_into("<H", header, 0x20E, 0x100)
    return bytes(header[:0x300]) + f"{RELEASE} (nobody) #1\0".encode()


def stanza(name, **fields):
    fields = {"Package": name, "Version": "1", "Architecture": "amd64", "Maintainer": "nobody",
              "Description": "test", **fields}
    return "".join(f"{key}: {value}\n" for key, value in fields.items())


@pytest.fixture
def env(host, tmp_path):
    """An empty cache, and an apt that has never fetched the lists of its unsigned source."""
    name = f"linux-image-{RELEASE}"
    for directory in ("tree/DEBIAN", "tree/boot", f"tree/lib/modules/{RELEASE}", "lists", "none"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "tree/DEBIAN").chmod(0o755)
    (tmp_path / "tree/DEBIAN/control").write_text(stanza(name))
    (tmp_path / f"tree/boot/vmlinuz-{RELEASE}").write_bytes(image_header())
    host.run(["dpkg-deb", "--build", "tree", "kernel.deb"], cwd=tmp_path)
    package = (tmp_path / "kernel.deb").read_bytes()
    (tmp_path / "Packages").write_text(
        stanza(name, Filename="./kernel.deb", Size=len(package),
               SHA256=hashlib.sha256(package).hexdigest())
        + "\n" + stanza("linux-image-amd64", Depends=name, Filename="./meta.deb", Size=1))
    (tmp_path / "sources.list").write_text(f"deb copy:{tmp_path} ./\n")
    (tmp_path / "status").touch()
    (tmp_path / "apt.conf").write_text(f"""
        Dir::Etc::SourceList "{tmp_path}/sources.list";
        Dir::Etc::SourceParts "{tmp_path}/none";
        Dir::Etc::Parts "{tmp_path}/none";
        Dir::State::Lists "{tmp_path}/lists";
        Dir::State::Status "{tmp_path}/status";
        Acquire::AllowInsecureRepositories "true";
        APT::Get::AllowUnauthenticated "true";
        Dir::Cache "{tmp_path}/none";
    """)
    return {"APT_CONFIG": tmp_path / "apt.conf", "RDMALAB_CACHE": tmp_path / "cache",
            "PYTHONPATH": SOURCE / "lab"}


def test_runs_at_the_same_time_download_once(host, env, tmp_path):
    (tmp_path / "cache/9.9.partial/left-by-a-killed-run").mkdir(parents=True)
    runs = [host.start([sys.executable, "-c", FIND, "9.9"], env=env) for _ in range(3)]
    for run in runs:
        run.wait(check=True)

    modules = tmp_path / "cache/9.9/lib/modules" / RELEASE
    assert {run.stdout for run in runs} == {f"{modules}\n"}
    assert (modules / "modules.dep").exists()
    assert sum(run.stderr.count("downloading linux-image") for run in runs) == 1
    assert not list((tmp_path / "lists").iterdir())

    (tmp_path / "kernel.deb").unlink()
    assert host.run([sys.executable, "-c", FIND, "9.9"], env=env).stderr == ""


def test_the_security_archive_need_not_be_among_the_sources(host, env, tmp_path):
    for suite, packages in (("debian/dists/bookworm", stanza("other").encode()),
                            ("debian-security/dists/bookworm-security",
                             (tmp_path / "Packages").read_bytes())):
        index = "main/binary-amd64/Packages"
        (tmp_path / suite / index).parent.mkdir(parents=True)
        (tmp_path / suite / index).write_bytes(packages)
        (tmp_path / suite / "Release").write_text(
            f"Origin: Debian\nSHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} "
            f"{index}\n")
    (tmp_path / "kernel.deb").rename(tmp_path / "debian-security/kernel.deb")
    (tmp_path / "sources.list").write_text(f"deb copy:{tmp_path}/debian bookworm main\n")

    run = host.run([sys.executable, "-c", FIND, "9.9"], env=env)

    assert run.stdout == f"{tmp_path}/cache/9.9/lib/modules/{RELEASE}\n"


def test_a_kernel_without_headers_runs_without_the_module_for_emulation(host, env, tmp_path):
    run = host.run([sys.executable, "-c", FIND_MODULE, "9.9"], env=env)
    assert run.stdout == "None\n"
    assert "going on without stale_int3" in run.stderr
    assert f"no headers for Linux {RELEASE}" in run.stderr

    own = (tmp_path / "cache/9.9").rename(tmp_path / "own")
    run = host.run([sys.executable, "-c", FIND_MODULE, own / f"boot/vmlinuz-{RELEASE}"],
                   env={**env, "RDMALAB_CACHE": "/dev/null/unusable"})
    assert (run.stdout, run.stderr) == ("None\n", "")


def test_a_version_that_apt_does_not_have(host, env):
    result = host.run(["rdmalab", "--kernel", "9.1", "true"], env=env, check=False)
    assert result.returncode == 125
    assert "offer no Debian kernel 9.1" in result.stderr


def test_a_failed_download_leaves_nothing_in_the_cache(host, env, tmp_path):
    (tmp_path / "kernel.deb").write_text("cut short")
    result = host.run(["rdmalab", "--kernel", "9.9", "true"], env=env, check=False)
    assert result.returncode == 125
    assert "Failed to fetch" in result.stderr
    assert [entry.name for entry in (tmp_path / "cache").iterdir()] == ["9.9.lock"]
