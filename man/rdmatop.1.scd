rdmatop(1) "rdmascope"

# NAME

rdmatop - watch RDMA ports, and every process's QPs, MRs and traffic

# SYNOPSIS

*rdmatop* [*-b* | *--json* | *--prometheus*] [_OPTIONS_]

*rdmatop --listen* [_ADDRESS_:]_PORT_ [_OPTIONS_]

# DESCRIPTION

*rdmatop* shows who uses RDMA on this host, how much, with whom, and whether
anything is stuck or leaking. It reads RDMA netlink, sysfs and _/proc_, needs no
privilege and no tracer, and changes nothing. For programs that run under
*ibvtrace*(1) it also shows exact counters.

The first sample comes at once, and has no rates. *What is not known is shown as
unknown, never as zero*: it is *-* in tables, *null* in JSON, and a missing
series for Prometheus.

# OPTIONS

*-d*, *--delay* _SECONDS_
	The time between samples, from 0.01 to 86400. The default is 1, or 5 with
	*--listen*. After a slow sample, *rdmatop* rests for at least half the time that it took.

*-n*, *--samples* _N_
	Exit after _N_ samples. The screen leaves the last one behind as tables.

*-p*, *--pid* _PID_|_NAME_[,...]
	Show only these processes. A thread's id stands for its process. A _NAME_ is
	that of a process, of its program or of a kernel module, and also matches
	those that start later.

*-u*, *--user* _USER_
	Show only this user's processes.

*-s*, *--sort* [*+*|*-*]_COLUMN_
	Sort the processes by that column, in tables and at first on the screen.
	Amounts are sorted downward and names upward, unless a sign says otherwise;
	*+REG* is a column, and not *REG* upward.

*--device* _NAME_
	Read and show only this RDMA device, and the objects on it. A local peer on
	another device is then not named.

*-b*, *--batch*
	Print plain tables with every column. This is the default when standard
	input or output is not a terminal.

*-v*, *--verbose*
	With *-b*, also list each owner's QPs, MRs, CQs and CM ids, and the peers. A
	kernel consumer's pool of MRs is one line for each device. *-p* implies it.

*--no-probes*
	Attach no kernel probes. See *EXACT COUNTERS*.

*--json*
	Print a line of JSON for each sample. See *JSON*.

*--prometheus*
	Print Prometheus's text format: once, unless *-d* or *-n* is given. See
	*PROMETHEUS*.

*--listen* [_ADDRESS_:]_PORT_
	Serve those metrics at _/metrics_, on 127.0.0.1 unless _ADDRESS_ is given;
	*:*_PORT_ is every IPv4 address, and *[::]:*_PORT_ every address. There is no
	authentication, and the metrics name processes, users and peers. A scrape gets
	the latest sample and never causes one.

*-o*, *--output* _FILE_
	Write to _FILE_. Tables and JSON hold command lines and keys, so the file is
	private, and belongs to the user who ran *sudo*. With *--prometheus* it is
	readable as the umask allows, and each sample replaces it atomically.

*-h*, *--help*, *-V*, *--version*
	Print the options, or the version.

# THE SCREEN

At the top, each port has its state, link rate, packet and byte rates, and a
graph of the last samples: of bytes, or of packets where the driver counts no
bytes, as on Soft-RoCE. The driver's counters, and the netdev's PFC pause and PHY
error counters under the names that *ethtool -S* gives them, are summed as _errors_,
_retrans_ and _congestion_. One that moved in the last 5 seconds is coloured,
marked *!* and named. When room is short a port gets one line, where the letters
*E*, *R* and *C* are those marks.

Below are the tables *Processes*, *Ports*, *Counters* and *Peers*. An open process has
*QPs*, *MRs*, *CQs*, *Listeners*, *Connections* (its other CM ids) and *SMC*. Columns
that do not fit are left out, and shown under the table for the selected row.

[[ *Key*
:[ *Action*
|  Up, Down, j, k, PgUp, PgDn, Home, End, wheel
:  move
|  Enter, Right, a second click
:  open the process
|  Esc, Left
:  clear the search, or go back
|  Tab, Shift-Tab, 1 to 5
:  another table
|  <, >, F6, a click on a title
:  sort by another column
|  r
:  reverse the order
|  T, M, L
:  sort by traffic, memory, growth
|  /, F3
:  show only rows that hold some text
|  Space, p
:  pause
|  ?, h, F1
:  help
|  q, F10
:  quit

# COLUMNS

Sizes count in powers of 1024 (K, M, G), and rates in powers of 1000 (k, M, G).
*>* before a number means "at least".

*RANK*, *S*
	The rank that its launcher gave it (mpirun, srun, torchrun), known for your
	own processes and to root; and its state as in *ps*(1), where *T* is stopped.

*QP*, *CQ*, *MR*, *PD*, *SRQ*, *CM*, *ERR*
	Live objects, and QPs in state ERR. A listener on a wildcard address is a
	CM id on every device.

*SMC*, *SMC-TCP*
	Its SMC connections, as *rdmarun*(1) creates them: those over RDMA, and those
	that fell back to TCP. Its *SMC* table has each one's addresses, and the reason
	for a fall-back. Their QPs and traffic are those of _[smc]_. Only root sees
	whose they are for all users; the rest are listed under the unknown owner.

*REG*, *LIMIT*, *LIM%*
	The sum of the MRs' lengths; the soft memlock limit, which is _none_ if it is
	unlimited and _exempt_ with CAP_IPC_LOCK; and how much of the limit is used.
	The kernel charges pinned pages, so the last counts a page for the smallest
	MR, and nothing for one with on-demand paging. An _implicit_ on-demand MR
	spans the address space, and is left out of *REG*.

*GROWTH*, *+REG*
	The kind of object that grew most since *rdmatop* first saw the process,
	such as _+120MR_, and the growth of *REG*. What has grown is bold for as long
	as the process has grown within the last 10 seconds.

*SQ/s*, *RQ/s*
	Packets a second, from the movement of the send and the receive PSN. *SQ/s*
	counts the packets of the QP's own requests, and *RQ/s* those of its peer's,
	so the data of an RDMA READ is in the reader's *SQ/s*. Acknowledgements are
	not counted. A PSN has 24 bits: the rate is marked *>* when the port carried
	enough packets for it to have wrapped, which a shorter *-d* prevents. UD QPs
	have no receive PSN, and iWARP, efa, irdma and mana show no live PSNs.

*PEER*, *RQPN*, *LOCAL-PEER*
	The other end's address, which only QPs connected through rdma_cm have; its QP
	number; and its owner, if it is on this host. Without rdma_cm that is inferred
	from matching QP numbers and PSNs, and marked *?*.

*CGROUP*
	The container (Docker, Podman, Kubernetes, LXC, systemd-nspawn) or Slurm job,
	or else the last part of the cgroup's path.

*LKEY*, *RKEY*
	Known only with CAP_NET_ADMIN.

# PEERS AND OUTAGES

*Peers* has a row for each service that an owner is connected to through rdma_cm,
and for each host that is connected to it. *-b* prints it with *-v*, or if the
host uses storage over RDMA.

*CONNS*, *SERVES*
	Established connections, and the NVMe controllers or NFS mounts that use them.

*LOST*, *RECONN*
	Since *rdmatop* started: connections that ended while their controller or mount
	still needed them, *nvme reset* included, and how many of those were established
	again. NFS's closing of an idle connection does not count. They are unknown for
	other owners, as netlink does not say why a connection ended; *ibvtrace-kernel*(1)
	does. Connections that begin and end between two samples are missed.

*WAITING*
	For how long such an initiator has received nothing from the peer since it sent.

# EXACT COUNTERS

A program that runs under *ibvtrace*, for example with *ibvtrace flight --*
_CMD_, keeps counters that its own user and root can read. These columns appear
when some row has them:

*TXB/s*, *SEND/s*, *TXB*
	The bytes and the requests posted to the send queue, and all such bytes.

*RXB/s*, *RECV/s*, *RXB*
	The same for completed receives. The bytes include those that the QP asked
	for with RDMA READ. What a peer writes or reads does not pass through the
	program, and shows only in *RQ/s*.

*SQ-USED*, *RQ-USED*
	Outstanding requests, and the queue's depth. A request is outstanding until
	the program polls its completion, or that of a later one.

*AH*
	Live address handles, which netlink does not list. They count in *GROWTH*.

*WCERR*
	Completions with an error, flushes included.

*OLDEST*
	The age of the oldest outstanding signaled send, marked from 2 seconds on. It
	is 0 if no send is outstanding.

As root, *rdmatop* also fills in *TXB/s*, *RXB/s*, *TXB* and *RXB* for every other
QP on Soft-RoCE, be it an untraced program's or a kernel consumer's. eBPF probes
count the payload of the packets that the QP sends and receives, from when
*rdmatop* starts. So a peer's writes count as received, the answers to its reads
as sent, and a retransmission counts again. The *source* in JSON is *kernel*. The
probes need Linux 6.1 or later with BTF, cost a little for each packet, and are
left out with *-n 1* or *--no-probes*.

# QPS THAT NETLINK CANNOT LIST

SRD and DCI QPs are listed. QPs and DCTs that a program creates through mlx5's
DEVX, as UCX and NVSHMEM do, are in no kernel list. Under *ibvtrace flight* they
are shown with their counters, and with the state and peer that the program last
set; they have no PSNs.

An untraced process on mlx5 is marked if it has loaded a library that uses DEVX,
if its mappings cannot be read, or if it has a PD and no QP. Then a line at the
top says so, its counts and rates are lower bounds, and *hidden_qps* in JSON is
_devx_. A program that is linked statically, and has verbs QPs too, is missed.

Where there are devices but no RDMA netlink, as under *rdmalab --adapter*, ports
come from sysfs and processes from their open device files. Only traced processes
then have QPs, and *hidden_qps* of the others is _no-netlink_.

# OWNERS

The kernel names the thread that created an object, and nobody once that thread
has exited. *rdmatop* shows the process, and recovers a missing one from the
object's PD, its context, and the other objects in them. Kernel consumers appear
under their module's name, such as _[nvme_rdma]_. What remains is _unknown_: the
objects of a process in another PID namespace, and those of one that inherited
all of them from a parent that has exited.

# JSON

Each line has *time*, *host*, *devices*, *peers* and *processes*. *interval* is the seconds
behind the PSN rates, and *counters_interval* those behind all other rates.

A device has *name*, *driver*, *protocol*, *firmware*, *node_guid* and *ports*. A
port has *port*, *state*, *physical_state*, *netdev*, *lid*,
*link_bits_per_second*, *tx_packets*, *rx_packets*, *tx_bytes*, *rx_bytes*, each
of those four with *\_per_second* too, and *counters* (*name*, *class*, *value*,
*per_second*).

A peer has *owner*, *pid*, *comm*, *peer*, *serves*, *connections*,
*connections_lost*, *reconnects* and *waiting_ns*.

An entry of *processes* has these keys:

*owner*, *pid*, *comm*
	*owner* is _process_, _kernel_ or _unknown_. For the last two, *pid* is null
	and *comm* is the module's name or _unknown_.

*uid*, *user*, *rank*, *state*, *command*, *cgroup*, *container*
	*state* is _running_, _sleeping_, _blocked_, _stopped_, _debugged_ or _zombie_.
	Bytes that are not UTF-8 become U+FFFD.

*registered_bytes*, *pinned_bytes*, *memlock_limit*, *memlock_exempt*, *address_handles*, *hidden_qps*
	The limit is a number of bytes, or _unlimited_.

*sq_packets_per_second*, *rq_packets_per_second*, *rates_are_lower_bounds*, *exact*, *connections_lost*, *reconnects*
	Sums over its QPs and its peers.

*smc*
	Its SMC connections, each with *transport* (_rdma_ or _tcp_), *device*, *local*,
	*peer* and *reason*.

*growth*
	The change of *registered_bytes*, *address_handles* and of the length of each list below.

*incomplete*
	The lists that the kernel would not give in full.

*qps*
	*device*, *port*, *lqpn*, *type*, *state*, *pdn*, *rqpn*, *sq_psn*, *rq_psn*,
	*peer_address*, *local_peer* (*owner*, *pid*, *comm*, *device*, *certain*),
	*sq_packets_per_second*, *rq_packets_per_second*, *may_have_wrapped* and
	*exact*.

*mrs*, *cqs*, *pds*, *srqs*, *cm_ids*, *contexts*
	Each has *device*, and the numbers of *rdma-resource*(8). An MR has *mrn*, *length*
	(null if *implicit*), *pdn*, *lkey* and *rkey*; a CQ *cqn*, *cqe* and *users*; a PD
	*pdn* and *ctxn*; an SRQ *srqn* and *pdn*; a CM id *cm_idn*, *state*, *port_space*,
	*lqpn*, *source* and *destination*; and a context *ctxn*.

*exact* is null, or has *source*, *error_completions*, *oldest_send_ns*, and
*send* and *receive*, each with *requests*, *requests_per_second*, *bytes*,
*bytes_per_second*, *outstanding* and *depth*.

# PROMETHEUS

*rdma_port_*...
	*info*, *up*, *speed_bytes_per_second*, *packets_total*, *bytes_total* and
	*events_total* (the error, retransmission and congestion counters), labelled
	with *device* and *port*.

*rdma_process_*...
	*info*, *objects*, *stopped*, *hidden_qps*, *qps_in_error*, *stalled_qps*
	(with exact counters), *registered_bytes*, *pinned_bytes*,
	*memlock_limit_bytes* and, from the second sample on, *packets_per_second* and
	*packets_lower_bound*, labelled with *owner*, *pid* and *comm*.

*rdma_peer_*...
	*connections* (with *serves*), *connections_lost_total*, *reconnects_total* and
	*waiting_seconds*, labelled like their process and with *peer*.

*rdma_sample_timestamp_seconds*
	When the sample was taken.

*rdma_qp_*...
	Only for QPs with exact counters: *requests_total*, *bytes_total*,
	*outstanding_requests*, *depth_requests*, *error_completions_total* and
	*oldest_send_age_seconds*, labelled like their process and with *device*,
	*port*, *lqpn* and, through rdma_cm, *peer*.

In a label, as on a terminal, a control character is written as text, such as
_\\x1b_.

# MONITORING

*systemctl enable --now rdmatop* serves the metrics on 127.0.0.1:9879, as a user
without privilege. _/etc/default/rdmatop_ may set *LISTEN* and *OPTIONS*. For ranks
and the exact counters of other users' programs, add these with *systemctl edit*:

```
[Service]
AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_OVERRIDE
CapabilityBoundingSet=CAP_SYS_PTRACE CAP_DAC_OVERRIDE
```

Under the prefix, _share/rdmatop/alerts.yml_ has Prometheus alert rules, and
_share/rdmatop/dashboard.json_ is a dashboard to import into Grafana.

# ENVIRONMENT

*NO_COLOR* turns colour off. Without a UTF-8 locale, the screen uses only ASCII.

# EXIT STATUS

0 on success, also on a host without RDMA devices; 1 if the kernel has no RDMA
subsystem, the device or process does not exist, or the output cannot be
written; 2 on bad usage.

# EXAMPLES

One process's QPs, with their rates:

	rdmatop -b -n 2 -p 4242

Who has registered most:

	rdmatop -b -n 1 --sort REG

For node_exporter's textfile collector:

	rdmatop --prometheus -d 15 -o /var/lib/prometheus/node-exporter/rdma.prom

# LIMITS

When many objects vanish during the first sample, the kernel may hide a few live
ones from it; later samples confirm every disappearance.

On an adapter, the kernel queries the firmware for each QP in each sample, so choose
a longer *-d* or one *--device* when there are thousands.

*rdmatop* has not run on RDMA hardware. Its handling of mlx5, bnxt_re, irdma and efa
is tested against imitations of their sysfs trees and netlink replies. The unit has not
run under systemd, nor the dashboard in Grafana, though its queries are tested against
real metrics.

# SEE ALSO

*ibvtrace*(1), *rdmadoctor*(1), *rdmadump*(1), *rdma-resource*(8), *rdma-statistic*(8)
