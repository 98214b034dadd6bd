rdmadoctor(1) "rdmascope"

# NAME

rdmadoctor - check whether a host, a container or a cluster is fit for RDMA

# SYNOPSIS

*rdmadoctor* [*--json*] [*-p* _PID_] [*--no-loopback*]

*rdmadoctor compare* [*--json*] _FILE_...

_LAUNCHER_ *rdmadoctor mesh* [*--json*] [*--dir* _DIR_ | *--address* _HOST_[:_PORT_]] [*--wait* _SECONDS_] [*--rounds* _N_]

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
	Open no device, and send nothing. The ports' MTUs and their
	support for dma-buf then stay unknown.

*--json*
	Print JSON Lines. See *JSON*.

*-h*, *--help*, *-V*, *--version*
	Print the options, or the version.

# CHECKS

Each check is listed under the id of its finding, which *ibvtrace explain* describes. A port's fault is an error if a setting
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
	an address, it had a link earlier, the same port of similar adapters is active,
	or no port is. A spare port without a cable is no finding, nor is a
	virtual function that waits for a container. A driver that
	does not answer within 15 seconds counts as down.

*no-subnet-manager*, *pkey-missing*
	An InfiniBand port with a link is active and has a LID, and is a full member
	of the partition at the P_Key index in use.

*link-degraded*
	A port has a lower rate or MTU than at least half of the similar ports, or runs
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
	and a GPU redirects by ACS, which only root can read. An adapter with ATS may
	have both an IOMMU and ACS, and Arm's SMMU is no finding.

*loopback-failed*
	Two QPs on the port connect, and data arrives unchanged: an RDMA write, or
	on EFA an SRD send. On iWARP they connect through librdmacm.

*env-mismatch*, *rdma-unused*
	A setting names what the host cannot use, or turns RDMA off.

On a host with an active RoCE port, the first line also says whether SMC-R is ready
for *rdmarun*(1): its module is loaded, and the host has an enterprise ID. That is
never a finding, since nothing else needs it.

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

# THE MESH

*rdmadoctor mesh* tries each NIC of a host against each NIC of its peers. Start it
once on each host, with the job's environment:

```
mpirun --map-by ppr:1:node rdmadoctor mesh
srun --ntasks-per-node=1 rdmadoctor mesh
torchrun --nnodes 4 --rdzv-backend c10d --rdzv-endpoint node1 --no-python rdmadoctor mesh
RANK=0 WORLD_SIZE=2 rdmadoctor mesh --address node1     # and RANK=1 on the other host
```

Each host first checks itself, and its errors go into the report. It then uses the
ports, GID index, P_Key, MTU, service level and traffic class that the settings give
a job, or else every ready port with its best GID; at most 32 ports, and no iWARP. On each link,
each side in turn sends packets of growing size up to the MTU. One side then times the
round trip of a small write, and writes for 10 ms on one QP. That loads the link, so
a running job will notice, and it lowers the rate measured.

The lowest rank prints a matrix of rails (the NICs of one name), one of hosts if
there are 3 to 16, and the causes. Only that rank exits with 1, so that the launcher
does not end it before it has printed.

```
RAIL      mlx5_0:1    mlx5_1:1
mlx5_0:1  385G 2.9us  no-route
mlx5_1:1  no-route    3/6 bad
```

*no-route* means that the peer's address did not resolve, or is in another InfiniBand
subnet; *no-answer*, that no packet was acknowledged; *mtu*, that only small ones
were; *broke*, that the connection failed under load; and *no-qp*, that a QP could not
be created. Past 8 columns a cell has only Gb/s, and past 16 only *+* or *X*.

*addr-unreachable*, *mtu-black-hole*
	The finding names the smallest cause that explains the failures: all hosts,
	one host, a rail, one NIC, a pair of hosts, or single links. Rails that cannot
	cross are a warning, and only a note with *NCCL_CROSS_NIC=0*.

*link-degraded*
	A NIC's best link moves less than 60% of what is usual on its rail. This is
	judged only where the usual is at least half of the link's rate, which one
	QP's sends on EFA may not reach.

*host-missing*
	A rank did not arrive in time, or was silent for 30 seconds (or for *--wait*,
	if that is shorter). The others run without it. One that never arrived is
	named by its rank, and under *srun* by its host too.

These options are for *mesh*:

*--dir* _DIR_
	Meet in a private directory within _DIR_, which all hosts must share. It is
	removed afterwards. Without *MASTER_ADDR*, the default is the current directory.

*--address* _HOST_[:_PORT_]
	Meet by TCP at rank 0, which runs on _HOST_ and must arrive. The default is
	*MASTER_ADDR*, with the port after *MASTER_PORT*, or 29501. Rank 0 drops
	connections that name another run, but that is no authentication: on a
	network that you do not trust, use *--dir*.

*--wait* _SECONDS_
	How long a host may take to arrive. The default is 60.

*--rounds* _N_|*all*
	In a round the hosts form disjoint pairs, which all work at once. The default
	of 15 rounds covers every pair of up to 16 hosts. In a larger run each host
	meets 15 near and distant peers, so 1,000 hosts take as many rounds as 16; a
	fault between just two hosts may then be missed. *all* takes a round for each
	peer.

# JSON

Each line is an object with *event*, *time*, *host*, *pid* (that of *-p*) and *tid*.
What is not known is null. Later versions may add keys and events.

*header*
	*schema*, *version*

*host*
	*kernel*, *libibverbs*, *uid*, *container*, *memlock* (bytes, or
	"unlimited"), *gpus*, *peer_memory*, *smc* (_ready_, _no-roce_, _not-loaded_ or
	_no-enterprise-id_)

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

*mesh*
	*ranks*, *arrived*, *rounds*, *pairs*, *links*, *good*

*rails*
	A cell of the matrix: *from*, *to*, *links*, *good*, *gbps*, *round_trip_ns*

*link*
	*from* and *to* (each with *host*, *rank*, *port*, *address*), *result*,
	*largest_payload*, *gbps*, *round_trip_ns*. Past 20,000 links, only those
	that failed have a line.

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
trees written from the drivers' source. *mesh* has run under *mpirun*; for *srun* and
*torchrun* only their variables were set, 1,000 hosts were only simulated, and no
directory was on NFS. It does not read a switch's settings, PFC
or ECN.

# SEE ALSO

*ibvtrace*(1), *ibvtrace-rules*(7), *rdmatop*(1), *rdma*(8)
