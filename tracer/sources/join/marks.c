/* Processes, devices, regions and the connection manager. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "objects.h"

#define LID_INDEX UINT32_MAX
#define REJECTED_BY_PROGRAM 28

static uint64_t digest_bytes(const uint8_t bytes[16])
{
	uint64_t halves[2];

	memcpy(halves, bytes, sizeof(halves));
	return hash_mix(hash_mix(1, halves[0]), halves[1]);
}

static uint64_t digest_lid(uint16_t lid)
{
	return hash_mix(UINT64_MAX, lid);
}

static uint64_t index_key(uint32_t port, uint32_t index)
{
	return (uint64_t)port << 32 | index;
}

static void add_address(struct known_process *process, uint32_t context, uint64_t index,
			uint64_t address)
{
	struct known_device *device = map_get(&process->devices, context);
	size_t at = 0;

	if (!device) {
		device = allocate(sizeof(*device));
		map_put(&process->devices, context, device);
	}
	while (at < device->address_count && device->addresses[at] != address)
		at++;
	if (at == device->address_count)
		*APPEND(device->addresses, device->address_count) = address;
	map_put(&device->by_index, index, (void *)(at + 1));
}

uint64_t source_address(const struct known_process *process, uint32_t context,
			const struct address_vector *path)
{
	const struct known_device *device = map_get(&process->devices, context);
	uint64_t index = index_key(path->port_num, path->is_global ? path->sgid_index : LID_INDEX);
	size_t place = device ? (size_t)map_get(&device->by_index, index) : 0;

	return place ? device->addresses[place - 1] : 0;
}

uint64_t destination_address(const struct address_vector *path)
{
	return path->is_global ? digest_bytes(path->dgid.raw) : digest_lid(path->dlid);
}

void mark_by_address(const struct known_process *process, uint32_t context, enum mark_role role,
		     enum relation relation, uint64_t number, uint64_t time)
{
	const struct known_device *device = map_get(&process->devices, context);

	for (size_t i = 0; device && i < device->address_count; i++)
		put_mark(process, role, MARK_FIRST_LIKELY,
			 key_of(relation, device->addresses[i], number), time);
}

static uint64_t object_key(enum kind kind, uint32_t serial)
{
	return (uint64_t)kind << 32 | serial;
}

struct known_object *known_object(const struct known_process *process, enum kind kind,
				  uint32_t serial)
{
	return map_get(&process->objects, object_key(kind, serial));
}

static struct known_object *learn(struct known_process *process, enum kind kind, uint32_t serial)
{
	struct known_object *object = known_object(process, kind, serial);

	if (!object) {
		object = allocate(sizeof(*object));
		map_put(&process->objects, object_key(kind, serial), object);
	}
	return object;
}

static void forget(struct known_process *process, enum kind kind, uint32_t serial)
{
	struct known_object *object = known_object(process, kind, serial);

	if (object)
		map_remove(&process->objects, object_key(kind, serial), object);
	free(object);
}

static void learn_region(struct known_process *process, const ibv_reg_mr_event *event)
{
	const struct known_object *pd = known_object(process, KIND_PD, event->pd);
	struct known_object *region = learn(process, KIND_MR, event->mr);
	uint64_t start = record_has(&event->head.record, HAS_IOVA) ? event->iova : event->addr;

	region->pd = event->pd;
	region->rkey = event->rkey;
	region->reach = (struct reach){ start, event->length, event->access };
	if (pd && event->access & ~IBV_ACCESS_LOCAL_WRITE)
		mark_by_address(process, pd->context, MARK_CAUSE, RELATION_KEY_KNOWN, event->rkey,
				event->head.record.time);
}

static void learn_handle(struct known_process *process, const ibv_create_ah_event *event)
{
	struct address_vector path = GROUP_GET(struct address_vector, event, port_num);

	learn(process, KIND_AH, event->ah)->there = destination_address(&path);
}

static uint64_t digest_endpoint(const struct net_address *address)
{
	return hash_mix(digest_bytes(address->bytes), address->port);
}

static void mark_cm_event(struct known_process *process, const rdma_get_cm_event_event *event)
{
	struct known_object *id = learn(process, KIND_CM_ID, event->cm_id);
	enum rdma_cm_event_type type = event->event_type;
	uint64_t time = event->head.record.time;

	if (record_has(&event->head.record, HAS_ADDR) && !id->passive &&
	    (type == RDMA_CM_EVENT_ADDR_RESOLVED || type == RDMA_CM_EVENT_ROUTE_RESOLVED ||
	     type == RDMA_CM_EVENT_CONNECT_REQUEST)) {
		id->here = digest_endpoint(&event->src_addr);
		id->there = digest_endpoint(&event->dst_addr);
		id->passive = type == RDMA_CM_EVENT_CONNECT_REQUEST;
	}
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST && id->here)
		put_mark(process, MARK_EFFECT, MARK_FIRST,
			 key_of(RELATION_CONNECT, id->there, id->here), time);
	if (id->here && !id->passive &&
	    (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_CONNECT_RESPONSE ||
	     (type == RDMA_CM_EVENT_REJECTED && event->status == REJECTED_BY_PROGRAM)))
		put_mark(process, MARK_EFFECT, MARK_FIRST,
			 key_of(RELATION_ANSWER, id->there, id->here), time);
}

static void mark_cm_call(const struct known_process *process, const struct record *record,
			 uint32_t serial)
{
	const struct known_object *id = known_object(process, KIND_CM_ID, serial);

	if (id && id->here)
		put_mark(process, MARK_CAUSE, MARK_FIRST,
			 key_of(id->passive ? RELATION_ANSWER : RELATION_CONNECT, id->here,
				id->there),
			 record->time);
}

static void read_success(struct known_process *process, const struct record *record,
			 const struct event_info *info)
{
	const void *event = record;

	if (info->like == EVENT_ibv_alloc_pd)
		learn(process, KIND_PD, ((const ibv_alloc_pd_event *)event)->pd)->context =
			((const ibv_alloc_pd_event *)event)->context;
	else if (info->like == EVENT_ibv_reg_mr)
		learn_region(process, event);
	else if (info->like == EVENT_ibv_create_ah)
		learn_handle(process, event);
	else if (info->like == EVENT_rdma_get_cm_event)
		mark_cm_event(process, event);

	if (!info->gone)
		return;

	uint32_t serial = field_get(record, info->gone);
	const struct known_object *gone = known_object(process, info->gone->type->kind, serial);

	if (gone && info->like == EVENT_ibv_dereg_mr)
		mark_region_end(process, gone, record);
	forget(process, info->gone->type->kind, serial);
}

static void free_process(struct known_process *process)
{
	map_for_each(struct known_qp, qp, &process->qps) {
		mark_qp_end(process, qp, 0);
		free(qp);
	}
	map_for_each(struct known_device, device, &process->devices) {
		map_free(&device->by_index);
		free(device->addresses);
		free(device);
	}
	map_for_each(struct known_object, object, &process->objects)
		free(object);
	map_free(&process->devices);
	map_free(&process->qps);
	map_free(&process->objects);
	free(process);
}

static void note_loss(struct marker *marker, uint32_t pid)
{
	map_for_each(struct known_process, process, &marker->processes) {
		if (process->has_holes || (pid && process != map_get(&marker->processes, pid)))
			continue;
		process->has_holes = true;
		map_for_each(struct known_qp, qp, &process->qps)
			mark_qp_end(process, qp, 0);
	}
}

static void follow_process(struct marker *marker, const struct record *record)
{
	struct known_process *process = map_get(&marker->processes, record->pid);

	if (process) {
		map_remove(&marker->processes, record->pid, process);
		free_process(process);
	}
	if (record->event == EVENT_process) {
		process = allocate(sizeof(*process));
		process->marker = marker;
		map_put(&marker->processes, record->pid, process);
	}
}

void marker_read(struct marker *marker, const struct record *record)
{
	const struct event_info *info = event_info(record->event);
	const port_event *port = (const void *)record;
	const gid_event *gid = (const void *)record;

	if (info->id == EVENT_process || info->id == EVENT_process_exit)
		follow_process(marker, record);
	if (info->id == EVENT_lost)
		note_loss(marker, record->pid);

	struct known_process *process = map_get(&marker->processes, record->pid);

	if (!process)
		return;
	mark_traffic(process, record, info->like);
	if (info->id == EVENT_port && port->lid)
		add_address(process, port->context, index_key(port->port_num, LID_INDEX),
			    digest_lid(port->lid));
	else if (info->id == EVENT_gid)
		add_address(process, gid->context, index_key(gid->port_num, gid->index),
			    digest_bytes(gid->gid.raw));
	else if (record->phase == PHASE_RETURN && !record_failed(record))
		read_success(process, record, info);
	else if (record->phase == PHASE_ENTER && info->like == EVENT_rdma_connect)
		mark_cm_call(process, record, ((const rdma_connect_event *)record)->cm_id);
	else if (record->phase == PHASE_ENTER && info->like == EVENT_rdma_reject)
		mark_cm_call(process, record, ((const rdma_reject_event *)record)->cm_id);
}

void marker_free(struct marker *marker)
{
	map_for_each(struct known_process, process, &marker->processes)
		free_process(process);
	map_free(&marker->processes);
}
