// SPDX-License-Identifier: MIT
/*
 * The files of `ibvtrace snapshot` and `ibvtrace flight -o`. The second is a segment as it is. The
 * first, which is a stored format too, is a header, the used part of a segment, and then samples.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output_file.h"
#include "host/launcher.h"
#include "ibvtrace/schema.h"
#include "replay.h"
#include "snapshot.h"

#define SNAPSHOT_MAGIC "ibvtrace snapshot"
#define SNAPSHOT_VERSION 1
#define MOST_SAMPLE_BYTES (256 << 20)

struct snapshot_header {
	char magic[24];
	uint32_t version;
	uint32_t pid;
	uint32_t how;
	int32_t code;
	uint64_t taken_at;
	uint64_t segment_size;
	uint64_t samples_size;
};

_Static_assert(sizeof(struct snapshot_header) == SEGMENT_ALIGN, "the segment follows, aligned");

bool saved_has_magic(const uint8_t start[4])
{
	return !memcmp(start, SNAPSHOT_MAGIC, 4);
}

static void name_file(struct buf *path, const struct snapshot *snapshot)
{
	char **environment = proc_environment((pid_t)snapshot->pid);
	char label[PROCESS_LABEL_SIZE];

	process_label(label, job_from_environment(environment), this_host());
	buf_printf(path, "%s.%u" SNAPSHOT_SUFFIX, label, snapshot->pid);
	free(environment);
}

static int write_parts(int fd, const struct snapshot *snapshot)
{
	struct snapshot_header header = {
		SNAPSHOT_MAGIC,		SNAPSHOT_VERSION,	  snapshot->pid,
		snapshot->how,		snapshot->code,		  snapshot->taken_at,
		snapshot->segment.size, snapshot->samples.length,
	};
	struct buf parts[] = {
		{ (char *)&header, sizeof(header) },
		{ (char *)snapshot->segment.header, snapshot->segment.size },
		snapshot->samples,
	};
	int error = 0;

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts) && !error; i++)
		error = -buf_flush(&parts[i], fd);
	return close(fd) && !error ? errno : error;
}

/* A report on another host must never meet half a file, nor lose an earlier one to a full disk. */
bool snapshot_save(const struct snapshot *snapshot, const char *directory)
{
	struct buf path = { 0 };
	struct buf partial = { 0 };

	buf_printf(&path, "%s/", directory);
	name_file(&path, snapshot);
	buf_printf(&partial, "%s.XXXXXX", buf_text(&path));

	int fd = mkostemp((char *)buf_text(&partial), O_CLOEXEC);

	if (fd >= 0)
		give_to_sudo_user(fd);

	int error = fd < 0 ? errno : write_parts(fd, snapshot);

	if (!error && rename(partial.data, path.data))
		error = errno;
	if (error) {
		source_warn(path.data, "cannot write it: %s", strerror(error));
		if (fd >= 0)
			unlink(partial.data);
	}
	buf_free(&path);
	buf_free(&partial);
	return !error;
}

static bool read_all(int fd, void *to, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

/* Returns 0 or a negative errno. */
static int read_segment(struct snapshot *snapshot, int fd, uint64_t offset, uint64_t size)
{
	if (size < sizeof(struct segment_header) || size > SEGMENT_MAX || size % SEGMENT_ALIGN)
		return -EBADMSG;

	void *copy = aligned_alloc(SEGMENT_ALIGN, size);
	int error = !copy ? -ENOMEM :
		    !read_all(fd, copy, size, offset) ?
			    -ENODATA :
			    segment_wrap(&snapshot->segment, copy, size);

	if (error)
		free(copy);
	return error;
}

static int read_snapshot(struct snapshot *snapshot, int fd, const struct snapshot_header *header)
{
	if (header->version != SNAPSHOT_VERSION)
		return -EPROTONOSUPPORT;
	if (header->samples_size > MOST_SAMPLE_BYTES)
		return -EBADMSG;
	*snapshot = (struct snapshot){ header->pid, header->how, header->code, header->taken_at };

	int error = read_segment(snapshot, fd, sizeof(*header), header->segment_size);

	if (!error && !read_all(fd, buf_reserve(&snapshot->samples, header->samples_size),
				header->samples_size, sizeof(*header) + header->segment_size))
		return -ENODATA;
	snapshot->samples.length = header->samples_size;
	return error;
}

static int read_flight_file(struct snapshot *snapshot, int fd)
{
	struct segment_header header;
	int error = read_all(fd, &header, sizeof(header), 0) ?
			    read_segment(snapshot, fd, 0, header.used) :
			    -ENODATA;

	if (error)
		return error;
	snapshot->how = header.exited ? ENDING_EXIT : ENDING_UNKNOWN;
	snapshot->code = header.exited ? header.exit_code : 0;
	return 0;
}

bool saved_add_source(struct source_list *sources, int fd, const char *path)
{
	struct snapshot_header header;
	struct snapshot snapshot = { 0 };
	int error = !read_all(fd, &header, sizeof(header), 0) ?
			    -ENODATA :
		    memcmp(header.magic, SNAPSHOT_MAGIC, sizeof(SNAPSHOT_MAGIC)) ?
			    read_flight_file(&snapshot, fd) :
			    read_snapshot(&snapshot, fd, &header);

	if (error == -ENODATA)
		source_warn(path, "the file is cut short, or cannot be read to its end");
	else if (error == -ENOMEM)
		source_warn(path, "no memory for its flight recorder");
	else if (error)
		warn_of_segment(path, error);
	else
		snapshot_add_source(sources, &snapshot);
	free(snapshot.segment.header);
	buf_free(&snapshot.samples);
	return !error;
}
