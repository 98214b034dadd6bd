rdmarun(1)

# NAME

rdmarun - run the TCP connections of an unmodified program over RDMA

# SYNOPSIS

*rdmarun* [*-rvq*] [*--*] _command_ [_argument_...]

*rdmarun --setup*

# DESCRIPTION

*rdmarun* gives _command_ and its children SMC sockets in place of TCP sockets.
SMC-R is the kernel's own stream protocol over RoCE. A connection starts as TCP, on
the same address and port, and moves to RDMA if both ends can. Otherwise it stays
on TCP, so a peer without *rdmarun* still works. No other process is affected.

```
server$ rdmarun python3 -m http.server
client$ rdmarun curl -sO http://server:8000/file
rdmarun: 1 connection over RDMA on rxe0
```

When the command ends, a summary on standard error counts its connections by how
they went, with the reason for each that did not use RDMA. The first fall-back of
each kind is also told when it happens.

# OPTIONS

*-r*, *--require*
	Refuse a connection that falls back to TCP: *connect*(2) fails with
	ECONNREFUSED, and *accept*(2) drops the caller and goes on. Connections
	within the machine are allowed.

*-v*, *--verbose*
	Tell how each connection goes, as it is established.

*-q*, *--quiet*
	Tell of no connection, unless *--require* fails.

*--setup*
	Prepare the host and exit.

*-h*, *--help*; *-V*, *--version*
	Show a summary of usage, or the version.

# SET-UP

Each host needs an active RoCE port on the interface that the connection uses, the
kernel modules *smc* and *smc_diag*, and for RoCE v2 an _enterprise ID_ that its
peers have too. *rdmarun* has the kernel load the modules. If the host has no ID,
it adds *RDMASCOPE*, which takes root; an ordinary user is given the command to run.
It says what it changed. The changes last until the next boot.

# SAFETY OF THE DATA

SMC differs from TCP in two ways that lose data, and *rdmarun* makes up for both.

- A blocking send returns a short count when the buffer is full. *rdmarun* sends the
  rest, for *write*, *writev*, *send*, *sendto*, *sendmsg*, *sendmmsg* and *sendfile*.
- SMC drops what a slow peer has not yet had room for, 2 seconds after *close* or
  *shutdown*, and at once when the process exits. *rdmarun* keeps such a socket open
  until the data has left, in the background if the command has ended. It gives up
  when the peer has taken nothing for 5 minutes. In a process that outlives
  *rdmarun*, the closing call waits instead.

This takes a preloaded library, so a program is switched only if it loads the
library and creates its sockets through libc. *Static, Go and set-user-ID programs
stay on TCP*, and their connections are not counted.

These cases remain less safe than TCP, if the peer is slower than the sender:

- A process that dies of a signal, or whose socket is closed by *exec* or
  *close_range*, loses what was still in the send buffer. So do all processes of a
  container that ends.
- Short counts and closes are SMC's own where a switched socket is used without
  libc's calls above: through io_uring, raw system calls, or in a process that got
  the socket but not the library.

# EXIT STATUS

That of _command_; if it dies of a signal, so does *rdmarun*. Signals that a process
sends to *rdmarun* to end or reload it are passed on.

*125*
	*rdmarun* failed. With *--require*, also if _command_ succeeded but a
	connection was refused or none used RDMA.

*126*, *127*
	_command_ could not be run, or was not found.

# NOTES

SMC-R runs on RoCE alone, not on InfiniBand, iWARP or EFA, and on RoCE v2 only over
IPv4. An IPv6 socket that connects to an IPv4 address, as Java's do, is replaced with
an IPv4 one, unless it is bound or in an epoll set. Setting up a connection
takes longer than on TCP, so it suits those that last. Its data bypasses the host's
firewall and *tcpdump*(1); *rdmadump*(1) shows it.

*rdmarun* has run on Soft-RoCE with Linux 6.12, and not yet on hardware.

# SEE ALSO

*rdmadoctor*(1), *rdmatop*(1), *rdmamsg*(7)
