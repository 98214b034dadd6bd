// SPDX-License-Identifier: MIT
/* A device's limits, ports and GID table, asked of the library itself. */
#include <net/if.h>
#include <stdlib.h>

#include "../facts.h"
#include "../patch.h"
#include "../symbols.h"
#include "ibvtrace/convert.h"

#define MOST_PORTS 8
#define MOST_GIDS 512

IMPORT(ibv_query_device, "IBVERBS_1.1");
IMPORT(ibv_query_port, "IBVERBS_1.1");
IMPORT(_ibv_query_gid_table, "IBVERBS_1.11");

struct ports {
	unsigned int count;
	struct port_attributes port[MOST_PORTS];
	ssize_t gid_count; /* negative if the table could not be read */
	struct ibv_gid_entry gids[MOST_GIDS];
};

static bool query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	typeof(&ibv_query_device) query = imported(ibv_query_device);

	self.state = THREAD_QUIET;

	bool known = query && !query(context, attr);

	self.state = THREAD_BUSY;
	return known;
}

static void query_ports(struct ibv_context *context, unsigned int count, struct ports *ports)
{
	typeof(&ibv_query_port) query_port = imported(ibv_query_port);
	typeof(&_ibv_query_gid_table) query_gids = imported(_ibv_query_gid_table);

	self.state = THREAD_QUIET;
	while (query_port && ports->count < count && ports->count < MOST_PORTS) {
		struct ibv_port_attr attr = { 0 };

		if (query_port(context, ports->count + 1, (void *)&attr))
			break;
		ports->port[ports->count++] = convert_port(&attr);
	}
	ports->gid_count = -1;
	if (query_gids)
		ports->gid_count =
			query_gids(context, ports->gids, MOST_GIDS, 0, sizeof(*ports->gids));
	self.state = THREAD_BUSY;
}

static uint64_t digest_of(const struct ports *ports)
{
	const uint8_t *end =
		(const uint8_t *)&ports->gids[ports->gid_count < 0 ? 0 : ports->gid_count];
	uint64_t digest = 0xcbf29ce484222325;

	for (const uint8_t *byte = (const uint8_t *)ports; byte < end; byte++)
		digest = (digest ^ *byte) * 0x100000001b3;
	return digest;
}

static void publish_gid(struct object *object, const struct ibv_gid_entry *entry)
{
	struct context_state *state = object->patched;
	gid_event event = {
		.head.event = EVENT_gid,
		.context = object->serial,
		.port_num = entry->port_num,
		.index = entry->gid_index,
		.gid_type = (int32_t)entry->gid_type,
		.gid = convert_gid(&entry->gid),
	};

	if (entry->ndev_ifindex)
		if_indextoname(entry->ndev_ifindex, event.netdev);
	if (entry->port_num <= COUNT(state->usable_gids) && entry->gid_index <= UINT8_MAX)
		state->usable_gids[entry->port_num - 1][entry->gid_index / 64] |=
			1ULL << entry->gid_index % 64;
	publish_fact(&event.head, sizeof(event), NULL, 0, &object->facts);
}

static void publish_port(struct object *object, const struct ports *ports, unsigned int number)
{
	struct context_state *state = object->patched;
	port_event event = {
		.head.event = EVENT_port,
		.context = object->serial,
		.port_num = number,
		.gids_complete = ports->gid_count >= 0,
	};

	GROUP_SET(&event, state, ports->port[number - 1]);
	if (number <= COUNT(state->active_mtu)) {
		state->active_mtu[number - 1] = event.active_mtu;
		state->is_ethernet[number - 1] = event.link_layer == IBV_LINK_LAYER_ETHERNET;
		memset(state->usable_gids[number - 1], event.gids_complete ? 0 : 0xff,
		       sizeof(*state->usable_gids));
	}
	for (ssize_t i = 0; i < ports->gid_count; i++)
		event.gid_count += ports->gids[i].port_num == number;
	publish_fact(&event.head, sizeof(event), NULL, 0, &object->facts);
	for (ssize_t i = 0; i < ports->gid_count; i++) {
		if (ports->gids[i].port_num == number)
			publish_gid(object, &ports->gids[i]);
	}
}

static void refresh_ports(struct object *object, struct ibv_context *context)
{
	struct context_state *state = object->patched;
	struct ports *ports = calloc(1, sizeof(*ports));

	if (!ports)
		return;
	query_ports(context, state->port_count, ports);

	uint64_t digest = digest_of(ports);

	if (__atomic_exchange_n(&state->ports_digest, digest, __ATOMIC_RELAXED) != digest) {
		struct saved_state saved_state = tracer_lock();

		keep_trim(&object->facts, 1);
		tracer_unlock(saved_state);
		for (unsigned int number = 1; number <= ports->count; number++)
			publish_port(object, ports, number);
	}
	free(ports);
}

void publish_device(struct object *object, struct ibv_context *context)
{
	struct context_state *state = object ? object->patched : NULL;
	struct ibv_device_attr attr = { 0 };
	struct saved_state saved_state = save_state();

	if (state && query_device(context, &attr)) {
		device_event event = {
			.head.event = EVENT_device,
			.context = object->serial,
			.transport = context->device->transport_type,
			.node_guid = be64toh(attr.node_guid),
			.vendor_id = attr.vendor_id,
			.num_comp_vectors = context->num_comp_vectors,
		};

		memcpy(event.name, state->device, sizeof(event.name));
		GROUP_SET(&event, max_mr_size, convert_limits(&attr));
		publish_fact(&event.head, sizeof(event), NULL, 0, &object->facts);
		state->port_count = attr.phys_port_cnt;
		refresh_ports(object, context);
	}
	restore_state(saved_state);
}

void publish_ports(struct ibv_context *context)
{
	struct object *object = object_find(KIND_CONTEXT, context);

	if (!object_alive(object) || !object->patched || !object->facts.count)
		return;

	struct saved_state saved_state = save_state();

	refresh_ports(object, context);
	restore_state(saved_state);
}

void publish_ports_for(struct ibv_context *context, const struct ibv_ah_attr *address,
		       enum ibv_mtu mtu)
{
	struct object *object = object_find(KIND_CONTEXT, context);
	const struct context_state *state = object ? object->patched : NULL;
	unsigned int port = address->port_num - 1;
	unsigned int index = address->grh.sgid_index;

	if (!state || port >= COUNT(state->active_mtu))
		return;
	if (mtu > state->active_mtu[port] ||
	    (address->is_global && !(state->usable_gids[port][index / 64] >> index % 64 & 1)))
		publish_ports(context);
}
