// SPDX-License-Identifier: MIT
/*
 * The kernel resumes a dump by position, not by id. When objects that it has already sent vanish,
 * it skips as many live ones at the start of its next reply, and sets no flag. So objects that may
 * have been skipped are asked for by id.
 */
#include "objects.h"

#include <errno.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>

#include "reply.h"
#include "table.h"

/* A shorter reply had room left even in the kernel's smallest buffer, so it was the last. */
#define FULL_REPLY_BYTES 2048
/* The search between two replies ends after this many unused ids in a row. */
#define BOUNDARY_MISSES 32

struct listing {
	struct nldev *nldev;
	uint32_t device;
	enum rdmares_kind kind;
	struct rdmares_table *table;
	struct rdmares_table boundaries; /* the last object of each full reply */
	struct rdmares_table skipped;
};

static int add_copy(struct rdmares_table *table, const struct rdmares_object *object)
{
	struct rdmares_object *copy = rdmares_table_add(table);

	if (!copy)
		return -ENOMEM;
	*copy = *object;
	return 0;
}

static int on_dump(const struct nlmsghdr *message, void *context)
{
	struct listing *listing = context;
	struct rdmares_table *table = listing->table;
	int err = rdmares_parse_objects(message, listing->kind, table);

	if (err || message->nlmsg_len < FULL_REPLY_BYTES || !table->count)
		return err;
	return add_copy(&listing->boundaries, &table->objects[table->count - 1]);
}

static int on_object(const struct nlmsghdr *message, void *context)
{
	struct listing *listing = context;

	return rdmares_parse_objects(message, listing->kind, &listing->skipped);
}

/* Returns -ENOENT if there is no such object, and -EAGAIN if it is not on that port. */
static int ask_for(struct listing *listing, uint32_t id, uint32_t port)
{
	const struct kind_layout *layout = &rdmares_layouts[listing->kind];
	struct nlmsghdr *request = nldev_request(listing->nldev, layout->command, 0);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, listing->device);
	mnl_attr_put_u32(request, layout->id, id);
	if (layout->has_port)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, port ? port : 1);
	return nldev_exchange(listing->nldev, on_object, listing);
}

static bool is_listed(const struct listing *listing, uint32_t id)
{
	return rdmares_table_find(listing->table, listing->device, id);
}

/* Confirms each disappearance since the previous reading. */
static int recover_known(struct listing *listing, const struct rdmares_table *previous)
{
	for (size_t i = 0; i < previous->count; i++) {
		const struct rdmares_object *old = &previous->objects[i];

		if (old->device != listing->device || old->is_unlisted ||
		    is_listed(listing, old->id))
			continue;

		int err = ask_for(listing, old->id, old->port);

		/* It exists, but an object without a port cannot be asked for. */
		if (err == -EAGAIN)
			err = add_copy(&listing->skipped, old);
		if (err == -ENOMEM)
			return err;
	}
	return 0;
}

/* With no previous reading, tries the ids that follow each reply's last. */
static int recover_at_boundaries(struct listing *listing)
{
	for (size_t i = 0; i < listing->boundaries.count; i++) {
		const struct rdmares_object *last = &listing->boundaries.objects[i];
		uint32_t id = last->id + 1;

		for (int misses = 0; misses < BOUNDARY_MISSES && !is_listed(listing, id); id++) {
			int err = ask_for(listing, id, last->port);

			if (err == -ENOMEM)
				return err;
			misses = err ? misses + 1 : 0;
		}
	}
	return 0;
}

static int recover(struct listing *listing, const struct rdmares_table *previous)
{
	int err = previous ? recover_known(listing, previous) : recover_at_boundaries(listing);

	for (size_t i = 0; !err && i < listing->skipped.count; i++)
		err = add_copy(listing->table, &listing->skipped.objects[i]);
	if (listing->skipped.count)
		rdmares_table_sort(listing->table);
	return err;
}

int rdmares_read_objects(struct nldev *nldev, uint32_t device, enum rdmares_kind kind,
			 struct rdmares_table *table, const struct rdmares_table *previous)
{
	struct listing listing = { .nldev = nldev, .device = device, .kind = kind, .table = table };
	struct nlmsghdr *request = nldev_request(nldev, rdmares_layouts[kind].command, NLM_F_DUMP);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device);
	/* Without this the kernel leaves out SRD and DC QPs. */
	if (kind == RDMARES_QP)
		mnl_attr_put_u8(request, ATTR_DRIVER_DETAILS, 1);

	int dump_err = nldev_exchange(nldev, on_dump, &listing);

	rdmares_table_sort(table);

	int err = recover(&listing, previous);

	free(listing.boundaries.objects);
	free(listing.skipped.objects);
	return err ? err : dump_err;
}

int rdmares_read_qp(struct rdmares_object *qp, uint32_t device, uint32_t port, uint32_t lqpn)
{
	struct nldev nldev;
	struct listing listing = { .nldev = &nldev, .device = device, .kind = RDMARES_QP };
	int err = nldev_open(&nldev);

	if (err)
		return err;
	err = ask_for(&listing, lqpn, port);
	nldev_close(&nldev);
	if (!err && !listing.skipped.count)
		err = -ENOENT;
	if (!err) {
		*qp = listing.skipped.objects[0];
		qp->owner.pid = qp->creator ? rdmares_process_of(qp->creator) : 0;
	}
	free(listing.skipped.objects);
	return err;
}
