# SPDX-License-Identifier: MIT
"""One command under the agent: its pipes or terminal, its user, and its end."""

import contextlib
import fcntl
import os
import pwd
import queue
import select
import signal
import subprocess
import termios
import threading
from typing import Any

from .errors import EXIT_CANNOT_RUN, EXIT_NOT_FOUND, LabError
from .protocol import CHUNK, Connection, Kind, from_wire, write_all

OUTPUT_KINDS = {1: Kind.STDOUT, 2: Kind.STDERR}
# More than a pipe or terminal holds; a bound, since a process left behind may write for ever.
DRAIN_CHUNKS = 64


class Child:
    def __init__(self, connection: Connection, number: int, request: dict[str, Any]) -> None:
        self._connection = connection
        self._number = number
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._outputs: dict[int, Kind] = {}
        self._unwanted: set[Kind] = set()
        self._terminal: int | None = None
        self._exited = threading.Event()

        ends = self._open_streams(request)
        try:
            self._process = _spawn(request, ends)
        except LabError:
            for fd in (self._stdin, *self._outputs):
                os.close(fd)
            self._close_terminal()
            raise
        finally:
            for fd in set(ends):
                os.close(fd)

        self._send(Kind.STARTED, self._process.pid)
        for job in (self._feed_input, self._forward_output):
            threading.Thread(target=job, daemon=True).start()

    def write(self, data: bytes) -> None:
        self._input.put(data)

    def close_output(self, fd: int) -> None:
        """Let the command find its pipe broken."""
        self._unwanted.add(OUTPUT_KINDS[fd])

    def resize(self, rows: int, columns: int) -> None:
        if self._terminal is not None:
            termios.tcsetwinsize(self._terminal, (rows, columns))

    def send_signal(self, number: int, group: bool) -> None:
        with contextlib.suppress(ProcessLookupError):
            if group:
                os.killpg(self._process.pid, number)
            elif not self._exited.is_set():
                os.kill(self._process.pid, number)

    def end(self) -> None:
        _kill_session(self._process.pid)
        self.write(b"")
        self._close_terminal()
        # A process stuck in the kernel must not take the agent with it.
        self._exited.wait(10)

    def _send(self, kind: Kind, value: Any) -> None:
        self._connection.send(kind, self._number, value)

    def _close_terminal(self) -> None:
        if self._terminal is not None:
            os.close(self._terminal)
            self._terminal = None

    def _open_streams(self, request: dict[str, Any]) -> list[int]:
        """Return the command's ends of its three standard streams."""
        ends = {}
        if request["terminal"]:
            self._terminal, inner = os.openpty()
            self.resize(*request["terminal"])
            ends = dict.fromkeys(request["terminal_fds"], inner)
            self._stdin = os.dup(self._terminal)
            self._outputs[os.dup(self._terminal)] = Kind.STDOUT
        else:
            ends[0], self._stdin = os.pipe()
        for fd, kind in OUTPUT_KINDS.items():
            if fd == 2 and request["merge_output"]:
                ends[2] = ends[1]
            elif fd not in ends:
                outer, ends[fd] = os.pipe()
                self._outputs[outer] = kind
        return [ends[fd] for fd in range(3)]

    def _feed_input(self) -> None:
        try:
            while data := self._input.get():
                write_all(self._stdin, data)
                self._send(Kind.STDIN_TAKEN, True)
        except OSError:
            self._send(Kind.STDIN_TAKEN, False)
        os.close(self._stdin)

    def _forward_output(self) -> None:
        """Report the exit as soon as it happens: a daemon may keep the pipes open."""
        pidfd = os.pidfd_open(self._process.pid)
        while pidfd not in (ready := _readable([pidfd, *self._outputs])):
            self._forward(ready)
        os.close(pidfd)
        returncode = self._process.wait()
        self._exited.set()
        for _ in range(DRAIN_CHUNKS):
            if not (ready := _readable(list(self._outputs), timeout=0)):
                break
            self._forward(ready)
        self._send(Kind.EXITED, returncode)
        while self._outputs:
            self._forward(_readable(list(self._outputs)))

    def _forward(self, ready: list[int]) -> None:
        for fd in ready:
            kind = self._outputs[fd]
            try:
                data = os.read(fd, CHUNK)
            except OSError:  # A terminal's end of file is EIO.
                data = b""
            if data and kind not in self._unwanted:
                self._send(kind, data)
            else:
                del self._outputs[fd]
                os.close(fd)


def _readable(fds: list[int], timeout: int | None = None) -> list[int]:
    poll = select.poll()
    for fd in fds:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll(timeout)]


def _take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _spawn(request: dict[str, Any], ends: list[int]) -> "subprocess.Popen[bytes]":
    argv = [from_wire(word) for word in request["argv"]]
    env = {from_wire(name): from_wire(value) for name, value in request["env"].items()}
    cwd = from_wire(request["cwd"])
    if not os.path.isdir(cwd):
        raise LabError(
            f"the directory {os.fsdecode(cwd)} does not exist in the guest (see --share)")
    identity = _become(request["user"], env, ends) if request["user"] else {}
    try:
        return subprocess.Popen(argv, env=env, cwd=cwd, umask=request["umask"],
                                stdin=ends[0], stdout=ends[1], stderr=ends[2],
                                start_new_session=True,
                                preexec_fn=_take_terminal if request["terminal"] else None,
                                **identity)
    except OSError as error:
        status = EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else EXIT_CANNOT_RUN
        raise LabError(f"cannot run {os.fsdecode(argv[0])}: {error.strerror}", status) from error
    except ValueError as error:
        raise LabError(f"cannot run {os.fsdecode(argv[0])}: {error}", EXIT_CANNOT_RUN) from error


def _become(user: str, env: dict[bytes, bytes], ends: list[int]) -> dict[str, Any]:
    """Hand the environment and streams over to `user`; return Popen's arguments for the rest."""
    try:
        account = pwd.getpwnam(user)
        for fd in ends:
            # Or it could not open /dev/stdout.
            os.fchown(fd, account.pw_uid, -1)
    except KeyError:
        raise LabError(f"there is no user {user}") from None
    except OSError as error:
        raise LabError(f"cannot act as {user}: {error.strerror}") from error
    env.setdefault(b"HOME", os.fsencode(account.pw_dir))
    env[b"USER"] = env[b"LOGNAME"] = os.fsencode(user)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _kill_session(leader: int) -> None:
    """A session, as shells, timeout and mpirun put their children in groups of their own."""
    killed: set[int] = set()
    while members := _session_members(leader) - killed:
        for pid in members:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= members


def _session_members(leader: int) -> set[int]:
    members = set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if os.getsid(pid) == leader:
                members.add(pid)
        except OSError:
            continue
    return members
