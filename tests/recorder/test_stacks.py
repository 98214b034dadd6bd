# SPDX-License-Identifier: MIT
"""A failure inside a library names the line of the user's own code."""

import os
import re
import sys

import pytest

from harness import BUILD, SOURCE, skip_under_sanitizers
from recording.helpers import Report, eventually
from tracer.helpers import LEAKS_ALLOWED, trace

PROGRAMS = SOURCE / "tests/recorder/programs"
# Newer interpreters are read in another way. .ci/run provides them.
PYTHONS = [sys.executable, *filter(None, os.environ.get("RDMASCOPE_PYTHONS", "").split(":"))]


def line_of(file, text):
    lines = (PROGRAMS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def frames(finding):
    site = finding["call_site"]
    return [(frame["function"], frame["line"]) for frame in [site, *site.get("callers", [])]]


OWN = [("set_up", line_of("wrapped.c", "int refused")),
       ("main", line_of("wrapped.c", "set_up(argc"))]
REGISTRATION = [("register_inside", line_of("wrapper.c", "ibv_reg_mr")),
                ("wrapper_register_wrongly", line_of("wrapper.c", "return register_inside"))]


@pytest.mark.parametrize("mistake, inner", [
    ("register", REGISTRATION),
    ("post", [("wrapper_post_wrongly", line_of("wrapper.c", "ibv_post_send"))])])
def test_the_stack_reaches_main(mlx5, shared, mistake, inner):
    finding = trace(mlx5, shared, "wrapped", mistake, check=False).named("finding")[0]
    assert frames(finding) == inner + OWN


def test_text_names_both_ends(mlx5):
    text = mlx5.run(["ibvtrace", "check", "wrapped", "register"], env=LEAKS_ALLOWED,
                    check=False).stderr
    assert re.search(r"by register_inside \(wrapper.c:\d+\) from set_up \(wrapped.c:\d+\)\n"
                     r"  stack: wrapper_register_wrongly .* < set_up .* < main [^<\n]*\n", text)


def test_recordings_and_snapshots_have_it_too(mlx5, host, shared):
    process = mlx5.start(["ibvtrace", "record", "-o", shared / "trace", "wrapped", "register"],
                         env=LEAKS_ALLOWED)
    process.wait_for_output("refused")
    mlx5.run(["ibvtrace", "snapshot", "-o", shared / "snapshot", "--all"])
    process.close_stdin()
    process.wait()
    for source in ("trace", "snapshot"):
        assert frames(Report(host, shared / source).of("finding")[0]) == REGISTRATION + OWN


def test_a_stack_that_ends_in_rubbish_does_no_harm(mlx5, shared):
    skip_under_sanitizers("they do not follow a change of stacks")
    events = trace(mlx5, shared, "wrapped", "coroutine", check=False)
    assert (events.process.returncode, events.process.stdout) == (1, "refused 1\n")
    assert [name for name, _ in frames(events.named("finding")[0])][-2:] == ["set_up", "coroutine"]


def test_the_healthy_data_path_has_no_stack(mlx5, shared):
    events = trace(mlx5, shared, "confined", "traffic", options=["-k"])
    assert "callers" in events.named("ibv_create_qp")[0]["call_site"]
    assert not any("callers" in event["call_site"]
                   for event in events.named("ibv_post_send") + events.named("completion"))


@pytest.mark.parametrize("python", PYTHONS)
def test_a_python_program_gets_its_file_and_line(mlx5, shared, python):
    skip_under_sanitizers("the interpreter lacks their runtime")
    script = shared / "train.py"
    script.write_text("import ctypes, sys\n"
                      "def prepare():\n"
                      "    ctypes.CDLL(sys.argv[1]).wrapper_register_wrongly()\n"
                      "prepare()\n")
    library = BUILD / "tests/recorder/programs/libwrapper.so"
    finding = trace(mlx5, shared, python, script, library).named("finding")[0]
    assert frames(finding)[:2] == REGISTRATION
    assert frames(finding)[-2:] == [("prepare", 3), ("<module>", 4)]
    assert finding["call_site"]["callers"][-1]["file"] == str(script)


@pytest.mark.parametrize("python", PYTHONS)
def test_a_daemon_thread_may_call_while_python_shuts_down(mlx5, shared, python):
    """The interpreter has freed that thread's state by then, and -X dev overwrites it."""
    skip_under_sanitizers("the interpreter lacks their runtime")
    script = shared / "daemon.py"
    script.write_text("import ctypes, os, sys, threading\n"
                      "calling, go = os.pipe(), os.pipe()\n"
                      "later = ctypes.CDLL(sys.argv[1]).wrapper_call_later\n"
                      "threading.Thread(target=later, args=(calling[1], go[0]), "
                      "daemon=True).start()\n"
                      "os.read(calling[0], 1)\n"
                      "class Last:\n"
                      "    def __del__(self, write=os.write, read=os.read, go=go[1], "
                      "done=calling[0]):\n"
                      "        write(go, b'x')\n"
                      "        read(done, 1)\n"
                      "last = Last()\n")
    library = BUILD / "tests/recorder/programs/libwrapper.so"
    events = trace(mlx5, shared, python, "-X", "dev", script, library)
    assert events.counts["ibv_alloc_pd"] == 1


@pytest.mark.parametrize("python", PYTHONS)
def test_python_frames_from_outside_are_those_of_its_own_traceback(host, shared, python):
    """Long gaps, long lines and loops give each kind of entry in a table of lines."""
    script = shared / "tr\u00e4in.py"
    script.write_text(
        "import os, sys, threading, traceback\n"
        "def tell():\n"
        "    stack = traceback.extract_stack(sys._getframe(1))\n"
        "    frames = ' '.join(f'{frame.name}:{frame.lineno}' for frame in reversed(stack))\n"
        "    os.write(1, f'{threading.get_native_id()} {frames}\\n'.encode())\n"
        "def batches():\n"
        "    for size in range(3):\n"
        + "        size += 1\n" * 200 + "\n" * 400 +
        "        if size > 201:\n"
        "            yield tell() or os.read(\n"
        "                0,\n"
        "                1)\n"
        "def step():\n"
        "    return sum(1 for batch in batches())\n"
        "threading.Thread(target=step).start()\n"
        "step()\n")
    process = host.start([python, script])
    eventually(lambda: process.stdout.count("\n") == 2)
    told = dict(line.split(" ", 1) for line in process.stdout.splitlines())
    for thread in told:
        host.wait_for(f"grep -q '^0 ' /proc/{thread}/syscall")
    text = host.run(["ibvtrace", "report", "-p", process.pid]).stdout
    seen = {thread: " ".join(map(":".join, re.findall(r"(\S+) \(\S+\.py:(\d+)\)", lines)))
            for thread, lines in re.findall(r"thread (\d+).*\n((?:      .*\n)*)", text)}
    assert seen == told
    assert "<module> (tr\\\\u00e4in.py:" in text and "PyEval" not in text
    process.close_stdin()
