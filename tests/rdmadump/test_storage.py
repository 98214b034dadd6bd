# SPDX-License-Identifier: MIT
"""NVMe and NFS inside sends, and what --flows makes of a stall."""

import struct

import pytest

from kernel.helpers import Nvme
from rdmadump import packets as p
from rdmadump.helpers import CAPTURES, dump, rows, tshark
from rdmadump.test_live import capture, rping, stop

NVME, NFS = CAPTURES / "nvme.pcap", CAPTURES / "nfs.pcap"
MILLISECOND = 1_000_000


def messages(path, word):
    return {row["frame"]: row[word] for row in rows("-r", path, word)}


def operations(flow):
    return {entry["operation"]: (entry["commands"], entry["errors"])
            for entry in flow["operations"]}


def read_command(cid):
    sgl = struct.pack("<Q3sIB", 0x1000, (4096).to_bytes(3, "little"), 0x99, 0x4f)
    return struct.pack("<BBHI16x", 2, 0x40, cid, 1) + sgl + struct.pack("<QH14x", 80, 7)


def response(cid, status=0):
    return struct.pack("<QHHHH", 0, 0, 0, cid, status << 1)


def send(psn, payload=b"data"):
    return p.roce(p.bth(p.SEND, 17, psn, payload=payload))


def ack(psn, syndrome=31):
    return p.back(p.bth(p.ACK, 18, psn, p.aeth(syndrome)))


def timed(*frames):
    return p.pcap([]) + b"".join(p.pcap_record(p.START + milliseconds * MILLISECOND, frame)
                                 for milliseconds, frame in frames)


def test_nvme_agrees_with_tshark():
    fields = {"nvme.cmd.opc": "opcode", "nvme.cmd.cid": "cid", "nvme.cqe.cid": "cid",
              "nvme.cmd.slba": "lba", "nvme.cmd.nlb": "blocks", "nvme.cqe.status.sc": "status"}
    ours, compared = messages(NVME, "nvme"), set()
    for number, frame in enumerate(tshark(NVME, *fields, "nvme.cmd_latency"), 1):
        if latency := frame.pop("nvme.cmd_latency", None):
            assert ours[number]["latency_ns"] == pytest.approx(float(latency) * MILLISECOND, abs=2)
        assert {name: ours[number][fields[name]] for name in frame} == \
            {name: int(value, 0) for name, value in frame.items()}
        compared |= set(frame)
    assert compared == set(fields)


def test_nfs_agrees_with_tshark():
    ours = messages(NFS, "rpc")
    theirs = dict(enumerate(tshark(NFS, "rpcordma.xid", "nfs.nfsstat4"), 1))
    assert {number: message["xid"] for number, message in ours.items()} == \
        {number: int(frame["rpcordma.xid"], 0) for number, frame in theirs.items()
         if "rpcordma.xid" in frame}
    for number, message in ours.items():
        if message.get("reply"):
            assert message["status"] == int(theirs[number].get("nfs.nfsstat4", 0))


def test_flows_name_the_service_and_count_its_operations():
    admin, io = rows("-r", NVME, "--flows")
    assert [(flow["application"], flow["dest_port"], flow["queue"]) for flow in (admin, io)] == \
        [("nvme", 4420, 0), ("nvme", 4420, 1)]
    assert operations(io) == {"Connect": (1, 0), "Read": (4, 0), "Write": (2, 0), "Flush": (1, 0)}
    assert "unanswered" not in admin and "Async Event Request" in operations(admin)
    # The failed OPEN's reply was written into a chunk.
    assert operations(*rows("-r", NFS, "--flows"))["NFSv4 OPEN"] == (3, 1)
    [failure] = dump("-r", NFS, "error").lines
    assert "NFSv4 OPEN reply" in failure and "NOENT" in failure


@pytest.mark.parametrize("path, word", [(NVME, "nvme"), (NFS, "rpc")])
def test_commands_are_known_without_the_setup(path, word):
    late = dump("-r", path, "-w", "-", "not cm").stdout
    if word == "nvme":
        late = dump("-w", "-", "not (nvme and udp[20] = 0x7f)", data=late).stdout
    names = [[row[word]["operation"] for row in found
              if not row[word].get("reply") and row[word].get("opcode") != 0x7f]
             for found in (rows("-r", path, word), rows(word, data=late))]
    assert names[0] == names[1]


def test_other_programs_sends_are_not_storage():
    for path in set(CAPTURES.glob("*.pcap")) - {NVME, NFS}:
        assert not rows("-r", path, "nvme or rpc")


def test_a_port_is_the_whole_connection():
    everything = rows("-r", NVME)
    assert rows("-r", NVME, "port 4420") == everything
    assert {row["dest"] for row in rows("-r", NVME, "dst port 4420")} == {p.B}
    assert not rows("-r", NFS, "port 4420")


def test_a_command_is_timed_from_its_first_transmission():
    data = timed((0, send(1, read_command(5))), (1, ack(1)),
                 (2, p.back(p.bth(p.SEND, 18, 70, payload=response(5)))),
                 (3, p.roce(p.bth(p.ACK, 17, 70, p.aeth()))),
                 (10, send(2, read_command(6))), (510, send(2, read_command(6))), (511, ack(2)),
                 (512, p.back(p.bth(p.SEND, 18, 71, payload=response(6, 0x281)))),
                 (513, p.roce(p.bth(p.ACK, 17, 71, p.aeth()))),
                 (600, send(3, read_command(7))), (601, ack(3)), (3600, ack(3)))
    [flow] = rows("--flows", data=data)
    assert operations(flow) == {"Read": (3, 1)}
    assert flow["operations"][0]["latency_ns"]["max"] == 502 * MILLISECOND
    assert flow["retransmission_time_ns"] == 500 * MILLISECOND
    assert [(entry["cid"], entry["waited_ns"]) for entry in flow["unanswered"]] == \
        [(7, 3000 * MILLISECOND)]
    assert "(unrecovered read error) after 502 ms" in dump("error", data=data).lines[0]


def test_time_lost_runs_from_the_loss_until_the_resend_has_caught_up():
    data = timed((0, send(1)), (1, ack(1)), (100, send(3)), (101, ack(2, 0x60)), (104, send(2)),
                 (105, send(3)), (106, ack(3)), (1000, send(4)), (1001, ack(4)))
    [flow] = rows("--flows", data=data)
    assert (flow["retransmission_time_ns"], flow["bytes_per_second"]) == (5 * MILLISECOND, 16)
    assert "unanswered" not in flow


def test_a_peer_that_falls_silent():
    data = timed((0, send(1)), (1, ack(1)), (2, send(2)), (1002, send(2)), (2002, send(2)))
    assert dump("--flows", data=data).lines[-1] == \
        "  > unanswered: psn 2 had no acknowledgement in the capture's last 2.00 s"
    assert "unanswered" not in rows("--flows", data=[send(1), send(2)])[0]


def test_a_port_selects_connections_that_are_older_than_the_capture(lab):
    with Nvme(lab, p.B, p.A) as nvme:
        nvme.connect()
        flows = capture(lab, "-i", "rxea", "--flows", f"port {nvme.port}")
        sent = capture(lab, "-i", "rxea", "-Q", "out", "-t", "nvme")
        nvme.read(4096)
        rping(lab, 7311)
        nvme.read(4096)
        stop(flows), stop(sent)
    ends = [line for line in flows.stdout.splitlines() if "<>" in line]
    assert ends and all(f"{p.B}:{nvme.port} " in line and " of nvme" in line
                        and 'kernel "nvme_rdma"' in line for line in ends), flows.stdout
    assert "NVMe Read cid" in sent.stdout
    assert all(line.startswith(f"{p.A} >") for line in sent.stdout.splitlines())
