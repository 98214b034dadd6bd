// SPDX-License-Identifier: MIT
/* Flow steering and its counters. */
#include "../call.h"
#include "../patch.h"

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	TRACE(ibv_create_flow);
	event.qp = serial(&call, qp);
	if (attr) {
		event.type = attr->type;
		event.priority = attr->priority;
		event.port = attr->port;
		event.num_of_specs = attr->num_of_specs;
		event.flags = attr->flags;
		call_has(&call, HAS_ATTRIBUTES);
	}
	call_enter(&call);
	return finish_created(&call, event.flow,
			      provider(qp->context)->extended.ibv_create_flow(qp, attr));
}

static int destroy_flow(struct ibv_flow *flow)
{
	TRACE(ibv_destroy_flow);
	event.flow = destroys(&call, flow);
	call_enter(&call);
	return finish_status(&call, provider(flow->context)->extended.ibv_destroy_flow(flow));
}

static struct ibv_flow_action *create_action(struct ibv_context *context,
					     struct ibv_flow_action_esp_attr *attr)
{
	TRACE(ibv_create_flow_action_esp);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_created(&call, event.action,
			      provider(context)->extended.create_flow_action_esp(context, attr));
}

static int modify_action(struct ibv_flow_action *action, struct ibv_flow_action_esp_attr *attr)
{
	TRACE(ibv_modify_flow_action_esp);
	event.action = serial(&call, action);
	call_enter(&call);
	return finish_status(
		&call, provider(action->context)->extended.modify_flow_action_esp(action, attr));
}

static int destroy_action(struct ibv_flow_action *action)
{
	TRACE(ibv_destroy_flow_action);
	event.action = destroys(&call, action);
	call_enter(&call);
	return finish_status(&call,
			     provider(action->context)->extended.destroy_flow_action(action));
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	TRACE(ibv_create_counters);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_created(&call, event.counters,
			      provider(context)->extended.create_counters(context, attr));
}

static int destroy_counters(struct ibv_counters *counters)
{
	TRACE(ibv_destroy_counters);
	event.counters = destroys(&call, counters);
	call_enter(&call);
	return finish_status(&call,
			     provider(counters->context)->extended.destroy_counters(counters));
}

static int attach_counters(struct ibv_counters *counters, struct ibv_counter_attach_attr *attr,
			   struct ibv_flow *flow)
{
	TRACE(ibv_attach_counters_point_flow);
	event.counters = serial(&call, counters);
	event.flow = serial(&call, flow);
	if (attr) {
		event.counter_desc = attr->counter_desc;
		event.index = attr->index;
	}
	call_enter(&call);

	struct verbs_context *table = &provider(counters->context)->extended;

	return finish_status(&call, table->attach_counters_point_flow(counters, attr, flow));
}

static int read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags)
{
	TRACE(ibv_read_counters);
	event.counters = serial(&call, counters);
	event.ncounters = count;
	event.flags = flags;
	call_enter(&call);

	struct verbs_context *table = &provider(counters->context)->extended;

	return finish_status(&call, table->read_counters(counters, values, count, flags));
}

PATCHER(KIND_CONTEXT, patch_flow_calls)(struct object *context)
{
	PATCH_EXTENDED(context, ibv_create_flow, create_flow);
	PATCH_EXTENDED(context, ibv_destroy_flow, destroy_flow);
	PATCH_EXTENDED(context, create_flow_action_esp, create_action);
	PATCH_EXTENDED(context, modify_flow_action_esp, modify_action);
	PATCH_EXTENDED(context, destroy_flow_action, destroy_action);
	PATCH_EXTENDED(context, create_counters, create_counters);
	PATCH_EXTENDED(context, destroy_counters, destroy_counters);
	PATCH_EXTENDED(context, attach_counters_point_flow, attach_counters);
	PATCH_EXTENDED(context, read_counters, read_counters);
}
