# SPDX-License-Identifier: MIT
"""Ways to make RDMA objects, and to read what rdmatop says about them."""

import json
import re
import shlex
import time

from harness import BUILD
from harness.process import TIMEOUT

AS_ADAPTER = ["env", f"LD_PRELOAD={BUILD}/tests/rdmatop/programs/libas_adapter.so",
              "ASAN_OPTIONS=verify_asan_link_order=0"]


def until(probe, describe=lambda: ""):
    """Repeat `probe` until it returns something true, and return that."""
    deadline = time.monotonic() + TIMEOUT
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out\n{describe()}"
        time.sleep(0.03)
    return found


class Holder:
    """A running res_holder; see programs/res_holder.c for its commands."""

    def __init__(self, lab, *commands, device="rxe0", prefix=(), user=None):
        self.process = lab.start([*prefix, "res_holder", device, *commands], user=user)
        self.process.wait_for_output("ready")
        self.pid = self.process.pid
        self._obeyed = 0

    def begin(self, command):
        self.process.write(command + "\n")
        self._obeyed += 1

    def is_idle(self):
        return f"done {self._obeyed}\n" in self.process.stdout

    def obey(self, command):
        self.begin(command)
        self.process.wait_for_output(f"done {self._obeyed}\n")


def sample(lab, *options, user=None, prefix=()):
    return json.loads(lab.run([*prefix, "rdmatop", "--json", "-n", 1, *options], user=user).stdout)


def owner(snapshot, pid):
    (found,) = [entry for entry in snapshot["processes"] if entry["pid"] == pid]
    return found


def moved(samples, rate_of, interval="counters_interval"):
    """What a rate adds up to over all samples but the first."""
    return sum(rate_of(snapshot) * snapshot[interval] for snapshot in samples[1:])


class Watch:
    """A running `rdmatop --json`, which has taken its first sample."""

    def __init__(self, lab, *options, delay=0.1, prefix=(), user=None):
        command = [*prefix, "rdmatop", "--json", "--no-probes", "-d", delay, *options]
        self.process = lab.start(command, user=user)
        self._samples = []
        until(self.samples)

    def samples(self):
        assert self.process.returncode is None, self.process.stderr
        lines = self.process.stdout.split("\n")[len(self._samples):-1]
        self._samples += map(json.loads, lines)
        return self._samples

    def fresh(self):
        """A sample that was begun after this call."""
        wanted = len(self.samples()) + 2
        until(lambda: len(self.samples()) >= wanted)
        return self._samples[-1]

    def when(self, condition):
        """The first new sample for which `condition` holds."""
        start = len(self.samples())
        return until(lambda: next(filter(condition, self.samples()[start:]), None),
                     lambda: self._samples[-1])


def metrics(text):
    """Parses Prometheus's text format strictly, into {name: [(labels, value)]}."""
    label = r'([a-z_]+)="((?:[^"\\\n]|\\[\\"n])*)"'
    families = {}
    assert text.endswith("\n")
    for line in text.split("\n")[:-1]:
        if announced := re.fullmatch(r"# TYPE (\w+) (?:gauge|counter)", line):
            assert announced[1] not in families
            families[announced[1]] = []
        elif not line.startswith("# HELP "):
            series = re.fullmatch(rf"(\w+)\{{((?:{label},?)*)\}} (?P<value>\S+)", line)
            assert series and series[1] == list(families)[-1], line
            labels = {name: re.sub(r"\\(.)", r"\1", value)
                      for name, value in re.findall(label, series[2])}
            assert labels not in [seen for seen, _ in families[series[1]]], line
            families[series[1]].append((labels, float(series["value"])))
    return families


def metric(families, name, **labels):
    """The values of the series that have these labels."""
    wanted = {(key, str(value)) for key, value in labels.items()}
    return [value for have, value in families.get(name, []) if wanted <= set(have.items())]


class Terminal:
    """A shell command in tmux, driven through tmux's control mode."""

    def __init__(self, lab, command, columns=80, rows=24, env=None, user=None):
        self._tmux = lab.start(
            ["tmux", "-L", f"top{time.monotonic_ns()}", "-f", "/dev/null", "-u", "-C",
             "new-session", "-f", "no-output", "-x", columns, "-y", rows, command],
            env={"SHELL": "/bin/sh", **(env or {})}, user=user)
        self._asked = 0
        self.ask("set exit-unattached on")
        self.resize(columns, rows)

    def ask(self, command):
        self._asked += 1
        before = len(self._tmux.stdout)
        self._tmux.write(f"{command}\ndisplay -p answered-{self._asked}.\n")
        self._tmux.wait_for_output(f"answered-{self._asked}.")
        return re.search(r"^%begin \d+ \d+ 1\n(.*?)^%end ", self._tmux.stdout[before:],
                         re.MULTILINE | re.DOTALL)[1]

    def text(self, colours=False):
        return self.ask("capture-pane -p -e -N" if colours else "capture-pane -p")

    def expect(self, pattern):
        """Waits until the screen matches, and returns all of it."""
        matched = []

        def settled():
            """It may be half drawn, so it must stay the same, unless it keeps changing."""
            text = self.text()
            if re.search(pattern, text, re.MULTILINE):
                matched.append(text)
            return len(matched) > 3 or matched[-2:] == [text, text]

        until(settled, self.text)
        return matched[-1]

    def press(self, *keys):
        self.ask(shlex.join(["send-keys", *keys]))

    def mouse(self, button, column, row):
        """Presses a button (0 left, 64 and 65 the wheel) at a place counted from 0."""
        if self.variable("mouse_sgr_flag") == "1":
            press = f"\x1b[<{button};{column + 1};{row + 1}M".encode()
            release = press[:-1] + b"m"
        else:
            press, release = (b"\x1b[M" + bytes([32 + code, 33 + column, 33 + row])
                              for code in (button, 3))
        self.press("-H", *(f"{byte:02x}" for byte in press + (b"" if button else release)))

    def resize(self, columns, rows):
        self.ask(f"refresh-client -C {columns}x{rows}")

    def variable(self, name):
        return self.ask(f"display -p '#{{{name}}}'").strip()
