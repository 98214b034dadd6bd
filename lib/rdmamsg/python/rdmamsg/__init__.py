# SPDX-License-Identifier: MIT
"""Messages over RDMA, or TCP where there is none, in the style of the socket module.

    with rdmamsg.connect("node2", 7471) as conn:
        conn.send(b"hello")
        print(conn.recv())

Failures raise OSError and its subclasses, with the library's reason as their text. A call that
times out raises TimeoutError, and one that would wait on a non-blocking handle BlockingIOError.
For asyncio, see rdmamsg.aio.
"""

import importlib
from typing import Any

from ._connection import Connection, FallbackWarning, Listener, Region, connect, listen
from ._datagram import Endpoint, Peer, bind
from ._handle import Stats, Transport

__all__ = ["Connection", "Endpoint", "FallbackWarning", "Listener", "Peer", "Region", "Stats",
           "Transport", "bind", "connect", "listen"]


def __getattr__(name: str) -> Any:
    """Importing asyncio is slow, so rdmamsg.aio is loaded when it is first used."""
    if name == "aio":
        return importlib.import_module(".aio", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
