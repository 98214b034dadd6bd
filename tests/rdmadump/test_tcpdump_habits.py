# SPDX-License-Identifier: MIT
"""The options and filters that tcpdump's users type."""

import struct

import pytest

from rdmadump import packets as p
from rdmadump.helpers import dump, rows
from rdmadump.test_filter import FRAMES

SENDS = [p.roce(p.bth(p.SEND, 17, psn, payload=b"hi\x1b!")) for psn in range(6)]
EACH_SECOND = p.pcap(SENDS, step=10**9)


@pytest.mark.parametrize("text, expected", [
    ("udp port 4791 and write", "write"),
    ("udp dst port 4791 and ip6", "ud"),
    ("udp port 9 or 4791 and ip6", "ud"),
    ("ip6 or read and rc", "read"),
    ("(ip[1] & 3) = 3 or ether proto 0x8808", "pfc"),
    ("udp[8] = 17 and not rnr", "nak ack"),
    ("src or dst net 2001:db8::/32", "ud"),
    ("greater 300", "rej sa"),
    ("tcp", ""),
    ("dst qp 30 or 60", "read cnp"),
])
def test_pcap_terms(text, expected):
    found = rows(*text.split(), data=list(FRAMES.values()))
    assert " ".join(list(FRAMES)[row["frame"] - 1] for row in found) == expected


def test_pcap_terms_look_through_tags_and_other_links():
    packet = p.roce_ip(p.bth(p.SEND, 17, 1))
    for data in ([p.ethernet(packet, vlans=(5,))], p.pcap([packet], 101)):
        assert len(rows("udp port 4791", data=data)) == 1


def test_a_bad_pcap_term_is_pointed_at():
    assert "libpcap says" in dump("write and udp port 99999", data=SENDS, status=2).errors


def test_filter_from_a_file(tmp_path):
    (tmp_path / "filter").write_text("psn 1 # the second\nor psn 3\n")
    assert [row["psn"] for row in rows("-F", tmp_path / "filter", data=SENDS)] == [1, 3]
    assert "not both" in dump("-F", tmp_path / "filter", "ack", data=SENDS, status=2).errors


@pytest.mark.parametrize("option, start", [
    ("-t", p.A), ("-tt", "1700000002.000000 "), ("-ttt", " 00:00:01.000000 "),
    ("-tttt", "2023-11-14 22:13:22.000000 "), ("-ttttt", " 00:00:02.000000 "),
    ("-te", "02:00:00:00:00:01 > 02:00:00:00:00:02 "),
])
def test_the_start_of_a_line(option, start):
    assert dump(option, data=EACH_SECOND).lines[2].startswith(start)


def test_payload_and_brevity():
    assert dump("-tqA", "-c1", data=SENDS).lines == \
        [f"{p.A} > {p.B} RC SEND_ONLY qp 17, 4 bytes", "hi.!"]
    assert dump("-X", data=SENDS).lines == dump("-x", data=SENDS).lines


def test_direction():
    cooked = p.pcap([struct.pack(">H12x", kind) + frame[12:]
                     for kind, frame in zip((0, 4, 4), SENDS)], 113)
    assert [len(rows("-Q", way, data=cooked)) for way in ("in", "out", "inout")] == [1, 2, 3]
    assert "left out 6 packets whose direction" in dump("-Q", "in", data=SENDS).errors


@pytest.mark.parametrize("name, options, expected", [
    ("%S.pcap", "", {"20.pcap": 2, "22.pcap": 2, "24.pcap": 2}),
    ("%S.pcap", "-W 2", {"20.pcap": 2, "22.pcap": 2}),
    ("%S.pcap", "--keep-files 1", {"24.pcap": 2}),
    ("%S.pcap", "-z gzip", {"20.pcap.gz": 2, "22.pcap.gz": 2, "24.pcap.gz": 2}),
    ("%M.pcap", "", {"13.pcap": 2, "13.00002.pcap": 2, "13.00003.pcap": 2}),
    ("a.pcap", "", {"a.00001.pcap": 2, "a.00002.pcap": 2, "a.00003.pcap": 2}),
])
def test_rotation_by_time(tmp_path, name, options, expected):
    dump("-G", 2, "-w", tmp_path / name, *options.split(), data=EACH_SECOND)
    assert {path.name: len(rows("-r", path)) for path in tmp_path.iterdir()} == expected
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_command_that_fails_is_reported(tmp_path):
    assert "-z: false failed" in dump("-G", 2, "-w", tmp_path / "a", "-z", "false",
                                      data=EACH_SECOND, status=1).errors


def test_an_interface_by_its_number(lab):
    [number] = [line.split()[1] for line in lab.run("rdmadump -D").stdout.splitlines()
                if line.startswith("rxeb ")]
    process = lab.start(["rdmadump", "-B", "1MiB", "-i", number.rstrip(".")])
    process.wait_for_output("listening on")
    assert "vb" in process.stderr or "rxeb" in process.stderr
