/* SPDX-License-Identifier: MIT */
/*
 * The one background thread, which does for these handles what the kernel does for sockets: it
 * answers handshakes, sends what is queued and notices dead peers while the program is elsewhere.
 * It exists only while a handle is open, and sleeps until a descriptor or a timer wakes it.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct task {
	/* Called on the engine's thread, with no lock held. It may be called for no reason. */
	void (*run)(struct task *task);

	TAILQ_ENTRY(task) all;
	TAILQ_ENTRY(task) due;
	bool is_due;
	uint64_t wake_at;
	unsigned int forks;
};

int engine_add(struct task *task);
/*
 * Its descriptors must be unwatched. Waits for a run in progress, so hold no lock that it takes.
 * Returns false after engine_begin_exit(): then the task stays, and must not be freed.
 */
bool engine_remove(struct task *task);
/*
 * Follows engine_remove(), once the task needs none of these calls. The last one ends the thread.
 */
void engine_release(void);

/* Keeps every task until the process ends. False if there is none, or a lock cannot be had. */
bool engine_begin_exit(void);
/* After that: the task after this one, or the first after NULL. */
struct task *engine_next_task(const struct task *task);
/* exit() may be called by a signal handler whose thread holds the lock, so this gives up. */
bool lock_at_exit(pthread_mutex_t *lock);

/* Whether the task came through fork(), and so belongs to the parent. */
bool engine_is_inherited(const struct task *task);

/* Runs the task when `fd` has these epoll events. Watching again replaces them. */
int engine_watch(struct task *task, int fd, uint32_t events);
void engine_unwatch(int fd);

/* Runs the task by `time`. Only the earliest request is kept: each run must ask again. */
void engine_wake_at(struct task *task, uint64_t time);
