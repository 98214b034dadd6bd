# SPDX-License-Identifier: MIT
"""One packet of every kind that rdmadump knows."""

import random
import struct

from rdmadump import packets as p

IMM, INV = struct.pack(">I", 0x01020304), struct.pack(">I", 0x4321)
ATOMIC = struct.pack(">QIQQ", 0x7f0000002000, 0x1234, 5, 6)
DATA = b"\xee" * 21
# By an opcode's low five bits: its extended headers and payload.
OPERATIONS = {
    0: (b"", DATA), 1: (b"", DATA), 2: (b"", DATA), 3: (IMM, DATA), 4: (b"", DATA), 5: (IMM, DATA),
    6: (p.reth(99), DATA), 7: (b"", DATA), 8: (b"", DATA), 9: (IMM, DATA), 10: (p.reth(21), DATA),
    11: (p.reth(21) + IMM, DATA), 12: (p.reth(99), b""), 13: (p.aeth(), DATA), 14: (b"", DATA),
    15: (p.aeth(), DATA), 16: (p.aeth(), DATA), 17: (p.aeth(), b""),
    18: (p.aeth() + struct.pack(">Q", 7), b""), 19: (ATOMIC, b""), 20: (ATOMIC, b""),
    22: (INV, DATA), 23: (INV, DATA), 28: (struct.pack(">I", 0x12) + p.reth(99), b""),
    29: (p.reth(8), bytes(8)),
}
OPCODES = [*OPERATIONS, *range(0x20, 0x2c), 0x64, 0x65, *(0xa0 | low for low in OPERATIONS)]


def transport(opcode):
    headers, payload = OPERATIONS[opcode & 31]
    if opcode >> 5 == 3:
        headers = p.deth(33, 0x11111111) + headers
    if opcode >> 5 == 5 and not 13 <= opcode & 31 <= 18:
        headers = struct.pack(">I", 55) + headers
    return p.bth(opcode, 0x100 + opcode, 1000 + opcode, headers, payload)


def noise(count, seed):
    return random.Random(seed).randbytes(count)


def mads():
    """Random contents, so that a field read from the wrong bits cannot agree by chance."""
    return [
        *(p.mad(7, 3, attribute, noise(232, attribute)) for attribute in range(0x10, 0x1b)),
        *(p.mad(3, 0x81, attribute, bytes(32) + noise(200, attribute))
          for attribute in (0x11, 0x35, 0x38)),
        *(p.mad(4, 0x81, attribute, bytes(40) + noise(192, attribute)) for attribute in (18, 29)),
        *(p.mad(1, 0x81, attribute, bytes(40) + noise(64, attribute), qp=0)
          for attribute in (0x10, 0x11, 0x15, 0x20)),
        p.mad(0x81, 0x81, 0x11, bytes(104) + bytes([0, 1, 7]), status=0x8000, specific=2, qp=0),
    ]


PAUSE = p.ethernet(bytes.fromhex("0001ffff") + bytes(42), 0x8808)
PFC = p.ethernet(struct.pack(">10H", 0x0101, 0x09, 0, 1, 2, 300, 4, 5, 6, 7), 0x8808)


def wrappings(ip_packet):
    frame = p.ethernet(ip_packet)
    return {
        "vlan": p.ethernet(ip_packet, vlans=[5]),
        "qinq": p.ethernet(ip_packet, vlans=[9, 5]),
        "trailer": frame + b"\xde\xad\xbe\xef",
        "vxlan": p.udp_tunnel(4789, bytes.fromhex("0800000000002a00") + frame),
        "erspan1": p.gre("000088be", frame),
        "erspan2": p.gre("100088be 00000001 1000002a 00000000", frame),
        "erspan3": p.gre("100022eb 00000001 2000002a 00000000 00000000", frame),
        "erspan3 subheader": p.gre("100022eb 00000001 2000002a 00000000 00000001" + "00" * 8,
                                   frame),
        "gretap": p.gre("20006558 0000002a", frame),
    }


SEGMENTS = [
    p.untagged(3, 0, b"hello"),
    p.tagged(0, noise(1500, 1)),
    p.untagged(1, 1, struct.pack(">IQIIQ", 0x600, 0x2000, 777, 0x500, 0x1000)),
    p.tagged(2, noise(777, 2), stag=0x600),
    p.untagged(4, 0, b"bye", msn=2, stag=0x500),
    p.untagged(10, 1, struct.pack(">IIIQQQQQ", 2, 9, 0x500, 0x1000, 5, 0, 6, 0), msn=2),
    p.untagged(11, 3, struct.pack(">IQ", 9, 6)),
    p.untagged(7, 2, struct.pack(">I", 0x01020000)),
]
FIRST_BYTE = 2**32 - 1000  # TCP's sequence wraps too


def iwarp_setup(markers=False):
    return [p.tcp(FIRST_BYTE - 24, p.mpa_setup("Req"), ack=1),
            p.tcp(1, p.mpa_setup("Rep", markers), forward=False, ack=FIRST_BYTE)]


def iwarp_data(pieces):
    frames, sequence = [], FIRST_BYTE
    for piece in pieces:
        frames.append(p.tcp(sequence, piece, ack=25))
        sequence += len(piece)
    return frames


def cut(data, size):
    return [data[at:at + size] for at in range(0, len(data), size)]


def files():
    """Every packet above, as {name: contents}."""
    write = transport(p.WRITE)
    ethernet = [*(p.roce(transport(opcode)) for opcode in OPCODES), p.roce_v1(write), PAUSE, PFC,
                p.roce(write, "2001:db8::1", "2001:db8::2"), p.roce(p.bth(p.CNP, 9, 0, bytes(16))),
                *wrappings(p.roce_ip(write)).values()]
    native = [p.infiniband(write, routed=True), *map(p.infiniband, mads())]
    stream = b"".join(p.fpdus(SEGMENTS, markers=True))
    return {"ethernet.pcap": p.pcap(ethernet), "native.pcap": p.pcap(native, 247),
            "iwarp.pcap": p.pcap(iwarp_setup(True) + iwarp_data(cut(stream, 300)))}
