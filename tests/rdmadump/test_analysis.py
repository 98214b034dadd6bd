# SPDX-License-Identifier: MIT
import pytest

from rdmadump import packets as p
from rdmadump.helpers import CAPTURES, dump, rows

TOP = 0xffffff


def send(psn, qp=20, opcode=p.SEND, size=8):
    return p.roce(p.bth(opcode, qp, psn, payload=bytes(size)))


def ack(psn, qp=10, syndrome=31):
    return p.back(p.bth(p.ACK, qp, psn, p.aeth(syndrome)))


def read(psn, length):
    return p.roce(p.bth(p.READ, 20, psn, p.reth(length)))


def response(psn, opcode):
    return p.back(p.bth(opcode, 10, psn, b"" if opcode == p.RESPONSE_MIDDLE else p.aeth(),
                        bytes(1024)))


FIRST, MIDDLE, LAST, ONLY = p.RESPONSE_FIRST, p.RESPONSE_MIDDLE, p.RESPONSE_LAST, p.RESPONSE


def marks(data, *arguments):
    """A word for each packet: "-", or the initials of its marks and the size of its gap."""
    return " ".join(
        (f"g{row['gap']}" if "gap" in row else "") + "r" * ("retransmission" in row)
        + "o" * ("reordered" in row) + "d" * ("duplicate" in row) + "j" * ("restart" in row) or "-"
        for row in rows(*arguments, data=data))


CASES = {
    "wrap": ([send(TOP - 1), send(TOP), send(0), send(1)], "- - - -"),
    "gap over the wrap": ([send(TOP - 1), send(1), send(TOP), send(0), send(1)], "- g2 o o r"),
    "reordered": ([send(5), send(8), send(7), send(6), send(9), ack(9)], "- g2 o o - -"),
    "reordered after a resend": (
        [send(5), ack(5, syndrome=0x21), send(5), send(7), send(6)], "- - r g1 o"),
    "late by a timeout": ([send(5), *map(send, range(7, 20)), send(6)], "- g1" + " -" * 12 + " r"),
    "reordered responses": (
        [read(0, 3072), response(0, FIRST), response(2, LAST), response(1, MIDDLE)], "- - g1 o"),
    "reordered and unreliable": ([send(psn, opcode=0x24) for psn in (5, 7, 6)], "- g1 o"),
    "acknowledged before": ([send(5), ack(5), send(5)], "- - rd"),
    "after a NAK": ([send(5), send(7), ack(6, syndrome=0x60), send(6), send(7)], "- g1 - r r"),
    "unreliable": ([send(5, opcode=0x24), send(7, opcode=0x24), send(7, opcode=0x24)], "- g1 d"),
    "reads before the MTU is known": ([read(TOP, 3072), read(2, 3072), send(5)], "- - -"),
    "gap after a read": (
        [read(0, 3072), response(0, FIRST), response(1, MIDDLE), response(2, LAST), send(6)],
        "- - - - g3"),
    "read resumed in its middle": (
        [read(TOP, 3072), response(TOP, FIRST), response(1, LAST), read(0, 2048),
         response(0, FIRST), response(1, LAST), send(2)], "- - g1 r r r -"),
    "writes between reads": (
        [read(0, 1024), response(0, ONLY), send(1), ack(1), read(2, 1024), response(2, ONLY)],
        "- - - - - -"),
    "a whole response lost": (
        [read(0, 9), read(1, 9), read(2, 9), response(0, ONLY), response(2, ONLY)], "- - - - g1"),
    "two QPs": ([send(5), send(900, qp=21), send(6), send(901, qp=21)], "- - - -"),
    "one QP number on two hosts": (
        [send(5), p.roce(p.bth(p.SEND, 20, 5), dst="198.51.100.3"), send(6)], "- - -"),
    "QP reused": ([send(5), ack(5), send(5_000_000), send(5_000_001)], "- - j -"),
    "QP reused through the CM": (
        [send(5), ack(5), p.roce(p.cm_request(1, 10)), p.back(p.cm_reply(2, 1, 20)), send(5)],
        "- - - - -"),
    "the CM's MTU": ([p.roce(p.cm_request(1, 10, mtu_code=5)), p.back(p.cm_reply(2, 1, 20)),
                      read(0, 4096), send(4)], "- - - g3"),
    "a damaged PSN": ([send(5), send(6)[:52] + b"\1" + send(6)[53:], send(6)], "- - -"),
}


@pytest.mark.parametrize("case", CASES)
def test_marks(case):
    frames, expected = CASES[case]
    assert marks(frames) == expected


def test_a_read_whose_length_was_cut_off_is_no_gap():
    assert marks([read(0, 99999), send(50)], "-s", 60) == "- -"


def test_packets_captured_twice_are_not_retransmissions():
    assert marks(p.pcap([send(5), send(5), ack(5), ack(5)], step=1000)) == "- d - d"
    both = p.Pcapng().interface(1).interface(1)
    for time, (interface, psn) in enumerate([(0, 5), (0, 6), (1, 5), (1, 6)]):
        both.packet(interface, time * 1000, send(psn))
    assert marks(both.data) == "- - d d"


def test_the_summary_counts_each_thing_once():
    frames = [send(5, opcode=p.SEND_FIRST, size=1024), send(7, opcode=p.SEND_LAST),
              ack(6, syndrome=0x60), send(6, opcode=p.SEND_MIDDLE, size=1024),
              send(7, opcode=p.SEND_LAST), ack(7), send(8), ack(8, syndrome=0x21), send(8),
              p.back(p.bth(p.CNP, 10, 0, bytes(16))), ack(8)]
    flow, = rows("--flows", data=frames)
    assert flow["directions"][0] == {
        "src": p.A, "src_qp": 10, "dest": p.B, "dest_qp": 20, "packets": 6, "messages": 2,
        "bytes": 2064, "retransmissions": 3, "duplicates": 0, "gaps": 1, "naks": 1, "rnrs": 1,
        "cnps": 1, "ecn_marks": 0, "bad_crcs": 0,
        "ack_latency_ns": {"samples": 2, "min": 10**6, "mean": 15 * 10**5, "max": 2 * 10**6}}
    _, title, forward, _ = dump("--flows", data=frames).lines
    assert title == f"{p.A} qp 10 <> {p.B} qp 20, RoCEv2 RC"
    assert forward.split()[:10] == "> 6 2 2064 3 0 1 1 1 1".split()


@pytest.mark.parametrize("psns, counts", [([5, 7, 6, 8], (0, 1)), ([5, 7, 6, 7, 8], (2, 0))])
def test_the_summary_tells_reordering_from_a_resend(psns, counts):
    flow, = rows("--flows", data=[send(psn) for psn in psns])
    assert (flow["retransmissions"], flow["reordered"]) == counts


def test_only_the_good_copy_of_a_damaged_packet_is_counted():
    wrong_padding = send(6)[:43] + b"\x30" + send(6)[44:]
    frames = [send(5), wrong_padding, send(7), ack(6, syndrome=0x60), send(6), send(7)]
    assert marks(frames) == "- - - - r r"
    flow, = rows("--flows", data=frames)
    assert (flow["messages"], flow["bytes"], flow["bad_crcs"]) == (3, 24, 1)


def test_real_loss():
    flow, = rows("--flows", "-r", CAPTURES / "loss_retransmit.pcap")
    assert (flow["src_qp"], flow["dest_qp"], flow["messages"], flow["bytes"]) == (27, 26, 12, 98304)
    # It has 122 requests for 96 PSNs, and 7 of those were first seen when sent again.
    assert (flow["retransmissions"], flow["naks"]) == (122 - 96 + 7, 7)
    # Its two directions are stamped by different clocks.
    assert "ack_latency_ns" not in flow["directions"][0]
    assert "clocks differ" in dump("--flows", "-r", CAPTURES / "loss_retransmit.pcap").lines[2]


def ends(frames, *arguments):
    return [(flow["src_qp"], flow["dest_qp"]) for flow in rows("--flows", *arguments, data=frames)]


def test_pairing_does_not_guess():
    alike = [send(0), send(0, qp=21), ack(0, qp=11), ack(0)]
    assert ends(alike) == [(None, 20), (None, 21), (None, 11), (None, 10)]
    apart = [*alike, send(1), ack(1), send(1, qp=21), ack(1, qp=11)]
    assert ends(apart) == [(10, 20), (11, 21)]
    assert ends(apart, "qp 21") == [(11, 21)]


def test_a_qp_connected_to_itself():
    frames = [p.roce(p.bth(p.SEND, 9, 0), dst=p.A), p.roce(p.bth(p.ACK, 9, 0, p.aeth()), dst=p.A)]
    assert ends(frames) == [(9, 9)]


def test_the_table_has_a_cap_and_loses_nothing():
    done = dump("--flows", "--json", data=[send(0, qp=qp) for qp in range(2, 16400)])
    assert len(done.lines) == 16398
    assert "holds 16384 connections" in done.errors
