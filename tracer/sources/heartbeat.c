// SPDX-License-Identifier: MIT
#include "heartbeat.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ibvtrace/segment.h"
#include "status.h"
#include "text/message.h"

#define PERIOD (50 * MILLISECOND)

/*
 * When the thread dies, the kernel walks its robust list and marks a word at a fixed distance from
 * each entry, so a traced process learns of it without a system call. This struct starts a private
 * page, and the segment's first page is mapped right after it. A robust pthread mutex would not do:
 * it keeps its pointers where the traced process could change them.
 */
struct heartbeat {
	struct robust_list entry;
	struct robust_list *previous;
};

static struct {
	pthread_mutex_t lock;
	struct robust_list_head robust;
	pthread_t thread;
	pid_t tid;
	sem_t started;
	sem_t stopping;
	void (*meanwhile)(void *context);
} beater = { PTHREAD_MUTEX_INITIALIZER };

static struct segment_header *header_of(struct robust_list *entry)
{
	return (struct segment_header *)((char *)entry + getpagesize());
}

static void beat(void)
{
	pthread_mutex_lock(&beater.lock);
	for (struct robust_list *entry = beater.robust.list.next; entry != &beater.robust.list;
	     entry = entry->next)
		__atomic_fetch_add(&header_of(entry)->heartbeat, 1, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&beater.lock);
}

static bool wait_for_next_beat(void)
{
	uint64_t due = clock_ns(CLOCK_MONOTONIC) + PERIOD;
	struct timespec until = { (time_t)(due / SECOND), (long)(due % SECOND) };

	return sem_clockwait(&beater.stopping, CLOCK_MONOTONIC, &until) != 0;
}

static void *run(void *context)
{
	syscall(SYS_set_robust_list, &beater.robust, sizeof(beater.robust));
	beater.tid = gettid();
	sem_post(&beater.started);
	while (wait_for_next_beat()) {
		beater.meanwhile(context);
		beat();
	}
	return NULL;
}

void heartbeat_start(void (*meanwhile)(void *context), void *context)
{
	beater.robust.list.next = &beater.robust.list;
	beater.robust.futex_offset =
		(long)(getpagesize() + offsetof(struct segment_header, recorder_thread));
	beater.meanwhile = meanwhile;
	sem_init(&beater.started, 0, 0);
	sem_init(&beater.stopping, 0, 0);
	errno = pthread_create(&beater.thread, NULL, run, context);
	if (errno)
		exit_with_errno(EXIT_OURS, "cannot start a thread");
	TEMP_FAILURE_RETRY(sem_wait(&beater.started));
}

void heartbeat_stop(void)
{
	sem_post(&beater.stopping);
	pthread_join(beater.thread, NULL);
}

static void set_previous(struct robust_list *entry, struct robust_list *previous)
{
	if (entry != &beater.robust.list)
		((struct heartbeat *)entry)->previous = previous;
}

struct heartbeat *heartbeat_add(int fd)
{
	size_t page = getpagesize();
	struct heartbeat *heartbeat =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (heartbeat == MAP_FAILED)
		return NULL;

	struct segment_header *header = header_of(&heartbeat->entry);

	if (mmap(header, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
	    MAP_FAILED) {
		munmap(heartbeat, 2 * page);
		return NULL;
	}
	pthread_mutex_lock(&beater.lock);
	store_relaxed(header->recorder_thread, beater.tid);
	*heartbeat = (struct heartbeat){ { beater.robust.list.next }, &beater.robust.list };
	set_previous(heartbeat->entry.next, &heartbeat->entry);
	beater.robust.list.next = &heartbeat->entry;
	pthread_mutex_unlock(&beater.lock);
	return heartbeat;
}

void heartbeat_remove(struct heartbeat *heartbeat)
{
	store_release(header_of(&heartbeat->entry)->detached, 1);
	pthread_mutex_lock(&beater.lock);
	heartbeat->previous->next = heartbeat->entry.next;
	set_previous(heartbeat->entry.next, heartbeat->previous);
	pthread_mutex_unlock(&beater.lock);
	munmap(heartbeat, 2UL * getpagesize());
}
