// SPDX-License-Identifier: MIT
/* The classic commands on devices, PDs, AHs, CQs and SRQs, after Linux's core/uverbs_cmd.c. */
#include "commands.h"

#include <errno.h>

#include "engine.h"
#include "events.h"
#include "ports.h"

#define COMP_VECTORS 2
#define PHYS_STATE_POLLING 2
#define PHYS_STATE_LINK_UP 5

static int get_context(struct command *command)
{
	struct event_file *async = &command->context->as_context.async;
	struct ib_uverbs_get_context_resp *out = command->out;
	int error = event_file_create(async);

	out->async_fd = async->fd;
	out->num_comp_vectors = COMP_VECTORS;
	driver.open(command);
	return error;
}

static int query_device(struct command *command)
{
	struct ib_uverbs_ex_query_device_resp *out = command->out;

	out->base = driver.limits;
	out->base.node_guid = device_of(command->context)->port.guid;
	out->base.sys_image_guid = out->base.node_guid;
	out->response_length = sizeof(*out);
	out->device_cap_flags_ex = out->base.device_cap_flags;
	driver.query_device(command);
	return 0;
}

static int query_port(struct command *command)
{
	const struct ib_uverbs_query_port *in = command->in;
	const struct port *port = &device_of(command->context)->port;
	struct ib_uverbs_query_port_resp *out = command->out;

	if (in->port_num != 1)
		return EINVAL;
	port_refresh(command->context->device);
	*out = (struct ib_uverbs_query_port_resp){
		.gid_tbl_len = port->gid_count,
		.pkey_tbl_len = 1,
		.lid = port->lid,
		.sm_lid = port->lid ? 1 : 0,
		.state = port->state,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.phys_state =
			port->state == IBV_PORT_DOWN ? PHYS_STATE_POLLING : PHYS_STATE_LINK_UP,
	};
	if (port->is_ethernet) {
		out->link_layer = IBV_LINK_LAYER_ETHERNET;
		out->flags = IBV_QPF_GRH_REQUIRED;
	} else if (port->lid) {
		out->link_layer = IBV_LINK_LAYER_INFINIBAND;
	}
	driver.query_port(out);
	return 0;
}

static int alloc_pd(struct command *command)
{
	struct ib_uverbs_alloc_pd_resp *out = command->out;
	struct object *pd = object_create(KIND_PD, command->context);

	if (!pd)
		return ENOMEM;
	out->pd_handle = pd->handle;
	driver.alloc_pd(command, pd);
	return 0;
}

static int create_ah(struct command *command)
{
	const struct ib_uverbs_create_ah *in = command->in;
	struct ib_uverbs_create_ah_resp *out = command->out;
	struct object *pd = object_find(command->context, KIND_PD, in->pd_handle);
	struct ib_uverbs_qp_dest address = {
		.sgid_index = in->attr.grh.sgid_index,
		.is_global = in->attr.is_global,
		.port_num = in->attr.port_num,
	};

	memcpy(address.dgid, in->attr.grh.dgid, sizeof(address.dgid));

	int error = pd ? address_check(device_of(pd), &address) : EINVAL;
	struct object *ah = error ? NULL : object_create(KIND_AH, command->context);

	if (!ah)
		return error ?: ENOMEM;
	object_set_pd(ah, pd);
	memcpy(&ah->ah_gid, address.dgid, sizeof(address.dgid));
	out->ah_handle = ah->handle;
	error = driver.create_ah(command, ah);
	if (error)
		object_destroy(ah);
	return error;
}

static int create_comp_channel(struct command *command)
{
	struct ib_uverbs_create_comp_channel_resp *out = command->out;
	struct event_file file = { 0 };
	int error = event_file_create(&file);

	out->fd = file.fd;
	return error;
}

int queue_finish(struct object *queue, int error)
{
	if (error)
		object_destroy(queue);
	else
		engine_add(queue);
	return error;
}

static int create_cq(struct command *command)
{
	const struct ib_uverbs_ex_create_cq *in = extended_request(command);
	struct ib_uverbs_ex_create_cq_resp *out = command->out;
	struct event_file channel = { 0 };

	if (in->comp_vector >= COMP_VECTORS || in->cqe > driver.limits.max_cqe)
		return EINVAL;
	if (in->comp_channel >= 0 && !event_file_find(&channel, in->comp_channel))
		return EBADF;

	struct object *cq = object_create(KIND_CQ, command->context);

	if (!cq)
		return ENOMEM;
	cq->user_handle = in->user_handle;
	cq->cq.channel = channel;
	cq->cq.ring.count = in->cqe;
	cq->cq.ignores_overrun = in->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	out->base.cq_handle = cq->handle;
	out->base.cqe = in->cqe;
	out->response_length = sizeof(*out);
	return queue_finish(cq, driver.create_cq(command, cq));
}

static int create_srq(struct command *command)
{
	const struct ib_uverbs_create_srq *in = command->in;
	struct ib_uverbs_create_srq_resp *out = command->out;
	struct object *pd = object_find(command->context, KIND_PD, in->pd_handle);

	if (!driver.create_srq)
		return EOPNOTSUPP;
	if (!pd || in->max_wr > driver.limits.max_srq_wr || in->max_sge > driver.limits.max_srq_sge)
		return EINVAL;

	struct object *srq = object_create(KIND_SRQ, command->context);

	if (!srq)
		return ENOMEM;
	object_set_pd(srq, pd);
	srq->user_handle = in->user_handle;
	srq->srq.max_sge = in->max_sge;
	out->srq_handle = srq->handle;
	out->max_wr = in->max_wr;
	out->max_sge = in->max_sge;
	return queue_finish(srq, driver.create_srq(command, srq));
}

static int modify_srq(struct command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	struct object *srq = object_find(command->context, KIND_SRQ, in->srq_handle);

	if (!srq || in->attr_mask & IBV_SRQ_MAX_WR)
		return EINVAL;
	if (in->attr_mask & IBV_SRQ_LIMIT) {
		if (in->srq_limit >= srq->srq.ring.count)
			return EINVAL;
		srq->srq.limit = in->srq_limit;
	}
	return 0;
}

static int query_srq(struct command *command)
{
	const struct ib_uverbs_query_srq *in = command->in;
	struct ib_uverbs_query_srq_resp *out = command->out;
	struct object *srq = object_find(command->context, KIND_SRQ, in->srq_handle);

	if (!srq)
		return EINVAL;
	out->max_wr = srq->srq.ring.count - 1;
	out->max_sge = srq->srq.max_sge;
	out->srq_limit = srq->srq.limit;
	return 0;
}

/* The request is the handle alone. */
static int destroy_simple(struct command *command, enum kind kind)
{
	struct object *object = object_find(command->context, kind, *(const uint32_t *)command->in);

	if (!object)
		return EINVAL;
	if (driver.destroy && !object->holders)
		driver.destroy(object);
	return object_destroy(object);
}

/*
 * The requests of the three kinds have one layout. libibverbs then waits until the program has
 * acknowledged as many events as the response counts.
 */
static int destroy_queue(struct command *command, enum kind kind)
{
	const struct ib_uverbs_destroy_qp *in = command->in;
	struct object *queue = object_find(command->context, kind, in->qp_handle);
	uint32_t *counts = command->out;

	if (!queue)
		return EINVAL;
	if (queue->holders)
		return EBUSY;
	if (kind == KIND_CQ)
		*counts++ = events_withdraw_completions(queue);
	*counts = events_withdraw(queue);
	if (driver.destroy)
		driver.destroy(queue);
	return object_destroy(queue);
}

int command_execute(uint32_t code, struct command *command)
{
	switch (code) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		return get_context(command);
	case IB_USER_VERBS_CMD_QUERY_DEVICE:
		return query_device(command);
	case IB_USER_VERBS_CMD_QUERY_PORT:
		return query_port(command);
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return alloc_pd(command);
	case IB_USER_VERBS_CMD_DEALLOC_PD:
		return destroy_simple(command, KIND_PD);
	case IB_USER_VERBS_CMD_CREATE_AH:
		return create_ah(command);
	case IB_USER_VERBS_CMD_DESTROY_AH:
		return destroy_simple(command, KIND_AH);
	case IB_USER_VERBS_CMD_REG_MR:
		return reg_mr(command);
	case IB_USER_VERBS_CMD_REREG_MR:
		return rereg_mr(command);
	case IB_USER_VERBS_CMD_ALLOC_MW:
		return alloc_mw(command);
	case IB_USER_VERBS_CMD_DEREG_MR:
	case IB_USER_VERBS_CMD_DEALLOC_MW:
		return destroy_simple(command, KIND_KEY);
	case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL:
		return create_comp_channel(command);
	case IB_USER_VERBS_CMD_CREATE_CQ:
		return create_cq(command);
	case IB_USER_VERBS_CMD_DESTROY_CQ:
		return destroy_queue(command, KIND_CQ);
	case IB_USER_VERBS_CMD_CREATE_SRQ:
		return create_srq(command);
	case IB_USER_VERBS_CMD_MODIFY_SRQ:
		return modify_srq(command);
	case IB_USER_VERBS_CMD_QUERY_SRQ:
		return query_srq(command);
	case IB_USER_VERBS_CMD_DESTROY_SRQ:
		return destroy_queue(command, KIND_SRQ);
	case IB_USER_VERBS_CMD_CREATE_QP:
		return create_qp(command);
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return modify_qp(command);
	case IB_USER_VERBS_CMD_QUERY_QP:
		return query_qp(command);
	case IB_USER_VERBS_CMD_DESTROY_QP:
		return destroy_queue(command, KIND_QP);
	default:
		return EOPNOTSUPP;
	}
}
