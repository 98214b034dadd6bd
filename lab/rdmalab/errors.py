# SPDX-License-Identifier: MIT
"""How rdmalab talks about itself: its one exception, and notes on standard error."""

import sys

# As env(1) has them.
EXIT_LAB_FAILED = 125
EXIT_CANNOT_RUN = 126
EXIT_NOT_FOUND = 127


class LabError(Exception):
    """A failure whose message is meant for the user."""

    def __init__(self, message: str, status: int = EXIT_LAB_FAILED) -> None:
        super().__init__(message)
        self.status = status


def note(message: str) -> None:
    if sys.stderr:  # Closed, print() would fall back to the command's standard output.
        print(f"rdmalab: {message}", file=sys.stderr, flush=True)
