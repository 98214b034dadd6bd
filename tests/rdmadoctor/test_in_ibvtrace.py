# SPDX-License-Identifier: MIT
"""ibvtrace's findings give a fix in the terms of the library that made the call."""

import json

import pytest

from rdmadoctor.helpers import text_of


def findings(target, shared, library, mistake):
    output = shared / "trace.json"
    target.run(["ibvtrace", "--json", "-o", output, "--", f"user_of_{library}", mistake],
               check=False)
    lines = [json.loads(line) for line in output.read_text().splitlines()]
    assert lines
    return [text_of(line) for line in lines
            if line["event"] == "finding" and line["rule"] != "leak"]


@pytest.mark.parametrize("library, mistake, title, says", [
    ("nccl-like", "5", "error[addr-bad-gid]", "fix: set NCCL_IB_GID_INDEX=3"),
    ("uct_like", "5", "error[addr-bad-gid]", "fix: set UCX_IB_GID_INDEX=3"),
    ("nccl-like", "0", "error[wc-error]", "fix: set NCCL_IB_GID_INDEX=3"),
    ("nccl-like", "3", "error[wc-error]", "fix: limit NCCL_IB_HCA to NICs that reach each other"),
    ("nccl-like", "gpu", "error[mr-not-mapped]", "NCCL_NET_GDR_LEVEL=LOC"),
    ("uct_like", "gpu", "error[mr-not-mapped]", "UCX_IB_GPU_DIRECT_RDMA=no"),
])
def test_a_librarys_user_is_told_what_to_set(adapter, shared, library, mistake, title, says):
    target = adapter("mlx5", devices=2, roce=True)
    last = findings(target, shared, library, mistake)[-1]
    assert last.startswith(title) and says in last
    own = findings(target, shared, "none", mistake)[-1]
    assert own.startswith(title) and "NCCL" not in own and "UCX" not in own


def test_nccls_probe_for_dma_buf_is_no_finding(mlx5, shared):
    assert findings(mlx5, shared, "nccl-like", "probe") == []
