// SPDX-License-Identifier: MIT
/* The session, through liblttng-ctl. */
#include <lttng/lttng.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../scratch.h"
#include "ibvtrace/lttng/columns.h"
#include "parts.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)

/*
 * LTTng makes a buffer for each CPU that the host could have, each of its sub-buffers and a spare,
 * although we use only one buffer.
 */
#define SUBBUFFERS 4
#define LARGEST_SUBBUFFER (512 * KIB)
#define SMALLEST_SUBBUFFER (4 * KIB)
#define BUFFER_OVERHEAD (28 * KIB)
#define RECORDER_BUDGET (48 * MIB)
#define HOST_BUDGET (384 * MIB)

#define FLUSH_MICROSECONDS 1000000
#define METADATA_MICROSECONDS 200000
#define SETUP_SECONDS 120
#define FINISH_SECONDS 30

static const struct control_plan *plan;

static bool succeeded(int status, const char *what)
{
	if (status >= 0)
		return true;
	if (status == -LTTNG_ERR_RELAYD_CONNECT_FAIL)
		return trouble("no lttng-relayd answers at %s", plan->url);
	daemon_complained();
	return trouble("cannot %s: %s", what, lttng_strerror(status));
}

uint64_t possible_cpus(void)
{
	FILE *file = fopen("/sys/devices/system/cpu/possible", "re");
	long count = sysconf(_SC_NPROCESSORS_CONF);
	char list[256] = "";

	if (file && fgets(list, sizeof(list), file)) {
		const char *last = list + strcspn(list, "\n");

		while (last > list && !strchr("-,", last[-1]))
			last--;
		count = strtol(last, NULL, 10) + 1;
	}
	if (file)
		fclose(file);
	return count > 0 ? count : 1;
}

static uint64_t memory_for(uint64_t subbuffer)
{
	return possible_cpus() * ((SUBBUFFERS + 1) * subbuffer + BUFFER_OVERHEAD);
}

/* The program, its MPI library above all, needs /dev/shm too. */
static uint64_t share_of_shm(void)
{
	struct statvfs shm;

	if (statvfs("/dev/shm", &shm))
		return 0;
	return shm.f_blocks ? (uint64_t)shm.f_bavail * shm.f_frsize / 4 / plan->recorders :
			      UINT64_MAX;
}

static bool size_buffers(struct lttng_channel *channel)
{
	uint64_t budget = HOST_BUDGET / plan->recorders;
	uint64_t shm = share_of_shm();
	bool fits_shm = shm >= memory_for(SMALLEST_SUBBUFFER);
	struct rlimit largest;
	char elsewhere[SCRATCH_PATH_MAX + 8];

	if (budget > RECORDER_BUDGET)
		budget = RECORDER_BUDGET;
	if (fits_shm && budget > shm)
		budget = shm;
	/* Each buffer is a file. */
	if (!getrlimit(RLIMIT_FSIZE, &largest) && largest.rlim_cur < budget / possible_cpus())
		budget = largest.rlim_cur * possible_cpus();
	channel->attr.num_subbuf = SUBBUFFERS;
	channel->attr.subbuf_size = LARGEST_SUBBUFFER;
	while (channel->attr.subbuf_size > SMALLEST_SUBBUFFER &&
	       memory_for(channel->attr.subbuf_size) > budget)
		channel->attr.subbuf_size /= 2;

	snprintf(elsewhere, sizeof(elsewhere), "%s/buffers", plan->home);
	return fits_shm || succeeded(lttng_set_session_shm_path(plan->session, elsewhere),
				     "move LTTng's buffers out of /dev/shm");
}

static bool enable_channel(struct lttng_handle *handle, struct lttng_channel *channel)
{
	strcpy(channel->name, RECORDER_CHANNEL);
	channel->attr.overwrite = 0;
	channel->attr.switch_timer_interval = FLUSH_MICROSECONDS;
	/* The recorder has its own way to end a wait. */
	lttng_channel_set_blocking_timeout(channel, -1);
	lttng_channel_set_monitor_timer_interval(channel, 0);
	return size_buffers(channel) &&
	       succeeded(lttng_enable_channel(handle, channel), "make an LTTng channel");
}

/* Events cannot be read without their metadata, which is otherwise stored only at the end. */
static bool flush_metadata_often(struct lttng_handle *handle, struct lttng_channel *channel)
{
	strcpy(channel->name, "metadata");
	channel->attr.num_subbuf = 2;
	channel->attr.subbuf_size = sysconf(_SC_PAGESIZE);
	channel->attr.switch_timer_interval = METADATA_MICROSECONDS;
	lttng_channel_set_blocking_timeout(channel, 0);
	return succeeded(lttng_enable_channel(handle, channel), "make an LTTng channel");
}

static bool enable_events(void)
{
	struct lttng_domain domain = { LTTNG_DOMAIN_UST, LTTNG_BUFFER_PER_UID };
	struct lttng_handle *handle = lttng_create_handle(plan->session, &domain);
	struct lttng_channel *channel = lttng_channel_create(&domain);
	struct lttng_event event = {
		.type = LTTNG_EVENT_TRACEPOINT,
		.name = PROVIDER_NAME ":*",
		.loglevel_type = LTTNG_EVENT_LOGLEVEL_ALL,
		.loglevel = -1,
	};
	bool enabled = handle && channel && enable_channel(handle, channel) &&
		       flush_metadata_often(handle, channel) &&
		       succeeded(lttng_enable_event(handle, &event, RECORDER_CHANNEL),
				 "enable the events");

	if (!handle || !channel)
		trouble("out of memory");
	lttng_channel_destroy(channel);
	lttng_destroy_handle(handle);
	return enabled;
}

bool control_create(const struct control_plan *given)
{
	/* The daemon shares our directory, but may have no right to the path that leads there. */
	struct lttng_session_descriptor *descriptor =
		given->url ?
			lttng_session_descriptor_network_create(given->session, given->url, NULL) :
			lttng_session_descriptor_local_create(given->session, "/proc/self/cwd");

	plan = given;
	/* Or a system daemon that started just now would get our session. */
	lttng_set_tracing_group("");
	if (!descriptor)
		return trouble("'%s' is not the URL of an lttng-relayd, such as net://HOST or "
			       "net://HOST:CONTROL_PORT:DATA_PORT",
			       plan->url);

	enum lttng_error_code code = lttng_create_session_ext(descriptor);

	lttng_session_descriptor_destroy(descriptor);
	return succeeded(code == LTTNG_OK ? 0 : -(int)code, "make an LTTng session") &&
	       enable_events();
}

/* Stops the session, and waits until all that it holds is stored. */
static bool flush(void)
{
	int pending = lttng_stop_tracing_no_wait(plan->session);

	/* liblttng-ctl's own wait naps for 200 ms at a time. */
	for (useconds_t nap = 1000;
	     pending >= 0 && (pending = lttng_data_pending(plan->session)) > 0;
	     nap += nap < 50000 ? nap / 2 : 0) {
		if (daemon_complained())
			return false;
		usleep(nap);
	}
	return succeeded(pending, "store the trace") && !daemon_complained();
}

bool control_start(void)
{
	/*
	 * A stop shows that the trace can be written before the program starts, and leaves one that
	 * can be opened whatever happens next.
	 */
	daemon_deadline(SETUP_SECONDS);
	return succeeded(lttng_start_tracing(plan->session), "start the LTTng session") &&
	       flush() && succeeded(lttng_start_tracing(plan->session), "start the LTTng session");
}

bool control_finish(void)
{
	daemon_deadline(FINISH_SECONDS);
	return flush();
}
