# SPDX-License-Identifier: MIT
"""Two guests on a private link."""

import time

from harness.pool import CLOCK_OFFSET


def test_rdma_crosses_the_link(two_hosts):
    first, second = two_hosts
    server = second.start("ibv_rc_pingpong -d rxe0 -g 1 -n 5")
    second.wait_for_listener(18515)
    client = first.run("ibv_rc_pingpong -d rxe0 -g 1 -n 5 lab2")
    assert server.wait() == 0
    local, remote = client.stdout.splitlines()[:2]
    assert local.endswith("::ffff:192.0.2.1")
    assert remote.endswith("::ffff:192.0.2.2")


def test_clocks_are_apart(two_hosts):
    for guest, offset in zip(two_hosts, (0, CLOCK_OFFSET)):
        before = time.time()
        clock = float(guest.run(["date", "+%s.%N"]).stdout) - offset
        # A guest lags by the time that the order to set its clock took to arrive.
        assert before - CLOCK_OFFSET / 2 < clock < time.time() + 1


def test_labsh_runs_a_command_on_the_other_host(two_hosts, shared):
    result = two_hosts[0].run("hostname; labsh lab2 'hostname; pwd; cat; exit' 3", input="input\n",
                              cwd=shared, check=False)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout == f"lab1\nlab2\n{shared}\ninput\n"
