# SPDX-License-Identifier: MIT
"""Running programs under ibvtrace, and reading what it wrote."""

import json
from collections import Counter

from harness import BUILD

PRELOAD = BUILD / "lib/ibvtrace/preload/libibvtrace.so"
PROGRAMS = BUILD / "tests/tracer/programs"
STANDIN = BUILD / "tests/standin"
# Test programs leave their objects to the end of the process.
LEAKS_ALLOWED = {"LSAN_OPTIONS": "detect_leaks=0"}
ON_STANDIN = {"LD_LIBRARY_PATH": STANDIN} | LEAKS_ALLOWED


class Trace(list):
    """The events of a --json trace."""

    def __init__(self, path):
        with open(path) as lines:
            super().__init__(json.loads(line) for line in lines)
        self.counts = Counter(event["event"] for event in self)

    def named(self, name, **fields):
        return [event for event in self
                if event["event"] == name and fields.items() <= event.items()]

    @property
    def lost(self):
        return sum(event["count"] for event in self.named("lost"))

    @property
    def alarms(self):
        return [f"{event['severity']}[{event['rule']}]: {event['message']}"
                for event in self.named("finding") if event["severity"] != "note"]


def traced(path, *command, options=()):
    return ["ibvtrace", "--json", "-o", path, *options, "--", *command]


def trace(target, directory, *command, options=(), env=LEAKS_ALLOWED, **run_options):
    """Runs a command to its end under ibvtrace; the result has the process as `process`."""
    path = directory / "trace.json"
    process = target.run(traced(path, *command, options=options), env=env, **run_options)
    events = Trace(path)
    events.process = process
    return events
