rdmamsg(7) "rdmascope"

# NAME

rdmamsg - messages over RDMA, as easily as over sockets

# SYNOPSIS

*#include <rdmamsg.h>*

*cc* _program.c_ *$(pkg-config --cflags --libs rdmamsg)*

*import rdmamsg* (in Python; see *pydoc3 rdmamsg* and, for asyncio, *pydoc3 rdmamsg.aio*)

# DESCRIPTION

librdmamsg carries reliable, ordered messages over InfiniBand or RoCE, and over TCP where there is
neither. A *struct rdmamsg* is a listener, a connection or a datagram endpoint.

[[ *rdmamsg_connect*(3)
:[ listening, connecting, options, closing
|  *rdmamsg_send*(3)
:  sending and receiving
|  *rdmamsg_fd*(3)
:  poll and epoll, timeouts, addresses, counters
|  *rdmamsg_register*(3)
:  reading and writing the peer's memory
|  *rdmamsg_bind*(3)
:  datagrams and multicast
|  *rdmamsg-bindings*(7)
:  C++, Java, C#, and use as a meson subproject

# ERRORS

A call that fails returns a negative errno. *rdmamsg_reason*() returns a sentence about this
thread's last failure or fall-back, valid until its next call. The library itself never prints,
exits or raises a signal.

These leave the handle as it was, and nothing half sent or half received:

*-EAGAIN*
	The call would have to wait, and was told not to.

*-ETIMEDOUT*
	The handle's timeout has passed.

*-EINTR*
	A signal handler ran. If all of the program's handlers have *SA_RESTART*, the call goes on instead.

*-EMSGSIZE*
	The message is above the limit, or the buffer is too small for it.

These are final. Messages that had arrived whole can still be received first.

*RDMAMSG_EOF* (*-ESHUTDOWN*)
	The peer has sent its last message. Sending may still work.

*-EPIPE*
	The peer has closed the connection, or this end was shut down.

*-ECONNRESET*
	The peer died, aborted, or was silent for the peer timeout.

*-EPROTO*
	The peer broke the protocol.

*-ECONNABORTED*
	*rdmamsg_abort*(3) was called.

# THREADS AND PROCESSES

Any number of threads may use a handle at once, but no call may overlap *rdmamsg_close*(3).

While a handle is open or still delivering, the library has one thread, with all signals blocked. It does what the kernel
does for a socket: it shakes hands, sends what is queued and notices dead peers while the program is
elsewhere. An idle connection wakes it five times in each peer timeout.

A child of *fork*(2) can open handles of its own, over RDMA too. Those of its parent give it
*-EBADF*, except for a listener with *RDMAMSG_SHARED*: see *rdmamsg_connect*(3). Every
descriptor is closed on exec.

*exit*(3), or a return from *main*, closes the handles that are still open, so the peer gets every
message and then *RDMAMSG_EOF*. It waits for the peer's answer for the peer timeout at most, and longer
only while a handle without a timeout has data that the peer has no room for. A call that another
thread is making on such a handle does not return. Only *rdmamsg_close*(3) tells whether delivery
succeeded.

A message whose send has returned may still be in this process's memory, and no kernel holds a copy as
it would for a socket. A fatal signal, *\_exit*(2), *quick_exit*(3) or *execve*(2) loses it, over either
transport. The peer receives the messages up to some point, whole and in order, and then
*-ECONNRESET*. It never gets *RDMAMSG_EOF* with any missing. So call *rdmamsg_close*(3), on a blocking
handle, before a process ends in such a way, as the children of Python's *multiprocessing* do.

# ENVIRONMENT

*RDMAMSG_TRANSPORT*
	*rdma*, *tcp* or *any*, for programs that do not insist on a transport themselves.

# LIMITS

An RDMA connection pins 24 KiB of buffers, and falls back to TCP if it cannot. While it moves messages
above 1 KiB, it borrows 256 KiB for each direction from buffers that the process shares, which take three
eighths of *ulimit -l* at most. The usual 8 MiB is enough for 200 connections on Soft-RoCE, with 12
directions at full speed at a time; the others go on in pieces of 1 KiB. An adapter pins each
connection's queues too, so fewer will fit. A large message pins up to 2 MiB more each way while it
moves, and is copied if it cannot.

iWARP devices and loopback addresses use TCP. Nothing is encrypted or authenticated.

The library has run on Soft-RoCE only, not on RDMA hardware.

# EXAMPLE

```
struct rdmamsg *conn;
char answer[4096];

if (rdmamsg_connect(&conn, "node2", "7471", NULL) < 0)
	errx(1, "%s", rdmamsg_reason());
warnx("using %s", rdmamsg_transport_reason(conn));
rdmamsg_send(conn, "hello", 5, 0);
ssize_t size = rdmamsg_recv(conn, answer, sizeof(answer), 0);
rdmamsg_close(conn);
```

# SEE ALSO

*rdmacat*(1), *ibvtrace*(1), *rdma_cm*(7), *rsocket*(7)
