# SPDX-License-Identifier: MIT
"""Hosts that we do not have, as the files that their drivers put in sysfs.

The formats follow Linux's drivers/infiniband/core/sysfs.c, drivers/pci/pci-sysfs.c and
drivers/iommu/iommu.c, and the attributes of hw/mlx5, hw/efa and hw/bnxt_re.
"""

import ipaddress
import os
import shutil
import struct

from rdmadoctor.helpers import after, doctor

ACS, ATS, AER = 0x0d, 0x0f, 0x01
# Source validation, request and completion redirection, and upstream forwarding: Linux's choice.
ACS_ON = 0x1d
WITHOUT_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all", "--ambient-caps=-all")


def config_space(capability, control):
    """AER comes first, so that the reader must follow the list."""
    space = bytearray(4096)
    struct.pack_into("<I", space, 0x100, AER | 1 << 16 | 0x148 << 20)
    struct.pack_into("<IHH", space, 0x148, capability | 1 << 16, 0x5f, control)
    return bytes(space)


def gid_text(address):
    return ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}").exploded


class Tree:
    def __init__(self, directory):
        self.directory = directory
        self.sys = directory / "sys"
        self.nodes = directory / "dev/infiniband"
        # Each interface has its address and MTU.
        self.interfaces = {}
        self.setup = []
        self.write(self.sys, {"class/infiniband_verbs/abi_version": 6})
        self.write(directory / "dev", {"null": "", "infiniband/rdma_cm": ""})

    def write(self, directory, files):
        for name, value in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            data = value if isinstance(value, bytes) else f"{value}\n".encode()
            (directory / name).write_bytes(data)

    def link(self, path, target):
        path.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.path.relpath(target, path.parent))

    def remove(self, path):
        shutil.rmtree(self.sys / path)

    def function(self, parent, address, vendor, device, kind, driver, numa=0, gts="32.0"):
        path = parent / f"0000:{address}"
        self.write(path, {
            "vendor": f"{vendor:#06x}", "device": f"{device:#06x}", "class": f"{kind << 8:#08x}",
            "modalias": f"pci:v{vendor:08X}d{device:08X}sv{vendor:08X}sd00000001"
                        f"bc{kind >> 8:02X}sc{kind & 0xff:02X}i00",
            "numa_node": numa, "config": config_space(ACS, 0),
            "current_link_speed": f"{gts} GT/s PCIe", "current_link_width": 16,
            "max_link_speed": f"{gts} GT/s PCIe", "max_link_width": 16})
        self.link(path / "driver", self.sys / "bus/pci/drivers" / driver)
        self.link(self.sys / "bus/pci/devices" / path.name, path)
        return path

    def bridge(self, parent, address, numa=0):
        return self.function(parent, address, 0x1000, 0xc030, 0x0604, "pcieport", numa)

    def gpu(self, parent, address, numa=0):
        return self.function(parent, address, 0x10de, 0x2330, 0x0302, "nvidia", numa)

    def adapter(self, function, name, attributes, port):
        node = f"uverbs{len(list(self.nodes.glob('uverbs*')))}"
        for kind, entry, files in [
                ("infiniband", name, {"node_type": "1: CA"} | attributes),
                ("infiniband_verbs", node, {"ibdev": name, "abi_version": 1, "dev": "231:192"})]:
            self.write(function / kind / entry, files)
            self.link(function / kind / entry / "device", function)
            self.link(self.sys / "class" / kind / entry, function / kind / entry)
        self.write(self.nodes, {node: ""})
        self.set(name, {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "lid": "0x0",
                        "sm_lid": "0x0", "pkeys/0": "0xffff"} | port)

    def port(self, name):
        return self.sys / "class/infiniband" / name / "ports/1"

    def set(self, name, files):
        self.write(self.port(name), files)

    def pci(self, name, up=0):
        """The PCI function of an adapter, or the bridge `up` hops above it."""
        path = (self.sys / "class/infiniband" / name / "device").resolve()
        return path.parents[up - 1] if up else path

    def gids(self, name, netdev, addresses, first=0):
        """Each address has two entries: for RoCE v1 and for v2."""
        for pair, address in enumerate(addresses):
            for index, kind in enumerate(("IB/RoCE v1", "RoCE v2"), start=first + 2 * pair):
                self.set(name, {f"gids/{index}": gid_text(address or "::")})
                if address:
                    self.set(name, {f"gid_attrs/types/{index}": kind,
                                    f"gid_attrs/ndevs/{index}": netdev})

    def roce(self, name, netdev, address):
        self.gids(name, netdev, ["fe80::1", address, None, None])
        self.interfaces[netdev] = (f"{address}/24", 9000)

    def prefix(self):
        """Runs a command on this host, as a user without privileges."""
        links = "".join(
            f"link add {name} up mtu {mtu} type bridge\n"
            + (f"address add {address} dev {name}\n" if address else "")
            for name, (address, mtu) in self.interfaces.items())
        script = [f"ip -batch - <<END\nlink set lo up\n{links}END", *self.setup,
                  f"mount --bind {self.sys} /sys", f"mount --bind {self.nodes.parent} /dev"]
        return [*after("\n".join(script), "unshare", "--map-root-user", "--mount", "--net"),
                *WITHOUT_CAPABILITIES]

    def examine(self, host, **env):
        return doctor(host, "--no-loopback", prefix=self.prefix(), env=env, cwd=self.directory)

    def screen(self, host, **env):
        command = [*self.prefix(), "rdmadoctor", "--no-loopback"]
        return host.run(command, env=env, check=False).stdout


def connectx(directory, count=8):
    """Each GPU shares a PCIe switch with a ConnectX-7 on InfiniBand."""
    tree = Tree(directory)
    tree.write(tree.sys / "module", {"nvidia/taint": "POE", "nvidia_peermem/version": "550.54.15"})
    for index in range(count):
        bus, numa = 0x10 * (index + 1), index // 4
        root_port = tree.bridge(tree.sys / f"devices/pci0000:{bus:02x}", f"{bus:02x}:01.0", numa)
        tree.write(root_port, {"config": config_space(ACS, ACS_ON)})
        switch = tree.bridge(root_port, f"{bus + 1:02x}:00.0", numa)
        tree.gpu(tree.bridge(switch, f"{bus + 2:02x}:00.0", numa), f"{bus + 3:02x}:00.0", numa)
        function = tree.function(tree.bridge(switch, f"{bus + 2:02x}:01.0", numa),
                                 f"{bus + 4:02x}:00.0", 0x15b3, 0x1021, 0x0207, "mlx5_core", numa)
        tree.write(function, {"iommu_group/type": "identity"})
        tree.adapter(function, f"mlx5_{index}", {
            "fw_ver": "28.39.1002", "hca_type": "MT4129", "board_id": "MT_0000000838"}, {
            "link_layer": "InfiniBand", "rate": "400 Gb/sec (4X NDR)", "lid": hex(20 + index),
            "sm_lid": "0x1", "pkeys/1": "0x0000", "gids/0": gid_text(f"fe80::a088:c203:0:{bus:x}"),
            "gids/1": gid_text("fe80::")})
    return tree


def efa(directory):
    """A virtual machine, whose devices tell nothing of their PCIe links."""
    tree = Tree(directory)
    tree.write(tree.sys / "module", {"nvidia/taint": "OE", "efa/version": "2.13.0g"})
    for bus in (16, 32, 144, 160):
        root, numa = tree.sys / f"devices/pci0000:{bus:02x}", bus // 128
        tree.gpu(root, f"{bus:02x}:1c.0", numa)
        function = tree.function(root, f"{bus:02x}:1b.0", 0x1d0f, 0xefa1, 0x0200, "efa", numa)
        tree.write(function, {"current_link_speed": "Unknown", "current_link_width": 0,
                              "max_link_speed": "Unknown", "max_link_width": 255})
        tree.adapter(function, f"rdmap{bus}s27", {
            "node_type": "7: unspecified", "fw_ver": "0.0.0.0"}, {
            "link_layer": "Unknown", "rate": "100 Gb/sec (4X EDR)",
            "gids/0": gid_text(f"fe80::4ff:fe00:{bus:x}")})
    return tree


def broadcom(directory):
    """Three dual-port BCM57508s on RoCE, each with only its first port cabled."""
    tree = Tree(directory)
    for card in range(3):
        bus = 0x20 * (card + 1)
        slot = tree.bridge(tree.sys / f"devices/pci0000:{bus:02x}", f"{bus:02x}:01.1")
        tree.write(slot, {"current_link_speed": "16.0 GT/s PCIe"})
        for port in range(2):
            name, netdev = f"bnxt_re{2 * card + port}", f"ens{card}f{port}np{port}"
            function = tree.function(slot, f"{bus + 1:02x}:00.{port}", 0x14e4, 0x1750, 0x0200,
                                     "bnxt_en", gts="16.0")
            tree.adapter(function, name, {"fw_ver": "229.0.141.0", "hca_type": "0x1750"},
                         {"link_layer": "Ethernet", "rate": "200 Gb/sec (4X HDR)"})
            tree.roce(name, netdev, f"198.18.{card}.7")
            if port:
                tree.set(name, {"state": "1: DOWN", "phys_state": "3: Disabled"})
                tree.gids(name, netdev, [None], first=2)
                tree.interfaces[netdev] = (None, 1500)
    return tree
