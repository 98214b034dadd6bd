// SPDX-License-Identifier: MIT
#include "spool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "status.h"
#include "text/message.h"

/* Decoding this much delays the first line of a report by half a minute. */
#define MOST_BYTES (2ULL << 30)
/* A record is up to this many times as large as its event in a trace. */
#define GROWTH 3

static uint64_t written;

FILE *spool_create(uint64_t size)
{
	/* /tmp is often in memory, which is what a spool is to save. */
	const char *directory = getenv("TMPDIR") ?: "/var/tmp";
	uint64_t total = written + GROWTH * size;
	struct statvfs filesystem;
	struct rlimit limit;

	if (total > MOST_BYTES || statvfs(directory, &filesystem) ||
	    total + GROWTH * size > filesystem.f_bavail * filesystem.f_frsize ||
	    getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur != RLIM_INFINITY)
		return NULL;

	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd < 0 ? NULL : fdopen(fd, "w+");
}

bool spool_write(FILE *spool, const struct record *record)
{
	written += record->size;
	return fwrite_unlocked(record, record->size, 1, spool);
}

struct record *spool_read(FILE *spool, union record_buffer *buffer)
{
	struct record *record = &buffer->record;

	if (fread_unlocked(record, sizeof(*record), 1, spool)) {
		size_t rest = record->size - sizeof(*record);

		if (fread_unlocked(record + 1, 1, rest, spool) == rest)
			return record;
	}
	if (ferror(spool))
		exit_with_errno(EXIT_OURS, "cannot read a temporary file");
	return NULL;
}
