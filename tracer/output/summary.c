/* -c: for each call its count, errors and time; for each QP its requests, bytes and latency. */
#include <stdlib.h>

#include "base/histogram.h"
#include "base/memory.h"
#include "filter.h"
#include "ibvtrace/constants.h"
#include "json.h"
#include "output.h"
#include "phrases.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"
#include "values.h"

/* Any further QPs share one row. */
#define MOST_QPS 65536

struct call_total {
	enum event_id id;
	uint64_t count;
	uint64_t errors;
	uint64_t time;
};

struct qp_total {
	struct link link;
	const char *host;
	uint32_t pid;
	uint32_t serial; /* 0 in the shared row */
	uint32_t number;
	int type;
	char device[sizeof(field_label) + 1];
	uint64_t sends;
	uint64_t send_bytes;
	uint64_t receives;
	uint64_t receive_bytes;
	uint64_t errors;
	bool sends_unknown;
	bool receives_unknown;
	struct histogram latency; /* of sends */
	char module[32];	  /* its owner, if that is in the kernel */
};

struct summary {
	struct output output;
	struct page *page;
	const char *host;
	bool several_hosts;
	struct call_total calls[EVENT_LIMIT];
	struct map qp_index;
	struct list qps;
};

static struct qp_total *total_of(struct summary *summary, const struct qp *qp)
{
	const struct process *process = qp->object.process;
	uint64_t key = (uint64_t)process->id << 32 | qp->object.serial;
	struct qp_total *total = map_get(&summary->qp_index, key);

	if (!total && summary->qps.count >= MOST_QPS)
		total = map_get(&summary->qp_index, key = 0);
	if (total)
		return total;
	total = allocate(sizeof(*total));
	if (key) {
		*total = (struct qp_total){
			.host = process->host, process->pid, qp->object.serial, qp->number, qp->type
		};
		strncpy(total->device, object_device(&qp->object), sizeof(total->device) - 1);
		if (is_kernel_module(process))
			memcpy(total->module, process->comm, sizeof(total->module) - 1);
	}
	map_put(&summary->qp_index, key, total);
	list_append(&summary->qps, &total->link);
	return total;
}

/* A program that was given a queue's memory may still use the verbs, and is then seen. */
static void note_unknown(struct qp_total *total, const struct step *step)
{
	const struct cq *cq = process_object(step->process, KIND_CQ, step->qp->recv_cq);
	bool direct = record_has(step->record, IS_DIRECT);

	if (step->qp->send.unseen && (direct || !total->sends))
		total->sends_unknown = direct || step->info->like != EVENT_ibv_post_send;
	if (cq && cq->unseen && (direct || !total->receives))
		total->receives_unknown = direct || step->info->like != EVENT_completion;
}

static void count_traffic(struct qp_total *total, const struct step *step)
{
	const completion_event *completion = (const void *)step->record;

	if (step->qp->send.direct)
		note_unknown(total, step);
	if (step->info->like == EVENT_ibv_post_send) {
		total->sends++;
		total->send_bytes += step->request->length;
	} else if (step->info->like == EVENT_post_failed) {
		total->errors++;
		if (step->queue == &step->qp->send && total->sends >= step->refused) {
			total->sends -= step->refused;
			total->send_bytes -= step->refused_bytes;
		}
	} else if (step->info->like != EVENT_completion) {
		return;
	} else if (completion->status) {
		total->errors++;
	} else if (completion->queue == QUEUE_RECV) {
		total->receives++;
		total->receive_bytes += completion->byte_len;
	} else if (step->has_latency) {
		histogram_add(&total->latency, step->latency);
	}
}

static void summary_step(struct output *output, const struct step *step)
{
	struct summary *summary = (struct summary *)output;
	const struct options *options = summary->page->options;
	const struct record *record = step->record;
	const post_failed_event *refusal = (const void *)record;
	struct call_total *total = &summary->calls[record->event];

	summary->host = summary->host ?: step->host;
	summary->several_hosts |= step->host != summary->host;
	if (step->cq)
		summary->calls[EVENT_empty_polls].count += take_empty_polls(options, step->cq);
	if (record->phase == PHASE_ENTER || step->info->classes & (CLASS_FACT | CLASS_ADOPTED) ||
	    record->event == EVENT_empty_polls || !filter_accepts(options, step))
		return;
	if (step->info->like == EVENT_post_failed && event_info(refusal->call))
		total = &summary->calls[refusal->call];
	else
		total->count++;
	total->errors += step_is_failure(step);
	if (record->phase == PHASE_RETURN)
		total->time += ((const struct call_record *)record)->duration;
	if (step->qp && (step->queue || qp_sends_unseen(step->qp)))
		count_traffic(total_of(summary, step->qp), step);
}

static int by_time(const void *left, const void *right)
{
	const struct call_total *a = left;
	const struct call_total *b = right;

	if (a->time != b->time)
		return a->time < b->time ? 1 : -1;
	return (int)a->id - (int)b->id;
}

static void print_call(struct summary *summary, const struct call_total *total, uint64_t now)
{
	const struct event_info *info = event_info(total->id);
	struct buf *out = &summary->page->text;
	/* The data path is not timed, which would double its cost. */
	bool timed = info->returns != RETURNS_NOT_A_CALL && total->count;

	if (summary->page->options->json) {
		json_line(out, "call_summary", now, summary->host, 0, 0);
		json_str(out, "call", info->name);
		json_uint(out, "count", total->count);
		json_uint(out, "errors", total->errors);
		if (timed)
			json_uint(out, "duration_ns", total->time);
		json_line_end(out);
		return;
	}
	buf_printf(out, "%-30s", info->name);
	buf_cell(out, 10, buf_uint, total->count, true);
	buf_cell(out, 7, buf_uint, total->errors, true);
	buf_cell(out, 9, buf_duration, total->time, timed);
	buf_cell(out, 9, buf_duration, timed ? total->time / total->count : 0, timed);
	buf_char(out, '\n');
}

static bool errors_are_known(const struct qp_total *total)
{
	return total->errors || (!total->sends_unknown && !total->receives_unknown);
}

static void write_count(struct buf *out, const char *key, uint64_t count, bool known)
{
	if (known)
		json_uint(out, key, count);
	else
		json_null(out, key);
}

static void write_qp(struct buf *out, const struct qp_total *total, uint64_t now)
{
	json_line(out, "qp_summary", now, total->host, total->pid, 0);
	if (*total->module)
		json_str(out, "owner", total->module);
	json_object_name(out, "qp", KIND_QP, total->serial);
	json_str(out, "device", total->device);
	json_uint(out, "qp_num", total->number);
	json_str(out, "qp_type", name_of(qp_type_constants, total->type));
	write_count(out, "sends", total->sends, !total->sends_unknown);
	write_count(out, "send_bytes", total->send_bytes, !total->sends_unknown);
	write_count(out, "receives", total->receives, !total->receives_unknown);
	write_count(out, "receive_bytes", total->receive_bytes, !total->receives_unknown);
	write_count(out, "errors", total->errors, errors_are_known(total));
	json_latencies(out, &total->latency);
	json_line_end(out);
}

static void print_qp(struct summary *summary, const struct qp_total *total)
{
	static const double fractions[] = { 0.5, 0.9, 0.99, 1 };
	struct buf *out = &summary->page->text;
	struct buf name = { 0 };

	if (summary->several_hosts && total->host) {
		buf_escaped(&name, total->host, strlen(total->host));
		buf_char(&name, ':');
	}
	if (total->serial) {
		if (*total->module)
			buf_escaped(&name, total->module, strlen(total->module));
		else
			buf_uint(&name, total->pid);
		buf_printf(&name, " qp%u ", total->serial);
		buf_escaped(&name, total->device, strlen(total->device));
		buf_printf(&name, "/%u %s", total->number,
			   name_of(qp_type_constants, total->type) ?: "");
	}
	buf_printf(out, "%-30s", total->serial ? buf_text(&name) : "all others");
	buf_free(&name);
	buf_cell(out, 10, buf_uint, total->sends, !total->sends_unknown);
	buf_cell(out, 9, buf_size, total->send_bytes, !total->sends_unknown);
	buf_cell(out, 10, buf_uint, total->receives, !total->receives_unknown);
	buf_cell(out, 9, buf_size, total->receive_bytes, !total->receives_unknown);
	buf_cell(out, 7, buf_uint, total->errors, errors_are_known(total));
	for (size_t i = 0; i < COUNT(fractions); i++)
		buf_cell(out, 8, buf_duration, histogram_percentile(&total->latency, fractions[i]),
			 total->latency.count);
	buf_char(out, '\n');
}

static bool summary_close(struct output *output, const struct model *model)
{
	struct summary *summary = (struct summary *)output;
	struct buf *out = &summary->page->text;
	bool json = summary->page->options->json;

	for (size_t id = 0; id < EVENT_LIMIT; id++)
		summary->calls[id].id = id;
	qsort(summary->calls, EVENT_LIMIT, sizeof(*summary->calls), by_time);
	if (!json && model->started)
		buf_printf(out, "%-30s %10s %7s %9s %9s\n", "call", "count", "errors", "time",
			   "average");
	for (size_t i = 0; i < EVENT_LIMIT; i++) {
		if (summary->calls[i].count || summary->calls[i].errors)
			print_call(summary, &summary->calls[i], model->now);
	}

	if (!json && summary->qps.count)
		buf_printf(out, "\n%-30s %10s %9s %10s %9s %7s %8s %8s %8s %8s\n", "pid, QP",
			   "sends", "bytes", "receives", "bytes", "errors", "send p50", "p90",
			   "p99", "max");
	list_for_each(struct qp_total, total, &summary->qps, link) {
		if (json)
			write_qp(out, total, model->now);
		else
			print_qp(summary, total);
		histogram_free(&total->latency);
		free(total);
	}
	map_free(&summary->qp_index);
	free(summary);
	return true;
}

struct output *summary_output(struct page *page)
{
	struct summary *summary = allocate(sizeof(*summary));

	summary->output = (struct output){ .step = summary_step, .close = summary_close };
	summary->page = page;
	return &summary->output;
}
