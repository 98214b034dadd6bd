// SPDX-License-Identifier: MIT
/* Devices, their ports and GID tables, and address handles. */
#include <stdlib.h>

#include "apply.h"
#include "base/memory.h"

#define MOST_PORTS 256
#define MOST_GIDS 4096

struct port *context_port(const struct context *context, uint32_t number)
{
	for (size_t i = 0; context && i < context->port_count; i++) {
		if (context->ports[i].number == number)
			return &context->ports[i];
	}
	return NULL;
}

const gid_event *port_gid(const struct port *port, uint32_t index)
{
	for (size_t i = 0; port && i < port->gid_count; i++) {
		if (port->gids[i].index == index)
			return &port->gids[i];
	}
	return NULL;
}

struct port *qp_port(const struct qp *qp)
{
	const struct context *context = object_context(&qp->object);

	if (qp->mask & IBV_QP_PORT)
		return context_port(context, qp->attributes.port_num);
	return context && context->port_count == 1 ? context->ports : NULL;
}

void free_context(struct context *context)
{
	for (size_t i = 0; i < context->port_count; i++)
		free(context->ports[i].gids);
	free(context->ports);
}

/* udev can rename a device, and a vendor that resells an adapter can give it its own id. */
static enum adapter adapter_of(const char *name, uint32_t vendor_id)
{
	if (!strncmp(name, "mlx", 3))
		return name[3] == '5' ? ADAPTER_MLX5 : ADAPTER_OTHER;
	switch (vendor_id) {
	case 0xffffff:
		return ADAPTER_SOFT_ROCE;
	case 0x2c9:
	case 0x15b3:
		return ADAPTER_MLX5;
	case 0x1d0f:
		return ADAPTER_EFA;
	case 0x8086:
		return ADAPTER_IRDMA;
	case 0x14e4:
		return ADAPTER_BNXT;
	default:
		return ADAPTER_OTHER;
	}
}

enum adapter object_adapter(const struct object *object)
{
	const struct context *context = object_context(object);

	return context ? context->adapter : ADAPTER_OTHER;
}

bool is_on_iwarp(const struct object *object)
{
	const struct context *context = object_context(object);

	return context && context->transport == IBV_TRANSPORT_IWARP;
}

static void describe_device(struct process *process, const device_event *event)
{
	struct context *context = object_get(process, KIND_CONTEXT, event->context);

	if (!context)
		return;
	memcpy(context->name, event->name, sizeof(event->name));
	context->described = true;
	context->transport = event->transport;
	context->adapter = adapter_of(context->name, event->vendor_id);
	context->comp_vectors = event->num_comp_vectors;
	context->limits = GROUP_GET(struct device_limits, event, max_mr_size);
}

static void describe_port(struct process *process, const port_event *event)
{
	struct context *context = object_get(process, KIND_CONTEXT, event->context);
	struct port *port = context_port(context, event->port_num);

	if (!context || (!port && context->port_count == MOST_PORTS))
		return;
	if (!port)
		port = APPEND(context->ports, context->port_count);
	free(port->gids);
	*port = (struct port){ event->port_num, GROUP_GET(struct port_attributes, event, state),
			       event->gids_complete };
}

static void add_gid(struct process *process, const gid_event *event)
{
	struct port *port = context_port(process_object(process, KIND_CONTEXT, event->context),
					 event->port_num);

	if (port && port->gid_count < MOST_GIDS)
		*APPEND(port->gids, port->gid_count) = *event;
}

void apply_device(struct step *step)
{
	const void *event = step->record;
	bool created = step_succeeded(step) && step->subject;

	switch (step->info->like) {
	case EVENT_device:
		describe_device(step->process, event);
		break;
	case EVENT_port:
		describe_port(step->process, event);
		break;
	case EVENT_gid:
		add_gid(step->process, event);
		break;
	case EVENT_ibv_open_device:
		if (created)
			memcpy(((struct context *)step->subject)->name,
			       ((const ibv_open_device_event *)event)->device, sizeof(field_label));
		break;
	case EVENT_ibv_create_ah:
		if (created)
			((struct address_handle *)step->subject)->address =
				GROUP_GET(struct address_vector, (const ibv_create_ah_event *)event,
					  port_num);
		break;
	default:
		break;
	}
}
