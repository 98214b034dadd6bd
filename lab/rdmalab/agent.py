# SPDX-License-Identifier: MIT
"""Runs commands for a client: the guest's only service."""

import os
import signal
import sys
import threading
import time

from .child import Child
from .errors import EXIT_LAB_FAILED, LabError
from .protocol import LINK_PORT, Connection, Kind, Message


class Agent:
    def __init__(self, fd: int) -> None:
        self._connection = Connection(fd)
        self._children: dict[int, Child] = {}

    def serve(self) -> None:
        """Serve until the client leaves, and then end what it left running."""
        self._connection.send(Kind.READY)
        while message := self._connection.receive():
            self._handle(message)
        for child in self._children.values():
            child.end()
        self._connection.close()

    def _handle(self, message: Message) -> None:
        kind, number, data = message
        child = self._children.get(number)
        if kind == Kind.START:
            self._start(message)
        elif kind == Kind.SET_CLOCK:
            time.clock_settime(time.CLOCK_REALTIME, message.value)
        elif kind == Kind.END:
            if child:
                self._children.pop(number).end()
            self._connection.send(Kind.ENDED, number)
        elif not child:
            return
        elif kind == Kind.STDIN:
            child.write(data)
        elif kind == Kind.SIGNAL:
            child.send_signal(*message.value)
        elif kind == Kind.RESIZE:
            child.resize(*message.value)
        elif kind == Kind.CLOSE_OUTPUT:
            child.close_output(message.value)

    def _start(self, message: Message) -> None:
        number = message.process
        try:
            self._children[number] = Child(self._connection, number, message.value)
        except LabError as error:
            self._connection.send(Kind.FAILED, number, [str(error), error.status])
        except OSError as error:
            self._connection.send(Kind.FAILED, number, [str(error), EXIT_LAB_FAILED])


def serve_link(address: str) -> None:
    """Serve the other guest's labsh, in the background."""
    import socket  # Here, because each import adds to the time to boot.

    listener = socket.create_server((address, LINK_PORT))

    def accept() -> None:
        while True:
            peer, _ = listener.accept()
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=Agent(peer.detach()).serve, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def main() -> None:
    """Usage: agent [LINK_ADDRESS], with the client on standard input."""
    # Commands would inherit signals that whoever started us ignores.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    if len(sys.argv) > 1:
        serve_link(sys.argv[1])
    Agent(os.dup(0)).serve()


if __name__ == "__main__":
    main()
