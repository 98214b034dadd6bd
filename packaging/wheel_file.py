# SPDX-License-Identifier: MIT
"""Packs an installed tree as a wheel: its commands, their libraries, and `import rdmamsg`."""

import base64
import hashlib
import os
import re
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
SUMMARY = "Debugging tools for unmodified RDMA programs"


def version() -> str:
    return str(re.findall(r"version: '(.*)'", (SOURCE / "meson.build").read_text())[0])


def _members(tree: Path) -> Iterator[tuple[str, bytes, int]]:
    """A wheel has no links, so a library goes by the name that the loader asks for."""
    for path in sorted(tree.rglob("*")):
        name = path.relative_to(tree)
        in_package = re.search(r"-packages/(.*)", str(name))
        if not path.is_file() or "wireshark" in name.parts or "pkgconfig" in name.parts:
            continue
        if in_package and path.name == "libdir":
            yield in_package[1], b".\n", 0o644
        elif in_package:
            yield in_package[1], path.read_bytes(), 0o644
        elif not re.fullmatch(r"librdmamsg\.so(\.\d+\..*)?", path.name):
            yield f"rdmascope-{version()}.data/data/{name}", path.read_bytes(), path.stat().st_mode
        # pip may put packages and data in directories that have nothing to do with each other.
        if path.name == "librdmamsg.so.1":
            yield f"rdmamsg/{path.name}", path.read_bytes(), 0o755


def _metadata(tag: str) -> Iterator[tuple[str, bytes, int]]:
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: rdmascope\nVersion: {version()}\n"
                    f"Summary: {SUMMARY}\nLicense: MIT\nRequires-Python: >=3.8\n"
                    "Description-Content-Type: text/markdown\n\n"
                    + (SOURCE / "README.md").read_text(encoding="utf-8"),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: rdmascope\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "LICENSE": (SOURCE / "LICENSE").read_text(encoding="utf-8"),
    }
    for name, text in texts.items():
        yield f"rdmascope-{version()}.dist-info/{name}", text.encode(), 0o644


def write(tree: Path, platform: str, directory: Path) -> Path:
    tag = f"py3-none-{platform}"
    path = directory / f"rdmascope-{version()}-{tag}.whl"
    record_name = f"rdmascope-{version()}.dist-info/RECORD"
    record = ""
    os.makedirs(directory, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content, mode in (*_members(tree), *_metadata(tag)):
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | mode & 0o755) << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record += f"{name},sha256={digest.decode()},{len(content)}\n"
        wheel.writestr(record_name, f"{record}{record_name},,\n")
    return path
