# SPDX-License-Identifier: MIT
"""The screen, in tmux: keys are pressed, and what a user would see is read back."""

import re

import pytest

from rdmatop.helpers import Holder, Terminal, until

WHEEL_UP, WHEEL_DOWN = 64, 65
RDMATOP = "exec rdmatop --no-probes -d 0.2"


def pids_on(screen):
    return [int(pid) for pid in re.findall(r"^ *(\d+) (?:root|lab) ", screen, re.MULTILINE)]


def place_of(screen, text):
    row, line = next((row, line) for row, line in enumerate(screen.split("\n")) if text in line)
    return line.index(text), row


def test_sort_search_pause_and_help_at_80_by_24(lab):
    small = Holder(lab, "mrs 1 4096", "name small")
    large = Holder(lab, "mrs 2 1048576", "name large")
    terminal = Terminal(lab, RDMATOP, user="lab")
    screen = terminal.expect(r"2 processes[\s\S]*\[ib_core\][\s\S]*q Quit")
    assert re.search(r"rxe0/1 ACTIVE +\S+Gb/s lab0 +errors \d", screen)
    assert pids_on(screen) == [small.pid, large.pid]

    terminal.press("M")
    assert pids_on(terminal.expect("REG▼")) == [large.pid, small.pid]
    terminal.press("r")
    assert pids_on(terminal.expect("REG▲")) == [small.pid, large.pid]
    terminal.press("C-Up", "M-F12", ">")
    terminal.expect("LIMIT▼")

    terminal.press("/", "LARGx", "BSpace", "Enter")
    assert pids_on(terminal.expect("Search: LARG  1 of 3")) == [large.pid]
    terminal.press("Escape")
    terminal.expect("small")

    terminal.press("Space")
    frozen = terminal.expect(r"PAUSED[\s\S]*Space Resume  \? Help  q Quit")
    small.obey("mrs 7 4096")
    lab.run("rdmatop --no-probes -b -n 3 -d 0.2")
    assert terminal.text() == frozen
    terminal.press("Space")
    terminal.expect(r"\+7MR .* small")

    terminal.press("?")
    terminal.expect(r"unknown, which is not zero[\s\S]*oldest outstanding send")
    terminal.press("x")
    terminal.expect(r"\[Processes 3\]")


def test_open_a_process(lab):
    server = lab.start("rping -s -a 192.0.2.1 -p 7178 -P")
    lab.wait_for_listener(7178)
    client = lab.start("nice -n 19 rping -c -a 192.0.2.1 -p 7178")
    terminal = Terminal(lab, RDMATOP)
    terminal.expect("2 processes")

    terminal.press("Down", "Enter")
    screen = terminal.expect(rf"RC +RTS .* [1-9][\d.k]* .* 192.0.2.1:7178 +{server.pid} rping")
    assert f"{client.pid} rping" in screen and "SQ-PSN" in screen
    terminal.press("Tab")
    terminal.expect(r"\[MRs 4\][\s\S]* 64 +0x")
    terminal.press("Tab")
    terminal.expect(r"\[CQs 1\]")

    client.kill()
    terminal.expect(f"{client.pid} rping +has exited")
    terminal.press("Left", "Home", "Enter", "4")
    terminal.expect(r"\[Listeners 1\][\s\S]* LISTEN +TCP +192.0.2.1:7178")


def test_scroll_mouse_and_resize(lab):
    Holder(lab, "qps 200")
    terminal = Terminal(lab, RDMATOP)
    screen = terminal.expect("res_holder")
    assert "CGROUP" not in next(line for line in screen.split("\n") if "COMMAND" in line)

    terminal.mouse(0, *place_of(screen, "res_holder"))
    terminal.mouse(0, *place_of(screen, "res_holder"))
    terminal.expect(" 1/200")
    terminal.mouse(WHEEL_DOWN, 10, 15)
    terminal.mouse(WHEEL_DOWN, 10, 15)
    terminal.expect(" 7/200")
    terminal.mouse(WHEEL_UP, 10, 15)
    terminal.expect(" 4/200")
    terminal.press("End", "Up")
    screen = terminal.expect(" 199/200")
    terminal.mouse(0, *place_of(screen, "LQPN"))
    terminal.expect("LQPN▼")

    for columns, rows in [(20, 5), (2, 2), (40, 10)]:
        terminal.resize(columns, rows)
        terminal.expect(r"\Ard")
    terminal.press("Left")
    terminal.resize(150, 50)
    screen = terminal.expect(r"CGROUP +COMMAND[\s\S]*q Quit")
    assert "q Quit" in screen.split("\n")[49]


def test_moving_counters_stand_out_without_colour_or_utf8(lab):
    holder = Holder(lab, "pair", "name \x1b[31mé")
    terminal = Terminal(lab, RDMATOP + " --device rxe0", 120,
                        env={"LANG": "C", "NO_COLOR": "1"})
    assert "!" not in terminal.expect(r"retrans \d")
    holder.obey("stall 1")
    terminal.expect(r"retrans \S+! .*rcvd_rnr_err")
    terminal.expect(r"TX .* pkt/s +- B/s .*#.* peak")
    screen = terminal.text(colours=True)
    assert screen.isascii() and r"\x1b[31m?" in screen
    assert not re.search(r"\x1b\[[34][0-8]m", screen)

    terminal.press("3", "/", "rcvd_rnr")
    terminal.expect(r"retransmission +[1-9]\d* .* rcvd_rnr_err")


def test_keys_answer_during_a_slow_sample(lab):
    """Opening a FIFO that stands in for the process's command line holds the sample for ever."""
    holder = Holder(lab, "open")
    stall = f"mount --bind /tmp/stall /proc/{holder.pid}/cmdline && rdmatop; echo status $?; read x"
    terminal = Terminal(lab, f"rm -f /tmp/stall; mkfifo /tmp/stall; unshare -m sh -c '{stall}'")
    terminal.expect("Taking the first sample")
    terminal.press("?")
    terminal.expect("Marks")
    terminal.press("x")
    terminal.expect("Taking the first sample")
    terminal.press("q")
    terminal.expect("status 0")


@pytest.mark.parametrize("ending, status", [("q", 0), ("C-c", 130), ("TERM", 143), ("SEGV", 139)])
def test_terminal_is_restored(lab, ending, status):
    terminal = Terminal(lab, "trap : INT; ulimit -c 0; modes=$(stty -g); echo before; "
                        "sh -c 'echo $$ > /tmp/top.pid; exec rdmatop'; status=$?; "
                        '[ "$modes" = "$(stty -g)" ] && echo restored $status; read x')
    terminal.expect("q Quit")
    flags = ["alternate_on", "mouse_any_flag", "keypad_cursor_flag", "cursor_flag"]
    until(lambda: [terminal.variable(flag) for flag in flags] == ["1", "1", "1", "0"])
    if ending.isupper():
        lab.run(f"kill -{ending} $(cat /tmp/top.pid)")
    else:
        terminal.press(ending)
    assert terminal.expect(f"restored {status}").startswith("before\n")
    assert [terminal.variable(flag) for flag in flags] == ["0", "0", "0", "1"]


def test_suspend_and_hang_up(lab):
    terminal = Terminal(lab, "exec bash --norc")
    terminal.press("rdmatop", "Enter")
    terminal.expect("q Quit")
    terminal.press("C-z")
    terminal.expect("Stopped")
    assert terminal.variable("mouse_any_flag") == "0"
    terminal.press("fg", "Enter")
    terminal.expect("q Quit")
    terminal.press("?")
    terminal.expect("Marks")
    terminal.press("x", "q")

    # With SIGHUP ignored, only the closed terminal can end it.
    terminal.expect("Stopped")
    terminal.press("trap '' HUP; exec rdmatop", "Enter")
    terminal.expect("q Quit")
    pid = terminal.variable("pane_pid")
    terminal.ask("respawn-pane -k cat")
    lab.wait_for(f"! grep -qs '^State:.[RS]' /proc/{pid}/status")


def test_the_last_of_n_samples_stays_in_sight(lab):
    terminal = Terminal(lab, "rdmatop -n 2 -d 0.1; echo status $?; read x", 120)
    terminal.expect(r"\[ib_core\]\s+status 0")


def test_terminal_that_cannot_show_it(lab):
    result = lab.run(["rdmatop"], env={"TERM": "dumb"}, terminal=(24, 80), check=False)
    assert result.returncode == 1
    assert "use -b" in result.stdout
