// SPDX-License-Identifier: MIT
#include "snapshot.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "names/names.h"

const struct traffic unknown_traffic = {
	.packets = { { NAN }, { NAN } },
	.requests = { { NAN }, { NAN } },
	.bytes = { { NAN }, { NAN } },
	.exact = {
		.requests = { RDMARES_UNKNOWN, RDMARES_UNKNOWN },
		.bytes = { RDMARES_UNKNOWN, RDMARES_UNKNOWN },
		.outstanding = { RDMARES_UNKNOWN, RDMARES_UNKNOWN },
		.depth = { RDMARES_UNKNOWN, RDMARES_UNKNOWN },
		.error_completions = RDMARES_UNKNOWN,
		.oldest_send_ns = RDMARES_UNKNOWN,
	},
};

struct snapshot *snapshot_new(void)
{
	struct snapshot *snapshot = allocate(sizeof(*snapshot));

	atomic_init(&snapshot->references, 1);
	return snapshot;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
	atomic_fetch_add(&snapshot->references, 1);
	return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
	if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
		return;
	for (size_t i = 0; i < snapshot->owner_count; i++) {
		for (int kind = 0; kind < RDMARES_KINDS; kind++)
			free(snapshot->owners[i]->lists[kind].objects);
		free(snapshot->owners[i]->smc);
		free(snapshot->owners[i]);
	}
	for (size_t i = 0; i < snapshot->port_count; i++) {
		rdmares_free_port_stats(&snapshot->ports[i].stats);
		free(snapshot->ports[i].trends);
	}
	free(snapshot->owners);
	free(snapshot->shown);
	free(snapshot->peers);
	free(snapshot->ports);
	free(snapshot->qps);
	free(snapshot->smc);
	free(snapshot->traffic);
	rdmares_free(&snapshot->res);
	free(snapshot);
}

struct qp *snapshot_qp(const struct snapshot *snapshot, const struct rdmares_object *object)
{
	return &snapshot->qps[object - snapshot->res.tables[RDMARES_QP].objects];
}

const struct traffic *snapshot_traffic(const struct snapshot *snapshot,
				       const struct rdmares_object *qp)
{
	const struct qp *entry = snapshot_qp(snapshot, qp);

	return entry->has_traffic ? &snapshot->traffic[entry - snapshot->qps] : &unknown_traffic;
}

struct traffic *snapshot_edit_traffic(struct snapshot *snapshot, const struct rdmares_object *qp)
{
	struct qp *entry = snapshot_qp(snapshot, qp);
	struct traffic *traffic = &snapshot->traffic[entry - snapshot->qps];

	if (!entry->has_traffic)
		*traffic = unknown_traffic;
	entry->has_traffic = true;
	return traffic;
}

const char *snapshot_device_name(const struct snapshot *snapshot,
				 const struct rdmares_object *object)
{
	return rdmares_device(&snapshot->res, object->device)->name;
}

int compare_owner_ids(const struct rdmares_owner *left, const struct rdmares_owner *right)
{
	if (left->pid && right->pid)
		return (left->pid > right->pid) - (left->pid < right->pid);
	if (left->pid || right->pid)
		return left->pid ? -1 : 1;
	if (!left->module[0] || !right->module[0])
		return !left->module[0] - !right->module[0];
	return strcmp(left->module, right->module);
}

size_t snapshot_owner_position(const struct snapshot *snapshot, const struct rdmares_owner *id)
{
	size_t low = 0;
	size_t high = snapshot->owner_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_owner_ids(&snapshot->owners[middle]->id, id) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct owner *snapshot_owner(const struct snapshot *snapshot, const struct rdmares_owner *id)
{
	size_t at = snapshot_owner_position(snapshot, id);

	if (at == snapshot->owner_count || compare_owner_ids(&snapshot->owners[at]->id, id) != 0)
		return NULL;
	return snapshot->owners[at];
}

const char *owner_class(const struct rdmares_owner *id)
{
	if (id->pid)
		return "process";
	return id->module[0] ? "kernel" : "unknown";
}

const char *owner_name(const struct owner *owner)
{
	const char *name = owner->id.pid ? owner->process.comm : owner->id.module;

	return name[0] ? name : NULL;
}

int64_t owner_growth(const struct owner *owner, enum rdmares_kind kind)
{
	return (int64_t)owner->lists[kind].count - (int64_t)owner->first_counts[kind];
}

double owner_registered_growth(const struct owner *owner)
{
	return known(owner->registered_bytes) - known(owner->first_registered_bytes);
}

double owner_address_handle_growth(const struct owner *owner)
{
	return known(owner->address_handles) - known(owner->first_address_handles);
}

const char *process_state_name(const struct process *process)
{
	static const struct name names[] = {
		{ 'R', "running" },
		{ 'S', "sleeping" },
		{ 'D', "blocked" },
		{ 'T', "stopped" },
		{ 't', "debugged" },
		{ 'Z', "zombie" },
		{ 0 },
	};

	return name_of(names, process->state);
}

double owner_memlock_use(const struct owner *owner)
{
	const struct process *process = &owner->process;

	if (process->memlock_exempt || process->memlock_limit >= UNLIMITED ||
	    !process->memlock_limit)
		return NAN;
	/*
	 * The kernel charges whole pages, for queues as well as for MRs, and not those on demand.
	 */
	return known(process->pinned_bytes) / (double)process->memlock_limit;
}

const char *counter_class_name(enum rdmares_counter_class class)
{
	static const char *const names[] = {
		[RDMARES_COUNTER_OTHER] = "other",
		[RDMARES_COUNTER_ERROR] = "error",
		[RDMARES_COUNTER_RETRANSMISSION] = "retransmission",
		[RDMARES_COUNTER_CONGESTION] = "congestion",
	};

	return names[class];
}

bool buf_address(struct buf *buf, const union rdmares_address *address)
{
	char text[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &address->v4.sin_addr, text, sizeof(text));
		buf_printf(buf, "%s:%u", text, ntohs(address->v4.sin_port));
	} else if (address->any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof(text));
		buf_printf(buf, "[%s]:%u", text, ntohs(address->v6.sin6_port));
	}
	return address->any.sa_family != AF_UNSPEC;
}

void buf_smc_address(struct buf *buf, const struct in6_addr *address, uint16_t port)
{
	union rdmares_address full = { .v6 = { AF_INET6, htons(port), .sin6_addr = *address } };

	if (IN6_IS_ADDR_V4MAPPED(address))
		full.v4 = (struct sockaddr_in){ AF_INET, htons(port), { address->s6_addr32[3] } };
	if (IN6_IS_ADDR_UNSPECIFIED(address))
		buf_printf(buf, "?:%u", port);
	else
		buf_address(buf, &full);
}

void buf_peer(struct buf *buf, const struct peer *peer)
{
	if (buf_address(buf, &peer->address) && !peer->address.v4.sin_port)
		buf->length -= strlen(":0");
}
