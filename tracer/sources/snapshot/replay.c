// SPDX-License-Identifier: MIT
#include "replay.h"

#include <errno.h>
#include <stdlib.h>

#include "../outside/outside.h"
#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "snapshot.h"

/*
 * A running process is judged as it was when we began to copy it. Should the copy take longer than
 * this, the time is not counted against its requests.
 */
#define LONGEST_COPY (20 * MILLISECOND)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_request(const struct record *record)
{
	return record->event >= EVENT_ibv_post_send && record->event <= EVENT_ibv_post_wq_recv;
}

/* Equal for two copies of one record. A slot does not know which of several threads posted. */
static uint64_t identity(const struct record *record)
{
	const receive_event *request = (const void *)record;
	const completion_event *completion = (const void *)record;

	/* The completions of one poll share its time. */
	if (record->event == EVENT_completion)
		return ((uint64_t)completion->qp << 32 | completion->number) ^
		       (uint64_t)completion->status << 56;
	return is_request(record) ? (uint64_t)request->qp << 32 | request->number :
				    (uint64_t)record->tid << 8 | record->depth;
}

static int by_identity(const void *left, const void *right)
{
	const struct record *a = ((const struct entry *)left)->record;
	const struct record *b = ((const struct entry *)right)->record;

	return COMPARE(a->time, b->time)	   ?:
		       COMPARE(a->event, b->event) ?:
		       COMPARE(a->phase, b->phase) ?:
						     COMPARE(identity(a), identity(b));
}

static int by_identity_and_order(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;

	return by_identity(a, b) ?: COMPARE(a->order, b->order);
}

static int by_time(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;

	return COMPARE(a->record->time, b->record->time) ?: COMPARE(a->order, b->order);
}

/* With a coarse clock, neighbours in one ring can look alike. They are never copies. */
static bool is_copy(const struct entry *first, const struct entry *second)
{
	return !(first->holders & second->holders) && !by_identity(first, second);
}

static void sort_and_merge(struct replay *replay)
{
	size_t count = 0;

	if (!replay->count)
		return;
	qsort(replay->entries, replay->count, sizeof(struct entry), by_identity_and_order);
	for (size_t i = 0; i < replay->count; i++) {
		struct entry *entry = &replay->entries[i];

		if (count && is_copy(&replay->entries[count - 1], entry)) {
			replay->entries[count - 1].holders |= entry->holders;
			free(entry->record);
		} else {
			replay->entries[count++] = *entry;
		}
	}
	replay->count = count;
	qsort(replay->entries, replay->count, sizeof(struct entry), by_time);
}

static uint64_t last_tick(const struct replay *replay, const struct segment_header *header)
{
	uint64_t last = replay->taken_at ?: header->clock.ticks;

	for (size_t i = 0; i < replay->count; i++) {
		if (replay->entries[i].record->time > last)
			last = replay->entries[i].record->time;
	}
	return last;
}

static void date_samples(struct replay *replay, const struct segment_header *header)
{
	uint64_t last = header->clock.ticks;

	for (const struct entry *entry = replay->entries; entry < replay->entries + replay->count;
	     entry++) {
		if (entry->holders != HELD_AS_SAMPLE && entry->record->time > last)
			last = entry->record->time;
	}
	for (const struct entry *entry = replay->entries; entry < replay->entries + replay->count;
	     entry++) {
		if (entry->holders == HELD_AS_SAMPLE && entry->record->time == AFTER_LAST_RECORD)
			entry->record->time = last < replay->taken_at ? last + 1 : last;
	}
}

/* A loss that is `certain` has a record even without a count. */
static void add_loss(struct replay *replay, uint64_t count, bool certain, enum loss reason)
{
	lost_event lost = { { .size = sizeof(lost), .event = EVENT_lost }, count, reason };

	if (count || certain)
		replay_add(replay, &lost.head, HELD_AS_SAMPLE);
}

/* With a time of 0, these come ahead of the records among which the holes are. */
static void add_losses(struct replay *replay, const struct segment_header *header)
{
	bool wrapped = replay->complete_from;

	add_loss(replay, replay->damaged, false, LOSS_CORRUPT);
	add_loss(replay, header->dropped_other, wrapped && header->forgotten == UINT64_MAX,
		 LOSS_DROPPED);
	add_loss(replay, header->dropped_data, wrapped && replay->queues_unknown, LOSS_DATA_PATH);
	add_loss(replay, replay->overwritten, wrapped, LOSS_HISTORY);
}

static void add_collection(struct replay *replay, const struct segment_header *header,
			   uint64_t time)
{
	uint64_t last = clock_time(&header->clock, time) + header->epoch_offset;
	process_collected_event collected = {
		{ .size = sizeof(collected), .event = EVENT_process_collected, .time = time },
		header->ended_at > last ? header->ended_at - last : 0,
	};

	replay_add(replay, &collected.head, HELD_AS_SAMPLE);
}

static void add_ending(struct replay *replay, uint64_t time)
{
	tick_event tick = { { .size = sizeof(tick), .event = EVENT_tick, .time = time } };
	process_exit_event end = {
		{ .size = sizeof(end),
		  .event = EVENT_process_exit,
		  .tid = replay->ending_thread,
		  .time = time },
		replay->how,
		replay->code,
	};

	replay_add(replay, &tick.head, HELD_AS_SAMPLE);
	replay_add(replay, &end.head, HELD_AS_SAMPLE);
}

/* A sink needs one `process` record, ahead of all others. */
static void put_process_first(struct replay *replay, const struct segment_header *header)
{
	struct entry *entries = replay->entries;
	size_t count = 0;

	for (size_t i = 1; i < replay->count; i++) {
		if (entries[i].record->event != EVENT_process) {
			entries[++count] = entries[i];
		} else if (entries[0].holders == HELD_AS_SAMPLE) {
			free(entries[0].record);
			entries[0] = entries[i];
		} else {
			free(entries[i].record);
		}
	}
	replay->count = count + 1;
	entries[0].record->time = header->clock.ticks;
}

static void label_records(struct replay *replay, const struct segment_header *header)
{
	uint32_t pid = replay->pid ?: header->pid ?: 1;

	for (size_t i = 0; i < replay->count; i++) {
		const struct entry *entry = &replay->entries[i];
		struct record *record = entry->record;

		/* In another PID namespace, the process knows itself by another number. */
		if (record->tid == header->pid)
			record->tid = pid;
		record->pid = record->event == EVENT_tick || record->event == EVENT_port_counter ?
				      0 :
				      pid;
		record->replay |= REPLAY_SNAPSHOT;
		if (!(entry->holders & HELD_IN_RING))
			record->replay |= REPLAY_OUT_OF_TURN;
		if (entry->holders & HELD_IN_SLOT)
			record->replay |= REPLAY_OUTSTANDING;
	}
}

static void convert_times(struct replay *replay, const struct segment_header *header)
{
	struct clock_map clock = header->clock;
	union record_buffer full;

	clock.ns += header->epoch_offset;

	uint64_t earliest = clock.ns;
	uint64_t latest =
		replay->taken_at ? clock_time(&clock, replay->taken_at) + LONGEST_COPY : UINT64_MAX;

	for (size_t i = 0; i < replay->count; i++) {
		struct record *record = replay->entries[i].record;

		record_convert(&full, record, record->size, &clock);
		full.record.replay = record->replay;
		memcpy(record, &full, record->size);
		if (record->time > latest)
			record->time = latest;
		if (record->time < earliest)
			record->time = earliest;
		earliest = record->time;
	}
}

static void describe_source(struct replay *replay, const struct segment_header *header)
{
	const process_event *process = (const void *)replay->entries[0].record;

	replay->source.host = host_named(header->host, sizeof(header->host));
	replay->source.expected = replay->count;
	replay->source.has_rank = record_has(&process->head, HAS_RANK);
	replay->source.rank = process->rank;
}

static void add_sample(struct record *record, void *replay)
{
	replay_add(replay, record, HELD_AS_SAMPLE);
}

void replay_load(struct replay *replay, const struct segment_view *view)
{
	const struct segment_header *header = view->header;

	replay_gather(replay, view);
	date_samples(replay, header);

	uint64_t last = last_tick(replay, header);

	/* It moved while we copied, so its rings and queues show different moments. */
	if (replay->taken_at && last > replay->taken_at) {
		replay->complete_from = UINT64_MAX;
		replay->queues_unknown |= replay->goes_on;
	}

	size_t first_sample = replay->count;

	sample_empty_polls(view, add_sample, replay);
	if (replay->memory.read)
		sample_direct_queues(view, replay->memory, add_sample, replay);
	for (size_t i = first_sample; i < replay->count; i++)
		replay->entries[i].record->time = last;
	add_losses(replay, header);
	if (header->ended_at)
		add_collection(replay, header, last);
	if (!replay->goes_on)
		add_ending(replay, last);
	sort_and_merge(replay);
	put_process_first(replay, header);
	replay_mark_unjudgeable(replay, header);
	convert_times(replay, header);
	label_records(replay, header);
	describe_source(replay, header);
}

static struct record *next(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	if (replay->position == replay->count)
		return NULL;

	struct entry *entry = &replay->entries[replay->position++];

	memcpy(&replay->current, entry->record, entry->record->size);
	/* Only the first is read before a reading ahead, so the model can have the others' room. */
	if (!source->quiet && replay->position > 1) {
		free(entry->record);
		entry->record = NULL;
	}
	return &replay->current.record;
}

static void rewind_replay(struct source *source)
{
	((struct replay *)source)->position = 0;
}

static void close_replay(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	for (size_t i = 0; i < replay->count; i++)
		free(replay->entries[i].record);
	free(replay->entries);
	free(replay);
}

struct replay *replay_new(void)
{
	struct replay *replay = allocate(sizeof(*replay));
	process_event nameless = { { .size = sizeof(nameless), .event = EVENT_process } };

	replay->source = (struct source){ next, close_replay, rewind_replay };
	replay_add(replay, &nameless.head, HELD_AS_SAMPLE);
	return replay;
}

void snapshot_add_source(struct source_list *sources, const struct snapshot *snapshot)
{
	struct replay *replay = replay_new();

	replay->pid = snapshot->pid;
	replay->how = snapshot->how;
	replay->code = snapshot->code;
	replay->taken_at = snapshot->taken_at;
	replay_add_samples(replay, snapshot->samples.data, snapshot->samples.length);
	replay_load(replay, &snapshot->segment);
	source_add(sources, &replay->source);
}

void warn_of_segment(const char *name, int error)
{
	if (error == -EPROTONOSUPPORT)
		source_warn(name, "its flight recorder has a newer format than this ibvtrace "
				  "reads; use the ibvtrace that ran the program");
	else
		source_warn(name, "its flight recorder is damaged, and cannot be read");
}
