# SPDX-License-Identifier: MIT
"""Builds packets and capture files from the specifications, sharing nothing with the decoder."""

import ipaddress
import struct
import zlib

A, B = "198.51.100.1", "198.51.100.2"
MACS = bytes.fromhex("020000000002020000000001")
START = 1_700_000_000 * 10**9

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND, WRITE, READ = 0, 1, 2, 4, 10, 12
RESPONSE_FIRST, RESPONSE_MIDDLE, RESPONSE_LAST, RESPONSE, ACK = 13, 14, 15, 16, 17
UD_SEND, CNP = 0x64, 0x81


def packed(address):
    return ipaddress.ip_address(address).packed


def bth(opcode, qp, psn, headers=b"", payload=b""):
    pad = -len(payload) % 4
    return (struct.pack(">BBHII", opcode, pad << 4, 0xffff, qp, psn & 0xffffff) + headers
            + payload + bytes(pad))


def reth(length, rkey=0x1234, addr=0x7f0000001000):
    return struct.pack(">QII", addr, rkey, length)


def aeth(syndrome=31, msn=1):
    return struct.pack(">I", syndrome << 24 | msn)


def deth(src_qp=1, qkey=0x80010000):
    return struct.pack(">II", qkey, src_qp)


def ones(data, *offsets):
    return bytes(0xff if i in offsets else byte for i, byte in enumerate(data))


def icrc(masked, transport):
    return struct.pack("<I", zlib.crc32(masked + ones(transport[:12], 4) + transport[12:]))


def ip(protocol, length, src=A, dst=B, tos=0):
    if ":" in src:
        return struct.pack(">IHBB", 6 << 28 | tos << 20 | 77, length, protocol, 64) \
            + packed(src) + packed(dst)
    return struct.pack(">BBHIBBH", 0x45, tos, 20 + length, 0x4000, 64, protocol, 0) \
        + packed(src) + packed(dst)


def mask_ip(header):
    if len(header) == 20:
        return ones(header, 1, 8, 10, 11)
    return b"\x6f" + ones(header, 1, 2, 3, 7)[1:]


def ethernet(payload, ethertype=None, vlans=()):
    ethertype = ethertype or (0x0800 if payload[0] >> 4 == 4 else 0x86dd)
    tags = b"".join(struct.pack(">HH", 0x8100 if i == len(vlans) - 1 else 0x88a8, vlan)
                    for i, vlan in enumerate(vlans))
    return MACS + tags + struct.pack(">H", ethertype) + payload


def roce_ip(transport, src=A, dst=B, tos=0, port=None):
    length = 8 + len(transport) + 4
    header = ip(17, length, src, dst, tos)
    udp = struct.pack(">HHHH", port or 0xc000 + packed(src)[-1], 4791, length, 0)
    return header + udp + transport + icrc(b"\xff" * 8 + mask_ip(header) + ones(udp, 6, 7),
                                           transport)


def roce(transport, src=A, dst=B, **options):
    return ethernet(roce_ip(transport, src, dst, **options))


def back(transport, **options):
    return roce(transport, B, A, **options)


def roce_v1(transport):
    grh = ip(0x1b, len(transport) + 4, "fe80::1", "fe80::2")
    return ethernet(grh + transport + icrc(b"\xff" * 8 + mask_ip(grh), transport), 0x8915)


def reflected_crc(data, polynomial, mask):
    crc = mask
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (polynomial if crc & 1 else 0)
    return crc ^ mask


def infiniband(transport, slid=4, dlid=7, routed=False):
    grh = ip(0x1b, len(transport) + 4, "fe80::1", "fe80::2") if routed else b""
    words = (8 + len(grh) + len(transport) + 4) // 4
    lrh = struct.pack(">BBHHH", 0x10, 0x33 if routed else 0x32, dlid, words, slid)
    masked = b"\xff" * 8 + mask_ip(grh) if routed else b"\xf0" + lrh[1:]
    packet = lrh + grh + transport + icrc(masked, transport)
    return packet + struct.pack("<H", reflected_crc(packet, 0xd008, 0xffff))


def mad(mad_class, method, attribute, data, status=0, specific=0, qp=1):
    header = struct.pack(">BBBBHHQHHI", 1, mad_class, 2, method, status, specific, 0xabc,
                         attribute, 0, 0)
    return bth(UD_SEND, qp, 0, deth(qp), (header + data).ljust(256, b"\0"))


def cm_request(local_id, qp, mtu_code=3):
    data = bytearray(140)
    struct.pack_into(">I", data, 0, local_id)
    struct.pack_into(">I", data, 32, qp << 8)
    data[50] = mtu_code << 4
    return mad(7, 3, 0x10, bytes(data))


def cm_reply(local_id, remote_id, qp):
    return mad(7, 3, 0x13, struct.pack(">IIII", local_id, remote_id, 0, qp << 8))


def udp_tunnel(port, payload):
    return ethernet(ip(17, 8 + len(payload), "10.0.0.1", "10.0.0.2")
                    + struct.pack(">HHHH", 999, port, 8 + len(payload), 0) + payload)


def gre(header, frame):
    payload = bytes.fromhex(header) + frame
    return ethernet(ip(47, len(payload), "10.0.0.1", "10.0.0.2") + payload)


def tcp(sequence, payload, forward=True, ack=0, flags=0x18):
    ports, ends = ((40000, 4210), (A, B)) if forward else ((4210, 40000), (B, A))
    header = struct.pack(">HHIIBBHHH", *ports, sequence % 2**32, ack % 2**32, 0x50, flags,
                         65535, 0, 0)
    return ethernet(ip(6, 20 + len(payload), *ends) + header + payload)


def mpa_setup(kind, markers=False, crc=True, reject=False):
    flags = markers << 7 | crc << 6 | reject << 5
    return f"MPA ID {kind} Frame".encode() + struct.pack(">BBH", flags, 1, 4) + b"priv"


def tagged(opcode, payload, stag=0x500):
    return struct.pack(">BBIQ", 0xc1, 0x40 | opcode, stag, 0x1000) + payload


def untagged(opcode, queue, payload, msn=1, stag=0):
    return struct.pack(">BBIIII", 0x41, 0x40 | opcode, stag, queue, msn, 0) + payload


def fpdus(segments, markers=False, uncounted=0):
    """Each segment as it stands in the TCP stream; markers ignore `uncounted` bytes of each."""
    frames, position = [], 0
    for segment in segments:
        body = struct.pack(">H", len(segment)) + segment
        body += bytes(-len(body) % 4)
        frame = b""
        for offset in range(0, len(body) + 4, 4):
            if markers and (position + len(frame)) % 512 == 0:
                frame += struct.pack(">HH", 0, len(frame))
            frame += body[offset:offset + 4]
        frames.append(frame + struct.pack("<I", reflected_crc(frame, 0x82f63b78, 0xffffffff)))
        position += len(frames[-1]) - uncounted
    return frames


def pcap_record(time, frame, order="<", nanoseconds=False):
    seconds, fraction = divmod(time, 10**9)
    return struct.pack(order + "IIII", seconds, fraction // (1 if nanoseconds else 1000),
                       len(frame), len(frame)) + frame


def pcap(frames, link_type=1, order="<", nanoseconds=False, step=1_000_000):
    header = struct.pack(order + "IHHiIII", 0xa1b23c4d if nanoseconds else 0xa1b2c3d4, 2, 4, 0, 0,
                         262144, link_type)
    return header + b"".join(pcap_record(START + index * step, frame, order, nanoseconds)
                             for index, frame in enumerate(frames))


class Pcapng:
    def __init__(self, order="<"):
        self.order, self.data = order, b""
        self.block(0x0a0d0d0a, "IHHq", 0x1a2b3c4d, 1, 0, -1)

    def block(self, kind, layout, *values, data=b"", options=()):
        body = struct.pack(self.order + layout, *values) + data + bytes(-len(data) % 4)
        for code, value in options:
            body += struct.pack(self.order + "HH", code, len(value)) + value
            body += bytes(-len(value) % 4)
        size = struct.pack(self.order + "I", len(body) + 12)
        self.data += struct.pack(self.order + "I", kind) + size + body + size
        return self

    def interface(self, link_type, options=()):
        return self.block(1, "HHI", link_type, 0, 0, options=options)

    def packet(self, interface, ticks, frame, options=()):
        return self.block(6, "IIIII", interface, ticks >> 32, ticks & 0xffffffff, len(frame),
                          len(frame), data=frame, options=options)
