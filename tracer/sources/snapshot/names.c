// SPDX-License-Identifier: MIT
#include "names.h"

#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "replay.h"
#include "symbols.h"

struct naming {
	struct snapshot *snapshot;
	struct process process; /* only its modules */
	struct map named;
};

/* Through /proc, the paths of a process in a container lead to its own files. */
static void add_module(struct naming *naming, const module_event *event)
{
	struct module *module = APPEND(naming->process.modules, naming->process.module_count);
	struct buf path = { 0 };

	buf_printf(&path, "/proc/%u/root/%.*s", naming->snapshot->pid, event->head.tail,
		   event->path);
	*module = (struct module){ event->start, event->end, event->bias };
	module->path = (char *)buf_text(&path);
	module->build_id = duplicate_text(event->build_id, sizeof(event->build_id));
	/* Processes that run one build share the look-ups. */
	for (const char *c = *module->build_id ? module->build_id : module->path; *c; c++)
		module->digest = hash_mix(module->digest, *c);
}

static void name_place(struct naming *naming, struct place place, uint64_t tick)
{
	uint64_t key = hash_mix(place.caller, place.up);

	if (names_stack(place.up) || !process_module(&naming->process, place.caller) ||
	    map_get(&naming->named, key))
		return;
	map_put(&naming->named, key, naming);

	const struct call_site *site = call_site_of(&naming->process, place);
	union record_buffer buffer;
	call_site_event *event = record_init(&buffer, EVENT_call_site, PHASE_ONCE);
	struct buf names = { 0 };

	if (!site || (!site->function && !site->file))
		return;
	event->address = place.caller;
	event->up = place.up;
	event->line = site->line;
	buf_printf(&names, "%s\t%s", site->function ?: "", site->file ?: "");
	record_set_tail(&buffer, names.data, names.length);
	snapshot_add(naming->snapshot, &event->head, tick);
	buf_free(&names);
}

static void name_record(struct naming *naming, const struct record *record)
{
	const call_stack_event *stack = (const void *)record;
	const uint64_t *frames = record_tail(record);
	size_t count = record->event == EVENT_call_stack ?
			       stack->frame_count :
		       record->event == EVENT_thread_state ?
			       ((const thread_state_event *)record)->frame_count :
			       0;

	if (count > record->tail / sizeof(*frames))
		return;
	for (size_t i = 0; i < count; i++)
		name_place(naming, (struct place){ frames[i] }, record->time);
	if (count && record->event == EVENT_call_stack)
		name_place(naming, (struct place){ frames[0], stack->up }, record->time);
	name_place(naming, place_of(record), record->time);
}

static int by_time(const void *left, const void *right)
{
	uint64_t a = ((const struct entry *)left)->record->time;
	uint64_t b = ((const struct entry *)right)->record->time;

	return (a > b) - (a < b);
}

/* Each name goes just ahead of the first record that needs it, and so after its module. */
void snapshot_name_call_sites(struct snapshot *snapshot)
{
	struct naming naming = { snapshot };
	struct replay *replay = replay_new();
	struct buf samples = snapshot->samples;

	snapshot->samples = (struct buf){ 0 };
	replay_gather(replay, &snapshot->segment);
	qsort(replay->entries, replay->count, sizeof(*replay->entries), by_time);
	for (size_t i = 0; i < replay->count; i++) {
		const struct record *record = replay->entries[i].record;

		if (record->event == EVENT_module)
			add_module(&naming, (const module_event *)record);
		name_record(&naming, record);
	}
	for (size_t at = 0; at < samples.length;) {
		struct record *record = (struct record *)(samples.data + at);
		const module_event *module = (const void *)record;

		at += record->size;
		if (record->event == EVENT_module && process_module(&naming.process, module->start))
			continue;
		if (record->event == EVENT_module)
			add_module(&naming, module);
		name_record(&naming, record);
		snapshot_add(snapshot, record, record->time);
	}

	for (size_t i = 0; i < naming.process.module_count; i++) {
		free(naming.process.modules[i].path);
		free(naming.process.modules[i].build_id);
	}
	free(naming.process.modules);
	map_free(&naming.named);
	buf_free(&samples);
	replay->source.close(&replay->source);
}
