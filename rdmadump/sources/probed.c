// SPDX-License-Identifier: MIT
#include "probed.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "text/message.h"

#define BATCH 4096

static bool on_record(void *context, const void *record, size_t size)
{
	struct probed_source *probed = context;
	struct frame frame = { 0 };

	frame.time = probed->boot_time + probed->make_frame(probed, record, &frame);
	probed->delivered++;
	probed->handler(probed->context, &frame);
	return ++probed->batch < BATCH;
}

/*
 * Each reading differs a little, which would put packets out of order; a step of the clock counts.
 */
static uint64_t follow_boot_time(uint64_t before)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	uint64_t wall = clock_ns(CLOCK_REALTIME);
	uint64_t latest = wall - start;
	uint64_t earliest = wall - clock_ns(CLOCK_MONOTONIC);

	return before + MILLISECOND >= earliest && before <= latest + MILLISECOND ? before : latest;
}

static int probed_read(struct source *source, frame_handler *handler, void *context)
{
	struct probed_source *probed = (struct probed_source *)source;

	probed->handler = handler;
	probed->context = context;
	probed->boot_time = follow_boot_time(probed->boot_time);
	probed->batch = 0;
	return (int)probes_read(probed->probes, on_record, probed);
}

static void probed_stop(struct source *source)
{
	probes_detach(((struct probed_source *)source)->probes);
}

/* A record is in the ring as soon as its probe returns. */
static bool probed_expects_frames(struct source *source)
{
	return false;
}

static struct capfile_statistics probed_statistics(struct source *source)
{
	const struct probed_source *probed = (struct probed_source *)source;
	uint64_t lost = probes_lost(probed->probes);

	return (struct capfile_statistics){ probed->delivered + lost, lost };
}

static void probed_report(struct source *source)
{
	const struct probed_source *probed = (struct probed_source *)source;
	const char *name = source->interface.name;
	uint64_t lost = probes_lost(probed->probes);
	uint64_t skipped = probes_skipped(probed->probes);

	print_message("%s: %" PRIu64 " packet%s lost by the kernel probes%s", name, lost,
		      plural(lost), lost ? "; a larger -B or a smaller -s may help" : "");
	if (skipped)
		print_message("%s: up to %" PRIu64
			      " more may be missing: they interrupted the probe itself",
			      name, skipped);
}

static void probed_close(struct source *source)
{
	probes_close(((struct probed_source *)source)->probes);
	free(source);
}

static const struct source_ops probed_ops = {
	.read = probed_read,
	.stop = probed_stop,
	.expects_frames = probed_expects_frames,
	.statistics = probed_statistics,
	.report = probed_report,
	.close = probed_close,
};

void *probed_source_new(size_t size, struct probes *probes, frame_maker *make_frame,
			struct buf *messages)
{
	if (!probes) {
		messages->length--; /* the last newline */
		return NULL;
	}
	buf_text(messages);
	for (char *rest = messages->data, *line; (line = strsep(&rest, "\n")) && *line;)
		print_message("note: %s", line);
	messages->length = 0;

	struct probed_source *probed = allocate(size);

	probed->source.ops = &probed_ops;
	probed->source.fd = probes_fd(probes);
	probed->probes = probes;
	probed->make_frame = make_frame;
	return probed;
}
