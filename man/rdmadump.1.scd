rdmadump(1) "rdmascope"

# NAME

rdmadump - capture RDMA traffic for Wireshark, and decode it

# SYNOPSIS

*rdmadump* [*-i* _INTERFACE_ | *-r* _FILE_] [*-w* _FILE_] [_OPTIONS_] [_FILTER_]

*rdmadump -D*

# DESCRIPTION

*rdmadump* prints one line for each RDMA packet, writes such packets to a file,
or sums up their connections. Other traffic is neither printed nor written.

```
14:02:07.187453 192.0.2.1 > 192.0.2.2 RC SEND_ONLY qp 23 psn 100, 64 bytes
14:02:07.187502 192.0.2.2 > 192.0.2.1 RC NAK (invalid request) qp 17 psn 100 msn 0
```

A line has the local time, the two addresses (IP, GID, or else LID), the
operation, the _destination_ QP, the operands, the size of the payload, and any
marks in brackets.

It decodes RoCEv2 over IPv4 and IPv6, RoCEv1 and native InfiniBand, with every
RC, UC, UD and XRC opcode; CNPs, ECN marks, pause and PFC frames; MADs (all CM
messages with rdma_cm's addresses, SA path, node and multicast records, the main
SMP attributes, and port counters); and iWARP's MPA, DDP and RDMAP. The ICRC and
MPA's CRC are verified whenever the whole packet was captured. Inside sends it
decodes NVMe over Fabrics and NFS's RPC-over-RDMA: see *STORAGE*.

# EXAMPLES

```
rdmadump -i rxe0 'qp 17 and (write or nak)'
rdmadump -i mlx5_0 -s 128 -w ring.pcapng -C 100M -W 10
rdmadump -i mlx5_0 --pid "$(pidof server)" --flows
rdmadump -i mlx5_0 --flows port 4420
rdmadump -i mlx5_0 -G 3600 -w '%F-%H.pcapng' -z gzip --keep-files 24
rdmadump -i mad -w cm.pcapng cm
rdmadump -r mirror.pcap.gz error or retransmission
```

# OPTIONS

Numbers are decimal, or hex after 0x. A _SIZE_ takes k, M, G, KiB, MiB or GiB.

*-i*, *--interface* _INTERFACE_
	Capture on a netdev, on *any*, on an RDMA _DEVICE_[/_PORT_], or with
	*mad*[:_DEVICE_] the management datagrams of all devices or of one: see
	*CAPTURING*. It may be given up to 16 times, or left out on a host with
	one RDMA port. A number is that line of *-D*.

*-D*, *--list-interfaces*
	List what *-i* takes, and how each would be captured.

*-r*, *--read* _FILE_
	Read a capture; *-* is standard input. See *FILES*.

*-w*, *--write* _FILE_
	Write the selected packets instead of printing them: pcap if the name
	ends in .pcap, .cap or .dmp, else pcapng. *-* is standard output. A capture
	holds payload and keys, so its files are private (mode 0600), and new ones
	belong to the user who ran *sudo*. The file being read is never written.

*-c*, *--count* _N_
	Stop after _N_ selected packets.

*-s*, *--snaplen* _BYTES_
	Keep only the start of each frame. 128 holds the transport headers of
	untunnelled RoCE; MADs need 400.

*--pid* _PID_
	Select only what goes to or from the QPs of one process, including those
	it creates later, and their CM messages. See *OWNERS*.

*-v*, *--verbose*
	Also show the frame's number, every header, and the packet's comment.

*-x*, *-X*, *--hex*
	Also show the frame's bytes, in hex and as text.

*-A*
	Also show the payload as text.

*-e*
	Also show the link header, DSCP and length.

*-q*
	Leave out the operands.

*-t*, *-tt*, *-ttt*, *-tttt*, *-ttttt*
	Show no time; epoch seconds; the time since the packet before; the date
	too; the time since the first packet.

*-Q* *in*|*out*|*inout*
	Select what this host received, or sent. Analysis still sees both. In a
	file the direction is known only if it was recorded, as it is for MADs,
	for *-i any*, and in pcapng written with *-Q*. Other packets are left out
	and counted.

*-F* _FILE_
	Read the filter from a file, in which *#* starts a comment.

*--json*
	Print JSON Lines. See *JSON*.

*--flows*
	Print a summary of each connection, when the input ends, instead of
	packets. See *ANALYSIS*.

*--print*
	Print packets even with *-w* or *--flows*. With *-w*, so do *-v*, *-x*
	and *--json*.

*-C*, *--rotate-size* _SIZE_, *--rotate-packets* _N_
	Start a new file before one would pass _SIZE_ (a bare number is millions
	of bytes), or after _N_ packets. With *-w out.pcapng* the files are
	out.00001.pcapng and so on, each readable alone.

*-G* _SECONDS_
	Start a new file that often. The name may have the fields of
	*strftime*(3); it is numbered too wherever two files could share a time.

*--keep-files* _N_, *-W* _N_
	When rotating, delete all but the newest _N_ files. As for tcpdump, *-W*
	with *-G* alone stops after _N_ files instead.

*-z* _COMMAND_
	Run _COMMAND_ _FILE_ on each finished file of a rotation, as the user of
	*-Z* or *sudo* if there is one. *--keep-files* also deletes a file once *gzip*,
	*bzip2*, *xz*, *zstd* or *lz4* has renamed it.

*-B*, *--buffer-size* _SIZE_
	The size of the capture ring (a bare number is KiB). The default is 64
	MiB for a netdev and as much for Soft-RoCE's own traffic, 16 MiB for MADs,
	and 16,384 frames (160 MiB) for a sniffer.

*-p*, *--no-promiscuous*
	Leave a netdev out of promiscuous mode.

*-Z*, *--user* _USER_
	Whom root becomes once the capture is open. The default is whoever ran
	*sudo*, or else nobody.

*-h*, *--help*, *--version*
	Print the usage, or the version. tcpdump's *-n*, *-l* and *-U* are accepted, and
	change nothing.

# FILTER

Terms are joined with *not* (*!*), *and* (*&&*) and *or* (*||*), which bind in
that order, and with parentheses. Case does not matter. _N_ may be a range,
_LOW_-_HIGH_. A filter has at most 2,048 terms and operators, nested at most 200
deep.

\[*src*|*dst*] *host* _ADDRESS_[/_BITS_]
	An IP address or a GID, also inside an rdma_cm request. *net* and *gid*
	mean the same.

\[*src*|*dst*] *qp* _N_
	Packets to that QP, and from it. The source QP of a connected packet is
	known from the CM exchange, or else from the first response on.

\[*src*|*dst*] *lid* _N_
	A LID.

\[*src*|*dst*] *port* _N_
	A UDP or TCP port, or every packet of an rdma_cm connection with that
	port, as in *port 4420*. A live capture asks the kernel about connections
	that are older than it; a file must hold their CM request.

*psn*, *rkey* (*stag*), *qkey*, *pkey*, *opcode*, *vlan* _N_
	That field. A range of PSNs may run over the wrap.

*send*, *write*, *read*, *atomic*, *flush*, *terminate*, *imm*, *multicast*
	Operations; *read* and *atomic* include their responses.

*ack*, *nak*, *rnr*
	Acknowledge packets of each kind. *nak* does not include *rnr*.

*cm* [*req*|*rep*|*rtu*|*rej*|*mra*|*dreq*|*drep*|*sidr_req*|*sidr_rep*|*lap*|*apr*]
	Connection management.

*mad*, *mad class* _N_, *mad method* _N_, *mad attr* _N_, *sa*, *smp*, *perf*
	Management datagrams. Classes and methods may be named as they are
	printed.

*cnp*, *ecn*, *pause*, *pfc*
	Congestion notifications; packets marked CE or FECN; all pause frames;
	those per priority.

*rc*, *uc*, *ud*, *xrc*, *roce*, *rocev1*, *rocev2*, *ib*, *iwarp*, *mpa*
	Services and protocols; *mpa* is iWARP's requests and replies.

*nvme*, *rpc*
	Storage commands and replies, without the reads and writes of their data.

*error*
	NAKs, RNR NAKs, rejects, MADs and storage replies with a bad status,
	terminates, bad CRCs (*badcrc* alone), and malformed packets.

*gap*, *retransmission*, *reordered*, *duplicate*
	Packets with that mark.

A number alone repeats the word before it, as in *qp 17 or 18*.

Any other term is taken as *pcap-filter*(7)'s, such as *udp port 4791* or
*ip[1] & 3 = 3*, and is tried on the frame and on its innermost IP packet. In a
filter with such a term, *and* and *or* bind alike, from the left, as they do for
tcpdump. Such a term selects only among RDMA packets.

Analysis sees every packet, whatever the filter. When iWARP is written, a
connection's MPA frames and frames with part of a segment are kept if any of its
segments could match, since the rest cannot be read without them.

# CAPTURING

Capturing needs root or CAP_NET_RAW. Kernel probes need root or CAP_SYS_ADMIN, and
Linux 6.1 or later with BTF; they end with *rdmadump*, however that ends.
Once the sources and the file are open,
every capability is dropped and root becomes another user; when files rotate, a
second process stays behind only to create them. SIGINT, SIGTERM and SIGHUP stop
the intake, and what has been taken in is still written. Then the counts of
packets and drops go to standard error.

Soft-RoCE, siw, and netdevs such as mirror ports
	libpcap, with a kernel filter. Naming the RDMA device lets in only its
	protocol; naming the netdev also lets in TCP, GRE and VXLAN. siw's
	connections within one host are on *lo*.

Within one Soft-RoCE device
	Packets between two of its QPs never reach its netdev. Naming the device,
	as in *-i rxe0*, adds a kernel probe that captures each of them once. They
	get an Ethernet header with the netdev's address, and the IPv4 or UDP
	checksum that the driver leaves out; the rest, ICRC included, is as sent.
	If the probe cannot run, a note says why and the netdev is still captured.

*mad*, *mad:*_DEVICE_
	Kernel probes see each MAD that the kernel or a program sends or receives
	on any InfiniBand or RoCE device, with retries and RMPP segments. One that
	stays on this host appears twice, marked *[sent]* and *[received]*. The
	kernel sees no packet around a MAD, so the headers are rebuilt: addresses,
	QP numbers and keys are real, while MAC addresses and the PSN are 0, and
	the CRCs are computed. If a chosen device is InfiniBand, all frames are
	InfiniBand's. A sent MAD's destination is 0 if its address handle is older
	than the capture. Not seen are directed-route SMPs that the local port
	answers itself, and received MADs whose header is invalid.
	*InfiniBand has not run on hardware.*

Adapters that offload
	A raw packet QP with a sniffer flow, with the adapter's timestamps where
	it has them. By the drivers' source, mlx4 and mlx5's Ethernet ports have
	one. Naming the adapter's netdev tries the sniffer and falls back on
	libpcap; *pcap:*_NETDEV_ goes straight to libpcap. An adapter does not
	count what a sniffer misses, so *rdmadump* reports no drops only if its
	ring cannot have been full. *This path has been tested against a
	stand-in for libibverbs, and has not run on hardware.*

# OWNERS

In a live capture, a packet of a local QP gets a comment such as *from pid 812
"rping" to kernel "nvmet_rdma"*. It is stored in pcapng, and shown by *-v* and
*--json*. With *-r*, *--pid* goes by these comments, or without them by the QPs
that the process has now.

Owners come from RDMA netlink, which is read when an unknown QP appears. These
get none: a QP that lives for less than about 10 ms; the receivers of a
multicast; and, until its first response, a sender whose peer has the same QP
number as the peer of another process. QPs that were created through mlx5's DEVX,
as UCX's are, are not in netlink and get none either.

On an adapter, listing a QP costs a firmware command. With more than 256 QPs the
capture therefore never waits for the lists: it asks for a new QP by its number,
and another thread reads them, for a tenth of the time at most. Until it has, a
new QP's CM messages and its packets before the first response have no owner.

# ANALYSIS

A direction is known by its two addresses and its destination QP. Two are paired
by their CM messages, or by a response whose PSN fits the requests of exactly
one QP. Until then the other QP is shown as *?*.

*gap*
	PSNs (for iWARP, TCP bytes) were skipped just before this packet, by the
	network or by the capture. A read takes a PSN for each response.

*retransmission*
	The packet is behind what its sender had already sent, and was sent again:
	it was seen before, or it follows a NAK, a damaged packet, a repeated read,
	three duplicate TCP ACKs or another retransmission, or it comes more than
	10 ms after the gap, which is taken for a timeout.

*reordered*
	The packet is late, with none of those signs, as is routine with adaptive
	routing. If repeats follow at once, it began a resend whose NAK the capture
	lacks, and *--flows* counts it as a retransmission.

*duplicate*
	Alone: the capture has the packet twice, from two interfaces or within 20
	microseconds. With *retransmission*: it had already been acknowledged.

*PSN jump*
	The PSN is more than 65,536 behind or 262,144 ahead, so the QP number is
	taken to be in use by a new connection.

*truncated*, *malformed*
	The capture ends inside a header; the packet was wrong as sent.

*--flows* shows each connection that has a selected packet, with a row for each
direction. _messages_ are requests; they and the payload's _bytes_ count once,
however often they were sent. _NAKs_, _RNRs_ and _CNPs_ are those that the
sender got back. ACK latency runs from a request's last transmission to the
response that names it, as seen where the capture was taken; for iWARP it is
TCP's. _bytes/s_ is from a direction's first payload to its last. _time lost_
runs from each loss, or from the last packet before a timeout, until the resend
has caught up. A connection's line also has its rdma_cm ports, its owners, and in
a live capture the NVMe controller or NFS mount that it serves.

*unanswered* lines name the oldest requests that had no acknowledgement, or no
reply, when the capture ended, and for how long. A wait near the usual latency
only means that the capture ended first. A direction whose answers are not in
the capture at all gets such a line only if it retransmitted.

The table holds *16,384 connections*; an unpaired direction counts as one. Past
that, the idlest is printed and forgotten, and a message says so.

iWARP is recognised on any port, by its MPA request or, if it has no markers, in
mid-stream. Without CRCs, markers are also followed if their sender leaves the
unused CRC fields out of their spacing. Up to 4 MiB of TCP segments that came early are held for their turn.

# STORAGE

```
... RC SEND_ONLY qp 18 psn 7, 64 bytes: NVMe Read cid 13 nsid 1 lba 24 blocks 8 length 4096
... RC SEND_ONLY qp 18 psn 9, 16 bytes: NVMe Read reply cid 13 (success) after 5.72 ms
... RC SEND_ONLY qp 20 psn 4, 224 bytes: RPC NFSv4 READ xid 0xdfaa12b3 write_chunks 12288
```

NVMe capsules and RPC-over-RDMA version 1 are recognised on any port, over RC and
iWARP, also in mid-connection. A reply is matched with its command, and timed
from the command's first transmission. *--flows* gives each operation's count,
failures and latency, for each connection and for all of them.

An NFSv4 COMPOUND is named after its first operation that does more than choose
a session or a file. A call that is all in a chunk is a _long call_. With Kerberos
only RPC's status is read, not NFS's. Without its connection's setup, an NVMe
command is taken for admin or I/O by its operands. *-s 400* keeps what is decoded.

NFSv3, Kerberos and storage over iWARP have not been tried on real traffic.

# JSON

There is one line for each RDMA packet or pause frame; for iWARP, one for each
DDP segment, and for MPA frames too if they are marked or rejected, with *-v*,
or with a filter that says *mpa*. A marked frame that ends no DDP segment has a
line of its own, whose *protocol* is *TCP*, with *tcp_seq*. A key that does not apply, or a flag that is false, is left out. Values
of 64 bits that are not counts are hex strings.

*frame*, *time*, *protocol*, *src*, *dest*, *frame_length*, *comment*
	*frame* counts from 1 as Wireshark does; a DDP segment has the number of
	the frame with its last byte. *time* is epoch seconds, as a string.

*opcode*, *dest_qp*, *psn*, *src_qp*, *service*, *opcode_name*, *bytes*
	The transport. Other headers' fields have the names that *-v* shows.

*icrc*, *vcrc*, *mpa_crc*
	*ok*, *bad* or *unchecked*.

*rdmap_opcode*
	iWARP's opcode, as a number.

*mad*
	The MAD's header, and in *records* the fields of its attribute.

*nvme*, *rpc*
	The command or reply: *operation*, *reply*, *status*, *status_name*,
	*latency_ns*, and the fields that *-v* shows.

*gap*, *retransmission*, *reordered*, *duplicate*, *restart*, *error*, *ack_latency_ns*
	The analysis; *gap* is the number skipped.

With *--flows*, a line is a connection: its ends, its totals, and the same for
each of its two *directions*. It also has *retransmission_time_ns* and, where they
are known, *bytes_per_second*, *application*, *queue*, *serves*, *src_owner*,
*dest_owner*, *operations* and *unanswered*.

# FILES

*-r* reads pcap and pcapng in either byte order and any resolution, and ERF,
each plain or gzipped. A file may have up to 4,096 interfaces, of these link
types: Ethernet, Linux cooked v1 and v2, raw IP, loopback, ERF, and InfiniBand
(247). VLAN and QinQ tags, GRE, ERSPAN and VXLAN are looked through; IP fragments
are not reassembled. Frames are of at most 256 KiB.

*-w* writes nanosecond times, and InfiniBand as ERF. Only pcapng can hold
comments, drop counts, and several link types. Wireshark needs no settings,
except *tcp.try_heuristic_first* for iWARP on a port that it knows as another
protocol's.

# WIRESHARK

Through a link in Wireshark's extcap directory, each RDMA device appears in its
interface list as *rdma:*_DEVICE_, and its capture filter is a _FILTER_ as above.
Installing with the prefix /usr creates that link. Otherwise create one in the directory
that *tshark -G folders* names:

```
sudo ln -s "$(command -v rdmadump)" /usr/lib/x86_64-linux-gnu/wireshark/extcap/
```

Wireshark runs it as you, so it needs *setcap cap_net_raw,cap_ipc_lock=ep*, which
lets everyone who may run the file capture. Or use a pipe:

```
sudo rdmadump -i mlx5_0 -w - | wireshark -k -i -
```

# EXIT STATUS

0 on success; 2 for bad usage or a bad filter; 1 for any other failure. A file
that is cut short or damaged gives its packets up to there, then a message and 1.

# SEE ALSO

*ibvtrace*(1), *rdmatop*(1), *tcpdump*(1), *wireshark*(1)
