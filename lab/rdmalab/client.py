# SPDX-License-Identifier: MIT
"""The client's side of the agent's protocol: start commands and follow them."""

import itertools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import LabError
from .protocol import CHUNK, Connection, Kind, Message, to_wire

# Receives a descriptor, 1 or 2, and what was written to it. While it blocks, so does the writer.
OutputHandler = Callable[[int, bytes], None]


@dataclass
class Command:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    umask: int = 0o022
    user: str | None = None
    # Rows and columns of a terminal for the descriptors in terminal_fds. Its output counts as 1.
    terminal: tuple[int, int] | None = None
    terminal_fds: Sequence[int] = (0, 1, 2)
    # Make standard error the same file as standard output, which keeps their order.
    merge_output: bool = False

    def encode(self) -> dict[str, Any]:
        return vars(self) | {
            "argv": [to_wire(word) for word in self.argv],
            "env": {to_wire(name): to_wire(value) for name, value in self.env.items()},
            "cwd": to_wire(self.cwd),
        }


class Client:
    def __init__(self, fd: int, explain_loss: Callable[[], str]) -> None:
        self.connection = Connection(fd)
        self.lost = False
        self._explain_loss = explain_loss
        self._ready = False
        self._numbers = itertools.count(1)
        self._processes: dict[int, RemoteProcess] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._receive, daemon=True).start()

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Test `condition` after each message. Return False on a timeout."""
        with self._changed:
            if not self._changed.wait_for(lambda: condition() or self.lost, timeout):
                return False
            if condition():
                return True
        raise LabError(self._explain_loss())

    def wait_ready(self, timeout: float | None = None) -> bool:
        return self.wait_until(lambda: self._ready, timeout)

    def start(self, command: Command, on_output: OutputHandler,
              timeout: float | None = None) -> "RemoteProcess":
        process = RemoteProcess(self, next(self._numbers), on_output)
        self._processes[process.number] = process
        self.connection.send(Kind.START, process.number, command.encode())
        if not self.wait_until(lambda: process.pid or process.failure, timeout):
            raise LabError(f"the agent did not start {command.argv[0]} within {timeout} s")
        if process.failure:
            raise process.failure
        return process

    def _receive(self) -> None:
        try:
            while message := self.connection.receive():
                self._deliver(message)
                with self._changed:
                    self._changed.notify_all()
        finally:
            self.connection.close()
            with self._changed:
                self.lost = True
                self._changed.notify_all()

    def _deliver(self, message: Message) -> None:
        if message.kind == Kind.READY:
            self._ready = True
        elif process := self._processes.get(message.process):
            process.handle(message)
            if message.kind in (Kind.ENDED, Kind.FAILED):
                del self._processes[message.process]


class RemoteProcess:
    def __init__(self, client: Client, number: int, on_output: OutputHandler) -> None:
        self.client = client
        self.number = number
        self.pid = 0
        self.returncode: int | None = None
        self.failure: LabError | None = None
        self.ended = False
        self._on_output = on_output
        self._input_in_flight = False
        self._input_wanted = True

    def write(self, data: bytes) -> bool:
        """Block until the command's input has taken `data`. Return False if it never will."""
        for start in range(0, len(data), CHUNK):
            self._input_in_flight = True
            self._send(Kind.STDIN, data[start:start + CHUNK])
            self.client.wait_until(lambda: not self._input_in_flight or not self._input_wanted)
            if not self._input_wanted:
                return False
        return True

    def close_input(self) -> None:
        self._input_wanted = False
        self._send(Kind.STDIN, b"")

    def close_output(self, fd: int) -> None:
        self._send(Kind.CLOSE_OUTPUT, fd)

    def send_signal(self, number: int, group: bool = False) -> None:
        self._send(Kind.SIGNAL, [number, group])

    def resize(self, size: os.terminal_size) -> None:
        self._send(Kind.RESIZE, [size.lines, size.columns])

    def end(self) -> None:
        """Have the command killed with all that it started; `ended` tells when that is done."""
        self._send(Kind.END, b"")

    def handle(self, message: Message) -> None:
        match message.kind:
            case Kind.STARTED:
                self.pid = message.value
            case Kind.FAILED:
                self.failure = LabError(*message.value)
            case Kind.STDOUT:
                self._on_output(1, message.data)
            case Kind.STDERR:
                self._on_output(2, message.data)
            case Kind.STDIN_TAKEN:
                self._input_wanted &= message.value
                self._input_in_flight = False
            case Kind.EXITED:
                self.returncode = message.value
            case Kind.ENDED:
                self._input_wanted = False
                self.ended = True

    def _send(self, kind: Kind, value: Any) -> None:
        self.client.connection.send(kind, self.number, value)
