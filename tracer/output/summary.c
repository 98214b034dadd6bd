// SPDX-License-Identifier: MIT
/* -c: for each call its count, errors and time; for each QP its requests, bytes and latency. */
#include <inttypes.h>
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
	bool direct;	/* its times are those at which its rings were read */
	uint64_t first; /* the times of its first and last send or message */
	uint64_t last;
	uint64_t deepest; /* the most sends that were outstanding */
	uint32_t depth;
	struct histogram sizes; /* of sends, as is the next */
	struct histogram latency;
	char module[32]; /* its owner, if that is in the kernel */
};

struct summary {
	struct output output;
	struct page *page;
	const char *host;
	bool several_hosts;
	bool has_gaps;
	struct call_total calls[EVENT_LIMIT];
	struct map qp_index;
	struct list qps;
	struct qp_total all;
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
	if (step->info->like == EVENT_ibv_post_send || step->info->like == EVENT_completion) {
		total->first = total->first ?: step->record->time;
		total->last = step->record->time;
		total->direct |= record_has(step->record, IS_DIRECT);
	}
	if (step->info->like == EVENT_ibv_post_send) {
		histogram_add(&total->sizes, step->request->length);
		if (step->queue->outstanding > total->deepest) {
			total->deepest = step->queue->outstanding;
			total->depth = step->queue->depth;
		}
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
	summary->has_gaps |= record->event == EVENT_lost;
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
	if (!step->qp || (!step->queue && !qp_sends_unseen(step->qp)))
		return;

	struct qp_total *qp_total = total_of(summary, step->qp);

	count_traffic(qp_total, step);
	count_traffic(&summary->all, step);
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

static void print_calls(struct summary *summary, uint64_t now)
{
	for (size_t id = 0; id < EVENT_LIMIT; id++)
		summary->calls[id].id = id;
	qsort(summary->calls, EVENT_LIMIT, sizeof(*summary->calls), by_time);
	for (size_t i = 0; i < EVENT_LIMIT; i++) {
		if (summary->calls[i].count || summary->calls[i].errors)
			print_call(summary, &summary->calls[i], now);
	}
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

/* Bytes a second, between its first and last send or completion. */
static uint64_t rate_of(const struct qp_total *total, uint64_t bytes)
{
	return per_second(bytes, total->last - total->first);
}

static bool has_rates(const struct qp_total *total)
{
	return total->last > total->first && total->sends + total->receives > 1;
}

static void write_load(struct buf *out, const struct qp_total *total)
{
	bool sends = total->sends && !total->sends_unknown;

	json_uint(out, "elapsed_ns", total->last - total->first);
	write_count(out, "send_bytes_per_second", rate_of(total, total->send_bytes),
		    has_rates(total) && !total->sends_unknown);
	write_count(out, "receive_bytes_per_second", rate_of(total, total->receive_bytes),
		    has_rates(total) && !total->receives_unknown);
	write_count(out, "size_min", total->sizes.least, sends);
	write_count(out, "size_p50", histogram_percentile(&total->sizes, 0.5), sends);
	write_count(out, "size_max", total->sizes.most, sends);
	write_count(out, "most_outstanding", total->deepest, sends);
	json_uint(out, "latency_samples", total->latency.count);
	if (total->direct)
		json_bool(out, "direct", true);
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
	write_load(out, total);
	json_line_end(out);
}

static void print_name(struct summary *summary, const struct qp_total *total)
{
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
}

static void print_qp(struct summary *summary, const struct qp_total *total)
{
	static const double fractions[] = { 0.5, 0.9, 0.99, 1 };
	struct buf *out = &summary->page->text;

	print_name(summary, total);
	buf_cell(out, 10, buf_uint, total->sends, !total->sends_unknown);
	buf_cell(out, 9, buf_size, total->send_bytes, !total->sends_unknown);
	buf_cell(out, 10, buf_uint, total->receives, !total->receives_unknown);
	buf_cell(out, 9, buf_size, total->receive_bytes, !total->receives_unknown);
	buf_cell(out, 7, buf_uint, total->errors, errors_are_known(total));
	for (size_t i = 0; i < COUNT(fractions); i++)
		buf_cell(out, 8, buf_duration, histogram_percentile(&total->latency, fractions[i]),
			 total->latency.count);
	buf_str(out, total->direct && total->latency.count ? " ~\n" : "\n");
}

static void print_load(struct summary *summary, const struct qp_total *total)
{
	struct buf *out = &summary->page->text;
	bool sends = total->sends && !total->sends_unknown;

	print_name(summary, total);
	buf_cell(out, 10, buf_duration, total->last - total->first, true);
	buf_cell(out, 11, buf_rate, rate_of(total, total->send_bytes), has_rates(total) && sends);
	buf_cell(out, 11, buf_rate, rate_of(total, total->receive_bytes),
		 has_rates(total) && total->receives && !total->receives_unknown);
	buf_cell(out, 9, buf_size, total->sizes.least, sends);
	buf_cell(out, 8, buf_size, histogram_percentile(&total->sizes, 0.5), sends);
	buf_cell(out, 8, buf_size, total->sizes.most, sends);
	buf_printf(out, " %11s",
		   !sends	? "-" :
		   total->depth ? phrase("%" PRIu64 " of %u", total->deepest, total->depth) :
				  phrase("%" PRIu64, total->deepest));
	buf_cell(out, 10, buf_uint, total->latency.count, true);
	buf_char(out, '\n');
}

static void print_totals(struct summary *summary, const struct model *model)
{
	const struct qp_total *all = &summary->all;
	struct buf *out = &summary->page->text;
	bool partial = false;

	list_for_each(struct qp_total, total, &summary->qps, link)
		partial |= total->sends_unknown;
	buf_printf(out, "\nelapsed %s", the_duration(model->now - model->started));
	if (all->sends)
		buf_printf(out, "; %s%s in %s", partial || summary->has_gaps ? "at least " : "",
			   the_size(all->send_bytes), counted(all->sends, "send"));
	if (all->sends && has_rates(all))
		buf_printf(out, " over %s, which is %s/s", the_duration(all->last - all->first),
			   the_size(rate_of(all, all->send_bytes)));
	if (all->sends)
		buf_printf(out,
			   "\nsizes from %s to %s, p50 %s; at most %" PRIu64
			   " outstanding in a queue",
			   the_size(all->sizes.least), the_size(all->sizes.most),
			   the_size(histogram_percentile(&all->sizes, 0.5)), all->deepest);
	if (all->latency.count)
		buf_printf(out, "\nsend latency p50 %s, p99 %s, of %s%s",
			   the_duration(histogram_percentile(&all->latency, 0.5)),
			   the_duration(histogram_percentile(&all->latency, 0.99)),
			   counted(all->latency.count, "sample"),
			   all->direct ?
				   "; ~ direct queues are timed as they are read, not at the post" :
				   "");
	buf_char(out, '\n');
}

static void print_tables(struct summary *summary, const struct model *model)
{
	struct buf *out = &summary->page->text;
	bool any_load = false;

	buf_printf(out, "%-30s %10s %7s %9s %9s\n", "call", "count", "errors", "time", "average");
	print_calls(summary, model->now);
	if (summary->qps.count)
		buf_printf(out, "\n%-30s %10s %9s %10s %9s %7s %8s %8s %8s %8s\n", "pid, QP",
			   "sends", "bytes", "receives", "bytes", "errors", "send p50", "p90",
			   "p99", "max");
	list_for_each(struct qp_total, total, &summary->qps, link) {
		print_qp(summary, total);
		any_load |= total->first;
	}
	if (any_load)
		buf_printf(out, "\n%-30s %10s %11s %11s %9s %8s %8s %11s %10s\n", "pid, QP",
			   "elapsed", "sent", "received", "send min", "p50", "max", "deepest",
			   "samples");
	list_for_each(struct qp_total, total, &summary->qps, link) {
		if (total->first)
			print_load(summary, total);
	}
}

static void write_all(struct summary *summary, const struct model *model)
{
	struct buf *out = &summary->page->text;

	print_calls(summary, model->now);
	list_for_each(struct qp_total, total, &summary->qps, link)
		write_qp(out, total, model->now);
	json_line(out, "run_summary", model->now, summary->host, 0, 0);
	json_uint(out, "elapsed_ns", model->now - model->started);
	json_line_end(out);
}

static void free_total(struct qp_total *total)
{
	histogram_free(&total->sizes);
	histogram_free(&total->latency);
}

static bool summary_close(struct output *output, const struct model *model)
{
	struct summary *summary = (struct summary *)output;

	if (model->started && summary->page->options->json) {
		write_all(summary, model);
	} else if (model->started && page_is_folded(summary->page)) {
		print_totals(summary, model);
		print_how_to_unfold(summary->page);
	} else if (model->started) {
		print_tables(summary, model);
		print_totals(summary, model);
	}
	list_for_each(struct qp_total, total, &summary->qps, link) {
		free_total(total);
		free(total);
	}
	free_total(&summary->all);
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
