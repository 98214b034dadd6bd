rdmalab(1) "rdmascope"

# NAME

rdmalab - run a command where RDMA devices exist, without hardware

# SYNOPSIS

*rdmalab* [_OPTIONS_] [*--*] [_CMD_...]

*rdmalab* *--adapter* *mlx5*|*efa* [_OPTIONS_] [*--*] [_CMD_...]

# DESCRIPTION

*rdmalab* boots a throw-away QEMU guest, runs _CMD_ in it as root, and exits as
_CMD_ does. Without _CMD_ it runs your *$SHELL*. The guest has Debian's kernel
with all its modules, the host's files, and Soft-RoCE devices. It has no network
to the host or beyond. *rdmalab* needs no privileges and no RDMA hardware.

_CMD_ gets your arguments, environment, directory and umask unchanged, except that
the system's _bin_ and _sbin_ directories are added to a *PATH* that lacks them. No
shell comes between. Its standard input, output and error are those of
*rdmalab*, byte for byte. When both input and output are a terminal, it gets a
terminal of the same size. As with *ssh*(1), input is read ahead, so redirect it
from _/dev/null_ inside a *while read* loop.

SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2 are passed to _CMD_'s
process group. The third SIGINT or SIGTERM ends the guest, whatever _CMD_ does.
The guest also ends when _CMD_ exits, and never outlives *rdmalab*.

With *--adapter* it boots nothing, and becomes _CMD_ on the host, where the
unmodified rdma-core finds a software ConnectX or EFA. See *SOFTWARE ADAPTERS*.

# OPTIONS

*--kernel* _VERSION_|_IMAGE_
	Boot Debian's Linux *6.12* (the default) or *6.1*, or the kernel _IMAGE_.
	See *KERNELS*.

*--share* _DIR_
	Let the guest write to _DIR_. Either side sees the other's changes in it at
	once. May be given up to 16 times.

*--hosts* *1*|*2*
	With 2, boot two guests on a private link. See *TWO HOSTS*.

*--clock-offset* _SECONDS_
	Set the second guest's wall clock ahead of the first's, or behind if
	_SECONDS_ is negative.

*--accel* *auto*|*kvm*|*tcg*
	Use KVM, or emulation (*tcg*). By default *rdmalab* tries to boot a kernel
	with KVM, once per boot of the host, and emulates if that fails: inside a
	virtual machine _/dev/kvm_ often exists but does not work.

*--adapter* *mlx5*|*efa*
	Run natively on this software adapter. The options above then do not apply.

*--devices* _N_
	With *--adapter*, provide up to 8 devices of one port each, named from
	*mlx5_0* or *efa_0* on.

*--subnets* _N_
	With *--adapter mlx5*, give the devices in turn to _N_ subnets that cannot
	reach each other. Each subnet has the same LIDs, from 5 on.

*--roce*
	With *--adapter mlx5*, make the ports Ethernet instead of InfiniBand. Their
	interfaces are *lab0* and so on, at 198.18._SUBNET_.1 and up. GID indexes 0
	and 1 are link-local and 2 and 3 are IPv4, each for RoCE v1 and then v2.

*-h*, *--help*, *--version*
	Print the usage or the version.

# THE GUEST

It is named *lab* and has 2 CPUs, 3 GiB of memory and no limit on locked memory.
Besides root and the host's users it has the ordinary user *lab*. Anyone may use
the devices. Only the rxe and siw providers are listed in _/etc/libibverbs.d_, and
in emulation address randomisation is off: both make programs start faster.

[[ *Device*
:[ *Link*
:[ *GID index 1*
:[ *GID index 2*
|  rxe0
:  lab0
:  192.0.2.1
:  2001:db8::1
|  rxea
:  va
:  198.51.100.1
:  none
|  rxeb
:  vb
:  198.51.100.2
:  none

Packets within one device never reach its link. *va* and *vb* are a veth pair, so
traffic between *rxea* and *rxeb* can be captured, and disturbed with
*tc-netem*(8). An RDMA CM client must bind its source address to cross the pair.

## Files

The guest sees the files that you can read, at the same paths, except for the
host's _/dev_, _/proc_, _/run_ and _/sys_. Outside a share, what it writes stays
in its memory and is thrown away, and what it has read is cached. So if you
rebuild a program on the host while the guest runs, share the build directory.

Files in a share cannot be mapped shared and writable. Unless you are root, they
belong to you whoever created them; the user *lab* has your user ID for that reason.
The kernel then refuses to dump any other user's core there.

The guest is a convenience, not a sandbox for hostile code.

# TWO HOSTS

With *--hosts 2*, the guests *lab1* (192.0.2.1, 2001:db8::1) and *lab2*
(192.0.2.2, 2001:db8::2) each have one device, *rxe0*, on the Ethernet link
*lab0* that joins them. Both have the same shares. _CMD_ runs on *lab1*.

In either guest, *labsh* _HOST_ [_COMMAND_...] runs a shell command, or a shell,
on _HOST_, as root and with the caller's directory and environment. Like *ssh*(1) it
joins its words with spaces, and it can stand in for *ssh* under *mpirun*(1). It
uses TCP port 1022 on the link. When the command exits, its background jobs are
killed, unless they have started a session of their own.

# SOFTWARE ADAPTERS

_CMD_ runs as you, on your files, in new mount and network namespaces. It sees
the adapters in _/sys_ and _/dev/infiniband_, and has no network but loopback, to
which the host's name resolves. A preloaded library plays the kernel driver and
the device, so the real libmlx5 and libefa run, as does UCX, which drives the
queues itself. All processes under one *rdmalab* share its devices.

The models follow the drivers' source, and have not been compared with hardware.
They move data, check arguments, states, keys and access rights, and fail as an
adapter does. They say nothing about speed.

[[ *Adapter*
:[ *Has*
:[ *Lacks*
|  mlx5
:  RC, UC, UD, DC, SRQs, 64-bit atomics, windows, on-demand MRs, device memory, completion and asynchronous events; DEVX CQs, QPs, DCTs, RMPs and keys
:  XRC, raw packet QPs, WQs, flows, multicast, tag matching, masked atomics, compressed CQEs, resizing of CQs, indirect keys over several ranges
|  efa
:  SRD and UD; RDMA read and write
:  completion events, reordering

Neither has rdma_cm, MADs, netlink, counters, dma-buf or a limit on locked memory.
They differ from adapters in these ways too:

- Pages are not pinned. A request uses whatever is mapped at its address now.
- A request to a peer that is gone fails after half a second, whatever its timeout.
- A DEVX command fails with a real status and a made-up syndrome.
- A stopped process's requests wait for it. One that is stopped in the middle of
  a transfer holds up all others.
- A process must keep *LD_PRELOAD*, be dynamically linked, and be in the same PID
  namespace as its peers. It gets one more thread.

To take a port down, write *1: DOWN* to its file
_/sys/class/infiniband/mlx5\_0/ports/1/state_, and *4: ACTIVE* to bring it back.
Programs get the asynchronous event, and their requests time out meanwhile.

# KERNELS

The first run with a _VERSION_ downloads the newest kernel package of that series
from the host's apt sources, or else from the bookworm-security archive beside its
Debian mirror, and unpacks it into the cache. Nothing is installed, and the host's
package lists stay as they are.
Later runs need no network. To get a newer kernel, remove the version's directory
from the cache.

An _IMAGE_ is an x86-64 _vmlinuz_ or _bzImage_. Its modules are looked for in
_lib/modules/RELEASE_ under each directory above it, so
both _/boot/vmlinuz-RELEASE_ and a tree made with *make modules_install
INSTALL_MOD_PATH=.* work. It needs these built in or as modules: virtio_pci,
virtio_console, 9pnet_virtio, 9p, overlay, dummy, veth, rdma_rxe, rdma_ucm and
ib_umad; IPv6, devtmpfs and a serial console; and virtio_net for two hosts.

# EMULATION

Linux patches its own code when a probe, a tracepoint or a socket option is turned
on. QEMU (seen in 7.2 and 10.0) sometimes goes on running the breakpoint that
stood there during the patch. Linux 6.12 then panics with "Oops: int3", and 6.1
hangs.

So an emulated guest boots on one CPU, and loads a small module, *stale_int3*, that
repairs this and taints the kernel. The first emulated run with a _VERSION_ downloads
that kernel's headers, builds the module and keeps it in the cache. If that fails,
*rdmalab* says so, runs without it, and tries again the next time. An _IMAGE_ of
your own runs without it too. Most runs survive that.

QEMU 7.2 can also corrupt the flags in *cmpxchg16b*, which ends in "Oops: double fault".
An emulated kernel is told not to use that instruction; programs still have it.

# ENVIRONMENT

*RDMALAB_CACHE*
	The cache directory; by default _$XDG_CACHE_HOME/rdmalab_ or
	_~/.cache/rdmalab_. Runs at the same time may share it.

# EXIT STATUS

That of _CMD_, or 128 plus the number of the signal that killed it. Otherwise:

*2*
	Bad usage.

*125*
	The lab could not start, or the guest crashed.

*126*, *127*
	_CMD_ could not be run, or was not found.

# EXAMPLES

Capture a connection:

```
rdmalab --share . -- sh -c '
    tcpdump -U -i va -w - > rping.pcap &
    rping -s -a 198.51.100.2 -C 2 &
    sleep 5
    rping -c -I 198.51.100.1 -a 198.51.100.2 -C 2 -v
    sleep 2'
```

Run an MPI job on two hosts whose clocks disagree:

```
rdmalab --hosts 2 --clock-offset 30 -- mpirun --allow-run-as-root \\
    --mca plm_rsh_agent labsh --host lab1,lab2 date
```

Run UCX between two processes on a ConnectX:

```
rdmalab --adapter mlx5 -- sh -c '
    export UCX_TLS=rc_x
    ucx_perftest & sleep 1
    ucx_perftest 127.0.0.1 -t tag_bw -n 10000'
```

# REQUIREMENTS

*--adapter* needs Linux 5.14, Python 3.11 and ibverbs-providers, and unless you are
root, the right to create user namespaces.

A guest needs an x86-64 host with Python 3.11, and Debian's packages qemu-system-x86, busybox
or busybox-static, kmod and iproute2; for emulation also gcc, make and libelf1.
Programs need ibverbs-providers to see the devices.

# SEE ALSO

*ibvtrace*(1), *rdma*(8), *rxe*(7), *qemu-system*(1)
