/* SPDX-License-Identifier: MIT */
/*
 * What listeners, connections and datagram endpoints share: a lock, and a way to wait.
 *
 * Whoever holds the lock moves the traffic. A caller polls for itself, which is fastest. The first
 * to sleep is the poller, which the traffic wakes; others sleep until something has changed. The
 * engine takes over when callers stay away. So the device raises no interrupts while a program is
 * busy with a handle, and nothing polls while it is idle.
 */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/address.h"
#include "core/clock.h"
#include "core/engine.h"
#include "core/error.h"
#include "core/inbox.h"
#include "core/poll_fd.h"
#include "core/settings.h"

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define NO_TRAFFIC ((struct pollfd){ .fd = -1 })

/* How long one call may wait. */
struct wait {
	uint64_t timeout;
	bool interruptible;

	uint64_t started_at;
	uint64_t deadline;
	unsigned int spins;
};

/* A receive call in progress. A large message can go straight into its buffer. */
struct receiver {
	char *buffer;
	size_t capacity;
	bool allocates;
	bool size_only;

	/* Set for a message that is not in the inbox: it is in the buffer, or only announced. */
	bool bypassed;
	size_t size;
};

/* All but `destroy` are called with the lock held. Those marked optional may be NULL. */
struct handle_ops {
	const char *noun;
	/* Moves what can move without waiting. Returns whether anything did. Optional. */
	bool (*poll)(struct rdmamsg *handle);
	/* On the engine's thread: takes events, and runs timers. */
	void (*service)(struct rdmamsg *handle);
	/* Makes new traffic raise an event. If it returns true, poll again. Optional. */
	bool (*arm)(struct rdmamsg *handle);
	/*
	 * Where that event shows, and how to take it. Optional: the kind may tell the engine
	 * itself.
	 */
	struct pollfd (*traffic)(struct rdmamsg *handle);
	void (*take_event)(struct rdmamsg *handle, bool has_shown);
	/* Whether there is work that should not wait for the next call. Optional. */
	bool (*is_busy)(struct rdmamsg *handle);
	/* POLLIN, POLLOUT and POLLHUP. */
	int (*events)(struct rdmamsg *handle);
	/* Waits until the inbox has a message, or one has bypassed it. Optional. */
	int (*await)(struct rdmamsg *handle, struct receiver *receiver, struct wait *wait);
	/* The caller is about to get this message from the inbox. */
	void (*taken)(struct rdmamsg *handle, struct message *message);
	/* The orderly part of closing. It may set `orphaned_until` and not wait. Optional. */
	int (*finish)(struct rdmamsg *handle);
	/* A step of closing at exit, `elapsed` after the first. True asks for more. Optional. */
	bool (*linger)(struct rdmamsg *handle, uint64_t elapsed);
	/* Makes it a forked child's own, or fails. The lock is not held. Optional. */
	int (*inherit)(struct rdmamsg *handle);
	/* Stops all traffic, and unwatches every descriptor. It may be called twice. */
	void (*stop)(struct rdmamsg *handle);
	/* Frees what is left, once the engine has let go. Optional. */
	void (*destroy)(struct rdmamsg *handle);
};

/* The first member of each kind of handle. */
struct rdmamsg {
	const struct handle_ops *ops;
	struct settings settings;
	struct task task;

	pthread_mutex_t lock;
	atomic_uint changes; /* the futex that callers sleep on */
	unsigned int sleepers;
	unsigned int spinners;
	uint64_t cpu_busy_until; /* other programs want the CPU, so sleep and do not spin */
	bool changed;		 /* since sleepers were last woken */

	bool has_poller;
	struct pollfd poller; /* what it waits for */
	int wakeup_fd;	      /* wakes it for anything else */

	bool visited; /* by a caller, since the engine last looked */
	bool handover_is_due;
	short watched_events; /* of the traffic, by the engine */

	/*
	 * If not 0, the program has closed it. The engine frees it when it ends, or at this time.
	 */
	uint64_t orphaned_until;
	atomic_int inheriting_pid;
	pid_t exiting_thread; /* the one that has closed it in exit(), or 0 */

	uint64_t timeout;
	struct failure failure;
	struct inbox inbox;
	struct poll_fd poll_fd;
	struct rdmamsg_stats stats;

	int transport;
	char transport_reason[REASON_SIZE];
	size_t max_send;
	union address local;
	union address remote;
};

/* Allocates `size` zeroed bytes that start with a handle. */
int handle_new(struct rdmamsg **handle, size_t size, const struct handle_ops *ops,
	       const struct settings *settings);
/* Stops and frees a handle that is not locked. */
void handle_free(struct rdmamsg *handle);

/* Sets the transport's reason to "NAME (WHY)", or to NAME alone if there is no `why`. */
void handle_describe_transport(struct rdmamsg *handle, const char *name, const char *why);
/* Returns RDMAMSG_FELL_BACK, with the transport's reason as this thread's. */
int handle_report_fallback(const struct rdmamsg *handle);

void handle_lock(struct rdmamsg *handle);
/* Checks a caller's handle, which must be of `kind` unless that is NULL, and locks it. */
int handle_enter(struct rdmamsg *handle, const struct handle_ops *kind);
/* Hands any work over to the engine, tells waiters what changed, and unlocks. */
void handle_leave(struct rdmamsg *handle);
/* Tells sleepers and the descriptor what changed. Whoever drops the lock must have done so. */
void handle_announce(struct rdmamsg *handle);
/* Announces, and unlocks. */
void handle_unlock(struct rdmamsg *handle);

void handle_poll(struct rdmamsg *handle);
/* Keeps the error with this thread's reason, and stops the handle. */
void handle_fail(struct rdmamsg *handle, int error);
/* Makes new traffic raise an event. Returns true if that took anything, which includes a poll. */
bool handle_arm(struct rdmamsg *handle);
/* The same, and the event wakes the engine. */
bool handle_hand_over(struct rdmamsg *handle);
void handle_hand_over_soon(struct rdmamsg *handle);

/* As long as the handle's timeout and `flags` allow, or until a signal is handled. */
struct wait wait_as_asked(const struct rdmamsg *handle, int flags);
/* For what cannot be abandoned half-way: deaf to signals. */
struct wait wait_uninterruptible(uint64_t timeout);

/*
 * One step of `while (!condition)`: polls, spins or sleeps, and may drop the lock meanwhile.
 * Returns 0, -EAGAIN, -ETIMEDOUT or -EINTR.
 */
int handle_wait(struct rdmamsg *handle, struct wait *wait);
