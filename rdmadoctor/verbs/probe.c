// SPDX-License-Identifier: MIT
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "iwarp.h"
#include "report.h"

/* Several packets of any MTU, and still within a memlock limit of 64 KiB. */
#define LOOPBACK_BYTES 12288
#define TRANSFER_TIME (5 * SECOND)

struct child {
	pid_t pid;
	int lifeline; /* a pipe that closes when the process ends */
};

void *allocate_shared(size_t count, size_t size)
{
	void *memory = mmap(NULL, count * size + 1, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		exit_with_errno(EXIT_TROUBLE, "cannot map memory");
	return memory;
}

/* The acknowledgement can overtake the adapter's write to memory. */
static bool data_arrives(const struct endpoint *endpoint, size_t length)
{
	for (int waited_ms = 0; waited_ms < 500; waited_ms++) {
		if (!memcmp(endpoint->inbox, endpoint->outbox, length))
			return true;
		usleep(1000);
	}
	return false;
}

static struct failure connect_pair(struct channel ends[2], struct endpoint *endpoint,
				   struct port_use use, struct ibv_context *context)
{
	struct failure failure = open_endpoint(endpoint, context, use, LOOPBACK_BYTES);

	for (int i = 0; i < 2 && !failure.error; i++)
		failure = open_channel(&ends[i], endpoint);
	for (int i = 0; i < 2 && !failure.error; i++)
		failure = connect_channel(&ends[i], &endpoint->address, ends[!i].qp->qp_num);
	return failure;
}

static enum loopback_result transfer(struct port_probe *probe, struct endpoint *endpoint,
				     struct channel ends[2])
{
	if (!probe->failure.error)
		probe->failure = start_transfer(ends, largest_transfer(ends));
	if (probe->failure.error)
		return LOOPBACK_CALL_FAILED;
	if (!finish_transfers(ends, clock_ns(CLOCK_MONOTONIC) + TRANSFER_TIME)) {
		probe->status = ends->status;
		return ends->status ? LOOPBACK_BAD_COMPLETION : LOOPBACK_NO_COMPLETION;
	}
	return data_arrives(endpoint, largest_transfer(ends)) ? LOOPBACK_PASSED : LOOPBACK_BAD_DATA;
}

static void probe_port(struct port_probe *probe, struct ibv_context *context)
{
	const struct host_port *port = probe->use.port;
	struct ibv_port_attr attr = { 0 };
	struct channel ends[2] = { 0 };
	struct endpoint endpoint = { 0 };

	if (verbs.query_port(context, port->number, &attr) == 0 && attr.active_mtu)
		probe->mtu = port->fabric == FABRIC_EFA ? attr.max_msg_sz : 128U << attr.active_mtu;
	if (!probe->use.gid)
		return;
	probe->result = LOOPBACK_STARTED;
	probe->failure = port->fabric == FABRIC_IWARP ?
				 connect_iwarp_pair(ends, &endpoint, probe->use, LOOPBACK_BYTES) :
				 connect_pair(ends, &endpoint, probe->use, context);
	probe->result = transfer(probe, &endpoint, ends);
	if (port->fabric == FABRIC_IWARP)
		return;
	close_channel(&ends[0]);
	close_channel(&ends[1]);
	close_endpoint(&endpoint);
}

/* As NCCL does: a driver that supports dma-buf objects to the descriptor, and not to the call. */
static enum support probe_dmabuf(struct ibv_context *context)
{
	if (!verbs.reg_dmabuf_mr)
		return SUPPORT_NO;

	struct ibv_pd *pd = verbs.alloc_pd(context);

	if (!pd)
		return SUPPORT_UNKNOWN;
	errno = 0;
	verbs.reg_dmabuf_mr(pd, 0, 0, 0, -1, 0);

	bool unsupported = errno == EOPNOTSUPP || errno == EPROTONOSUPPORT;

	verbs.dealloc_pd(pd);
	return unsupported ? SUPPORT_NO : SUPPORT_YES;
}

static void probe_device(struct device_probe *probe)
{
	struct ibv_context *context = verbs.open_device(probe->device);

	probe->opened = context;
	if (!context) {
		probe->open_error = errno ?: EIO;
		return;
	}
	for (size_t i = 0; i < probe->port_count; i++)
		probe_port(&probe->ports[i], context);
	if (probe->ask_for_dmabuf)
		probe->dmabuf = probe_dmabuf(context);
	verbs.close_device(context);
}

static struct child start_child(struct device_probe *probe)
{
	int ends[2];
	pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();

	if (pid < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot start a process");
	if (pid) {
		close(ends[1]);
		return (struct child){ pid, ends[0] };
	}

	/* A process that is stuck in the driver must not hold the caller's pipes open. */
	int nowhere = open("/dev/null", O_WRONLY);

	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	probe_device(probe);
	probe->finished = true;
	_exit(EXIT_SUCCESS);
}

static void wait_for_child(struct child child, struct device_probe *probe, uint64_t deadline)
{
	struct pollfd lifeline = { child.lifeline, POLLIN };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int status;

	if (poll(&lifeline, 1, now < deadline ? (deadline - now) / MILLISECOND : 0) != 1)
		kill(child.pid, SIGKILL);
	else if (waitpid(child.pid, &status, 0) > 0 && WIFSIGNALED(status))
		probe->signal = WTERMSIG(status);
	close(child.lifeline);
}

void run_probes(struct device_probe *probes, size_t count)
{
	struct child *children = allocate_array(count, sizeof(*children));

	for (size_t i = 0; i < count; i++) {
		if (probes[i].device)
			children[i] = start_child(&probes[i]);
	}

	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PROBE_SECONDS * SECOND;

	for (size_t i = 0; i < count; i++) {
		if (probes[i].device)
			wait_for_child(children[i], &probes[i], deadline);
	}
	free(children);
}
