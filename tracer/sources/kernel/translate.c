// SPDX-License-Identifier: MIT
/* The dispatch of each event, and the pairing of calls with their returns. */
#include <stdlib.h>

#include "base/memory.h"
#include "translator.h"

static translation *const translations[PROBE_EVENT_TYPES] = {
	[PROBE_CREATE_QP] = translate_create_qp,
	[PROBE_MODIFY_QP] = translate_modify_qp,
	[PROBE_DESTROY_QP] = translate_destroy_qp,
	[PROBE_REG_MR] = translate_reg_mr,
	[PROBE_DEREG_MR] = translate_dereg_mr,
	[PROBE_ALLOC_MR] = translate_alloc_mr,
	[PROBE_MR_ADDED] = translate_mr_added,
	[PROBE_COMMAND_FAILED] = translate_command,
	[PROBE_CM_BIND_ADDR... PROBE_CM_REJECT] = translate_cm_call,
	[PROBE_CM_DISCONNECT] = translate_cm_call,
	[PROBE_CM_DESTROY_ID] = translate_cm_call,
	[PROBE_CM_EVENT] = translate_cm_event,
	[PROBE_CM_SEND_REJ] = translate_send_rej,
	[PROBE_ASYNC_EVENT] = translate_async,
	[PROBE_POST_SEND... PROBE_POST_SRQ_RECV] = translate_post,
	[PROBE_POST_FAILED] = translate_post_failed,
	[PROBE_COMPLETION] = translate_completion,
	[PROBE_DROP] = translate_drop,
};

void publish_for(struct translator *translator, const struct owner *owner, struct record *record)
{
	record->pid = owner->pid;
	record->time = translator->time;
	if (owner->is_traced)
		record->present |= IS_ALREADY_KNOWN;
	translator->sink->take(translator->sink, translator->host, record);
}

void *draft_start(const struct draft *draft, enum event_id id)
{
	bool is_call = event_info(id)->returns != RETURNS_NOT_A_CALL;
	struct record *record = record_init(draft->buffer, id, is_call ? PHASE_RETURN : PHASE_ONCE);

	record->tid = draft->tid;
	record->depth = draft->depth;
	return record;
}

void draft_publish(const struct draft *draft)
{
	struct call_record *call = &draft->buffer->call;
	int error = draft->event->error;

	if (call->record.phase == PHASE_RETURN) {
		call->result = -error;
		call->error = error;
		call->failed = error != 0;
	}
	publish_for(draft->translator, draft->owner, &call->record);
}

struct pending_call *draft_enter(const struct draft *draft)
{
	struct translator *translator = draft->translator;
	const struct probe_event *event = draft->event;
	struct pending_call *call = allocate(sizeof(*call));
	struct record *record = &call->buffer.record;

	call->outer = map_get(&translator->calls, event->thread);
	call->type = event->type;
	call->pid = draft->owner->pid;
	call->device = event->device;
	map_put(&translator->calls, event->thread, call);

	/* Calls on different threads may overlap, even if those are not the owner's. */
	memcpy(record, draft->buffer, draft->buffer->record.size);
	record->tid = event->tid;
	record->phase = PHASE_ENTER;
	record->time = translator->time;
	if (!draft->owner->is_traced)
		publish_for(translator, draft->owner, record);
	return call;
}

static struct pending_call *pop_call(struct translator *translator, uint64_t thread)
{
	struct pending_call *call = map_get(&translator->calls, thread);

	if (call && call->outer)
		map_put(&translator->calls, thread, call->outer);
	else if (call)
		map_remove(&translator->calls, thread, call);
	return call;
}

static void note_failure(struct translator *translator, const struct probe_event *event)
{
	size_t slot = event->thread % COUNT(translator->failures);

	translator->failures[slot].thread = event->thread;
	translator->failures[slot].error = event->error;
}

/* Whether a failed command is only the outside of a call whose failure has just been told. */
static bool repeats_failure(struct translator *translator, const struct probe_event *event)
{
	size_t slot = event->thread % COUNT(translator->failures);
	bool repeats = translator->failures[slot].thread == event->thread &&
		       translator->failures[slot].error == event->error;

	translator->failures[slot].error = 0;
	return repeats;
}

static void leave_call(struct translator *translator, struct owner *owner,
		       struct pending_call *call, const struct probe_return *event)
{
	struct record *record = &call->buffer.record;
	struct probe_return result = *event;
	struct draft draft = { translator,  &result.head,  owner,
			       record->tid, record->depth, &call->buffer };

	result.head.device = call->device;
	owner->last_event = translator->time;
	record->phase = PHASE_RETURN;
	call->buffer.call.duration = translator->time - record->time;
	finish_call(&draft, call);
	draft_publish(&draft);
	if (event->head.error)
		note_failure(translator, &event->head);

	/* A module's calls run on whichever thread comes by, and the model need not keep those. */
	if (*owner->module && !call->outer) {
		thread_exit_event exit = { { sizeof(exit), EVENT_thread_exit,
					     .tid = record->tid } };

		publish_for(translator, owner, &exit.head);
	}
}

static void translate_return(struct translator *translator, const struct probe_return *event)
{
	struct pending_call *call;

	/* After a loss, either an entry or a return may be missing. */
	while ((call = pop_call(translator, event->head.thread)) && call->type != event->call)
		free(call);

	struct owner *owner = call ? owner_with_pid(translator, call->pid) : NULL;

	if (owner)
		leave_call(translator, owner, call, event);
	free(call);
}

/* An event that interrupts a thread is no part of the call that the thread is in. */
static bool is_asynchronous(const struct probe_event *event)
{
	return event->type >= PROBE_CM_EVENT;
}

static void place_draft(struct draft *draft)
{
	const struct probe_event *event = draft->event;
	const struct pending_call *call = map_get(&draft->translator->calls, event->thread);

	if (is_asynchronous(event))
		return;
	if (call && call->pid == draft->owner->pid) {
		draft->tid = event->tid;
		draft->depth = call->buffer.record.depth + 1;
	} else if (event->in_owner) {
		draft->tid = event->tid;
		draft->depth = traced_depth(draft->owner, event->tid);
	}
}

void translate(struct translator *translator, const struct probe_event *event)
{
	union record_buffer buffer;
	struct draft draft = { translator, event, .buffer = &buffer };

	if (event->type == PROBE_RETURN) {
		translate_return(translator, (const void *)event);
		return;
	}
	if (event->type == PROBE_EXIT) {
		draft.owner = map_get(&translator->processes, event->owner.pid);
		if (draft.owner)
			owner_exits(draft.owner, translator,
				    (int)((const struct probe_exit *)event)->status);
		return;
	}
	if (event->type == PROBE_COMMAND_FAILED &&
	    (repeats_failure(translator, event) || !command_name((const void *)event)))
		return;
	draft.owner = owner_of(translator, &event->owner);
	place_draft(&draft);
	translations[event->type](&draft);
}

void translator_free(struct translator *translator)
{
	map_for_each(struct pending_call, innermost, &translator->calls) {
		for (struct pending_call *call = innermost, *outer; call; call = outer) {
			outer = call->outer;
			free(call);
		}
	}
	map_free(&translator->calls);
	free(translator->storage.users);
	free_owners(translator);
	free_devices(translator);
}
