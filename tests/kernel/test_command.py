# SPDX-License-Identifier: MIT
"""`ibvtrace kernel` with -p and with CMD, `record --kernel`, and hosts that cannot be probed."""

import re
import signal

import pytest

from kernel.helpers import ADDRESS, READY, problems, read_records, rping, select, start, values

PROBES = "bpftool link show; bpftool prog show"


def test_running_process(any_lab):
    lab = any_lab
    server = lab.start(f"nice -n 19 rping -s -a {ADDRESS} -p 7611")
    lab.wait_for_listener(7611)
    client = lab.start(f"nice -n 19 rping -c -a {ADDRESS} -p 7611")
    for process in server, client:
        lab.wait_for(f"rdma res show qp | grep -q 'RTS.* pid {process.pid} '")
    client.kill(signal.SIGSTOP)
    tracer = start(lab, ["ibvtrace", "kernel", "-p", server.pid], READY)
    tracer.wait_for_output("qp_state=RTS")
    rping(lab, 7612)
    client.kill()
    tracer.wait_for_output("event_type=DISCONNECTED")
    server.kill()

    # It ends with its process, and has shown no other.
    assert tracer.wait() == 0
    owners = re.findall(r"^ *\d+\.\d{6} ([^ /]+)", tracer.stderr, re.MULTILINE)
    assert set(owners) == {f"rping:{server.pid}"}
    assert f"+++ rping -s -a {ADDRESS} -p 7611 +++" in tracer.stderr
    assert "ib_destroy_qp(qp1) = 0" in tracer.stderr
    assert re.search(r"\+\+\+ (killed|exited).* \+\+\+\n$", tracer.stderr)


def test_command_is_seen_from_both_sides(lab, shared):
    """With --print, one run shows what `kernel -- CMD` would, and stores it too."""
    script = "mishap wrong_qkey && mishap no_such_qp && mishap failures"
    live = lab.run(["ibvtrace", "record", "--kernel", "--print", "-o", shared / "trace", "--",
                    "setpriv", "--bounding-set=-ipc_lock", "sh", "-c", script])
    assert re.search(r"ibv_modify_qp \.\.\.\n.*   ib_modify_qp\(qp1, .*\n.* ibv_modify_qp\(qp1, ",
                     live.stderr)
    lab.run(["ibvtrace", "report", "--json", "-o", shared / "out.json", shared / "trace"])
    records = read_records(shared / "out.json")
    wrong_qkey, no_such_qp, failures = (select(records, pid=pid)
                                        for pid in values(select(records, "process"), "pid"))

    calls = [call for call in wrong_qkey if call["event"].endswith("_modify_qp")]
    assert values(calls, "event") == ["ib_modify_qp", "ibv_modify_qp"] * 6
    for key in "qp", "qp_state":
        assert values(calls[::2], key) == values(calls[1::2], key)
    assert values(select(wrong_qkey, "rxe_drop"), "qp") == ["qp1"]
    assert not [record for record in records if record.get("pid") and "adopted" in record["event"]]

    assert problems(wrong_qkey) == ["ud-qkey-mismatch"]
    assert problems(failures) == ["qp-attr-missing", "mr-bad-access"]
    [finding] = select(no_such_qp, "finding", severity="error")
    assert any("NO_SUCH_QP" in detail["text"] for detail in finding["details"])


def test_summary_of_a_module_and_the_commands_status(lab):
    done = lab.run(["ibvtrace", "kernel", "--module", "ib-core", "-c", "-e", "send,cm", "--", "sh",
                    "-c", f"LD_PRELOAD= rping -c -a {ADDRESS} -p 7613; exit 3"], check=False)
    assert done.returncode == 3
    # The REQ and the REJ.
    assert re.search(r"^ib_post_send +2 +0 ", done.stderr, re.MULTILINE), done.stderr
    assert "ib_core qp1 rxe0/1 GSI" in done.stderr
    assert "cma_" not in done.stderr and "ib_completion" not in done.stderr


def test_nothing_outlives_a_kill(any_lab):
    before = any_lab.run(PROBES).stdout
    capture = start(any_lab, "rdmadump -i mad -B 1MiB", "listening on")
    assert any_lab.run(PROBES).stdout != before
    capture.kill()
    capture.wait()
    any_lab.wait_for(f"[ $({{ {PROBES}; }} | wc -l) = {before.count(chr(10))} ]")


@pytest.mark.parametrize("command, status", [("ibvtrace kernel", 125), ("rdmadump -i mad", 1),
                                             ("ibvtrace record --kernel -o /tmp/never true", 125)])
def test_no_privilege(lab, command, status):
    done = lab.run(command, user="lab", check=False)
    assert done.returncode == status
    assert "need root" in done.stderr and "sudo" in done.stderr


def test_what_is_missing_disables_only_itself(lab):
    ghosts, absentees, misfits = lab.run("partial_plan").stdout.splitlines()
    assert ghosts == "ghosts are not shown: this kernel has no rxe_no_such_function to attach to"
    assert absentees.endswith("not loaded: run 'modprobe no_such_module' first")
    assert misfits.startswith("misfits are not shown: the kernel refused to load the probes")


def test_no_btf(lab):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    done = lab.run([*hidden, "ibvtrace", "kernel"], check=False)
    assert done.returncode == 125 and "CONFIG_DEBUG_INFO_BTF" in done.stderr

    # These two go on with what needs no probes.
    capture = start(lab, [*hidden, "rdmadump", "-i", "rxe0", "-B", "1MiB"], "listening on")
    assert "CONFIG_DEBUG_INFO_BTF" in capture.stderr
    done = lab.run([*hidden, "rdmatop", "--json", "-n", "2", "-d", "0.1"])
    assert "CONFIG_DEBUG_INFO_BTF" in done.stderr and len(done.stdout.splitlines()) == 2


@pytest.mark.parametrize("command, message", [
    ("ibvtrace kernel -p 4194303", "there is no process 4194303"),
    ("ibvtrace kernel --module ''", "not the name of a kernel module"),
    ("rdmadump -i mad:nothing", "no such RDMA device"),
])
def test_refusals(lab, command, message):
    done = lab.run(command, check=False)
    assert done.returncode and message in done.stderr
