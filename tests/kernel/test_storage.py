# SPDX-License-Identifier: MIT
"""NVMe over RDMA, as its operator sees it."""

import re

from kernel.helpers import READY, Nvme, read_records, select, start, stop, values
from rdmamsg.test_scenarios import netem
from rdmatop.helpers import Watch, until

NEAR, FAR = "198.51.100.1", "198.51.100.2"
READ_SIZE = 1 << 20


def test_an_initiator_that_reads_sends_only_its_commands(lab, shared):
    with Nvme(lab) as nvme:
        nvme.connect()
        tracer = start(lab, ["ibvtrace", "kernel", "-c", "--json", "-e", "send", "-o",
                             shared / "out.json"], READY)
        nvme.read(READ_SIZE)
        stop(tracer)
    sent = {owner: sum(values(select(read_records(shared / "out.json"), "qp_summary", owner=owner),
                              "send_bytes")) for owner in ("nvme_rdma", "nvmet_rdma")}
    assert 0 < sent["nvme_rdma"] < 16384 and sent["nvmet_rdma"] >= READ_SIZE


def outages(path):
    return [finding for finding in select(read_records(path), "finding", rule="connection-lost")
            if finding["message"].startswith("nvme_rdma")]


def details(finding):
    return {detail["label"]: detail["text"] for detail in finding["details"]}


def test_an_outage_is_one_finding_and_is_counted(lab, shared):
    path, peer = shared / "out.json", f"{FAR}:{Nvme.PORT}"

    def host_side():
        [entry] = select(watch.fresh()["peers"], comm="nvme_rdma", peer=peer)
        return entry

    def counts():
        return [host_side()[key] for key in ("connections", "connections_lost", "reconnects")]

    with Nvme(lab, FAR, NEAR) as nvme, netem(lab, "rdma") as lose:
        nvme.connect()
        lab.run("for file in /sys/block/nvme*n1/queue/io_timeout; do echo 2000 > $file; done")
        tracer = start(lab, ["ibvtrace", "kernel", "-Z", "--json", "-o", path], READY)
        watch = Watch(lab, "-p", "nvme_rdma", "--device", "rxea", delay=0.25)
        assert counts() == [2, 0, 0] and host_side()["serves"].startswith("nvme")
        assert re.search(r"MRS\nrxea +\d\d+\n\n", lab.run("rdmatop -n 1 -p nvme_rdma").stdout)

        lose("100%")
        lab.start("dd of=/dev/null bs=4k count=1 iflag=direct < /dev/nvme*n1")
        until(lambda: outages(path))
        until(lambda: counts() == [0, 2, 0])
        lose("0%")
        until(lambda: counts() == [2, 2, 2])
        nvme.read(4096)

        lab.run("cd /sys/kernel/config/nvmet && rm ports/88/subsystems/probed")
        until(lambda: len(outages(path)) == 2)
        lab.run("cd /sys/kernel/config/nvmet && ln -s $PWD/subsystems/probed ports/88/subsystems")
        until(lambda: counts() == [2, 4, 4])
        nvme.disconnect()
        assert counts() == [0, 4, 4]
        stop(tracer)

    silenced, closed = outages(path)
    assert re.fullmatch(rf"nvme_rdma lost 2 connections to {peer} \(nvme\d+\)", silenced["message"])
    assert details(silenced)["ended"].startswith("by this host")
    assert re.match(r"for [\d.]+ m?s: a SEND of 64 bytes", details(silenced)["unanswered"])
    assert details(closed)["ended"] == "by the peer, which disconnected"
    assert closed["flushed"] > 16
    assert not select(read_records(path), status="WR_FLUSH_ERR")
    assert any(entry["waiting_ns"] for sample in watch.samples() for entry in sample["peers"])
