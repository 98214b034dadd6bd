// SPDX-License-Identifier: MIT
/* Starting on the first RDMA call, and again in a forked child. */
#include "tracer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emit.h"
#include "facts.h"
#include "keep.h"
#include "loader.h"
#include "process/environment.h"
#include "process/flight_file.h"
#include "recorder.h"
#include "ring.h"
#include "space.h"

struct tracer tracer = { .epoch = 1 };
struct fork_guard fork_guard;
__thread struct thread self = { THREAD_NEW };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static bool have_exit_key;
static __thread bool locked_for_fork __attribute__((tls_model("initial-exec")));

struct saved_state save_state(void)
{
	struct saved_state saved_state = { errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_state.cancel_state);
	return saved_state;
}

void restore_state(struct saved_state saved_state)
{
	pthread_setcancelstate(saved_state.cancel_state, NULL);
	errno = saved_state.error;
}

struct saved_state tracer_lock(void)
{
	struct saved_state saved_state = save_state();

	pthread_mutex_lock(&lock);
	return saved_state;
}

void tracer_unlock(struct saved_state saved_state)
{
	pthread_mutex_unlock(&lock);
	restore_state(saved_state);
}

static void before_fork(void)
{
	/* A signal handler can fork while its own thread holds the locks. */
	locked_for_fork = self.state != THREAD_BUSY;
	if (locked_for_fork) {
		loader_before_fork();
		pthread_mutex_lock(&lock);
	}
}

static void after_fork(void)
{
	if (locked_for_fork) {
		pthread_mutex_unlock(&lock);
		loader_after_fork(false);
	}
}

static void forget_parent(void)
{
	pthread_mutex_init(&lock, NULL);
	loader_after_fork(true);
	space_abandon();
	keep_abandon();
	ring_abandon();
	tracer.epoch++;
	tracer.pid = 0;
	tracer.forked = true;
}

static void in_child(void)
{
	pthread_mutex_init(&start_lock, NULL);
	fork_guard.ready = 0;
	/* Our own code, if a signal handler interrupted it, still has pointers into the segment. */
	if (!locked_for_fork) {
		pthread_mutex_init(&lock, NULL);
		space_make_private();
		return;
	}
	forget_parent();
	self = (struct thread){ THREAD_NEW };
}

void tracer_exits(int status)
{
	if (!tracer.segment || tracer.pid != (uint32_t)getpid() || tracer.segment->exited)
		return;
	tracer.segment->exit_code = status & 0xff;
	store_release(tracer.segment->exited, 1);
	if (!(status & 0xff))
		flight_file_finish();
}

static void at_exit(int status, void *unused)
{
	tracer_exits(status);
	if (tracer.emits && tracer.segment && tracer.pid == (uint32_t)getpid())
		emit_exit(status & 0xff);
}

static void at_thread_exit(void *unused)
{
	if (self.state == THREAD_NEW || self.ready != load_relaxed(fork_guard.ready))
		return;
	self.state = THREAD_BUSY;
	self.depth = 0;
	publish_fact(&(thread_exit_event){ .head.event = EVENT_thread_exit }.head,
		     sizeof(thread_exit_event), NULL, 0, NULL);
	ring_release();
	self = (struct thread){ THREAD_NEW };
}

static void start(void)
{
	/* A child that no fork handler has seen still has its parent's segment. */
	if (tracer.pid)
		forget_parent();
	if (!tracer.forked) {
		have_exit_key = !pthread_key_create(&exit_key, at_thread_exit);
		pthread_atfork(before_fork, after_fork, in_child);
		on_exit(at_exit, NULL);
		madvise(&fork_guard, sizeof(fork_guard), MADV_WIPEONFORK);
	}
	tracer.pid = getpid();
	tracer.source = best_tick_source();
	tracer.checks_buffers = setting(ENV_BUFFERS);
	tracer.injects = setting(ENV_INJECT);
	tracer.has_fast_path =
		ticks_are_inline(tracer.source) && !tracer.checks_buffers && !tracer.injects;
	self.pid = tracer.pid;
	self.tid = gettid();

	int fd = space_create();

	recorder_offer(fd);
	space_park_descriptor();
	publish_process();
	store_release(fork_guard.ready,
		      THREAD_FIRST_READY + tracer.epoch % (UINT8_MAX - THREAD_FIRST_READY));
}

/*
 * A thread's first call can be a post, under a seccomp filter that forbids gettid(). The id of its
 * CPU clock holds the same number, and the C library knows that without asking the kernel.
 */
static uint32_t thread_id(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	return ~(clock >> 3);
}

bool thread_enter_slowly(void)
{
	if (self.state == THREAD_BUSY || self.state == THREAD_QUIET)
		return false;

	self = (struct thread){ THREAD_BUSY };

	struct saved_state saved_state = save_state();

	emit_start();
	pthread_mutex_lock(&start_lock);
	if (!fork_guard.ready)
		start();
	pthread_mutex_unlock(&start_lock);
	self.ready = fork_guard.ready;
	self.pid = tracer.pid;
	self.tid = self.tid ?: thread_id();
	if (have_exit_key)
		pthread_setspecific(exit_key, &self);
	restore_state(saved_state);
	return true;
}
