// SPDX-License-Identifier: MIT
#include "follow.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "snapshot/copier.h"
#include "snapshot/replay.h"
#include "status.h"

struct history {
	struct feed feed;
	struct source *source;
	struct record *next;
	struct segment_copier copier;
	struct segment_view copy;
};

static struct record *peek(struct feed *feed)
{
	struct history *history = (struct history *)feed;

	return history->next = history->next ?: history->source->next(history->source);
}

static void skip(struct feed *feed)
{
	((struct history *)feed)->next = NULL;
}

int can_follow(pid_t pid)
{
	struct segment_copier copier;
	int error = copier_open(&copier, pid);

	/* It has closed the descriptor, and only root can open its mapping. */
	if (!error && !copier.mapping.header)
		error = -EACCES;
	copier_close(&copier);
	return error;
}

static void read_history(struct history *history, pid_t pid, struct merge *merge)
{
	uint64_t tick;

	if (copier_open(&history->copier, pid) || !history->copier.mapping.header ||
	    copier_copy(&history->copier, &history->copy, &tick))
		return;

	struct replay *replay = replay_new();

	replay->pid = pid;
	replay->taken_at = tick;
	replay->goes_on = true;
	replay_load(replay, &history->copy);
	history->source = &replay->source;
	history->feed = (struct feed){ this_host(), NULL, peek, skip };
	merge_add(merge, &history->feed);
}

/* Each ring goes on after the last record that the copy has of it. */
static void resume_rings(struct tracee *tracee, const struct segment_view *copy)
{
	struct block_walk walk = segment_walk(copy, BLOCK_RING);
	struct ring_reader copied;

	while (segment_next(&walk, sizeof(struct ring))) {
		ring_reader_init(&copied, &walk, false);
		ring_reader_refresh(&copied);
		for (const struct record *record; (record = ring_reader_peek(&copied));)
			ring_reader_skip(&copied, record);
		for (struct ring_feed *ring = tracee->rings; ring; ring = ring->next) {
			if ((char *)ring->reader.ring - (char *)tracee->view.header != walk.offset)
				continue;
			ring->reader.position = copied.position;
			ring->reader.records = copied.records;
		}
	}
	tracee->dropped_data = copy->header->dropped_data;
	tracee->dropped_other = copy->header->dropped_other;
}

static void exit_on_truncation(int number)
{
	static const char message[] =
		"ibvtrace: a file that was being followed has been truncated\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_OURS);
}

/* The file of `flight -o` has no seal, so its owner can take the pages of our mapping away. */
static void expect_truncation(void)
{
	sigset_t bus;

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	signal(SIGBUS, exit_on_truncation);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

void follow_processes(const struct pid_list *processes, struct merge *merge,
		      const struct clock_map *clocks, struct list *tracees)
{
	struct history *histories = allocate_array(processes->count, sizeof(*histories));

	expect_truncation();
	for (size_t i = 0; i < processes->count; i++)
		read_history(&histories[i], processes->pids[i], merge);
	merge_drain(merge, UINT64_MAX);
	for (size_t i = 0; i < processes->count; i++) {
		struct history *history = &histories[i];

		if (history->source) {
			struct tracee *tracee =
				tracee_watch(processes->pids[i], &history->copier.mapping);

			merge_remove(merge, &history->feed);
			history->source->close(history->source);
			tracee_join(tracee, merge, clocks);
			tracee_add_rings(tracee);
			resume_rings(tracee, &history->copy);
			list_append(tracees, &tracee->link);
		}
		copier_close(&history->copier);
		free(history->copy.header);
	}
	free(histories);
}
