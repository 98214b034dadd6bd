"""NVMe over RDMA, as its operator sees it."""

from kernel.helpers import READY, Nvme, read_records, select, start, stop, values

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
