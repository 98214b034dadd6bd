# SPDX-License-Identifier: MIT
"""Builds the archive and the wheel that run on glibc 2.28: see scripts/build-portable."""

import errno
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import older_glibc
import wheel_file
from debian_packages import Packages
from wheel_file import SOURCE

DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
HOSTS_OWN = re.compile(
    r"ld-linux.*|lib(c|m|dl|pthread|rt|util|resolv|gcc_s|ibverbs|rdmacm)\.so\..*")
AFTER_RDMA_CORE_28 = re.compile(r"IBVERBS_1\.(9|\d\d)|RDMACM_1\.[3-9]")
# Only commands name this directory, and as an RPATH, which their libraries and modules inherit.
# So nothing in it can reach a traced program, and no LD_LIBRARY_PATH can come before it.
CARRIED = Path("lib/rdmascope/carried")


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Build:
    def __init__(self, machine: str, tools: Path, work: Path) -> None:
        self.machine = machine
        self.work = work
        self.tool_prefix = f"{tools}/bin/{machine}-conda-linux-gnu-"
        self.patchelf = tools / "bin/patchelf"
        self.packages = Packages(work, DEBIAN_NAMES[machine])
        self.libraries = self.packages.root / f"usr/lib/{machine}-linux-gnu"
        self.name = f"rdmascope-{wheel_file.version()}-{machine}"
        self.tree = work / "staged" / self.name
        self.carried: list[Path] = []
        headers = self.packages.root / "usr/include"
        self.flags = [f"-isystem{headers}", f"-isystem{headers}/{machine}-linux-gnu",
                      f"-include{SOURCE}/packaging/missing.h"]

    def compile(self, *arguments: str | Path) -> None:
        signals = (each.name for each in signal.Signals if each < signal.SIGRTMIN)
        names = {"ERRNO": errno.errorcode.values(), "SIGNAL": signals}
        run(f"{self.tool_prefix}gcc", "-O2", "-fPIC", "-ffunction-sections", *self.flags,
            *arguments,
            *(f"-D{kind}_NAMES=" + "".join(f"NAMED({name})" for name in each)
              for kind, each in names.items()))

    def build_missing(self) -> Path:
        archive = self.work / "libmissing.a"
        for name in ("missing", "missing_verbs"):
            self.compile("-c", "-fvisibility=hidden", SOURCE / f"packaging/{name}.c", "-o",
                         self.work / f"{name}.o")
            run(f"{self.tool_prefix}ar", "rcs", archive, self.work / f"{name}.o")
        return archive

    def write_cross_file(self) -> Path:
        link_flags = [f"-L{self.libraries}", "-Wl,--allow-shlib-undefined",
                      str(self.build_missing()), "-pthread", "-ldl", "-lrt"]
        path = self.work / "cross.ini"
        path.write_text(f"""
[binaries]
c = '{self.tool_prefix}gcc'
ar = '{self.tool_prefix}ar'
strip = '{self.tool_prefix}strip'
pkgconfig = 'pkg-config'
[properties]
needs_exe_wrapper = true
sys_root = '{self.packages.root}'
pkg_config_libdir = '{self.libraries}/pkgconfig:{self.packages.root}/usr/share/pkgconfig'
[built-in options]
c_args = {[*self.flags, "-DCARRIES_LIBRARIES"]}
c_link_args = {link_flags}
[host_machine]
system = 'linux'
cpu_family = '{self.machine}'
cpu = '{self.machine}'
endian = 'little'
""")
        return path

    def install(self) -> None:
        build = self.work / "build"
        for directory in (build, self.tree.parent):
            shutil.rmtree(directory, ignore_errors=True)
        run("meson", "setup", build, SOURCE, "--cross-file", self.write_cross_file(),
            f"--prefix=/{self.name}", "--libdir=lib", "-Dauto_features=enabled", "-Dtests=disabled",
            "-Drdmalab=disabled", "-Djava=disabled", "-Dcsharp=disabled", "-Db_lundef=false",
            "-Dpython.purelibdir=lib/python3/site-packages")
        subprocess.run(["meson", "install", "-C", build, "--quiet", "--strip", "--destdir",
                        self.tree.parent], check=True)

    def carry(self, file: Path, name: str = "") -> None:
        copy = self.tree / CARRIED / (name or file.name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
        self.carried.append(file)
        if is_elf(copy):
            older_glibc.adapt(copy, self.patchelf)
            self.carry_libraries_of(copy)

    def carry_libraries_of(self, file: Path) -> None:
        for name in run(self.patchelf, "--print-needed", file).split():
            ours = any(self.tree.glob(f"lib/**/{name}"))
            if not ours and not HOSTS_OWN.fullmatch(name):
                self.carry(self.libraries / name)

    def carry_all(self) -> None:
        for file in [path for path in self.tree.rglob("*") if is_elf(path)]:
            self.carry_libraries_of(file)
        self.carry(self.packages.root / "usr/bin/lttng-sessiond")
        self.carry(self.libraries / "lttng/libexec/lttng-consumerd")
        self.carry(self.packages.root / "usr/share/xml/lttng/session.xsd")
        for name in ("ctf", "utils"):
            plugin = f"babeltrace-plugin-{name}.so"
            self.carry(self.libraries / "babeltrace2/plugins" / plugin, f"plugins/{plugin}")
        self.compile("-shared", SOURCE / "packaging/shim.c", SOURCE / "packaging/missing.c",
                     "-Wl,--no-as-needed", "-lpthread", "-ldl", "-lrt", "-s",
                     f"-Wl,-soname,{older_glibc.SHIM}", "-o",
                     self.tree / CARRIED / older_glibc.SHIM)

    def link_commands(self) -> None:
        for file in filter(is_elf, self.tree.rglob("*")):
            run(self.patchelf, "--remove-rpath", file)
            if ".so" in file.name:
                continue
            directories = [CARRIED, Path("lib")] if file.name == "rdmacat" else [CARRIED]
            search = ":".join(f"$ORIGIN/{os.path.relpath(self.tree / directory, file.parent)}"
                              for directory in directories)
            run(self.patchelf, "--force-rpath", "--set-rpath", search, file)
            run(self.patchelf, "--add-needed", older_glibc.SHIM, file)

    def check_versions(self) -> None:
        for file in filter(is_elf, self.tree.rglob("*")):
            needs = run(f"{self.tool_prefix}readelf", "-V", file).partition("Version needs")[2]
            too_new = [name for name in re.findall(r"Name: (\S+)", needs)
                       if older_glibc.is_too_new(name) or AFTER_RDMA_CORE_28.fullmatch(name)]
            if too_new:
                raise SystemExit(f"build-portable: {file} needs {', '.join(too_new)}")

    def add_licences(self) -> None:
        directory = self.tree / "share/doc/rdmascope"
        shutil.copytree(SOURCE / "docs", directory / "docs")
        shutil.copytree("/usr/share/common-licenses", directory / "carried/common-licenses")
        for name in ("LICENSE", "README.md", "CHANGELOG.md"):
            shutil.copy(SOURCE / name, directory)
        lines = [f"The files in {CARRIED} are from these Debian 12 packages.",
                 "Only their symbol versions and search paths were changed.",
                 "'apt-get source NAME=VERSION' gets the source of each.", ""]
        for package, source, version in sorted(set(map(self.packages.origin, self.carried))):
            lines.append(f"{package}: {source}={version}")
            shutil.copy(self.packages.root / f"usr/share/doc/{package}/copyright",
                        directory / f"carried/{package}.copyright")
        (directory / "carried/SOURCES").write_text("\n".join(lines) + "\n")


def build_portable(machine: str, tools: Path, work: Path, dist: Path) -> list[Path]:
    build = Build(machine, tools, work)
    build.install()
    build.carry_all()
    build.link_commands()
    build.check_versions()
    build.add_licences()
    wheel = wheel_file.write(build.tree, f"manylinux_2_28_{machine}", dist)
    archive = dist / f"{build.name}.tar.xz"
    run("tar", "-c", "--use-compress-program=xz -T0 -3", "--owner=0", "--group=0", "-f", archive,
        "-C", build.tree.parent, build.name)
    return [archive, wheel]
