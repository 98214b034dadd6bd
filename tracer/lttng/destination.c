// SPDX-License-Identifier: MIT
#include "destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "host/proc.h"
#include "scratch.h"
#include "status.h"
#include "text/buf.h"
#include "text/message.h"
#include "text/units.h"

#define MOST_LOCAL_RANKS 64

/* Where the launcher does not tell how many ranks share this host, assume that all do. */
static struct job find_job(void)
{
	struct job job = job_from_environment(environ);

	if (!job.has_rank)
		job.local_ranks = 1;
	else if (!job.local_ranks)
		job.local_ranks =
			job.ranks && job.ranks < MOST_LOCAL_RANKS ? job.ranks : MOST_LOCAL_RANKS;
	return job;
}

static _Noreturn void refuse(const struct destination *destination, const char *reason)
{
	exit_with_message(EXIT_OURS, "cannot record into %s: %s", destination->path, reason);
}

/* The directories of other ranks are all that may be there. */
static bool is_in_the_way(const struct destination *destination, const char *name)
{
	if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "lost+found"))
		return false;
	return !destination->job.has_rank || strncmp(name, RANK_PREFIX, strlen(RANK_PREFIX)) != 0 ||
	       !strncmp(name, destination->label, strcspn(destination->label, ".") + 1);
}

static void check_empty(const struct destination *destination)
{
	DIR *listing = opendir(destination->path);
	bool empty = true;

	if (!listing)
		refuse(destination, strerror(errno));
	for (const struct dirent *entry; empty && (entry = readdir(listing));)
		empty = !is_in_the_way(destination, entry->d_name);
	closedir(listing);
	if (!empty)
		refuse(destination, "the directory is not empty; name a new one");
}

static bool write_count(const struct destination *destination, uint64_t records)
{
	char text[24];
	int length = snprintf(text, sizeof(text), "%-20" PRIu64 "\n", records);

	return pwrite(destination->count_file, text, length, 0) == length;
}

static void make_own_directory(struct destination *destination)
{
	/* A trace holds keys and addresses, so others may not read it: LTTng's own rule. */
	if (mkdirat(destination->parent, destination->label, 0770))
		refuse(destination, strerror(errno));
	destination->directory = openat(destination->parent, destination->label,
					O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	destination->count_file = openat(destination->directory, COUNT_FILE,
					 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660);
	if (destination->count_file < 0 || !write_count(destination, 0)) {
		int error = errno;

		destination_abandon(destination);
		refuse(destination, strerror(error));
	}
}

void destination_open(struct destination *destination, const char *path, const char *url)
{
	*destination = (struct destination){ find_job(), .url = url, .path = path };
	process_label(destination->label, destination->job, this_host());
	if (url)
		return;
	destination->made_parent = create_directories(path, 0777);
	if (!destination->made_parent && errno != EEXIST)
		refuse(destination, strerror(errno));
	check_empty(destination);
	destination->parent = open(path, O_DIRECTORY | O_CLOEXEC);
	make_own_directory(destination);
}

static void close_all(const struct destination *destination)
{
	close(destination->count_file);
	close(destination->directory);
	close(destination->parent);
}

void destination_close(struct destination *destination, uint64_t records)
{
	if (destination->url)
		return;
	write_count(destination, records);
	close_all(destination);
}

void destination_hand_over(const struct destination *destination)
{
	struct buf path = { 0 };

	if (destination->url)
		return;
	buf_printf(&path, "%s/%s", destination->path, destination->label);
	give_tree_to_sudo_user(buf_text(&path));
	buf_free(&path);
}

void destination_abandon(struct destination *destination)
{
	struct buf path = { 0 };

	if (destination->url)
		return;
	close_all(destination);
	buf_printf(&path, "%s/%s", destination->path, destination->label);
	scratch_remove(buf_text(&path));
	buf_free(&path);
	if (destination->made_parent && !destination->job.has_rank)
		rmdir(destination->path);
}
