# SPDX-License-Identifier: MIT
import pytest

from rdmadump import menagerie
from rdmadump import packets as p
from rdmadump.helpers import dump, rows

FRAMES = {
    "write": p.roce(p.bth(p.WRITE, 17, 100, p.reth(0))),
    "nak": p.back(p.bth(p.ACK, 18, 100, p.aeth(0x62))),
    "read": p.roce(p.bth(p.READ, 30, 0xffffff, p.reth(8, rkey=0x99))),
    "ack": p.back(p.bth(p.ACK, 40, 7, p.aeth())),
    "rnr": p.back(p.bth(p.ACK, 40, 8, p.aeth(0x21))),
    "ud": p.roce(p.bth(p.UD_SEND, 50, 1, p.deth(17, 0x11)), "2001:db8::1", "2001:db8::2", tos=3),
    "cnp": p.back(p.bth(p.CNP, 60, 0, bytes(16))),
    "rej": p.roce(p.mad(7, 3, 0x12, b"")),
    "sa": p.roce(p.mad(3, 1, 0x35, b"")),
    "pfc": menagerie.PFC,
}


@pytest.mark.parametrize("text, expected", [
    ("qp 17 and (write or nak)", "write nak"),
    ("QP 0x11 AND(Write||NAK)", "write nak"),
    ("qp 17", "write nak ud"),
    ("dst qp 17", "write"),
    ("src qp 17", "nak ud"),
    ("qp 30-40", "read ack rnr"),
    ("read or write and nak", "read"),
    ("not rc and !ud", "cnp pfc"),
    ("not not cnp", "cnp"),
    ("src host 198.51.100.2", "nak ack rnr cnp"),
    ("dst 2001:db8::2", "ud"),
    ("not host 198.51.100.0/30", "ud pfc"),
    ("psn 0xfffffe-0 and rc", "read"),
    ("rkey 0x99", "read"),
    ("qkey 17", "ud"),
    ("ack or rnr", "ack rnr"),
    ("cm", "rej"),
    ("cm req or cm and error", "rej"),
    ("mad", "rej sa"),
    ("mad class 3", "sa"),
    ("mad class CM", "rej"),
    ("mad method get", "sa"),
    ("error", "nak rnr rej"),
    ("ecn or pause", "ud pfc"),
    ("lid 0", ""),
])
def test_selects_the_same_for_printing_and_writing(text, expected):
    found = rows(*text.split(), data=list(FRAMES.values()))
    assert " ".join(list(FRAMES)[row["frame"] - 1] for row in found) == expected
    written = dump("-w", "-", text, data=list(FRAMES.values())).stdout
    assert [row["time"] for row in rows(data=written)] == [row["time"] for row in found]


def test_lids():
    data = p.pcap([p.infiniband(p.bth(p.SEND, 5, 6), 4, 7, routed=True)], 247)
    counts = [len(rows(text, data=data)) for text in ("lid 4", "dst lid 4", "host fe80::2")]
    assert counts == [1, 0, 1]


@pytest.mark.parametrize("text, pointer, message", [
    ("qp 17 and wirte", "          ^~~~~", "did you mean 'write'?"),
    ("qp 0x1000000", "   ^~~~~~~~~", "from 0 to 0xffffff"),
    ("qp", "  ^", "needs a number"),
    ("qp 9-3", "   ^~~", "ends before it begins"),
    ("host 1.2.3", "     ^~~~~", "IP address"),
    ("ack and (nak or rnr", "        ^", "never closed"),
    ("ack)", "   ^", "closes nothing"),
    ("ack nak", "    ^~~", "expected 'and' or 'or'"),
    ("ack or", "      ^", "ends where a term"),
    ("src psn 3", "    ^~~", "go before"),
    ("mad class x", "          ^", "one of SMP SA"),
])
def test_a_mistake_is_pointed_at(text, pointer, message):
    first, *rest = dump(text, data=[], status=2).errors.splitlines()
    assert message in first
    assert rest == ["  " + text, "  " + pointer]


def test_limits():
    assert "nested" in dump("(" * 50000, data=[], status=2).errors
    assert "2048" in dump(" or ".join(["ack"] * 5000), data=[], status=2).errors
