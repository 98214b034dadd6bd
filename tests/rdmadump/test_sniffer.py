# SPDX-License-Identifier: MIT
"""The verbs sniffer, against a stand-in for libibverbs."""

import errno
import json
import os
import shutil
import signal
import subprocess
import time
from decimal import Decimal

import pytest

from rdmadump import packets as p
from rdmadump.helpers import dump, rows, tshark

SENDS = [p.bth(p.SEND, 5, psn, payload=bytes(9000 if psn == 7 else 8)) for psn in range(1000)]


@pytest.fixture
def adapter(build, shared):
    def environment(data=p.pcap(map(p.roce, SENDS)), **settings):
        (shared / "wire").write_bytes(data)
        return {"LD_PRELOAD": str(build / "tests/rdmadump/programs/libsniffer_standin.so"),
                "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0",
                "STANDIN_FILE": str(shared / "wire"),
                **{f"STANDIN_{name.upper()}": str(value) for name, value in settings.items()}}
    return environment


@pytest.mark.parametrize("clock", ["wall", "ticks", None])
def test_a_ring_is_reused_and_times_are_the_adapters(adapter, clock):
    started = time.time()
    done = dump("-i", "standin0", "-B", "3MiB", "-c", 1000, "--json",
                env=adapter(**({"clock": clock} if clock else {})))
    found = [json.loads(line) for line in done.lines]
    assert [(row["psn"], row["icrc"]) for row in found] == [(psn, "ok") for psn in range(1000)]
    assert started - 1 < float(found[0]["time"]) < time.time() + 1
    assert f"307 buffers, {'hardware' if clock else 'software'} timestamps" in done.errors
    assert "0 packets dropped" in done.errors
    if clock:
        assert Decimal(found[9]["time"]) - Decimal(found[0]["time"]) == Decimal("0.000009")


def test_a_full_ring_is_not_reported_as_no_loss(adapter):
    done = dump("-i", "standin0/1", "-c", 300, env=adapter(burst=600, memlock=3_000_000))
    assert "[gap: 344 PSNs skipped]" in done.lines[256]
    assert "may have been dropped" in done.errors and "0 packets dropped" not in done.errors


def test_infiniband_is_written_for_wireshark(adapter, shared):
    data = p.pcap(map(p.infiniband, SENDS[:5]), 247)
    dump("-i", "standin0", "-c", 5, "-w", shared / "out.pcapng", env=adapter(data, link="ib"))
    found = tshark(shared / "out.pcapng", "infiniband.bth.psn")
    assert found == [{"infiniband.bth.psn": str(psn)} for psn in range(5)]


def test_a_signal_drains_the_queue(adapter, host, shared):
    process = host.start(["rdmadump", "-i", "standin0", "-w", shared / "out.pcapng"],
                         env=adapter(burst=1000))
    process.wait_for_output("listening")
    process.kill(signal.SIGTERM)
    assert process.wait() == 0
    assert len(rows("-r", shared / "out.pcapng")) == 1000


@pytest.mark.parametrize("settings, advice", [
    ({"refuse": errno.EPERM}, "CAP_NET_RAW"),
    ({"refuse": errno.EOPNOTSUPP}, "mirror port"),
    ({"refuse": errno.EINVAL, "link": "ib"}, "ibdump"),
    ({"memlock": 65536}, "ulimit -l"),
])
def test_a_refusal_says_what_to_do(adapter, settings, advice):
    assert advice in dump("-i", "standin0", env=adapter(**settings), status=1).errors


def test_tshark_captures_through_extcap(adapter, shared):
    # Root's tshark takes no other extcap directory, and another user may not reach the build.
    user = 65534 if os.geteuid() == 0 else None
    environment = adapter()
    standin = shutil.copy(environment.pop("LD_PRELOAD"), shared)
    program = shutil.copy(shutil.which("rdmadump"), shared)
    wrapper = shared / "extcap/rdmadump"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nLD_PRELOAD={standin} exec {program} "$@"\n')
    wrapper.chmod(0o755)
    environment.update(WIRESHARK_EXTCAP_DIR=str(wrapper.parent), HOME=str(shared),
                       PATH=os.environ["PATH"])
    done = subprocess.run(["tshark", "-i", "rdma:standin0", "-f", "psn 3-4", "-c", "2", "-T",
                           "fields", "-e", "infiniband.bth.psn"], env=environment, user=user,
                          group=user, cwd=shared, capture_output=True, text=True,
                          timeout=120)
    assert done.stdout.split() == ["3", "4"], done.stderr


def test_it_is_listed(adapter):
    first = dump("-D", env=adapter()).lines[0]
    assert first.startswith("standin0") and "verbs sniffer" in first
