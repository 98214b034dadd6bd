// SPDX-License-Identifier: MIT
#include "expose.h"

#include "../queue.h"

void expose_begin(struct call *call, struct exposed *queues)
{
	mlx5dv_init_obj_event *event = (mlx5dv_init_obj_event *)call->record;

	event->wq = serial_of(queues->objects[EXPOSED_WQ] = call_object(call, KIND_WQ, queues->wq));
	event->srq =
		serial_of(queues->objects[EXPOSED_SRQ] = call_object(call, KIND_SRQ, queues->srq));
	event->cq = serial_of(queues->objects[EXPOSED_CQ] = call_object(call, KIND_CQ, queues->cq));
	event->qp = serial_of(queues->objects[EXPOSED_QP] = call_object(call, KIND_QP, queues->qp));
	call_enter(call);
}

bool expose_end(struct call *call, const struct exposed *queues)
{
	bool exposed = call->traced && !call_failed(call);

	for (size_t i = 0; exposed && i < COUNT(queues->objects); i++) {
		if (!object_alive(queues->objects[i]))
			continue;
		call->subject = queues->objects[i];
		call->effect = EFFECT_CHANGES;
		if (!record_has(&call->record->record, IS_DIRECT))
			queues_bypass(call->subject);
	}
	call_return(call);
	return exposed;
}
