// SPDX-License-Identifier: MIT
/* Exact bytes for every QP of a Soft-RoCE device, counted by kernel probes. */
#include <stdlib.h>

#include "kernel-probes/host.h"
#include "kernel-probes/plans.h"
#include "sources.h"
#include "text/message.h"

struct counting {
	struct probes *probes;
	struct buf missing; /* the keys whose QPs the last sample lacked, sorted */
};

/* A device's driver is unknown without ib_uverbs; then only the QPs that were counted are. */
static bool is_soft_roce(const struct rdmares_device *device)
{
	return !strcmp(device->driver, "rxe");
}

bool probes_source_lacks_privilege(void)
{
	return probes_are_built && module_is_present("rdma_rxe") && !host_grants_probes();
}

/* Most users lack the privilege, which is no failure. */
static void *probes_source_open(void)
{
	struct buf messages = { 0 };
	struct probes *probes = NULL;

	if (probes_are_built && module_is_present("rdma_rxe") && host_grants_probes())
		probes = probes_count_bytes(&messages);
	if (messages.length)
		print_message("no byte rates for untraced QPs: %.*s", (int)messages.length - 1,
			      messages.data);
	buf_free(&messages);
	if (!probes)
		return NULL;

	struct counting *counting = allocate(sizeof(*counting));

	counting->probes = probes;
	return counting;
}

static void fill(struct snapshot *snapshot, const struct rdmares_object *qp,
		 const struct probe_qp_bytes *bytes)
{
	struct exact_counters *exact = source_claim(&probes_source, snapshot, qp);

	if (!exact)
		return;
	exact->bytes[SEND] = bytes->sent;
	exact->bytes[RECEIVE] = bytes->received;
}

/* Claims the QP that a key names. Returns false if the sample lacks it. */
static bool fill_counted(struct probes *probes, struct snapshot *snapshot,
			 const struct probe_qp_key *key)
{
	const struct rdmares_object *qp = rdmares_find(&snapshot->res, RDMARES_QP, key->device,
						       rdmares_qp_id(key->qp_num, 1));
	struct probe_qp_bytes bytes;

	if (qp && probes_map_get(probes, BYTES_MAP, key, &bytes))
		fill(snapshot, qp, &bytes);
	return qp;
}

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct probe_qp_key));
}

static bool was_missing(const struct counting *counting, const struct probe_qp_key *key)
{
	const struct buf *missing = &counting->missing;

	return missing->length && bsearch(key, missing->data, missing->length / sizeof(*key),
					  sizeof(*key), compare_keys);
}

/* Only QPs that have carried data have an entry, so idle ones cost no system call. */
static void fill_all_counted(struct counting *counting, struct snapshot *snapshot)
{
	struct probes *probes = counting->probes;
	struct buf missing = { 0 };
	struct probe_qp_key key;
	struct probe_qp_key next;
	bool more = probes_map_next(probes, BYTES_MAP, NULL, &key);

	for (; more; key = next) {
		next = key;
		more = probes_map_next(probes, BYTES_MAP, &key, &next);
		if (fill_counted(probes, snapshot, &key))
			continue;
		/* The first time, the QP may be newer than the sample, and not gone. */
		if (was_missing(counting, &key))
			probes_map_delete(probes, BYTES_MAP, &key);
		else
			buf_bytes(&missing, &key, sizeof(key));
	}
	if (missing.length)
		qsort(missing.data, missing.length / sizeof(key), sizeof(key), compare_keys);
	buf_free(&counting->missing);
	counting->missing = missing;
}

static void probes_source_collect(void *state, struct snapshot *snapshot)
{
	struct counting *counting = state;

	fill_all_counted(counting, snapshot);
	/* After a loss, a QP without an entry may have found the map full. */
	if (probes_lost(counting->probes))
		return;
	rdmares_for_each(qp, &snapshot->res, RDMARES_QP) {
		if (is_soft_roce(rdmares_device(&snapshot->res, qp->device)))
			fill(snapshot, qp, &(struct probe_qp_bytes){ 0 });
	}
}

static void probes_source_close(void *state)
{
	struct counting *counting = state;

	probes_close(counting->probes);
	buf_free(&counting->missing);
	free(counting);
}

const struct source probes_source = {
	.name = "kernel",
	.open = probes_source_open,
	.collect = probes_source_collect,
	.close = probes_source_close,
	.must_watch = true,
};
