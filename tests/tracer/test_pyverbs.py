# SPDX-License-Identifier: MIT
"""rdma-core's own tests give the same results traced and untraced."""

import gzip
import re
import shutil
from pathlib import Path

from tracer.helpers import trace

PYVERBS = Path("/usr/share/doc/rdma-core/tests")
PYVERBS_SUBSET = [f"tests.test_{name}" for name in
                  "addr atomic cq_events cqex device fork mr pd qp qpex relaxed_ordering".split()]


def unpack_pyverbs(directory):
    shutil.copytree(PYVERBS, directory / "tests")
    for packed in (directory / "tests").glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    return directory / "tests/run_tests.py"


def outcomes(output):
    return re.findall(r"^(test_\w+ \(\S+\))(?:\n.*?)? \.\.\. (\w+)", output, re.MULTILINE)


def test_pyverbs_gives_the_same_results(lab, host, shared):
    suite = ["/usr/bin/python3", unpack_pyverbs(shared), "-v", "--dev", "rxe0", "--gid", 1,
             *PYVERBS_SUBSET]
    host.run(["/usr/bin/python3", "-m", "compileall", "-q", shared])
    plain = lab.start(suite, cwd=shared)
    events = trace(lab, shared, *suite, options=["-e", "send"], env={}, cwd=shared, timeout=900,
                   check=False)
    assert events.process.returncode == plain.wait(timeout=900)
    assert outcomes(events.process.stderr) == outcomes(plain.stderr)
    assert sum(outcome == "ok" for _, outcome in outcomes(plain.stderr)) > 70
    assert events.counts["ibv_post_send"] > 100 and events.lost == 0
