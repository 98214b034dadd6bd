#include "expose.h"

#include "../queue.h"

void expose_begin(struct call *call, struct exposed *queues)
{
	mlx5dv_init_obj_event *event = (mlx5dv_init_obj_event *)call->record;

	event->wq = serial_of(queues->objects[0] = call_object(call, KIND_WQ, queues->wq));
	event->srq = serial_of(queues->objects[1] = call_object(call, KIND_SRQ, queues->srq));
	event->cq = serial_of(queues->objects[2] = call_object(call, KIND_CQ, queues->cq));
	event->qp = serial_of(queues->objects[3] = call_object(call, KIND_QP, queues->qp));
	call_enter(call);
}

int expose_end(struct call *call, const struct exposed *queues, int status)
{
	bool exposed = got_status(call, status);

	for (size_t i = 0; exposed && i < COUNT(queues->objects); i++) {
		if (!object_alive(queues->objects[i]))
			continue;
		watch_bypass(queues->objects[i]);
		call->subject = queues->objects[i];
		call->effect = EFFECT_CHANGES;
	}
	call_return(call);
	return status;
}
