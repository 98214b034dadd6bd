# SPDX-License-Identifier: MIT
"""The rules where adapters differ from Soft-RoCE, on the software ConnectX and EFA."""

import json

import pytest

from report.helpers import complaints, events, lines

# Each case's one error and words of it, or None for a program that is right.
MLX5 = {
    "raw_wqes": None,
    "deepest_queue": None,
    "probes_dmabuf": None,
    "dc_write": None,
    "deep_queue": ("over-device-limit", "max_send_wr 16384 is above the 8192 requests"),
    "wide_queue": ("over-device-limit", "ask for 4096 at most, or for less inline data"),
    "reused_rkey": ("rkey-unknown", "uses a stale rkey: the peer deregistered"),
    "reused_lkey": ("freed-in-flight", "of a receive was deregistered"),
    "dc_write_past_the_end": ("rkey-bounds", "vendor_err 136 (0x88): the peer answered"),
    "dc_target_gone": ("peer-gone", "the peer QP was destroyed"),
    "dc_no_receive": ("recv-missing", "takes its receives from srq1"),
}
SRD = {
    "send read": None,
    "use-ud send": None,
    "no-receive send give-up": None,
    "no-peer send give-up": None,
    "no-receive give-up": ("recv-missing", "the process then exited with 1"),
    "no-peer give-up": ("wc-error", "qp 999 at"),
    "no-receive send bad-lkey send": ("lkey-unknown", "uses lkey 0x777"),
    "no-peer send bad-rkey": ("rkey-unknown", "which no region of the peer has"),
    "read-past-the-end": ("rkey-bounds", "ends 1 byte past"),
    "send short-receive": ("recv-too-small", "64 bytes met a receive of 16"),
    "too-long": ("ud-over-mtu", "max_msg_sz"),
    "much-inline": ("over-device-limit", "ask for 32 bytes at most"),
}


def check(output, *command):
    return ["ibvtrace", "check", "--json", "-o", output, "--", *command]


def read(output):
    return [json.loads(line) for line in output.read_text().splitlines()]


def assert_verdict(found, expected):
    assert complaints(found) == ([expected[0]] if expected else [])
    if expected:
        assert expected[1] in json.dumps(events(found, "finding", severity="error"))


@pytest.mark.parametrize("case", MLX5)
def test_mlx5(mlx5, shared, case):
    run = mlx5.run(check(shared / "found", "mlx5_mistakes", case), check=False)
    assert MLX5[case] or not run.stderr
    assert_verdict(read(shared / "found"), MLX5[case])


@pytest.mark.parametrize("steps", SRD)
def test_srd(efa, shared, steps):
    run = efa.run(check(shared / "found", "srd_mistakes", *steps.split()), check=False)
    assert SRD[steps] or run.stderr in ("", "srd_mistakes: giving up\n")
    assert_verdict(read(shared / "found"), SRD[steps])


def test_a_dc_request_is_counted_towards_its_target(mlx5, host, shared):
    mlx5.run(["ibvtrace", "record", "-o", shared / "trace", "mlx5_mistakes", "dc_write"])
    pair, = events(lines(host, "-c", shared / "trace"), "traffic")
    assert (pair["to_pid"], pair["bytes"]) == (pair["pid"], 64)
