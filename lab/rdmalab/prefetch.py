# SPDX-License-Identifier: MIT
"""python3 -m rdmalab.prefetch VERSION...: fills the cache without booting a guest."""

import sys

from .kernel import find_kernel
from .qemu import best_accel
from .relay import exit_like
from .stale_int3 import find_module


def prefetch() -> int:
    for version in sys.argv[1:]:
        kernel = find_kernel(version)
        find_module(kernel, best_accel(kernel))
    return 0


if __name__ == "__main__":
    exit_like(prefetch)
