// SPDX-License-Identifier: MIT
/*
 * The merge takes records, but an event can become one only after every earlier record of the
 * preload has been seen. So the feed offers a placeholder for each event, and a sink in front of
 * the real one translates the event when its placeholder arrives.
 */
#include "source.h"

#include <poll.h>
#include <stdlib.h>

#include "base/memory.h"
#include "host/proc.h"
#include "ibvtrace/clock.h"
#include "kernel-probes/plans.h"
#include "rdmares/rdmares.h"
#include "status.h"
#include "text/message.h"
#include "translator.h"

#define RING_SIZE (32UL * 1024 * 1024)
#define BATCH_SIZE (1024UL * 1024)

struct kernel_source {
	struct sink sink;
	struct feed feed;
	const struct options *options;
	struct probes *probes;
	struct translator translator;
	struct probe_choice choices[PROBE_MAX_PIDS];
	size_t choice_count;

	/* Events taken from the ring, each after its size; those before `at` are done with. */
	struct buf batch;
	size_t at;
	uint64_t read_until; /* the time of the last */
	struct record placeholder;

	uint64_t lost; /* as last reported */
	uint64_t skipped;
	bool has_written;
};

static struct kernel_source *source_of(const struct feed *feed)
{
	return (void *)((char *)feed - offsetof(struct kernel_source, feed));
}

static uint64_t time_of(const struct probe_event *event)
{
	return event->time + epoch_offset();
}

static bool keep_event(void *context, const void *event, size_t size)
{
	struct kernel_source *source = context;
	uint64_t room = record_round(size);

	buf_bytes(&source->batch, &room, sizeof(room));
	memcpy(buf_reserve(&source->batch, room), event, size);
	source->batch.length += room;
	source->read_until = time_of(event);
	return source->batch.length < BATCH_SIZE;
}

static const struct probe_event *next_event(const struct kernel_source *source)
{
	const struct buf *batch = &source->batch;

	return source->at < batch->length ? (void *)(batch->data + source->at + sizeof(uint64_t)) :
					    NULL;
}

static uint64_t refresh(struct feed *feed, uint64_t now)
{
	struct kernel_source *source = source_of(feed);
	struct pollfd ring = { probes_fd(source->probes), POLLIN };
	struct buf *batch = &source->batch;

	if (source->at) {
		batch->length -= source->at;
		memmove(batch->data, batch->data + source->at, batch->length);
		source->at = 0;
	}
	if (batch->length < BATCH_SIZE)
		probes_read(source->probes, keep_event, source);

	/* What is left in the ring may be an event that is still being written. */
	return poll(&ring, 1, 0) > 0 ? source->read_until : UINT64_MAX;
}

static struct record *peek(struct feed *feed)
{
	struct kernel_source *source = source_of(feed);
	const struct probe_event *event = next_event(source);

	if (!event)
		return NULL;
	source->placeholder.time = time_of(event);
	return &source->placeholder;
}

static void skip(struct feed *feed)
{
	struct kernel_source *source = source_of(feed);

	source->at += sizeof(uint64_t) + *(const uint64_t *)(source->batch.data + source->at);
}

static void report_losses(struct kernel_source *source, uint64_t *reported, uint64_t total)
{
	struct translator *translator = &source->translator;
	lost_event event = { { sizeof(event), EVENT_lost, .time = translator->time },
			     total - *reported,
			     LOSS_KERNEL };

	if (total <= *reported)
		return;
	*reported = total;
	translator->sink->take(translator->sink, translator->host, &event.head);
}

static void take(struct sink *sink, const char *host, const struct record *record)
{
	struct kernel_source *source = (struct kernel_source *)sink;
	struct translator *translator = &source->translator;

	if (record->time > translator->time)
		translator->time = record->time;
	if (record == &source->placeholder) {
		/* A loss is told before the events that follow it, or rules would trust those. */
		if (!source->at)
			report_losses(source, &source->lost, probes_lost(source->probes));
		translate(translator, next_event(source));
		return;
	}
	if (record->event == EVENT_tick) {
		report_losses(source, &source->skipped, probes_skipped(source->probes));
		end_owners(translator, false);
	}
	observe_record(translator, record);
	translator->sink->take(translator->sink, host, record);
}

static bool is_over(const struct kernel_source *source)
{
	const struct options *options = source->options;

	return !options->operand_count && source->choice_count == options->pid_count &&
	       options->pid_count && !source->translator.chosen_alive;
}

static bool flush(struct sink *sink)
{
	struct kernel_source *source = (struct kernel_source *)sink;
	struct sink *next = source->translator.sink;

	source->has_written = next->flush(next);
	return source->has_written && !is_over(source);
}

static void choose_owners(struct kernel_source *source, const struct options *options)
{
	if (options->pid_count + options->module_count > PROBE_MAX_PIDS)
		usage_error("-p and --module can be given %d times in all", PROBE_MAX_PIDS);
	for (size_t i = 0; i < options->pid_count; i++) {
		/* `rdma res` prints the ids of threads. */
		pid_t pid = rdmares_process_of((pid_t)options->pids[i]);

		if (!pid)
			exit_with_message(EXIT_OURS, "there is no process %u", options->pids[i]);
		source->choices[source->choice_count++].pid = pid;
	}
	for (size_t i = 0; i < options->module_count; i++) {
		char *name = source->choices[source->choice_count++].module;

		if (!*options->modules[i] || strlen(options->modules[i]) >= PROBE_NAME_SIZE)
			usage_error("'%s' is not the name of a kernel module", options->modules[i]);
		/* As modprobe has it. */
		for (const char *c = options->modules[i]; *c; c++)
			*name++ = *c == '-' ? '_' : *c;
	}
}

/* Posts cost the most, so they are probed only for a module, and if they can be shown or judged. */
static bool wants_data_path(const struct options *options)
{
	if (options->pid_count && !options->module_count)
		return false;
	return options->events[EVENT_ib_post_send] || options->events[EVENT_ib_post_recv] ||
	       options->events[EVENT_ib_post_srq_recv] || options->events[EVENT_ib_post_failed] ||
	       options->events[EVENT_ib_completion];
}

struct kernel_source *kernel_source_open(const struct options *options)
{
	struct kernel_source *source = allocate(sizeof(*source));
	struct buf messages = { 0 };

	source->options = options;
	choose_owners(source, options);

	struct trace_request request = { source->choices, source->choice_count,
					 wants_data_path(options), options->events[EVENT_rxe_drop],
					 RING_SIZE };

	source->probes = probes_trace(&request, &messages);
	buf_text(&messages);
	for (char *rest = messages.data, *line; (line = strsep(&rest, "\n")) && *line;)
		print_message("%s", line);
	buf_free(&messages);
	if (!source->probes)
		exit(EXIT_OURS);
	return source;
}

/* Before any event, which the probes may have recorded already. */
static void adopt_processes(struct kernel_source *source)
{
	struct translator *translator = &source->translator;
	const struct probe_event *first;
	struct rdmares res = { 0 };

	if (source->options->pid_count)
		rdmares_read(&res, NULL);
	translator->time = clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	refresh(&source->feed, translator->time);
	first = next_event(source);
	if (first && time_of(first) < translator->time)
		translator->time = time_of(first);
	for (size_t i = 0; i < source->options->pid_count; i++) {
		uint32_t pid = source->choices[i].pid;

		/* If it ended while the probes were loading, no event will say so. */
		if (rdmares_process_of((pid_t)pid))
			adopt_process(translator, &res, pid);
		else
			print_message("process %u has ended", pid);
	}
	rdmares_free(&res);
}

/* The merge has stopped, but the ring may still hold events from before that. */
static void drain(struct kernel_source *source)
{
	uint64_t end = clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	const struct record *placeholder;

	do {
		refresh(&source->feed, end);
		while ((placeholder = peek(&source->feed)) && placeholder->time <= end) {
			take(&source->sink, this_host(), placeholder);
			skip(&source->feed);
		}
	} while (!placeholder && source->at);
	report_losses(source, &source->lost, probes_lost(source->probes));
	report_losses(source, &source->skipped, probes_skipped(source->probes));
	end_owners(&source->translator, true);
	flush(&source->sink);
}

struct live_result kernel_source_run(struct kernel_source *source, struct sink *sink)
{
	source->sink = (struct sink){ take, flush };
	source->feed = (struct feed){ this_host(), refresh, peek, skip };
	source->translator =
		(struct translator){ sink, this_host(), wants_data_path(source->options) };
	learn_devices(&source->translator);
	adopt_processes(source);

	struct live_result result = live_run(source->options, &source->sink, &source->feed);

	if (source->has_written)
		drain(source);
	probes_close(source->probes);
	translator_free(&source->translator);
	buf_free(&source->batch);
	free(source);
	return result;
}
