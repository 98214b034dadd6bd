# SPDX-License-Identifier: MIT
"""Runs a command through an agent as if it were our own child: streams, signals and status."""

import contextlib
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import NoReturn

from .client import Client, Command, RemoteProcess
from .errors import LabError, note
from .host import with_system_path
from .protocol import CHUNK

FORWARDED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1,
             signal.SIGUSR2)
# The way out when the command ignores Ctrl-C, or the guest hangs.
INTERRUPTS_TO_GIVE_UP = 3


def our_command(argv: Sequence[str]) -> Command:
    """Describe `argv` with our own directory, environment, umask and kind of streams."""
    umask = os.umask(0)
    os.umask(umask)
    try:
        command = Command(argv, _our_environment(), os.getcwd(), umask)
    except FileNotFoundError:
        raise LabError("the current directory no longer exists") from None
    if _owns_terminal() and os.isatty(1):
        size = os.get_terminal_size(1)
        command.terminal = (size.lines, size.columns)
        command.terminal_fds = [0, 1]
    command.merge_output = os.path.sameopenfile(1, 2)
    return command


def _our_environment() -> dict[str, str]:
    # Not os.environ, to which Python may have added LC_CTYPE.
    with open("/proc/self/environ", "rb") as file:
        entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    env = {name: value for name, equals, value in entries if name and equals}
    env["PATH"] = with_system_path(env.get("PATH", ""))
    return env


def _owns_terminal() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class Relay:
    def __init__(self, client: Client, command: Command) -> None:
        self._client = client
        self._command = command
        self._process: RemoteProcess
        self._started = threading.Event()
        self._closed: set[int] = set()
        self._write_error: OSError | None = None
        self._interrupts = 0

    def run(self) -> int:
        """Return the command's status as subprocess does: negative for a signal."""
        with self._raw_terminal():
            self._forward_signals()
            self._process = self._client.start(self._command, self._write_output)
            self._started.set()
            threading.Thread(target=self._forward_input, daemon=True).start()
            self._client.wait_until(lambda: self._process.returncode is not None)
        if self._write_error:
            raise LabError(f"cannot write the command's output: {self._write_error.strerror}")
        assert self._process.returncode is not None
        return self._process.returncode

    @contextlib.contextmanager
    def _raw_terminal(self) -> Iterator[None]:
        """Leave editing, echo and Ctrl-C to the command's own terminal."""
        if not self._command.terminal:
            yield
            return
        saved = termios.tcgetattr(0)
        tty.setraw(0, termios.TCSADRAIN)
        try:
            yield
        finally:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, saved)

    def _forward_signals(self) -> None:
        for number in FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)
        if self._command.terminal:
            signal.signal(signal.SIGWINCH, self._on_signal)

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        self._interrupts += number in (signal.SIGINT, signal.SIGTERM)
        if self._interrupts >= INTERRUPTS_TO_GIVE_UP:
            raise KeyboardInterrupt
        # From a thread: we may have interrupted a send, and the connection may be full.
        threading.Thread(target=self._pass_signal, args=[number], daemon=True).start()

    def _pass_signal(self, number: int) -> None:
        self._started.wait()
        if number == signal.SIGWINCH:
            self._process.resize(os.get_terminal_size(1))
        else:
            self._process.send_signal(number, group=True)

    def _forward_input(self) -> None:
        # A background job that read its terminal would be stopped.
        if _owns_terminal() or not os.isatty(0):
            with contextlib.suppress(OSError, LabError):
                while (data := _read(0)) and self._process.write(data):
                    pass
        self._process.close_input()

    def _write_output(self, fd: int, data: bytes) -> None:
        try:
            while data and fd not in self._closed:
                select.select([], [fd], [])
                with contextlib.suppress(BlockingIOError):
                    data = data[os.write(fd, data):]
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                self._write_error = error
            self._closed.add(fd)
            self._started.wait()
            self._process.close_output(fd)


def _read(fd: int) -> bytes:
    # The descriptor may have come to us non-blocking.
    select.select([fd], [], [])
    return os.read(fd, CHUNK)


def exit_like(run: Callable[[], int]) -> NoReturn:
    """Call `run` and exit as its command did, or with our own failure."""
    _open_closed_streams()
    try:
        returncode = run()
    except KeyboardInterrupt:
        returncode = -signal.SIGINT
    except LabError as error:
        note(str(error))
        returncode = error.status
    except OSError as error:
        failure = LabError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        note(str(failure))
        returncode = failure.status
    if returncode == -signal.SIGINT:
        # Only then does a shell leave the loop or script that runs us.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    raise SystemExit(returncode if returncode >= 0 else 128 - returncode)


def _open_closed_streams() -> None:
    """Or the next files that we open would be taken for standard streams."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(fd)
