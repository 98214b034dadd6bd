# SPDX-License-Identifier: MIT
"""The messages between a client and the agent that runs its commands.

One connection carries any number of processes, each under a number that the client chooses.
"""

import enum
import json
import os
import struct
import threading
from typing import Any, NamedTuple

HEADER = struct.Struct("<BII")
CHUNK = 64 * 1024
# Where the agents of linked guests listen for labsh.
LINK_PORT = 1022


class Kind(enum.IntEnum):
    # To the agent.
    START = 1  # argv, env, cwd, umask, user, terminal, terminal_fds, merge_output
    STDIN = 2  # bytes, or none at the end; answered with STDIN_TAKEN
    SIGNAL = 3  # signal, group
    RESIZE = 4  # rows, columns
    CLOSE_OUTPUT = 5  # fd
    END = 6  # kill the process and what it started; answered with ENDED
    SET_CLOCK = 7  # seconds since the epoch

    # From the agent.
    READY = 32
    STARTED = 33  # pid
    FAILED = 34  # message, status
    STDOUT = 35  # bytes
    STDERR = 36  # bytes
    STDIN_TAKEN = 37  # whether more is wanted
    EXITED = 38  # returncode, as subprocess gives it; follows all that the process wrote
    ENDED = 39


class Message(NamedTuple):
    kind: Kind
    process: int
    data: bytes

    @property
    def value(self) -> Any:
        return json.loads(self.data)


def to_wire(name: str | bytes) -> str:
    """Arguments and paths are bytes, whatever the locale at either end."""
    return os.fsencode(name).decode("latin-1")


def from_wire(text: str) -> bytes:
    return text.encode("latin-1")


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view):]


class Connection:
    """Any thread may send; one receives."""

    def __init__(self, fd: int) -> None:
        self._file = open(fd, "rb", buffering=CHUNK)
        self._sending = threading.Lock()

    def send(self, kind: Kind, process: int = 0, value: Any = b"") -> None:
        """Send bytes as they are and anything else as JSON. Only receive() reports a lost peer."""
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        with self._sending:
            if self._file.closed:
                return
            try:
                write_all(self._file.fileno(), HEADER.pack(kind, process, len(data)) + data)
            except OSError:
                pass

    def receive(self) -> Message | None:
        """The next message, or None once the peer is gone."""
        try:
            kind, process, length = HEADER.unpack(self._file.read(HEADER.size))
            data = self._file.read(length)
        except (OSError, struct.error):
            return None
        return Message(Kind(kind), process, data) if len(data) == length else None

    def close(self) -> None:
        with self._sending:
            self._file.close()
