// SPDX-License-Identifier: MIT
/* Which records of a segment the model may see, once a ring has wrapped. */
#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/schema.h"
#include "model/model.h"
#include "replay.h"

/* What the kept records tell of one object. */
struct life {
	struct link link;
	uint64_t made;
	uint64_t whole_from; /* some of its changes before this tick are missing; or 0 */
	unsigned int records;
};

struct lives {
	struct map index;
	struct list in_order;
	struct map lkeys;
	uint64_t forgotten;
};

/* The object that a call made or changed, or 0. */
static uint64_t subject_key(const struct record *record)
{
	const struct event_info *info = event_info(record->event);
	const struct field *field = info->made ?: info->fields;

	if (record->phase != PHASE_RETURN || record_failed(record))
		return 0;
	if (info->like == EVENT_rdma_get_cm_event)
		return object_key(KIND_CM_ID, ((const rdma_get_cm_event_event *)record)->cm_id);
	if (!field->name || field->type->format != FORMAT_OBJECT)
		return 0;
	return object_key(field->type->kind, field_get(record, field));
}

/* A reset discards the changes before it. Of many, the first and the latest are kept. */
static bool follows_gap(const struct life *life, const struct record *record)
{
	const ibv_modify_qp_event *modify = (const void *)record;

	if (record->event == EVENT_ibv_modify_qp && record_has(record, IBV_QP_STATE) &&
	    modify->qp_state == IBV_QPS_RESET)
		return true;
	return life->records == KEPT_PER_OBJECT && !event_info(record->event)->gone;
}

static void study_lives(struct lives *lives, const struct replay *replay)
{
	for (size_t i = 0; i < replay->count; i++) {
		const struct record *record = replay->entries[i].record;
		uint64_t key = replay->entries[i].holders & HELD_AS_KEPT ? subject_key(record) : 0;
		struct life *life = map_get(&lives->index, key);

		if (!key)
			continue;
		if (!life) {
			life = allocate(sizeof(*life));
			life->made = record->time;
			map_put(&lives->index, key, life);
			list_append(&lives->in_order, &life->link);
		}
		life->records++;
		if (event_info(record->event)->like == EVENT_ibv_reg_mr)
			map_put(&lives->lkeys, ((const ibv_reg_mr_event *)record)->lkey, life);
		if (follows_gap(life, record))
			life->whole_from = record->time;
	}
}

/* After `complete_from`, every object that a record can meet must be known as it was then. */
static uint64_t latest_gap(uint64_t complete_from, const struct lives *lives)
{
	if (lives->forgotten != UINT64_MAX && lives->forgotten >= complete_from)
		complete_from = lives->forgotten + 1;
	list_for_each(struct life, life, &lives->in_order, link) {
		if (life->made < complete_from && life->whole_from > complete_from)
			complete_from = life->whole_from;
	}
	return complete_from;
}

static bool meets_known_objects(const struct lives *lives, const struct record *record)
{
	for (const struct field *field = event_info(record->event)->fields; field->name; field++) {
		if (field->type->format != FORMAT_OBJECT || !field_valid(record, field) ||
		    !field_get(record, field))
			continue;

		const struct life *life = map_get(
			&lives->index, object_key(field->type->kind, field_get(record, field)));

		if (!life || life->whole_from > record->time)
			return false;
	}
	return true;
}

/* For a record from before `complete_from`. */
static bool can_be_judged(const struct lives *lives, const struct entry *entry)
{
	const struct record *record = entry->record;
	uint32_t classes = event_info(record->event)->classes;

	if (entry->holders & (HELD_AS_SAMPLE | HELD_AS_OPEN_CALL) || classes & CLASS_FACT)
		return true;
	if (entry->holders & HELD_AS_KEPT && subject_key(record))
		return true;
	if (entry->holders & (HELD_AS_KEPT | HELD_IN_SLOT) || record_failed(record))
		return meets_known_objects(lives, record);
	return false;
}

/* A request that failed long ago may have had a good key, of a region that is now forgotten. */
static void hide_doubtful_key(const struct lives *lives, const struct entry *entry)
{
	struct record *record = entry->record;
	const struct field *tail = event_info(record->event)->tail;

	if (entry->holders != HELD_AS_KEPT || record->time > lives->forgotten || !record->tail ||
	    tail->type->format != FORMAT_SGES ||
	    map_get(&lives->lkeys, ((const struct sge *)record_tail(record))->lkey))
		return;
	record->size -= record_round(record->tail);
	record->tail = 0;
}

void replay_mark_unjudgeable(struct replay *replay, const struct segment_header *header)
{
	struct lives lives = { .forgotten = header->forgotten };

	if (!replay->complete_from)
		return;
	study_lives(&lives, replay);
	replay->complete_from = latest_gap(replay->complete_from, &lives);
	for (size_t i = 0; i < replay->count; i++) {
		struct entry *entry = &replay->entries[i];

		if (entry->record->time < replay->complete_from && !can_be_judged(&lives, entry))
			entry->record->replay |= REPLAY_SHOWN_ONLY;
		hide_doubtful_key(&lives, entry);
	}
	list_for_each(struct life, life, &lives.in_order, link)
		free(life);
	map_free(&lives.index);
	map_free(&lives.lkeys);
}
