# SPDX-License-Identifier: MIT
"""Live captures of Soft-RoCE, on the veth pair between rxea and rxeb."""

import json
import signal
import time
from collections import Counter

import pytest

from harness import rping_passed
from rdmadump import packets
from rdmadump.helpers import dump, rows, tshark
from rdmadump.menagerie import SEGMENTS
from rdmatop.helpers import AS_ADAPTER, Holder

A, B = "198.51.100.1", "198.51.100.2"


def capture(lab, *arguments):
    process = lab.start(["rdmadump", "-B", "16MiB", *arguments])
    process.wait_for_output("listening on")
    return process


def stop(process, how=signal.SIGINT):
    process.kill(how)
    assert process.wait() == 0, process.stderr
    return process


def rping(lab, port, count=3):
    server = lab.start(f"rping -s -a {B} -p {port} -C {count}")
    lab.wait_for_listener(port)
    client = lab.start(f"rping -c -I {A} -a {B} -p {port} -C {count}")
    assert rping_passed(client) and rping_passed(server)


def perftest(lab, program, options):
    command = f"{program} -x 1 -F {options}"
    server = lab.start(f"{command} -d rxeb")
    lab.wait_for_listener(18515)
    lab.run(f"{command} -d rxea 127.0.0.1")
    server.wait(check=True)


def sent(lab, *devices):
    files = " ".join(f"/sys/class/infiniband/{name}/ports/1/hw_counters/sent_pkts"
                     for name in devices)
    return sum(map(int, lab.run(f"cat {files}").stdout.split()))


def test_rping(any_lab, shared):
    before = sent(any_lab, "rxea", "rxeb")
    process = capture(any_lab, "-i", "rxea", "-w", shared / "out.pcapng")
    rping(any_lab, 7301)
    stop(process)
    found = tshark(shared / "out.pcapng", "infiniband.bth.opcode", "frame.time_epoch")
    opcodes = Counter(frame["infiniband.bth.opcode"] for frame in found)
    assert (opcodes["4"], opcodes["10"], opcodes["12"]) == (12, 3, 3)
    assert len(found) == sent(any_lab, "rxea", "rxeb") - before
    assert all(abs(float(frame["frame.time_epoch"]) - time.time()) < 3600 for frame in found)
    assert f"{len(found)} packets captured" in process.stderr
    assert "rxea: 0 packets dropped" in process.stderr


def test_perftest_on_two_interfaces_with_rotation_in_roots_own_directory(lab, shared):
    lab.run("install -d -m 700 /tmp/private")
    process = capture(lab, "-i", "va", "-i", "any", "-w", "/tmp/private/out.pcapng", "-C", "200k",
                      "write")
    status = lab.run(f"cat /proc/{process.pid}/status").stdout
    assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    perftest(lab, "ib_write_bw", "-n 20 -s 4096 -m 1024 -u 0")
    stop(process, signal.SIGTERM)
    assert int(lab.run("ls /tmp/private | wc -l").stdout) > 1
    lab.run(f"cat /tmp/private/* > {shared}/all.pcapng; rm -r /tmp/private")
    found = tshark(shared / "all.pcapng", "frame.interface_name", "infiniband.bth.psn")
    assert Counter(frame["frame.interface_name"] for frame in found) == {"va": 80, "any": 160}
    assert len({frame["infiniband.bth.psn"] for frame in found}) == 80


def test_multicast(lab, shared):
    process = capture(lab, "-i", "va", "-w", shared / "out.pcap", "-c", 5, "multicast")
    # mckey leaves with sends still queued, so one run may put a single packet on the wire.
    lab.start(f"while mckey -m 239.1.1.1 -b {A} -s -C 500; do :; done")
    assert process.wait() == 0
    assert tshark(shared / "out.pcap", "ip.dst", "infiniband.bth.destqp") == \
        [{"ip.dst": "239.1.1.1", "infiniband.bth.destqp": "0xffffff"}] * 5


@pytest.mark.parametrize("fault", ["loss", "corrupt"])
def test_netem(lab, shared, fault):
    process = capture(lab, "-i", "rxeb", "-w", shared / "out.pcapng")
    # A spoilt ARP request would be tried again only after the QP has given up.
    lab.run(f"ip neigh replace {B} dev va lladdr $(cat /sys/class/net/vb/address) nud permanent;"
            f"tc qdisc add dev va root netem {fault} 8%")
    try:
        perftest(lab, "ib_write_bw", "-n 6 -s 32768 -m 1024 -t 6 -u 16")
    finally:
        lab.run(f"tc qdisc del dev va root; ip neigh del {B} dev va")
    stop(process)
    found = rows("-r", shared / "out.pcapng")
    theirs = tshark(shared / "out.pcapng", "infiniband.aeth.syndrome")
    flow = max(rows("-r", shared / "out.pcapng", "--flows"), key=lambda flow: flow["packets"])
    assert len(found) == len(theirs)
    assert any(row["icrc"] == "bad" for row in found) == (fault == "corrupt")
    assert flow["retransmissions"] > 0
    assert flow["naks"] == theirs.count({"infiniband.aeth.syndrome": "96"}) > 0
    assert (flow["messages"], flow["bytes"]) == (6, 6 * 32768)


def test_drops_are_counted_and_the_rest_drained(lab, shared):
    before = sent(lab, "rxea", "rxeb")
    process = capture(lab, "-i", "rxea", "-B", "512KiB", "-w", shared / "out.pcapng")
    process.kill(signal.SIGSTOP)
    perftest(lab, "ib_write_bw", "-n 12 -s 65536 -m 1024 -t 1 -u 0")
    process.kill(signal.SIGINT)
    stop(process, signal.SIGCONT)
    done = dump("-r", shared / "out.pcapng")
    dropped = sent(lab, "rxea", "rxeb") - before - len(done.lines)
    assert done.lines and dropped > 0
    assert f"rxea: {dropped} packets dropped by the kernel" in process.stderr
    assert f"the capture dropped {dropped} packets" in done.errors


def test_pid_follows_later_qps_both_ways_and_no_others(lab, shared):
    client = lab.start(f"read; exec rping -c -I {A} -a {B} -p 7303")
    process = capture(lab, "-i", "va", "--pid", client.pid, "--json", "-c", 40, "-w",
                      shared / "out.pcapng")
    rping(lab, 7302)
    server = lab.start(f"rping -s -a {B} -p 7303")
    lab.wait_for_listener(7303)
    client.write("\n")
    assert process.wait() == 0
    request, reply, *rest = found = [json.loads(line) for line in process.stdout.splitlines()]
    assert request["mad"]["records"][0]["dest_port"] == 7303
    assert reply["mad"]["attribute_name"] == "REP"
    one, other = f'pid {client.pid} "rping"', f'pid {server.pid} "rping"'
    assert {(row["src"], row["comment"]) for row in rest} == \
        {(A, f"from {one} to {other}"), (B, f"from {other} to {one}")}
    assert tshark(shared / "out.pcapng", "frame.comment") == \
        [{"frame.comment": row["comment"]} for row in found]


def test_pid_without_the_cm(lab):
    server = lab.start("ibv_rc_pingpong -d rxeb -g 1 -n 100000 -e -s 64")
    lab.wait_for_listener(18515)
    process = capture(lab, "-i", "rxea", "--pid", server.pid, "--json", "-c", 8)
    lab.start("ibv_rc_pingpong -d rxea -g 1 -n 100000 -e -s 64 127.0.0.1")
    assert process.wait() == 0
    found = [json.loads(line) for line in process.stdout.splitlines()]
    assert [row["frame"] for row in found] == list(range(1, 9))
    assert {row["src"] for row in found} == {A, B}


def test_pid_among_many_qps_reads_no_list_on_the_capture_thread(lab):
    Holder(lab, "qps 300")
    server = lab.start("read; exec ibv_rc_pingpong -d rxeb -g 1 -n 100000 -e -s 64")
    process = lab.start([*AS_ADAPTER, "LOG_DUMPS=1", "rdmadump", "-B", "16MiB", "-i", "rxea",
                         "--pid", server.pid, "--json", "-c", 8])
    process.wait_for_output("listening on")
    server.write("\n")
    lab.wait_for_listener(18515)
    lab.start("ibv_rc_pingpong -d rxea -g 1 -n 100000 -e -s 64 127.0.0.1")
    assert process.wait() == 0
    assert json.loads(process.stdout.splitlines()[0])["frame"] == 1
    assert "by thread" in process.stderr and f"by thread {process.pid}\n" not in process.stderr


def test_iwarp_on_the_loopback_device(lab, shared):
    (shared / "request").write_bytes(packets.mpa_setup("Req") + b"".join(packets.fpdus(SEGMENTS)))
    process = capture(lab, "-i", "lo", "--json")
    # Any listener will do to take the bytes.
    lab.start("ibv_rc_pingpong -d rxea -g 1")
    lab.wait_for_listener(18515)
    lab.run(f"cat {shared}/request > /dev/tcp/127.0.0.1/18515")
    found = [json.loads(line) for line in stop(process).stdout.splitlines()]
    assert [row["mpa_crc"] for row in found] == ["ok"] * len(SEGMENTS)


def test_sources_are_listed_and_explained(lab):
    listed = lab.run("rdmadump -D", user="lab").stdout
    ways = dict(line.split(None, 1) for line in listed.splitlines())
    assert "libpcap on va" in ways["rxea"] and "libpcap" in ways["vb"]
    denied = lab.run("rdmadump -i rxea", user="lab", check=False)
    assert denied.returncode == 1 and "CAP_NET_RAW" in denied.stderr
    assert "-D lists" in lab.run("rdmadump -i rxea/2", check=False).stderr
    silent = stop(capture(lab, "-i", "lab0")).stderr
    assert "never reach lab0" in silent and "rxea rxeb" in silent


def test_extcap(lab, shared):
    assert "interface {value=rdma:rxea}" in lab.run("rdmadump --extcap-interfaces").stdout
    ask = "rdmadump --extcap-interface rdma:rxea --extcap-capture-filter"
    assert lab.run(f"{ask} cm").stdout == ""
    assert "unknown word" in lab.run(f"{ask} bogus").stdout
    lab.run("rm -f /tmp/extcap; mkfifo /tmp/extcap")
    reader = lab.start("exec rdmadump -r /tmp/extcap -c 1 -w - > " + str(shared / "out"))
    process = lab.start(f"{ask} 'cm req' --capture --fifo /tmp/extcap")
    lab.wait_for(f"grep -q 'Uid:.65534' /proc/{process.pid}/status")
    rping(lab, 7304, count=1)
    assert reader.wait() == 0
    assert rows("-r", shared / "out")[0]["mad"]["attribute_name"] == "REQ"
    assert stop(process, signal.SIGTERM).stderr == ""
