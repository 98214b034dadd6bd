# SPDX-License-Identifier: MIT
"""Running ibvtrace report, and reading what it says."""

import json
import struct

from harness import skip_under_sanitizers

OURS = 125


def report(target, *arguments, **options):
    return target.run(["ibvtrace", "report", *arguments], **options)


def lines(target, *arguments, **options):
    """The lines of report --json."""
    output = report(target, "--json", *arguments, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def events(found, name, /, **wanted):
    return [line for line in found
            if line["event"] == name and all(line.get(key) == wanted[key] for key in wanted)]


def complaints(found):
    """The rules of the errors and warnings."""
    return [line["rule"] for line in events(found, "finding") if line["severity"] != "note"]


def start_wreck(target, *steps, **options):
    process = target.start(["ibvtrace", "flight", "wreck", *steps], **options)
    process.wait_for_output("ready")
    return process


def record(target, directory, *command, options=(), **settings):
    target.run(["ibvtrace", "record", *options, "-o", directory, "--", *command], **settings)
    return directory


def gcore(target, directory, pid):
    skip_under_sanitizers("gcore would write the terabytes that ASan reserves")
    target.run(["gcore", "-o", directory / "core", pid])
    return directory / f"core.{pid}"


def core_after(target, directory, *steps):
    process = start_wreck(target, *steps, "idle")
    core = gcore(target, directory, process.pid)
    process.kill()
    return core


def made_core(segment, pieces, signal):
    """The least that is a core file: a thread's status, and a segment in so many mappings."""
    status = struct.pack("<12xH18xI300x", signal, 4242)
    note = struct.pack("<III8s", 5, len(status), 1, b"CORE") + status
    start = 64 + 56 * (1 + pieces)
    size = -(-len(segment) // pieces)
    headers = [(4, 0, start, 0, 0, len(note), 0, 4)]
    for at in range(0, len(segment), size):
        length = len(segment[at:at + size])
        headers.append((1, 6, start + len(note) + at, 0x7000000 + at, 0, length, length, 1))
    return (struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                        len(headers))
            + b"".join(struct.pack("<IIQQQQQQ", *header) for header in headers) + note + segment)
