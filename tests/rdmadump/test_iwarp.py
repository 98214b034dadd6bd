# SPDX-License-Identifier: MIT
import pytest

from rdmadump import packets as p
from rdmadump.helpers import CAPTURES, dump, rows, tshark
from rdmadump.menagerie import FIRST_BYTE, SEGMENTS, cut, iwarp_data, iwarp_setup

OPCODES = [3, 0, 1, 2, 4, 10, 11, 7]
ALL_GOOD = [(opcode, "ok") for opcode in OPCODES]


def segments(frames, *arguments):
    return [(row["rdmap_opcode"], row["mpa_crc"]) for row in rows(*arguments, data=frames)
            if row["protocol"] == "iWARP"]


@pytest.mark.parametrize("markers", [False, True])
@pytest.mark.parametrize("size", [1, 7, 509, 1460, 9000])
def test_segments_are_found_however_tcp_cuts_them(markers, size):
    pieces = cut(b"".join(p.fpdus(SEGMENTS, markers)), size)
    assert segments(iwarp_setup(markers) + iwarp_data(pieces)) == ALL_GOOD


def test_a_marker_may_fall_anywhere_in_a_frame():
    sends = [p.untagged(3, 0, bytes(size)) for size in range(0, 260)]
    found = rows(data=iwarp_setup(True) + iwarp_data(p.fpdus(sends, markers=True)))
    assert [(row["bytes"], row["mpa_crc"]) for row in found] == [(n, "ok") for n in range(260)]


@pytest.mark.parametrize("uncounted", [0, 4])
def test_without_crcs_markers_may_be_spaced_either_way(uncounted):
    setup = [p.tcp(FIRST_BYTE - 24, p.mpa_setup("Req", crc=False)),
             p.tcp(1, p.mpa_setup("Rep", markers=True, crc=False), forward=False)]
    sends = [p.untagged(3, 0, bytes(30), msn=msn) for msn in range(1, 99)]
    found = rows(data=setup + iwarp_data(p.fpdus(sends, True, uncounted)))
    assert [(row["msn"], row["bytes"]) for row in found] == [(msn, 30) for msn in range(1, 99)]


def test_setup_may_be_cut_too():
    request = [p.tcp(FIRST_BYTE - 24 + 3 * i, piece)
               for i, piece in enumerate(cut(p.mpa_setup("Req"), 3))]
    assert segments(request + iwarp_setup()[1:] + iwarp_data(p.fpdus(SEGMENTS))) == ALL_GOOD


def test_fields():
    lines = dump(data=iwarp_setup() + iwarp_data(p.fpdus(SEGMENTS))).lines
    assert [line.split(" iWARP ")[1] for line in lines] == [
        "MPA request revision 1 wants_crc, 4 bytes",
        "MPA reply revision 1 wants_crc, 4 bytes",
        "SEND msn 1 last, 5 bytes",
        "WRITE stag 0x500 offset 0x1000 last, 1500 bytes",
        "READ_REQUEST msn 1 last stag 0x500 offset 0x1000 read_length 777 sink_stag 0x600 "
        "sink_offset 0x2000",
        "READ_RESPONSE stag 0x600 offset 0x1000 last, 777 bytes",
        "SEND_WITH_INV msn 2 invalidate_stag 0x500 last, 3 bytes",
        "ATOMIC_REQUEST msn 2 last atomic COMPARE_SWAP request_id 9 stag 0x500 offset 0x1000 "
        "compare 0x6 swap 0x5",
        "ATOMIC_RESPONSE msn 1 last request_id 9 original 0x6",
        "TERMINATE (RDMAP: access rights violation) msn 1 last terminate_code 0x102",
    ]


def test_a_reject_is_an_error():
    frames = [iwarp_setup()[0], p.tcp(1, p.mpa_setup("Rep", reject=True), forward=False)]
    assert [row["rejected"] for row in rows("error", data=frames)] == [True]


def test_a_bad_crc_spoils_one_segment():
    pieces = p.fpdus(SEGMENTS)
    pieces[1] = pieces[1][:99] + b"!" + pieces[1][100:]
    assert segments(iwarp_setup() + iwarp_data(pieces), "badcrc") == [(0, "bad")]


def test_reordered_and_repeated_tcp_segments():
    data = iwarp_data(cut(b"".join(p.fpdus(SEGMENTS)), 400))
    frames = iwarp_setup() + [data[0], data[3], data[2], data[1], data[2], *data[4:]]
    assert segments(frames) == ALL_GOOD
    flow, = rows("--flows", data=frames)
    assert (flow["gaps"], flow["retransmissions"], flow["bytes"]) == (1, 3, 2285)


@pytest.mark.parametrize("acks, mark", [(2, "reordered"), (3, "retransmission")])
@pytest.mark.parametrize("whole", [False, True], ids=["cut", "whole"])
def test_json_has_every_mark_that_text_has(acks, mark, whole):
    pieces = p.fpdus(SEGMENTS) if whole else cut(b"".join(p.fpdus(SEGMENTS)), 400)
    data = iwarp_data(pieces)
    asking = [p.tcp(25, b"", forward=False, ack=FIRST_BYTE + len(pieces[0]))] * acks
    frames = iwarp_setup() + [data[0], data[2], *asking, data[1], *data[3:]]
    found = rows(data=frames)
    assert [row["gap"] for row in found if "gap" in row] == [len(pieces[1])]
    assert [row["frame"] for row in found if mark in row] == [5 + acks]
    text = "\n".join(dump(data=frames).lines)
    assert text.count(f"[gap: {len(pieces[1])} bytes") == text.count(f"[{mark}]") == 1


def test_bytes_that_the_capture_missed():
    data = iwarp_data(cut(b"".join(p.fpdus(SEGMENTS)), 400))
    assert segments(iwarp_setup() + data[:1] + data[2:]) == \
        [(3, "ok"), (0, "unchecked"), *ALL_GOOD[2:]]
    data = iwarp_data(p.fpdus(SEGMENTS, markers=True))
    assert segments(iwarp_setup(True) + data[:1] + data[2:]) == [ALL_GOOD[0], *ALL_GOOD[2:]]


def test_a_capture_that_begins_in_mid_stream():
    assert segments(iwarp_data(p.fpdus(SEGMENTS))) == ALL_GOOD


def test_a_short_snap_length_leaves_the_headers():
    frames = iwarp_setup() + iwarp_data(p.fpdus(SEGMENTS))
    assert [opcode for opcode, _ in segments(frames, "-s", 80)] == OPCODES


def test_other_tcp_is_left_alone():
    assert dump(data=iwarp_data([b"M", b"AIL FROM:<a@example.org>\r\n", bytes(99)])).lines == []


def test_a_filtered_file_can_still_be_read(tmp_path):
    dump("-r", CAPTURES / "siw_rping.pcap", "-w", tmp_path / "out.pcapng", "write")
    found = tshark(tmp_path / "out.pcapng", "iwarp_rdma.opcode")
    assert [frame.get("iwarp_rdma.opcode") for frame in found] == [None, None, "0x00", "0x00"]
    data = iwarp_data(cut(b"".join(p.fpdus(SEGMENTS)), 400))
    assert segments(dump("-w", "-", "write", data=iwarp_setup() + data).stdout, "write") == \
        [(0, "ok")]
