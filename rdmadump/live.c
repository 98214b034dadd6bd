// SPDX-License-Identifier: MIT
/* rdmadump -i: takes frames from any number of sources until told to stop, then drains them. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "capfile/writer.h"
#include "pipeline.h"
#include "privileges.h"
#include "run.h"
#include "signals.h"
#include "sources/choose.h"
#include "text/message.h"

/* How long a stopped source that still expects frames may stay silent. */
#define DRAIN_SILENCE_NS (300 * MILLISECOND)
#define DRAIN_POLL_MS 10
/* Writing a few frames at a time would cost more than capturing them. */
#define FLUSH_INTERVAL_MS 50

struct capture {
	struct sources sources;
	struct pipeline pipeline;
	uint32_t current; /* the source being read */
	uint64_t frames;
	bool failed;
};

/* libpcap could keep one direction from us, but the analysis needs both. */
static enum frame_direction direction_of(const struct source *source, const struct frame *frame)
{
	if (!source->has_mac || frame->link_type != LINK_ETHERNET || frame->captured < 2 * ETH_ALEN)
		return FRAME_DIRECTION_UNKNOWN;
	return memcmp(frame->data + ETH_ALEN, &source->mac, ETH_ALEN) ? FRAME_INBOUND :
									FRAME_OUTBOUND;
}

static void on_frame(void *context, struct frame *frame)
{
	struct capture *capture = context;
	const struct source *source = capture->sources.open[capture->current];

	frame->number = ++capture->frames;
	frame->interface = capture->current;
	frame->link_type = source->interface.link_type;
	if (capture->pipeline.options->direction && !frame->direction)
		frame->direction = direction_of(source, frame);
	pipeline_add(&capture->pipeline, frame, &source->interface);
}

static struct capfile_statistics get_statistics(void *context, uint32_t interface)
{
	const struct capture *capture = context;
	struct source *source = capture->sources.open[interface];

	return source->ops->statistics(source);
}

/* Reads a batch from each source. Returns whether any had frames. */
static bool read_sources(struct capture *capture)
{
	bool any = false;

	for (capture->current = 0; capture->current < capture->sources.count; capture->current++) {
		struct source *source = capture->sources.open[capture->current];
		int count = source->failed ? 0 : source->ops->read(source, on_frame, capture);

		if (count < 0) {
			source->failed = true;
			capture->failed = true;
		}
		any |= count > 0;
	}
	return any;
}

static void wait_for_frames(const struct capture *capture, int timeout_ms, bool stoppable)
{
	struct pollfd waits[MAX_SOURCES + 1];
	size_t count = 0;

	for (size_t i = 0; i < capture->sources.count; i++) {
		const struct source *source = capture->sources.open[i];

		if (!source->failed)
			waits[count++] = (struct pollfd){ source->fd, POLLIN };
	}
	if (stoppable)
		waits[count++] = (struct pollfd){ stop_descriptor(), POLLIN };
	poll(waits, count, timeout_ms);
}

static void take_frames(struct capture *capture)
{
	struct pipeline *pipeline = &capture->pipeline;
	uint64_t flushed = 0;

	while (!stop_requested() && !pipeline->done && !capture->failed) {
		bool busy = read_sources(capture);
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now - flushed >= FLUSH_INTERVAL_MS * MILLISECOND) {
			pipeline_flush(pipeline);
			flushed = now;
		}
		if (pipeline->owners)
			owners_tick(pipeline->owners);
		if (!busy) {
			pipeline_idle(pipeline, clock_ns(CLOCK_REALTIME));
			wait_for_frames(capture, FLUSH_INTERVAL_MS, true);
		}
	}
}

static bool expects_frames(const struct capture *capture)
{
	for (size_t i = 0; i < capture->sources.count; i++) {
		struct source *source = capture->sources.open[i];

		if (!source->failed && source->ops->expects_frames(source))
			return true;
	}
	return false;
}

static void drain(struct capture *capture)
{
	for (size_t i = 0; i < capture->sources.count; i++)
		capture->sources.open[i]->ops->stop(capture->sources.open[i]);

	uint64_t last_frame = clock_ns(CLOCK_MONOTONIC);

	while (!capture->pipeline.done) {
		/* The time comes first: silence counts only if a read after it found nothing. */
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (read_sources(capture))
			last_frame = clock_ns(CLOCK_MONOTONIC);
		else if (!expects_frames(capture) || now - last_frame > DRAIN_SILENCE_NS)
			break;
		else
			wait_for_frames(capture, DRAIN_POLL_MS, false);
	}
}

static void report(const struct capture *capture)
{
	const struct pipeline *pipeline = &capture->pipeline;

	if (pipeline->selected == pipeline->packets)
		print_message("%" PRIu64 " packet%s captured", pipeline->selected,
			      plural(pipeline->selected));
	else
		print_message("%" PRIu64 " packet%s captured, of %" PRIu64 " RDMA packet%s seen",
			      pipeline->selected, plural(pipeline->selected), pipeline->packets,
			      plural(pipeline->packets));
	for (size_t i = 0; i < capture->sources.count; i++)
		capture->sources.open[i]->ops->report(capture->sources.open[i]);
	if (!pipeline->packets)
		sources_explain_silence(&capture->sources);
}

static bool wants_owners(const struct options *options)
{
	if (options->flows)
		return true;
	if (options->write_path && capfile_format_of(options->write_path) == CAPFILE_PCAPNG)
		return true;
	return options->pid || (options->print && (options->verbose || options->json));
}

static void start_owners(struct pipeline *pipeline)
{
	pid_t pid = pipeline->options->pid;

	/* A connection that is older than the capture has its ports only in the kernel. */
	if (pid || filter_uses_word(pipeline->filter, "port"))
		pipeline->owners = owners_new(OWNERS_AT_ANY_COST);
	else if (wants_owners(pipeline->options))
		pipeline->owners = owners_new(OWNERS_IF_CHEAP);
	if (pid && !pipeline->owners)
		exit_with_message(
			EXIT_FAILURE,
			"--pid: this host's RDMA objects cannot be listed, so no packet has an owner");
}

static void start_writing(struct capture *capture)
{
	struct savefile *savefile = savefile_open(
		capture->pipeline.options, (struct statistics_source){ get_statistics, capture },
		clock_ns(CLOCK_REALTIME));

	capture->pipeline.savefile = savefile;
	for (size_t i = 0; i < capture->sources.count; i++) {
		if (savefile_declare(savefile, i, &capture->sources.open[i]->interface))
			exit(EXIT_FAILURE);
	}
}

int run_live(const struct options *options, const struct filter *filter)
{
	struct capture capture = { .pipeline = { .options = options, .filter = filter } };

	privileges_check_user(options->user);
	if (options->pid && kill(options->pid, 0) && errno == ESRCH)
		exit_with_message(EXIT_FAILURE, "--pid: there is no process %d", options->pid);
	signals_catch();
	sources_open(&capture.sources, options);
	start_owners(&capture.pipeline);
	if (options->write_path)
		start_writing(&capture);
	privileges_drop(options->user);
	pipeline_start(&capture.pipeline);
	pipeline_flush(&capture.pipeline);
	for (size_t i = 0; i < capture.sources.count; i++) {
		const struct capfile_interface *interface = &capture.sources.open[i]->interface;

		print_message("listening on %s (%s)", interface->name, interface->description);
	}

	take_frames(&capture);
	drain(&capture);

	bool succeeded = pipeline_finish(&capture.pipeline) && !capture.failed;

	report(&capture);
	owners_free(capture.pipeline.owners);
	sources_close(&capture.sources);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
