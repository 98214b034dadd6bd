# SPDX-License-Identifier: MIT
"""The software adapters, and the files by which sysfs would describe them."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

from . import network

MODELS = ("mlx5", "efa")
MAX_DEVICES = 8
# Each device node is /dev/full, since libibverbs wants a character device and any user can bind it.
NODE = Path("/dev/full")
SYS = Path("/sys")
LINK_LOCAL = 0xfe80 << 112
IPV4_MAPPED = 0xffff << 32
ROCE_GIDS = 8
ETHERNET_MTU = 9000
PCI_CONFIG_SIZE = 256

Files = dict[str, str]


@dataclass(frozen=True)
class Adapters:
    model: str
    devices: int = 1
    subnets: int = 1
    roce: bool = False


def _in_groups(number: int, bits: int) -> str:
    return ":".join(f"{number >> shift & 0xffff:04x}" for shift in range(bits - 16, -1, -16))


def _under(directory: str, files: Files) -> Files:
    return {f"{directory}/{name}": text for name, text in files.items()}


def _write(directory: Path, files: Files) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"{text}\n")


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    target.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def _pci_function(vendor: int, device: int, pci_class: int) -> Files:
    return {
        "vendor": f"{vendor:#06x}", "device": f"{device:#06x}", "class": f"{pci_class << 8:#08x}",
        "modalias": f"pci:v{vendor:08X}d{device:08X}sv{vendor:08X}sd00000000"
                    f"bc{pci_class >> 8:02X}sc{pci_class & 0xff:02X}i00",
        "numa_node": "-1", "irq": "0", "revision": "0x00",
        "resource": "\n".join([f"{0:#018x} {0:#018x} {0:#018x}"] * 7),
        "current_link_speed": "16.0 GT/s PCIe", "current_link_width": "16",
        "max_link_speed": "16.0 GT/s PCIe", "max_link_width": "16",
    }


def _network_interface(index: int, address: str, mtu: int, arp_type: int) -> Files:
    return {"ifindex": str(index), "address": address, "mtu": str(mtu), "type": str(arp_type),
            "operstate": "up", "carrier": "1"}


class Device:
    def __init__(self, adapters: Adapters, index: int) -> None:
        self.adapters = adapters
        self.index = index
        self.name = f"{adapters.model}_{index}"
        self.uverbs = f"uverbs{index}"
        self.netdev = f"lab{index}"
        # Each subnet numbers its ports alike, as separate subnet managers would.
        self.place, self.subnet = divmod(index, adapters.subnets)
        self.guid = 0x0200_00ff_fe00_0001 + index
        self.address = ipaddress.IPv4Interface(f"198.18.{self.subnet}.{self.place + 1}/24")
        self.pci = SYS / f"devices/pci0000:00/0000:00:{0x10 + index:02x}.0"

    def describe(self) -> None:
        mlx5 = self.adapters.model == "mlx5"
        _write(self.pci, self._connectx() if mlx5 else self._efa())
        (self.pci / "config").write_bytes(bytes(PCI_CONFIG_SIZE))
        _link(self.pci / "driver", SYS / "bus/pci/drivers" / ("mlx5_core" if mlx5 else "efa"))
        _link(self.pci / "subsystem", SYS / "bus/pci")
        _link(SYS / "bus/pci/devices" / self.pci.name, self.pci)
        self._add_to_class("infiniband", self.name, {
            "node_guid": _in_groups(self.guid, 64), "sys_image_guid": _in_groups(self.guid, 64),
            "node_desc": f"rdmalab {self.name}"})
        node = NODE.stat().st_rdev
        self._add_to_class("infiniband_verbs", self.uverbs, {
            "ibdev": self.name, "abi_version": "1", "dev": f"{os.major(node)}:{os.minor(node)}"})
        if self.adapters.roce:
            index = network.create_ethernet(self.netdev, self.address, ETHERNET_MTU)
            self._add_to_class("net", self.netdev, _network_interface(
                index, f"02:00:00:00:00:{self.index + 1:02x}", ETHERNET_MTU, arp_type=1))

    def _add_to_class(self, kind: str, name: str, files: Files) -> None:
        directory = self.pci / kind / name
        _write(directory, files)
        _link(directory / "device", self.pci)
        _link(SYS / "class" / kind / name, directory)

    def _connectx(self) -> Files:
        roce = self.adapters.roce
        port = self._roce_port() if roce else self._port(
            "InfiniBand", LINK_LOCAL | self.subnet << 64 | self.guid, lid=5 + self.place, sm_lid=1)
        return _pci_function(0x15b3, 0x101b, 0x0200 if roce else 0x0207) | _under(
            f"infiniband/{self.name}",
            {"node_type": "1: CA", "fw_ver": "20.0.0", "hca_type": "MT4123", "hw_rev": "0x0",
             "board_id": "RDMALAB"} | _under("ports/1", port))

    def _efa(self) -> Files:
        port = self._port("Unknown", LINK_LOCAL | self.guid) | {
            "lid_mask_count": "1", "rate": "100 Gb/sec (4X EDR)"}
        return _pci_function(0x1d0f, 0xefa1, 0x0200) | _under(
            f"infiniband/{self.name}",
            {"node_type": "7: unspecified", "fw_ver": "0.0.0.0"} | _under("ports/1", port))

    def _port(self, link_layer: str, gid: int, lid: int = 0, sm_lid: int = 0) -> Files:
        return {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": link_layer,
                "rate": "200 Gb/sec (4X HDR)", "lid": f"{lid:#x}", "lid_mask_count": "0",
                "sm_lid": f"{sm_lid:#x}", "pkeys/0": "0xffff", "gids/0": _in_groups(gid, 128)}

    def _roce_port(self) -> Files:
        """Like mlx5, list each address twice: for RoCE v1 and then for v2."""
        files = self._port("Ethernet", 0)
        files |= {f"gids/{index}": _in_groups(0, 128) for index in range(ROCE_GIDS)}
        for pair, gid in enumerate((LINK_LOCAL | self.guid, IPV4_MAPPED | int(self.address))):
            for index, kind in enumerate(("IB/RoCE v1", "RoCE v2"), start=2 * pair):
                files |= {f"gids/{index}": _in_groups(gid, 128), f"gid_attrs/types/{index}": kind,
                          f"gid_attrs/ndevs/{index}": self.netdev}
        return files


def describe(adapters: Adapters) -> list[Device]:
    """Fill an empty /sys with the devices, and create their network interfaces."""
    _write(SYS / "class", {"infiniband_verbs/abi_version": "6"})
    loopback = SYS / "devices/virtual/net/lo"
    _write(loopback, _network_interface(1, "00:00:00:00:00:00", mtu=65536, arp_type=772))
    _link(SYS / "class/net/lo", loopback)
    devices = [Device(adapters, index) for index in range(adapters.devices)]
    for device in devices:
        device.describe()
    return devices
