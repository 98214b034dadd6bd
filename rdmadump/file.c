// SPDX-License-Identifier: MIT
/* rdmadump -r. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline.h"
#include "run.h"
#include "signals.h"
#include "text/message.h"

struct reading {
	int fd;
	const char *name;
	struct capfile_reader *reader;
	struct pipeline pipeline;
	bool started;
};

static bool before_read(void *context)
{
	struct reading *reading = context;
	struct pollfd waits[] = { { reading->fd, POLLIN }, { stop_descriptor(), POLLIN } };

	if (poll(waits, 2, 0) <= 0) {
		if (reading->started)
			pipeline_flush(&reading->pipeline);
		if (!reading->pipeline.done)
			TEMP_FAILURE_RETRY(poll(waits, 2, -1));
	}
	return !stop_requested() && !reading->pipeline.done;
}

static struct capfile_statistics get_statistics(void *context, uint32_t interface)
{
	const struct reading *reading = context;

	return capfile_statistics(reading->reader, interface);
}

/* Tells what the file could not show. Returns false if none of it could be decoded. */
static bool report_interfaces(const struct reading *reading)
{
	uint32_t count = capfile_interface_count(reading->reader);
	uint32_t unsupported = 0;
	uint32_t link_type = 0;
	uint64_t dropped = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct capfile_interface *interface = capfile_interface(reading->reader, i);
		struct capfile_statistics statistics = capfile_statistics(reading->reader, i);

		if (statistics.dropped != CAPFILE_UNKNOWN)
			dropped += statistics.dropped;
		if (!link_type_supported(interface->link_type) && !unsupported++)
			link_type = interface->link_type;
	}
	if (dropped)
		print_message("%s: the capture dropped %" PRIu64
			      " packet%s, so a gap may be its own",
			      reading->name, dropped, plural(dropped));
	if (unsupported)
		print_message("%s: link type %u is not supported, and its frames were skipped",
			      reading->name, link_type);
	return !count || unsupported < count;
}

static void report_silence(const struct reading *reading)
{
	const struct pipeline *pipeline = &reading->pipeline;

	if (!pipeline->packets)
		print_message("%s: no RDMA packets in %" PRIu64 " frame%s", reading->name,
			      pipeline->frames, plural(pipeline->frames));
	else if (pipeline->options->pid && !pipeline->selected)
		print_message(
			"%s: no packet is known to be process %d's; in a file, --pid needs the comments "
			"of a pcapng capture by rdmadump, or the process still running",
			reading->name, pipeline->options->pid);
}

static bool read_frames(struct reading *reading)
{
	struct pipeline *pipeline = &reading->pipeline;
	const struct options *options = pipeline->options;
	struct frame frame;
	bool more = capfile_read(reading->reader, &frame);

	/* A mistaken -r must not cost the user the file that -w names. */
	if (!more && !capfile_interface_count(reading->reader) && capfile_error(reading->reader)) {
		print_message("%s: %s", reading->name, capfile_error(reading->reader));
		return false;
	}
	if (options->write_path)
		pipeline->savefile = savefile_open(
			options, (struct statistics_source){ get_statistics, reading },
			more ? frame.time : clock_ns(CLOCK_REALTIME));
	pipeline_start(pipeline);
	reading->started = true;
	for (; more; more = !pipeline->done && capfile_read(reading->reader, &frame))
		pipeline_add(pipeline, &frame, capfile_interface(reading->reader, frame.interface));

	bool succeeded = pipeline_finish(pipeline);

	succeeded &= report_interfaces(reading);
	if (capfile_error(reading->reader)) {
		print_message("%s: %s", reading->name, capfile_error(reading->reader));
		return false;
	}
	if (succeeded)
		report_silence(reading);
	return succeeded;
}

int run_file(const struct options *options, const struct filter *filter)
{
	bool from_stdin = !strcmp(options->read_path, "-");
	struct reading reading = {
		.fd = from_stdin ? STDIN_FILENO : open(options->read_path, O_RDONLY | O_CLOEXEC),
		.name = from_stdin ? "standard input" : options->read_path,
		.pipeline = { .options = options, .filter = filter },
	};

	if (reading.fd < 0)
		exit_with_errno(EXIT_FAILURE, "cannot read %s", reading.name);
	if (isatty(reading.fd))
		usage_error(
			"-r would read a capture from the terminal: pipe one in or name a file");
	signals_catch();
	reading.reader = capfile_open(reading.fd, before_read, &reading);
	if (!reading.reader)
		exit_with_message(EXIT_FAILURE, "out of memory");
	if (options->pid)
		reading.pipeline.owners = owners_new(OWNERS_ONCE);

	bool succeeded = read_frames(&reading);

	owners_free(reading.pipeline.owners);
	capfile_close(reading.reader);
	return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
