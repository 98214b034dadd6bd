/* Copying the segment of a running process, which is never stopped and may be writing to it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../waits.h"
#include "base/memory.h"
#include "replay.h"
#include "snapshot.h"

/* Between two looks at the counts of empty polls: long enough for a loaded host to run the poller.
 */
#define SAMPLE_INTERVAL (200 * MILLISECOND)

struct target {
	char name[24];
	pid_t pid;
	struct replay *replay;
	struct segment_view mapping; /* or else: */
	int memory;		     /* /proc/PID/mem */
	uint64_t address;
	bool failed;
};

static void fetch(struct target *target, void *to, uint64_t offset, size_t size)
{
	if (target->mapping.header) {
		target->failed |= offset + size > target->mapping.size;
		if (!target->failed)
			memcpy(to, (const char *)target->mapping.header + offset, size);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} else if (pread(target->memory, to, size, (off_t)(target->address + offset)) !=
		   (ssize_t)size) {
		target->failed = true;
	}
}

/* Fetches a part of the copy again. */
static void refetch(struct target *target, const struct segment_view *copy, void *part, size_t size)
{
	fetch(target, part, (char *)part - (char *)copy->header, size);
}

/* What lies between the `oldest` of afterwards and the `head` of before is sound. */
static void refetch_rings(struct target *target, const struct segment_view *copy)
{
	struct block_walk walk = segment_walk(copy, BLOCK_RING);

	for (struct ring *ring; (ring = segment_next(&walk, sizeof(*ring)));) {
		refetch(target, copy, &ring->head, sizeof(*ring) - offsetof(struct ring, head));
		refetch(target, copy, ring->data, walk.size - sizeof(*ring));
		refetch(target, copy, &ring->oldest, sizeof(ring->oldest));
	}
}

static void drop_reused_blocks(struct target *target, const struct segment_view *copy,
			       enum block_type type)
{
	struct block_walk walk = segment_walk(copy, type);

	for (struct block *block; (block = segment_next(&walk, sizeof(*block)));) {
		uint32_t generation = block->generation;

		refetch(target, copy, &block->generation, sizeof(generation));
		if (block->generation != generation)
			block->generation = 0;
	}
}

/* Returns 0 or a negative errno. The copy is to be freed, whichever it is. */
static int copy_segment(struct target *target, struct segment_view *copy, uint64_t *tick)
{
	struct segment_header header = { 0 };
	struct segment_view front;

	*copy = (struct segment_view){ 0 };
	fetch(target, &header, 0, sizeof(header));

	int error = target->failed ? -ESRCH : segment_wrap(&front, &header, sizeof(header));

	if (error)
		return error;
	/* A block is counted before it is listed, so this covers the lists that we have. */
	fetch(target, &header.used, offsetof(struct segment_header, used), sizeof(header.used));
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
	refetch(target, copy, copy->header + 1, header.used - sizeof(header));
	if (target->failed)
		return -ESRCH;
	refetch_rings(target, copy);
	drop_reused_blocks(target, copy, BLOCK_KEPT);
	drop_reused_blocks(target, copy, BLOCK_WATCH);
	return target->failed ? -ESRCH : 0;
}

/* Only root can open the mapping of a file that was closed, but its owner can read the memory. */
static int open_memory(struct target *target)
{
	char path[32];
	char *line = NULL;
	size_t room = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", target->pid);

	FILE *maps = fopen(path, "re");

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	while (!target->address && getline(&line, &room, maps) > 0) {
		if (strstr(line, " /memfd:" SEGMENT_NAME " (deleted)\n"))
			target->address = strtoull(line, NULL, 16);
	}
	free(line);
	fclose(maps);
	if (!target->address)
		return -ENOENT;
	snprintf(path, sizeof(path), "/proc/%d/mem", target->pid);
	target->memory = open(path, O_RDONLY | O_CLOEXEC);
	return target->memory < 0 ? -errno : 0;
}

static void explain(const struct target *target, int error)
{
	if (error == -ENOENT)
		source_warn(target->name, "the process is not traced: it was not started with "
					  "'ibvtrace flight', or has made no RDMA call yet");
	else if (error == -ESRCH)
		source_warn(target->name, "there is no such process");
	else if (error == -EACCES || error == -EPERM)
		source_warn(target->name, "permission denied: run this as the process's own user, "
					  "or as root");
	else if (error == -EBADMSG || error == -EPROTONOSUPPORT)
		warn_of_segment(target->name, error);
	else
		source_warn(target->name, "cannot read its flight recorder: %s", strerror(-error));
}

static int take_first_look(struct target *target)
{
	struct segment_view copy = { 0 };
	uint64_t tick;
	int error = segment_open_process(&target->mapping, target->pid);

	if (error == -ENOENT || error == -EACCES)
		error = open_memory(target);
	if (!error)
		error = copy_segment(target, &copy, &tick);
	if (!error)
		replay_sample_polls(target->replay, &copy, tick);
	free(copy.header);
	return error;
}

static void add_waits(struct target *target, const struct segment_view *copy, uint64_t tick)
{
	struct block_walk walk = segment_walk(copy, BLOCK_WATCH);
	struct map waiters = { 0 };
	struct watch watch;

	find_waiters(target->pid, &waiters);
	while (segment_next_watch(&walk, &watch)) {
		channel_wait_event wait = {
			{ .size = sizeof(wait), .event = EVENT_channel_wait, .time = tick },
			watch.serial,
		};

		wait.head.tid = (uintptr_t)map_get(&waiters, watch.number);
		if (watch.kind == KIND_CHANNEL && wait.head.tid)
			replay_add(target->replay, &wait.head, HELD_AS_SAMPLE);
	}
	map_free(&waiters);
}

static int take_second_look(struct target *target)
{
	struct replay *replay = target->replay;
	struct segment_view copy;
	int error = copy_segment(target, &copy, &replay->taken_at);

	if (!error) {
		replay->pid = target->pid;
		replay->how = ENDING_RUNNING;
		add_waits(target, &copy, replay->taken_at);
		replay_load(replay, &copy);
	}
	free(copy.header);
	return error;
}

static bool look_at_all(struct target *targets, size_t count, int (*look)(struct target *))
{
	for (size_t i = 0; i < count; i++) {
		int error = look(&targets[i]);

		if (error) {
			explain(&targets[i], error);
			return false;
		}
	}
	return true;
}

bool process_add_sources(struct source_list *sources, const uint32_t *pids, size_t count)
{
	if (!count)
		return true;

	struct target *targets = allocate(count * sizeof(*targets));

	for (size_t i = 0; i < count; i++) {
		targets[i] = (struct target){ .pid = (pid_t)pids[i], replay_new(), .memory = -1 };
		snprintf(targets[i].name, sizeof(targets[i].name), "pid %u", pids[i]);
		source_add(sources, &targets[i].replay->source);
	}

	bool read = look_at_all(targets, count, take_first_look);

	if (read) {
		nanosleep(&(struct timespec){ .tv_nsec = SAMPLE_INTERVAL }, NULL);
		read = look_at_all(targets, count, take_second_look);
	}
	for (size_t i = 0; i < count; i++) {
		segment_close(&targets[i].mapping);
		if (targets[i].memory >= 0)
			close(targets[i].memory);
	}
	free(targets);
	return read;
}
