# SPDX-License-Identifier: MIT
"""labsh HOST [COMMAND...]: rsh between linked guests, good for mpirun's plm_rsh_agent."""

import socket
import sys

from .client import Client
from .errors import LabError
from .protocol import LINK_PORT
from .relay import Relay, exit_like, our_command

USAGE = "usage: labsh HOST [COMMAND...]"


def run(host: str, words: list[str]) -> int:
    command = our_command(["bash", "-c", " ".join(words)] if words else ["bash"])
    try:
        peer = socket.create_connection((host, LINK_PORT))
    except socket.gaierror:
        raise LabError(f"there is no host {host}: the guests are lab1 and lab2") from None
    except OSError as error:
        raise LabError(f"cannot reach {host}: {error.strerror}") from error
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Relay(Client(peer.detach(), lambda: f"lost the connection to {host}"), command).run()


def main() -> None:
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(USAGE)
    elif len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    else:
        exit_like(lambda: run(sys.argv[1], sys.argv[2:]))
