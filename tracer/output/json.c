// SPDX-License-Identifier: MIT
/* The trace as JSON Lines. */
#include "json.h"

#include <stdlib.h>

#include "base/histogram.h"
#include "base/memory.h"
#include "filter.h"
#include "host/proc.h"
#include "output.h"
#include "symbols.h"
#include "text/json.h"
#include "values.h"

struct json {
	struct output output;
	struct page *page;
	bool started;
};

void json_line(struct buf *out, const char *event, uint64_t time, const char *host, uint32_t pid,
	       uint32_t tid)
{
	/* A kernel module has a pid only inside the tracer. */
	if (pid >= FIRST_MODULE_PID)
		pid = 0;
	json_line_start(out, event, time, host, pid, pid ? tid ?: pid : 0);
}

void json_latencies(struct buf *out, const struct histogram *latency)
{
	if (!latency->count)
		return;
	json_uint(out, "latency_p50_ns", histogram_percentile(latency, 0.5));
	json_uint(out, "latency_p90_ns", histogram_percentile(latency, 0.9));
	json_uint(out, "latency_p99_ns", histogram_percentile(latency, 0.99));
	json_uint(out, "latency_max_ns", histogram_percentile(latency, 1));
}

void json_call_site(struct buf *out, const char *key, const struct process *process,
		    struct place place)
{
	json_site(out, key, process ? call_site_of(process, place) : NULL);
}

static void write_header(struct json *json, uint64_t time, const char *host, uint32_t pid)
{
	if (!json->started)
		json_header_line(&json->page->text, time, host, pid < FIRST_MODULE_PID ? pid : 0);
	json->started = true;
}

static void end_record(struct json *json, const struct process *process,
		       const struct record *record)
{
	struct buf *out = &json->page->text;

	if (record_has(record, IS_DIRECT) &&
	    event_info(record->event)->classes & (CLASS_SEND | CLASS_RECV | CLASS_COMPLETION))
		json_bool(out, "direct", true);
	if (record->depth)
		json_uint(out, "depth", record->depth);
	if (json->page->options->call_sites)
		json_call_site(out, "call_site", process, place_of(record));
	json_line_end(out);
}

static void write_outcome(struct buf *out, const struct step *step)
{
	const struct call_record *call = (const void *)step->record;

	if (step->info->returns == RETURNS_NUMBER)
		json_int(out, "result", call->result);
	if (step->info->returns == RETURNS_POINTER)
		json_hex(out, "result", call->result);
	json_bool(out, "failed", call->failed);
	if (call->error) {
		json_int(out, "errno", call->error);
		json_str(out, "error", call->error > 0 ? strerrorname_np(call->error) : NULL);
	}
	if (step_has_duration(step))
		json_uint(out, "duration_ns", call->duration);
}

/* What the model knows that the record does not say. */
static void write_context(struct buf *out, const struct step *step)
{
	bool completion = step->info->like == EVENT_completion;

	if (step->qp && step->qp->object.origin &&
	    (step->info->classes & (CLASS_SEND | CLASS_RECV | CLASS_COMPLETION) ||
	     step->record->event == EVENT_ib_modify_qp ||
	     step->record->event == EVENT_ib_destroy_qp)) {
		json_str(out, "device", object_device(&step->qp->object));
		if (!completion || !record_has(step->record, HAS_QP_NUM))
			json_uint(out, "qp_num", step->qp->number);
	}
	if (completion && step->request && step->request->present & HAS_NUMBER &&
	    !record_has(step->record, HAS_NUMBER))
		json_uint(out, "number", step->request->number);
	if (completion && step->has_latency && !record_has(step->record, HAS_LATENCY))
		json_uint(out, "latency_ns", step->latency);
}

static void write_record(struct json *json, const struct step *step)
{
	const struct record *record = step->record;
	struct buf *out = &json->page->text;

	json_line(out, step->info->name, record->time, step->host, record->pid, record->tid);
	if (step->process && (step->process->kernel_view || step->is_already_known))
		json_str(out, "owner", step->process->comm);
	json_fields(out, record);
	if (record->phase == PHASE_RETURN)
		write_outcome(out, step);
	write_context(out, step);
	end_record(json, step->process, record);
}

static void write_unfinished(struct json *json, const struct step *step,
			     const struct thread *thread)
{
	struct buf *out = &json->page->text;

	for (unsigned int i = 0; i < thread->depth; i++) {
		const struct record *entry =
			thread->calls[i] ? &thread->calls[i]->entry.record : NULL;

		if (!entry || !filter_accepts_call(json->page->options, step->process, entry))
			continue;
		json_line(out, "unfinished", step->record->time, step->host, entry->pid,
			  entry->tid);
		json_str(out, "call", event_info(entry->event)->name);
		json_fields(out, entry);
		json_uint(out, "duration_ns", step->record->time - entry->time);
		end_record(json, step->process, entry);
	}
}

static void write_empty_polls(struct json *json, const struct step *step, struct cq *cq)
{
	struct buf *out = &json->page->text;
	uint64_t count = take_empty_polls(json->page->options, cq);

	if (!count)
		return;
	json_line(out, "empty_polls", step->record->time, step->host, step->record->pid,
		  step->record->tid);
	json_object_name(out, "cq", KIND_CQ, cq->object.serial);
	json_uint(out, "count", count);
	json_uint(out, "total", cq->empty_polls);
	json_line_end(out);
}

static void write_leftovers(struct json *json, const struct step *step)
{
	list_for_each(struct object, object, &step->process->alive, link) {
		if (object->kind == KIND_CQ)
			write_empty_polls(json, step, (struct cq *)object);
	}
	list_for_each(struct thread, thread, &step->process->threads, link)
		write_unfinished(json, step, thread);
}

static void json_step(struct output *output, const struct step *step)
{
	struct json *json = (struct json *)output;
	const struct options *options = json->page->options;
	enum event_id id = step->record->event;

	write_header(json, step->record->time, step->host, step->record->pid);
	if (id == EVENT_lost)
		return write_record(json, step);
	if (options->findings_only || options->summary || id == EVENT_empty_polls ||
	    id == EVENT_tick)
		return;
	if (id == EVENT_process_exit)
		write_leftovers(json, step);
	if (id == EVENT_thread_exit)
		write_unfinished(json, step, step->thread);
	if (step->cq && (step->info->like == EVENT_completion || step->info->gone))
		write_empty_polls(json, step, step->cq);
	if (id == EVENT_process || id == EVENT_process_exit ||
	    (step->record->phase != PHASE_ENTER && filter_accepts(options, step)))
		write_record(json, step);
}

static void json_finding(struct output *output, const struct finding *finding)
{
	struct buf *out = &((struct json *)output)->page->text;

	json_line(out, "finding", finding->time, finding->host, finding->pid, finding->tid);
	finding_json(out, finding);
	json_line_end(out);
}

static void json_repeats(struct output *output, const struct finding *finding)
{
	struct buf *out = &((struct json *)output)->page->text;

	json_line(out, "repeats", finding->time, finding->host, finding->pid, finding->tid);
	finding_json_repeats(out, finding);
	json_line_end(out);
}

static bool json_close(struct output *output, const struct model *model)
{
	write_header((struct json *)output, clock_ns(CLOCK_REALTIME), this_host(), 0);
	free(output);
	return true;
}

struct output *json_output(struct page *page)
{
	struct json *json = allocate(sizeof(*json));

	*json = (struct json){ { json_step, json_finding, json_repeats, json_close }, page };
	json->output.ignores_posts = page->options->findings_only;
	return &json->output;
}
