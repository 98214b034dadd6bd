// SPDX-License-Identifier: MIT
#include "savefile.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "capfile/writer.h"
#include "rotation.h"
#include "text/message.h"

#define FLUSH_SIZE ((size_t)256 * 1024)
/* More than a frame's block takes beside its bytes and comment, and than a statistics block. */
#define BLOCK_ALLOWANCE 80

struct savefile {
	const struct options *options;
	struct statistics_source source;
	struct rotation *rotation; /* or NULL */
	struct capfile_writer writer;
	int fd;
	int err;
	uint64_t flushed; /* this and the next are of the current file */
	uint64_t frames;
	uint64_t last_time;
	uint64_t period_start; /* of -G */
	uint64_t files;
	uint32_t interface_limit; /* above every index seen */
	struct {
		const struct capfile_interface *standing; /* declared in every file */
		struct capfile_statistics earlier;	  /* what earlier files have told */
	} interfaces[CAPFILE_MAX_INTERFACES];
};

static int fail(struct savefile *savefile, int err)
{
	const char *path = savefile->options->write_path;

	if (err && !savefile->err && err != -EPIPE)
		print_message("cannot write %s: %s",
			      strcmp(path, "-") ? path : "to standard output", strerror(-err));
	if (!savefile->err)
		savefile->err = err;
	return savefile->err;
}

int savefile_flush(struct savefile *savefile)
{
	if (savefile->err)
		return savefile->err;
	savefile->flushed += savefile->writer.out.length;
	return fail(savefile, buf_flush(&savefile->writer.out, savefile->fd));
}

static int declare(struct savefile *savefile, uint32_t index,
		   const struct capfile_interface *interface)
{
	if (index >= savefile->interface_limit)
		savefile->interface_limit = index + 1;
	if (capfile_declare(&savefile->writer, index, interface))
		return 0;
	print_message(
		"%s: a pcap file holds one link type, and these packets have several: write .pcapng",
		savefile->options->write_path);
	savefile_flush(savefile);
	savefile->err = -EINVAL;
	return savefile->err;
}

int savefile_declare(struct savefile *savefile, uint32_t index,
		     const struct capfile_interface *interface)
{
	savefile->interfaces[index].standing = interface;
	return declare(savefile, index, interface);
}

static void begin_file(struct savefile *savefile, int fd)
{
	savefile->fd = fd;
	savefile->flushed = 0;
	savefile->frames = 0;
	savefile->files++;
	capfile_begin(&savefile->writer, capfile_format_of(savefile->options->write_path),
		      "rdmadump " RDMASCOPE_VERSION);
	for (uint32_t i = 0; i < savefile->interface_limit; i++) {
		if (savefile->interfaces[i].standing)
			declare(savefile, i, savefile->interfaces[i].standing);
	}
}

static uint64_t since(uint64_t total, uint64_t *earlier)
{
	if (total == CAPFILE_UNKNOWN || total < *earlier)
		return CAPFILE_UNKNOWN;
	total -= *earlier;
	*earlier += total;
	return total;
}

/* Each file tells the drops of its own time, so that they add up. */
static void write_statistics(struct savefile *savefile, uint32_t index)
{
	struct capfile_statistics now = savefile->source.get(savefile->source.context, index);
	struct capfile_statistics *earlier = &savefile->interfaces[index].earlier;

	now.received = since(now.received, &earlier->received);
	now.dropped = since(now.dropped, &earlier->dropped);
	if (now.received != CAPFILE_UNKNOWN || now.dropped != CAPFILE_UNKNOWN)
		capfile_write_statistics(&savefile->writer, index, savefile->last_time, now);
}

static int end_file(struct savefile *savefile)
{
	static const struct capfile_interface ethernet = { .link_type = LINK_ETHERNET };

	for (uint32_t i = 0; i < savefile->interface_limit; i++) {
		if (savefile->writer.ids[i])
			write_statistics(savefile, i);
	}
	/* Readers refuse a file that describes no interface. */
	if (!savefile->writer.declared)
		capfile_declare(&savefile->writer, 0, &ethernet);
	savefile_flush(savefile);
	if (savefile->fd >= 0 && close(savefile->fd))
		fail(savefile, -errno);
	savefile->fd = -1;
	return savefile->err;
}

static bool is_full(const struct savefile *savefile, const struct frame *frame)
{
	const struct options *options = savefile->options;
	uint64_t size = savefile->flushed + savefile->writer.out.length + frame->captured +
			frame->comment_length +
			(uint64_t)BLOCK_ALLOWANCE * (savefile->writer.declared + 1);

	return savefile->frames && (savefile->frames == options->rotate_packets ||
				    (options->rotate_bytes && size > options->rotate_bytes));
}

static void rotate(struct savefile *savefile)
{
	if (end_file(savefile))
		return;

	/* Having written enough files is like a reader that has seen enough. */
	int fd = savefile->files == savefile->options->most_files ?
			 -EPIPE :
			 rotation_next(savefile->rotation, savefile->period_start);

	if (fd < 0)
		savefile->err = fd;
	else
		begin_file(savefile, fd);
}

int savefile_follow_clock(struct savefile *savefile, uint64_t time)
{
	uint64_t period = savefile->options->rotate_seconds * SECOND;

	if (!savefile->err && period && time >= savefile->period_start + period) {
		savefile->period_start += (time - savefile->period_start) / period * period;
		rotate(savefile);
	}
	return savefile->err;
}

int savefile_write(struct savefile *savefile, const struct frame *frame,
		   const struct capfile_interface *interface)
{
	if (!savefile_follow_clock(savefile, frame->time) && is_full(savefile, frame))
		rotate(savefile);
	if (savefile->err || declare(savefile, frame->interface, interface))
		return savefile->err;
	capfile_write(&savefile->writer, frame);
	savefile->frames++;
	savefile->last_time = frame->time;
	return savefile->writer.out.length >= FLUSH_SIZE ? savefile_flush(savefile) : 0;
}

struct savefile *savefile_open(const struct options *options, struct statistics_source source,
			       uint64_t time)
{
	struct savefile *savefile = allocate(sizeof(*savefile));
	const char *path = options->write_path;
	int fd = STDOUT_FILENO;

	savefile->options = options;
	savefile->source = source;
	savefile->period_start = time;
	if (rotates(options)) {
		savefile->rotation = rotation_start(options);
		fd = rotation_next(savefile->rotation, time);
	} else if (strcmp(path, "-") != 0) {
		fd = create_capture(path, options->read_path);
	}
	if (fd < 0)
		exit(EXIT_FAILURE);
	begin_file(savefile, fd);
	return savefile;
}

int savefile_close(struct savefile *savefile)
{
	int err = end_file(savefile);

	if (savefile->rotation && !rotation_end(savefile->rotation))
		err = -ECHILD;
	buf_free(&savefile->writer.out);
	free(savefile);
	return err;
}
