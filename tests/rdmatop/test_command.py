# SPDX-License-Identifier: MIT
"""Options, errors and output files."""

import pytest

from rdmatop.helpers import Holder, metric, metrics, owner, sample, until


@pytest.mark.parametrize("arguments, cause", [
    (["--bogus"], "--bogus"),
    (["rxe0"], "unexpected argument 'rxe0'"),
    (["-d", "0"], "-d needs"),
    (["-d", "nan"], "-d needs"),
    (["-d", "1s"], "not '1s'"),
    (["-n", "0"], "-n needs"),
    (["-n", "-1"], "-n needs"),
    (["-p", "1,0"], "not '0'"),
    (["-u", "no-such-user"], "no user 'no-such-user'"),
    (["--sort", "colour"], "not 'colour': PID USER"),
    (["--listen", "9879", "-o", "file"], "only one of"),
    (["-b", "--json"], "only one of"),
])
def test_bad_usage(host, arguments, cause):
    result = host.run(["rdmatop", *arguments], check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_help_and_version(host):
    assert "--prometheus" in host.run("rdmatop --help").stdout
    assert host.run("rdmatop --version").stdout.startswith("rdmatop 0.")


def test_no_rdma_subsystem(host):
    """A kernel without ib_core refuses the netlink protocol, which strace imitates."""
    result = host.run("strace -o /dev/null -e inject=socket:error=EPROTONOSUPPORT rdmatop -b",
                      env={"ASAN_OPTIONS": "detect_leaks=0"}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no RDMA subsystem" in result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("--device mlx5_9", "no RDMA device is named 'mlx5_9'; this host has rxe0, rxea, rxeb"),
    ("-p 4000000", "there is no process 4000000"),
    ("--prometheus -o /no/such/rdma.prom", "cannot write /no/such/rdma.prom: No such file"),
    ("--json > /dev/full", "cannot write the output: No space left"),
])
def test_failures_name_their_cause(lab, arguments, cause):
    result = lab.run(f"rdmatop {arguments}", check=False)
    assert result.returncode == 1
    assert cause in result.stderr


def test_tables_of_one_process(lab):
    holder = Holder(lab, "pair")
    # The long delay shows that the first sample does not wait for it.
    text = lab.run(f"rdmatop -d 3600 -n 1 -p {holder.pid}").stdout
    qps = [line.split() for line in text.splitlines() if " RTS " in line]
    assert [(qp[0], qp[2], qp[5]) for qp in qps] == [("rxe0/1", "RC", str(0xfffff0))] * 2
    assert [qp[-2:] for qp in qps] == [[f"?{holder.pid}", "res_holder"]] * 2
    assert "64.0K" in text and "\x1b" not in text


def test_choosing_and_sorting_processes(lab):
    small, large = Holder(lab, "mrs 1 4096"), Holder(lab, "mrs 1 99999", "name big", user="lab")

    def listed(*options):
        text = lab.run(["rdmatop", "-n", 1, *options]).stdout
        return [int(line.split()[0]) for line in text.splitlines() if "res_holder rxe0" in line]

    assert listed("--sort", "reg") == listed("-s", "-PID") == [large.pid, small.pid]
    assert listed("--sort", "+MR") == listed("-p", "res_holder") == [small.pid, large.pid]
    assert listed("-u", "lab") == listed("-p", "big") == [large.pid]
    assert listed("-u", "lab", "-p", small.pid) == []


def test_tables_in_a_file_are_private(lab):
    lab.run("rm -f /tmp/top; SUDO_UID=123 SUDO_GID=45 rdmatop -n 1 -o /tmp/top")
    assert lab.run("stat -c '%a %u' /tmp/top").stdout == "600 123\n"


def test_a_sample_too_long_to_write_at_once(lab):
    holder = Holder(lab, "qps 1000", "mrs 3000 1")
    entry = owner(sample(lab), holder.pid)
    assert (len(entry["qps"]), len(entry["mrs"])) == (1000, 3000)


def test_prometheus_file_is_replaced_whole(lab):
    holder = Holder(lab, "qps 3", "mrs 2 4096")
    lab.run("rm -rf /tmp/prom; mkdir /tmp/prom; cd /tmp/prom; echo old > real; ln -s real a.prom; "
            "ln real before")
    writer = lab.start("rdmatop --no-probes --prometheus -d 0.05 -o /tmp/prom/a.prom")
    text = until(lambda: "packets_per_second" in (now := lab.run("cat /tmp/prom/a.prom").stdout)
                 and now)
    writer.kill(15)
    writer.wait()

    assert lab.run("cd /tmp/prom; cat before; stat -c '%n %A' *").stdout.splitlines() \
        == ["old", "a.prom lrwxrwxrwx", "before -rw-r--r--", "real -rw-r--r--"]
    families = metrics(text)
    assert metric(families, "rdma_process_objects", pid=holder.pid, kind="qp") == [3]
    assert metric(families, "rdma_process_registered_bytes", pid=holder.pid) == [8192]
    assert metric(families, "rdma_port_up", device="rxe0") == [1]
    assert "rdma_port_bytes_total" not in families
