// SPDX-License-Identifier: MIT
#include "process.h"
#include "rdmares/constants.h"
#include "steps.h"

/* The kernel cuts a process's name at 15 bytes, so its program's counts too. */
static bool is_named(const struct owner *owner, const char *name)
{
	const char *command = owner->process.command;
	const char *end = strchrnul(command, ' ');
	const char *slash = memrchr(command, '/', end - command);
	const char *program = slash ? slash + 1 : command;

	return !strcmp(owner_name(owner) ?: "", name) ||
	       (strlen(name) == (size_t)(end - program) && !memcmp(program, name, end - program));
}

static bool filter_has_owner(const struct filter *filter, const struct owner *owner)
{
	bool found = !filter->pid_count && !filter->name_count;

	for (size_t i = 0; i < filter->pid_count; i++)
		found |= filter->pids[i] == owner->id.pid;
	for (size_t i = 0; i < filter->name_count; i++)
		found |= is_named(owner, filter->names[i]);
	return found && (!filter->has_user || filter->user == owner->process.uid);
}

static struct owner *find_or_add(struct snapshot *now, const struct rdmares_owner *id)
{
	struct owner *owner = snapshot_owner(now, id);

	if (owner)
		return owner;

	size_t at = snapshot_owner_position(now, id);

	owner = allocate(sizeof(*owner));
	owner->id = *id;
	owner->process = unknown_process;
	owner->traffic = unknown_traffic;
	owner->address_handles = RDMARES_UNKNOWN;
	APPEND(now->owners, now->owner_count);
	memmove(now->owners + at + 1, now->owners + at,
		(now->owner_count - 1 - at) * sizeof(struct owner *));
	now->owners[at] = owner;
	return owner;
}

static void add_object(struct owner *owner, enum rdmares_kind kind,
		       const struct rdmares_object *object)
{
	struct object_list *list = &owner->lists[kind];

	*APPEND(list->objects, list->count) = object;
	if (kind == RDMARES_QP && object->qp.state == RDMARES_QP_ERR)
		owner->qps_in_error++;
	if (kind == RDMARES_MR && object->mr.length != RDMARES_IMPLICIT_MR)
		owner->registered_bytes += object->mr.length;
}

/* Owners that the filter hides still get an entry, as they may be the peers of those it shows. */
static void group_objects(struct snapshot *now, enum rdmares_kind kind, const struct filter *filter)
{
	const struct rdmares_device *device = NULL;
	struct owner *owner = NULL;

	/* Neighbours mostly share their device and their process. */
	rdmares_for_each(object, &now->res, kind) {
		if (!device || device->index != object->device)
			device = rdmares_device(&now->res, object->device);
		if (!owner || !owner->id.pid || owner->id.pid != object->owner.pid)
			owner = find_or_add(now, &object->owner);
		if (filter_has_device(filter, device)) {
			add_object(owner, kind, object);
			owner->incomplete |= device->incomplete;
		}
	}
}

static void start_history(struct owner *owner, uint64_t serial)
{
	owner->serial = serial;
	owner->first_registered_bytes = owner->registered_bytes;
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		owner->first_counts[kind] = owner->lists[kind].count;
}

static void continue_history(struct owner *owner, const struct owner *old, uint64_t now_ns)
{
	bool grew = known(owner->registered_bytes) > known(old->registered_bytes);

	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		grew |= owner->lists[kind].count > old->lists[kind].count;
	owner->grew_at = grew ? now_ns : old->grew_at;
	owner->serial = old->serial;
	owner->first_registered_bytes = old->first_registered_bytes;
	memcpy(owner->first_counts, old->first_counts, sizeof(owner->first_counts));
}

static bool has_objects(const struct owner *owner)
{
	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		if (owner->lists[kind].count)
			return true;
	}
	return owner->smc_count > 0;
}

void sample_owners(struct snapshot *now, const struct snapshot *before, const struct filter *filter,
		   uint64_t *serial)
{
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		group_objects(now, kind, filter);
	for (size_t i = 0; i < now->smc_count; i++) {
		struct owner *owner = find_or_add(now, &now->smc[i].owner);

		*APPEND(owner->smc, owner->smc_count) = &now->smc[i].socket;
	}
	/* Between an outage and the reconnect, a storage initiator has no objects. */
	for (size_t i = 0; before && i < before->peer_count; i++) {
		if (before->peers[i].is_storage)
			find_or_add(now, &before->peers[i].owner);
	}
	now->shown = allocate_array(now->owner_count, sizeof(struct owner *));

	for (size_t i = 0; i < now->owner_count; i++) {
		struct owner *owner = now->owners[i];
		const struct owner *old = before ? snapshot_owner(before, &owner->id) : NULL;
		bool alive = !owner->id.pid || process_read(&owner->process, owner->id.pid,
							    old ? &old->process : NULL);

		/* A kernel MR's length is that of whatever it mapped last. */
		if (owner->id.module[0] || now->lacks_netlink)
			owner->registered_bytes = RDMARES_UNKNOWN;
		if (old && (has_objects(old) || old->has_storage) &&
		    old->process.start_time == owner->process.start_time)
			continue_history(owner, old, now->monotonic_ns);
		else
			start_history(owner, ++*serial);
		if (alive && (has_objects(owner) || (old && old->has_storage)) &&
		    filter_has_owner(filter, owner))
			now->shown[now->shown_count++] = owner;
	}
}
