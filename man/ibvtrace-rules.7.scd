ibvtrace-rules(7)

# NAME

ibvtrace-rules - the failures that ibvtrace explains

# DESCRIPTION

A status code does not name a cause: drivers give one status for several
mistakes, and several for one. So a rule reasons from the recorded arguments, the
state of the objects and facts about the host, by the contract that adapters
enforce. A finding names the value and the limit, the call site, what followed,
and what to change:

```
error[rkey-bounds]: RDMA_WRITE ends 32 bytes past the peer's memory region
  pid 248 (client)  rxe0 qp 49 (qp1)  wr_id 1  posted by send_block (client.c:275)
  target 0x55d79853dfe0 + 64, rkey 0x25fb
  region 0x55d79853c000 + 8192, rkey 0x25fb, registered by setup (client.c:192)
  result REM_ACCESS_ERR after 8.53 ms
  fix: keep remote_addr + length inside the region
```

*error*
	The contract is broken, or an operation failed.

*warning*
	It works here, but fails or stalls on other devices or with other timing.

*note*
	Worth knowing, and normal in healthy programs.

The first cause is reported once for each rule, process and call site. Flushes
and repeats are counted into it, and a line at the end of the process gives the
totals if they have grown since. A finding is held for up to half a second, to
take in its result or the death of a peer: the kernel announces that late, and
a failure with no other cause then becomes *peer-gone*.

Libraries probe limits with calls that they expect to fail. So a failed control
call is a note at first. It is an error if no probe would look like that (a bad
mask, a busy object), or if the process gives up over it: it fails without having
made that call successfully since, connected a QP or moved data. Text shows the
probes that a process survived only with *-v*, and a note that many processes
share only for the first; *--json* has them all.

The rules named *peer-* and *rkey-*, and some of *recv-* and *ud-*, need both
ends: run both under one *ibvtrace*, or record each and give both traces to
*ibvtrace report*. With one end, the finding lists the causes that remain. A rule
whose evidence has a hole stays silent, and the hole is reported: queues that cannot be
seen as *data-path-bypassed*, and lost records, a missing rank or an untraced child
as *incomplete*.

While a program runs, a hang with a known cause is reported after one or two
seconds, and any other after three or more. When a QP or a process ends, or on
Ctrl-C, a wait of 100 ms to a second is enough.

When NCCL, UCX, NVSHMEM, libfabric or Mooncake made the call, a fix about an
address, retries or GPU memory names that library's setting. *rdmadoctor*(1)
shares these ids, and some rules are its alone.

# ADAPTERS

These rules were tested with the real provider libraries on models of the
adapters (see *rdmalab*(1)), and with the siw driver, but not on hardware.

*ConnectX*
	A DC request is checked against the target that it names. A request from a
	direct queue is named by the index of its WQE, and its keys are checked only if
	it fails. NVIDIA publishes no list of syndromes or
	of vendor errors, so only the vendor errors that public logs tie to one status
	are decoded.

*EFA*
	An SRD QP survives a failed request, so each failure is judged alone.
	libfabric sends again when the peer has no receive, and expects that a peer may
	have finished. Those two failures count as probes do, unless the peer's
	process has died.

*iWARP*
	The ends are paired by the addresses of their rdma_cm ids. A write completes
	once it is sent, so its rkey is checked at the post.

On InfiniBand, ports with different subnet prefixes, or with the same LID, are
taken to be on different subnets. Where several QPs have a peer's LID and number,
the one on a device of the same name is taken.

# RULES

@RULES@
# SEE ALSO

*ibvtrace*(1), *ibvtrace-events*(7)
