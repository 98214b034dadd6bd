rdmarun(1)

# NAME

rdmarun - run the TCP connections of an unmodified program over RDMA

# SYNOPSIS

*rdmarun* [*-rvq*] [*--preload*] [*--*] _command_ [_argument_...]

*rdmarun --setup*

# DESCRIPTION

*rdmarun* gives _command_ and its descendants SMC sockets in place of TCP sockets.
SMC-R is the kernel's own stream protocol over RoCE. A connection starts as TCP, on
the same address and port, and moves to RDMA if both ends can. Otherwise it stays
on TCP, so a peer without *rdmarun* still works. No other process is affected.

```
server$ sudo rdmarun python3 -m http.server
client$ sudo rdmarun curl -sO http://server:8000/file
rdmarun: 1 connection over RDMA on rxe0
```

When the command ends, a summary on standard error counts its connections by how
they went, with the reason for each that did not use RDMA. The first fall-back of
each kind is also told when it happens.

It works in one of two ways, and the two ends need not use the same.

[[ *Way*
:[ *When*
:[ *Switches*
|  supervisor
:  as root, on x86-64 with Linux 6.11 or later
:  any 64-bit program, also static and Go
|  preload
:  otherwise, or with *--preload*
:  programs that create sockets through the shared libc

To run a command as an ordinary user under the supervisor, use
*sudo rdmarun runuser -u* _user_ *--* _command_.

# OPTIONS

*-r*, *--require*
	Refuse a connection that falls back to TCP. The program's *connect*(2) fails,
	or a non-blocking one's connection does before it carries data. A caller is
	dropped: under the supervisor, the program accepts a connection that has
	been reset. Connections within the machine are allowed.

*-v*, *--verbose*
	Tell how each connection goes, as it is established.

*-q*, *--quiet*
	Tell of no connection, unless *--require* fails.

*--preload*
	Do without the supervisor, so that a debugger can attach, and the command is
	not traced.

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
  rest. As on TCP, a signal or SO_SNDTIMEO ends the call with the count so far.
- SMC drops what a slow peer has not yet had room for, 2 seconds after *close* or
  *shutdown*, and at once when the process ends. *rdmarun* keeps such a socket open
  until the data has left, in the background if the command has ended. Like TCP, it
  gives up on a closed socket whose peer takes nothing for minutes: after 5.

## With the supervisor

This holds however a program sends or closes: with its own system calls, by *exec*
or *close_range*, or by being killed. The supervisor is a process named
*smc-supervisor*. It lives until the last of the command's descendants and their
connections have ended, even if *rdmarun* is killed, so daemons keep their RDMA. The
summary counts what was connected before the command ended.

Data is still at risk in these cases:

- The supervisor gets SIGKILL, the only signal that ends it. The programs run on,
  with TCP for new sockets, and *rdmarun* says so. A thread that blocks SIGCHLD may
  be left stopped until it gets SIGCONT. As the first process of a container,
  *rdmarun* waits for the data before it exits.
- A process that the supervisor does not trace makes a blocking send: one outside
  the command that was passed the socket, or one under a debugger.
- The supervisor cannot hold a socket, such as one that io_uring accepts without a
  descriptor. The summary says so.

## With the preload library

The library sees only calls to libc. It finishes *write*, *writev*, *send*, *sendto*,
*sendmsg*, *sendmmsg* and *sendfile*. Whenever one of those or *fflush* leaves data
unsent, it passes the socket to *rdmarun*, so that the data survives any end of the
process. Static, Go and set-user-ID programs stay on TCP, and their connections
are not counted.

Data is still at risk in these cases, of which the summary reminds:

- A switched socket is written with raw system calls or io_uring, or by a process
  that got the socket but not the library.
- stdio writes without an *fflush*, and the process is killed or calls *exec* before
  the peer has read.
- A process that has outlived *rdmarun* is killed or calls *exec*. When such a process
  closes a socket or exits, it waits for its peer.

# WHAT A PROGRAM MAY NOTICE

The supervisor traces the command with *ptrace*(2). It stops a thread at a signal, a
fork, a new connection, a short send and a close, and not at other system calls.

- *gdb*(1) and *strace*(1) cannot attach from outside. When the command itself starts
  one, the supervisor lets go of its target, whose new sockets are TCP.
- AddressSanitizer's search for leaks is turned off, since it needs *ptrace*.
- A signal that the program ignores can make an *epoll_wait* that has a time limit
  fail with EINTR, and so too a blocking *connect* during SMC's handshake. It can
  shorten a blocking write to a terminal, and, except for root, one to a Unix socket.
- SO_LINGER is on. A static program sees SMC's numbers in SO_PROTOCOL and SO_DOMAIN.
- A request for MPTCP, which Go's listeners make by default, gets SMC too.

Linux lets about 38 supervisors run on a host. Any more use the preload, and say so;
put one *rdmarun* in front of a launcher, not one in front of each rank.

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
IPv4. In a dynamically linked program, an IPv6 socket that connects to an IPv4
address, as Java's do, is replaced with an IPv4 one, unless it is bound or in an epoll set. Setting up a connection
takes longer than on TCP, so it suits those that last. Its data bypasses the host's
firewall and *tcpdump*(1); *rdmadump*(1) shows it.

*rdmarun* has run on Soft-RoCE with Linux 6.12, and not yet on hardware.

# SEE ALSO

*rdmadoctor*(1), *rdmatop*(1), *rdmamsg*(7)
