# SPDX-License-Identifier: MIT
"""librdmamsg's error paths, each reached by failing one of the calls that it makes."""

import pytest

from rdmamsg.helpers import guest_port
from tracer.helpers import trace

FAULTS = [
    "ibv_alloc_pd:error=ENOMEM",
    "ibv_create_cq:error=ENOMEM",
    "ibv_reg_mr:error=ENOMEM",
    "rdma_create_qp:error=ENOMEM",
    "ibv_post_recv:error=ENOMEM",
    "rdma_connect:error=ENOMEM",
    "ibv_post_send:error=EIO",
    "completion:status=RETRY_EXC_ERR",
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_client_ends_cleanly(lab, shared, fault):
    port = guest_port()
    lab.start(["echo_server", port])
    lab.wait_for(f"grep -q ':{port:04X} 0*:0000 0A' /proc/net/tcp6")
    events = trace(lab, shared, "echo_client", lab.address, port, "hello", check=False,
                   options=["--inject", fault])
    client = events.process
    assert events.named("finding", rule="injected"), "the fault was never reached"
    assert events.alarms == [] and events.named("finding", rule="leak") == []
    # It either falls back to TCP, or fails and says why.
    if client.returncode:
        assert client.returncode == 1 and not client.stderr.splitlines()[-1].startswith("using")
    else:
        assert client.stdout == "hello\n" and "using TCP" in client.stderr
