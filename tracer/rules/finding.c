// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/memory.h"
#include "checks.h"
#include "symbols.h"

#define HOLD (500 * MILLISECOND)
/* Past this many, a rule's findings from all call sites count as repeats of one. */
#define MOST_FINDINGS 20000

static void clear_finding(struct finding *finding)
{
	forget_probe(finding);
	finding_clear(finding);
	free(life_of(finding)->result);
}

static void hold(struct rules *rules, struct finding *finding)
{
	life_of(finding)->state = FINDING_HELD;
	list_append(&rules->held, &life_of(finding)->held);
	hold_for(rules, finding, HOLD);
}

static struct finding *find_or_create(struct rules *rules, enum rule rule, uint64_t key,
				      const char *host, const struct process *process)
{
	struct finding *finding = map_get(&rules->by_key, key = key << 8 | rule);

	if (!finding && rules->findings.count >= MOST_FINDINGS)
		finding = map_get(&rules->by_key, key = rule);
	if (finding && life_of(finding)->state != FINDING_WITHDRAWN) {
		finding->count++;
		life_of(finding)->written = true;
		return finding;
	}
	if (finding) {
		clear_finding(finding);
	} else {
		finding = allocate(sizeof(struct finding_life));
		list_append(&rules->findings, &life_of(finding)->link);
		map_put(&rules->by_key, key, finding);
	}
	*life_of(finding) = (struct finding_life){
		.finding =
			finding_of_rule(rule, rules->model->now, host, process ? process->pid : 0),
		.link = life_of(finding)->link,
		.key = key,
		.process_id = process ? process->id : 0,
	};
	hold(rules, finding);
	return finding;
}

struct finding *about_place(struct rules *rules, enum rule rule, const struct process *process,
			    struct place place, uint64_t variant)
{
	/* A call that fails alike under several callers is one finding. */
	int32_t up = place_without_stack(process, place).up;
	uint64_t key = hash_mix(hash_mix(hash_mix(process->id, place.caller), up), variant);
	struct finding *finding = find_or_create(rules, rule, key, process->host, process);

	if (is_new(finding)) {
		finding_set(&finding->where, "%s", the_process(process));
		finding->site = call_site_of(process, place);
	}
	return finding;
}

struct finding *about_run(struct rules *rules, enum rule rule, const char *host, uint64_t variant)
{
	struct finding *finding = find_or_create(rules, rule, variant + 1, host, NULL);

	life_of(finding)->due = UINT64_MAX;
	return finding;
}

static void locate(struct finding *finding, const char *part)
{
	finding_set(&finding->where, "%s  %s", finding->where, part);
}

static void locate_object(struct finding *finding, const struct object *object)
{
	const struct qp *qp = (const struct qp *)object;

	if (!object)
		return;
	if (object->kind != KIND_QP || !object->origin) {
		locate(finding, the_object(object));
		return;
	}
	locate(finding, phrase("%s (%s)", the_qp(qp), the_object(object)));
	finding->has_qp = true;
	finding->qp_num = qp->number;
	strncpy(finding->device, object_device(object), sizeof(finding->device) - 1);
}

static void locate_caller(struct finding *finding, const char *verb, const struct process *process,
			  struct place place)
{
	if (place.caller)
		locate(finding, phrase("%s by %s", verb, the_site(process, place)));
}

static struct finding *about_record(struct rules *rules, enum rule rule,
				    const struct process *process, const struct record *record,
				    const struct object *object)
{
	struct finding *finding = about_place(rules, rule, process, place_of(record),
					      hash_mix(record->event, rules->variant));

	if (is_new(finding)) {
		finding->tid = record->tid;
		locate_object(finding, object);
		locate_caller(finding, "called", process, place_of(record));
	}
	return finding;
}

struct finding *about_call(struct rules *rules, enum rule rule, const struct step *step)
{
	return about_record(rules, rule, step->process, step->record,
			    step->qp ? &step->qp->object : NULL);
}

struct finding *about_open_call(struct rules *rules, enum rule rule, const struct process *process,
				const struct record *entry)
{
	const struct field *first = event_info(entry->event)->fields;
	bool on_qp = first->name && first->type->kind == KIND_QP;

	return about_record(rules, rule, process, entry,
			    on_qp ? process_object(process, KIND_QP, field_get(entry, first)) :
				    NULL);
}

struct finding *about_request(struct rules *rules, enum rule rule, const struct object *owner,
			      const struct request *request)
{
	struct finding *finding =
		about_place(rules, rule, owner->process, request->posted.place, rules->variant);

	/* Both ends of a connection can lead to one request. */
	if (life_of(finding)->written && life_of(finding)->last_posted == request->posted.time)
		finding->count--;
	life_of(finding)->last_posted = request->posted.time;
	if (is_new(finding)) {
		finding->tid = request->tid;
		finding->has_request = true;
		finding->is_direct = request_is_direct(request);
		finding->wr_id = request->wr_id;
		locate_object(finding, owner);
		locate(finding, the_request_id(request));
		locate_caller(finding, finding->is_direct ? "awaited" : "posted", owner->process,
			      request->posted.place);
		if (finding->is_direct && !request->posted.place.caller)
			locate(finding, "read from a queue that the program drives itself");
	}
	return finding;
}

struct finding *about_object(struct rules *rules, enum rule rule, const struct object *object)
{
	struct finding *finding =
		about_place(rules, rule, object->process, object->created.place, 0);

	if (is_new(finding)) {
		locate_object(finding, object);
		locate_caller(finding, "created", object->process, object->created.place);
	}
	return finding;
}

/* Formats the arguments of the variadic function that it is in. */
#define SET_TEXT(text, format)                    \
	do {                                      \
		va_list args;                     \
		va_start(args, format);           \
		finding_vset(text, format, args); \
		va_end(args);                     \
	} while (0)

void set_message(struct finding *finding, const char *format, ...)
{
	if (is_new(finding))
		SET_TEXT(&finding->message, format);
}

void add_detail(struct finding *finding, const char *label, const char *format, ...)
{
	if (is_new(finding))
		SET_TEXT(finding_add_detail(finding, label), format);
}

void set_fix(struct finding *finding, const char *format, ...)
{
	if (is_new(finding))
		SET_TEXT(&finding->fix, format);
}

void set_result(struct finding *finding, const char *format, ...)
{
	if (life_of(finding)->state == FINDING_HELD && !life_of(finding)->result)
		SET_TEXT(&life_of(finding)->result, format);
}

void forget_result(struct finding *finding)
{
	if (life_of(finding)->state != FINDING_HELD || finding->count > 1)
		return;
	free(life_of(finding)->result);
	life_of(finding)->result = NULL;
}

void set_severity(struct finding *finding, enum severity severity)
{
	if (is_new(finding))
		finding->severity = severity;
}

void hold_for(struct rules *rules, struct finding *finding, uint64_t delay)
{
	if (life_of(finding)->doubt.peer_process && delay < DEATH_SEEN_WITHIN)
		delay = DEATH_SEEN_WITHIN;
	life_of(finding)->due = rules->model->now + delay;
	if (life_of(finding)->state == FINDING_HELD && life_of(finding)->due < rules->next_due)
		rules->next_due = life_of(finding)->due;
}

static void add_consequences(struct finding *finding)
{
	struct buf *text = phrase_buffer();

	buf_str(text, life_of(finding)->result ?: "");
	if (finding->flushed)
		buf_printf(text, "%s%s flushed", text->length ? "; " : "",
			   finding->flushed == 1 ?
				   "1 later request was" :
				   phrase("%" PRIu64 " later requests were", finding->flushed));
	if (finding->count > 1)
		buf_printf(text, "%sthis happened %" PRIu64 " times", text->length ? "; " : "",
			   finding->count);
	if (text->length)
		*APPEND(finding->details, finding->detail_count) =
			(struct detail){ "result", duplicate_text(buf_text(text), SIZE_MAX) };
}

void show_now(struct rules *rules, struct finding *finding)
{
	if (life_of(finding)->state != FINDING_HELD)
		return;
	list_remove(&rules->held, &life_of(finding)->held);
	life_of(finding)->state = FINDING_SHOWN;
	life_of(finding)->count_shown = finding->count;
	life_of(finding)->flushed_shown = finding->flushed;
	add_consequences(finding);
	rules->report(rules->context, finding, false);
}

void withdraw(struct rules *rules, struct finding *finding)
{
	if (finding->count <= life_of(finding)->count_shown || --finding->count)
		return;
	list_remove(&rules->held, &life_of(finding)->held);
	life_of(finding)->state = FINDING_WITHDRAWN;
}

void dismiss(struct rules *rules, struct finding *finding)
{
	if (life_of(finding)->state == FINDING_HELD && !life_of(finding)->result)
		finding->count = 1;
	withdraw(rules, finding);
}

void doubt_findings(struct rules *rules, const struct step *loss)
{
	enum loss reason = ((const lost_event *)loss->record)->reason;

	if (reason == LOSS_HISTORY || reason == LOSS_DATA_PATH || reason == LOSS_KERNEL)
		return;
	list_for_each(struct finding_life, life, &rules->held, held) {
		struct finding *finding = &life->finding;
		bool concerned = loss->process ? life_of(finding)->process_id == loss->process->id :
						 finding->host == loss->host;

		if (rule_is(finding->rule, NEEDS_ALL_CALLS) && concerned &&
		    !life_of(finding)->result)
			dismiss(rules, finding);
	}
}

void show_due_findings(struct rules *rules)
{
	rules->next_due = UINT64_MAX;
	list_for_each(struct finding_life, life, &rules->held, held) {
		struct finding *finding = &life->finding;

		if (life->due <= rules->model->now && probe_is_undecided(finding))
			hold_probe(rules, finding);
		else if (life->due <= rules->model->now)
			show_now(rules, finding);
		else if (life->due < rules->next_due)
			rules->next_due = life->due;
	}
}

void show_all_findings(struct rules *rules, const struct process *process, bool last)
{
	list_for_each(struct finding_life, life, &rules->held, held) {
		/* A survivor often aborts before its peer's death is seen. */
		bool waits = process ? life->process_id != process->id || life->doubt.peer_process :
				       !life->process_id && !last;

		if (waits)
			continue;
		probe_is_undecided(&life->finding);
		show_now(rules, &life->finding);
	}
	list_for_each(struct finding_life, life, &rules->findings, link) {
		struct finding *finding = &life->finding;

		if ((process && life_of(finding)->process_id != process->id) ||
		    life_of(finding)->state != FINDING_SHOWN ||
		    (finding->count == life_of(finding)->count_shown &&
		     finding->flushed == life_of(finding)->flushed_shown))
			continue;
		rules->report(rules->context, finding, true);
		life_of(finding)->count_shown = finding->count;
		life_of(finding)->flushed_shown = finding->flushed;
	}
}

void escalate(struct rules *rules, struct finding *finding, const char *result)
{
	struct finding_life *life = life_of(finding);

	if (life->state == FINDING_SHOWN) {
		if (finding->detail_count &&
		    !strcmp(finding->details[finding->detail_count - 1].label, "result"))
			free(finding->details[--finding->detail_count].text);
		hold(rules, finding);
	}
	finding->severity = SEVERITY_ERROR;
	finding->is_probe = false;
	finding_set(&life->result, "%s%s%s", life->result ?: "", life->result ? "; " : "", result);
}

void change_rule(struct rules *rules, struct finding *finding, enum rule rule)
{
	size_t count = finding->detail_count;

	map_remove(&rules->by_key, life_of(finding)->key, finding);
	finding->detail_count = 0;
	for (size_t i = 0; i < count; i++) {
		if (strcmp(finding->details[i].label, "vendor") != 0)
			free(finding->details[i].text);
		else
			finding->details[finding->detail_count++] = finding->details[i];
	}
	forget_probe(finding);
	finding->rule = rule;
	finding->severity = rule_info(rule)->severity;
	life_of(finding)->written = false;
}

static void free_finding(struct rules *rules, struct finding *finding)
{
	map_remove(&rules->by_key, life_of(finding)->key, finding);
	list_remove(&rules->findings, &life_of(finding)->link);
	clear_finding(finding);
	free(finding);
}

void forget_notes(struct rules *rules, struct process *process)
{
	list_for_each(struct thread, thread, &process->threads, link) {
		for (size_t i = 0; i < DEEPEST_CALL; i++) {
			if (thread->calls[i])
				call_notes(thread->calls[i])->inner = NULL;
		}
	}
	/* Its peers can still refer to errors, to findings about requests, and to shared ones. */
	list_for_each(struct finding_life, life, &rules->findings, link) {
		struct finding *finding = &life->finding;

		if (life_of(finding)->process_id == process->id &&
		    finding->severity == SEVERITY_NOTE && life_of(finding)->state != FINDING_HELD &&
		    !finding->has_request && life_of(finding)->key != finding->rule)
			free_finding(rules, finding);
	}
}

void free_findings(struct rules *rules)
{
	list_for_each(struct finding_life, life, &rules->findings, link)
		free_finding(rules, &life->finding);
	map_free(&rules->by_key);
}
