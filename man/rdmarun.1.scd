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
on TCP, so a peer without *rdmarun* still works. No other process is switched.

```
server$ sudo rdmarun python3 -m http.server
client$ sudo rdmarun curl -sO http://server:8000/file
rdmarun: 1 connection over RDMA on rxe0
```

When the command ends, a summary on standard error counts its connections by how
they went, with the reason for each that did not use RDMA. The first fall-back of
each kind is also told when it happens.

It works in one of two ways. The two ends need not use the same one.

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
	Refuse a connection that falls back to TCP: it fails or is reset before it
	carries data. Connections within the machine are allowed.

*-v*, *--verbose*
	Tell how each connection goes, as it is established.

*-q*, *--quiet*
	Tell of no connection, unless *--require* fails.

*--preload*
	Do without the supervisor, so that a debugger can attach.

*--setup*
	Prepare the host and exit.

*-h*, *--help*; *-V*, *--version*
	Show a summary of usage, or the version.

# SET-UP

Each host needs an active RoCE port on the interface that the connection uses, the
kernel modules *smc* and *smc_diag*, and for RoCE v2 an _enterprise ID_ that its
peers have too. *rdmarun* has the kernel load the modules. If the host has no ID,
it adds *RDMASCOPE*, which takes root; an ordinary user is given the command to run.
As root it also raises the sysctls *net.smc.wmem* and *net.smc.rmem* from their default
to 512 KiB, the most that SMC-R takes. It says what it changed. The changes last until the next boot.

# SAFETY OF THE DATA

Bare SMC can lose data that TCP would deliver, and *rdmarun* makes up for that.

- A blocking send returns a short count when the buffer is full. *rdmarun* sends the
  rest. As on TCP, a signal or SO_SNDTIMEO ends the call with the count so far.
- A close drops what a slow peer has had no room for. *rdmarun* keeps the socket open
  until the data has left, also after the command has ended. It gives up on a closed
  socket whose peer takes nothing for 5 minutes.
- Corked data is never sent, and data that *splice*(2) passes on can be overwritten.
  *rdmarun* sends the one and copies the other.

The supervisor, a process named *smc-supervisor*, does this however a program sends
or ends. It lives until the command's last descendant has ended, so daemons keep
their RDMA. Data is still at risk if:

- the supervisor gets SIGKILL. *rdmarun* says so, and the programs run on. A thread
  that blocks SIGCHLD may need a SIGCONT.
- a process outside the command, or under a debugger, uses a switched socket.
- io_uring splices from a socket, or accepts one without a descriptor.
- an ignored signal interrupts a write to a pipe or a socket that was not switched, after
  another thread has closed its descriptor and reused the number.

The preload library sees only calls to libc. Data is still at risk if:

- a switched socket is used with raw system calls or io_uring, or by a process that
  lacks the library.
- a process is killed or calls *exec* after stdio has written without an *fflush*, or
  after *rdmarun* has ended. Once it has, a close or exit waits for the peer.

# WHAT A PROGRAM MAY NOTICE

- Buffers do not grow, as TCP's do. Two programs that both send more than the two
  sysctls' sum before they read will wait for each other: 1 MiB after the set-up.
- A connection takes longer to set up. It fails if a signal interrupts the handshake of
  a blocking *connect*(2), or if so many start at once that one waits for 6 seconds.
- A reset can look like an end of file. *getpeername*(2) fails after a *shutdown*(2).
  Kernel TLS, SO_ZEROCOPY and TCP Fast Open on a socket that already listens are refused.
- With the preload library, a *shutdown* does not end another thread's blocked send.

The supervisor traces the command with *ptrace*(2). It stops a thread at a signal, a
fork, an exec and a few socket calls, and not at ordinary sends and receives.

- *gdb*(1) and *strace*(1) cannot attach from outside. If the command starts one, its
  target gets TCP sockets. AddressSanitizer's search for leaks is turned off.
- A signal that the program ignores can make an *epoll_wait* with a time limit fail with
  EINTR, and can shorten a write to a terminal or, except for root, to a Unix socket.
- SO_LINGER is on, and a static program sees SMC in SO_PROTOCOL and SO_DOMAIN.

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
IPv4. That includes the IPv6 sockets with which a dynamically linked program, such as
Java, reaches IPv4 hosts. Its data bypasses the host's firewall and *tcpdump*(1);
*rdmadump*(1) shows it.

While a supervisor runs, each read, write, send and close on the host passes a small
eBPF program, whose cost has not been measured. Linux lets about 38 supervisors run on a host, and any more use the preload library.
Put one *rdmarun* in front of a launcher, not one in front of each rank.

*rdmarun* has run on Soft-RoCE with Linux 6.12, and not yet on hardware.

# SEE ALSO

*rdmadoctor*(1), *rdmatop*(1), *rdmamsg*(7)
