// SPDX-License-Identifier: MIT
/*
 * Preloaded, this stands in for libibverbs with one adapter, "standin0", whose sniffer receives the
 * frames of a capture file. It refuses what mlx4 and mlx5 refuse, and aborts on misuse.
 *
 * STANDIN_FILE	   the frames; they arrive in bursts, each when the CQ is armed
 * STANDIN_BURST   how many at once; those that find no buffer are dropped
 * STANDIN_CLOCK   "wall" (mlx5), "ticks" (mlx4), or unset for no timestamps
 * STANDIN_LINK	   "ib" for an InfiniBand port
 * STANDIN_REFUSE  an errno for creating the QP
 * STANDIN_MEMLOCK the most bytes that can be registered
 */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "capfile/reader.h"

#undef ibv_query_port
#undef ibv_reg_mr

#define MAX_DEPTH 8192
#define KILOHERTZ 250000
#define TICK_MASK 0xffffffffffffULL
/* The count wraps among the first frames, which are a microsecond apart. */
#define FIRST_TICK (TICK_MASK - 600)
#define TICKS_PER_FRAME 250

static struct ibv_device device = { .name = "standin0" };
static struct verbs_context verbs;
static struct ibv_comp_channel channel;
static struct ibv_cq_ex cq;
static struct ibv_qp qp;
static struct ibv_pd pd;
static struct ibv_mr mr;
static struct ibv_flow flow;
static struct capfile_reader *wire;

/* Receives are posted, filled and polled in order, so one ring holds them all. */
static struct receive {
	uint64_t wr_id;
	struct ibv_sge buffer;
	uint32_t length;
	uint64_t number;
} ring[MAX_DEPTH], *current;
static uint64_t posted, filled, polled, depth;
static bool sniffing;

static long setting(const char *name, long fallback)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 0) : fallback;
}

static bool is_set(const char *name, const char *value)
{
	const char *text = getenv(name);

	return text && !strcmp(text, value);
}

static void *refuse(int err)
{
	errno = err;
	return NULL;
}

static bool receive_burst(void)
{
	uint64_t before = filled;
	struct frame frame;

	for (long left = setting("STANDIN_BURST", 100); left && capfile_read(wire, &frame);
	     left--) {
		struct receive *receive = &ring[filled % MAX_DEPTH];

		if (filled == posted)
			continue;
		assert(frame.captured <= receive->buffer.length);
		memcpy((void *)(uintptr_t)receive->buffer.addr, frame.data, frame.captured);
		receive->length = frame.captured;
		receive->number = frame.number;
		filled++;
	}
	return filled > before;
}

static int req_notify_cq(struct ibv_cq *queue, int solicited_only)
{
	if (sniffing && receive_burst())
		eventfd_write(channel.fd, 1);
	return 0;
}

static int post_recv(struct ibv_qp *queue, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	for (; wr; wr = wr->next) {
		assert(qp.state != IBV_QPS_RESET && posted - polled < depth && wr->num_sge == 1);
		assert(wr->sg_list->lkey == mr.lkey && wr->sg_list->addr >= (uintptr_t)mr.addr);
		assert(wr->sg_list->addr + wr->sg_list->length <= (uintptr_t)mr.addr + mr.length);
		ring[posted++ % MAX_DEPTH] = (struct receive){ wr->wr_id, *wr->sg_list };
	}
	return 0;
}

static int next_poll(struct ibv_cq_ex *queue)
{
	if (polled == filled)
		return ENOENT;
	current = &ring[polled++ % MAX_DEPTH];
	cq.wr_id = current->wr_id;
	return 0;
}

static int start_poll(struct ibv_cq_ex *queue, struct ibv_poll_cq_attr *attributes)
{
	assert(!current);
	return next_poll(queue);
}

static void end_poll(struct ibv_cq_ex *queue)
{
	assert(current);
	current = NULL;
}

static int poll_cq(struct ibv_cq *queue, int most, struct ibv_wc *wc)
{
	int count = 0;

	while (count < most && !next_poll(&cq))
		wc[count++] =
			(struct ibv_wc){ .wr_id = current->wr_id, .byte_len = current->length };
	return count;
}

static uint32_t read_byte_len(struct ibv_cq_ex *queue)
{
	return current->length;
}

static uint64_t read_ticks(struct ibv_cq_ex *queue)
{
	return (FIRST_TICK + current->number * TICKS_PER_FRAME) & TICK_MASK;
}

/* A clock that nobody has set. */
static uint64_t read_wallclock(struct ibv_cq_ex *queue)
{
	return current->number * 1000;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	values->raw_clock = (struct timespec){ .tv_nsec = FIRST_TICK };
	return 0;
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attributes, size_t size)
{
	*attributes = (struct ibv_device_attr_ex){ 0 };
	if (getenv("STANDIN_CLOCK")) {
		attributes->hca_core_clock = KILOHERTZ;
		attributes->completion_timestamp_mask = TICK_MASK;
	}
	return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cq_context,
			     struct ibv_comp_channel *events, int vector)
{
	assert(events == &channel);
	cq.context = context;
	cq.cqe = entries;
	return ibv_cq_ex_to_cq(&cq);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *init)
{
	bool wall = init->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

	if (!is_set("STANDIN_CLOCK", wall ? "wall" : "ticks"))
		return refuse(ENOTSUP);
	cq = (struct ibv_cq_ex){ .start_poll = start_poll,
				 .next_poll = next_poll,
				 .end_poll = end_poll };
	if (init->wc_flags & IBV_WC_EX_WITH_BYTE_LEN)
		cq.read_byte_len = read_byte_len;
	if (init->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)
		cq.read_completion_ts = read_ticks;
	if (wall)
		cq.read_completion_wallclock_ns = read_wallclock;
	ibv_create_cq(context, (int)init->cqe, NULL, init->channel, 0);
	return &cq;
}

static struct ibv_flow *create_flow(struct ibv_qp *queue, struct ibv_flow_attr *attributes)
{
	if (attributes->type != IBV_FLOW_ATTR_SNIFFER || attributes->num_of_specs ||
	    attributes->port != 1 || qp.state != IBV_QPS_RTR)
		return refuse(EINVAL);
	sniffing = true;
	flow.context = qp.context;
	return &flow;
}

static int destroy_flow(struct ibv_flow *unused)
{
	assert(sniffing);
	receive_burst(); /* what came in just before must still be drained */
	sniffing = false;
	return 0;
}

struct ibv_device **ibv_get_device_list(int *count)
{
	static struct ibv_device *list[] = { &device, NULL };

	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
}

struct ibv_context *ibv_open_device(struct ibv_device *opened)
{
	verbs = (struct verbs_context){
		.query_rt_values = query_rt_values,
		.query_device_ex = query_device_ex,
		.create_cq_ex = create_cq_ex,
		.ibv_create_flow = create_flow,
		.ibv_destroy_flow = destroy_flow,
		.sz = sizeof(verbs),
		.context = { .device = opened,
			     .ops = { .poll_cq = poll_cq,
				      .req_notify_cq = req_notify_cq,
				      .post_recv = post_recv },
			     .abi_compat = __VERBS_ABI_IS_EXTENDED },
	};
	return &verbs.context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
	*attributes = (struct ibv_device_attr){ .max_qp_wr = MAX_DEPTH,
						.max_cqe = 1 << 20,
						.phys_port_cnt = 1 };
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compat)
{
	struct ibv_port_attr *attributes = (struct ibv_port_attr *)compat;

	attributes->state = IBV_PORT_ACTIVE;
	attributes->link_layer =
		is_set("STANDIN_LINK", "ib") ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
	return port == 1 ? 0 : EINVAL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	pd.context = context;
	return &pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *domain, void *address, size_t length, int access)
{
	assert(access & IBV_ACCESS_LOCAL_WRITE);
	if (length > (size_t)setting("STANDIN_MEMLOCK", INT32_MAX))
		return refuse(ENOMEM);
	mr = (struct ibv_mr){ .addr = address, .length = length, .lkey = 77 };
	return &mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *domain, void *address, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(domain, address, length, (int)access);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	channel.fd = eventfd(0, 0);
	return &channel;
}

int ibv_get_cq_event(struct ibv_comp_channel *events, struct ibv_cq **queue, void **context)
{
	eventfd_t count;

	if (eventfd_read(channel.fd, &count))
		return -1;
	*queue = ibv_cq_ex_to_cq(&cq);
	cq.async_events_completed++;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *queue, unsigned int count)
{
	cq.comp_events_completed += count;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *init)
{
	const char *path = getenv("STANDIN_FILE");

	if (setting("STANDIN_REFUSE", 0))
		return refuse((int)setting("STANDIN_REFUSE", 0));
	depth = init->cap.max_recv_wr;
	assert(path && init->qp_type == IBV_QPT_RAW_PACKET && init->send_cq && init->recv_cq);
	assert(depth <= MAX_DEPTH && depth <= (uint64_t)cq.cqe);
	wire = capfile_open(open(path, O_RDONLY), NULL, NULL);
	qp.context = domain->context;
	return &qp;
}

int ibv_modify_qp(struct ibv_qp *queue, struct ibv_qp_attr *attributes, int mask)
{
	/* The kernel allows a raw packet QP these attributes and no others. */
	if (attributes->qp_state != qp.state + 1 ||
	    mask != (qp.state == IBV_QPS_RESET ? IBV_QP_STATE | IBV_QP_PORT : IBV_QP_STATE))
		return EINVAL;
	qp.state = attributes->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *queue)
{
	assert(!sniffing);
	capfile_close(wire);
	qp.context = NULL;
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *queue)
{
	/* The real one waits for ever for an event that was not acknowledged. */
	assert(!qp.context && cq.comp_events_completed == cq.async_events_completed);
	return 0;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *events)
{
	return close(channel.fd);
}

int ibv_dereg_mr(struct ibv_mr *region)
{
	assert(!qp.context);
	return 0;
}

int ibv_dealloc_pd(struct ibv_pd *domain)
{
	return 0;
}

int ibv_close_device(struct ibv_context *context)
{
	return 0;
}
