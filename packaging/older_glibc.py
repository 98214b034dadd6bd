# SPDX-License-Identifier: MIT
"""Lets a Debian 12 binary load with glibc 2.28, where shim.c gives what that lacks."""

import re
import struct
import subprocess
from pathlib import Path

OLDEST = (2, 28)
SHIM = "librdmascope-shim.so"
VERSION_NEEDS = 0x6FFFFFFE
SYMBOL_VERSIONS = 0x6FFFFFFF
UNVERSIONED = 1


def is_too_new(version: str) -> bool:
    numbers = re.fullmatch(r"GLIBC_(\d+)\.(\d+)[.\d]*", version)
    return bool(numbers and (int(numbers[1]), int(numbers[2])) > OLDEST)


def _elf_hash(name: bytes) -> int:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


def _sections(image: bytearray) -> list[tuple[int, ...]]:
    """The type, offset, size and link of each."""
    start, = struct.unpack_from("<Q", image, 0x28)
    size, count = struct.unpack_from("<HH", image, 0x3A)
    return [struct.unpack_from("<4xI16xQQI", image, start + i * size) for i in range(count)]


def _needed_versions(image: bytearray, start: int, strings: int) -> list[tuple[int, str]]:
    """The place and name of each version that is asked of a library."""
    versions = []
    step = None
    while step != 0:
        start += step or 0
        count, at, step = struct.unpack_from("<2xH4xII", image, start)
        for _ in range(count):
            name, following = struct.unpack_from("<8xII", image, start + at)
            text = image[strings + name:image.index(0, strings + name)]
            versions.append((start + at, text.decode()))
            at += following
    return versions


def _drop_new_versions(image: bytearray) -> bool:
    """A symbol that asked for such a version takes any, and the library is asked for an old one."""
    sections = _sections(image)
    by_type = {kind: rest for kind, *rest in sections}
    if VERSION_NEEDS not in by_type:
        return False
    start, _, link = by_type[VERSION_NEEDS]
    strings = sections[link][1]
    needs = _needed_versions(image, start, strings)
    # Each of glibc's libraries has the oldest version of all.
    oldest = min((name for _, name in needs if name.startswith("GLIBC_2")), default="",
                 key=lambda name: [int(number) for number in re.findall(r"\d+", name)]).encode()
    dropped = set()
    for place, name in needs:
        if is_too_new(name):
            dropped.add(struct.unpack_from("<H", image, place + 6)[0])
            struct.pack_into("<I", image, place, _elf_hash(oldest))
            struct.pack_into("<I", image, place + 8, image.index(oldest + b"\0", strings) - strings)
    start, size, _ = by_type[SYMBOL_VERSIONS]
    for place in range(start, start + size, 2):
        if struct.unpack_from("<H", image, place)[0] in dropped:
            struct.pack_into("<H", image, place, UNVERSIONED)
    return bool(dropped)


def adapt(path: Path, patchelf: Path) -> None:
    image = bytearray(path.read_bytes())
    if _drop_new_versions(image):
        path.write_bytes(image)
    if b"__libc_start_main\0" in image:
        subprocess.run([patchelf, "--rename-dynamic-symbols", "/dev/stdin", path], check=True,
                       input=b"__libc_start_main start_main_with_constructors\n")
