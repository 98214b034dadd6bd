# SPDX-License-Identifier: MIT
"""report -c on a job, and traces beside their captures, on two hosts whose clocks are 5 s apart."""

import re
import shutil

from rdmadump.helpers import tshark
from report.helpers import events, lines, record, report
from tracer.helpers import LEAKS_ALLOWED

KIB = 1024
MPIRUN = ("mpirun --allow-run-as-root --mca plm_rsh_agent labsh --host lab1:2,lab2:2 "
          "--bind-to none --mca mpi_yield_when_idle 1 --mca btl self --mca osc ^ucx --mca pml ucx "
          "--mca pml_ucx_tls any --mca pml_ucx_devices any -x PATH -x UCX_NET_DEVICES=rxe0:1 "
          "-x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_UD_VERBS_ETH_DGID_CHECK=n")


def record_ends(two_hosts, shared, port, command):
    """The client, on lab2, takes the capture. Returns both directories."""
    lab1, lab2 = two_hosts
    server = lab1.start(["ibvtrace", "record", "-o", shared / "server", *command.split()])
    lab1.wait_for_listener(port)
    record(lab2, shared / "client", *command.split(), lab1.address, options=["--wire=rxe0"])
    assert server.wait() == 0
    return shared / "server", shared / "client"


def test_the_first_failure_comes_first(mlx5, shared):
    early = mlx5.run(["ibvtrace", "record", "-o", shared / "early", "sh", "-c",
                      "ulimit -c 0; exec wreck few crash"], check=False)
    assert early.returncode != 0
    record(mlx5, shared / "late", "wreck", "bad-key")
    text = report(mlx5, "-c", shared / "late", shared / "early").stdout
    assert re.search(r"First failure\n.*killed by SIGABRT\n\nLater failures.*\n.*\n"
                     r"error\[lkey-unknown\]", text)
    assert text.count("error[") == 1
    first, = events(lines(mlx5, "-c", shared / "late"), "first_failure")
    assert first["rule"] == "lkey-unknown"


def test_traffic_counts_unsignaled_requests_but_not_failed_ones(mlx5, shared):
    record(mlx5, shared / "trace", "wreck", "burst", "bad-key", "overflow")
    pair, = events(lines(mlx5, "-c", shared / "trace"), "traffic")
    assert (pair["requests"], pair["bytes"], pair["errors"]) == (9, 9000 + 6 * 64, 1)


def test_many_traces_read_the_same_through_temporary_files(mlx5, host, shared):
    """A second host name makes it read them twice, to compare clocks."""
    record(mlx5, shared / "job" / "0", "wreck", "burst", "bad-key")
    mlx5.run(["unshare", "--map-root-user", "--uts", "sh", "-c",
              f"hostname other && ibvtrace record -o {shared}/job/1 wreck burst"])
    for copy in range(2, 10):
        shutil.copytree(shared / "job" / "1", shared / "job" / str(copy))

    def reading(directory, *injection):
        process = host.run(["strace", "-o", shared / "calls", "-e", "trace=openat,write",
                            *injection, "ibvtrace", "report", "--json", shared / "job"],
                           env={"TMPDIR": directory} | LEAKS_ALLOWED)
        return process.stdout, (shared / "calls").read_text().count("O_TMPFILE")

    direct, files = reading(shared / "missing")
    assert files == 0 and "lkey-unknown" in direct
    assert reading(shared) == (direct, 10)
    assert reading(shared, "-e", "inject=write:error=ENOSPC:when=2") == (direct, 10)


def test_a_refusal_is_seen_on_the_wire(two_hosts, host, shared):
    ends = record_ends(two_hosts, shared, 18600, "stale_key stale")
    story, = events(lines(host, *ends), "wire", status="REM_ACCESS_ERR")
    assert (story["host"], story["fate"]) == ("lab2", "refused")
    assert [packet["name"] for packet in story["packets"]][-1] == "NAK"
    assert "the peer refused it: remote access error" in report(
        host, "--findings", *ends, check=False).stdout


def test_netem_loss_is_attributed(two_hosts, host, shared):
    lab1, lab2 = two_hosts
    # Only RoCE's UDP goes through netem, which drops a packet before the capture can see it.
    lab2.run("tc qdisc add dev lab0 root handle 1: prio bands 4 && "
             "tc qdisc add dev lab0 parent 1:4 netem loss 2% && "
             "tc filter add dev lab0 parent 1: protocol ip u32 match ip protocol 17 0xff "
             "flowid 1:4")
    try:
        ends = record_ends(two_hosts, shared, 18515,
                           "ib_write_bw -d rxe0 -x 1 -F -n 200 -s 4096 -m 1024 -t 8 -Q 4")
    finally:
        lab2.run("tc qdisc del dev lab0 root")

    frames = tshark(shared / "client/lab2/wire.pcapng", "ip.src", "infiniband.bth.psn",
                    "infiniband.aeth.syndrome")
    sent = [int(frame["infiniband.bth.psn"]) for frame in frames if frame["ip.src"] == lab2.address]
    found = lines(host, *ends)
    start = events(found, "ibv_modify_qp", host="lab2", qp_state="RTS")[0]["sq_psn"]

    def request(psn):
        return (psn - start) % 2**24 // 4

    asked_for = {request(int(frame["infiniband.bth.psn"])) for frame in frames
                 if frame.get("infiniband.aeth.syndrome") == "96"}
    order = [(psn - start) % 2**24 for psn in sent]
    skipped = {psn // 4 for at, psn in enumerate(order)
               if psn not in order[:at] and psn < max(order[:at], default=0)}
    lost = {request(line["first_psn"]) for line in events(found, "wire", fate="lost")}
    assert asked_for and asked_for <= lost <= asked_for | skipped
    assert len(lost) < 100
    capture, = events(found, "wire_summary")[0]["captures"]
    assert capture["tied"] > 0.98 * capture["packets"] > 750


def test_the_traffic_matrix_of_an_mpi_job(two_hosts, host, shared):
    two_hosts[0].run(f"{MPIRUN} $(which ibvtrace) record -o {shared}/job $(which mpi_ring)",
                     timeout=400)
    matrix = {(line["rank"], line["to_rank"]): line["bytes"] + line["read_bytes"]
              for line in events(lines(host, "-c", shared / "job"), "traffic")}
    for rank in range(4):
        payload = (rank + 1) * 256 * KIB
        assert payload <= matrix.pop((rank, (rank + 1) % 4)) < payload + 32 * KIB
    assert all(size < 32 * KIB for size in matrix.values())
    assert re.search(r"rank 1 on lab1 +rank 2 on lab2 +\d+ +5\d\d KiB",
                     report(host, "-c", shared / "job").stdout)
