// SPDX-License-Identifier: MIT
/* over-device-limit: arguments against what ibv_query_device(3) and ibv_query_port(3) report. */
#include <rdma/rdma_cma.h>

#include "checks.h"

/* mlx5 divides a send queue into blocks of this size, and max_qp_wr counts those. */
#define MLX5_BLOCK 64

struct limit {
	const char *argument;
	uint64_t value;
	const char *name;
	uint64_t most;
};

struct search {
	struct rules *rules;
	const struct step *step;
	const struct context *context;
	struct finding *finding;
};

/* The first excess is the message; any others are added to it. */
static void test(struct search *search, struct limit limit)
{
	if (limit.value <= limit.most)
		return;

	const char *text =
		phrase("%s %" PRIu64 " is above %s's limit of %" PRIu64 " (%s)", limit.argument,
		       limit.value, the_device(&search->context->object), limit.most, limit.name);

	if (search->finding) {
		add_detail(search->finding, "also", "%s", text);
		return;
	}
	search->finding = about_call(search->rules, RULE_OVER_DEVICE_LIMIT, search->step);
	set_message(search->finding, "%s", text);
	set_fix(search->finding, "ask for %" PRIu64 " at most; 'ibv_devinfo -v' lists the limits",
		limit.most);
}

#define TEST(search, event, argument, name)                               \
	test(search, (struct limit){ #argument, (event)->argument, #name, \
				     (search)->context->limits.name })

static void test_port(struct search *search, const char *argument, uint32_t number)
{
	uint32_t count = search->context->limits.phys_port_cnt;

	if ((number && number <= count) || search->finding)
		return;
	search->finding = about_call(search->rules, RULE_OVER_DEVICE_LIMIT, search->step);
	set_message(search->finding, "%s is %u, but %s has %s", argument, number,
		    the_device(&search->context->object),
		    count == 1 ? "only port 1" : phrase("ports 1 to %u", count));
	set_fix(search->finding, "ports are numbered from 1");
}

/* ibv_query_device() does not report this limit. These are what the providers of rdma-core take. */
static void test_inline(struct search *search, const ibv_create_qp_event *event)
{
	static const struct {
		uint32_t least; /* every such adapter takes this much */
		const char *usual;
	} rooms[ADAPTER_COUNT] = {
		[ADAPTER_EFA] = { 32,
				  "EFA takes 32 bytes: see inline_buf_size in efadv_query_device(3)" },
		[ADAPTER_IRDMA] = { 48,
				    "irdma takes 48 or 101 bytes, by the adapter's generation" },
		[ADAPTER_BNXT] = { 96, "bnxt_re takes 96 bytes" },
	};
	enum adapter adapter = search->context->adapter;
	int error = call_error(search->step);

	if (adapter == ADAPTER_SOFT_ROCE)
		return test(search,
			    (struct limit){ "max_inline_data", event->max_inline_data,
					    "16 bytes for each SGE",
					    search->context->limits.max_sge * sizeof(struct sge) });
	if (search->finding || event->max_inline_data <= (rooms[adapter].least ?: 256) ||
	    (error != EINVAL && error != ENOMEM))
		return;
	search->finding = about_call(search->rules, RULE_OVER_DEVICE_LIMIT, search->step);
	set_message(
		search->finding,
		"max_inline_data %u may be above %s's limit, which ibv_query_device() does not report",
		event->max_inline_data, the_device(&search->context->object));
	if (rooms[adapter].usual) {
		add_detail(search->finding, "limit", "%s", rooms[adapter].usual);
		set_fix(search->finding, "ask for %u bytes at most", rooms[adapter].least);
	} else {
		add_detail(search->finding, "checked",
			   "the queue depths and SGE counts are within the limits");
		set_fix(search->finding, "halve max_inline_data until the call succeeds");
	}
}

/*
 * The least that it can be: sq_overhead() and mlx5_calc_send_wqe() in rdma-core's providers/mlx5.
 */
static uint64_t mlx5_request_blocks(const ibv_create_qp_event *event)
{
	bool binds = !event->send_ops_flags ||
		     event->send_ops_flags & (IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV);
	uint64_t head = event->qp_type == IBV_QPT_UD			  ? 64 :
			binds && qp_type_is(event->qp_type, QP_CONNECTED) ? 192 :
									    16;
	uint64_t sges = event->max_send_sge * sizeof(struct sge);
	uint64_t inlined = event->max_inline_data ? 4ULL + event->max_inline_data : 0;

	return (head + (sges > inlined ? sges : inlined) + MLX5_BLOCK - 1) / MLX5_BLOCK;
}

static void test_mlx5_send_queue(struct search *search, const ibv_create_qp_event *event)
{
	uint64_t blocks = mlx5_request_blocks(event);
	uint32_t room = search->context->limits.max_qp_wr;

	if (search->finding || blocks * event->max_send_wr <= room)
		return;
	search->finding = about_call(search->rules, RULE_OVER_DEVICE_LIMIT, search->step);
	set_message(search->finding,
		    "max_send_wr %u is above the %" PRIu64
		    " requests of this size that a send queue of %s holds",
		    event->max_send_wr, room / blocks, the_device(&search->context->object));
	add_detail(search->finding, "request",
		   "takes %" PRIu64
		   " blocks of 64 bytes, with max_send_sge %u and max_inline_data %u",
		   blocks, event->max_send_sge, event->max_inline_data);
	add_detail(search->finding, "limit", "max_qp_wr %u counts such blocks, and not requests",
		   room);
	set_fix(search->finding, "ask for %" PRIu64 " at most%s", room / blocks,
		event->max_inline_data || event->max_send_sge > 1 ?
			", or for less inline data and fewer SGEs" :
			"");
}

static void test_new_qp(struct search *search, const ibv_create_qp_event *event)
{
	enum adapter adapter = search->context->adapter;
	bool by_firmware = search->step->info->classes & CLASS_FIRMWARE;

	TEST(search, event, max_send_wr, max_qp_wr);
	if (!by_firmware)
		TEST(search, event, max_send_sge, max_sge);
	/* With an SRQ these two are ignored, and EFA has higher limits for them than it reports. */
	if (!event->srq && adapter != ADAPTER_EFA) {
		TEST(search, event, max_recv_wr, max_qp_wr);
		TEST(search, event, max_recv_sge, max_sge);
	}
	if (by_firmware)
		return;
	if (adapter == ADAPTER_MLX5)
		test_mlx5_send_queue(search, event);
	test_inline(search, event);
}

static void test_modified_qp(struct search *search, const ibv_modify_qp_event *event)
{
	const struct record *record = &event->head.record;
	const struct qp *qp = search->step->qp;
	const struct port *port = record_has(record, IBV_QP_PORT) ?
					  context_port(search->context, event->port_num) :
					  qp_port(qp);

	if (record_has(record, IBV_QP_PORT))
		test_port(search, "port_num", event->port_num);
	if (record_has(record, IBV_QP_AV))
		test_port(search, "ah_attr.port_num", event->ah_port_num);
	if (record_has(record, IBV_QP_MAX_QP_RD_ATOMIC))
		TEST(search, event, max_rd_atomic, max_qp_init_rd_atom);
	if (record_has(record, IBV_QP_MAX_DEST_RD_ATOMIC))
		TEST(search, event, max_dest_rd_atomic, max_qp_rd_atom);
	if (record_has(record, IBV_QP_TIMEOUT))
		test(search, (struct limit){ "timeout", event->timeout, "a 5-bit field", 31 });
	if (!port)
		return;
	if (record_has(record, IBV_QP_PKEY_INDEX) && port->attributes.pkey_tbl_len)
		test(search, (struct limit){ "pkey_index", event->pkey_index,
					     "the P_Key table's last entry",
					     port->attributes.pkey_tbl_len - 1 });
	if (record_has(record, IBV_QP_PATH_MTU) && event->path_mtu > IBV_MTU_4096)
		test(search,
		     (struct limit){ "path_mtu", event->path_mtu,
				     "an enum such as IBV_MTU_1024, not bytes", IBV_MTU_4096 });
	/* Any other errno is from resolving the address. */
	if (record_has(record, IBV_QP_PATH_MTU) && call_error(search->step) == EINVAL)
		test(search,
		     (struct limit){ "path_mtu", mtu_bytes(event->path_mtu), "the port's max_mtu",
				     mtu_bytes(port->attributes.max_mtu) });
}

/* 255 asks for the most; rdma_connect(3), and ucma_valid_param() in librdmacm/cma.c. */
static void test_connection(struct search *search, const rdma_connect_event *event)
{
	if (event->responder_resources != RDMA_MAX_RESP_RES)
		TEST(search, event, responder_resources, max_qp_rd_atom);
	if (event->initiator_depth != RDMA_MAX_INIT_DEPTH)
		TEST(search, event, initiator_depth, max_qp_init_rd_atom);
}

static void test_new_cq(struct search *search, const ibv_create_cq_event *event)
{
	if (event->cqe > 0)
		TEST(search, event, cqe, max_cqe);
	if (event->comp_vector > 0 && search->context->comp_vectors)
		test(search,
		     (struct limit){ "comp_vector", event->comp_vector, "num_comp_vectors less 1",
				     search->context->comp_vectors - 1 });
}

static void test_call(struct search *search)
{
	const void *event = search->step->record;

	switch (search->step->info->like) {
	case EVENT_ibv_create_qp:
		return test_new_qp(search, event);
	case EVENT_ibv_modify_qp:
		return test_modified_qp(search, event);
	case EVENT_ibv_create_cq:
		return test_new_cq(search, event);
	case EVENT_ibv_resize_cq:
		return TEST(search, (const ibv_resize_cq_event *)event, cqe, max_cqe);
	case EVENT_ibv_create_srq:
		TEST(search, (const ibv_create_srq_event *)event, max_wr, max_srq_wr);
		return TEST(search, (const ibv_create_srq_event *)event, max_sge, max_srq_sge);
	case EVENT_ibv_modify_srq:
		if (record_has(event, IBV_SRQ_MAX_WR))
			TEST(search, (const ibv_modify_srq_event *)event, max_wr, max_srq_wr);
		return;
	case EVENT_ibv_reg_mr:
		return TEST(search, (const ibv_reg_mr_event *)event, length, max_mr_size);
	case EVENT_ibv_create_ah:
		return test_port(search, "port_num",
				 ((const ibv_create_ah_event *)event)->port_num);
	case EVENT_ibv_query_port:
	case EVENT_ibv_query_gid:
	case EVENT_ibv_query_pkey:
		return test_port(search, "port_num",
				 ((const ibv_query_port_event *)event)->port_num);
	case EVENT_rdma_connect:
		return test_connection(search, event);
	default:
		return;
	}
}

struct finding *explain_limits(struct rules *rules, const struct step *step)
{
	struct search search = { rules, step,
				 step->subject ? object_context(step->subject) : NULL };

	if (search.context && search.context->described && call_error(step) != EOPNOTSUPP)
		test_call(&search);
	return search.finding;
}

/* Drivers compare it with max_mtu at most: rxe_qp_chk_attr() in Linux's rxe_qp.c, for one. */
void check_path_mtu(struct rules *rules, const struct step *step)
{
	const ibv_modify_qp_event *event = (const void *)step->record;
	const struct port *port =
		step->qp && qp_is_connected_type(step->qp) ? qp_port(step->qp) : NULL;
	unsigned int active = port ? mtu_bytes(port->attributes.active_mtu) : 0;

	if (!active || !record_has(step->record, IBV_QP_PATH_MTU) ||
	    mtu_bytes(event->path_mtu) <= active)
		return;

	struct finding *finding = about_call(rules, RULE_OVER_DEVICE_LIMIT, step);

	set_severity(finding, SEVERITY_WARNING);
	set_message(finding, "path_mtu %u is above the active MTU of %s port %u, which is %u",
		    mtu_bytes(event->path_mtu), the_device(&step->qp->object), port->number,
		    active);
	set_result(finding,
		   "the driver accepts it, but the link drops packets of more than %u bytes",
		   active);
	set_fix(finding,
		"use the smaller of the two ports' active_mtu, or raise the MTU of the interfaces");
	show_now(rules, finding);
}
