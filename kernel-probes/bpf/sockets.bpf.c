// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Gives the threads that rdmarun's supervisor traces SMC sockets in place of TCP ones, and stops
 * a thread for the supervisor wherever SMC would lose data. See docs/architecture.md.
 */
#include "kernel-probes/sockets.h"
#include "common.h"
#include "smc.h"

#define MAX_EPOLL_SETS 4

#define containing(pointer, type, member) \
	((const type *)((const char *)(pointer)-bpf_core_field_offset(((type *)0)->member)))

const volatile struct probe_socket_settings settings SEC(".rodata.settings") = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROBE_MAX_CONNECTIONS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, struct probe_connection);
} connections SEC(".maps");

/* The ids of sockets that the program has shut down, and SMC has not. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, __u8);
} shut SEC(".maps");

/* The hooks that run at every read and send on the host start with this, which costs least. */
static __always_inline bool is_traced(void)
{
	return bpf_get_current_task_btf()->group_leader->ptrace;
}

static __always_inline bool is_supervisor(const struct task_struct *task)
{
	return number_in(task, settings.pid_namespace) == settings.supervisor;
}

static __noinline bool is_supervised(const struct task_struct *task)
{
	return BPF_CORE_READ(task, ptrace) && is_supervisor(BPF_CORE_READ(task, parent));
}

/* The workers of io_uring are never traced, but they act for a process that is. */
static __always_inline bool is_of_command(void)
{
	const struct task_struct *task = current_task();

	return is_supervised(task) || is_supervised(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u64 id_of(const struct file *file)
{
	return (__u64)file >> 6 << 32 | (__u32)BPF_CORE_READ(file, f_inode, i_ino);
}

static __always_inline struct probe_connection *connection_of(const struct file *file)
{
	return bpf_map_lookup_elem(&connections, &(__u64){ id_of(file) });
}

static __always_inline const struct smc_sock *smc_of(const struct socket *socket)
{
	return (const struct smc_sock *)BPF_CORE_READ(socket, sk);
}

static __always_inline bool has_unsent_data(const struct smc_sock *smc)
{
	return BPF_CORE_READ(smc, conn.tx_curs_prep.count) !=
		       BPF_CORE_READ(smc, conn.tx_curs_sent.count) ||
	       BPF_CORE_READ(smc, conn.tx_curs_prep.wrap) !=
		       BPF_CORE_READ(smc, conn.tx_curs_sent.wrap);
}

static __always_inline __u64 references_to(const void *file)
{
	const struct file___counted *older = file;
	const struct file___with_ref *newer = file;

	return bpf_core_field_exists(newer->f_ref) ?
		       BPF_CORE_READ(newer, f_ref.refcnt.counter) + 1 :
		       BPF_CORE_READ(older, f_count.counter);
}

/*
 * Any signal stops a traced thread, and the supervisor discards this one. Should the supervisor
 * die first, a SIGCHLD does no harm; but only SIGSTOP cannot be blocked.
 */
static __always_inline bool stop_thread(const struct task_struct *task)
{
	bool is_blocked = BPF_CORE_READ(task, blocked.sig[0]) & 1UL << (SIGCHLD - 1);

	return is_supervised(task) && !bpf_send_signal_thread(is_blocked ? SIGSTOP : SIGCHLD);
}

/* Returns whether the thread will stop. The stop wakes the supervisor, so the ring need not. */
static __noinline bool publish(__u32 kind, const struct file *file, bool wants_stop)
{
	struct probe_socket_event *event = reserve(sizeof(*event));
	const struct task_struct *task = current_task();

	if (!event)
		return false;

	bool will_stop = wants_stop && stop_thread(task);

	/* The descriptor and this call each have a reference; so has the supervisor, to a
	 * connection. */
	bool is_shared = references_to(file) > (kind == CALL_STOP_LISTENING ? 2 : 3);

	*event = (struct probe_socket_event){ id_of(file), kind,
					      number_in(task, settings.pid_namespace), will_stop,
					      is_shared };
	bpf_ringbuf_submit(event, will_stop ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
	return will_stop;
}

/* Go's listeners ask for MPTCP by default, since Go 1.24. */
SEC("fmod_ret")
int BPF_PROG(choose_protocol, int family, int type, int protocol)
{
	const struct task_struct___x86 *task = (const void *)current_task();

	if ((family != AF_INET && family != AF_INET6) || (type & SOCK_TYPE_MASK) != SOCK_STREAM ||
	    (protocol != 0 && protocol != IPPROTO_TCP && protocol != IPPROTO_MPTCP))
		return 0;
	/* The supervisor does not know the registers of 32-bit programs. */
	if (BPF_CORE_READ(task, thread_info.status) & TS_COMPAT)
		return 0;
	return is_supervised(current_task()) ? IPPROTO_SMC : 0;
}

/* Returns NULL if the connection is known already, or the map is full. */
static __noinline struct probe_connection *add_connection(const struct file *file,
							  const struct sock *tcp, bool is_accepted)
{
	struct probe_connection fresh = { 0 };
	__u32 *peer = fresh.peer, mapped = bpf_htonl(0xffff), own[4] = { 0, 0, mapped };

	if (connection_of(file))
		return NULL;
	fresh.is_accepted = is_accepted;
	fresh.peer_port = BPF_CORE_READ(tcp, __sk_common.skc_dport);
	if (BPF_CORE_READ(tcp, __sk_common.skc_family) == AF_INET6) {
		BPF_CORE_READ_INTO(&fresh.peer, tcp, __sk_common.skc_v6_daddr.in6_u.u6_addr32);
		BPF_CORE_READ_INTO(&own, tcp, __sk_common.skc_v6_rcv_saddr.in6_u.u6_addr32);
	} else {
		peer[2] = mapped;
		peer[3] = BPF_CORE_READ(tcp, __sk_common.skc_daddr);
		own[3] = BPF_CORE_READ(tcp, __sk_common.skc_rcv_saddr);
	}
	fresh.is_local =
		!((peer[0] ^ own[0]) | (peer[1] ^ own[1]) | (peer[2] ^ own[2]) |
		  (peer[3] ^ own[3])) ||
		(!peer[0] && !peer[1] && peer[2] == mapped && bpf_ntohl(peer[3]) >> 24 == 127);
	if (bpf_map_update_elem(&connections, &(__u64){ id_of(file) }, &fresh, BPF_NOEXIST))
		count_loss();
	return connection_of(file);
}

/* The transport is written last, since the supervisor may be reading. */
static __noinline void settle(struct probe_connection *connection, const struct smc_sock *smc)
{
	const struct smc_link *link = BPF_CORE_READ(smc, conn.lnk);
	__u8 state = BPF_CORE_READ(smc, sk.__sk_common.skc_state);
	__u32 transport = link ? TRANSPORT_RDMA : TRANSPORT_MEMORY;

	/* A handshake that fails leaves the state as it was. */
	if (state == SMC_INIT && !BPF_CORE_READ(smc, sk.sk_err))
		return;
	if (state == SMC_INIT || state == SMC_CLOSED) {
		transport = TRANSPORT_FAILED;
	} else if (BPF_CORE_READ(smc, use_fallback)) {
		transport = TRANSPORT_FELL_BACK;
		connection->reason = BPF_CORE_READ(smc, fallback_rsn);
		connection->peer_reason = BPF_CORE_READ(smc, peer_diagnosis);
	} else if (link) {
		BPF_CORE_READ_STR_INTO(&connection->device, link, ibname);
	}
	asm volatile("" ::: "memory");
	connection->transport = transport;
}

/* A connection that is on TCP needs nothing more, unless it is to be refused. */
static __always_inline void announce(const struct probe_connection *connection,
				     const struct file *file)
{
	publish(SOCKET_OPENED, file,
		connection->transport < TRANSPORT_FELL_BACK ||
			(settings.require_rdma && !connection->is_local));
}

static __noinline void open_smc(const struct socket *socket, bool is_accepted)
{
	const struct file *file = BPF_CORE_READ(socket, file);
	const struct smc_sock *smc = smc_of(socket);

	if (!file || !is_of_command())
		return;

	struct probe_connection *connection =
		add_connection(file, BPF_CORE_READ(smc, clcsock, sk), is_accepted);

	if (connection) {
		settle(connection, smc);
		announce(connection, file);
	}
}

/* The TCP socket inside an SMC socket has no file at this point. */
static __noinline void open_tcp(const struct socket *socket, bool is_accepted)
{
	const struct file *file = BPF_CORE_READ(socket, file);
	const struct sock *tcp = BPF_CORE_READ(socket, sk);

	if (!file || !is_of_command() || !BPF_CORE_READ(tcp, __sk_common.skc_dport))
		return;

	struct probe_connection *connection = add_connection(file, tcp, is_accepted);

	if (connection) {
		connection->transport = TRANSPORT_NOT_SWITCHED;
		announce(connection, file);
	}
}

SEC("fexit")
int BPF_PROG(smc_accepted)
{
	if (!error_of(ctx))
		open_smc(argument(ctx, 1), true);
	return 0;
}

SEC("fexit")
int BPF_PROG(smc_connected)
{
	if (!error_of(ctx) || error_of(ctx) == EINPROGRESS)
		open_smc(argument(ctx, 0), false);
	return 0;
}

/* This worker may end before connect() returns, which then finds the outcome itself. */
SEC("fexit")
int BPF_PROG(smc_negotiated)
{
	const struct smc_sock *smc = containing(argument(ctx, 0), struct smc_sock, connect_work);
	const struct file *file = BPF_CORE_READ(smc, sk.sk_socket, file);
	struct probe_connection *connection = connection_of(file);

	if (connection) {
		settle(connection, smc);
		if (connection->transport == TRANSPORT_CONNECTING)
			connection->transport = TRANSPORT_FAILED;
		publish(SOCKET_SETTLED, file, false);
	}
	return 0;
}

SEC("fexit")
int BPF_PROG(tcp_accepted)
{
	if (!error_of(ctx))
		open_tcp(argument(ctx, 1), true);
	return 0;
}

/* A second non-blocking connect() only asks how the first has ended. */
SEC("fexit")
int BPF_PROG(tcp_connected)
{
	bool waits = !((__u64)argument(ctx, 3) & O_NONBLOCK);

	if (error_of(ctx) == (waits ? 0 : EINPROGRESS))
		open_tcp(argument(ctx, 0), false);
	return 0;
}

/* While it connects, TCP makes a transfer wait, where SMC fails it. */
static __noinline void check_early_transfer(const struct socket *socket, __u32 flags)
{
	const struct file *file = BPF_CORE_READ(socket, file);
	const struct probe_connection *connection = connection_of(file);

	if (connection && connection->transport != TRANSPORT_FAILED &&
	    BPF_CORE_READ(smc_of(socket), sk.__sk_common.skc_state) != SMC_CLOSED)
		publish(flags & MSG_DONTWAIT ? CALL_WOULD_BLOCK : CALL_MUST_WAIT, file, true);
}

SEC("fexit")
int BPF_PROG(smc_received)
{
	if ((int)result_of(ctx) == -ENOTCONN)
		check_early_transfer(argument(ctx, 0), (__u64)argument(ctx, 3));
	return 0;
}

/* TCP sends corked data after 200 ms, or when sendfile() reaches the file's end. SMC does not. */
static __noinline void check_cork(const struct socket *socket, __u32 flags)
{
	const struct smc_sock *smc = smc_of(socket);
	const struct tcp_sock *tcp = (const void *)BPF_CORE_READ(smc, clcsock, sk);

	if (!(flags & MSG_MORE) && !(BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_CORK))
		return;

	const struct file *file = BPF_CORE_READ(socket, file);
	struct probe_connection *connection = connection_of(file);

	if (connection && !connection->needs_push) {
		connection->needs_push = true;
		publish(SOCKET_CORKED, file, false);
	}
}

SEC("fexit")
int BPF_PROG(smc_sent)
{
	const struct socket *socket = argument(ctx, 0);
	const struct msghdr *message = argument(ctx, 1);
	__u32 flags = BPF_CORE_READ(message, msg_flags);
	int sent = result_of(ctx);

	if (sent == -ENOTCONN)
		check_early_transfer(socket, flags);
	if (sent <= 0)
		return 0;
	check_cork(socket, flags);
	/* sendfile() and splice() go on by themselves after a short send. */
	if (sent == (long)argument(ctx, 2) || flags & MSG_SPLICE_PAGES)
		return 0;

	const struct file *file = BPF_CORE_READ(socket, file);
	struct probe_connection *connection = connection_of(file);

	if (!(flags & MSG_DONTWAIT)) {
		if (is_supervised(current_task()))
			publish(CALL_SENT_SHORT, file, true);
	} else if (connection && !connection->needs_wakeup && BPF_CORE_READ(file, f_ep)) {
		connection->needs_wakeup = true;
		publish(SOCKET_FILLED, file, false);
	}
	return 0;
}

static __always_inline bool is_shut(const struct socket *socket)
{
	return bpf_map_lookup_elem(&shut, &(__u64){ id_of(BPF_CORE_READ(socket, file)) });
}

/* With --require, the program may send before the supervisor has heard of a fall-back. */
SEC("fmod_ret")
int BPF_PROG(refuse_send)
{
	if (!is_traced())
		return 0;

	const struct socket *socket = argument(ctx, 0);

	if (is_shut(socket))
		return -EPIPE;
	if (!settings.require_rdma || BPF_CORE_READ(socket, sk, sk_protocol) != IPPROTO_TCP)
		return 0;

	const struct probe_connection *connection = connection_of(BPF_CORE_READ(socket, file));

	return connection && !connection->is_local ? -ECONNREFUSED : 0;
}

SEC("fmod_ret")
int BPF_PROG(refuse_accept)
{
	return is_traced() && is_shut(argument(ctx, 0)) ? -EINVAL : 0;
}

/* The program can use a connection a moment before the worker that made it has returned. */
static __noinline bool uses_smc(const struct file *file)
{
	struct probe_connection *connection = connection_of(file);
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	if (!connection)
		return false;
	if (connection->transport == TRANSPORT_CONNECTING &&
	    BPF_CORE_READ(socket, sk, sk_protocol) != IPPROTO_TCP)
		settle(connection, smc_of(socket));
	return connection->transport == TRANSPORT_RDMA || connection->transport == TRANSPORT_MEMORY;
}

/* splice() asks for this permission before it reads, and no other hook can refuse it. */
SEC("fmod_ret")
int BPF_PROG(refuse_splice)
{
	if (!is_traced() || (int)(long)argument(ctx, 1) != MAY_READ)
		return 0;

	const struct pt_regs *registers =
		(const void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	if (BPF_CORE_READ(registers, orig_ax) != SYS_SPLICE || !uses_smc(argument(ctx, 0)))
		return 0;
	publish(CALL_SPLICE, argument(ctx, 0), true);
	return -EINVAL;
}

SEC("fmod_ret")
int BPF_PROG(refuse_shutdown)
{
	const struct socket *socket = argument(ctx, 0);
	const struct file *file = BPF_CORE_READ(socket, file);
	__u32 how = (long)argument(ctx, 1);

	if (!is_supervised(current_task()) || how > SHUT_RDWR)
		return 0;

	bool is_listener = BPF_CORE_READ(socket, sk, sk_protocol) == IPPROTO_SMC &&
			   BPF_CORE_READ(socket, sk, __sk_common.skc_state) == SMC_LISTEN;

	if (is_listener ? how == SHUT_WR :
			  !uses_smc(file) || (how != SHUT_RD && !has_unsent_data(smc_of(socket))))
		return 0;
	if (!publish(is_listener ? CALL_STOP_LISTENING : CALL_SHUTDOWN, file, true))
		return 0;
	if (is_listener || how != SHUT_RD)
		bpf_map_update_elem(&shut, &(__u64){ id_of(file) }, &(__u8){ true }, BPF_ANY);
	return -ENOBUFS;
}

struct search {
	struct file *const *files;
	const struct file *wanted;
	int found;
};

static long compare_descriptor(__u32 fd, struct search *search)
{
	const struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), search->files + fd);
	if (file == search->wanted)
		search->found = fd;
	return file == search->wanted;
}

static __always_inline void publish_epoll_sets(const struct file *file)
{
	const struct task_struct *task = current_task();
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct hlist_node *node = BPF_CORE_READ(file, f_ep, first);

	for (int i = 0; i < MAX_EPOLL_SETS && node; i++, node = BPF_CORE_READ(node, next)) {
		const struct epitem *item = containing(node, struct epitem, fllink);
		struct search search = { BPF_CORE_READ(table, fd), BPF_CORE_READ(item, ep, file),
					 -1 };

		bpf_loop(BPF_CORE_READ(table, max_fds), compare_descriptor, &search, 0);

		struct probe_socket_event *event = reserve(sizeof(*event));

		if (!event)
			return;
		*event = (struct probe_socket_event){ id_of(file), SOCKET_IN_EPOLL,
						      number_in(task, settings.pid_namespace),
						      .epoll = search.found,
						      .key = BPF_CORE_READ(item, ffd.fd) };
		bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
	}
}

/* Every way of closing a descriptor comes here: also dup2(), close_range(), exec and exit. */
SEC("fentry")
int BPF_PROG(closing)
{
	const struct file *file = argument(ctx, 0);
	struct probe_connection *connection = connection_of(file);

	if (!connection)
		return 0;
	if (is_supervisor(current_task())) {
		connection->references = references_to(file);
		return 0;
	}

	/* The socket must have left its epoll sets by the time that close() returns. */
	bool is_in_epoll = BPF_CORE_READ(file, f_ep);

	if (uses_smc(file) && is_in_epoll &&
	    has_unsent_data(smc_of(BPF_CORE_READ(file, private_data))))
		publish_epoll_sets(file);
	publish(SOCKET_CLOSED, file, is_in_epoll);
	return 0;
}

/* A debugger in another PID namespace names its target by a number that means nothing here. */
SEC("fexit")
int BPF_PROG(ptrace_called)
{
	const struct task_struct *task = current_task();

	if ((long)result_of(ctx) == -EPERM && is_supervised(task) &&
	    BPF_CORE_READ(task, thread_pid, level) ==
		    BPF_CORE_READ(task, parent, thread_pid, level))
		publish(CALL_PTRACE, NULL, true);
	return 0;
}
