// SPDX-License-Identifier: MIT
/* From the kernel's numbers for objects to their serials in a trace. */
#include <stdio.h>

#include "rdmares/rdmares.h"
#include "translator.h"

uint64_t qp_key(uint32_t device, const struct probe_qp *qp)
{
	return kernel_key(KIND_QP, device, rdmares_qp_id(qp->qp_num, qp->port));
}

/* Kernel addresses differ only in their lower bits. */
uint64_t cm_key(uint64_t id)
{
	return (uint64_t)KIND_CM_ID << 56 | id << 8 >> 8;
}

static uint32_t serial_for(const struct owner *owner, uint64_t key)
{
	return (uintptr_t)map_get(&owner->names, key);
}

void set_name(struct owner *owner, uint64_t key, uint32_t serial)
{
	if (serial)
		map_put(&owner->names, key, (void *)(uintptr_t)serial);
}

void forget_name(struct owner *owner, uint64_t key)
{
	void *name = map_get(&owner->names, key);

	if (name)
		map_remove(&owner->names, key, name);
}

uint32_t new_name(const struct draft *draft, enum kind kind, uint64_t key)
{
	struct owner *owner = draft->owner;

	if (owner->is_traced) {
		forget_name(owner, key);
		if (traced_call(owner, draft->tid))
			await_name(owner, draft->tid, kind, key);
		return 0;
	}
	set_name(owner, key, ++owner->serials[kind]);
	return owner->serials[kind];
}

static uint32_t name_in_call(const struct draft *draft, const char *name)
{
	const struct record *call = traced_call(draft->owner, draft->tid);
	const struct event_info *info = call ? event_info(call->event) : NULL;

	if (!info || info->like != event_info(draft->buffer->record.event)->like)
		return 0;
	for (const struct field *field = info->fields; field->name; field++) {
		if (!strcmp(field->name, name))
			return field_get(call, field);
	}
	return 0;
}

uint32_t known_name(const struct draft *draft, uint64_t key, const char *field)
{
	if (draft->owner->is_traced && field)
		set_name(draft->owner, key, name_in_call(draft, field));
	return serial_for(draft->owner, key);
}

/* Whether an object needs adopting. If not, `serial` is its name, or 0. */
static bool is_new(const struct draft *draft, uint64_t key, const char *field, uint32_t *serial)
{
	*serial = known_name(draft, key, field);
	return !*serial && !draft->owner->is_traced;
}

static uint32_t adopt(const struct draft *draft, union record_buffer *buffer, uint64_t key)
{
	const struct field *made = event_info(buffer->record.event)->made;
	uint32_t serial = new_name(draft, made->type->kind, key);

	field_set(&buffer->record, made, serial);
	buffer->record.tid = draft->tid;
	buffer->record.depth = draft->depth;
	publish_for(draft->translator, draft->owner, &buffer->record);
	return serial;
}

/* An owner has one for each device, however often it opened that. */
uint32_t name_context(const struct draft *draft)
{
	uint32_t device = draft->event->device;
	uint64_t key = kernel_key(KIND_CONTEXT, device, 0);
	union record_buffer buffer;
	uint32_t serial = 0;

	if (device == PROBE_NO_DEVICE || !is_new(draft, key, NULL, &serial))
		return serial;

	adopted_context_event *event = record_init(&buffer, EVENT_adopted_context, PHASE_RETURN);

	snprintf(event->device, sizeof(event->device), "%s",
		 device_name(draft->translator, device));
	serial = adopt(draft, &buffer, key);
	describe_device(draft, serial);
	return serial;
}

uint32_t name_pd(const struct draft *draft, uint32_t pd)
{
	uint64_t key = kernel_key(KIND_PD, draft->event->device, pd);
	union record_buffer buffer;
	uint32_t serial = 0;

	if (!pd || !is_new(draft, key, "pd", &serial))
		return serial;

	adopted_pd_event *event = record_init(&buffer, EVENT_adopted_pd, PHASE_RETURN);

	event->context = name_context(draft);
	return adopt(draft, &buffer, key);
}

uint32_t name_cq(const struct draft *draft, uint32_t cq, uint32_t entries, const char *field)
{
	uint64_t key = kernel_key(KIND_CQ, draft->event->device, cq);
	union record_buffer buffer;
	uint32_t serial = 0;

	if (!cq || !is_new(draft, key, field, &serial))
		return serial;

	adopted_cq_event *event = record_init(&buffer, EVENT_adopted_cq, PHASE_RETURN);

	event->context = name_context(draft);
	event->granted_cqe = (int32_t)entries;
	return adopt(draft, &buffer, key);
}

uint32_t name_srq(const struct draft *draft, uint32_t srq, uint32_t pd)
{
	uint64_t key = kernel_key(KIND_SRQ, draft->event->device, srq);
	union record_buffer buffer;
	uint32_t serial = 0;

	if (!srq || !is_new(draft, key, "srq", &serial))
		return serial;

	adopted_srq_event *event = record_init(&buffer, EVENT_adopted_srq, PHASE_RETURN);

	event->context = name_context(draft);
	event->pd = name_pd(draft, pd);
	return adopt(draft, &buffer, key);
}

uint32_t name_qp(const struct draft *draft, const struct probe_qp *qp)
{
	uint64_t key = qp_key(draft->event->device, qp);
	union record_buffer buffer;
	uint32_t serial = 0;

	if (!qp->exists || !is_new(draft, key, "qp", &serial))
		return serial;

	adopted_qp_event *event = record_init(&buffer, EVENT_adopted_qp, PHASE_RETURN);

	event->context = name_context(draft);
	event->pd = name_pd(draft, qp->pd);
	event->qp_type = (int32_t)qp->type;
	event->send_cq = name_cq(draft, qp->send_cq, qp->send_cqe, NULL);
	event->recv_cq = name_cq(draft, qp->recv_cq, qp->recv_cqe, NULL);
	event->srq = name_srq(draft, qp->srq, 0);
	event->qp_num = qp->qp_num;
	return adopt(draft, &buffer, key);
}

uint32_t name_mr(const struct draft *draft, const struct probe_mr *mr)
{
	uint64_t key = kernel_key(KIND_MR, draft->event->device, mr->mr);
	union record_buffer buffer;
	uint32_t serial;

	if (!is_new(draft, key, "mr", &serial))
		return serial;

	adopted_mr_event *event = record_init(&buffer, EVENT_adopted_mr, PHASE_RETURN);

	event->head.record.present = HAS_IOVA | HAS_ATTRIBUTES;
	event->pd = name_pd(draft, mr->pd);
	event->iova = mr->iova;
	event->length = mr->length;
	event->lkey = mr->lkey;
	event->rkey = mr->rkey;
	return adopt(draft, &buffer, key);
}

uint32_t name_cm_id(const struct draft *draft, const struct probe_cm *cm)
{
	/* Destroying a listener also destroys the ids of requests that it has not taken. */
	const char *field = cm->head.type == PROBE_CM_DESTROY_ID ? NULL : "cm_id";
	union record_buffer buffer;
	uint32_t serial;

	if (!is_new(draft, cm_key(cm->id), field, &serial))
		return serial;

	adopted_cm_id_event *event = record_init(&buffer, EVENT_adopted_cm_id, PHASE_RETURN);

	event->ps = (int32_t)cm->port_space;
	return adopt(draft, &buffer, cm_key(cm->id));
}
