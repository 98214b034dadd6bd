# SPDX-License-Identifier: MIT
"""Unmodified UCX and Open MPI on the software ConnectX, with their mlx5 transports."""

import json
import os
from collections import Counter

import pytest

from harness import BUILD, mpirun, skip_under_sanitizers, ucx_perftest
from tracer.helpers import trace

KIB = 1024
both_transports = pytest.mark.parametrize("transport", ["rc_x", "dc_x"])
# Otherwise UCX keeps a region registered after the program has let go of it.
NO_CACHE = {"UCX_IB_REG_METHODS": "direct", "UCX_RCACHE_ENABLE": "n",
            "UCX_WARN_UNUSED_ENV_VARS": "n"}


def requests(events):
    sends = events.named("ibv_post_send")
    assert all(send["direct"] and "wr_id" not in send for send in sends)
    return Counter((send["opcode"], send["length"]) for send in sends)


def assert_whole_and_healthy(events):
    assert (events.lost, events.alarms) == (0, [])
    assert {queue["visibility"] for queue in events.named("direct_queue")} == {"FOLLOWED"}
    assert not events.named("finding", rule="data-path-bypassed")
    assert all("number" in completion for completion in events.named("completion"))


def errors(events):
    return [finding["rule"] for finding in events.named("finding", severity="error")]


@both_transports
def test_perftest_is_counted_exactly(mlx5, shared, ucx, transport):
    perftest = ucx_perftest(os.environ["RDMASCOPE_UCX"] if ucx else "/usr")
    env = ucx | {"UCX_TLS": transport}
    server = mlx5.start(perftest, env=env)
    mlx5.wait_for_listener(13337)
    events = trace(mlx5, shared, *perftest, "127.0.0.1", "-t", "ucp_put_bw", "-n", 5000,
                   "-w", 0, "-s", 72, env=env)
    assert server.wait() == 0
    # Apart from its iterations, it writes once to say that it has ended.
    assert requests(events)["RDMA_WRITE", 72] == 5001
    assert_whole_and_healthy(events)


@pytest.mark.parametrize("transport, devx", [("rc_x", "y"), ("dc_x", "y"), ("rc_x", "n"),
                                             ("dc_x", "n")])
def test_every_kind_of_request_is_counted_exactly(mlx5, shared, ucx, transport, devx):
    events = trace(mlx5, shared, "ucx_exchange", "count", 700,
                   env=ucx | {"UCX_TLS": transport, "UCX_IB_MLX5_DEVX": devx})
    counts = requests(events)
    assert [counts["RDMA_WRITE", 40], counts["RDMA_WRITE", 3000], counts["RDMA_READ", 5000],
            counts["SEND", 110]] == [700] * 4
    assert len(events.named("completion", opcode="RECV", byte_len=110)) == 700
    assert len(events.named("completion", opcode="RDMA_READ", byte_len=5000)) == 700
    assert bool(events.named("devx_create_qp")) == (devx == "y")
    # libmlx5 implements ibv_alloc_dm() with a call to its own mlx5dv_alloc_dm().
    assert not events.named("mlx5dv_alloc_dm")
    assert not events.named("finding", rule="leak")
    assert_whole_and_healthy(events)

    write = events.named("ibv_post_send", length=3000)[0]
    regions = [event for event in events if event.get("rkey") == write["rkey"] and "mr" in event]
    assert [region["pid"] != write["pid"] for region in regions] == [True]
    assert write["sg_list"][0]["length"] == 3000
    if transport == "dc_x":
        targets = [event.get("qp_num") for event in events if event["pid"] != write["pid"]]
        assert write["remote_qpn"] in targets


def test_datagrams_are_counted_exactly(mlx5, shared, ucx):
    events = trace(mlx5, shared, "ucx_exchange", "count", 300, env=ucx | {"UCX_TLS": "ud_x"})
    # UCX resends what is acknowledged late, so only the two ends' counts must agree.
    sent = requests(events)["SEND", 116]
    assert sent == len(events.named("completion", opcode="RECV", byte_len=116 + 40)) >= 300
    assert_whole_and_healthy(events)


def test_threads_that_share_a_worker(mlx5, shared, ucx):
    """One can post over what another's progress call has freed, if that one loses the CPU."""
    events = trace(mlx5, shared, "ucx_exchange", "threads", 1000, env=ucx | {"UCX_TLS": "rc_x"})
    unseen = 4000 - requests(events)["RDMA_WRITE", 40]
    # Each takes two blocks, and a flush that is lost among them takes one.
    assert 0 <= events.lost - 2 * unseen <= 4 and unseen < 400
    assert errors(events) == (["incomplete"] if events.lost else [])
    if not events.lost:
        assert_whole_and_healthy(events)


def test_requests_are_read_before_the_progress_call_posts_over_them(mlx5, shared, ucx):
    slow = {"LD_PRELOAD": BUILD / "tests/direct/programs/libslow_progress.so"}
    events = trace(mlx5, shared, "ucx_exchange", "count", 700, env=ucx | slow | {"UCX_TLS": "rc_x"})
    assert requests(events)["RDMA_WRITE", 40] == 700
    assert_whole_and_healthy(events)


def test_a_child_leaves_its_parents_rings_alone(mlx5, shared, ucx):
    events = trace(mlx5, shared, "ucx_exchange", "fork", 100,
                   env=ucx | {"UCX_TLS": "rc_x", "UCX_IB_FORK_INIT": "y"})
    assert requests(events)["RDMA_WRITE", 40] == 200
    assert_whole_and_healthy(events)


@both_transports
@pytest.mark.parametrize("scenario, rule, status, env", [
    ("bounds", "rkey-bounds", "REM_ACCESS_ERR", {}),
    ("stale", "rkey-unknown", "REM_ACCESS_ERR", NO_CACHE),
    ("killed", "peer-gone", "RETRY_EXC_ERR", {})], ids=["bounds", "stale", "killed"])
def test_a_failure_is_explained(mlx5, shared, ucx, transport, scenario, rule, status, env):
    events = trace(mlx5, shared, "ucx_exchange", scenario, check=False,
                   env=ucx | env | {"UCX_TLS": transport, "UCX_HANDLE_ERRORS": "none"})
    assert errors(events) == [rule]
    failure = events.named("completion", status=status)[0]
    request, = events.named("ibv_post_send", pid=failure["pid"], qp=failure["qp"],
                            number=failure["number"])
    assert (request["opcode"], request["length"]) == ("RDMA_WRITE", 64)
    assert failure["vendor_err"]
    site = events.named("finding", rule=rule)[0]["call_site"]
    assert "fail_to_put" in [frame["function"] for frame in site["callers"]]


def test_on_roce(adapter, shared, ucx):
    events = trace(adapter("mlx5", devices=2, roce=True), shared, "ucx_exchange", "bounds",
                   check=False, env=ucx | {"UCX_TLS": "dc_x", "UCX_HANDLE_ERRORS": "none"})
    assert errors(events) == ["rkey-bounds"]
    assert all(ah["dlid"] == 0 and "dgid" in ah for ah in events.named("adopted_ah"))


@pytest.mark.parametrize("ranks", [4, 32])
def test_the_traffic_matrix_of_an_mpi_job(mlx5, shared, ucx, ranks):
    mlx5.run(["ibvtrace", "record", "-o", shared / "job", "--", *mpirun(ranks, "mpi_pairs")],
             env=ucx)
    report = mlx5.run(["ibvtrace", "report", "-c", "--json", shared / "job"])
    lines = [json.loads(line) for line in report.stdout.splitlines()]
    matrix = Counter()
    for line in lines:
        if line["event"] == "traffic":
            matrix[line["rank"], line["to_rank"]] += line["bytes"]
            matrix[line["to_rank"], line["rank"]] += line["read_bytes"]
            # A request that is read together with its completion is only a tick older.
            assert line.get("latency_p50_ns") not in range(10)
    for rank in range(ranks):
        for step, units in ((1, rank + 1), (3, rank + 33)):
            assert 0 <= matrix.pop((rank, (rank + step) % ranks)) - units * 64 * KIB < 16 * KIB
    assert all(size < 16 * KIB for size in matrix.values())
    assert [line["message"] for line in lines
            if line["event"] == "finding" and line["severity"] != "note"] == []


def test_a_snapshot_of_rc_verbs_has_lost_nothing(mlx5):
    skip_under_sanitizers("UCX rewrites the allocation functions, as a sanitizer does")
    program = mlx5.start(["ibvtrace", "flight", "--", "ucx_exchange", "stuck"],
                         env={"UCX_TLS": "rc_verbs,ud_verbs"})
    program.wait_for_output("\n")
    report = mlx5.run(["ibvtrace", "report", "--json", "-p", program.stdout.strip()], check=False)
    lines = [json.loads(line) for line in report.stdout.splitlines()]
    assert {line["reason"] for line in lines if line["event"] == "lost"} == {"HISTORY"}
    assert all("number" in line for line in lines if line["event"] == "completion")


def test_uct_alone_is_sampled(mlx5, shared, ucx):
    perftest = ucx_perftest(os.environ["RDMASCOPE_UCX"] if ucx else "/usr")
    test = ["-t", "put_bw", "-x", "rc_mlx5", "-d", "mlx5_0:1", "-n", 1000, "-w", 0]
    server = mlx5.start([*perftest, *test], env=ucx)
    mlx5.wait_for_listener(13337)
    events = trace(mlx5, shared, *perftest, "127.0.0.1", *test, env=ucx)
    assert server.wait() == 0
    assert {queue["visibility"] for queue in events.named("direct_queue")} == {"SAMPLED"}
    indexes, = events.named("queue_indexes")
    assert indexes["completed"] == indexes["posted"] >= 1000
    assert events.named("finding", rule="data-path-bypassed") and not events.alarms
