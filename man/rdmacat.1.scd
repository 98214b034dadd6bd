rdmacat(1) "rdmascope"

# NAME

rdmacat - netcat over RDMA

# SYNOPSIS

*rdmacat* [_options_] _host_ _port_

*rdmacat* [_options_] *-l* [_host_] _port_

*rdmacat* [_options_] [*-l*] _group_

# DESCRIPTION

*rdmacat* copies its standard input to a connection of *rdmamsg*(7), and the connection to its standard
output. It uses RDMA where both ends can, and TCP otherwise, and says which on standard error. If that
is a terminal which the data does not use, it shows progress there while in the foreground.

Each end exits when the other has written out all of its input, however slowly that came, and has no
more to say. It closes its standard output as soon as the other has finished. An input that is not in use
is given up:

- a listener's terminal, once the caller has finished;
- a caller's terminal, once the listener has sent something and finished;
- a pipe or socket that a listener got from *ssh*(1), *sudo*(8) or another program that keeps it open,
  if it is still silent 5 s after the caller has finished an upload. *rdmacat* then says so.
  *--recv-only* spares that wait. A pipeline's pipe, as in *cat | rdmacat -l*, is read to its end.

# SECURITY

Without a _host_, *-l* listens on every address of this host, IPv4 and IPv6. There is no authentication
and no encryption: the first to connect, from anywhere that can reach the port, gets the standard input
and writes the standard output. Give a _host_ to listen on one address, and use it only on a network
that you trust.

# OPTIONS

*-l*, *--listen*
	Wait for one connection, over RDMA or TCP. Port 0 picks a free one. See *SECURITY*.

*-s*, *--source* _address_
	The local address, which also chooses the device.

*-t*, *--transport* *rdma*|*tcp*
	Insist on this transport.

*-w*, *--timeout* _seconds_
	How long to try to connect, and how long the peer's host may be silent. The default is 10.

*-q*, *--quiet*
	Say only errors and fall-backs.

*--send-only*
	Exit when the input is delivered, and discard what the peer sends.

*--recv-only*
	Do not read the standard input.

*--size* _bytes_
	The most to send in one message: by default 256 KiB, or for datagrams the link's MTU.

*--spin* _microseconds_
	How long to poll before sleeping.

*-h*, *--help*; *-V*, *--version*
	Show the usage or the version.

## Datagrams

Each read of the input is one datagram, and may be lost. A sender exits at the end of its input. A
listener runs until it is interrupted, and sends its input to whoever spoke last, or to the group.

*-u*, *--datagrams*
	Use datagrams. A multicast address implies it, and needs no port.

*-c*, *--count* _n_
	Exit after receiving _n_ datagrams, and not before.

*--ipoib*
	The group is IPoIB's, not rdma_cm's. This needs InfiniBand.

*--qkey* _key_
	Use this Q_Key in the group.

## Benchmark

*--bench*
	Give it at both ends. For sizes from 64 bytes to 16 MiB, or only *--size*, the caller prints the
	mean latency (half a round trip) and the one-way bandwidth (in 10^6 bytes a second). Each test
	runs for half a second, or for *--count* messages.

# EXIT STATUS

0 if the other end wrote out everything, 1 after a failure, and 2 after bad usage. If one end fails or is killed,
the other does not take that for the end of the data.

# EXAMPLES

```
node2$ rdmacat -l 7471 | tar x
node1$ tar c results | rdmacat node2 7471

node2$ rdmacat -l --bench 7471
node1$ rdmacat --bench node2 7471

node2$ rdmacat -l 239.1.1.1
node1$ echo hello | rdmacat 239.1.1.1
```

# SEE ALSO

*rdmamsg*(7), *nc*(1), *mckey*(1)
