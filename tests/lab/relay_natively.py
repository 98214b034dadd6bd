# SPDX-License-Identifier: MIT
"""rdmalab without the guest: the same relay and agent, with no boot between them."""

import sys

from harness.pool import start_agent
from rdmalab.relay import Relay, exit_like, our_command


def run():
    with start_agent() as client:
        return Relay(client, our_command(sys.argv[1:])).run()


exit_like(run)
