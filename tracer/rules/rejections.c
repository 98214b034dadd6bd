// SPDX-License-Identifier: MIT
/*
 * The server's side of a refused connection: which call refused it, and the ids that are left. The
 * id that comes with a request is the server's to destroy, also after rdma_reject(): see
 * rdma_get_cm_event(3).
 */
#include <rdma/rdma_cma.h>

#include "checks.h"

#define REJECTIONS_KEPT 32
/* A server may destroy its ids a little later, in another thread. */
#define DESTROYED_WITHIN (2 * SECOND)
/* While a server runs, so many ids that stay are taken for a leak. */
#define LEAK_FROM 3

struct rejections {
	uint64_t count;
	struct rejection {
		struct net_address client;
		uint32_t process_id;
		struct mark mark;
		enum event_id call;
	} at[REJECTIONS_KEPT];
};

struct rejected_id {
	struct mark rejected;
};

struct rejecter {
	uint64_t undestroyed; /* at most; counted exactly when it is looked into */
	uint64_t looked_at;
	bool is_told;
};

static const char key;

static void remember(struct rules *rules, const struct step *step, const struct cm_id *id)
{
	struct rejections *rejections = ATTACHED(struct rejections, rules, &key);

	rejections->at[rejections->count++ % REJECTIONS_KEPT] =
		(struct rejection){ id->destination, step->process->id, mark_of(step->record),
				    step->record->event };
}

void note_rejection(struct rules *rules, const struct step *step)
{
	const struct cm_id *id = (const struct cm_id *)step->subject;
	const enum event_id like = step->info->like;

	if ((like != EVENT_rdma_reject && like != EVENT_rdma_destroy_id) ||
	    !is_alive(step->subject) || step->subject->kind != KIND_CM_ID)
		return;

	struct rejected_id *notes = ATTACHED(struct rejected_id, step->subject, &key);
	const struct record *origin = id->object.origin;

	if (like == EVENT_rdma_reject) {
		notes->rejected = mark_of(step->record);
		ATTACHED(struct rejecter, step->process, &key)->undestroyed++;
		remember(rules, step, id);
	} else if (origin && origin->event == EVENT_rdma_get_cm_event && !id->established &&
		   !notes->rejected.time) {
		remember(rules, step, id);
	}
}

static const struct process *process_with_id(const struct model *model, uint32_t id)
{
	const struct list *lists[] = { &model->running, &model->ended };

	for (size_t i = 0; i < COUNT(lists); i++) {
		list_for_each(struct process, process, lists[i], link) {
			if (process->id == id)
				return process;
		}
	}
	return NULL;
}

bool name_rejecter(struct rules *rules, struct finding *finding, const struct cm_id *client)
{
	const struct rejections *rejections = ATTACHED(struct rejections, rules, &key);

	for (uint64_t age = 0; age < rejections->count && age < REJECTIONS_KEPT; age++) {
		const struct rejection *each =
			&rejections->at[(rejections->count - 1 - age) % REJECTIONS_KEPT];
		const struct process *server = process_with_id(rules->model, each->process_id);

		if (!server || !client->source.port || each->client.port != client->source.port ||
		    memcmp(each->client.bytes, client->source.bytes, sizeof(each->client.bytes)))
			continue;
		add_detail(finding, "refused", "with %s()%s, in %s by %s",
			   event_info(each->call)->name,
			   each->call == EVENT_rdma_destroy_id ? " before it had accepted" : "",
			   the_process(server), the_site(server, each->mark.place));
		return true;
	}
	return false;
}

void check_rejected_ids(struct rules *rules, const struct process *process, bool last)
{
	struct rejecter *rejecter = ATTACHED(struct rejecter, process, &key);
	const uint64_t now = rules->model->now;
	const struct object *first = NULL;
	uint64_t overdue = 0;

	if (rejecter->is_told || rejecter->undestroyed < LEAK_FROM || process->calls_lost ||
	    (!last && now < rejecter->looked_at + DESTROYED_WITHIN / 2))
		return;
	rejecter->looked_at = now;
	rejecter->undestroyed = 0;
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind != KIND_CM_ID || object->destroying.time)
			continue;

		const uint64_t rejected = ATTACHED(struct rejected_id, object, &key)->rejected.time;

		rejecter->undestroyed += rejected != 0;
		if (rejected && (last || now > rejected + DESTROYED_WITHIN)) {
			first = first ?: object;
			overdue++;
		}
	}
	if (!first || overdue < LEAK_FROM)
		return;

	const struct mark rejected = ATTACHED(struct rejected_id, first, &key)->rejected;
	struct finding *finding = about_place(rules, RULE_LEAK, process, rejected.place, 1);

	rejecter->is_told = true;
	set_severity(finding, SEVERITY_WARNING);
	set_message(finding, "%" PRIu64 " ids of rejected connections were never destroyed",
		    overdue);
	add_detail(finding, "first", "%s, rejected %s", the_object(first),
		   the_caller(first, rejected, process));
	add_detail(finding, "effect", "the kernel keeps one more id for each refused request");
	set_fix(finding,
		"after rdma_reject() and rdma_ack_cm_event(), call rdma_destroy_id() on it");
	show_now(rules, finding);
}
