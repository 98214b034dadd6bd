// SPDX-License-Identifier: MIT
/* The facts about devices that rules need. ibvtrace asks for them itself, through libibverbs. */
#include <dlfcn.h>
#include <endian.h>
#include <net/if.h>
#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/clock.h"
#include "ibvtrace/convert.h"
#include "rdmares/rdmares.h"
#include "translator.h"

#define MOST_PORTS 8
#define MOST_GIDS 512
/* An MTU can change without an event. */
#define FRESH (1 * SECOND)

struct description {
	device_event device; /* its size is 0 if the device could not be opened */
	struct port_attributes ports[MOST_PORTS];
	unsigned int port_count;
	ssize_t gid_count; /* negative if the table could not be read */
	struct ibv_gid_entry gids[MOST_GIDS];
};

struct device_facts {
	char name[RDMARES_NAME_SIZE];
	uint64_t asked_at;    /* 0 if it must be asked again */
	uintptr_t generation; /* moves on when the description changes */
	struct description description;
};

/* Loaded at need, so that the other subcommands run where rdma-core is not installed. */
static void *verb_named(const char *name, const char *version)
{
	static void *library;

	library = library ?: dlopen("libibverbs.so.1", RTLD_NOW);
	return library ? dlvsym(library, name, version) : NULL;
}

#define VERB(name, version) ((typeof(&name))verb_named(#name, "IBVERBS_" version))

static void ask_ports(struct ibv_context *context, unsigned int count, struct description *out)
{
	typeof(&_ibv_query_gid_table) query_gids = VERB(_ibv_query_gid_table, "1.11");

	while (out->port_count < count && out->port_count < MOST_PORTS) {
		struct ibv_port_attr attr = { 0 };

		if (VERB(ibv_query_port, "1.1")(context, out->port_count + 1, (void *)&attr))
			break;
		out->ports[out->port_count++] = convert_port(&attr);
	}
	out->gid_count =
		query_gids ? query_gids(context, out->gids, MOST_GIDS, 0, sizeof(*out->gids)) : -1;
}

/* The context is not kept, since an open one can hold up the removal of its device. */
static void ask_device(struct ibv_device *device, struct description *out)
{
	struct ibv_context *context = VERB(ibv_open_device, "1.1")(device);
	struct ibv_device_attr attr = { 0 };

	if (!context)
		return;
	if (!VERB(ibv_query_device, "1.1")(context, &attr)) {
		out->device = (device_event){
			{ sizeof(out->device), EVENT_device },
			.transport = device->transport_type,
			.node_guid = be64toh(attr.node_guid),
			.vendor_id = attr.vendor_id,
			.num_comp_vectors = context->num_comp_vectors,
		};
		memcpy(out->device.name, device->name, sizeof(out->device.name));
		GROUP_SET(&out->device, max_mr_size, convert_limits(&attr));
		ask_ports(context, attr.phys_port_cnt, out);
	}
	VERB(ibv_close_device, "1.1")(context);
}

static void ask(struct device_facts *facts)
{
	typeof(&ibv_get_device_list) list = VERB(ibv_get_device_list, "1.1");
	struct ibv_device **devices = list ? list(NULL) : NULL;
	struct description *fresh = allocate(sizeof(*fresh));

	for (struct ibv_device **device = devices; device && *device; device++) {
		if (!strcmp((*device)->name, facts->name))
			ask_device(*device, fresh);
	}
	if (devices)
		VERB(ibv_free_device_list, "1.1")(devices);

	/* Padding that differs only has the facts published once more. */
	const void *before = &facts->description;

	if (fresh->device.head.size && memcmp((const void *)fresh, before, sizeof(*fresh)) != 0) {
		memcpy(&facts->description, fresh, sizeof(*fresh));
		facts->generation++;
	}
	free(fresh);
}

/* Every device is named at once, as one that is being removed has left netlink already. */
void learn_devices(struct translator *translator)
{
	struct rdmares res;

	if (rdmares_read_devices(&res))
		return;
	for (size_t i = 0; i < res.device_count; i++) {
		struct device_facts *facts = map_get(&translator->devices, res.devices[i].index);

		if (!facts) {
			facts = allocate(sizeof(*facts));
			map_put(&translator->devices, res.devices[i].index, facts);
		}
		memcpy(facts->name, res.devices[i].name, sizeof(facts->name));
	}
	rdmares_free(&res);
}

static struct device_facts *facts_of(struct translator *translator, uint32_t index)
{
	struct device_facts *facts = map_get(&translator->devices, index);

	if (!facts) {
		facts = allocate(sizeof(*facts));
		map_put(&translator->devices, index, facts);
	}
	if (!*facts->name && (!facts->asked_at || translator->time - facts->asked_at >= FRESH)) {
		learn_devices(translator);
		facts->asked_at = *facts->name ? 0 : translator->time;
	}
	return facts;
}

const char *device_name(struct translator *translator, uint32_t index)
{
	return facts_of(translator, index)->name;
}

void invalidate_device(struct translator *translator, uint32_t index)
{
	facts_of(translator, index)->asked_at = 0;
}

static void publish_gid(const struct draft *draft, uint32_t context,
			const struct ibv_gid_entry *entry)
{
	gid_event event = {
		{ sizeof(event), EVENT_gid },	      .context = context,
		.port_num = entry->port_num,	      .index = entry->gid_index,
		.gid_type = (int32_t)entry->gid_type, .gid = convert_gid(&entry->gid),
	};

	if (entry->ndev_ifindex)
		if_indextoname(entry->ndev_ifindex, event.netdev);
	publish_for(draft->translator, draft->owner, &event.head);
}

static void publish_port(const struct draft *draft, uint32_t context,
			 const struct description *description, unsigned int number)
{
	port_event event = {
		{ sizeof(event), EVENT_port },
		.context = context,
		.port_num = number,
		.gids_complete = description->gid_count >= 0,
	};

	GROUP_SET(&event, state, description->ports[number - 1]);
	for (ssize_t i = 0; i < description->gid_count; i++)
		event.gid_count += description->gids[i].port_num == number;
	publish_for(draft->translator, draft->owner, &event.head);
	for (ssize_t i = 0; i < description->gid_count; i++) {
		if (description->gids[i].port_num == number)
			publish_gid(draft, context, &description->gids[i]);
	}
}

void describe_device(const struct draft *draft, uint32_t context)
{
	struct translator *translator = draft->translator;
	uint32_t index = draft->event->device;

	if (draft->owner->is_traced)
		return;

	struct device_facts *facts = facts_of(translator, index);

	if (!facts->asked_at || translator->time - facts->asked_at >= FRESH) {
		ask(facts);
		facts->asked_at = translator->time;
	}
	if ((uintptr_t)map_get(&draft->owner->devices, index) == facts->generation)
		return;
	map_put(&draft->owner->devices, index, (void *)facts->generation);

	device_event device = facts->description.device;

	device.context = context;
	publish_for(translator, draft->owner, &device.head);
	for (unsigned int number = 1; number <= facts->description.port_count; number++)
		publish_port(draft, context, &facts->description, number);
}

void free_devices(struct translator *translator)
{
	map_for_each(struct device_facts, facts, &translator->devices)
		free(facts);
	map_free(&translator->devices);
}
