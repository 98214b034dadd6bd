// SPDX-License-Identifier: MIT
#include "timeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "arrows.h"
#include "base/memory.h"
#include "filter.h"
#include "ibvtrace/constants.h"
#include "model/finished.h"
#include "phrases.h"
#include "text/json.h"
#include "trace_events.h"
#include "values.h"

/* Throughput is averaged over this long. */
#define BUCKET MILLISECOND
#define PACKET_TRACKS (1U << 30)

struct qp_track {
	struct list arrows;
	uint64_t bucket; /* when the current one began */
	uint64_t bytes;
};

struct timeline {
	struct output output;
	struct page *page;
	struct trace_file file;
	struct map tracks; /* by QP */
	const struct model *model;
	struct buf name;
};

/* Receives that one thread has posted in a row, and that are yet to be drawn. */
struct receive_run {
	const struct object *owner;
	enum event_id event;
	uint32_t tid;
	uint64_t count;
	uint64_t start;
	uint64_t end;
	size_t outstanding; /* after the last */
};

/* A track is known by its name, so the peer that is first seen stays in it. */
static void name_peer(struct buf *out, const struct qp *qp)
{
	static const char key;
	struct peer_name {
		char text[32];
	} *name = ATTACHED(struct peer_name, &qp->object, &key);
	const struct process *peer = qp->peer ? qp->peer->object.process : NULL;

	if (!*name->text && peer && peer->rank >= 0)
		snprintf(name->text, sizeof(name->text), " with rank %lld", (long long)peer->rank);
	else if (!*name->text && peer)
		snprintf(name->text, sizeof(name->text), " with pid %u", peer->pid);
	buf_str(out, name->text);
}

/* "qp1 (RC rxe0/17) with rank 3: sends". It lasts until the next call. */
static const char *track_name(struct timeline *timeline, const struct object *owner,
			      const char *what)
{
	timeline->name.length = 0;
	if (owner->kind == KIND_QP) {
		buf_qp(&timeline->name, (const struct qp *)owner);
		name_peer(&timeline->name, (const struct qp *)owner);
	} else {
		buf_object(&timeline->name, owner->kind, owner->serial);
	}
	buf_str(&timeline->name, ": ");
	buf_str(&timeline->name, what);
	return buf_text(&timeline->name);
}

static bool is_wanted(const struct timeline *timeline, const struct qp *qp)
{
	return filter_accepts_qp(timeline->page->options, object_device(&qp->object), qp->number);
}

static void write_site(struct timeline *timeline, const struct process *process, struct place place)
{
	timeline->name.length = 0;
	buf_place(&timeline->name, "", process, place);
	if (timeline->name.length)
		json_str(&timeline->file.out, "call_site", buf_text(&timeline->name));
}

/* The data path is not timed, but an arrow needs a slice at each end, so those last 1 ns. */
static void draw_call(struct timeline *timeline, const struct process *process,
		      const struct record *record, uint64_t start, uint64_t end)
{
	const struct call_record *call = (const void *)record;
	struct trace_file *file = &timeline->file;

	if (!trace_clip(file, &start, &end))
		return;
	trace_event(file, "X", "call", event_info(record->event)->name, process, record->tid,
		    start);
	trace_duration(file, end - start ?: 1);
	json_object(&file->out, "args");
	json_fields(&file->out, record);
	if (record_failed(record))
		json_str(&file->out, "failed", strerrorname_np(call->error) ?: "yes");
	if (record->phase == PHASE_ENTER)
		json_bool(&file->out, "unfinished", true);
	write_site(timeline, process, place_of(record));
	json_object_end(&file->out);
	trace_event_end(file);
}

static void draw_step(struct timeline *timeline, const struct step *step)
{
	const struct record *record = step->record;
	uint64_t start = record->time;

	if (step->call)
		start = step->call->entry.record.time;
	else if (record->phase == PHASE_RETURN)
		start -= ((const struct call_record *)record)->duration;
	draw_call(timeline, step->process, record, start, record->time);
}

static void draw_unfinished(struct timeline *timeline, const struct step *step)
{
	list_for_each(struct thread, thread, &step->process->threads, link) {
		for (unsigned int i = 0; i < thread->depth; i++) {
			const struct record *entry =
				thread->calls[i] ? &thread->calls[i]->entry.record : NULL;

			if (entry &&
			    filter_accepts_call(timeline->page->options, step->process, entry))
				draw_call(timeline, step->process, entry, entry->time,
					  step->record->time);
		}
	}
}

static void write_id(struct timeline *timeline)
{
	json_object(&timeline->file.out, "id2");
	json_hex(&timeline->file.out, "local", timeline->file.last_id);
	json_object_end(&timeline->file.out);
}

/* Requests overlap, so they are asynchronous slices. Those with one name share a track. */
static void draw_request(struct timeline *timeline, const struct object *owner,
			 const struct request *request, uint64_t end, const char *outcome)
{
	const struct qp *peer =
		request->is_send ? request_target((const struct qp *)owner, request) : NULL;
	const char *queue = request->is_send ? "sends" : "receives";
	struct trace_file *file = &timeline->file;
	uint64_t start = request->posted.time;

	if (!trace_clip(file, &start, &end))
		return;
	timeline->file.last_id++;
	trace_event(file, "b", "request", track_name(timeline, owner, queue), owner->process, 0,
		    start);
	write_id(timeline);
	json_object(&file->out, "args");
	json_str(&file->out, "opcode",
		 request->is_send ? name_of(wr_opcode_constants, request->opcode) : "RECV");
	if (request_is_direct(request))
		json_str(&file->out, "times", "as its queue was read");
	else
		json_hex(&file->out, "wr_id", request->wr_id);
	if (peer && peer->object.process->rank >= 0)
		json_int(&file->out, "to_rank", peer->object.process->rank);
	json_uint(&file->out, "length", request->length);
	json_str(&file->out, "status", outcome);
	write_site(timeline, owner->process, request->posted.place);
	json_object_end(&file->out);
	trace_event_end(file);
	trace_event(file, "e", "request", track_name(timeline, owner, queue), owner->process, 0,
		    end);
	write_id(timeline);
	trace_event_end(file);
}

static void draw_counter(struct timeline *timeline, const struct object *owner, const char *what,
			 const char *unit, uint64_t time, double value)
{
	struct trace_file *file = &timeline->file;

	if (!trace_shows(file, time))
		return;
	trace_event(file, "C", "counter", track_name(timeline, owner, what), owner->process, 0,
		    time);
	json_object(&file->out, "args");
	json_double(&file->out, unit, value);
	json_object_end(&file->out);
	trace_event_end(file);
}

static struct qp_track *track_of(struct timeline *timeline, const struct qp *qp)
{
	struct qp_track *track = map_get(&timeline->tracks, qp_key(qp));

	if (!track) {
		track = allocate(sizeof(*track));
		map_put(&timeline->tracks, qp_key(qp), track);
	}
	return track;
}

/* Draws the bucket that has passed, unless `time` is still in it. */
static void turn_bucket(struct timeline *timeline, const struct qp *qp, struct qp_track *track,
			uint64_t time)
{
	uint64_t bucket = time - (time - timeline->file.origin) % BUCKET;

	if (track->bytes && bucket != track->bucket) {
		draw_counter(timeline, &qp->object, "throughput", "MB/s", track->bucket,
			     (double)track->bytes * MICROSECOND / BUCKET);
		if (bucket != track->bucket + BUCKET)
			draw_counter(timeline, &qp->object, "throughput", "MB/s",
				     track->bucket + BUCKET, 0);
		track->bytes = 0;
	}
	track->bucket = bucket;
}

static void send_finished(void *context, const struct qp *qp, const struct finished_send *send)
{
	struct timeline *timeline = context;
	const char *outcome = name_of(wc_status_constants, send->status);

	if (!is_wanted(timeline, qp))
		return;
	if (send->end != SEND_COMPLETED)
		outcome = send->end == SEND_IMPLIED ? "unsignaled" : "unfinished";
	draw_request(timeline, &qp->object, send->request, send->ended, outcome);
	if (!send_succeeded(send))
		return;

	struct qp_track *track = track_of(timeline, qp);

	turn_bucket(timeline, qp, track, send->ended);
	track->bytes += send->request->length;
}

static void free_track(struct qp_track *track)
{
	drop_arrows(&track->arrows);
	free(track);
}

static void close_track(struct timeline *timeline, const struct qp *qp)
{
	struct qp_track *track = map_get(&timeline->tracks, qp_key(qp));

	if (!track)
		return;
	turn_bucket(timeline, qp, track, track->bucket + 2 * BUCKET);
	map_remove(&timeline->tracks, qp_key(qp), track);
	free_track(track);
}

static void draw_traffic(struct timeline *timeline, const struct step *step, bool shown)
{
	const completion_event *completion = (const void *)step->record;
	const struct request *request = step->request;
	const struct qp *qp = step->qp;
	const struct object *owner = qp ? &qp->object : step->subject;
	bool received = step->info->like == EVENT_completion && request && !request->is_send;

	if (qp && step->queue != &qp->send && qp->srq)
		owner = process_object(step->process, KIND_SRQ, qp->srq);
	if (!owner)
		return;
	draw_counter(timeline, owner,
		     qp && step->queue == &qp->send ? "send queue" : "receive queue", "outstanding",
		     step->record->time, (double)step->queue->outstanding);
	if (received)
		draw_request(timeline, owner, request, step->record->time,
			     name_of(wc_status_constants, completion->status));
	if (!shown || !qp || qp->type != IBV_QPT_RC)
		return;
	if (received && !completion->status && qp->peer)
		end_arrow(&timeline->file, &track_of(timeline, qp->peer)->arrows, step);
	if (step->info->like == EVENT_ibv_post_send && wr_is(request->opcode, WR_TAKES_RECEIVE))
		start_arrow(&track_of(timeline, qp)->arrows, step);
}

static void draw_run(struct timeline *timeline, const struct process *process,
		     struct receive_run *run)
{
	struct trace_file *file = &timeline->file;
	uint64_t posted = run->end;

	if (run->count && trace_clip(file, &run->start, &run->end)) {
		trace_event(file, "X", "call", event_info(run->event)->name, process, run->tid,
			    run->start);
		trace_duration(file, run->end - run->start ?: 1);
		json_object(&file->out, "args");
		json_uint(&file->out, "more_in_a_row", run->count);
		json_object_end(&file->out);
		trace_event_end(file);
		draw_counter(timeline, run->owner, "receive queue", "outstanding", posted,
			     (double)run->outstanding);
	}
	*run = (struct receive_run){ 0 };
}

/* UCX posts thousands at a time. The first is drawn as any call is, and the rest as one slice. */
static bool joins_run(struct timeline *timeline, const struct step *step)
{
	struct receive_run *run = ATTACHED(struct receive_run, step->process, timeline);
	const struct record *record = step->record;
	bool posts = step->request && !step->request->is_send && step->info->classes & CLASS_RECV &&
		     step->info->like != EVENT_post_failed && !timeline->page->options->verbose &&
		     filter_accepts(timeline->page->options, step);

	if (posts && run->owner == step->subject && run->tid == record->tid &&
	    record->time < run->end + BUCKET) {
		run->start = run->count++ ? run->start : record->time;
		run->end = record->time;
		run->outstanding = step->queue->outstanding;
		return true;
	}
	draw_run(timeline, step->process, run);
	if (posts)
		*run = (struct receive_run){ step->subject, record->event, record->tid,
					     .end = record->time };
	return false;
}

static void end_process(struct timeline *timeline, const struct step *step)
{
	draw_unfinished(timeline, step);
	list_for_each(struct object, object, &step->process->alive, link) {
		if (object->kind == KIND_QP)
			close_track(timeline, (const struct qp *)object);
	}
}

static void timeline_step(struct output *output, const struct step *step)
{
	struct timeline *timeline = (struct timeline *)output;
	const struct record *record = step->record;

	if (!timeline->model)
		trace_file_start(&timeline->file, record->time);
	timeline->model = step->model;
	finish_sends(step, send_finished, timeline);
	if (!step->process || record->event == EVENT_empty_polls || joins_run(timeline, step))
		return;

	bool shown =
		record->event == EVENT_lost || record->event == EVENT_process_exit ||
		(record->phase != PHASE_ENTER && filter_accepts(timeline->page->options, step));

	if (shown)
		draw_step(timeline, step);
	if (step->queue && (!step->qp || is_wanted(timeline, step->qp)))
		draw_traffic(timeline, step, shown);
	if (step->qp && !is_alive(&step->qp->object))
		close_track(timeline, step->qp);
	if (record->event == EVENT_process_exit)
		end_process(timeline, step);
}

static void timeline_finding(struct output *output, const struct finding *finding)
{
	struct timeline *timeline = (struct timeline *)output;
	const struct process *process = model_process(timeline->model, finding->host, finding->pid);
	struct trace_file *file = &timeline->file;

	if (!process || !trace_shows(file, finding->time))
		return;
	timeline->name.length = 0;
	buf_printf(&timeline->name, "%s[%s]", severity_name(finding->severity),
		   rule_info(finding->rule)->id);
	trace_event(file, "i", "finding", buf_text(&timeline->name), process, finding->tid,
		    finding->time);
	json_str(&file->out, "s", "p");
	json_object(&file->out, "args");
	json_str(&file->out, "message", finding->message);
	json_str(&file->out, "where", finding->where);
	json_str(&file->out, "fix", finding->fix);
	json_object_end(&file->out);
	trace_event_end(file);
}

void timeline_packet(struct timeline *timeline, const struct qp *qp, const struct packet_mark *mark)
{
	struct trace_file *file = &timeline->file;
	uint32_t track = PACKET_TRACKS + qp->object.serial;

	if (!trace_shows(file, mark->time) || !is_wanted(timeline, qp))
		return;
	trace_name_track(file, qp->object.process, track,
			 track_name(timeline, &qp->object, "packets"));
	trace_event(file, "i", "packet", mark->name, qp->object.process, track, mark->time);
	json_str(&file->out, "s", "t");
	json_object(&file->out, "args");
	json_str(&file->out, "direction", mark->inbound ? "in" : "out");
	json_uint(&file->out, "psn", mark->psn);
	json_uint(&file->out, "frame", mark->frame);
	json_hex(&file->out, "wr_id", mark->wr_id);
	json_object_end(&file->out);
	trace_event_end(file);
}

static bool timeline_close(struct output *output, const struct model *model)
{
	struct timeline *timeline = (struct timeline *)output;

	finish_all_sends(model, send_finished, timeline);
	list_for_each(struct process, process, &model->running, link)
		draw_run(timeline, process, ATTACHED(struct receive_run, process, timeline));

	bool written = trace_file_close(&timeline->file);

	map_for_each(struct qp_track, track, &timeline->tracks)
		free_track(track);
	map_free(&timeline->tracks);
	buf_free(&timeline->name);
	timeline->page->timeline = NULL;
	free(timeline);
	return written;
}

struct output *timeline_output(struct page *page)
{
	struct timeline *timeline = allocate(sizeof(*timeline));

	timeline->output =
		(struct output){ timeline_step, timeline_finding, .close = timeline_close };
	timeline->page = page;
	trace_file_open(&timeline->file, page->options);
	page->timeline = timeline;
	return &timeline->output;
}
