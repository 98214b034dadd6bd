# SPDX-License-Identifier: MIT
"""Datagrams and multicast, which need RDMA."""

from pathlib import Path

from rdmamsg.helpers import PYTHON_ENV, Checked, guest_port

CHECKS = ["/usr/bin/python3", Path(__file__).with_name("datagram_checks.py")]


def test_unicast_and_multicast(any_lab, shared):
    run = Checked(any_lab, shared, [*CHECKS, "unicast", "changing_table", "multicast"],
                  env=PYTHON_ENV)
    assert run.findings() == []


def test_many_strangers_are_answered(lab, shared):
    assert Checked(lab, shared, [*CHECKS, "many_strangers"], env=PYTHON_ENV).findings() == []


def test_mistakes(lab):
    lab.run([*CHECKS, "refusals", "wrong_qkey"], env=PYTHON_ENV)


def test_ipoib_groups_with_a_stand_in(lab, build):
    stand_in = build / "tests/rdmamsg/programs/libipoib_stand_in.so"
    lab.run([*CHECKS, "ipoib_multicast"], env={**PYTHON_ENV, "LD_PRELOAD": str(stand_in)})


def test_mckey_hears_rdmacat(lab):
    mckey = lab.start(["stdbuf", "-oL", "mckey", "-m", "239.1.1.7", "-b", lab.address, "-C", 3])
    mckey.wait_for_output("receiving data transfers")
    lab.run(["rdmacat", "--size", 100, "239.1.1.7"], input="x" * 300)
    mckey.wait(check=True)


def test_rdmacat_hears_mckey(lab):
    """mckey destroys its address handle under its sends, so one run may deliver a single one."""
    member = lab.start(["rdmacat", "-l", "-c", 3, "-s", lab.address, "239.1.1.8"])
    member.wait_for_output("joined 239.1.1.8 with Q_Key 0x1234567, using RDMA on rxe0")
    lab.start(f"while mckey -m 239.1.1.8 -b {lab.address} -s -C 500 -S 77; do :; done")
    member.wait(check=True)
    assert len(member.stdout_bytes) == 3 * 77


def test_rdmacat_answers_a_datagram(lab):
    port = guest_port()
    listener = lab.start(["rdmacat", "-u", "-l", "198.51.100.2", port], input="pong\n")
    listener.wait_for_output("listening for datagrams")
    caller = lab.run(["rdmacat", "-u", "-c", 1, "-s", "198.51.100.1", "198.51.100.2", port],
                     input="ping\n")
    assert caller.stdout == "pong\n"
    listener.wait_for_output("ping\n")


def test_rdmacat_says_why_soft_roce_has_no_ipoib(lab):
    refused = lab.run("rdmacat --ipoib 239.1.1.9", check=False)
    assert refused.returncode == 1
    assert "has no IPoIB groups, which need an InfiniBand port" in refused.stderr


def test_the_roll_call_example(lab):
    member = lab.start("roll_call 239.1.1.10 ada")
    assert lab.run("roll_call 239.1.1.10").stdout == "ada is here\n"
    member.wait(check=True)
