ibvtrace(1)

# NAME

ibvtrace - trace the RDMA calls of a program, and say why they failed

# SYNOPSIS

*ibvtrace* [_OPTIONS_] *--* _CMD_...++
*ibvtrace check* [_OPTIONS_] [*--*] _CMD_...++
*ibvtrace record* {*-o* _DIR_ | *--url* _URL_} [*--*] _CMD_...++
*ibvtrace flight* [*-o* _DIR_] [*--lttng*] [*--*] _CMD_...++
*ibvtrace snapshot -o* _DIR_ {*-p* _PID_,... | *--all*}++
*ibvtrace* [_OPTIONS_] *-p* _PID_,...++
*ibvtrace report* [_OPTIONS_] _SOURCE_...++
*ibvtrace kernel* [_OPTIONS_] [*--* _CMD_...]++
*ibvtrace explain* [_RULE_ | [*status*] _STATUS_ | [*reject* | *vendor*] _CODE_]

# DESCRIPTION

*ibvtrace* runs an unmodified program and shows its calls to libibverbs,
librdmacm (with rsockets) and libibumad, and each work request and completion.
When something fails or hangs, it says why: see *ibvtrace-rules*(7). It follows
threads, forks and execs, and returns when _CMD_ and all that it started have
ended. The *--* can be left out if _CMD_ has a slash in it.

```
  0.097594 205 ibv_post_recv(qp2, wr_id=0x1, length=64, sg_list=[{0x5606ac1000+64, lkey=0x37c}]) [recv #1]
  0.098110 205 ibv_post_send(qp1, opcode=SEND, wr_id=0x2, length=64, send_flags=SIGNALED, ...) [send #1]
  0.098903 205 ibv_poll_cq(cq1) = 0 [212 empty polls]
  0.098903 205 completion(cq1, qp1, wr_id=0x2, status=SUCCESS, opcode=SEND) [send #1 after 793 us]
  0.101713 205 ibv_query_qp(qp1, attr_mask=STATE) = 0 {qp_state=RTS} <24.1 us>
```

A line starts with the seconds since the first call, and the process (*205/207*
for another thread than its first). Results follow in braces, and the duration
in angle brackets. A call is shown when it returns, so those that a library makes
beneath it come first, indented. One that blocks for a second is shown as
waiting. A *~* marks a time that is later than the post or the poll: see *ADAPTERS AND
DIRECT QUEUES*. *ibvtrace-events*(7) lists the events, their fields and the JSON.

# COMMANDS

*check*
	Prints findings only, and fails if there is an error among them, or if no
	process could be traced. For CI.

*record*
	Writes a trace for *report* or *babeltrace2*(1) to read. See *RECORDING*.

*flight*
	Becomes _CMD_, with no recorder and no output: the mode to leave on in production.
	The program keeps its objects, outstanding requests and last calls in its own
	memory, where *report*, *snapshot* and *rdmatop*(1) read them. With *-o* _DIR_
	they outlive SIGKILL.

*snapshot*
	Saves running processes in _DIR_ without stopping them, for *report* on any
	machine. See *RUNNING PROCESSES, SNAPSHOTS AND CORE FILES*.

*report*
	Reads traces, snapshots, core files or running processes, and captures beside
	them.

*kernel*
	Traces what happens in the kernel, with eBPF: see *ibvtrace-kernel*(1).

*explain*
	Lists the rules, or describes a rule, a completion status, a CM reject code or
	the _vendor_err_ of an mlx5 or EFA completion, by name or number. A bare number
	is explained as each that it can be.

# EXAMPLES

Why does it fail? With both ends under one *ibvtrace*, every rule applies:

```
ibvtrace check -- sh -c './server & sleep 1; ./client localhost'
```

Which rank is stuck?

```
mpirun -np 4 ibvtrace flight -- ./app &
ibvtrace report -p $!
```

One QP's requests and completions, with their source lines:

```
ibvtrace -k -e data --qp mlx5_0/17 -- ./app
```

# OPTIONS

Numbers are decimal, or hex with 0x. *-h* or *--help* shows the usage, and *-V* or
*--version* the version.

## Output

*-o*, *--output* _FILE_
	Write there; *-* is standard output. The default is standard error, or for
	*report* standard output. Colour is used only on a terminal, and not if
	*NO_COLOR* is set. With *'|*_COMMAND_*'* the output is piped to that shell command,
	which ignores Ctrl-C so that it gets the last lines too.

	This file, and those of *--perfetto* and *-w*, hold command lines and keys. They
	are readable by their owner alone, who under *sudo*(8) is the user who ran it.
	*ibvtrace* refuses to write over a _SOURCE_, or over the program, an argument or
	the input of _CMD_.

*--json*
	Write JSON Lines. While _CMD_ runs, this needs *-o*.

*-c*, *--summary*
	Instead of the calls, print for each call its count, errors and time, and for
	each QP its requests, bytes, elapsed time, rates, message sizes, deepest send queue,
	and the percentiles of its send latency with their count of samples. Percentiles
	are right to 2%. Posts and polls are not timed. For a job, see *THE
	JOB AT A GLANCE*.

*-k*, *--call-sites*
	Show the function, file and line of each call. They come from the program's
	files and their debug information, if those are still the ones that ran;
	otherwise an offset is shown.

	For a control call or a failure inside a library, the program's own line follows
	after "from", and findings and JSON have the frames in between. In Python up to
	3.14 that is the script's file and line. Posts and polls that succeed have only their
	caller. So has every call once stacks have taken 50 ms and 1% of the run, or after
	2,048 different stacks.

*-v*, *--verbose*
	Also show the calls that a library expected to fail, each process's notes, every rank
	and table of a job, and every live object. Otherwise more than four objects of one
	kind from one call site are shown as the first and a count.

*-t*, *-tt*, *-ttt*, *--timestamps*
	Start each line with the time of day; with its microseconds; or with the seconds
	and microseconds since 1970. These go beside *dmesg -T* and *rdmadump*(1).

*-r*, *--relative-timestamps*
	Start each line with the time since the line before, or with *-t* add that.

*-f*, *--follow-forks*, *-T*, *--call-times*
	Accepted as in *strace*(1). Children are always followed, and calls always timed.

*--last* _N_
	With *report*: show _N_ calls of each thread of a core file or a running
	process. The default is 10.

*--perfetto* _FILE_, *--from* _TIME_, *--to* _TIME_
	Also write a timeline, or a part of it. See *A TIMELINE*.

*-w*, *--write* _FILE_
	With *report*: write the captures as pcapng, with comments. See *THE WIRE*.

## Selection

*-e*, *--events* [*trace=*]_NAME_,...
	Show only these calls and classes; *!*_NAME_ leaves one out. The classes are
	*data* (which is *send*, *recv* and *completion*; *post* is the first two),
	*control* (all other calls), *device*, *memory*, *cq*, *qp*, *srq*, *address*,
	*mcast*, *flow*, *event*, *cm*, *rsocket*, *umad*, *vendor*, *query*, *kernel*,
	*fact* and *all*; strace's *%* may precede one. A _NAME_ may also be a glob, as in
	*'ibv_create\*'*, or */* and an extended regular expression without commas or
	spaces, as in *'/^rdma_(connect|accept)'*. The rules see everything, whatever is shown.

*-Z*, *--failed*
	Show only the calls, posts, completions and events that report a failure.

*--qp* [_DEVICE_*/*]_N_
	Show only what concerns the QP with this number, and no findings about other
	QPs. It may be repeated.

*--rank* _N_,_N_*-*_M_,...
	Show only these ranks of a job, but in full, and no findings about other processes.
	All ranks are still traced and judged.

*-p*, *--pid* _PID_,...
	Follow these running processes, or with *report* and *snapshot* read them. The
	pid of a launcher such as *mpirun* stands for those of its descendants that use
	RDMA or have a rank. It may be repeated, and spaces separate as commas do.

*--all*
	With *snapshot*: every process of this host that runs under *ibvtrace*.

*--module* _NAME_
	With *kernel*: show this kernel module.

## Findings

*--findings*
	With *report*: print findings only, and exit as *check* does.

*--suppress* _RULE_,...
	Neither show nor count these rules.

*--error-exitcode* _N_
	Exit with _N_ after an error finding. The default is 1 for *check* and
	*--findings*; with 0, and in the other modes, findings change nothing.

*--buffers*
	Also check what the program does to registered memory. See *CHECKING BUFFERS*.

*--inject* _CALL_,...*:*_KEY_*=*_VALUE_*:*...
	Make calls or completions fail or wait, or raise an event. It may be repeated. See
	*INJECTING FAULTS*.

## Recording

*--drop*
	When the recorder falls behind, drop records and count them. By default the
	program waits for it.

*--url* _URL_
	With *record*: send the trace to an *lttng-relayd*(8), at *net://*_HOST_ or
	*net://*_HOST_*:*_CONTROL_PORT_*:*_DATA_PORT_.

*--print*
	With *record*: also print the calls and findings as they happen.

*--wire*[*=*_INTERFACE_,...]
	With *record*: capture packets too. See *THE WIRE*.

*--kernel*
	With *record*: also store what *ibvtrace-kernel*(1) shows.

*--lttng*
	With *flight*: emit each event into your own LTTng sessions too.

# RUNNING PROCESSES, SNAPSHOTS AND CORE FILES

```
ibvtrace report -p "$(pidof mpirun)"
srun --overlap --ntasks-per-node=1 ibvtrace snapshot -o /shared/hung --all
ibvtrace report /shared/hung
ibvtrace report core.4242
```

For a job, see *THE JOB AT A GLANCE*. For a single process that runs under *ibvtrace*, in
any mode, *report* prints its threads, its live objects with their attributes and call
sites, the outstanding requests, the calls in progress, the last calls of each thread, and
findings. It needs no RDMA device, and the program's files only to name call sites.
*--json* has every call that is left.

The core file may be the kernel's or *gcore*(1)'s; unpack one that systemd has
compressed with *coredumpctl dump*. A truncated one gives what is left, with a
warning. A core file does not say when it was written, so ages count up to the last RDMA
call, and stalled requests are not diagnosed: for a hang, prefer a snapshot.

*-p* and *snapshot* do not stop a process. They read it twice, 0.2 seconds apart, to tell
what moves. They work for the process's own user and for root. If the program has closed
the tracer's descriptor, a user needs permission to *ptrace*(2) it. The stack of a thread that
sleeps or is stopped needs that too, and can end early in code that keeps a frame
pointer; that of a thread that runs needs *perf_event_open*(2). Otherwise its wait
channel is shown. In CPython 3.8 to 3.14, the Python frames stand in for the
interpreter's; before 3.11, in the main thread alone.

Of a process that is not traced they give its state, its threads, and the QPs that
netlink lists, with whether their PSNs move. A pid that cannot be read is named, the
others are reported, and the exit status is 125.

A snapshot is one private file for each process, with its call sites already named. Many
hosts may write to one _DIR_, and a later snapshot of a process replaces the earlier.

Each thread's ring holds some 2,000 records. What outlasts the rings is the history of
each live object and of the last 1,024 that were destroyed, the outstanding requests
with their first SGE, each QP's first error and first refused post, and the last 64
failed calls. Rules that need more than that stay silent once a ring has wrapped.

## Outliving SIGKILL

```
mpirun -np 64 ibvtrace flight -o /shared/flight -- ./app
ibvtrace report /shared/flight
```

Each process keeps its flight recorder in a private file, which grows from a megabyte to
64 MiB at most; an Open MPI rank over UCX takes about 9 MB. The file is removed when the process exits with 0, and otherwise stays in _DIR_.
With *-o*, a core file lacks the recorder.

The program writes only to memory. If _DIR_ is on a tmpfs, the file is there. Otherwise it
is in _/dev/shm_, with a link in _DIR_, and a collector process copies it to _DIR_ when its
process has died, with the time. So *report* can say which rank ended first, when the launcher
has then killed the others. If the collector was killed too, the link still works on that host, and
*snapshot* with the same _DIR_ does the copying. The collector ends after _CMD_, the processes
that it left behind, and all that have a file. When a container's first process dies, the
collector dies with it, so give a container a _DIR_ on a volume in memory. If there is no
room, the program says so and runs on.

## Following a process

*ibvtrace -p* _PID_ prints what a process under *flight* has kept, and then its calls as
they happen, until it ends or Ctrl-C. The process is only read, and never waits; what it
overwrites first is counted as lost. If none of the processes is traced, this does what
*ibvtrace kernel -p* does.

# THE JOB AT A GLANCE

A job is the processes that a launcher has given ranks, or three or more that have
none. Its report comes from snapshots, cores and *-p*, and with *-c* from a recording
or a live run. It takes at most 60 lines; *--rank* and *-v* give the rest. A live run
that is interrupted prints the verdict and the ranks.

The verdict
	*job-hung*, *job-straggler* and *shared-failure*; or else that the job makes
	progress, has ended, or is quiet with RDMA not at fault. What was not seen comes first.

The ranks
	For each its state, how long it has been quiet, its bytes, its rate, and whom it
	waits for. Similar ranks share a row, which has their means. Of the ranks that make no
	poll, one that is *asleep* uses no CPU, and one that is *busy, not polling* does.

Where the main threads are
	From snapshots of a job that makes no progress or is not traced: the ranks, grouped
	by the call that their main thread is in, with two of its callers. A rank that has
	entered another collective than the rest stands out here.

First failure
	The earliest error finding, death by a signal or non-zero exit, and then the
	later ones, with a line for each kind.

Port counters
	The error, retransmission and congestion counters that moved during a run, or
	between a snapshot's two readings. They count for every program on the host.

Bytes from row to column
	A heat map, with neighbouring ranks summed in a large job.

Who talks to whom
	With *report -c*, a row for each process that sent to another: its requests, the
	bytes that it sent or wrote, those that it read, its error completions, and the
	latency of its signaled sends. Failed requests count only as errors. A peer that is
	not in the traces is named by its address. Text has at most the 64 rows with most bytes.

Slowest connections
	With *report -c*, the five QPs with the highest 99th percentile. Latency runs from
	the post to the poll, so a program that polls late has a high one.

## How a hang is judged

A job is judged when its records end, when it is interrupted, and when a rank that
waits is killed. It hangs if some ranks wait and nothing has moved for a second, or
for twice its second longest pause if that is more. The culprit is the first of:

. a rank that is gone or stopped, for which 0.3 seconds are enough;
. a rank whose QP has failed, with the peer that did not answer;
. the ends of a request that is never acknowledged;
. a rank that no longer polls, if at most half do not;
. a rank that is missing from the snapshots, or has exited early;
. a rank that posts no receive for what is sent to it;
. as a guess, the one rank that has received all that it usually needs for its next
  send, while the others have begun the step and still lack their input.

The guess needs about six similar steps among a rank's last 512 messages. It is not made
for the rank that begins every step, since an idle job looks the same; the verdict then
says whose turn it is. Messages that UCX cuts into many fragments defeat it too. A job
with queues that cannot be seen is never called hung.

Core files and the files of *flight -o* do not say how long a rank had been quiet. There,
a rank waits if it has polled over five times as often since its last completion as between
any recent two, and a job hangs only if half of its ranks wait.

# RECORDING

*record* stores every event in the Common Trace Format, about 170 bytes for a
work request. *report* _DIR_ prints what a live run would have, on any machine,
and takes the options that select and summarise.

_DIR_ is created if need be, and must be empty. *record* starts and stops an LTTng
session daemon of its own, so it needs *lttng-sessiond*(8) but no privilege and no
set-up, and leaves the system's daemon alone. LTTng runs beside the program, not
in it. The trace is brought up to date each second, so that of a program that
hangs can be read while it does.

If the disk fills, the relay goes away or a daemon dies, *record* says so at once
and the program runs on. The same happens when nothing could be stored for 30
seconds. At the end *record* exits with 125, unless _CMD_ failed. *report* reads
what is there, says what is missing, and marks it as *lost*; rules that would
need it stay silent. *babeltrace2* may end such a trace with an error. The number
of lost records is exact in a directory, and unknown at a relay or if *record* itself
was killed.

## Many ranks

```
mpirun -np 64 ibvtrace record -o /shared/job -- ./app
ibvtrace report --findings /shared/job
```

Each rank writes _DIR_*/rank-*_N_*.*_HOST_, and _DIR_ may hold the directories of other
ranks. The rank comes from the first of *OMPI_COMM_WORLD_RANK*, *PMI_RANK*, *RANK*,
*PMIX_RANK* and *SLURM_PROCID* that is set. *report* names the ranks that are
missing.

With no shared file system, run *lttng-relayd -o* _DIR_ on one host and give
*record* its *--url*. Use a new _DIR_ for each job.

LTTng's buffers take at most 48 MiB for one recorder and 384 MiB for the ranks of
a host, though never less than 48 KiB for each CPU and rank. They use a quarter of
what is free in _/dev/shm_ at most, and go to *TMPDIR* if that is too little.

## Several hosts

*report* merges all the traces in and beneath its _SOURCE_ directories, so that the
rules see both ends of each connection. It does not trust clocks. A QP is created
before its peer names it, a message is sent before it is received, and so on:
where a host's clock contradicts that, its times are moved, and *report* says by
how much. The first host's clock is the reference.

```
ibvtrace: lab2: its clock was 5.00 s (give or take 412 us) ahead of lab1's; its times are corrected
```

Drift is followed as messages pass. Between hosts, the order of events that no
message separates is only as sure as that margin. Hosts that have the same name
are told apart as _NAME_*#*_N_.

More than 8 traces are first decoded into unnamed files in *TMPDIR* or _/var/tmp_, of at most
2 GiB in all and half of what is free. A trace that finds no room takes 5 MiB of memory instead.

## Your own LTTng sessions

```
lttng create; lttng enable-event -u 'ibvtrace:*'; lttng start
ibvtrace flight --lttng -- ./app
lttng destroy
```

The program emits the events itself, so they go with kernel tracing, filters,
triggers, snapshots and live viewing. *report* reads such a trace too. Its rules
need every event from the program's start: they stay silent if the session began
later or left out events, but cannot tell that a filter has.

This costs an LTTng tracepoint for each event. From its first RDMA call the
program, and each child that it forks, has LTTng's two threads and their
descriptors. *close*(2) is kept from closing those; *close_range*(2) is not. The
first call waits for the session daemon, for *LTTNG_UST_REGISTER_TIMEOUT* at most.

# THE WIRE

Given captures (pcap or pcapng, plain or gzipped) among its _SOURCE_ arguments,
*report* ties packets to send requests by address, QP number and PSN. A capture may
come from any host or mirror port, and its clock need not agree with the traces'.

*record --wire* runs *rdmadump*(1), which needs root or CAP_NET_RAW, on every RDMA
device or on those named. It keeps 192 bytes of each packet, in _wire.pcapng_ beside
the trace, where *report* finds it. The ranks of a host share one capture, which lasts
until the last of them has ended.

A request is shown with its packets if it failed, took 100 ms or more, or met one of
these fates. Text has ten of each, and with *--findings* only the requests that
failed or hung.

*refused*
	It arrived, and the peer answered with a NAK such as "remote access error".

*not-ready*
	It arrived, and the peer had no receive: an RNR NAK.

*lost*
	A packet was lost on the way. The peer's NAK named its PSN, or the capture has
	it only among the retransmissions.

*unanswered*
	Nothing came back. The packets were lost, or the peer had no QP ready for them;
	a capture at the peer tells which.

*timed-out*
	It was sent again without a NAK: it or its answer was lost, or came late.

*congested*
	Its QP got CNPs while it was under way.

*resent*
	It was sent again only because an earlier request was. Text just counts these.

*-w* writes the captures, one after another, with a comment on each tied packet: the
process, QP, *wr_id*, call site and fate. In Wireshark, try
*frame.comment contains "[lost]"*.

PSNs are counted from *sq_psn*, so packets are not tied after lost records, in a
flight recorder that has wrapped, after two threads have posted to one QP at once,
or on iWARP. A packet that is dropped before the point of capture, with none after
it, shows only as a delay. Of each capture the first 50 million frames are used,
which take some 40 bytes of memory each.

# A TIMELINE

*--perfetto* _FILE_ writes Trace Event JSON, which https://ui.perfetto.dev opens. It has:

- calls, posts and completions on their threads; *-e*, *-Z* and *--qp* select them;
- each request from its post to its completion, on a track that names its queue and peer;
- an arrow from each send on an RC QP to the completion of the peer's receive;
- counters of each queue's depth, and of each QP's throughput in every millisecond;
- the packets that were tied to requests, and a marker for each finding.

Ranks are in order. Receives that are posted in a row are one slice, except with *-v*.
The file is written as the records go by, at about 1 kB for a request. *--from* and
*--to* cut out a window, in the seconds that start each line of text (*1.5*, *20ms*)
or as a *time* of the JSON. With *--perfetto* or *-w*, and neither *-o* nor *--json*,
*report* prints findings and no calls.

# CHECKING BUFFERS

```
ibvtrace check --buffers -- ./app
```

This finds the mistakes after which every request succeeds and the data is wrong:

*mr-stale*
	A request, local or the peer's, uses pages that were released after they were
	registered: by *munmap*(2), *mremap*(2), *MAP_FIXED*, *madvise*(2), *free*(3),
	*realloc*(3) or *malloc_trim*(3). Shared mappings and on-demand MRs are exempt.

*buffer-changed*
	The source of a send or write changed before its completion was polled, or the
	program wrote to a posted receive or to the target of a read.

*buffer-overlap*
	Two outstanding receives share a buffer, or a request uses the memory of an
	outstanding read or atomic and has no fence.

These checks are off by default, since benchmarks do the last two on purpose, and the
first redirects the program's calls to those functions. Each buffer is read at its post and at its
completion with *process_vm_readv*(2), which refuses device memory and cannot fault.
Only checksums are kept. A request costs a few microseconds more, and the time to read it twice.

It can miss:

- a change that is undone before the completion;
- a write to a receive that the message covers before the program next posts or polls;
- a write to the target of a read whose source is in another process;
- a change beyond a request's fourth SGE, or in a request of a direct queue;
- pages released with *syscall*(2), *brk*(2) or *shmdt*(2), or under an MR that was
  registered again with *ibv_rereg_mr*(3).

# INJECTING FAULTS

```
ibvtrace --inject ibv_reg_mr:error=ENOMEM:when=3 -- ./app
ibvtrace check --inject completion:status=RETRY_EXC_ERR:when=1000 --rank 2 -- ./app
ibvtrace flight --inject ibv_post_send:event=PORT_ERR:probability=0.1%:seed=7 -- ./app
```

_CALL_ is a call of *ibvtrace-events*(7), or *completion*. *ibv_post_send* includes
*ibv_wr_complete*.

*error=*_ERRNO_
	The call is not made, and fails in the way that its manual describes. A post is
	refused from its first request.

*status=*_STATUS_
	A successful completion gets this status, though its request was carried out. The QP then
	really goes to ERR and flushes the rest, unless its type survives errors.

*delay=*_TIME_
	Wait first, for a time such as *20ms*.

*event=*_EVENT_
	Raise an asynchronous event of port 1 or of the device, such as *PORT_ERR*, which
	changes nothing else; or *QP_FATAL*, *QP_REQ_ERR* or *QP_ACCESS_ERR*, which move the call's
	QP to ERR. Each context's _async_fd_ is then an epoll descriptor.

*when=*_N_, _N_*+*, _N_*+*_STEP_
	Only the _N_th time in each process; from then on; or every _STEP_th time from then
	on. The default is every time.

*probability=*_P_, *seed=*_N_
	Each of those times only with this chance, as *0.01* or *1%*. The same seed and rank
	choose the same times. The default seed is 0.

With *--rank* or *--qp*, only those ranks, or the calls and completions of those QPs, are
counted and changed. Requests and completions of direct queues are not, nor the completions
of an extended CQ that lacks *IBV_WC_EX_WITH_QP_NUM*.

What was changed is marked *(INJECTED)*, or in JSON with *injected*, and a failure gets the
note *injected*. What the program does next is judged as usual. A long delay can be reported as a
stall of the peer that waits for it.

# ADAPTERS AND DIRECT QUEUES

Some libraries write requests into the adapter's rings themselves, and read
completions there, with no call. *ibvtrace* reads these _direct queues_ too. The calls
and commands that set up a queue are seen with every stack. The tests in the table ran on
the software adapters of *rdmalab*(1), not on hardware.

[[ *Stack*
:[ *Requests and completions*
:[ *Tested with*
|  Verbs on any device: NCCL's IB transport, perftest, UCX's rc\_verbs, libfabric
:  every one, as it is posted or polled
:  perftest, UCX, libfabric
|  mlx5dv and efadv QPs: DC, SRD
:  every one, with its destination
:  perftest, libfabric
|  UCP over rc\_mlx5, dc\_mlx5 and ud\_mlx5, with DEVX or without: MPI, NIXL, OpenSHMEM
:  every one (FOLLOWED)
:  UCX 1.13 and 1.22, Open MPI 4.1
|  Other users of mlx5's rings: UCT alone, a statically linked UCX
:  indexes, what is outstanding, and the first failure (SAMPLED)
:  ucx\_perftest
|  UCX with compressed CQEs
:  the first failure (COMPRESSED, SAMPLED)
:  a test program
|  libfabric's EFA direct path
:  the last failure of a QP, without its request
:  a test program
|  Rings in GPU memory: NVSHMEM's IBGDA, NCCL's GDAKI
:  none (DEVICE\_MEMORY)
:  a test program

A *direct\_queue* event gives each such queue's visibility, as named in the table, or
UNDECODED for rings of another format, and after a resize or a failed destroy.
Where it is not FOLLOWED, the note *data-path-bypassed* says so, and counts are unknown.

DEVX commands that create, modify or destroy CQs, SRQs, QPs, DC targets and keys are
shown as *devx\_create\_qp* and so on, with the fields of the matching verb. A command
that the firmware refuses has a *firmware\_error* with its status and syndrome.

FOLLOWED rings are read around *ucp\_worker\_progress*(), before UCX posts the requests
that were waiting for room, before memory is registered or
deregistered, before a queue is modified or destroyed, and at *exit*(3), *\_exit*(2) and
*abort*(3). So their requests have the time at which they were read, and no call site
or wr\_id; a failure has the stack of the call that waited for it. A send queue's depth
is in 64-byte blocks. If the program overwrites blocks between two readings, as one thread
can while another's progress call is held up, a *lost* event counts them.

SAMPLED rings are read at the same moments, except around the progress call. A core file
adds what any direct queue has outstanding, and a failure that nobody has read yet. So
does a snapshot, given permission to *ptrace*(2). Rings are never written, and those in a
device's memory are never read.

# WHAT THE PROGRAM NOTICES

It gets the same results, errno values and exit status as without *ibvtrace*.
From its first RDMA call it has one more descriptor and one more mapping, of a
megabyte or two at first; no thread or signal handler is added, and the data that it
sends is read only under *--buffers*. *waitpid*(2) and its like pass through the tracer, which under fork
protection notes a child that died of SIGSEGV.

Its environment gains *LD_PRELOAD*, *ASAN_OPTIONS*, *IBVTRACE_RECORDER* and other variables
that start with *IBVTRACE\_*, which a launcher must pass on to other hosts. A child that is started
without them, as by *env -i*, is traced all the same, and sees the environment that
it was given. That needs a child with the same dynamic loader, started through the C
library. To leave a child alone, set *LD_PRELOAD* and *IBVTRACE_PRELOAD* to nothing.

Records are in shared memory from the moment of the call, so those up to a crash
or SIGKILL are kept. While *ibvtrace* waits on its output, as for a pager, the program
waits too. If *ibvtrace* is killed, or cannot write its output, the program runs on
without it. If *ibvtrace* alone is stopped for ten seconds, the program overwrites
its oldest records. Every loss is counted, and is the error *incomplete*.

_CMD_ gets each signal once, whether it was sent to *ibvtrace*, to the process group,
or to every process of a job. Two idle *signal-witness* processes tell these apart,
which delays a signal to *ibvtrace* alone by 50 ms. SIGINT, SIGTERM, SIGHUP and
SIGQUIT also show what is outstanding, and once _CMD_ has ended they stop the wait
for any daemons that it left.

## Seccomp

A filter applies to the system calls that the tracer makes inside the program:

A post or a poll
	*futex*, to wait for a recorder or for another thread. *clock_gettime*, where it
	is not in the vDSO. *mremap*, if the memory that was mapped ahead has run out,
	and then *munlock* if the program has locked all of its own.

A control call, or the end, of a program with direct queues
	*futex*, *msync* and *membarrier*, besides those of any control call.

The first RDMA call of a process
	*getpid*, *getppid*, *gettid*, *getuid*, *uname*, *prlimit64*, *memfd_create*,
	*ftruncate*, *fcntl*, *mmap*, *munmap*, *madvise*, *socket*, *setsockopt* and
	*sendmsg*, and those of a control call.

A control call
	*openat*, *fstat*, *read*, *close*, *getdents64*, *access*, *readlink* and *getcwd*,
	to read facts from /proc and sysfs; those of *malloc*(3); and those that the
	provider makes to query a device. *fallocate* under *flight -o*. In Python up to
	3.12, *memfd_create*, *write* and *pread64*. A post that fails may make these too.

Starting a child with a cleaned environment
	*access*, *stat*, *statfs*, *getxattr*, *getuid*, *getgid*, *openat*, *pread64*,
	*read* and *close*.

# EXIT STATUS

That of _CMD_; if a signal ended it, the same signal ends *ibvtrace*. Otherwise:

*1*
	*check* or *report --findings* found an error.

*125*
	*ibvtrace* itself failed: bad usage, unusable input, an output file that could
	not be written, or a *check* that traced nothing.

*126*, *127*
	_CMD_ could not be run, or was not found.

# LIMITS

*ibvtrace* has not run on RDMA hardware. It is tested on x86-64 with Soft-RoCE, and with
software models of ConnectX and EFA.

These cannot be traced:

- statically linked, setuid and 32-bit programs, which get a message;
- libraries loaded with *RTLD_DEEPBIND* or *dlmopen*(3);
- some requests that a program writes into the adapter's queues itself: see
  *ADAPTERS AND DIRECT QUEUES*;
- what a peer does to this process's memory, which makes no call here.

*ibvtrace kernel* sees the control calls of the first two. A descendant of _CMD_ that
uses libibverbs without the tracer is the error *incomplete*. It is found by looking
at the process tree, 10 to 500 times a second, so one that ends sooner can be missed.

A record holds 117 SGEs of a request. The rules remember the last 4,096 destroyed
objects of each process, and the last 256 processes that ended. Past 20,000
findings, those of one rule count as repeats.

A process's shared memory grows as needed to 1 GiB, or less under *ulimit -f* or
*-v*, and keeps up to 65,536 outstanding requests of each queue. *report* refuses a
segment that claims more, and a segment or trace of a later format version. Traces
and core files may be of any size. It looks for traces 16 directories deep, and names
a directory that is deeper.

*report* can read a recording that is still running, for which it needs a writable
temporary directory. Stop an LTTng session of your own first: libbabeltrace2 can hang
on metadata that is being written.

# SEE ALSO

*ibvtrace-rules*(7), *ibvtrace-events*(7), *ibvtrace-kernel*(1), *rdmadoctor*(1),
*rdmatop*(1), *rdmadump*(1), *rdmalab*(1), *strace*(1)
