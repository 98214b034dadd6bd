// SPDX-License-Identifier: MIT
#include "engine.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <time.h>

#include "driver.h"
#include "events.h"
#include "ports.h"

/* The engine polls doorbells, less often the longer they have been quiet. */
#define SHORTEST_PAUSE (MILLISECOND / 25)
#define LONGEST_PAUSE (2 * MILLISECOND)
#define PORT_INTERVAL (20 * MILLISECOND)

/* The lock has a page to itself, which the kernel clears in a child. */
static union {
	pthread_mutex_t lock;
	_Alignas(4096) char bytes[4096];
} lock_page;
static pthread_mutex_t *const process_lock = &lock_page.lock;
static uint32_t handles[MAX_OBJECTS];
static bool is_listed[MAX_OBJECTS];
static uint32_t handle_count;
static uint64_t last_busy;

void model_enter(struct entry *entry)
{
	sigset_t all;

	entry->error_number = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &entry->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &entry->cancel_state);
	pthread_mutex_lock(process_lock);
}

void model_leave(const struct entry *entry)
{
	pthread_mutex_unlock(process_lock);
	pthread_setcancelstate(entry->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &entry->signals, NULL);
	errno = entry->error_number;
}

void engine_add(const struct object *object)
{
	if (!is_listed[object->handle])
		handles[handle_count++] = object->handle;
	is_listed[object->handle] = true;
	last_busy = monotonic_ns();
}

static bool is_ours(const struct object *object)
{
	return object->kind != KIND_FREE && is_this_process(object->owner);
}

static void drop_destroyed(void)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < handle_count; i++) {
		is_listed[handles[i]] = is_ours(object_at(handles[i]));
		if (is_listed[handles[i]])
			handles[kept++] = handles[i];
	}
	handle_count = kept;
}

/*
 * The fabric's lock is taken only when there is work, so that a process which is stopped while it
 * is idle does not stop the others.
 */
static bool serve(struct object *object)
{
	bool is_queue = object->kind == KIND_QP || object->kind == KIND_CQ;
	bool has_work = is_queue && driver.has_work(object);

	if (!has_work && !object->pending_events)
		return false;
	fabric_lock();
	has_work = has_work && driver.work(object);
	events_deliver(object);
	fabric_unlock();
	return has_work;
}

bool engine_run(void)
{
	bool was_busy = false;

	drop_destroyed();
	for (uint32_t i = 0; i < handle_count; i++)
		was_busy |= serve(object_at(handles[i]));
	if (was_busy)
		last_busy = monotonic_ns();
	return was_busy;
}

static void follow_port(struct object *context)
{
	const struct port *port = &device_of(context)->port;
	uint8_t *reported = &context->as_context.reported_port_state;

	if (port->state == *reported && !port_state_file_changed(context->device))
		return;
	fabric_lock();
	port_refresh(context->device);
	if (port->state != *reported)
		event_raise(context, port->state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE :
								      IBV_EVENT_PORT_ERR);
	*reported = port->state;
	fabric_unlock();
}

static void follow_ports(void)
{
	for (uint32_t i = 0; i < handle_count; i++) {
		struct object *object = object_at(handles[i]);

		if (object->kind == KIND_CONTEXT && is_ours(object))
			follow_port(object);
	}
}

static void *engine_main(void *started)
{
	bool is_registered = process_register();
	uint64_t ports_due = 0;

	pthread_setname_np(pthread_self(), "rdmalab");
	prctl(PR_SET_TIMERSLACK, SHORTEST_PAUSE / 4);
	sem_post(started);
	if (!is_registered)
		return NULL;
	for (;;) {
		pthread_mutex_lock(process_lock);
		engine_run();

		uint64_t now = monotonic_ns();
		uint64_t pause = MIN(MAX((now - last_busy) / 8, SHORTEST_PAUSE), LONGEST_PAUSE);

		if (now >= ports_due) {
			follow_ports();
			ports_due = now + PORT_INTERVAL;
		}
		pthread_mutex_unlock(process_lock);
		nanosleep(&(struct timespec){ .tv_nsec = pause }, NULL);
	}
}

/* As on an adapter, the queues stay the parent's. The child may create its own. */
static void forget_parent(void)
{
	pthread_mutex_init(process_lock, NULL);
	this_process = (struct process_id){ 0 };
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
	/* Zeroes are an unlocked mutex, also in a child of _Fork(), which runs no handler. */
	madvise(&lock_page, sizeof(lock_page), MADV_WIPEONFORK);
	pthread_atfork(NULL, NULL, forget_parent);
}

int engine_start(void)
{
	static sem_t started;
	pthread_t thread;

	if (this_process.engine)
		return 0;

	int error = fabric_map();

	if (error)
		return error;
	/* Yama would otherwise keep the engines of other processes out of this one's memory. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sem_init(&started, 0, 0);
	fabric_lock();
	error = pthread_create(&thread, NULL, engine_main, &started);
	if (!error) {
		pthread_detach(thread);
		while (sem_wait(&started))
			continue;
	}
	fabric_unlock();
	return this_process.engine ? 0 : ENOMEM;
}
