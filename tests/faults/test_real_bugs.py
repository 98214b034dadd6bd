# SPDX-License-Identifier: MIT
"""Bugs in other people's programs, as Debian 12 ships them."""

import re


def findings(process):
    """The first line of each error and warning, by rule."""
    return dict(re.findall(r"^(?:error|warning)\[([a-z-]+)\]: (.*)", process.stderr, re.M))


def test_pingpong_without_a_gid(lab):
    server = lab.start("ibvtrace check ibv_rc_pingpong -d rxe0 -p 18601")
    lab.wait_for_listener(18601)
    lab.run(f"ibv_rc_pingpong -d rxe0 -p 18601 {lab.address}", check=False)
    assert server.wait() == 1
    assert list(findings(server)) == ["addr-no-grh"]
    assert "1: ::ffff:192.0.2.1" in server.stderr


def test_qperf_destroys_a_null_qp(lab):
    server = lab.start("ibvtrace check qperf -lp 18602")
    lab.wait_for_listener(18602)
    lab.run(f"qperf -lp 18602 {lab.address} -to 120 -cm1 -t 1 rc_lat", check=False)
    server.wait_for_output("error[object-invalid]")
    assert findings(server)["object-invalid"] == "ibv_destroy_qp was given NULL for its qp"


def test_mckey_destroys_its_address_handle_under_sends(lab):
    sender = lab.run(f"ibvtrace check mckey -m 239.1.1.9 -b {lab.address} -s -C 500")
    assert findings(sender) == {
        "freed-in-flight": "an address handle was destroyed with 500 sends still posted through it"}


def test_rxm_asks_for_too_large_a_cq(lab):
    command = "fi_pingpong -p 'verbs;ofi_rxm' -e rdm -I 10 -S 4096"
    server = lab.start(f"exec ibvtrace check {command} -B 18603")
    lab.wait_for_listener(18603)
    lab.run(f"{command} -P 18603 {lab.address}", check=False)
    assert server.wait() == 1
    assert re.fullmatch(r"cqe \d+ is above rxe.'s limit of 32767 \(max_cqe\)",
                        findings(server)["over-device-limit"])
