// SPDX-License-Identifier: MIT
/* Flows, their actions and their counters. */
#include "standin.h"

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	struct ibv_flow *flow = allocate(sizeof(*flow));

	flow->context = qp->context;
	return flow;
}

static int destroy_flow(struct ibv_flow *flow)
{
	free(flow);
	return 0;
}

static struct ibv_flow_action *create_action(struct ibv_context *context,
					     struct ibv_flow_action_esp_attr *attr)
{
	struct ibv_flow_action *action = allocate(sizeof(*action));

	action->context = context;
	return action;
}

static int modify_action(struct ibv_flow_action *action, struct ibv_flow_action_esp_attr *attr)
{
	return 0;
}

static int destroy_action(struct ibv_flow_action *action)
{
	free(action);
	return 0;
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	struct ibv_counters *counters = allocate(sizeof(*counters));

	counters->context = context;
	return counters;
}

static int attach_counters(struct ibv_counters *counters, struct ibv_counter_attach_attr *attr,
			   struct ibv_flow *flow)
{
	return flow ? ENOTSUP : 0;
}

static int read_counters(struct ibv_counters *counters, uint64_t *values, uint32_t count,
			 uint32_t flags)
{
	memset(values, 0, count * sizeof(*values));
	return 0;
}

static int destroy_counters(struct ibv_counters *counters)
{
	free(counters);
	return 0;
}

void set_flow_ops(struct verbs_context *verbs)
{
	verbs->ibv_create_flow = create_flow;
	verbs->ibv_destroy_flow = destroy_flow;
	verbs->create_flow_action_esp = create_action;
	verbs->modify_flow_action_esp = modify_action;
	verbs->destroy_flow_action = destroy_action;
	verbs->create_counters = create_counters;
	verbs->attach_counters_point_flow = attach_counters;
	verbs->read_counters = read_counters;
	verbs->destroy_counters = destroy_counters;
}
