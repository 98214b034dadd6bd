# SPDX-License-Identifier: MIT
import os

import pytest

from harness import skip_under_sanitizers


@pytest.fixture
def newer_libraries():
    """The environment that selects the current UCX and rdma-core."""
    if not os.environ.get("RDMASCOPE_UCX"):
        pytest.skip("RDMASCOPE_UCX is not set")
    prefix = os.environ["RDMASCOPE_UCX"]
    return {"LD_LIBRARY_PATH": f"{prefix}/lib"}


@pytest.fixture(params=["debian", "newer"])
def ucx(request):
    """The environment for each of the two UCX releases."""
    skip_under_sanitizers("UCX rewrites the allocation functions, as a sanitizer does")
    return request.getfixturevalue("newer_libraries") if request.param == "newer" else {}
