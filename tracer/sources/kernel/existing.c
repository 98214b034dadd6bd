// SPDX-License-Identifier: MIT
/* What a process of -p already has when the probes start, from RDMA netlink. */
#include "host/proc.h"
#include "rdmares/rdmares.h"
#include "translator.h"

static struct probe_owner read_process(uint32_t pid)
{
	struct probe_owner who = { .pid = pid };
	struct proc_stat stat;
	uint64_t uid;

	if (proc_read_stat((pid_t)pid, &stat)) {
		memcpy(who.name, stat.comm, strnlen(stat.comm, sizeof(who.name) - 1));
		who.ppid = stat.ppid;
	}
	if (proc_status_number((pid_t)pid, "Uid:", 10, &uid))
		who.uid = uid;
	return who;
}

static void adopt_qp(const struct draft *draft, const struct rdmares_object *object)
{
	const struct rdmares_qp *known = &object->qp;
	struct probe_qp qp = { .exists = true, known->lqpn, known->type, object->port };
	adopted_qp_state_event *event = draft_start(draft, EVENT_adopted_qp_state);

	if (object->pdn != RDMARES_NONE)
		qp.pd = object->pdn + 1;
	event->qp = name_qp(draft, &qp);
	event->attr_mask = IBV_QP_STATE;
	event->qp_state = known->state;
	if (known->rqpn != RDMARES_NONE && known->state >= IBV_QPS_RTR) {
		event->attr_mask |= IBV_QP_DEST_QPN;
		event->dest_qp_num = known->rqpn;
	}
	event->head.record.present = event->attr_mask;
	draft_publish(draft);
}

void adopt_process(struct translator *translator, const struct rdmares *res, uint32_t pid)
{
	struct probe_event event = { .owner = read_process(pid) };
	struct owner *owner = owner_of(translator, &event.owner);
	union record_buffer buffer;
	struct draft draft = { translator, &event, owner, .buffer = &buffer };

	if (owner->is_chosen)
		return;
	owner->is_chosen = true;
	translator->chosen_alive++;
	rdmares_for_each(object, res, RDMARES_QP) {
		event.device = object->device;
		if ((uint32_t)object->owner.pid == pid)
			adopt_qp(&draft, object);
	}
}
