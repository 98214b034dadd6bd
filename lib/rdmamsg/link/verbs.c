// SPDX-License-Identifier: MIT
#include "link/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/poll_fd.h"

/*
 * Linux can miss an ARP reply that comes very quickly, and then notices it only at the timeout. So
 * that is kept short, and the question is repeated until its asker gives up.
 */
#define RESOLVE_TIMEOUT_MS 250

static int make_nonblocking(int fd)
{
	return fcntl(fd, F_SETFL, O_NONBLOCK) ? fail_errno("set up a descriptor") : 0;
}

int cm_open(struct rdma_event_channel **channel, struct task *task)
{
	*channel = rdma_create_event_channel();
	if (!*channel && (errno == ENODEV || errno == ENOENT || errno == ENOSYS))
		return fail(ENODEV, "this host has no RDMA device, or no rdma_ucm module");
	if (!*channel)
		return fail_errno("open /dev/infiniband/rdma_cm");
	contexts_hold();

	int err = make_nonblocking((*channel)->fd);

	if (!err && task)
		err = engine_watch(task, (*channel)->fd, EPOLLIN);
	return err;
}

void cm_close(struct rdma_event_channel *channel)
{
	if (!channel)
		return;
	engine_unwatch(channel->fd);
	rdma_destroy_event_channel(channel);
	contexts_release();
}

static bool resolves_again(const struct cm_event *event)
{
	union address destination;

	if (event->type != RDMA_CM_EVENT_ADDR_ERROR || event->status != -ETIMEDOUT)
		return false;
	address_copy(&destination, rdma_get_peer_addr(event->id));
	return cm_resolve(event->id, NULL, &destination) == 0;
}

int cm_next(struct rdma_event_channel *channel, struct cm_event *event)
{
	struct rdma_cm_event *original;

	if (!is_readable(channel->fd))
		return 0;
	if (rdma_get_cm_event(channel, &original))
		return errno == EAGAIN ? 0 : fail_errno("read a connection event");

	const struct rdma_conn_param *conn = &original->param.conn;

	*event = (struct cm_event){ original->event, original->status, original->id };
	if (original->id->qp_type == IBV_QPT_UD) {
		event->ud = original->param.ud;
	} else {
		event->conn = *conn;
		if (conn->private_data)
			memcpy(event->private_data, conn->private_data,
			       MIN(conn->private_data_len, sizeof(event->private_data)));
	}
	rdma_ack_cm_event(original);
	return resolves_again(event) ? 0 : 1;
}

int cm_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
		 enum rdma_port_space space)
{
	return rdma_create_id(channel, id, NULL, space) ? fail_errno("create an rdma_cm id") : 0;
}

/* rdma_cm takes a loopback address to mean any device: a listener would be open to the fabric. */
static int refuse_loopback(void)
{
	return fail(EADDRNOTAVAIL, "a loopback address has no RDMA device");
}

int cm_bind(struct rdma_cm_id *id, const union address *address)
{
	union address copy = *address;

	if (address_is_loopback(address))
		return refuse_loopback();
	if (rdma_bind_addr(id, &copy.any) == 0)
		return 0;
	if (errno == ENODEV)
		return fail(ENODEV, "the local address has no RDMA device");
	return fail_errno("bind to the local address");
}

int cm_check_device(const struct rdma_cm_id *id)
{
	if (id->verbs && id->verbs->device->transport_type != IBV_TRANSPORT_IB)
		return fail(EPROTONOSUPPORT, "%s is neither InfiniBand nor RoCE",
			    id->verbs->device->name);
	return 0;
}

int cm_resolve(struct rdma_cm_id *id, const union address *source, const union address *destination)
{
	union address from = source ? *source : (union address){};
	union address to = *destination;

	if (address_is_loopback(&to) || address_is_wildcard(&to))
		return refuse_loopback();
	if (rdma_resolve_addr(id, source ? &from.any : NULL, &to.any, RESOLVE_TIMEOUT_MS) == 0)
		return 0;
	if (errno == ENODEV)
		return fail(ENODEV, "the source address has no RDMA device");
	return fail_errno("resolve the address");
}

int cm_resolve_route(struct rdma_cm_id *id, uint64_t timeout)
{
	int timeout_ms = (int)MIN(timeout / MILLISECOND, INT_MAX);

	return rdma_resolve_route(id, timeout_ms) ? fail_errno("resolve a route") : 0;
}

int cm_failure(const struct cm_event *event)
{
	int code = event->status < 0 ? -event->status : ECONNABORTED;

	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (code == ENODEV)
			return fail(ENODEV, "no RDMA device leads to that address");
		fail_code(code, "resolve the address");
		return -EHOSTUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		fail_code(code, "resolve a route");
		return -EHOSTUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* A positive status is a datagram look-up's answer. */
		if (event->status > 0)
			return fail(ECONNREFUSED, "nobody listens on that port");
		return fail(EHOSTUNREACH, "the host does not answer");
	case RDMA_CM_EVENT_MULTICAST_ERROR:
		return fail_code(code, "join the group");
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return fail(ENODEV, "the RDMA device was removed");
	default:
		return fail(code, "%s with status %d", rdma_event_str(event->type), event->status);
	}
}

int completions_open(struct completions *completions, struct ibv_context *device, int depth,
		     struct task *task)
{
	completions->channel = ibv_create_comp_channel(device);
	if (!completions->channel)
		return fail_errno("create a completion channel");
	completions->cq = ibv_create_cq(device, depth, NULL, completions->channel, 0);
	if (!completions->cq)
		return fail_errno("create a completion queue");

	int err = make_nonblocking(completions->channel->fd);

	return err || !task ? err : engine_watch(task, completions->channel->fd, EPOLLIN);
}

int completions_arm(struct completions *completions, enum arming wanted)
{
	if (!completions->cq || completions->armed >= wanted)
		return 0;

	int code = ibv_req_notify_cq(completions->cq, wanted == ARMED_SOLICITED);

	completions->armed = wanted;
	return code ? fail_code(code, "arm the completion queue") : 1;
}

void completions_service(struct completions *completions, bool has_shown)
{
	struct ibv_cq *cq;
	void *context;

	if (!completions->cq || !(has_shown || is_readable(completions->channel->fd)))
		return;
	if (ibv_get_cq_event(completions->channel, &cq, &context) == 0)
		ibv_ack_cq_events(cq, 1);
	completions->armed = ARMED_NONE;
}

void completions_close(struct completions *completions)
{
	if (completions->cq)
		ibv_destroy_cq(completions->cq);
	if (completions->channel) {
		engine_unwatch(completions->channel->fd);
		ibv_destroy_comp_channel(completions->channel);
	}
	*completions = (struct completions){};
}

int register_memory(struct ibv_mr **mr, struct ibv_pd *pd, void *memory, size_t size,
		    unsigned int access)
{
	struct rlimit limit;

	*mr = ibv_reg_mr(pd, memory, size, access);
	if (*mr)
		return 0;

	int code = errno;

	if ((code == ENOMEM || code == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	    limit.rlim_cur != RLIM_INFINITY)
		return fail(ENOMEM, "cannot pin %zu more bytes; the limit (ulimit -l) is %ju KiB",
			    size, (uintmax_t)limit.rlim_cur >> 10);
	return fail_code(code, "register memory");
}

int buffers_open(struct ibv_mr **mr, struct ibv_pd *pd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return fail_errno("allocate buffers");

	/*
	 * A child has no use for them, and older kernels would let fork() part them from the
	 * device.
	 */
	madvise(memory, size, MADV_DONTFORK);

	int err = register_memory(mr, pd, memory, size, IBV_ACCESS_LOCAL_WRITE);

	if (err)
		munmap(memory, size);
	return err;
}

void buffers_close(struct ibv_mr *mr)
{
	if (!mr)
		return;

	void *memory = mr->addr;
	size_t size = mr->length;

	ibv_dereg_mr(mr);
	munmap(memory, size);
}
