# SPDX-License-Identifier: MIT
"""Datagram endpoints and multicast."""

from __future__ import annotations

import ctypes
import ipaddress

from . import _native
from ._buffer import Borrowed, ReadableBuffer, WritableBuffer
from ._handle import Receiver, make_options, open_handle
from ._native import lib, text, unsigned


class Peer:
    """Another endpoint, or a group. Two with the same address are equal."""

    def __init__(self, native: _native.Peer) -> None:
        self._native = _native.Peer.from_buffer_copy(bytes(native))

    @property
    def id(self) -> int | None:
        """Its entry in the address table, if it has one."""
        return int(self._native.id) or None

    @property
    def group(self) -> int | None:
        """For a sender: the id of the group that it sent to, if any."""
        return int(self._native.group) or None

    @property
    def host(self) -> str:
        """Its IP address on RoCE, and its LID on InfiniBand."""
        if self._native.lid:
            return f"lid {self._native.lid}"
        address = ipaddress.IPv6Address(bytes(self._native.gid))
        return str(address.ipv4_mapped or address)

    @property
    def qpn(self) -> int:
        """Tells the endpoints of one host apart."""
        return int(self._native.qpn)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Peer) and (self.host, self.qpn) == (other.host, other.qpn)

    def __hash__(self) -> int:
        return hash((self.host, self.qpn))

    def __repr__(self) -> str:
        return f"<Peer {self.host} qpn={self.qpn} id={self.id}>"


class Endpoint(Receiver):
    """Unreliable datagrams of up to max_message bytes, to peers and groups."""

    def add_peer(self, host: str, port: int | str) -> Peer:
        peer = _native.Peer()
        self._call(lib.rdmamsg_add_peer, peer, text(host), text(port))
        return Peer(peer)

    def keep_peer(self, sender: Peer) -> Peer:
        """Enters a datagram's sender in the address table."""
        kept = Peer(sender._native)
        self._call(lib.rdmamsg_keep_peer, kept._native)
        return kept

    def remove_peer(self, peer: Peer) -> None:
        self._call(lib.rdmamsg_remove_peer, peer._native)

    def join(self, address: str, *, ipoib: bool = False, send_only: bool = False) -> Peer:
        group = _native.Peer()
        self._call(lib.rdmamsg_join, group, text(address),
                   _native.IPOIB * ipoib | _native.SEND_ONLY * send_only)
        return Peer(group)

    def leave(self, group: Peer) -> None:
        self._call(lib.rdmamsg_leave, group._native)

    def get_qkey(self, group: Peer) -> int:
        qkey = ctypes.c_uint32()
        self._call(lib.rdmamsg_get_qkey, group._native, qkey)
        return qkey.value

    def set_qkey(self, group: Peer, qkey: int) -> None:
        self._call(lib.rdmamsg_set_qkey, group._native, unsigned(qkey, 32, "the Q_Key"))

    def sendto(self, data: ReadableBuffer, peer: Peer) -> int:
        """Returns the size. The peer is one of the table, a group, or a sender from recvfrom()."""
        with Borrowed(data) as view:
            self._call(lib.rdmamsg_sendto, view.address, view.size, peer._native, 0)
            return view.size

    def recvfrom_into(self, buffer: WritableBuffer) -> tuple[int, Peer]:
        sender = _native.Peer()
        with Borrowed(buffer, writable=True) as view:
            size = self._call(lib.rdmamsg_recvfrom, view.address, view.size, sender, 0)
        return size, Peer(sender)

    def recvfrom(self) -> tuple[bytes, Peer]:
        buffer = bytearray(self.max_message)
        size, sender = self.recvfrom_into(buffer)
        return bytes(buffer[:size]), sender

    def recvfrom_many(self, buffer: WritableBuffer,
                      limit: int = 256) -> list[tuple[memoryview, Peer]]:
        """Like recv_many(), with each datagram's sender."""
        return [(data, Peer(sender)) for data, sender in self._recv_many(buffer, limit)]


def bind(host: str | None = None, port: int | str = 0, *, toward: str | None = None,
         connect_timeout: float | None = None, spin: float | None = None) -> Endpoint:
    """With no host, takes the address that leads `toward` a peer, or the first that has RDMA."""
    options = make_options(toward=toward, connect_timeout=connect_timeout, spin=spin)
    return Endpoint(open_handle(lib.rdmamsg_bind, host, port, options)[0])
