// SPDX-License-Identifier: MIT
/* QPs, MRs and failed commands. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdio.h>
#include <unistd.h>

#include "ibvtrace/convert.h"
#include "translator.h"

void translate_create_qp(const struct draft *draft)
{
	const struct probe_create_qp *event = (const void *)draft->event;
	const struct probe_qp *qp = &event->qp;
	ib_create_qp_event *call = draft_start(draft, EVENT_ib_create_qp);

	call->head.record.present = HAS_ATTRIBUTES;
	call->pd = name_pd(draft, qp->pd);
	call->context = qp->pd ? 0 : name_context(draft);
	call->qp_type = (int32_t)qp->type;
	call->send_cq = name_cq(draft, qp->send_cq, qp->send_cqe, "send_cq");
	call->recv_cq = name_cq(draft, qp->recv_cq, qp->recv_cqe, "recv_cq");
	call->srq = name_srq(draft, qp->srq, 0);
	GROUP_SET(call, max_send_wr, event->size);
	call->sq_sig_all = (int32_t)event->signals_all;
	call->create_flags = event->flags;
	draft_enter(draft)->qp = *qp;
}

static struct ibv_ah_attr convert_path(const struct probe_path *path)
{
	struct ibv_ah_attr attr = {
		.grh.flow_label = path->flow_label,
		.grh.sgid_index = path->sgid_index,
		.grh.hop_limit = path->hop_limit,
		.grh.traffic_class = path->traffic_class,
		.dlid = path->dlid,
		.sl = path->sl,
		.src_path_bits = path->src_path_bits,
		.static_rate = path->static_rate,
		.is_global = path->is_global,
		.port_num = path->port_num,
	};

	memcpy(attr.grh.dgid.raw, path->dgid, sizeof(path->dgid));
	return attr;
}

static struct ibv_qp_attr convert_attributes(const struct probe_modify_qp *event)
{
	const struct probe_qp_size *size = &event->size;

#define SAME(name) .name = event->name
	return (struct ibv_qp_attr){
		SAME(qp_state),
		SAME(cur_qp_state),
		SAME(path_mtu),
		SAME(path_mig_state),
		SAME(qkey),
		SAME(rq_psn),
		SAME(sq_psn),
		SAME(dest_qp_num),
		SAME(qp_access_flags),
		SAME(port_num),
		SAME(alt_port_num),
		SAME(rate_limit),
		SAME(pkey_index),
		SAME(alt_pkey_index),
		SAME(en_sqd_async_notify),
		SAME(max_rd_atomic),
		SAME(max_dest_rd_atomic),
		SAME(min_rnr_timer),
		SAME(timeout),
		SAME(retry_cnt),
		SAME(rnr_retry),
		SAME(alt_timeout),
		.cap = { size->send_wr, size->recv_wr, size->send_sge, size->recv_sge,
			 size->inline_data },
		.ah_attr = convert_path(&event->path),
		.alt_ah_attr = convert_path(&event->alt_path),
	};
#undef SAME
}

void translate_modify_qp(const struct draft *draft)
{
	const struct probe_modify_qp *event = (const void *)draft->event;
	ib_modify_qp_event *call = draft_start(draft, EVENT_ib_modify_qp);
	struct ibv_qp_attr attr = convert_attributes(event);

	call->qp = name_qp(draft, &event->qp);
	call->attr_mask = event->mask;
	GROUP_SET(call, qp_state,
		  convert_qp_attributes(&attr, (int)(event->mask & ~IS_ALREADY_KNOWN),
					&call->head.record.present));
	if (event->mask & IBV_QP_AV)
		describe_device(draft, name_context(draft));
	draft_enter(draft);
}

void translate_destroy_qp(const struct draft *draft)
{
	const struct probe_destroy_qp *event = (const void *)draft->event;
	ib_destroy_qp_event *call = draft_start(draft, EVENT_ib_destroy_qp);

	call->qp = name_qp(draft, &event->qp);
	draft_enter(draft)->key = qp_key(event->head.device, &event->qp);
}

void translate_reg_mr(const struct draft *draft)
{
	const struct probe_reg_mr *event = (const void *)draft->event;
	ib_reg_mr_event *call = draft_start(draft, EVENT_ib_reg_mr);

	name_context(draft);
	call->head.record.present = HAS_ADDR | HAS_ATTRIBUTES | HAS_ACCESS;
	if (event->iova != event->addr)
		call->head.record.present |= HAS_IOVA;
	call->addr = event->addr;
	call->length = event->length;
	call->iova = event->iova;
	call->access = event->access;
	draft_enter(draft)->registration = *event;
}

static void describe_mr(const struct draft *draft, const struct probe_mr *event)
{
	ib_reg_mr_event *call = (void *)draft->buffer;

	call->pd = name_pd(draft, event->pd);
	call->lkey = event->lkey;
	call->rkey = event->rkey;
	if (event->mr)
		call->mr = new_name(draft, KIND_MR,
				    kernel_key(KIND_MR, event->head.device, event->mr));
}

/* It is either the result of a call in progress, or made by one that is not probed. */
void translate_mr_added(const struct draft *draft)
{
	const struct probe_mr *event = (const void *)draft->event;
	struct pending_call *pending = map_get(&draft->translator->calls, event->head.thread);

	if (pending && pending->type == PROBE_REG_MR) {
		struct draft outer = *draft;

		outer.buffer = &pending->buffer;
		describe_mr(&outer, event);
		return;
	}

	ib_reg_mr_event *call = draft_start(draft, EVENT_ib_reg_mr);

	call->head.record.present = event->length ? HAS_IOVA | HAS_ATTRIBUTES : 0;
	call->iova = event->iova;
	call->length = event->length;
	describe_mr(draft, event);
	draft_publish(draft);
}

void translate_alloc_mr(const struct draft *draft)
{
	draft_start(draft, EVENT_ib_alloc_mr);
	describe_mr(draft, (const void *)draft->event);
	draft_publish(draft);
}

void translate_dereg_mr(const struct draft *draft)
{
	const struct probe_mr *event = (const void *)draft->event;
	ib_dereg_mr_event *call = draft_start(draft, EVENT_ib_dereg_mr);

	call->mr = name_mr(draft, event);
	draft_enter(draft)->key = kernel_key(KIND_MR, event->head.device, event->mr);
}

static void finish_create_qp(const struct draft *draft, struct probe_qp qp)
{
	const struct probe_return *event = (const void *)draft->event;
	ib_create_qp_event *call = (void *)draft->buffer;

	qp.qp_num = event->qp_num;
	call->qp_num = event->qp_num;
	call->qp = new_name(draft, KIND_QP, qp_key(event->head.device, &qp));
	GROUP_SET(call, granted_send_wr, event->granted);
}

/* The process's mappings may have changed by now, so nothing is said of them. */
static void describe_memory(const struct draft *draft, const struct probe_reg_mr *registration)
{
	uint32_t page_size = getpagesize();
	memory_event fact = {
		{ sizeof(fact), EVENT_memory, .tid = draft->tid },
		.memlock_limit = registration->memlock_limit,
		.pinned = registration->pinned_pages * page_size,
		.may_exceed_limit = registration->may_exceed_limit,
		.page_size = page_size,
	};

	publish_for(draft->translator, draft->owner, &fact.head);
}

void finish_call(const struct draft *draft, const struct pending_call *call)
{
	if (!draft->event->error && call->type == PROBE_CREATE_QP)
		finish_create_qp(draft, call->qp);
	if (!draft->event->error && call->key)
		forget_name(draft->owner, call->key);
	if (!draft->event->error || draft->owner->is_traced)
		return;
	if (call->type == PROBE_REG_MR)
		describe_memory(draft, &call->registration);
	if (call->type == PROBE_MODIFY_QP) {
		invalidate_device(draft->translator, call->device);
		describe_device(draft, name_context(draft));
	}
}

#define WRITE(name)                             \
	{                                       \
		IB_USER_VERBS_CMD_##name, #name \
	}
#define EXTENDED(name)                                                               \
	{                                                                            \
		IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name, #name \
	}
#define METHOD(object, method, name)                                         \
	{                                                                    \
		UVERBS_OBJECT_##object << 16 | UVERBS_METHOD_##method, #name \
	}

/* Queries are left out: the library fails many on purpose, to learn what the kernel has. */
const char *command_name(const struct probe_command *command)
{
	/* clang-format off */
	static const struct name writes[] = {
		WRITE(GET_CONTEXT), WRITE(ALLOC_PD), WRITE(DEALLOC_PD), WRITE(CREATE_AH),
		WRITE(DESTROY_AH), WRITE(REG_MR), WRITE(REREG_MR), WRITE(DEREG_MR), WRITE(ALLOC_MW),
		WRITE(DEALLOC_MW), WRITE(CREATE_COMP_CHANNEL), WRITE(CREATE_CQ), WRITE(RESIZE_CQ),
		WRITE(DESTROY_CQ), WRITE(CREATE_QP), WRITE(MODIFY_QP), WRITE(DESTROY_QP),
		WRITE(ATTACH_MCAST), WRITE(DETACH_MCAST), WRITE(CREATE_SRQ), WRITE(MODIFY_SRQ),
		WRITE(DESTROY_SRQ), WRITE(OPEN_XRCD), WRITE(CLOSE_XRCD), WRITE(CREATE_XSRQ),
		WRITE(OPEN_QP), EXTENDED(CREATE_CQ), EXTENDED(MODIFY_CQ), EXTENDED(CREATE_QP),
		EXTENDED(MODIFY_QP), EXTENDED(CREATE_FLOW), EXTENDED(DESTROY_FLOW),
		EXTENDED(CREATE_WQ), EXTENDED(MODIFY_WQ), EXTENDED(DESTROY_WQ), { 0 }
	};
	static const struct name methods[] = {
		METHOD(DEVICE, GET_CONTEXT, GET_CONTEXT), METHOD(PD, PD_DESTROY, DEALLOC_PD),
		METHOD(CQ, CQ_CREATE, CREATE_CQ), METHOD(CQ, CQ_DESTROY, DESTROY_CQ),
		METHOD(QP, QP_CREATE, CREATE_QP), METHOD(QP, QP_DESTROY, DESTROY_QP),
		METHOD(SRQ, SRQ_CREATE, CREATE_SRQ), METHOD(SRQ, SRQ_DESTROY, DESTROY_SRQ),
		METHOD(WQ, WQ_CREATE, CREATE_WQ), METHOD(WQ, WQ_DESTROY, DESTROY_WQ),
		METHOD(AH, AH_DESTROY, DESTROY_AH), METHOD(MW, MW_DESTROY, DEALLOC_MW),
		METHOD(MR, MR_DESTROY, DEREG_MR), METHOD(MR, DM_MR_REG, REG_DM_MR),
		METHOD(MR, REG_DMABUF_MR, REG_DMABUF_MR), METHOD(DM, DM_ALLOC, ALLOC_DM),
		METHOD(DM, DM_FREE, FREE_DM), { 0 }
	};
	/* clang-format on */

	/* The library then tries an older form of the command. */
	if (command->head.error == EPROTONOSUPPORT)
		return NULL;
	if (command->object == UVERBS_OBJECT_DEVICE &&
	    command->method == UVERBS_METHOD_INVOKE_WRITE)
		return name_of(writes, command->write_command);
	return name_of(methods, (uint32_t)command->object << 16 | command->method);
}

void translate_command(const struct draft *draft)
{
	ib_uverbs_command_event *call = draft_start(draft, EVENT_ib_uverbs_command);

	call->context = name_context(draft);
	snprintf(call->command, sizeof(call->command), "%s",
		 command_name((const void *)draft->event));
	draft_publish(draft);
}
