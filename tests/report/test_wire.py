# SPDX-License-Identifier: MIT
"""A trace of the software ConnectX, beside captures that are made up to go with it."""

import pytest

from rdmadump import packets
from rdmadump.helpers import CAPTURES, tshark
from report.helpers import OURS, events, lines, record, report

# A new adapter numbers its QPs from 0x100.
SENDER, PEER, FIRST_PSN = 0x101, 0x102, 0x10
LID = 5
ON_A_NEW_ADAPTER = ("rdmalab", "--adapter", "mlx5")
WRITE_FIRST = 6
RNR, SEQUENCE_ERROR, ACCESS_ERROR = 0x20 | 12, 0x60, 0x62
INFINIBAND = 247


class Burst:
    """`wreck burst`: wr_ids 1 to 3, whose packets are numbered here from 0 to 8."""

    def __init__(self, host, directory):
        self.host = host
        self.trace = record(host, directory / "trace", *ON_A_NEW_ADAPTER, "wreck", "burst")
        self.path = directory / "made.pcap"
        self.addr = int(events(lines(host, self.trace), "ibv_post_send")[0]["remote_addr"], 16)

    def data(self, *numbers, addr=None):
        return [packets.bth(WRITE_FIRST + number % 3, PEER, FIRST_PSN + number,
                            b"" if number % 3 else packets.reth(3000, addr=addr or self.addr))
                for number in numbers]

    def answer(self, number, syndrome=31):
        return [packets.bth(packets.ACK, SENDER, FIRST_PSN + number, packets.aeth(syndrome))]

    def capture(self, transports):
        frames = [packets.infiniband(transport, slid=LID, dlid=LID) for transport in transports]
        self.path.write_bytes(packets.pcap(frames, INFINIBAND, step=1000))
        return self.path

    def fates(self, transports):
        found = lines(self.host, self.trace, self.capture(transports))
        capture, = events(found, "wire_summary")[0]["captures"]
        assert capture["tied"] == len(transports)
        return {int(line["wr_id"], 16): line["fate"] for line in events(found, "wire")}


@pytest.fixture(scope="module")
def burst(host, make_shared):
    return Burst(host, make_shared())


def test_a_clean_run_has_nothing_to_tell(burst):
    assert burst.fates(burst.data(*range(9)) + burst.answer(8)) == {}


def test_a_packet_lost_after_the_tap(burst):
    assert burst.fates(burst.data(*range(9)) + burst.answer(4, SEQUENCE_ERROR)
                       + burst.data(*range(4, 9)) + burst.answer(8)) == {2: "lost", 3: "resent"}


def test_two_packets_lost_before_the_tap(burst):
    assert burst.fates(burst.data(0, 2, 3, 4, 5, 7, 8) + burst.answer(1, SEQUENCE_ERROR)
                       + burst.data(*range(1, 9))) == {1: "lost", 2: "resent", 3: "lost"}


def test_what_only_the_capture_missed_or_reordered_is_no_loss(burst):
    assert burst.fates(burst.data(0, 1, 2, 5, 7, 6, 8) + burst.answer(8)) == {}


def test_a_timeout_blames_the_request_that_it_goes_back_to(burst):
    assert burst.fates(burst.data(*range(9), *range(3, 9)) + burst.answer(8)) == \
        {2: "timed-out", 3: "resent"}


def test_the_peers_answers_are_not_losses(burst):
    assert burst.fates(burst.data(*range(6)) + burst.answer(3, RNR)
                       + burst.answer(3, SEQUENCE_ERROR) + burst.data(*range(3, 9))
                       + burst.answer(6, ACCESS_ERROR)) == {2: "not-ready", 3: "refused"}


def test_a_cnp_goes_to_the_request_under_way(burst):
    cnp = [packets.bth(packets.CNP, SENDER, 0, bytes(16))]
    assert burst.fates(burst.data(*range(4)) + cnp + burst.data(*range(4, 9))) == {2: "congested"}


def test_text_and_comments(host, shared, burst):
    capture = burst.capture(burst.data(*range(9)) + burst.answer(4, SEQUENCE_ERROR)
                            + burst.data(*range(4, 9)))
    text = report(host, burst.trace, capture).stdout
    assert "wire[lost]: RDMA_WRITE wr_id 2, 2.92 KiB: PSN 20 was lost on the way" in text
    assert "<- NAK, PSN 20: PSN sequence error" in text

    report(host, burst.trace, capture, "-w", shared / "out.pcapng")
    comments = [frame["frame.comment"] for frame in tshark(shared / "out.pcapng", "frame.comment")]
    assert [int(comment.split("wr_id ")[1][0]) for comment in comments] == \
        [1, 1, 1, 2, 2, 2, 3, 3, 3, 2, 2, 2, 3, 3, 3]
    assert all("(wreck)" in comment and "by burst (wreck.c:" in comment for comment in comments)

    before = capture.read_bytes()
    refused = report(host, burst.trace, capture, "-w", capture, check=False)
    assert refused.returncode == OURS and capture.read_bytes() == before


def test_other_traffic_gives_a_partial_answer(host, burst):
    for capture in [CAPTURES / "rc_ops.pcap", burst.capture(burst.data(*range(9), addr=0x1000))]:
        result = report(host, burst.trace, capture)
        assert "RDMA packets belongs to a traced request" in result.stderr
        assert "3 not in any capture" in result.stdout and "ibv_post_send" in result.stdout
    assert "iWARP has no PSNs" in report(host, burst.trace, CAPTURES / "siw_rping.pcap").stderr
    assert "needs the trace" in report(host, CAPTURES / "ud.pcap", check=False).stderr

    cut = burst.capture(burst.data(*range(9)))
    cut.write_bytes(cut.read_bytes()[:-5])
    assert "the 8 frames before that are used" in report(host, burst.trace, cut).stderr


def test_a_capture_that_cannot_start_stops_the_recording(host, shared):
    result = host.run(["ibvtrace", "record", "--wire=nonesuch0", "-o", shared / "trace", "wreck"],
                      check=False)
    assert result.returncode == OURS and "nonesuch0" in result.stderr
    assert not (shared / "trace").exists()
