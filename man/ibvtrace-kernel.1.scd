ibvtrace-kernel(1) "rdmascope"

# NAME

ibvtrace-kernel - trace RDMA in the kernel, for any process or kernel module

# SYNOPSIS

*ibvtrace kernel* [_OPTIONS_] [*-p* _PID_]... [*--module* _NAME_]... [*--* _CMD_...]

*ibvtrace record --kernel* *-o* _DIR_ [*--*] _CMD_...

# DESCRIPTION

*ibvtrace kernel* attaches eBPF probes, and shows what *ibvtrace*(1) cannot:
kernel consumers such as NVMe over RDMA, NFS and IPoIB, programs that are already
running, and the packets that Soft-RoCE drops without a word.

```
  0.031207 [nvme_rdma] ib_post_send(qp2, opcode=SEND, wr_id=0xffff8d41c4e1d2a8, length=64, ...)
  0.031498 [nvmet_rdma] ib_completion(cq1, qp2, status=SUCCESS, opcode=RECV, byte_len=64, ...)
  1.204113 rping:812 ib_modify_qp(qp1, attr_mask=STATE, qp_state=ERR) = 0 <31 us>
  2.770015 server:907 rxe_drop(qp1, reason=WRONG_QKEY, device="rxe0", dest_qp=23, ...)
```

Each line names its owner: a process, or in brackets a module. The records are
ordinary ones, so the options of *ibvtrace*(1) work, and so do the rules whose
evidence the kernel has. In JSON they have the key *owner*, and a module's *pid*
is null. Objects are numbered within their owner, and one that is older than the
trace is introduced by an *adopted_* line when it is first used.

It says "tracing the kernel" on standard error once the probes are in place, and
runs until it is interrupted or, with *-p* alone, until those processes have ended.

With _CMD_ it runs as long as that does, and still shows the whole host. The
processes of _CMD_ are traced from within as well, in the same ordered trace, with
the kernel's calls indented beneath their own. The rules then judge only their own
calls, so nothing is reported twice. *record --kernel* stores such a trace.

# OPTIONS

*-p*, *--pid* _PID_
	Show this process. Its QPs are listed first.

*--module* _NAME_
	Show this kernel module, such as *nvme_rdma*, *nvmet_rdma*, *rpcrdma* or
	*ib_ipoib*. *ib_core* owns the QPs for MADs.

With either, other owners are filtered out in the kernel; up to 64 may be given.
Port events, and drops that nobody can be found for, are always shown. If *-e*
leaves out every post and completion, or *rxe_drop*, those probes are not attached.

# RECORDS

*ib_create_qp*, *ib_modify_qp*, *ib_destroy_qp*, *ib_reg_mr*, *ib_alloc_mr*, *ib_dereg_mr*
	As the verbs of the same names, but they return 0 or a negative errno.

*ib_uverbs_command*
	A process failed to create, change or destroy an object, and no record above
	says so: a CQ that is too large, or a port that does not exist.

*cma_bind_addr*, *cma_resolve_addr*, *cma_resolve_route*, *cma_listen*, *cma_connect*, *cma_accept*, *cma_reject*, *cma_disconnect*, *cma_destroy_id*
	The kernel's rdma_cm, as each call returns.

*cma_event*
	A connection changes state, or is rejected.

*cma_connection_end*
	A kernel consumer's connection begins to end: its QP, its addresses, the event
	unless it disconnects itself, and the NVMe controller or NFS mount that it serves.

*ib_send_cm_rej*
	This host refuses a connection, with the reason. The owner is *ib_cm*.

*ib_async_event*
	An event of a port, a QP, or a process's CQ or SRQ. That of a port belongs
	to *ib_core*.

*ib_post_send*, *ib_post_recv*, *ib_post_srq_recv*, *ib_post_failed*, *ib_completion*
	A kernel consumer's data path. A *REG_MR* request has the address, length and
	key of its region.

*rxe_drop*
	Soft-RoCE discarded a packet. The owner is that of the QP it was for; or if
	there is none, the sender on the same device; or else *rdma_rxe*.

[[ *reason*
:[ *Meaning*
|  BAD_ICRC
:  the packet was damaged, or its sender computes the CRC wrongly
|  WRONG_QKEY
:  the Q_Key is not the QP's; a *ud-qkey-mismatch* finding
|  WRONG_PKEY
:  the P_Key is not the default one
|  NO_SUCH_QP
:  no QP has that number
|  QP_NOT_READY
:  the QP has not reached RTR
|  NO_RECEIVE_POSTED
:  UD and UC lose the message, and RC answers with an RNR NAK; a *recv-missing* note
|  RECEIVE_TOO_SMALL
:  a datagram and its GRH do not fit; a *recv-too-small* finding

When a send of a traced QP fails or stalls for no known cause, the finding lists
the drops of its packets.

# OUTAGES

When a kernel consumer's connections to a peer end with work outstanding, that is
one *connection-lost* finding, within 2 seconds of the teardown. It works for
connections that are older than the trace. *-Z* leaves out kernel consumers' flushed
requests, which every disconnect causes; the finding counts them.

```
error[connection-lost]: nvme_rdma lost 3 connections to 192.0.2.2:4420 (nvme0)
  kernel module (nvme_rdma)
  time       2026-03-02 14:02:07.187 +0100
  ended      by this host: its adapter got no acknowledgement, and gave up (RETRY_EXC_ERR)
  unanswered for 8.61 s: a SEND of 64 bytes was never acknowledged
  result     290 later requests were flushed
```

Work counts as outstanding if:

- the adapter's retries ran out;
- a send that was flushed had waited a second;
- an initiator had received nothing since it sent, for a second or until the peer
  disconnected;
- an NVMe, iSER or SRP initiator's connection was ended for it.

Only requests that were posted during
the trace are known. An NFS client is recognised by its mount, which
must be in *ibvtrace*'s mount namespace.

# REQUIREMENTS

It needs root or CAP_SYS_ADMIN, and Linux 6.1 or later with BTF for the kernel and
its modules, as the distributions build it. No headers or compiler are needed.
A function that this kernel lacks, or a module that is not loaded, turns off only
what depends on it, and a line says so. *RDMASCOPE_BPF_LOG=1* shows libbpf's and
the verifier's messages.

Modules that DKMS or a vendor's installer built, such as MLNX_OFED's, DOCA's or
EFA's, often have no BTF: then _/sys/kernel/btf/MODULE_ is missing, and a message
names the module. Without it for a driver, only that driver's posts and completions
are not shown; without it for *ib_core*, nothing can be traced. Use the
distribution's modules, or rebuild with *pahole* installed and the kernel's
_vmlinux_ in the build directory. *ibvtrace*(1) itself needs no BTF.

The probes are removed when *ibvtrace* ends, however it ends. Until then the modules that
they are in cannot be unloaded.

# LIMITS

- A process's own posts and completions bypass the kernel. Only a _CMD_'s are seen.
- The kernel never waits for the reader. When the ring of 32 MiB is full, records
  are lost, a *lost* line counts them, and rules that need them fall silent. The same
  holds for a post or a poll that interrupts its own probe, which the kernel then skips.
- Load RDMA drivers first: one that is loaded later is not probed. On Linux 6.1
  the same holds for consumers' QP events, which are seen for NVMe, iSER and the
  SRP target.
- Posts and completions are probed in rxe, siw, mlx4, mlx5, bnxt_re, cxgb4, erdma,
  hns, irdma, ocrdma, pvrdma, qedr and rdmavt, up to four at once. *Only rxe has
  been run.* A request shows its first 32 SGEs.
- In a PID namespace, processes outside it are not shown.

# EXIT STATUS

That of _CMD_, or else 0; 125 if the probes cannot be attached. See also
*--error-exitcode*.

# EXAMPLES

```
ibvtrace kernel -Z
ibvtrace kernel -p "$(pidof server)"
ibvtrace kernel -e cm,qp -- nvme connect -t rdma -a 192.0.2.1 -n disk1
ibvtrace kernel --module nvme_rdma -c -- sleep 10
```

# SEE ALSO

*ibvtrace*(1), *rdmadump*(1), *rdmatop*(1)
