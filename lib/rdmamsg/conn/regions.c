// SPDX-License-Identifier: MIT
/* Memory that the program has registered, and the peer's access to it through the stream. */
#include <stdlib.h>
#include <string.h>

#include "conn/conn.h"
#include "conn/key.h"

struct rdmamsg_region {
	LIST_ENTRY(rdmamsg_region) all;
	struct conn *conn;
	char *memory;
	struct key key;
	int access;
	bool is_pinned;
	struct pin pin;
	unsigned int holds;
};

static struct rdmamsg_region *find_covering(struct conn *conn, const void *memory, size_t size,
					    int access)
{
	struct rdmamsg_region *region;

	LIST_FOREACH(region, &conn->regions, all) {
		uintptr_t offset = (uintptr_t)memory - (uintptr_t)region->memory;

		if (!(access & ~region->access) && range_fits(offset, size, region->key.size))
			return region;
	}
	return NULL;
}

bool hold_take(struct conn *conn, struct hold *hold, const void *memory, size_t size, int access)
{
	const struct transport *transport = conn->link->transport;

	if (!transport->pin)
		return false;

	hold->region = find_covering(conn, memory, size, access);
	if (hold->region) {
		hold->region->holds++;
		hold->pin = hold->region->pin;
	} else if (transport->pin(conn->link, &hold->pin, (void *)memory, size, access)) {
		return false;
	}
	hold->is_held = true;
	return true;
}

void hold_release(struct conn *conn, struct hold *hold)
{
	if (hold->region)
		hold->region->holds--;
	else if (hold->is_held)
		conn->link->transport->unpin(&hold->pin);
	*hold = (struct hold){};
}

int flight_start(struct conn *conn, struct flight *flight, struct transfer transfer)
{
	flight->transfer = transfer;
	flight->transfer.pin = flight->hold.pin;
	return conn->link->transport->transfer(conn->link, &flight->transfer);
}

/* Memory that the peer may only read can be read-only; any other may be read into. */
static int access_of(int flags)
{
	return (flags & RDMAMSG_REMOTE_READ ? ACCESS_REMOTE_READ : 0) |
	       (flags & RDMAMSG_REMOTE_WRITE ? ACCESS_REMOTE_WRITE : 0) |
	       (flags == RDMAMSG_REMOTE_READ ? 0 : ACCESS_LOCAL_WRITE);
}

static int give_key(struct conn *conn, struct rdmamsg_region *region)
{
	const struct transport *transport = conn->link->transport;

	if (!transport->pin) {
		region->key.number = ++conn->last_region_key;
		return 0;
	}

	int err = transport->pin(conn->link, &region->pin, region->memory, region->key.size,
				 region->access);

	region->is_pinned = !err;
	region->key.address = (uintptr_t)region->memory;
	region->key.number = region->pin.remote_key;
	return err;
}

static int add_region(struct conn *conn, struct rdmamsg_region **added, void *memory, size_t size,
		      int flags)
{
	int err = conn_check_open(conn);

	if (err)
		return err;

	struct rdmamsg_region *region = malloc(sizeof(*region));

	if (!region)
		return fail(ENOMEM, "no memory for a region");
	*region = (struct rdmamsg_region){
		.conn = conn,
		.memory = memory,
		.key = { .size = size, .flags = flags },
		.access = access_of(flags),
	};
	err = give_key(conn, region);
	if (err) {
		free(region);
		return err;
	}
	LIST_INSERT_HEAD(&conn->regions, region, all);
	*added = region;
	return 0;
}

int rdmamsg_register(struct rdmamsg *conn, struct rdmamsg_region **region, void *memory,
		     size_t size, int flags)
{
	int err = check_flags(flags, RDMAMSG_REMOTE_READ | RDMAMSG_REMOTE_WRITE);

	*region = NULL;
	if (!err && (!memory || !size))
		err = fail(EINVAL, "a region cannot be empty");
	if (!err)
		err = handle_enter(conn, &conn_ops);
	if (err)
		return err;
	err = add_region(conn_of(conn), region, memory, size, flags);
	handle_leave(conn);
	return err;
}

struct rdmamsg_key rdmamsg_region_key(const struct rdmamsg_region *region)
{
	return key_encode(&region->key);
}

static void unpin(struct rdmamsg_region *region)
{
	if (region->is_pinned)
		region->conn->link->transport->unpin(&region->pin);
	region->is_pinned = false;
}

int rdmamsg_deregister(struct rdmamsg_region *region)
{
	if (!region)
		return 0;

	struct rdmamsg *handle = &region->conn->handle;
	int err = handle_enter(handle, &conn_ops);

	if (err)
		return err;
	if (region->holds) {
		err = fail(EBUSY, "a call in another thread is using the region");
	} else {
		unpin(region);
		LIST_REMOVE(region, all);
		free(region);
	}
	handle_leave(handle);
	return err;
}

void regions_unpin(struct conn *conn)
{
	struct rdmamsg_region *region;

	LIST_FOREACH(region, &conn->regions, all)
		unpin(region);
}

void regions_free(struct conn *conn)
{
	struct rdmamsg_region *next;

	for (struct rdmamsg_region *region = LIST_FIRST(&conn->regions); region; region = next) {
		next = LIST_NEXT(region, all);
		free(region);
	}
}

/* The memory that a frame names, if the peer may have that access to all of it. */
static char *locate(struct conn *conn, const struct frame *frame, uint64_t size, int access)
{
	struct rdmamsg_region *region;

	LIST_FOREACH(region, &conn->regions, all) {
		uint64_t offset = frame->address - region->key.address;

		if (region->key.number == frame->key && region->access & access &&
		    range_fits(offset, size, region->key.size))
			return region->memory + offset;
	}
	return NULL;
}

static int answer(struct conn *conn, enum frame_type type, const void *payload, size_t size)
{
	if (conn_is_quiet(conn))
		return 0;
	return stream_queue(conn, (struct frame){ type, .payload_size = size }, payload);
}

/* The region is looked up for every part: it may be deregistered between two. */
int on_put(struct conn *conn, const struct frame_part *part)
{
	char *memory = locate(conn, &part->frame, part->frame.payload_size, ACCESS_REMOTE_WRITE);

	if (memory)
		memcpy(memory + part->offset, part->bytes, part->count);
	if (!part_is_last(part))
		return 0;
	return answer(conn, memory ? FRAME_REPLY : FRAME_REFUSED, NULL, 0);
}

int on_get(struct conn *conn, const struct frame_part *part)
{
	uint64_t size = part->frame.value;

	if (size > MAX_PAYLOAD)
		return fail(EPROTO, "the peer asked to read %ju bytes at once", (uintmax_t)size);

	const char *memory = locate(conn, &part->frame, size, ACCESS_REMOTE_READ);

	return memory ? answer(conn, FRAME_REPLY, memory, size) :
			answer(conn, FRAME_REFUSED, NULL, 0);
}
