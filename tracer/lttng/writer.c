// SPDX-License-Identifier: MIT
#include "writer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "epoch.h"
#include "host/proc.h"
#include "ibvtrace/lttng/provider.h"
#include "ibvtrace/lttng/trace_clock.h"
#include "ibvtrace/schema.h"
#include "ibvtrace/segment.h"
#include "launch.h"
#include "link.h"
#include "status.h"
#include "text/message.h"

/*
 * When its buffer is full, LTTng sleeps for 100 ms at a time, which would leave the consumer idle
 * nearly always. A signal at this interval cuts the sleep short, and lets us give up.
 */
#define NUDGE (500 * MICROSECOND)
#define PATIENCE (30 * SECOND)
#define PATIENCE_AFTER_TROUBLE (200 * MILLISECOND)

/* Global, for the signal handler. */
static struct {
	struct sink sink;
	struct destination destination;
	struct keeper keeper;
	const struct provider *provider;
	struct trace_clock *clock;

	timer_t timer;
	bool has_timer;
	bool nudging;
	volatile uint64_t records;
	volatile bool emitting;
	volatile bool troubled;
	bool stopped; /* records are only counted */
	uint64_t unstored;
} writer;

static void on_nudge(int signal)
{
	static uint64_t records;
	static uint64_t waited; /* nudges are added up, so that time spent stopped does not count */
	struct pollfd news = { writer.keeper.socket, POLLIN };
	int error = errno;

	waited = writer.emitting && records == writer.records ? waited + NUDGE : 0;
	records = writer.records;
	if (waited > PATIENCE ||
	    (waited > PATIENCE_AFTER_TROUBLE && (writer.troubled || poll(&news, 1, 0) > 0))) {
		store_relaxed(writer.clock->quitter, getpid());
		/*
		 * If it is the session daemon that we wait for, the keeper now puts an end to it.
		 */
		shutdown(writer.keeper.socket, SHUT_WR);
	}
	errno = error;
}

/*
 * Not before CMD has started, which must inherit the signal as we found it. This signal is no
 * longer passed on to CMD, so it is one that nobody sends to a job.
 */
static void make_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG };
	struct sigaction action = { .sa_handler = on_nudge, .sa_flags = SA_RESTART };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGURG);
	sigaction(SIGURG, &action, NULL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	if (timer_create(CLOCK_MONOTONIC, &event, &writer.timer))
		exit_with_errno(EXIT_OURS, "cannot create a timer");
	writer.has_timer = true;
}

static void set_nudging(bool on)
{
	struct timespec period = { .tv_nsec = on ? NUDGE : 0 };

	if (on == writer.nudging)
		return;
	if (!writer.has_timer)
		make_timer();
	timer_settime(writer.timer, 0, &(struct itimerspec){ period, period }, NULL);
	writer.nudging = on;
}

static bool emit(const struct record *record)
{
	uint64_t time = record->time - epoch_offset();

	if ((int64_t)time > (int64_t)writer.clock->now)
		store_release(writer.clock->now, time);
	writer.emitting = true;

	bool stored = writer.provider->emit(record);

	writer.emitting = false;
	return stored;
}

static void take(struct sink *sink, const char *host, const struct record *record)
{
	writer.records++;
	if (!writer.stopped) {
		set_nudging(true);
		writer.stopped = !emit(record);
	}
	writer.unstored += writer.stopped;
}

static void tell_trouble(void)
{
	if (writer.troubled || (!*writer.keeper.trouble && !writer.stopped))
		return;
	writer.troubled = true;
	print_message("the recording has failed: %s", *writer.keeper.trouble ?
							      writer.keeper.trouble :
							      "LTTng takes no more events");
}

/* Even after a failure we read on, to count what is lost. */
static bool flush(struct sink *sink)
{
	set_nudging(false);
	keeper_listen(&writer.keeper);
	tell_trouble();
	return true;
}

/* liblttng-ust reads these as it loads. CMD is not to see them. */
static const struct provider *load_provider(int clock_page, const char *clock_module)
{
	char *path = module_path(PROVIDER_MODULE, "lib/ibvtrace/lttng");
	char **original = environ;
	struct buf settings[3] = { 0 };

	buf_printf(&settings[0], "LTTNG_HOME=%s", writer.keeper.home);
	buf_printf(&settings[1], "LTTNG_UST_CLOCK_PLUGIN=%s", clock_module);
	buf_printf(&settings[2], ENV_TRACE_CLOCK "=%d", clock_page);

	/* Its threads may be looking at the environment still, so this one is never freed. */
	static const char *own[] = {
		[COUNT(settings)] = "LTTNG_UST_ALLOW_BLOCKING=1",
		"LTTNG_UST_REGISTER_TIMEOUT=60000",
		"LTTNG_UST_WITHOUT_BADDR_STATEDUMP=1",
		"LTTNG_UST_WITHOUT_PROCNAME_STATEDUMP=1",
		NULL,
	};

	for (size_t i = 0; i < COUNT(settings); i++)
		own[i] = buf_text(&settings[i]);
	environ = (char **)own;

	void *module = dlopen(path, RTLD_NOW);

	environ = original;
	free(path);
	return module ? dlsym(module, PROVIDER_SYMBOL) : NULL;
}

static int make_clock(void)
{
	int fd = memfd_create("ibvtrace-clock", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(*writer.clock)))
		exit_with_errno(EXIT_OURS, "cannot create shared memory");
	writer.clock = mmap(NULL, sizeof(*writer.clock), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (writer.clock == MAP_FAILED)
		exit_with_errno(EXIT_OURS, "cannot map shared memory");
	return fd;
}

static bool begin_trace(void)
{
	const struct job *job = &writer.destination.job;
	union record_buffer buffer;
	trace_begin_event *begin = record_init(&buffer, EVENT_trace_begin, PHASE_ONCE);

	begin->head.time = clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	begin->head.present = job->has_rank ? HAS_RANK : 0;
	memcpy(begin->host, this_host(), strnlen(this_host(), sizeof(begin->host)));
	begin->epoch_offset = epoch_offset();
	begin->rank = job->rank;
	begin->ranks = job->ranks;
	return emit(&begin->head);
}

/* Returns what went wrong, or NULL. */
static const char *start_session(int clock_page, const char *clock_module)
{
	if (!keeper_await(&writer.keeper, KEEPER_READY))
		return writer.keeper.trouble;
	writer.provider = load_provider(clock_page, clock_module);
	if (!writer.provider)
		return dlerror();
	if (!writer.provider->start_in_recorder())
		return "cannot register the events with LTTng";
	keeper_tell(&writer.keeper, KEEPER_START);
	if (!keeper_await(&writer.keeper, KEEPER_STARTED))
		return writer.keeper.trouble;
	if (!writer.provider->claim() || !begin_trace())
		return "LTTng's session started, but takes no events; is /dev/shm full?";
	return NULL;
}

struct sink *writer_open(const char *path, const char *url)
{
	char *clock_module = module_path(CLOCK_MODULE, "lib/ibvtrace/lttng");
	int clock_page = make_clock();

	destination_open(&writer.destination, path, url);
	keeper_spawn(&writer.keeper, &writer.destination, clock_page, clock_module);

	const char *problem = start_session(clock_page, clock_module);

	close(clock_page);
	free(clock_module);
	if (problem) {
		print_message("cannot record: %s", problem);
		writer_abandon();
		exit(EXIT_OURS);
	}
	writer.sink = (struct sink){ take, flush };
	return &writer.sink;
}

int writer_directory(void)
{
	return writer.destination.directory;
}

void writer_abandon(void)
{
	keeper_dismiss(&writer.keeper);
	destination_abandon(&writer.destination);
}

bool writer_close(void)
{
	union record_buffer buffer;
	trace_end_event *end = record_init(&buffer, EVENT_trace_end, PHASE_ONCE);

	end->head.time = clock_ns(CLOCK_MONOTONIC) + epoch_offset();
	end->records = writer.records;
	set_nudging(true);
	writer.stopped = writer.stopped || !emit(&end->head);
	set_nudging(false);
	destination_close(&writer.destination, writer.records);
	keeper_dismiss(&writer.keeper);
	destination_hand_over(&writer.destination);

	tell_trouble();
	if (writer.unstored)
		print_message("the trace is incomplete: at least %" PRIu64 " of %" PRIu64
			      " records were lost",
			      writer.unstored, writer.records);
	else if (writer.troubled)
		print_message("the trace may lack the last of its %" PRIu64 " records",
			      writer.records);
	return !writer.troubled;
}
