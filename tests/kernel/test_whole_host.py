# SPDX-License-Identifier: MIT
"""One `ibvtrace kernel` for each kernel watches many workloads, since loading it is slow."""

from types import SimpleNamespace

import pytest

from kernel.helpers import (ADDRESS, READY, Nvme, problems, read_records, rping, select, start,
                            stop, values)

READ_SIZE = 57344
DROPS = {
    "bad_icrc": "BAD_ICRC",
    "wrong_qkey": "WRONG_QKEY",
    "no_such_qp": "NO_SUCH_QP",
    "not_ready": "QP_NOT_READY",
    "no_receive_ud": "NO_RECEIVE_POSTED",
    "no_receive_uc": "NO_RECEIVE_POSTED",
    "no_receive_rc": "NO_RECEIVE_POSTED",
}


def provoke_drops(lab, path, names):
    """Each program lives until its drop has been seen."""
    programs = {name: lab.start(["mishap", name]) for name in names}
    for program in programs.values():
        lab.wait_for(f"grep -q 'rxe_drop.*\"pid\":{program.pid},' {path}")
        program.close_stdin()
        program.wait(check=True)
    return programs


@pytest.fixture(scope="module")
def run(any_lab, make_shared):
    lab = any_lab
    path = make_shared() / "trace.json"
    with Nvme(lab) as nvme:
        tracer = start(lab, ["ibvtrace", "kernel", "--json", "-o", path], READY)
        nvme.connect()
        nvme.read(READ_SIZE)
        nvme.disconnect()
    server, client = rping(lab, 7601)
    refused = lab.run(f"rping -c -a {ADDRESS} -p 7602", check=False)
    # On 6.1, Soft-RoCE does not check a datagram's length until it copies it.
    mishaps = provoke_drops(lab, path, [*DROPS, *["too_small"] * (lab.kernel != "6.1")])
    mishaps["failures"] = lab.run(["mishap", "failures"], user="lab")
    mishaps["cq_overrun"] = lab.run(["mishap", "cq_overrun"])
    lab.run("ip link add flap type dummy && ip link set flap up && "
            "rdma link add rxeflap type rxe netdev flap && ip link set flap down")
    lab.wait_for(f"grep -q PORT_ERR {path}")
    lab.run("rdma link delete rxeflap && ip link delete flap")
    stop(tracer)
    return SimpleNamespace(records=read_records(path), messages=tracer.stderr, server=server,
                           client=client, refused=refused.pid, mishaps=mishaps)


def of_mishap(run, name):
    program = run.mishaps[name]
    return select(run.records, pid=program.pid), int(program.stdout)


def skipped(run):
    """The kernel skips a probe that an interrupt enters again, as it may in any run."""
    return sum(values(select(run.records, "lost"), "count"))


def test_every_probe_loads_and_records_are_in_order(run):
    assert run.messages.count("\n") == 1, run.messages
    times = [int(record["time"].replace(".", "")) for record in run.records
             if record["event"] not in ("finding", "repeats")]
    assert times == sorted(times)


@pytest.mark.parametrize("module, call", [("nvme_rdma", "cma_connect"),
                                          ("nvmet_rdma", "cma_accept")])
def test_nvme_connects(run, module, call):
    records = select(run.records, owner=module)
    assert set(values(records, "pid")) == {None}
    made = select(records, "ib_create_qp", qp_type="RC", failed=False)
    assert len(made) == 2
    assert values(select(records, call), "qp_num") == values(made, "qp_num")
    assert len(select(records, "cma_event", event_type="ESTABLISHED")) == 2
    for qp in values(made, "qp"):
        states = values(select(records, "ib_modify_qp", qp=qp), "qp_state")
        assert list(dict.fromkeys(states)) == ["INIT", "RTR", "RTS", "ERR"]
        assert len(select(records, "ib_destroy_qp", qp=qp)) == 1


def test_nvme_read_is_seen_from_both_modules(run):
    host = select(run.records, owner="nvme_rdma")
    target = select(run.records, owner="nvmet_rdma")
    [region] = select(host, "ib_post_send", opcode="REG_MR", length=READ_SIZE)
    [write] = select(target, "ib_post_send", opcode="RDMA_WRITE", length=READ_SIZE)
    assert (write["rkey"], write["remote_addr"]) == (region["rkey"], region["remote_addr"])
    assert select(host, "ib_completion", status="SUCCESS", invalidated_rkey=region["rkey"])
    assert select(host, "ib_alloc_mr") and select(target, "ib_post_recv")
    commands = select(host, "ib_post_send", opcode="SEND")
    received = select(target, "ib_completion", status="SUCCESS", opcode="RECV")
    assert abs(len(received) - len(commands)) <= skipped(run) < len(commands) / 4


def test_healthy_owners_get_no_findings(run):
    modules = [finding for finding in select(run.records, "finding", pid=None)
               if finding["rule"] != "device-down"]
    assert set(values(modules, "rule")) == ({"incomplete"} if skipped(run) else set())
    assert select(run.records, "finding", pid=run.server) == []
    assert select(run.records, "finding", pid=run.client) == []


def test_rping(run):
    server = select(run.records, pid=run.server)
    client = select(run.records, pid=run.client)
    assert set(values(select(server, "ib_create_qp") + select(client, "ib_reg_mr"), "owner")) \
        == {"rping"}
    [ready] = select(client, "ib_modify_qp", qp_state="RTR")
    assert [ready["dest_qp_num"]] == values(select(server, "ib_create_qp"), "qp_num")
    assert (ready["ah_dgid"], ready["device"]) == (f"::ffff:{ADDRESS}", "rxe0")
    assert values(select(server, "cma_event"), "event_type")[:3] \
        == ["CONNECT_REQUEST", "ESTABLISHED", "DISCONNECTED"]
    assert values(select(server, "cma_listen"), "bound") == [f"{ADDRESS}:7601"]
    regions = select(client, "ib_reg_mr")
    assert len(regions) == 4 and all(region["lkey"] and region["pd"] for region in regions)
    assert sorted(values(select(client, "ib_dereg_mr"), "mr")) == sorted(values(regions, "mr"))
    assert values(select(client, "process_exit"), "code") == [0]


def test_reject(run):
    assert values(select(run.records, "ib_send_cm_rej"), "reason") == ["INVALID_SERVICE_ID"]
    client = select(run.records, pid=run.refused)
    assert values(select(client, "cma_event", event_type="REJECTED"), "status") == [8]
    assert problems(client) == ["cm-rejected"]


@pytest.mark.parametrize("name", DROPS)
def test_drop(run, name):
    records, qp_num = of_mishap(run, name)
    drops = select(records, "rxe_drop")
    assert {(drop["reason"], drop["dest_qp"]) for drop in drops} == {(DROPS[name], qp_num)}
    assert len(drops) == 1 or name == "no_such_qp"


def test_drops_tell_of_their_packets(run):
    records, _ = of_mishap(run, "wrong_qkey")
    [drop] = select(records, "rxe_drop")
    assert (drop["qkey"], drop["expected_qkey"]) == (0x2222, 0x1111)
    assert problems(records) == ["ud-qkey-mismatch"]
    [drop] = select(of_mishap(run, "bad_icrc")[0], "rxe_drop")
    assert (drop["device"], drop["sgid"], drop["src_qp"], drop["psn"]) \
        == ("rxeb", "::ffff:198.51.100.1", 99, 7)
    if "too_small" in run.mishaps:
        records, _ = of_mishap(run, "too_small")
        assert values(select(records, "rxe_drop"), "reason") == ["RECEIVE_TOO_SMALL"]
        assert problems(records) == ["recv-too-small"]


def test_failures_have_their_errno_and_rules_explain_them(run):
    records, _ = of_mishap(run, "failures")
    assert [(call.get("command", call["event"]), call["error"])
            for call in select(records, failed=True)] == [
        ("ib_modify_qp", "EINVAL"), ("MODIFY_QP", "EINVAL"), ("ib_create_qp", "EINVAL"),
        ("CREATE_CQ", "EINVAL"), ("ib_reg_mr", "EINVAL"), ("ib_reg_mr", "ENOMEM")]
    assert set(values(select(records, "finding"), "rule")) == {
        "qp-attr-missing", "over-device-limit", "mr-bad-access", "memlock-limit", "call-failed"}


def test_events(run):
    records, _ = of_mishap(run, "cq_overrun")
    assert set(values(select(records, "ib_async_event"), "event_type")) == {"CQ_ERR"}
    assert problems(records) == ["cq-overrun"]
    assert select(run.records, "ib_async_event", event_type="PORT_ERR", port_num=1, owner="ib_core")
