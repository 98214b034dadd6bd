# SPDX-License-Identifier: MIT
"""Downloads Debian's kernel packages from the host's apt sources, without root."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .errors import LabError, note
from .host import output_of, tied_to_us

# The host's update hooks maintain system caches, which are not ours to touch.
PRIVATE_CONFIG = """\
Dir::State::Lists "{directory}/lists";
Dir::Cache "{directory}/cache";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""

# When root runs apt, its unprivileged download user cannot write to our cache.
OPTIONS = ["-o", "APT::Sandbox::User=root", "-o", "Acquire::Retries=3"]

# Given apt's options, names the packages to download, or none if apt does not know them.
Finder = Callable[[list[str]], list[str]]


def download_kernel(version: str, directory: Path) -> Path:
    """Download the newest kernel of the series `version` into `directory`; return the package."""
    return _obtain(lambda options: _find_kernel(version, options), directory,
                   f"no Debian kernel {version}; the suite bookworm-security has 6.12 and 6.1, "
                   "and --kernel also takes an image")[0]


def download_headers(release: str, directory: Path) -> list[Path]:
    """Download the packages that a module for the kernel `release` is built with."""
    return _obtain(lambda options: _find_headers(release, options), directory,
                   f"no headers for Linux {release}; remove it from the cache to get a newer one")


def _obtain(find: Finder, directory: Path, lack: str) -> list[Path]:
    with contextlib.suppress(LabError):
        if packages := find(OPTIONS):
            return _download(packages, directory, OPTIONS)

    # The system's lists are empty or name a package that is gone, and only root can renew them.
    note("fetching apt's package lists")
    for needed in ("lists/partial", "cache/archives/partial"):
        (directory / needed).mkdir(parents=True)
    config = directory / "apt.conf"
    config.write_text(PRIVATE_CONFIG.format(directory=directory))
    options = [*OPTIONS, "-c", str(config)]
    _update(options)
    if not find(options) and (sources := _security_sources(options)):
        note("looking in Debian 12's security archive")
        (directory / "security.list").write_text(sources)
        options += ["-o", f"Dir::Etc::SourceList={directory}/security.list",
                    "-o", "Dir::Etc::SourceParts=/dev/null"]
        _update(options)
    if packages := find(options):
        return _download(packages, directory, options)
    raise LabError(f"apt's sources offer {lack}")


def _update(options: list[str]) -> None:
    try:
        output_of("apt-get", *options, "--error-on=any", "update")
    except LabError as error:
        # The source that failed may not be the one with the kernel.
        note(str(error))


def _security_sources(options: list[str]) -> str:
    """Only that archive has 6.12, and minimal systems omit it. Mirrors keep it beside the main."""
    mirrors = output_of("apt-get", *options, "indextargets", "--format", "$(REPO_URI)",
                        "Origin: Debian").split()
    bases = {mirror.rstrip("/").removesuffix("-security") for mirror in mirrors}
    return "".join(f"deb {base}-security bookworm-security main\n" for base in sorted(bases))


def _download(packages: list[str], directory: Path, options: list[str]) -> list[Path]:
    note(f"downloading {packages[0]}")
    if sys.stderr.isatty():
        command = [*tied_to_us("apt-get"), *options, "download", *packages]
        if subprocess.call(command, cwd=directory, stdin=subprocess.DEVNULL, stdout=sys.stderr):
            raise LabError(f"could not download {packages[0]}")
    else:
        output_of("apt-get", *options, "download", *packages, cwd=directory)
    return [next(directory.glob(f"{package}_*.deb")) for package in packages]


def _find_kernel(version: str, options: list[str]) -> list[str]:
    for meta_package in (f"linux-image-{version}-amd64", "linux-image-amd64"):
        if images := _depends(meta_package, rf"linux-image-{re.escape(version)}\.", options):
            return images[:1]
    return []


def _find_headers(release: str, options: list[str]) -> list[str]:
    package = f"linux-headers-{release}"
    parts = _depends(package, "linux-(?:headers|kbuild)-", options)
    return [package, *parts] if parts else []


def _depends(package: str, prefix: str, options: list[str]) -> list[str]:
    """The dependencies of `package` whose names start with the pattern `prefix`."""
    try:
        listing = output_of("apt-cache", *options, "depends", package)
    except LabError:
        return []
    return re.findall(rf"Depends: ({prefix}\S+)", listing)
