rdmadoctor(1) "rdmascope"

# NAME

rdmadoctor - check whether a host, a container or a cluster is fit for RDMA

# SYNOPSIS

*rdmadoctor* [*--json*] [*-p* _PID_] [*--no-loopback*]

*rdmadoctor compare* [*--json*] _FILE_...

# DESCRIPTION

*rdmadoctor* checks what a job needs for RDMA, as the user who runs it and in the
container that it runs in. It needs no privilege and changes nothing. Run it with
the job's environment, where the job runs.

It prints a row for each port, the settings that concern RDMA, each finding with
its fix, what it could not check, and a verdict. Nothing else of the environment
is printed, so the screen can go into a bug report.

```
node7: Linux 6.8.0, libibverbs 1.14.50.0, uid 1000, memlock unlimited

PORT      DRIVER     FIRMWARE    LINK  STATE   RATE  MTU   NETDEV  GID  ADDRESS   LOOP
mlx5_0:1  mlx5_core  28.39.1002  RoCE  ACTIVE  400G  4096  rail0   3    10.0.0.7  ok

NCCL_IB_GID_INDEX=5

error[env-mismatch]: NCCL_IB_GID_INDEX=5 is an empty entry of the GID table on mlx5_0:1
  best on mlx5_0:1, index 3 (10.0.0.7, RoCE v2)
  fix: set NCCL_IB_GID_INDEX=3, or unset it so that NCCL chooses (as it does since 2.21)

Not fit for RDMA: 1 of 1 port ready; 1 error.
```

A column that is empty for every port is left out. *MTU* is the payload of an RDMA
packet. *GID* is the index to use: the first of an IPv4 address with RoCE v2, or
else of an IPv6 address, among those of this network namespace. *GPU* is the
nearest one, counted by PCI address, and its distance in the words of *nvidia-smi
topo -m*: *PIX*, *PXB*, *PHB*, *NODE* or *SYS*. *LOOP* is the result of a transfer
from the port to itself.

# OPTIONS

*-p*, *--pid* _PID_
	Judge a running process. See *A RUNNING PROCESS*.

*--no-loopback*
	Create nothing on any device, and send nothing. The ports' MTUs and their
	support for dma-buf then stay unknown.

*--json*
	Print JSON Lines. See *JSON*.

*-h*, *--help*, *-V*, *--version*
	Print the options, or the version.

# CHECKS

The ids are those of *ibvtrace-rules*(7). A port's fault is an error if a setting
names the port or no other port is ready, and only a note if the settings leave
the port out.

*no-device*
	The modules are loaded, the nodes in _/dev/infiniband_ open, and libibverbs
	loads. A container that has only some of the host's devices gets a note.

*provider-mismatch*
	libibverbs has a provider for each device, which accepts the ABI version
	of the kernel's driver and does not crash.

*memlock-limit*
	A limit on locked memory below 8 MiB is an error, and any other below three
	quarters of the host's memory a warning, unless CAP_IPC_LOCK lifts it.

*device-down*
	A port that is meant to be up is down: a setting names it, its interface has
	an address, it had a link earlier, the same port of like adapters is active,
	or no port is. A spare port without a cable is no finding. A driver that
	does not answer within 15 seconds is one.

*no-subnet-manager*, *pkey-missing*
	An InfiniBand port with a link is active and has a LID, and is a full member
	of the partition at the P_Key index in use.

*link-degraded*
	A port has a lower rate or MTU than half of the like ports or more, or runs
	on a single lane.

*port-errors*
	Counters of link errors rise during the run, which lasts at least 0.3
	seconds. Rising counters of lost packets get a note.

*addr-bad-gid*, *arp-flux*
	A RoCE port has a GID for an IP address of this network namespace. Ports on
	one IPv4 subnet have _arp_ignore_ or _arp_filter_ set.

*pcie-degraded*
	The PCIe link of an adapter, or of a switch above it, has trained to less
	than the device can do.

*gpu-direct*
	On a host with GPUs: a peer-memory module is loaded, or dma-buf works; no
	IOMMU translates the adapter's addresses; and no switch between an adapter
	and a GPU redirects by ACS, which only root can read. An adapter with ATS is
	meant to run with both, and so is one behind Arm's SMMU with the IOMMU.

*loopback-failed*
	Two QPs on the port connect, and data arrives unchanged: an RDMA write on
	InfiniBand and RoCE, an SRD send on EFA. iWARP ports are not tried.

*env-mismatch*, *rdma-unused*
	A setting names what the host cannot use, or turns RDMA off.

# SETTINGS

Each variable is read as its library reads it.

NCCL and RCCL
	*NCCL_IB_HCA* lists prefixes, whole names after *=*, and exclusions after
	*^*; a name such as mlx5_1 that also catches mlx5_10 gets a warning.
	*NCCL_IB_GID_INDEX* applies to RoCE only. Also *NCCL_IB_DISABLE*,
	*NCCL_NET*, *NCCL_IB_PKEY* and *NCCL_SOCKET_IFNAME*. What the environment
	does not set is taken from *NCCL_CONF_FILE* or _~/.nccl.conf_, and then from
	_/etc/nccl.conf_.

UCX
	*UCX_NET_DEVICES*, *UCX_TLS*, *UCX_IB_GID_INDEX* and *UCX_IB_PKEY*; also
	from the lines before any section of _ucx.conf_ in the working directory,
	*UCX_CONFIG_DIR*, the home directory and _/etc/ucx_.

NVSHMEM
	*NVSHMEM_HCA_LIST*, *NVSHMEM_HCA_PE_MAPPING*, *NVSHMEM_IB_GID_INDEX* and
	*NVSHMEM_REMOTE_TRANSPORT*.

libfabric
	*FI_PROVIDER*, *FI_VERBS_DEVICE_NAME*, *FI_VERBS_IFACE*, *FI_VERBS_GID_IDX*
	and *FI_EFA_IFACE*.

Mooncake
	*MC_TE_FILTERS* or else *MC_MS_FILTERS*, *MC_GID_INDEX*, *MC_IB_PORT*,
	*MC_PKEY_INDEX* and *MC_FORCE_TCP*.

# A RUNNING PROCESS

With *-p*, the settings, the limits, the user, the files and the network namespace
are those of the process, and the second line says which devices it has open. One
that has none open gets *rdma-unused*, which names any descendant that has. It
takes the process's own user, or root; so does entering a container's network.

The process is not stopped or touched. Its settings are those that it started
with: what it has set since, as with Python's _os.environ_, cannot be seen. A
container's libraries are looked for but never loaded, and the transfers use
*rdmadoctor*'s own.

# COMPARING HOSTS

*rdmadoctor compare* reads what *--json* printed on many hosts, and names those that
differ from the rest (*host-differs*) in their kernel, libibverbs, memlock limit,
GPUs, settings or set of ports, or in a port's driver, firmware, board, state,
rate, MTU, GID index or PCIe link. It repeats each host's errors, and takes an empty
file for a host that did not answer.

A _FILE_ may hold many hosts' lines in any mixture, each after a launcher's label.
*-* is standard input:

```
srun --ntasks-per-node=1 rdmadoctor --json | rdmadoctor compare -
pdsh -w 'node[1-64]' rdmadoctor --json | rdmadoctor compare -
```

# JSON

Each line is an object with *event*, *time*, *host*, *pid* (that of *-p*) and *tid*.
What is not known is null. Later versions may add keys and events.

*header*
	*schema*, *version*

*host*
	*kernel*, *libibverbs*, *uid*, *container*, *memlock* (bytes, or
	"unlimited"), *gpus*, *peer_memory*

*process*
	*comm*, *devices*, *uses_rdma*

*port*
	*device*, *port*, *driver*, *driver_version*, *firmware*, *board*, *link*,
	*state*, *rate_gbps*, *mtu*, *netdev*, *netdev_mtu*, *lid*, *gid_index*,
	*gids* (each with *index*, *address*, *roce_version*, *netdev*, *usable*),
	*pci*, *pcie_width*, *pcie_gts*, *numa_node*, *gpu*, *gpu_distance*, *ready*,
	*loopback*

*setting*
	*name*, *value*, *file*

*finding*
	The keys of *ibvtrace*(1): *rule*, *severity*, *message*, *details*, *fix*
	and others. The text shows findings that say the same of several ports as
	one; here each has its line.

*unchecked*
	*what*, *why*

# EXIT STATUS

0 if no error was found, even with warnings; 1 if one was; 2 if *rdmadoctor* could not
do its work. So it can serve as a Slurm prolog or a Kubernetes probe as it is.

# LIMITS

*rdmadoctor* has not run on RDMA hardware or beside a GPU. It is tested on Soft-RoCE,
on software models of ConnectX and EFA beneath the real libibverbs, and on sysfs
trees written from the drivers' source. It does not read a switch's settings, PFC
or ECN.

# SEE ALSO

*ibvtrace*(1), *ibvtrace-rules*(7), *rdmatop*(1), *rdma*(8)
