# SPDX-License-Identifier: MIT
"""The interfaces of the command's network namespace. No packet leaves it."""

import fcntl
import socket
import struct
from ipaddress import IPv4Interface
from pathlib import Path

from ..errors import LabError

SIOCSIFFLAGS = 0x8914
SIOCSIFADDR = 0x8916
SIOCSIFNETMASK = 0x891c
SIOCSIFMTU = 0x8922
SIOCBRADDBR = 0x89a0
IFF_UP = 1
IFREQ = struct.Struct("16s24s")


def _request(code: int, name: str, value: bytes = b"") -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        try:
            fcntl.ioctl(any_socket, code, IFREQ.pack(name.encode(), value))
        except OSError as error:
            raise LabError(f"cannot set up the interface {name}: {error.strerror}") from error


def bring_up(name: str) -> None:
    _request(SIOCSIFFLAGS, name, struct.pack("H", IFF_UP))


def create_ethernet(name: str, address: IPv4Interface, mtu: int) -> int:
    """Create an interface and return its index.

    It is an empty bridge, which has a carrier for as long as nobody sets its MAC address.
    """
    _request(SIOCBRADDBR, name)
    _request(SIOCSIFMTU, name, struct.pack("i", mtu))
    for code, value in (SIOCSIFADDR, address.ip), (SIOCSIFNETMASK, address.netmask):
        _request(code, name, struct.pack("H2x4s", socket.AF_INET, value.packed))
    bring_up(name)
    # Several interfaces share a subnet, and each should answer for its own address only.
    Path("/proc/sys/net/ipv4/conf/all/arp_ignore").write_text("1")
    return socket.if_nametoindex(name)
