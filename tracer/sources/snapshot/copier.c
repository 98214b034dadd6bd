// SPDX-License-Identifier: MIT
#include "copier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/proc.h"

static void fetch(struct segment_copier *copier, void *to, uint64_t offset, size_t size)
{
	if (copier->mapping.can_shrink) {
		copier->failed |=
			pread(copier->mapping.file, to, size, (off_t)offset) != (ssize_t)size;
	} else if (copier->mapping.header) {
		copier->failed |= offset + size > copier->mapping.size;
		if (!copier->failed)
			memcpy(to, (const char *)copier->mapping.header + offset, size);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} else if (pread(copier->memory, to, size, (off_t)(copier->address + offset)) !=
		   (ssize_t)size) {
		copier->failed = true;
	}
}

/* Fetches a part of the copy again. */
static void refetch(struct segment_copier *copier, const struct segment_view *copy, void *part,
		    size_t size)
{
	fetch(copier, part, (char *)part - (char *)copy->header, size);
}

/* What lies between the `oldest` of afterwards and the `head` of before is sound. */
static void refetch_rings(struct segment_copier *copier, const struct segment_view *copy)
{
	struct block_walk walk = segment_walk(copy, BLOCK_RING);

	for (struct ring *ring; (ring = segment_next(&walk, sizeof(*ring)));) {
		refetch(copier, copy, &ring->head, sizeof(*ring) - offsetof(struct ring, head));
		refetch(copier, copy, ring->data, walk.size - sizeof(*ring));
		refetch(copier, copy, &ring->oldest, sizeof(ring->oldest));
	}
}

static void drop_reused_blocks(struct segment_copier *copier, const struct segment_view *copy,
			       enum block_type type)
{
	struct block_walk walk = segment_walk(copy, type);

	for (struct block *block; (block = segment_next(&walk, sizeof(*block)));) {
		uint32_t generation = block->generation;

		refetch(copier, copy, &block->generation, sizeof(generation));
		if (block->generation != generation)
			block->generation = 0;
	}
}

int copier_copy(struct segment_copier *copier, struct segment_view *copy, uint64_t *tick)
{
	struct segment_header header = { 0 };
	struct segment_view front;

	*copy = (struct segment_view){ 0 };
	fetch(copier, &header, 0, sizeof(header));

	int error = copier->failed ? -ESRCH : segment_wrap(&front, &header, sizeof(header));

	if (error)
		return error;
	/* A block is counted before it is listed, so this covers the lists that we have. */
	fetch(copier, &header.used, offsetof(struct segment_header, used), sizeof(header.used));
	if (header.used < sizeof(header) || header.used > SEGMENT_MAX ||
	    header.used % SEGMENT_ALIGN)
		return -EBADMSG;
	*copy = (struct segment_view){ aligned_alloc(SEGMENT_ALIGN, header.used), header.used };
	if (!copy->header)
		return -ENOMEM;

	/* The clock is this host's, so its rate can be measured up to now. */
	struct clock_map now = clock_sample(header.tick_source == TICKS_TSC, &header.clock);

	header.clock.ns_per_tick = now.ns_per_tick;
	*tick = now.ticks;
	*copy->header = header;
	refetch(copier, copy, copy->header + 1, header.used - sizeof(header));
	if (copier->failed)
		return -ESRCH;
	refetch_rings(copier, copy);
	drop_reused_blocks(copier, copy, BLOCK_KEPT);
	drop_reused_blocks(copier, copy, BLOCK_LIVE_STATE);
	return copier->failed ? -ESRCH : 0;
}

/* Only root can open the mapping of a file that was closed, but its owner can read the memory. */
static int open_memory(struct segment_copier *copier, pid_t pid)
{
	FILE *maps = fopen(proc_path(pid, "maps").text, "re");
	char *line = NULL;
	size_t room = 0;

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	for (ssize_t length; !copier->address && (length = getline(&line, &room, maps)) > 0;) {
		if (is_segment_path(line, length - 1))
			copier->address = strtoull(line, NULL, 16);
	}
	free(line);
	fclose(maps);
	if (!copier->address)
		return -ENOENT;
	copier->memory = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
	return copier->memory < 0 ? -errno : 0;
}

/* The last of the numbers is the one that the process knows itself by. */
static uint32_t own_pid(pid_t pid)
{
	char text[8192];

	proc_read(pid, "status", text, sizeof(text));

	char *numbers = strstr(text, "\nNSpid:");

	if (!numbers)
		return pid;
	*strchrnul(numbers + 1, '\n') = '\0';
	return strtoul(strrchr(numbers, '\t') ?: "", NULL, 10);
}

int copier_open(struct segment_copier *copier, pid_t pid)
{
	*copier = (struct segment_copier){ .memory = -1 };

	int error = segment_open_process(&copier->mapping, pid);
	uint32_t writer = 0;

	if (error == -ENOENT || error == -EACCES)
		error = open_memory(copier, pid);
	if (!error)
		fetch(copier, &writer, offsetof(struct segment_header, pid), sizeof(writer));
	/* A recorder or rdmatop maps the segments of others. */
	if (!error && writer != own_pid(pid))
		error = -ENOENT;
	if (error)
		copier_close(copier);
	return error;
}

void copier_close(struct segment_copier *copier)
{
	segment_close(&copier->mapping);
	if (copier->memory >= 0)
		close(copier->memory);
	copier->memory = -1;
}
