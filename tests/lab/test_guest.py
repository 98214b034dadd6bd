# SPDX-License-Identifier: MIT
"""What every guest offers."""

import pytest

from harness import rping_passed


def test_kernel_is_the_one_asked_for(any_lab):
    assert any_lab.run(["uname", "-r"]).stdout.startswith(any_lab.kernel + ".")


def test_programs_get_both_cpus(any_lab):
    assert any_lab.run(["nproc"]).stdout == "2\n"


def test_devices_and_their_order(any_lab):
    listed = any_lab.run(["ibv_devices"]).stdout.splitlines()[2:]
    assert [line.split()[0] for line in listed] == ["rxe0", "rxea", "rxeb"]


def test_gid_indexes(any_lab):
    gids = any_lab.run("cd /sys/class/infiniband; cat rxe0/ports/1/gids/[12] "
                       "rxe[ab]/ports/1/gids/1").stdout.split()
    assert gids == ["0000:0000:0000:0000:0000:ffff:c000:0201",
                    "2001:0db8:0000:0000:0000:0000:0000:0001",
                    "0000:0000:0000:0000:0000:ffff:c633:6401",
                    "0000:0000:0000:0000:0000:ffff:c633:6402"]


def test_ordinary_user_runs_a_pingpong(any_lab):
    server = any_lab.start("ibv_rc_pingpong -g 1 -n 5", user="lab")
    any_lab.wait_for_listener(18515)
    assert "5 iters" in any_lab.run("ibv_rc_pingpong -g 1 -n 5 $HOSTNAME", user="lab").stdout
    assert server.wait() == 0


def test_traffic_between_rxea_and_rxeb_crosses_the_veth_pair(lab):
    def sent():
        return int(lab.run("cat /sys/class/net/va/statistics/tx_packets").stdout)

    lab.start("rping -s -a 198.51.100.2 -p 7100 -C 10")
    lab.wait_for_listener(7100)
    before = sent()
    assert rping_passed(lab.start("rping -c -I 198.51.100.1 -a 198.51.100.2 -p 7100 -C 10"))
    assert sent() - before >= 40


def test_rdma_over_ipv6(lab):
    lab.start("rping -s -a 2001:db8::1 -p 7101 -C 1")
    lab.wait_for_listener(7101)
    assert "rdma-ping-0" in lab.run("rping -c -a 2001:db8::1 -p 7101 -C 1 -v", check=False).stdout


def test_the_kernel_loads_modules_on_demand(any_lab):
    shown = any_lab.run("ip link add spare type dummy && tc qdisc add dev spare root netem loss 5%"
                        " && tc qdisc show dev spare; ip link del spare").stdout
    assert "netem" in shown


@pytest.mark.parametrize("path", ["/sys/kernel/btf/vmlinux", "/sys/kernel/btf/rdma_rxe",
                                  "/sys/kernel/tracing/events", "/dev/infiniband/umad0"])
def test_kernel_interface_exists(any_lab, path):
    any_lab.run(["test", "-e", path])


def test_an_emulated_kernel_avoids_cmpxchg16b(any_lab):
    is_emulated = "stale_int3" in any_lab.run("cat /proc/modules").stdout
    assert ("cx16" in any_lab.run("cat /proc/cpuinfo").stdout.split()) != is_emulated


def test_the_kernel_survives_patching_code_that_the_other_cpu_runs(any_lab):
    """Without stale_int3, an emulated guest seldom gets through this."""
    scheduling = any_lab.start(["taskset", "-c", "1", "perl", "-e", """
        pipe PING_OUT, PING; pipe PONG_OUT, PONG;
        if (fork) { syswrite PONG, $byte while sysread PING_OUT, $byte, 1 }
        syswrite STDOUT, "begun";
        sysread PONG_OUT, $byte, 1 while syswrite PING, "x";
    """])
    scheduling.wait_for_output("begun")
    rounds = any_lab.run(["taskset", "-c", "0", "bash", "-ec", """
        for ((round = 0; round < 400 && SECONDS < 15; round++)); do
            echo 1 > /proc/sys/kernel/sched_schedstats
            echo 0 > /proc/sys/kernel/sched_schedstats
        done
        echo $round"""])
    assert int(rounds.stdout) > 0


def test_host_files_are_visible_and_safe(lab, tmp_path):
    file = tmp_path / "precious"
    file.write_text("host")
    assert lab.run(f"cat {file}; echo guest > {file}; cat {file}").stdout == "hostguest\n"
    assert file.read_text() == "host"


def test_a_share_is_never_stale(any_lab, shared):
    file = shared / "file"
    for text in ("first", "again", "a longer one"):
        file.write_text(text)
        assert any_lab.run(["cat", file]).stdout == text
    writer = any_lab.start(f"exec 3> {file}; echo unclosed >&3; echo written; read")
    writer.wait_for_output("written")
    assert file.read_text() == "unclosed\n"


def test_ordinary_user_writes_to_a_share(lab, shared):
    lab.run("mkdir directory && id -un > directory/name", user="lab", cwd=shared)
    assert (shared / "directory/name").read_text() == "lab\n"


def test_only_private_networks_are_routed(lab):
    routes = {line.split()[0] for line in lab.run("ip route").stdout.splitlines()}
    assert routes == {"192.0.2.0/24", "198.51.100.0/24"}
    assert "virtio_net" not in lab.run("cat /proc/modules").stdout


def test_a_crash_leaves_a_core(lab, shared):
    result = lab.run("ulimit -c unlimited; kill -SEGV $$", user="lab", cwd=shared, check=False)
    assert result.returncode == -11
    assert (shared / "core").read_bytes()[:4] == b"\x7fELF"
