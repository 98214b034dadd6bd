# SPDX-License-Identifier: MIT
import gzip
import os
import struct

import pytest

from rdmadump import packets as p
from rdmadump.helpers import dump, rows, tshark

SENDS = [p.bth(p.SEND, 5, psn, payload=bytes(100)) for psn in range(50)]
FRAMES = [p.roce(send) for send in SENDS]
OTHER = p.udp_tunnel(53, b"not RDMA")


def psns(*arguments, **options):
    return [row["psn"] for row in rows(*arguments, **options)]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
def test_pcap(order, nanoseconds):
    row, = rows(data=p.pcap([OTHER, FRAMES[1]], order=order, nanoseconds=nanoseconds, step=1234))
    assert (row["frame"], row["icrc"]) == (2, "ok")
    assert row["time"] == ("1700000000.000001234" if nanoseconds else "1700000000.000001000")


def erf(packet):
    """A record at 1.5 s, with an extension header."""
    return struct.pack("<Q", 3 << 31) + struct.pack(">BBHHHQ", 0x95, 4, 24 + len(packet), 0,
                                                    len(packet), 1 << 56) + packet


def mixed(order):
    """Interfaces of every link type and several resolutions, each with a packet at 1.5 s."""
    ip = [p.roce_ip(send) for send in SENDS]
    file = p.Pcapng(order)
    for index, (link_type, resolution, ticks, frame) in enumerate([
            (1, 6, 1_500_000, FRAMES[0]),
            (101, 9, 1_500_000_000, ip[1]),
            (113, 3, 1500, bytes(14) + b"\x08\x00" + ip[2]),
            (276, 0x80 | 40, 3 << 39, b"\x08\x00" + bytes(18) + ip[3]),
            (247, 12, 15 * 10**11, p.infiniband(SENDS[4])),
            (197, 6, 1_500_000, erf(p.infiniband(SENDS[5])))]):
        file.interface(link_type, [(9, bytes([resolution]))]).packet(index, ticks, frame)
    return file


@pytest.mark.parametrize("order", "<>")
def test_pcapng_with_every_link_type(order):
    found = rows(data=mixed(order).block(0x777, "I", 0, data=bytes(3_000_000)).data)
    assert [(row["psn"], row["icrc"], row["time"]) for row in found] == \
        [(psn, "ok", "1.500000000") for psn in range(6)]


def test_pcapng_sections_and_simple_packets():
    second = p.Pcapng(">").interface(1).block(3, "I", len(FRAMES[9]), data=FRAMES[9])
    assert psns(data=mixed("<").data + second.data) == [0, 1, 2, 3, 4, 5, 9]


def test_gzip_in_several_members():
    data = p.pcap(FRAMES * 40)
    assert len(psns(data=gzip.compress(data[:999]) + gzip.compress(data[999:]))) == 2000


def test_erf_file():
    assert psns(data=b"".join(erf(p.infiniband(send)) for send in SENDS)) == list(range(50))


@pytest.mark.parametrize("data, count", [
    (p.pcap(FRAMES)[:-1], 49),
    (p.pcap(FRAMES) + b"abc", 50),
    (mixed("<").data[:-9], 5),
    (gzip.compress(p.pcap(FRAMES))[:-4], 50),
], ids=["pcap", "header", "pcapng", "gzip"])
def test_a_file_cut_short_gives_its_packets_then_a_message(data, count):
    done = dump(data=data, status=1)
    assert len(done.lines) == count
    assert "cut short" in done.errors and f"after frame {count}" in done.errors


@pytest.mark.parametrize("data, message", [
    (b"", "it is empty"),
    (b"Some text that is no capture.\n", "not a capture file"),
    (b"\x28\xb5\x2f\xfd" + bytes(30), "zstd -dc"),
    (p.pcap([]) + b"\xff" * 40, "damaged"),
    (p.Pcapng().packet(0, 0, FRAMES[0]).data, "not described"),
    (p.pcap(FRAMES, link_type=105), "link type 105 is not supported"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_files(data, message):
    assert message in dump(data=data, status=1).errors


def test_a_file_without_rdma_says_so():
    assert "no RDMA packets in 2 frames" in dump(data=[OTHER, OTHER]).errors


def test_wireshark_reads_what_is_written(tmp_path):
    source = mixed(">").packet(0, 7, FRAMES[6], [(1, b"a remark"), (2, struct.pack(">I", 2))])
    source.block(5, "III", 0, 0, 0, options=[(5, struct.pack(">Q", 12))])
    dump("-w", tmp_path / "out.pcapng", data=source.data)
    found = tshark(tmp_path / "out.pcapng", "infiniband.bth.psn", "frame.time_epoch",
                   "frame.comment", "frame.packet_flags_direction")
    assert [list(frame.values()) for frame in found] == \
        [*([str(psn), "1.500000000"] for psn in range(6)),
         ["6", "0.000007000", "a remark", "0x00000002"]]
    assert "dropped 12 packets" in dump("-r", tmp_path / "out.pcapng").errors


def test_pcap_is_chosen_by_name_and_wraps_infiniband(tmp_path):
    native = p.pcap(map(p.infiniband, SENDS), 247, nanoseconds=True, step=19_999_999)
    dump("-w", tmp_path / "out.pcap", data=native)
    assert struct.unpack("=I16xI", (tmp_path / "out.pcap").read_bytes()[:24]) == (0xa1b23c4d, 197)
    assert [list(frame.values()) for frame in
            tshark(tmp_path / "out.pcap", "infiniband.bth.psn", "frame.time_epoch")] == \
        [[str(row["psn"]), row["time"]] for row in rows(data=native)]
    assert ".pcapng" in dump("-w", tmp_path / "out.pcap", data=mixed("<").data, status=1).errors


def test_count_and_snap_length():
    found = rows(data=dump("-w", "-", "-c", 3, "-s", 60, data=[OTHER, *FRAMES]).stdout)
    assert [(row["captured"], row["frame_length"]) for row in found] == [(60, 158)] * 3


@pytest.mark.parametrize("extension", ["pcap", "pcapng"])
def test_rotation_by_size_loses_nothing(tmp_path, extension):
    dump("-w", tmp_path / f"out.{extension}", "-C", "2k", data=FRAMES)
    files = sorted(tmp_path.iterdir())
    assert files[0].name == f"out.00001.{extension}"
    assert all(1500 < file.stat().st_size <= 2000 for file in files[:-1])
    assert [psn for file in files for psn in psns("-r", file)] == list(range(50))


def test_rotation_keeps_the_newest(tmp_path):
    dump("-w", tmp_path / "out", "--rotate-packets", 20, "-W", 2, data=FRAMES)
    assert {file.name: psns("-r", file) for file in tmp_path.iterdir()} == \
        {"out.00002": list(range(20, 40)), "out.00003": list(range(40, 50))}


def test_a_mistake_destroys_no_file(tmp_path):
    path = tmp_path / "precious.pcap"
    path.write_bytes(p.pcap(FRAMES))
    assert "being read" in dump("-r", path, "-w", path, status=1).errors
    (tmp_path / "link.pcap").symlink_to(path)
    (tmp_path / "series.00001.pcap").hardlink_to(path)
    dump("-r", path, "-w", tmp_path / "link.pcap", status=1)
    dump("-r", path, "-w", tmp_path / "series.pcap", "-C", "1k", "-W", 1, status=1)
    dump("-w", path, data=b"no capture at all", status=1)
    dump("-w", path, "-i", "no-such-netdev", status=1)
    assert path.read_bytes() == p.pcap(FRAMES)


@pytest.mark.parametrize("rotation", [[], ["--rotate-packets", 20]])
def test_captures_are_private_and_the_sudo_users(tmp_path, rotation):
    dump("-w", tmp_path / "out", *rotation, data=FRAMES, env={"SUDO_UID": "123", "SUDO_GID": "45"})
    owner = (os.getuid(), os.getgid()) if os.getuid() else (123, 45)
    files = list(tmp_path.iterdir())
    assert {(file.stat().st_uid, file.stat().st_gid) for file in files} == {owner}
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    for file in files:
        file.chmod(0o644)
    dump("-w", tmp_path / "out", *rotation, data=FRAMES)
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_a_full_disk_is_a_failure():
    assert "No space left" in dump("-w", "/dev/full", data=FRAMES, status=1).errors


def test_a_pipe_is_printed_as_it_comes_and_summed_up_on_a_signal(host):
    process = host.start(["rdmadump", "-r", "-", "--flows", "--print"])
    process.write(p.pcap(FRAMES[:2]))
    process.wait_for_output("psn 1,")
    process.kill(2)
    assert process.wait() == 0 and "RoCEv2 RC" in process.stdout


def test_pid_goes_by_the_comments():
    file = p.Pcapng().interface(1)
    for frame, comment in zip(FRAMES, [b'from pid 12 "a"', b'from pid 123 "b\\" pid 12 "',
                                       b'from kernel "c" to pid 12']):
        file.packet(0, 0, frame, [(1, comment)])
    assert psns("--pid", 12, data=file.data) == [0, 2]


@pytest.mark.parametrize("arguments", [
    "--nonsense", "-r a -i b", "-r a -c 0", "-r a -s x", "-r a -C 1", "-r a -w b -W 2",
    "-r a -w - --json", "-r a -w b -C 1X", "-r a -w b.gz", "-r a --pid 0"])
def test_bad_usage(arguments):
    assert "--help" in dump(*arguments.split(), status=2).errors
