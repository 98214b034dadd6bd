# SPDX-License-Identifier: MIT
"""Each family of calls: a program makes them, and says which lines ibvtrace must print."""

import difflib
import re
from collections import defaultdict

import pytest

from harness import SOURCE
from tracer.helpers import LEAKS_ALLOWED

LINE = re.compile(r" *\d+\.\d{6} (?P<thread>\d+(?:/\d+)?) (?P<text>.*?)(?: <[\d.]+ [mun]?s>)?"
                  r"(?: at (?P<function>\S+) \(.*\)| at \S+)?")
SET_UP = {"rig_open", "rig_on", "rig_loop", "rig_connect", "rig_move"}


def families(*programs):
    return [(program, family) for program in programs for family in re.findall(
        r'\{ "(\w+)", \w+ \}', (SOURCE / f"tests/tracer/programs/{program}.c").read_text())]


def outermost_renumbered(lines):
    """librdmacm makes ids and channels of its own, so count only those that the program sees."""
    seen = defaultdict(dict)

    def renumber(name):
        numbers = seen[name[1]]
        return f"{name[1]}{numbers.setdefault(name[2], len(numbers) + 1)}"

    return [re.sub(r"\b(cm_id|cm_channel)(\d+)", renumber, line["text"]) for line in lines
            if "/" not in line["thread"] and re.match(r"(r|umad_)\w+\(", line["text"])]


def compare(target, shared, program, family, select):
    run = target.run(["ibvtrace", "-k", "-o", shared / "trace", "--", program, family],
                     env=LEAKS_ALLOWED)
    lines = filter(None, map(LINE.fullmatch, (shared / "trace").read_text().splitlines()))
    shown = select(line for line in lines if line["function"] not in SET_UP
                   and not line["text"].startswith("+++") and "<waiting for" not in line["text"])
    predicted = run.stdout.splitlines()
    for i, (pattern, text) in enumerate(zip(predicted, shown)):
        if re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text):
            predicted[i] = text
    assert predicted
    if shown != predicted:
        pytest.fail("\n".join(difflib.unified_diff(predicted, shown, "predicted", "shown", n=0,
                                                   lineterm="")))


@pytest.mark.parametrize("program, family",
                         families("predict_control", "predict_data", "predict_extended"))
def test_on_the_standin(host, shared, program, family):
    compare(host, shared, program, family, lambda lines: [line["text"] for line in lines])


@pytest.mark.parametrize("program, family", families("predict_vendors"))
def test_on_an_adapter(adapter, shared, program, family):
    compare(adapter(family), shared, program, family,
            lambda lines: [line["text"] for line in lines])


@pytest.mark.parametrize("program, family", families("predict_cm", "predict_umad"))
def test_on_soft_roce(lab, shared, program, family):
    if program == "predict_umad":
        lab.run("modprobe ib_umad")
    compare(lab, shared, program, family, outermost_renumbered)
