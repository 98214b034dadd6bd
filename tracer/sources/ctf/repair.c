// SPDX-License-Identifier: MIT
#include "repair.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lttng/packets.h"

struct stream_file {
	const char *name;
	int fd;
	off_t size;
	off_t whole;
};

/* Closes the file before, and opens the next. Start with an `fd` of -1. */
static bool next_file(DIR *directory, struct stream_file *file)
{
	for (const struct dirent *entry;;) {
		struct stat status;

		if (file->fd >= 0)
			close(file->fd);
		file->fd = -1;
		entry = readdir(directory);
		if (!entry)
			return false;
		file->name = entry->d_name;
		file->fd = openat(dirfd(directory), file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (file->fd < 0 || *file->name == '.' || fstat(file->fd, &status) ||
		    !S_ISREG(status.st_mode))
			continue;
		file->size = status.st_size;
		file->whole = whole_packets(file->name, file->fd, file->size);
		return true;
	}
}

static bool is_metadata(const struct stream_file *file)
{
	return !strcmp(file->name, "metadata");
}

static bool carry_over(const struct stream_file *file, enum freeze freeze, const char *from,
		       const char *to)
{
	char original[PATH_MAX + NAME_MAX + 2];
	char path[SCRATCH_PATH_MAX + NAME_MAX + 2];
	bool frozen = freeze == FREEZE_ALL || (freeze == FREEZE_METADATA && is_metadata(file));
	off_t done = 0;

	snprintf(original, sizeof(original), "%s/%s", from, file->name);
	snprintf(path, sizeof(path), "%s/%s", to, file->name);
	if (file->whole == file->size && !frozen)
		return !symlink(original, path);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return false;
	while (done < file->whole && sendfile(fd, file->fd, &done, file->whole - done) > 0)
		continue;
	close(fd);
	return done == file->whole;
}

static bool has_bad_index(DIR *directory, const struct stream_file *file)
{
	char name[NAME_MAX + sizeof("index/.idx")];

	snprintf(name, sizeof(name), "index/%s.idx", file->name);

	int index = openat(dirfd(directory), name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool bad = index >= 0 && !index_matches(index, file->fd, file->size);

	if (index >= 0)
		close(index);
	return bad;
}

bool repair_trace(const char *directory, enum freeze freeze, struct repair *repair)
{
	char *copy = repair->copy;
	struct stream_file file = { .fd = -1 };
	char absolute[PATH_MAX];
	DIR *listing = realpath(directory, absolute) ? opendir(absolute) : NULL;
	int error = 0;

	*repair = (struct repair){ 0 };
	if (!listing)
		return false;
	while (next_file(listing, &file)) {
		repair->truncated |= file.whole < file.size;
		repair->bad_index |= has_bad_index(listing, &file);
		if (is_metadata(&file) && !file.whole)
			error = EBADMSG;
	}

	bool must_copy = freeze != FREEZE_NOTHING || repair->truncated || repair->bad_index;

	if (must_copy && !error && !scratch_make(copy)) {
		error = errno;
		*copy = '\0';
	}
	rewinddir(listing);
	while (*copy && next_file(listing, &file)) {
		if (!carry_over(&file, freeze, absolute, copy))
			error = errno;
	}
	closedir(listing);
	errno = error;
	return !error;
}

off_t trace_size(const char *directory)
{
	DIR *listing = opendir(directory);
	struct stat status;
	off_t size = 0;

	if (!listing)
		return 0;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (!fstatat(dirfd(listing), entry->d_name, &status, 0) && S_ISREG(status.st_mode))
			size += status.st_size;
	}
	closedir(listing);
	return size;
}
