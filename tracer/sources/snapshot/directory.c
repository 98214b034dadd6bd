// SPDX-License-Identifier: MIT
/* The files of `snapshot` and `flight -o` in a directory, which may hold both. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "snapshot.h"

struct listing {
	struct source_list *sources;
	struct saved_files *found;
	struct map snapshots; /* by the digest of "LABEL.PID" */
	size_t superseded;
	size_t elsewhere;
};

static bool has_suffix(const char *name, const char *suffix)
{
	return strlen(name) > strlen(suffix) &&
	       !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

static int is_saved(const struct dirent *entry)
{
	return has_suffix(entry->d_name, SNAPSHOT_SUFFIX) ||
	       has_suffix(entry->d_name, FLIGHT_SUFFIX);
}

/*
 * A name is "LABEL.PID.snapshot" or "LABEL.PID.TIME.ibvflight". Returns the length of "LABEL.PID".
 */
static size_t process_part(const char *name)
{
	const char *end = strrchr(name, '.');

	if (has_suffix(name, FLIGHT_SUFFIX))
		end = memrchr(name, '.', end - name) ?: end;
	return end - name;
}

static uint64_t process_key(const char *name)
{
	uint64_t key = 0;

	for (size_t i = 0, length = process_part(name); i < length; i++)
		key = hash_mix(key, name[i]);
	return key;
}

/* In another PID namespace, the pid in the file's name is some other process's. */
static pid_t writer_of(const char *name, int fd)
{
	const char *number = memrchr(name, '.', process_part(name));
	pid_t pid = number ? (pid_t)strtol(number + 1, NULL, 10) : 0;
	struct segment_view view = { 0 };
	struct stat theirs;
	struct stat ours;
	bool same = pid > 0 && !segment_open_process(&view, pid) && view.can_shrink &&
		    !fstat(view.file, &theirs) && !fstat(fd, &ours) &&
		    theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;

	segment_close(&view);
	return same ? pid : 0;
}

/* Only a file in memory has a writer, and a file server's locks may not work. */
bool saved_is_in_use(int fd)
{
	return fcntl(fd, F_GET_SEALS) >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

/* The collector may be just replacing a link with a copy. */
static int open_saved(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static void add_file(struct listing *listing, const char *path, const char *name)
{
	int fd = open_saved(path);
	int error = fd < 0 ? errno : 0;
	bool runs = fd >= 0 && saved_is_in_use(fd);
	pid_t writer = runs ? writer_of(name, fd) : 0;

	if (has_suffix(name, FLIGHT_SUFFIX) && map_get(&listing->snapshots, process_key(name))) {
		listing->superseded += fd >= 0 && !runs;
	} else if (writer) {
		*APPEND(listing->found->running.pids, listing->found->running.count) = writer;
	} else if (runs || error == ENOENT) {
		listing->elsewhere++;
	} else if (error) {
		source_warn(path, "%s", strerror(error));
		listing->found->unreadable++;
	} else {
		listing->found->unreadable += !saved_add_source(listing->sources, fd, path);
	}
	if (fd >= 0)
		close(fd);
}

bool saved_add_directory(struct source_list *sources, const char *directory,
			 struct saved_files *found)
{
	struct listing listing = { sources, found };
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_saved, versionsort);
	struct buf path = { 0 };

	for (int i = 0; i < count; i++) {
		if (has_suffix(entries[i]->d_name, SNAPSHOT_SUFFIX))
			map_put(&listing.snapshots, process_key(entries[i]->d_name), &listing);
	}
	for (int i = 0; i < count; i++) {
		path.length = 0;
		buf_printf(&path, "%s/%s", directory, entries[i]->d_name);
		add_file(&listing, buf_text(&path), entries[i]->d_name);
		free(entries[i]);
	}
	if (listing.superseded)
		source_warn(directory,
			    "%zu of its processes ended after their snapshot, which is what is "
			    "shown; name the *" FLIGHT_SUFFIX " files to see their ends",
			    listing.superseded);
	if (listing.elsewhere)
		source_warn(directory,
			    "%zu of its flight recorders are in the memory of another host or "
			    "container; run 'ibvtrace snapshot --all' there, with this directory",
			    listing.elsewhere);
	found->unreadable += listing.elsewhere;
	free(entries);
	buf_free(&path);
	map_free(&listing.snapshots);
	return count > 0;
}
