# SPDX-License-Identifier: MIT
"""docs/tutorial.md, typed into a shell at a person's speed."""

import re
import time
from pathlib import Path

from rdmatop.helpers import Terminal

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
LONGER_THAN_KEEP_ALIVE = 5

# What the reader waits for after a command that begins like this.
AWAITED = {
    "rdmadump -i": "rdmadump: listening",
    "rdmacat": "rdmacat: listening",
    "exec 3>input": "rdmacat: connected",
    "echo": "hello$",
    "rdmatop": "LOCAL-PEER",
    "kill": "packets captured",
    "rdmadump -r": "CM DREP",
}


def pattern_of(line):
    """Numbers that differ from run to run may be anything; what the text explains may not."""
    line = re.sub(r"^ *[\d:.]+ (\d+ )?", "", line)
    line = re.sub(r"\b(0x(?!c|1)[\da-f]{8}|\d{5,}|(?<=qp )\d+|[\d.]+ ms)\b", "\0", line)
    return re.escape(line).replace("\0", ".+").replace(r"\.\.\.", ".*")


def test_the_tutorial_holds_with_pauses(lab):
    blocks = "".join(re.findall(r"```console\n(.*?)```", TUTORIAL, re.DOTALL)).splitlines()
    terminal = Terminal(lab, "PS1='# ' exec bash --norc", columns=400, rows=200)
    terminal.expect("^#")
    for command in (line[2:] for line in blocks if line.startswith("# ")):
        if command.startswith("echo"):
            # Nobody types faster than the listener says that it has nothing to send.
            lab.wait_for("grep -q 'recv #2' /tmp/trace.txt")
        if command.startswith("rdmatop"):
            time.sleep(LONGER_THAN_KEEP_ALIVE)
        terminal.press(command, "Enter")
        if command == "exec 3>&-":
            lab.wait_for("! pgrep -f '[r]dmacat -w 3600'")
        for start, text in AWAITED.items():
            if command.startswith(start):
                screen = terminal.expect(text)
    lab.run("cd /tmp && rm input link.pcapng trace.txt")

    assert not re.search(r"sent .*, received ", screen)
    for line in blocks:
        if re.match(r" *\d+[:.]\d", line) or line.startswith("rdmacat:"):
            assert re.search(pattern_of(line), screen), f"{line}\n{screen}"

    def row(text):
        heading, values = re.search(r"^(DEVICE +LQPN .*)\n(.*)", text, re.MULTILINE).groups()
        return dict(zip(heading.split(), values.split()))

    shown, promised = row(screen), row(TUTORIAL)
    assert list(shown) == list(promised)
    assert all(shown[name] == promised[name] for name in ("TXB", "RXB", "SQ-USED", "RQ-USED"))
    assert f"psn {(int(shown['SQ-PSN']) - 1) % 2**24} imm 0xc2200006, 6 bytes" in screen
