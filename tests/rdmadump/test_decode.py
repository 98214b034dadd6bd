# SPDX-License-Identifier: MIT
import struct
import subprocess

import pytest

from rdmadump import menagerie, oracle
from rdmadump import packets as p
from rdmadump.helpers import CAPTURES, dump, rows

WRITE = menagerie.transport(p.WRITE)


def text(frame, link_type=1):
    """The line, without time and addresses."""
    line, = dump(data=p.pcap([frame], link_type)).lines
    return line.split(" ", 4)[4]


def test_fields_agree_with_tshark(tmp_path):
    # Wireshark 4.0 knows no XRC, flush or atomic write headers.
    known = [opcode for opcode in menagerie.OPCODES if opcode < 0xa0 and opcode & 31 < 28]
    made = p.pcap([*(p.infiniband(menagerie.transport(opcode)) for opcode in known),
                   *map(p.infiniband, menagerie.mads())], 247)
    dump("-w", tmp_path / "made.pcapng", data=made)
    subprocess.run(["mergecap", "-a", "-w", tmp_path / "all.pcapng", tmp_path / "made.pcapng",
                    *sorted(CAPTURES.glob("*.pcap"))], check=True)
    tables = [oracle.PACKET, oracle.MAD, *oracle.RECORDS.values()]
    assert oracle.compare(tmp_path / "all.pcapng") == {f for t in tables for f in t.values()}


@pytest.mark.parametrize("name", ["bpf_loopback_rawip", "rc_ops", "rping_cm", "mckey_multicast"])
def test_real_icrcs_are_right(name):
    assert {row["icrc"] for row in rows("-r", CAPTURES / f"{name}.pcap")} == {"ok"}


def test_every_opcode_has_its_headers():
    found = rows(data=[p.roce(menagerie.transport(opcode)) for opcode in menagerie.OPCODES])
    assert [row["opcode"] for row in found] == menagerie.OPCODES
    for row in found:
        low = row["opcode"] & 31
        assert (row["icrc"], row["bytes"]) == ("ok", len(menagerie.OPERATIONS[low][1]))
        assert row.get("imm") == (0x01020304 if low in (3, 5, 9, 11) else None)
        assert row.get("invalidate_rkey") == (0x4321 if low in (22, 23) else None)
        assert row.get("rkey") == (0x1234 if low in (6, 10, 11, 12, 19, 20, 28, 29) else None)
        assert row.get("xrc_srq") == (55 if row["service"] == "XRC" and "msn" not in row
                                      and low != 14 else None)


@pytest.mark.parametrize("frame, expected", [
    (p.roce(WRITE), "RC WRITE_ONLY qp 266 psn 1010 addr 0x7f0000001000 rkey 0x1234 dma_length 21, "
     "21 bytes"),
    (p.roce(p.bth(p.ACK, 5, 6, p.aeth())), "RC ACK qp 5 psn 6 msn 1"),
    (p.roce(p.bth(p.ACK, 5, 6, p.aeth(0x62))), "RC NAK (remote access error) qp 5 psn 6 msn 1"),
    (p.roce(p.bth(p.ACK, 5, 6, p.aeth(0x2c))),
     "RC RNR NAK (receiver not ready, wait 640 us) qp 5 psn 6 msn 1"),
    (p.roce(p.bth(p.ACK, 5, 6, p.aeth(0x20))),
     "RC RNR NAK (receiver not ready, wait 655 ms) qp 5 psn 6 msn 1"),
    (p.roce(p.bth(p.CNP, 9, 0, bytes(16))), "CNP qp 9"),
    (p.roce(p.bth(p.SEND, 5, 6), tos=3, port=53), "RC SEND_ONLY qp 5 psn 6, 0 bytes [ECN CE]"),
    (p.roce(p.bth(0xe3, 5, 6)), "opcode 0xe3 qp 5 psn 6"),
    (p.roce(p.bth(p.READ, 5, 6)),
     "RC READ_REQUEST qp 5 psn 6 [malformed: too short for its headers]"),
    (menagerie.PAUSE, "PAUSE quanta 65535"),
    (menagerie.PFC, "PFC pause priority 0 quanta 0 (resume) priority 3 quanta 300"),
    (p.roce(p.mad(3, 0x81, 0x38, b"", status=0x600)),
     "SA GetResp MCMemberRecord status 0x600 (insufficient components) tid 0xabc"),
    (p.roce(menagerie.mads()[-1]),
     "SMP_DR GetResp NodeInfo tid 0xabc route 0,1,7 node_type 0 node_guid 0x0 local_port 0"),
], ids=lambda value: value[:20] if isinstance(value, str) else "")
def test_lines(frame, expected):
    assert text(frame) == expected


def test_a_reject_is_explained():
    request, reject = dump("-r", CAPTURES / "cm_reject.pcap").lines
    assert "CM REQ 198.51.100.1:49782 > 198.51.100.2:7009" in request
    assert "CM REJ reason 8 INVALID_SERVICE_ID (nothing listens" in reject


def test_an_sa_table_gives_each_record():
    records = b"".join(p.packed(f"ff12::{n}").ljust(56, b"\0") for n in (1, 2))
    header = struct.pack(">BBBBIIQHHQ", 1, 1, 7, 0, 1, 20 + len(records), 0, 7, 0, 0)
    row, = rows(data=[p.roce(p.mad(3, 0x92, 0x38, header + records))])
    assert [record["mgid"] for record in row["mad"]["records"]] == ["ff12::1", "ff12::2"]


@pytest.mark.parametrize("link_type, frame, variant", [
    (1, p.roce(WRITE), {15, 22, 24, 25, 40, 41, 46}),
    (1, p.roce(WRITE, "2001:db8::1", "2001:db8::2"), {15, 16, 17, 21, 60, 61, 66}),
    (1, p.roce_v1(WRITE), {15, 16, 17, 21, 58}),
    (247, p.infiniband(WRITE), {12}),
    (247, p.infiniband(WRITE, routed=True), {0, 2, 3, 6, 7, 9, 10, 11, 15, 52}),
], ids=["ipv4", "ipv6", "rocev1", "local", "global"])
def test_the_icrc_covers_all_but_the_variant_bytes(link_type, frame, variant):
    places = range(14, len(frame)) if link_type == 1 else range(len(frame) - 2)
    flipped = [frame[:at] + bytes([frame[at] ^ 0x11]) + frame[at + 1:] for at in places]
    found = rows(data=p.pcap([*flipped, frame], link_type))
    assert (found[-1]["icrc"], found[-1].get("vcrc", "ok")) == ("ok", "ok")
    assert {places[row["frame"] - 1] for row in found[:-1] if row["icrc"] == "ok"} == variant


def test_a_long_packet_is_checked_to_its_end():
    frame = p.roce(p.bth(p.SEND, 5, 6, payload=bytes(4096)))
    assert [row["icrc"] for row in rows(data=[frame, frame[:-5] + b"\1" + frame[-4:]])] == \
        ["ok", "bad"]


@pytest.mark.parametrize("name, frame", menagerie.wrappings(p.roce_ip(WRITE)).items(),
                         ids=lambda value: value if isinstance(value, str) else "")
def test_wrappings(name, frame):
    row, = rows(data=[frame])
    assert (row["src"], row["psn"], row["bytes"], row["icrc"]) == (p.A, 1010, 21, "ok")
    assert row.get("vlan") == (5 if name in ("vlan", "qinq") else None)


def test_a_short_snap_length_is_not_an_error():
    for snap, keys in [(50, set()), (54, {"psn", "bytes"}), (70, {"psn", "bytes", "rkey"})]:
        row, = rows("-s", snap, data=[p.roce(WRITE)])
        assert {"psn", "bytes", "rkey", "error"} & set(row) == keys
        assert (row["icrc"], row.get("bytes", 21)) == ("unchecked", 21)
        assert row.get("truncated", False) == (snap < 70)


def test_details_keep_other_peoples_text_harmless():
    description = p.mad(1, 0x81, 0x10, bytes(40) + b'\x1b[2J"node\n', qp=0)
    data = p.Pcapng().interface(1).packet(0, 0, p.roce(description), [(1, b"a\x1b]0;\nb")]).data
    output = dump("-v", "-x", data=data).stdout
    assert b"\x1b" not in output and b"BTH: opcode 0x64" in output
    assert b"0x0000:  0200 0000 0002 0200 0000 0001 0800 4500" in output
    assert rows(data=data)[0]["comment"] == "a\x1b]0;\nb"


def test_every_truncation_under_asan(tmp_path):
    for name, contents in menagerie.files().items():
        (tmp_path / name).write_bytes(contents)
    # The cost grows with the square of a file's size, so these two give only a few messages.
    large = {CAPTURES / "nvme.pcap", CAPTURES / "nfs.pcap"}
    for path in large:
        dump("-r", path, "-c", 10, "-w", tmp_path / path.name, "cm req or nvme and qp 18 or rpc")
    for path in [*tmp_path.iterdir(), *set(CAPTURES.glob("*.pcap")) - large]:
        done = subprocess.run(["every_truncation", path], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert int(done.stdout) > 0
