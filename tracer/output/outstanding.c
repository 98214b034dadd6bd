// SPDX-License-Identifier: MIT
/* Outstanding requests and calls in progress: after a crash, in a hang, and on Ctrl-C. */
#include <stdlib.h>

#include "base/memory.h"
#include "filter.h"
#include "ibvtrace/constants.h"
#include "json.h"
#include "phrases.h"
#include "ranks.h"
#include "state.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"
#include "values.h"

/* Of one queue. A run is neighbours of one opcode from one call site. */
#define MOST_RUNS 6
/* On Ctrl-C, of one process. */
#define MOST_QUEUES 16

/* NULL if the object has no such queue, or it is empty, or the user did not ask for it. */
static const struct queue *busy_queue(const struct options *options, const struct object *object,
				      enum queue_side side)
{
	const struct qp *qp = (const void *)object;
	const struct queue *queue = NULL;

	if (object->kind == KIND_QP &&
	    filter_accepts_qp(options, object_device(object), qp->number))
		queue = side == QUEUE_SEND ? &qp->send : &qp->recv;
	if ((object->kind == KIND_SRQ || object->kind == KIND_WQ) && side == QUEUE_RECV)
		queue = &((const struct receive_queue *)object)->queue;
	return queue && queue->outstanding ? queue : NULL;
}

static void print_request(struct buf *out, const struct process *process,
			  const struct request *request, uint64_t now)
{
	buf_str(out, "    ");
	buf_request(out, request);
	if (request->present & HAS_REMOTE_ADDR)
		buf_printf(out, ", remote 0x%llx rkey 0x%x",
			   (unsigned long long)request->remote_addr, request->rkey);
	if (!request->signaled)
		buf_str(out, ", unsignaled");
	buf_str(out, request_is_direct(request) ? ", first seen " : ", posted ");
	buf_duration(out, time_between(request->posted.time, now));
	buf_str(out, " earlier");
	buf_place(out, " by ", process, request->posted.place);
	buf_char(out, '\n');
}

static bool is_alike(const struct request *a, const struct request *b)
{
	return a->opcode == b->opcode && a->signaled == b->signaled &&
	       a->posted.place.caller == b->posted.place.caller &&
	       a->posted.place.up == b->posted.place.up;
}

static void print_runs(struct buf *out, const struct process *process, const struct queue *queue,
		       uint64_t now)
{
	const struct request *next = queue_after(queue, NULL);
	size_t left = queue->outstanding;

	for (int runs = 0; next && runs < MOST_RUNS; runs++) {
		const struct request *first = next;
		const struct request *last = next;
		size_t count = 0;

		for (; next && is_alike(first, next); next = queue_after(queue, next), count++)
			last = next;
		print_request(out, process, first, now);
		if (count > 2)
			buf_printf(out, "    ... %zu more from there ...\n", count - 2);
		if (count > 1)
			print_request(out, process, last, now);
		left -= count;
	}
	if (next)
		buf_printf(out, "    ... and %zu later ones\n", left);
}

static void print_queue(struct buf *out, const struct object *owner, const struct queue *queue,
			enum queue_side side, uint64_t now)
{
	buf_str(out, "  ");
	if (owner->kind == KIND_QP)
		buf_qp(out, (const struct qp *)owner);
	else
		buf_object(out, owner->kind, owner->serial);
	buf_str(out, ": ");
	buf_str(out, counted(queue->outstanding, side == QUEUE_SEND ? "send" : "receive"));
	if (queue->depth)
		buf_printf(out, " in a queue of %u", queue->depth);
	if (!queue_is_exact(queue) || owner->process->requests_lost)
		buf_str(out, ", as far as is known");
	buf_char(out, '\n');
	print_runs(out, owner->process, queue, now);
}

/* Sends come first: receives that wait are normal. */
size_t print_outstanding(struct page *page, const struct process *process, uint64_t now,
			 size_t most)
{
	size_t count = 0;

	for (enum queue_side side = QUEUE_SEND; side <= QUEUE_RECV; side++) {
		list_for_each(struct object, object, &process->alive, link) {
			const struct queue *queue = busy_queue(page->options, object, side);

			if (queue && ++count <= most)
				print_queue(&page->text, object, queue, side, now);
		}
	}
	if (count > most)
		buf_printf(&page->text, "  ... and %zu more queues\n", count - most);
	return count;
}

static void write_request(struct buf *out, const struct object *owner,
			  const struct request *request, uint64_t now)
{
	const struct process *process = owner->process;

	json_line(out, "outstanding", now, process->host, process->pid, request->tid);
	json_object_name(out, kind_name(owner->kind), owner->kind, owner->serial);
	json_str(out, "device", object_device(owner));
	if (owner->kind == KIND_QP)
		json_uint(out, "qp_num", ((const struct qp *)owner)->number);
	json_str(out, "queue",
		 name_of(queue_constants, request->is_send ? QUEUE_SEND : QUEUE_RECV));
	if (request_is_direct(request))
		json_bool(out, "direct", true);
	else
		json_hex(out, "wr_id", request->wr_id);
	if (request->is_send) {
		json_str(out, "opcode", name_of(wr_opcode_constants, request->opcode));
		json_bool(out, "signaled", request->signaled);
	}
	if (request->present & HAS_LENGTH)
		json_uint(out, "length", request->length);
	if (request->present & HAS_REMOTE_ADDR) {
		json_hex(out, "remote_addr", request->remote_addr);
		json_uint(out, "rkey", request->rkey);
	}
	json_uint(out, "age_ns", time_between(request->posted.time, now));
	json_call_site(out, "call_site", process, request->posted.place);
	json_line_end(out);
}

void write_outstanding(struct page *page, const struct process *process, uint64_t now)
{
	list_for_each(struct object, object, &process->alive, link) {
		for (enum queue_side side = QUEUE_SEND; side <= QUEUE_RECV; side++) {
			const struct queue *queue = busy_queue(page->options, object, side);

			if (!queue)
				continue;
			queue_for_each(request, queue)
				write_request(&page->text, object, request, now);
		}
	}
}

static void print_open_call(struct buf *out, const struct process *process,
			    const struct record *entry, uint64_t now)
{
	buf_printf(out, "  thread %u: %*s", entry->tid, 2 * entry->depth, "");
	buf_call(out, entry);
	buf_str(out, ", called ");
	buf_duration(out, time_between(entry->time, now));
	buf_str(out, " earlier");
	if (!entry->depth)
		buf_place(out, " by ", process, place_of(entry));
	buf_char(out, '\n');
}

/* A thread that spins on a CQ or sleeps in its own poll() is in no call, but waits all the same. */
static bool print_wait(struct buf *out, const struct object *object)
{
	const struct channel *channel = (const void *)object;
	const struct cq *cq = (const void *)object;
	uint64_t last_call = object->process->last_call;
	size_t start = out->length;

	if (object->kind == KIND_CHANNEL && channel->awaited_at > last_call)
		buf_printf(out, "  thread %u: asleep in poll, select or epoll on channel%u\n",
			   channel->awaited_by, object->serial);
	if (object->kind == KIND_CQ && cq->empty_after > last_call)
		buf_printf(out, "  cq%u is being polled, and stays empty\n", object->serial);
	return out->length > start;
}

size_t print_open_calls(struct page *page, const struct process *process, uint64_t now)
{
	size_t count = 0;

	list_for_each(struct thread, thread, &process->threads, link) {
		for (unsigned int i = 0; i < thread->depth; i++) {
			if (!thread->calls[i])
				continue;
			print_open_call(&page->text, process, &thread->calls[i]->entry.record, now);
			count++;
		}
	}
	list_for_each(struct object, object, &process->alive, link)
		count += print_wait(&page->text, object);
	return count;
}

struct interrupt_view {
	struct output output;
	struct page *page;
	uint64_t shown_at;
};

static void print_interrupted(struct page *page, const struct process *process, uint64_t now)
{
	struct buf *out = &page->text;
	size_t start = out->length;

	style_on(page, STYLE_BOLD);
	buf_str(out, "+++ outstanding in ");
	buf_str(out, the_process(process));
	buf_str(out, " when it was interrupted +++");
	style_off(page);
	buf_char(out, '\n');

	size_t calls = print_open_calls(page, process, now);

	if (!print_outstanding(page, process, now, MOST_QUEUES) && !calls)
		out->length = start;
}

/* Each rank of a recording has an interrupt of its own, and the verdict is the first one's. */
static void show_jobs(struct interrupt_view *view, uint64_t now)
{
	struct page *page = view->page;

	list_for_each(struct job, job, &page->jobs->all, link) {
		if (!job_is_parallel(job) || job->judged_at <= view->shown_at ||
		    page->options->summary)
			continue;
		if (page->options->json) {
			write_job(page, job, now);
			continue;
		}
		print_verdict(page, job, job->outcome != OUTCOME_HUNG);
		print_ranks(page, job, page_is_folded(page) ? MOST_ROWS : 0);
	}
	view->shown_at = now;
}

static void interrupt_step(struct output *output, const struct step *step)
{
	struct page *page = ((struct interrupt_view *)output)->page;

	if (step->record->event != EVENT_interrupt)
		return;
	show_jobs((struct interrupt_view *)output, step->model->now);
	list_for_each(struct process, process, &step->model->running, link) {
		uint64_t *shown_at = ATTACHED(uint64_t, process, output);

		if (process->host != step->host || *shown_at > process->last_call ||
		    !filter_accepts_rank(page->options, process->rank) ||
		    (!page->options->json && page_is_folded(page)))
			continue;
		*shown_at = step->model->now;
		if (page->options->json)
			write_outstanding(page, process, step->model->now);
		else
			print_interrupted(page, process, step->model->now);
	}
}

static bool interrupt_close(struct output *output, const struct model *model)
{
	free(output);
	return true;
}

struct output *interrupt_output(struct page *page)
{
	struct interrupt_view *view = allocate(sizeof(*view));

	*view = (struct interrupt_view){ { interrupt_step, .close = interrupt_close }, page };
	view->output.ignores_posts = true;
	return &view->output;
}
