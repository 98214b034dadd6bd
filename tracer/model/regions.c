// SPDX-License-Identifier: MIT
/* Protection domains, regions and windows, and their keys. */
#include "apply.h"

#define DEVX_CREATE_MKEY 0x200

static uint64_t key_of(const struct region *region, uint32_t key)
{
	return (uint64_t)region->object.context << 32 | key;
}

void free_region(struct region *region)
{
	struct process *process = region->object.process;
	uint64_t ended = region->object.destroyed.time ?: process->model->now;

	if (map_get(&process->rkeys, key_of(region, region->rkey)) == region &&
	    ended > process->rkeys_since)
		process->rkeys_since = ended;
	map_remove(&process->lkeys, key_of(region, region->lkey), region);
	map_remove(&process->rkeys, key_of(region, region->rkey), region);
}

static void set_keys(struct region *region, uint32_t lkey, uint32_t rkey)
{
	struct process *process = region->object.process;
	const struct region *holder = find_region(&process->lkeys, region->object.context, lkey);

	/* mlx5 gives the key that was freed last to the next registration of a like size. */
	if (holder && holder->object.serial < region->object.serial &&
	    region->object.kind == KIND_MR)
		region->previous = holder->object.serial;
	free_region(region);
	region->lkey = lkey;
	region->rkey = rkey;
	if (region->object.kind == KIND_MR)
		map_put(&process->lkeys, key_of(region, lkey), region);
	map_put(&process->rkeys, key_of(region, rkey), region);
}

uint32_t root_domain(const struct process *process, uint32_t pd)
{
	const struct domain *domain = process_object(process, KIND_PD, pd);

	return domain && domain->root ? domain->root : pd;
}

static void register_region(struct region *region, const ibv_reg_mr_event *event)
{
	const struct record *record = &event->head.record;
	bool zero_based = event->access & IBV_ACCESS_ZERO_BASED || event->dm;

	region->pd = root_domain(region->object.process, event->pd);
	region->length = event->length;
	region->access = event->access;
	region->start = record_has(record, HAS_IOVA) ? event->iova : event->dm ? 0 : event->addr;
	region->access_known = record_has(record, HAS_ACCESS);
	/* Drivers differ on whether ZERO_BASED moves the start of ordinary memory. */
	region->bounds_known = region->access_known && (!zero_based || event->dm);
	if (!record_has(record, HAS_UMEM))
		set_keys(region, event->lkey, event->rkey);
}

static void register_again(struct region *region, const ibv_rereg_mr_event *event)
{
	if (event->flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		region->start = event->addr;
		region->length = event->length;
	}
	if (event->flags & IBV_REREG_MR_CHANGE_PD)
		region->pd = root_domain(region->object.process, event->pd);
	if (event->flags & IBV_REREG_MR_CHANGE_ACCESS)
		region->access = event->access;
	region->changed = mark_of(&event->head.record);
	set_keys(region, event->lkey, event->rkey);
}

static void bind_window(struct region *window, uint32_t mr, uint32_t rkey, uint64_t addr,
			uint64_t length, uint32_t access, const struct record *by)
{
	if (!window)
		return;
	window->start = access & IBV_ACCESS_ZERO_BASED ? 0 : addr;
	window->bound_to = length ? mr : 0;
	window->length = length;
	window->access = access;
	window->bounds_known = window->access_known = true;
	window->changed = mark_of(by);
	window->invalidated = (struct mark){ 0 };
	set_keys(window, 0, rkey);
}

void invalidate_key(struct process *process, uint32_t context, uint32_t rkey,
		    const struct record *by)
{
	struct region *region = find_region(&process->rkeys, context, rkey);

	if (region)
		region->invalidated = mark_of(by);
}

void apply_window_request(struct step *step)
{
	const ibv_post_send_event *event = (const void *)step->record;

	if (record_has(step->record, HAS_BIND))
		bind_window(object_get(step->process, KIND_MW, event->mw), event->mr, event->rkey,
			    event->bind_addr, event->bind_length, event->bind_access, step->record);
	else if (event->opcode == IBV_WR_LOCAL_INV && record_has(step->record, HAS_INVALIDATE))
		invalidate_key(step->process, step->qp->object.context, event->invalidate_rkey,
			       step->record);
}

static void count_registrations(struct step *step)
{
	enum event_id like = step->info->like;

	if (like != EVENT_ibv_reg_mr && like != EVENT_ibv_rereg_mr)
		return;
	if (step->record->phase == PHASE_ENTER)
		step->process->registering++;
	else if (step->call && step->process->registering)
		step->process->registering--;
}

static void apply_success(struct step *step)
{
	struct region *region = (struct region *)step->subject;
	const ibv_alloc_pd_event *pd = (const void *)step->record;
	const ibv_alloc_mw_event *window = (const void *)step->record;
	const ibv_bind_mw_event *bind = (const void *)step->record;

	switch (step->info->like) {
	case EVENT_ibv_alloc_pd:
		((struct domain *)step->subject)->root =
			root_domain(step->process, pd->protection_domain ?: pd->pd);
		step->process->foreign_keys |=
			!!(step->info->classes & (CLASS_FOREIGN | CLASS_ADOPTED));
		break;
	case EVENT_ibv_reg_mr:
		register_region(region, (const void *)step->record);
		step->process->foreign_keys |= !!(step->info->classes & CLASS_ADOPTED);
		break;
	case EVENT_ibv_rereg_mr:
		register_again(region, (const void *)step->record);
		break;
	case EVENT_ibv_alloc_mw:
		step->process->windows++;
		region->pd = root_domain(step->process, window->pd);
		set_keys(region, 0, window->rkey);
		break;
	case EVENT_ibv_bind_mw:
		bind_window(process_object(step->process, KIND_MW, bind->mw), bind->mr, bind->rkey,
			    bind->addr, bind->length, bind->access, step->record);
		break;
	case EVENT_mlx5dv_create_mkey:
		step->process->foreign_keys = true;
		break;
	case EVENT_mlx5dv_devx_obj_create:
		step->process->foreign_keys |=
			((const mlx5dv_devx_obj_create_event *)step->record)->opcode ==
			DEVX_CREATE_MKEY;
		break;
	default:
		break;
	}
}

void apply_memory(struct step *step)
{
	count_registrations(step);
	if (step_succeeded(step) && step->subject)
		apply_success(step);
}
