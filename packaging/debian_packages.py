# SPDX-License-Identifier: MIT
"""The Debian 12 packages that a portable build uses and carries. Nothing is installed."""

import subprocess
from pathlib import Path

WANTED = """
    libbabeltrace2-dev libbpf-dev libdw-dev libelf-dev libibumad-dev libibverbs-dev libisal-dev
    libjson-c-dev liblttng-ctl-dev liblttng-ust-dev libmicrohttpd-dev libmnl-dev libncurses-dev
    libpcap-dev librdmacm-dev linux-libc-dev lttng-tools zlib1g-dev""".split()
# The compiler's own sysroot has the C library. conda-forge's libgcc is built for that one too.
LEFT_OUT = ("libc6", "libc6-dev", "libc-dev-bin", "libcrypt-dev", "libnsl-dev", "libgcc-s1")


class Packages:
    """All of them for one architecture, unpacked into `root`."""

    def __init__(self, directory: Path, architecture: str) -> None:
        self.root = directory / "root"
        self._owners: dict[str, Path] = {}
        for archive in sorted(self._download(directory / "apt", architecture)):
            if archive.name.split("_")[0] not in LEFT_OUT:
                self._unpack(archive)
        for link in self.root.glob("usr/lib/*/*.so"):
            if link.is_symlink() and link.readlink().is_absolute():
                target = link.readlink().name
                link.unlink()
                link.symlink_to(target)

    @staticmethod
    def _download(state: Path, architecture: str) -> list[Path]:
        for name in ("lists/partial", "archives/partial"):
            (state / name).mkdir(parents=True, exist_ok=True)
        settings = {"APT::Architecture": architecture, "APT::Architectures": architecture,
                    "Dir::State::Lists": state / "lists", "Dir::State::status": "/dev/null",
                    "Dir::Cache": state, "Debug::NoLocking": "true", "APT::Sandbox::User": "root",
                    "Acquire::Retries": 3}
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "autoclean"], check=True)
        subprocess.run([*apt, "install", "--download-only", "--no-install-recommends",
                        "--target-release=bookworm*", *WANTED], check=True)
        return list(state.glob("archives/*.deb"))

    def _unpack(self, archive: Path) -> None:
        self.root.mkdir(exist_ok=True)
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", archive])
        names = subprocess.check_output(["tar", "-xv", "--transform=s,^./lib/,./usr/lib/,S", "-C",
                                         self.root], input=files)
        self._owners |= {Path(name).name: archive for name in names.decode().splitlines()}

    def origin(self, file: Path) -> tuple[str, str, str]:
        """The package that a file came from, its source package, and that one's version."""
        fields = subprocess.check_output(
            ["dpkg-deb", "--show", "--showformat=${Package} ${source:Package} ${source:Version}",
             self._owners[file.name]], text=True)
        package, source, version = fields.split()
        return package, source, version
