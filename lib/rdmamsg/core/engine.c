// SPDX-License-Identifier: MIT
#include "core/engine.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/error.h"

#define EVENT_BATCH 64

/* Held to start and stop the thread. */
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static unsigned int forks;

static struct engine {
	unsigned int users;
	pthread_t thread;
	int epoll;
	int timer;

	/* Guards what follows, and the tasks' fields. No other lock is taken under it. */
	pthread_mutex_t lock;
	pthread_cond_t finished;
	TAILQ_HEAD(, task) all;
	TAILQ_HEAD(, task) due;
	struct task *running;
	uint64_t removals;
	uint64_t timer_at;
	bool stopping;
	bool exiting;
} engine;

/* The thread has freed the last handle. It must leave `engine` alone, which a new one may use. */
static _Thread_local bool has_stopped_itself;

static void set_timer(uint64_t time)
{
	struct itimerspec setting = {};

	/* Zero disarms the timer, and clears its readiness. */
	if (time != NEVER)
		setting.it_value = clock_timespec(time ? time : 1);
	timerfd_settime(engine.timer, TFD_TIMER_ABSTIME, &setting, NULL);
	engine.timer_at = time;
}

static void make_due(struct task *task)
{
	if (!task->is_due)
		TAILQ_INSERT_TAIL(&engine.due, task, due);
	task->is_due = true;
}

static void expire_timers(void)
{
	uint64_t now = clock_now();
	uint64_t next = NEVER;
	struct task *task;

	TAILQ_FOREACH(task, &engine.all, all) {
		if (task->wake_at <= now) {
			task->wake_at = NEVER;
			make_due(task);
		} else if (task->wake_at < next) {
			next = task->wake_at;
		}
	}
	set_timer(next);
}

static bool still_exists(const struct task *wanted)
{
	struct task *task;

	TAILQ_FOREACH(task, &engine.all, all) {
		if (task == wanted)
			return true;
	}
	return false;
}

static void wait_for_events(void)
{
	struct epoll_event events[EVENT_BATCH];
	uint64_t removals = engine.removals;

	pthread_mutex_unlock(&engine.lock);

	int count = epoll_wait(engine.epoll, events, EVENT_BATCH, -1);

	pthread_mutex_lock(&engine.lock);
	for (int i = 0; i < count; i++) {
		struct task *task = events[i].data.ptr;

		/* A task may have been removed, and freed, since its event was read. */
		if (!task)
			expire_timers();
		else if (removals == engine.removals || still_exists(task))
			make_due(task);
	}
}

static void run_task(struct task *task)
{
	TAILQ_REMOVE(&engine.due, task, due);
	task->is_due = false;
	engine.running = task;
	pthread_mutex_unlock(&engine.lock);

	task->run(task);
	if (has_stopped_itself)
		return;

	pthread_mutex_lock(&engine.lock);
	engine.running = NULL;
	pthread_cond_broadcast(&engine.finished);
}

static void *engine_main(void *unused)
{
	pthread_setname_np(pthread_self(), "rdmamsg");
	pthread_mutex_lock(&engine.lock);
	while (!engine.stopping) {
		if (TAILQ_EMPTY(&engine.due))
			wait_for_events();
		else
			run_task(TAILQ_FIRST(&engine.due));
		if (has_stopped_itself)
			return NULL;
	}
	pthread_mutex_unlock(&engine.lock);
	return NULL;
}

static void close_descriptors(void)
{
	if (engine.timer >= 0)
		close(engine.timer);
	if (engine.epoll >= 0)
		close(engine.epoll);
}

/* The child has no thread: it starts afresh, and leaves the parent's handles alone. */
static void after_fork_in_child(void)
{
	if (engine.users)
		close_descriptors();
	engine.users = 0;
	forks++;
	pthread_mutex_unlock(&lifecycle);
}

static void lock_lifecycle(void)
{
	pthread_mutex_lock(&lifecycle);
}

static void unlock_lifecycle(void)
{
	pthread_mutex_unlock(&lifecycle);
}

static void follow_forks(void)
{
	pthread_atfork(lock_lifecycle, unlock_lifecycle, after_fork_in_child);
}

/* The program's signals are for the program's threads. */
static int start_thread(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&engine.thread, NULL, engine_main, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code ? fail_code(code, "start a thread") : 0;
}

static int start(void)
{
	int err;

	engine = (struct engine){
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.finished = PTHREAD_COND_INITIALIZER,
		.all = TAILQ_HEAD_INITIALIZER(engine.all),
		.due = TAILQ_HEAD_INITIALIZER(engine.due),
		.timer_at = NEVER,
	};
	if (engine.epoll < 0 || engine.timer < 0)
		err = fail_errno("open a descriptor");
	else
		err = engine_watch(NULL, engine.timer, EPOLLIN);
	if (!err)
		err = start_thread();
	if (err)
		close_descriptors();
	return err;
}

static bool is_engine_thread(void)
{
	return pthread_equal(pthread_self(), engine.thread);
}

static void stop(void)
{
	if (is_engine_thread()) {
		pthread_detach(engine.thread);
		close_descriptors();
		has_stopped_itself = true;
		return;
	}
	pthread_mutex_lock(&engine.lock);
	engine.stopping = true;
	set_timer(0);
	pthread_mutex_unlock(&engine.lock);
	pthread_join(engine.thread, NULL);
	close_descriptors();
}

int engine_add(struct task *task)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, follow_forks);
	lock_lifecycle();

	int err = engine.users ? 0 : start();

	if (!err) {
		engine.users++;
		task->forks = forks;
		task->wake_at = NEVER;
		pthread_mutex_lock(&engine.lock);
		TAILQ_INSERT_TAIL(&engine.all, task, all);
		pthread_mutex_unlock(&engine.lock);
	}
	unlock_lifecycle();
	return err;
}

bool engine_remove(struct task *task)
{
	pthread_mutex_lock(&engine.lock);
	if (engine.exiting) {
		pthread_mutex_unlock(&engine.lock);
		return false;
	}
	TAILQ_REMOVE(&engine.all, task, all);
	if (task->is_due)
		TAILQ_REMOVE(&engine.due, task, due);
	engine.removals++;
	while (engine.running == task && !is_engine_thread())
		pthread_cond_wait(&engine.finished, &engine.lock);
	pthread_mutex_unlock(&engine.lock);
	return true;
}

void engine_release(void)
{
	lock_lifecycle();
	if (--engine.users == 0)
		stop();
	unlock_lifecycle();
}

bool lock_at_exit(pthread_mutex_t *lock)
{
	struct timespec deadline = clock_timespec(clock_now() + SECOND);

	return !pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &deadline);
}

bool engine_begin_exit(void)
{
	if (!lock_at_exit(&lifecycle))
		return false;

	bool has_begun = engine.users && lock_at_exit(&engine.lock);

	if (has_begun) {
		engine.exiting = true;
		pthread_mutex_unlock(&engine.lock);
	}
	unlock_lifecycle();
	return has_begun;
}

struct task *engine_next_task(const struct task *task)
{
	pthread_mutex_lock(&engine.lock);

	struct task *next = task ? TAILQ_NEXT(task, all) : TAILQ_FIRST(&engine.all);

	pthread_mutex_unlock(&engine.lock);
	return next;
}

bool engine_is_inherited(const struct task *task)
{
	return task->forks != forks;
}

int engine_watch(struct task *task, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = task };

	if (epoll_ctl(engine.epoll, EPOLL_CTL_MOD, fd, &event) == 0)
		return 0;
	if (errno == ENOENT && epoll_ctl(engine.epoll, EPOLL_CTL_ADD, fd, &event) == 0)
		return 0;
	return fail_errno("watch a descriptor");
}

void engine_unwatch(int fd)
{
	epoll_ctl(engine.epoll, EPOLL_CTL_DEL, fd, NULL);
}

void engine_wake_at(struct task *task, uint64_t time)
{
	pthread_mutex_lock(&engine.lock);
	if (time < task->wake_at)
		task->wake_at = time;
	if (time < engine.timer_at)
		set_timer(time);
	pthread_mutex_unlock(&engine.lock);
}
