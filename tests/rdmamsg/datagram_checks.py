# SPDX-License-Identifier: MIT
"""Runs in a guest: datagram_checks.py CHECK... One process plays every endpoint."""

import errno
import select
import sys

import rdmamsg

ADDRESS = "192.0.2.1"
GROUP = "239.1.2.3"
RDMA_CM_QKEY = 0x01234567


def bind(host=ADDRESS):
    endpoint = rdmamsg.bind(host, connect_timeout=120)
    endpoint.settimeout(120)
    return endpoint


def fails(code, text, call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except OSError as error:
        assert error.errno == code and text in error.strerror, error
    else:
        raise AssertionError(f"{call.__name__} did not fail")


def ask_and_answer(here, there):
    with bind(here) as client, bind(there) as server:
        peer = client.add_peer(*server.getsockname())
        assert client.add_peer(*server.getsockname()).id == peer.id
        for message in [b"", b"question", bytes(range(256)) * (client.max_message // 256)]:
            client.sendto(message, peer)
            data, stranger = server.recvfrom()
            assert (data, stranger.id, stranger.host) == (message, None, here)
            server.sendto(message[::-1], stranger)
            data, sender = client.recvfrom()
            assert (data, sender, sender.id) == (message[::-1], peer, peer.id)
        fails(errno.EMSGSIZE, "the link carries", client.sendto, message + b"!", peer)


def unicast():
    ask_and_answer(ADDRESS, ADDRESS)
    ask_and_answer("2001:db8::1", "2001:db8::1")
    ask_and_answer("198.51.100.1", "198.51.100.2")


def changing_table():
    with bind() as client, bind() as server:
        peer = client.add_peer(*server.getsockname())
        for number in range(200):
            client.sendto(b"%d" % number, peer)
        # Some are still in flight, and need the route that this takes away.
        client.remove_peer(peer)
        fails(errno.ENOENT, "not in the address table", client.sendto, b"", peer)

        data, stranger = server.recvfrom()
        kept = server.keep_peer(stranger)
        received, buffer = [data], bytearray(4096)
        while len(received) < 200:
            assert select.select([server], [], [], 120)[0]
            for data, sender in server.recvfrom_many(buffer):
                assert sender.id == kept.id
                received.append(bytes(data))
        assert received == [b"%d" % number for number in range(200)]
        assert client.add_peer(*server.getsockname()).id != peer.id


def many_strangers():
    """More of them than the cache of routes holds."""
    with bind() as server:
        for number in range(70):
            with bind() as client:
                client.sendto(b"", client.add_peer(*server.getsockname()))
                server.sendto(b"%d" % number, server.recvfrom()[1])
                assert client.recv() == b"%d" % number


def hears_nothing_more(endpoint, sender):
    """One sender's datagrams stay in order here, so an earlier one would come first."""
    sender.sendto(b"marker", sender.add_peer(*endpoint.getsockname()))
    assert endpoint.recv() == b"marker"


def multicast(ipoib=False):
    with bind() as both, bind() as member, bind() as speaker, bind() as outsider:
        group, membership = both.join(GROUP, ipoib=ipoib), member.join(GROUP, ipoib=ipoib)
        loudspeaker = speaker.join(GROUP, ipoib=ipoib, send_only=True)
        assert both.get_qkey(group) == (0x0b1b if ipoib else RDMA_CM_QKEY)

        speaker.sendto(b"to all", loudspeaker)
        assert member.recv() == b"to all"
        data, sender = both.recvfrom()
        assert (data, sender.group, sender.id) == (b"to all", group.id, None)
        both.sendto(b"to you", sender)
        assert speaker.recv() == b"to you"

        outsider.sendto(b"unicast", outsider.add_peer(*both.getsockname()))
        data, sender = both.recvfrom()
        assert (data, sender.group) == (b"unicast", None)
        both.sendto(b"answer", sender)
        assert outsider.recv() == b"answer"

        both.sendto(b"not to myself", group)
        assert member.recv() == b"not to myself"
        hears_nothing_more(both, outsider)

        for endpoint, joined in [(both, group), (member, membership), (speaker, loudspeaker)]:
            endpoint.set_qkey(joined, 0x1234)
        assert both.get_qkey(group) == 0x1234
        member.leave(membership)
        speaker.sendto(b"new key", loudspeaker)
        assert both.recv() == b"new key"
        hears_nothing_more(member, speaker)
        fails(errno.ENOENT, "no such group", member.leave, membership)


def ipoib_multicast():
    multicast(ipoib=True)


def wrong_qkey():
    with bind() as member, bind() as speaker:
        member.set_qkey(member.join(GROUP), 0x1234)
        speaker.sendto(b"old key", speaker.join(GROUP, send_only=True))
        hears_nothing_more(member, speaker)


def refusals():
    with bind() as endpoint:
        fails(errno.EPROTONOSUPPORT, "rxe0 has no IPoIB groups", endpoint.join, GROUP, ipoib=True)
        fails(errno.EINVAL, "not a multicast address", endpoint.join, ADDRESS)
        fails(errno.EINVAL, "must be joined", endpoint.add_peer, GROUP, 7)
        fails(errno.ECONNREFUSED, "nobody listens", endpoint.add_peer, ADDRESS, 7)
        fails(errno.EAFNOSUPPORT, "is on IPv4", endpoint.add_peer, "2001:db8::1", 7)
        fails(errno.EADDRINUSE, "in use", rdmamsg.bind, *endpoint.getsockname())
        fails(errno.EADDRNOTAVAIL, "loopback", rdmamsg.bind, "127.0.0.1")
        group = endpoint.join(GROUP)
        fails(errno.EADDRINUSE, "already", endpoint.join, GROUP)
        fails(errno.EPERM, "privileged", endpoint.set_qkey, group, 0x80010000)
        with bind() as speaker:
            speaker.sendto(b"still a member", speaker.join(GROUP, send_only=True))
            assert endpoint.recv() == b"still a member"


for name in sys.argv[1:]:
    globals()[name]()
