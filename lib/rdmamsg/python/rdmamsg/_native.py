# SPDX-License-Identifier: MIT
"""rdmamsg.h, for ctypes."""

from __future__ import annotations

import ctypes
import errno
import os
from ctypes import (POINTER, c_char_p, c_int, c_size_t, c_ssize_t, c_uint8, c_uint16, c_uint32,
                    c_uint64, c_void_p)
from pathlib import Path
from typing import Any

SONAME = "librdmamsg.so.1"

FELL_BACK = 1
EOF = -errno.ESHUTDOWN
DONTWAIT = 0x01
MORE = 0x02
REMOTE_READ = 0x04
REMOTE_WRITE = 0x08
IPOIB = 0x10
SEND_ONLY = 0x20
SHARED = 0x80


class Options(ctypes.Structure):
    _fields_ = [("source", c_char_p), ("toward", c_char_p), ("max_message", c_uint64),
                ("transport", c_int), ("flags", c_int), ("connect_timeout_ms", c_int),
                ("peer_timeout_ms", c_int), ("spin_us", c_int), ("reserved", c_int * 15)]


class Peer(ctypes.Structure):
    _fields_ = [("id", c_uint32), ("group", c_uint32), ("qpn", c_uint32), ("gid", c_uint8 * 16),
                ("lid", c_uint16), ("route", c_uint8 * 2)]


class Message(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t), ("sender", Peer)]


class Key(ctypes.Structure):
    _fields_ = [("bytes", c_uint8 * 24)]


Stats = c_uint64 * 16

_OPEN = [POINTER(c_void_p), c_char_p, c_char_p, POINTER(Options)]
_ONE_SIDED = [c_void_p, c_void_p, c_size_t, POINTER(Key), c_uint64]
_PROTOTYPES: dict[str, tuple[Any, list[Any]]] = {
    "reason": (c_char_p, []),
    "listen": (c_int, _OPEN),
    "accept": (c_int, [c_void_p, POINTER(c_void_p), c_int]),
    "connect": (c_int, _OPEN),
    "shutdown": (c_int, [c_void_p]),
    "abort": (c_int, [c_void_p]),
    "close": (c_int, [c_void_p]),
    "send": (c_int, [c_void_p, c_void_p, c_size_t, c_int]),
    "recv_alloc": (c_ssize_t, [c_void_p, POINTER(c_void_p), c_int]),
    "recv_many": (c_int, [c_void_p, c_void_p, c_size_t, POINTER(Message), c_int, c_int]),
    "next_size": (c_ssize_t, [c_void_p, c_int]),
    "fd": (c_int, [c_void_p]),
    "set_timeout": (c_int, [c_void_p, c_int]),
    "transport": (c_int, [c_void_p]),
    "transport_reason": (c_char_p, [c_void_p]),
    "max_message": (c_ssize_t, [c_void_p]),
    "local_address": (c_int, [c_void_p, c_void_p]),
    "remote_address": (c_int, [c_void_p, c_void_p]),
    "get_stats": (c_int, [c_void_p, POINTER(Stats)]),
    "register": (c_int, [c_void_p, POINTER(c_void_p), c_void_p, c_size_t, c_int]),
    "region_key": (Key, [c_void_p]),
    "deregister": (c_int, [c_void_p]),
    "read": (c_int, _ONE_SIDED),
    "write": (c_int, _ONE_SIDED),
    "bind": (c_int, _OPEN),
    "add_peer": (c_int, [c_void_p, POINTER(Peer), c_char_p, c_char_p]),
    "keep_peer": (c_int, [c_void_p, POINTER(Peer)]),
    "remove_peer": (c_int, [c_void_p, POINTER(Peer)]),
    "join": (c_int, [c_void_p, POINTER(Peer), c_char_p, c_int]),
    "leave": (c_int, [c_void_p, POINTER(Peer)]),
    "get_qkey": (c_int, [c_void_p, POINTER(Peer), POINTER(c_uint32)]),
    "set_qkey": (c_int, [c_void_p, POINTER(Peer), c_uint32]),
    "sendto": (c_int, [c_void_p, c_void_p, c_size_t, POINTER(Peer), c_int]),
    "recvfrom": (c_ssize_t, [c_void_p, c_void_p, c_size_t, POINTER(Peer), c_int]),
}


def _load() -> ctypes.CDLL:
    """Asks the dynamic linker first; the build leaves a note of where it installs the library."""
    try:
        return ctypes.CDLL(SONAME)
    except OSError as error:
        try:
            directory = Path(__file__).with_name("libdir").read_text().rstrip("\n")
            return ctypes.CDLL(os.path.join(os.path.dirname(__file__), directory, SONAME))
        except OSError:
            raise ImportError(f"cannot load librdmamsg: {error}") from None


lib = _load()
for _name, (_result, _arguments) in _PROTOTYPES.items():
    _function = getattr(lib, f"rdmamsg_{_name}")
    _function.restype = _result
    _function.argtypes = _arguments

free = ctypes.CFUNCTYPE(None, c_void_p)(("free", ctypes.CDLL(None)))


def reason() -> str:
    return os.fsdecode(lib.rdmamsg_reason())


def check(result: int) -> int:
    if result == EOF:
        raise EOFError(reason())
    if result < 0:
        raise OSError(-result, reason())
    return result


def text(value: str | int | None) -> bytes | None:
    if value is None:
        return None
    if "\0" in str(value):
        raise ValueError("embedded null character")
    return os.fsencode(str(value))


def unsigned(value: int, bits: int, name: str) -> int:
    """ctypes would keep the low bits of a number that does not fit."""
    if not 0 <= value < 1 << bits:
        raise ValueError(f"{name} is out of range: {value}")
    return value
