# SPDX-License-Identifier: MIT
import json
import re
import time
from collections import Counter

from harness import BUILD

PATIENCE = 180


def record(where, directory, *command, options=(), **settings):
    return where.run(["ibvtrace", "record", *options, "-o", directory, "--", *command], **settings)


def start_steady(where, directory, options=(), **settings):
    """A recording of `steady`, and that program's pid, once it has made ten writes."""
    process = where.start(["ibvtrace", "record", *options, "-o", directory, "--", "steady"],
                          **settings)
    return process, order(process, "10")[0]


def order(process, line):
    """Has `steady` carry out a line, and returns its pid and its count of writes."""
    seen = len(process.stdout)
    process.write(f"{line}\n")
    pattern = re.compile(rf"^{line}: pid (\d+) made (\d+)\.", re.MULTILINE)
    found = eventually(lambda: pattern.search(process.stdout, seen))
    return int(found[1]), int(found[2])


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Report:
    """`ibvtrace report --json`, run on the host."""

    def __init__(self, host, *arguments):
        run = host.run(["ibvtrace", "report", "--json", *arguments], check=False)
        assert run.returncode in (0, 1), run.stderr
        self.returncode = run.returncode
        self.stderr = run.stderr
        self.lines = [json.loads(line) for line in run.stdout.splitlines()]
        self.counts = Counter(line["event"] for line in self.lines)

    def of(self, event):
        return [line for line in self.lines if line["event"] == event]

    def alarms(self):
        return [line["rule"] for line in self.of("finding") if line["severity"] != "note"]


def await_completions(host, directory, count):
    """Waits for a running recording to hold that many. At first there is no trace to read."""
    command = ["ibvtrace", "report", "--json", "-e", "completion", directory]
    eventually(lambda: host.run(command, check=False).stdout.count('"completion"') == count)


def babeltrace(host, directory):
    """Its lines, and how many there are of each event."""
    run = host.run(["babeltrace2", directory])
    assert run.stderr == ""
    lines = run.stdout_bytes.decode(errors="replace").splitlines()
    return lines, Counter(re.search(r" ibvtrace:(\w+):", line)[1] for line in lines)


def stream_of(directory):
    stream, = directory.rglob("ibvtrace-record_0")
    return stream


def helpers_of(where, marker):
    """Our helpers and LTTng's daemons that have MARKER=`marker`: their pids, oldest first."""
    script = (f"for p in $(grep -lzx MARKER={marker} /proc/[0-9]*/environ | cut -d/ -f3); do "
              "echo $p $(cat /proc/$p/comm); done 2>/dev/null; true")
    found = {}
    lines = where.run(script).stdout.splitlines()
    for pid, name in sorted((int(line.split()[0]), line.split()[-1]) for line in lines):
        if "lttng" in name:
            found.setdefault(name, pid)
    return found


def beside_modules(program, directory):
    """A copy of a test program that finds ibvtrace's modules, as ibvtrace does in the build."""
    for name in ("lib", "tracer"):
        (directory / name).symlink_to(BUILD / name)
    copy = directory / "bin" / program
    copy.parent.mkdir()
    copy.write_bytes((BUILD / "tests/recording/programs" / program).read_bytes())
    copy.chmod(0o755)
    return copy
