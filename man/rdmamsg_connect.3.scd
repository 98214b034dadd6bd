rdmamsg_connect(3) "rdmascope"

# NAME

rdmamsg_listen, rdmamsg_accept, rdmamsg_connect, rdmamsg_shutdown, rdmamsg_abort, rdmamsg_close - open and close connections

# SYNOPSIS

*#include <rdmamsg.h>*

*int rdmamsg_listen(struct rdmamsg \*\**_listener_*, const char \**_host_*, const char \**_port_*, const struct rdmamsg_options \**_options_*);*

*int rdmamsg_accept(struct rdmamsg \**_listener_*, struct rdmamsg \*\**_conn_*, int* _flags_*);*

*int rdmamsg_connect(struct rdmamsg \*\**_conn_*, const char \**_host_*, const char \**_port_*, const struct rdmamsg_options \**_options_*);*

*int rdmamsg_shutdown(struct rdmamsg \**_conn_*);*

*int rdmamsg_abort(struct rdmamsg \**_handle_*);*

*int rdmamsg_close(struct rdmamsg \**_handle_*);*

# DESCRIPTION

_host_ is a name, or an IPv4 or IPv6 address. _port_ is a number or a service.

*rdmamsg_listen*() listens over RDMA and TCP on the same port. A NULL _host_ means every address, of
both families; port "0" picks a free one. Up to 128 connections are made before they are accepted.

*rdmamsg_accept*() takes the oldest of them. _flags_ may be *RDMAMSG_DONTWAIT*. The connection has
the listener's options, and no timeout.

*rdmamsg_connect*() tries RDMA at each of the host's addresses, and then TCP. Each attempt gets an
equal share of the time that is left.

*rdmamsg_shutdown*() ends this direction. The peer receives *RDMAMSG_EOF* after the last message.

*rdmamsg_close*() waits until every message is in the peer's process, and frees the handle with its
regions, even when it fails. It waits for as long as the handle's timeout allows. Unread messages
are discarded, and the peer's own close says so. NULL is ignored.

On a non-blocking handle it returns at once, as on a socket, and its success does not confirm delivery.
The library's thread goes on delivering until the peer has everything or dies, for 5 minutes at most.

*rdmamsg_abort*() drops the connection at once, and the peer gets *-ECONNRESET*. Calls that wait in
other threads fail, on any kind of handle. The handle must still be closed.

# OPTIONS

Zero in a field, or NULL for _options_, means the default.

_transport_
	*RDMAMSG_RDMA* or *RDMAMSG_TCP* insists on that one. The default is *$RDMAMSG_TRANSPORT*, or
	*RDMAMSG_ANY*.

_source_
	The local address to connect from, which also chooses the device.

_max_message_
	The largest message; 256 MiB. The lower of the two ends' limits holds both ways. A peer can make
	the library hold one message of this size, and 2 MiB besides.

_connect_timeout_ms_
	For all attempts together, or for a caller to finish its handshake; 10 s. Name resolution is not
	counted.

_peer_timeout_ms_
	How long the peer's host may be silent; 10 s, and at least 100 ms. The error comes within 1.3
	times as long; over TCP, up to 3 s later. A peer whose process is only slow or stopped is not
	silent. Over RDMA it also sets how soon a lost packet is sent again: after 67 ms by default, and
	at most 1 s.

_spin_us_
	How long a call polls before it sleeps. Negative means not at all. By default it polls 200 times,
	and not while other programs want the CPU.

_flags_
	With *RDMAMSG_DONTWAIT*, *rdmamsg_connect*() returns once the name is resolved. Sending and
	receiving wait for the connection, and *rdmamsg_fd*(3) shows *POLLOUT* when it is made or has
	failed. Ask *rdmamsg_transport*(3) which.

	With *RDMAMSG_CONFIRM*, the peer's *rdmamsg_close*() returns only when this program has received
	*RDMAMSG_EOF* or has closed. So a program that cannot store a message can still abort, and the
	peer learns of it.

	With *RDMAMSG_SHARED*, children of *fork*(2) can accept from the listener too.

# PRE-FORK SERVERS

Listen with *RDMAMSG_SHARED*, fork, and call *rdmamsg_accept*() in any of the processes, 1,024 at most.
Each caller goes to a process that is in that call, or that has asked for *rdmamsg_fd*(3); a child must
ask for its own descriptor. While none is free, callers wait, within their connect timeout. Each
process closes its own copy of the listener.

rdma_cm lets only one process have a port. So that one, at first the parent, refers each RDMA caller to
a free port that the chosen process listens on, which costs a round trip. If it closes the listener or
dies, another takes over within a second, and callers meanwhile fall back to TCP. Callers that use
release 0.1.0 always do.

# RETURN VALUE

0, or a negative errno. The first three return *RDMAMSG_FELL_BACK* (1) if they succeed without RDMA
although nobody asked for TCP; *rdmamsg_reason*() then says why.

# ERRORS

Besides those of *rdmamsg*(7), and with the reason listing what each transport met:

*-ENXIO*
	The name does not resolve.

*-ECONNREFUSED*, *-EHOSTUNREACH*, *-ETIMEDOUT*
	Nobody listens, or nothing answers.

*-ENODEV*
	RDMA was insisted on, and no device leads there.

*-EADDRINUSE*
	The port is taken on either transport.

*-EPROTONOSUPPORT*
	The peer speaks another version of the protocol.

From *rdmamsg_close*(), any error means that delivery is not confirmed, and *-EPIPE* that the peer
closed without receiving everything.

# SEE ALSO

*rdmamsg*(7), *rdmamsg_send*(3), *rdmamsg_fd*(3)
