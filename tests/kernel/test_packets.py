# SPDX-License-Identifier: MIT
"""rdmadump within one device and of MADs, and rdmatop's byte counts."""

import json
import re
import signal
import subprocess
import time

from kernel.helpers import ADDRESS, Nvme, rping, select, start, stop, values
from rdmadump.helpers import rows, tshark


def sent(lab):
    return int(lab.run("cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts").stdout)


def perftest(lab, command, address=ADDRESS):
    server = lab.start(f"{command} -d rxe0 -F")
    lab.wait_for_listener(18515)
    lab.run(f"{command} -d rxe0 -F {address}")
    server.wait(check=True)


def complaints(path):
    """The frames that Wireshark warns of. Its guess at a payload is no matter of ours."""
    command = ["tshark", "-n", "-r", path, "-o", "ip.check_checksum:TRUE", "-o",
               "udp.check_checksum:TRUE", "-Y", "_ws.expert.severity >= warning || !infiniband"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_same_device_traffic_is_captured_once(any_lab, shared):
    lab = any_lab
    path = shared / "out.pcap"
    before = sent(lab)
    capture = start(lab, ["rdmadump", "-i", "rxe0", "-B", "8MiB", "-w", path], "listening on")
    perftest(lab, "ib_write_bw -x 1 -s 4096 -m 1024 -n 100 -u 20")
    rping(lab, 7621, "2001:db8::1")
    stop(capture)

    packets = rows("-r", path)
    assert len(packets) == sent(lab) - before
    assert f"{len(packets)} packets captured" in capture.stderr
    assert "0 packets lost by the kernel probes" in capture.stderr
    assert set(values(packets, "icrc")) == {"ok"}
    assert {packet["src"] for packet in packets} == {ADDRESS, "2001:db8::1"}
    assert [len(select(packets, opcode=opcode)) for opcode in (6, 7, 8)] == [100, 200, 100]
    assert all(abs(float(packet["time"]) - time.time()) < 3600 for packet in packets)
    assert complaints(path) == ""


def test_losses_are_counted(lab, shared):
    before = sent(lab)
    capture = start(lab, ["rdmadump", "-i", "rxe0", "-B", "1MiB", "-w", shared / "out.pcapng"],
                    "listening on")
    capture.kill(signal.SIGSTOP)
    perftest(lab, "ib_write_bw -x 1 -s 16384 -m 1024 -n 100 -u 20")
    capture.kill(signal.SIGCONT)
    stop(capture)
    kept, lost = (int(re.search(rf"(\d+) packets {what}", capture.stderr)[1])
                  for what in ("captured", "lost"))
    assert kept and lost and kept + lost == sent(lab) - before


def test_mads(any_lab, shared):
    lab = any_lab
    path = shared / "out.pcapng"
    everything = lab.start(["rdmadump", "-i", "mad", "-w", path])
    filtered = lab.start("rdmadump -i mad:rxeb cm req or cm rej")
    everything.wait_for_output("listening on")
    filtered.wait_for_output("listening on")
    rping(lab, 7622)
    lab.run("rping -c -I 198.51.100.1 -a 198.51.100.2 -p 7623", check=False)
    stop(everything)

    frames = tshark(path, "infiniband.mad.attributeid", "ip.src", "ip.dst",
                    "frame.packet_flags_direction", "infiniband.cm.req.serviceid.dport")
    for direction in 1, 2:
        one_way = [frame for frame in frames
                   if int(frame["frame.packet_flags_direction"], 16) == direction]
        attributes = [int(frame["infiniband.mad.attributeid"], 16) for frame in one_way]
        # REQ, REP, RTU and DREQ, then perhaps a second DREQ, a DREP, and the refused REQ.
        assert attributes[:4] == [0x10, 0x13, 0x14, 0x15] and attributes[-2:] == [0x10, 0x12]
        assert int(one_way[0]["infiniband.cm.req.serviceid.dport"], 16) == 7622
        assert (one_way[-2]["ip.src"], one_way[-2]["ip.dst"]) == ("198.51.100.1", "198.51.100.2")
    assert complaints(path) == ""

    request, reject = stop(filtered).stdout.splitlines()
    assert "REQ" in request and request.endswith("[received]")
    assert "REJ" in reject and reject.endswith("[sent]")


class Totals:
    """The bytes that a running rdmatop has counted for each owner."""

    def __init__(self, lab):
        self.process = start(lab, "rdmatop --json -d 0.2", "\n")

    def samples(self):
        return [json.loads(line) for line in self.process.stdout.split("\n")[:-1]]

    def now(self, comm):
        wanted = len(self.samples()) + 2
        deadline = time.monotonic() + 180
        while len(self.samples()) < wanted:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return self.of(self.samples()[-1], comm)

    @staticmethod
    def of(sample, comm):
        return [qp["exact"] for owner in select(sample["processes"], comm=comm)
                for qp in owner["qps"]]


def test_rdmatop_counts_bytes(any_lab):
    lab = any_lab
    top = Totals(lab)
    program = lab.start("mishap no_receive_ud")
    lab.wait_for(f"grep -q '^0 0x0 ' /proc/{program.pid}/syscall")
    assert [(qp["source"], qp["send"]["bytes"], qp["receive"]["bytes"])
            for qp in top.now("mishap")] == [("kernel", 0, 4 * 64), ("kernel", 4 * 64, 0)]

    with Nvme(lab) as nvme:
        nvme.connect()
        nvme.read(1 << 20)
        got = sum(qp["receive"]["bytes"] for qp in top.now("nvme_rdma"))
        sent = sum(qp["send"]["bytes"] for qp in top.now("nvmet_rdma"))
        assert sent == got >= 1 << 20
    assert any(qp["receive"]["bytes_per_second"] for sample in top.samples()
               for qp in top.of(sample, "nvme_rdma"))
