# SPDX-License-Identifier: MIT
"""Real programs on Soft-RoCE, and what takes a kernel of our own: users, mounts and limits."""

import re
import signal

import pytest

from recording.helpers import Report, babeltrace, record


def test_pingpongs_have_exact_counts(lab, host, shared):
    server = lab.start(f"ibvtrace record -o {shared}/classic ibv_rc_pingpong -g 1 -n 100",
                       user="lab")
    lab.wait_for_listener(18515)
    client = record(lab, shared / "builders", "ibv_rc_pingpong", "-g", 1, "-n", 100, "-N",
                    lab.address, options=["--print"])
    assert server.wait() == 0
    for name in ("classic", "builders"):
        counts = babeltrace(host, shared / name)[1]
        assert (counts["ibv_post_send"], counts["ibv_post_recv"], counts["completion"]) == \
            (100, 500, 200)
    assert host.run(["ibvtrace", "report", shared / "builders"]).stdout == client.stderr
    both = Report(host, shared / "classic", shared / "builders")
    assert both.counts["completion"] == 400 and both.stderr == "" and not both.alarms()


def test_a_full_disk_frees_the_program_and_is_counted(lab, host, shared):
    # An event can be read only if its description was stored before the disk filled.
    orders = ("echo 1; until ibvtrace report /mnt/trace 2>&1 | grep -q 'completion(cq'; "
              "do sleep 0.2; done; echo 19999")
    run = lab.run(["unshare", "-m", "bash", "-c",
                   f"mount -t tmpfs -o size=2m none /mnt; ({orders}) | "
                   "ibvtrace record -o /mnt/trace steady; "
                   f"echo status $?; cp -r /mnt/trace {shared}"])
    assert "made 20000.\nstatus 125" in run.stdout
    assert "No space left on device" in run.stderr
    total = int(re.search(r"of (\d+) records were lost", run.stderr)[1])
    kept = host.run(["babeltrace2", shared / "trace"], check=False).stdout.count("\n") - 1
    assert kept > 1000
    assert [line["count"] for line in Report(host, shared / "trace").of("lost")] == [total - kept]


@pytest.mark.parametrize("shm, env", [
    ("64m", {}),
    ("64m", {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "64"}),
    ("1g", {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "64"}),
], ids=["alone", "no-room", "rank"])
def test_128_cpus_fit_in_shared_memory(lab, host, shared, shm, env):
    run = lab.run(["unshare", "-m", "bash", "-c",
                   f"mount -t tmpfs -o size={shm} none /dev/shm; echo 0-127 > /tmp/possible; "
                   "mount --bind /tmp/possible /sys/devices/system/cpu/possible; "
                   "rm -rf /tmp/wide; ibvtrace record -o /tmp/wide -- "
                   f"sh -c 'steady; df -k --output=used /dev/shm' && cp -r /tmp/wide {shared}"],
                  input="2000\n", env=env)
    assert int(run.stdout.split()[-1]) <= (6144 if env else 16384)
    assert len(list(shared.rglob("ibvtrace-record_*"))) == 2
    assert Report(host, shared / "wide").counts["completion"] == 2000


def test_root_records_as_a_first_process_with_no_user_namespaces(lab, host, shared):
    """As in a container."""
    limit = "/proc/sys/user/max_user_namespaces"
    before = lab.run(f"cat {limit}; echo 0 > {limit}; mkdir -p -m 700 /tmp/closed").stdout.strip()
    try:
        lab.run("unshare -pf --mount-proc ibvtrace record -o /tmp/closed/trace steady", input="5\n")
    finally:
        lab.run(f"echo {before} > {limit}")
    assert lab.run(f"find /tmp/closed ! -user root; mv /tmp/closed/trace {shared}").stdout == ""
    assert Report(host, shared / "trace").counts["completion"] == 5


def test_recording_beside_the_system_daemon_leaves_it_alone(lab, host, shared):
    daemon = lab.start("lttng-sessiond --no-kernel")
    lab.wait_for("lttng -n list")
    lab.run("lttng -n create everything -o /tmp/system && lttng -n enable-event -u 'ibvtrace:*' && "
            "lttng -n start")
    members = {"root": "", "member": "setpriv --reuid lab --regid tracing --groups tracing"}
    for name, becoming in members.items():
        lab.run(f"{becoming} ibvtrace record -o {shared}/{name} steady", input="5\n")
        assert Report(host, shared / name).counts["completion"] == 5

    # A recorder's timestamps would go back in another session's trace.
    lab.run(f"lttng -n destroy && mv /tmp/system {shared}")
    daemon.kill(signal.SIGTERM)
    daemon.wait()
    assert babeltrace(host, shared / "system")[0] == []


def test_a_directory_that_a_user_cannot_write_is_named(lab):
    run = record(lab, "/usr/trace", "true", user="lab", check=False)
    assert run.returncode == 125
    assert "cannot record into /usr/trace: Permission denied" in run.stderr
