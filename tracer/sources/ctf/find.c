// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "ctf.h"
#include "ibvtrace/lttng/columns.h"
#include "lttng/destination.h"
#include "trace.h"

#define DEEPEST 16

struct search {
	struct source_list *list;
	struct buf path;
	struct map visited;
	size_t found;
	size_t foreign;	   /* traces with none of our events */
	size_t unreadable; /* directories, each of which has been named */
};

/* The directory that a recorder made, once the search is inside one. */
struct recording {
	size_t path_length;
	uint64_t records;
};

static int open_in(struct search *search, const char *name)
{
	size_t length = search->path.length;

	buf_printf(&search->path, "/%s", name);

	int fd = open(buf_text(&search->path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	search->path.length = length;
	return fd;
}

static void note_recording(struct search *search, struct recording *recording)
{
	int fd = open_in(search, COUNT_FILE);
	char text[24] = "";

	if (fd < 0)
		return;
	if (read(fd, text, sizeof(text) - 1) > 0)
		*recording = (struct recording){ search->path.length, strtoull(text, NULL, 10) };
	close(fd);
}

/* Spares the reading of a kernel trace, say. Ours name us so often that no boundary can hide it. */
static bool names_us(int metadata)
{
	static const char name[] = "\"" PROVIDER_NAME ":";
	char text[16384];

	for (ssize_t length; (length = read(metadata, text, sizeof(text))) > 0;) {
		if (memmem(text, length, name, strlen(name)))
			return true;
	}
	return false;
}

/* Returns whether the directory is a trace, ours or not. */
static bool take_trace(struct search *search, const struct recording *recording)
{
	int metadata = open_in(search, "metadata");
	struct stat status;
	bool is_trace = metadata >= 0 && !fstat(metadata, &status) && S_ISREG(status.st_mode);

	if (is_trace && names_us(metadata)) {
		const char *path = buf_text(&search->path);
		char *name = duplicate_text(path, recording->path_length ?: search->path.length);
		struct source *trace = trace_open(path, name, recording->records);

		if (trace)
			source_add(search->list, trace);
		search->found++;
		free(name);
	} else {
		search->foreign += is_trace;
	}
	if (metadata >= 0)
		close(metadata);
	return is_trace;
}

static int may_be_directory(const struct dirent *entry)
{
	return *entry->d_name != '.' && entry->d_type != DT_REG &&
	       strcmp(entry->d_name, "lost+found") != 0;
}

/* Symbolic links may lead to a directory twice, or in a circle. */
static bool is_new_directory(struct search *search)
{
	struct stat status;

	/* Reading it will say why not. */
	if (stat(buf_text(&search->path), &status))
		return errno != ENOENT;

	uint64_t key = hash_mix(hash_mix(0, status.st_dev), status.st_ino);

	if (!S_ISDIR(status.st_mode) || map_get(&search->visited, key))
		return false;
	map_put(&search->visited, key, search);
	return true;
}

static void search_directory(struct search *search, struct recording recording, int depth)
{
	size_t length = search->path.length;
	size_t known = search->found + search->unreadable;
	struct dirent **entries;

	if (!is_new_directory(search))
		return;
	if (depth > DEEPEST) {
		source_warn(search->path.data, "not searched, as it is over %d directories deep",
			    DEEPEST);
		search->unreadable++;
		return;
	}
	note_recording(search, &recording);
	if (take_trace(search, &recording))
		return;

	int count = scandir(buf_text(&search->path), &entries, may_be_directory, versionsort);

	if (count < 0 && errno != ENOENT) {
		source_warn(search->path.data, "%s", strerror(errno));
		search->unreadable++;
	}
	for (int i = 0; i < count; i++) {
		buf_printf(&search->path, "/%s", entries[i]->d_name);
		search_directory(search, recording, depth + 1);
		search->path.length = length;
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	if (depth && recording.path_length == length && search->found + search->unreadable == known)
		source_warn(buf_text(&search->path), "this recording holds no trace");
}

bool ctf_add_sources(struct source_list *list, const char *directory)
{
	struct search search = { list };

	buf_str(&search.path, directory);
	while (search.path.length > 1 && directory[search.path.length - 1] == '/')
		search.path.length--;
	search_directory(&search, (struct recording){ 0 }, 0);
	buf_free(&search.path);
	map_free(&search.visited);

	if (!search.found && search.foreign)
		source_warn(directory, "this LTTng trace has no " PROVIDER_NAME ":* events");
	else if (!search.found && !search.unreadable)
		source_warn(directory, "there is no trace in this directory");
	return search.found;
}
