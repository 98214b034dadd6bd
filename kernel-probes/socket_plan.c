// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "base/count.h"
#include "host.h"
#include "plans.h"

/* A process that exits closes all its connections at once, and each makes a record. */
#define RING_SIZE (4 << 20)

struct probes *probes_switch_sockets(bool require_rdma, struct buf *messages)
{
	static const struct feature features[] = {
		{ .module = "smc",
		  .hooks = { { "smc_accepted", "smc_accept" },
			     { "smc_connected", "smc_connect" },
			     { "smc_negotiated", "smc_connect_work" },
			     { "smc_sent", "smc_sendmsg" },
			     { "smc_received", "smc_recvmsg" } },
		  .is_essential = true },
		{ .hooks = { { "refuse_send", "security_socket_sendmsg" },
			     { "refuse_accept", "security_socket_accept" },
			     { "refuse_splice", "security_file_permission" },
			     { "refuse_shutdown", "security_socket_shutdown" } },
		  .is_essential = true },
		{ .hooks = { { "tcp_accepted", "inet_accept" },
			     { "tcp_connected", "inet_stream_connect" },
			     { "closing", "locks_remove_posix" },
			     { "ptrace_called", "__x64_sys_ptrace" },
			     { "choose_protocol", "update_socket_protocol" } },
		  .is_exact = true,
		  .is_essential = true },
	};
	struct probe_socket_settings settings = { own_pid_namespace(), getpid(), require_rdma };

	return probes_start(&(struct probe_plan){ IMAGE_SOCKETS, features, COUNT(features),
						  &settings, sizeof(settings), RING_SIZE },
			    messages);
}
