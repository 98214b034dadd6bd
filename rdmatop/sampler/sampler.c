// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "rdmares/table.h"
#include "sources.h"
#include "steps.h"
#include "text/message.h"

struct sampler {
	struct filter filter;
	uint64_t interval_ns;
	uint64_t due_ns;
	uint64_t serial;
	struct sources *sources;
	struct snapshot *last;
};

static double seconds(uint64_t ns)
{
	return (double)ns / SECOND;
}

static void sleep_until(uint64_t ns)
{
	struct timespec until = { (time_t)(ns / SECOND), (long)(ns % SECOND) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		continue;
}

bool filter_has_device(const struct filter *filter, const struct rdmares_device *device)
{
	return !filter->device || strcmp(filter->device, device->name) == 0;
}

struct sampler *sampler_new(const struct filter *filter, uint64_t interval_ns, bool may_probe)
{
	struct sampler *sampler = allocate(sizeof(*sampler));

	sampler->filter = *filter;
	sampler->interval_ns = interval_ns;
	sampler->sources = sources_open(may_probe);
	return sampler;
}

void sampler_free(struct sampler *sampler)
{
	sources_close(sampler->sources);
	snapshot_release(sampler->last);
	free(sampler);
}

struct rdmares_object *add_unlisted(struct rdmares *res, enum rdmares_kind kind, uint32_t device,
				    uint32_t id, pid_t pid)
{
	struct rdmares_object *object = rdmares_table_add(&res->tables[kind]);

	if (!object)
		exit_with_message(EXIT_FAILURE, "out of memory");
	*object = (struct rdmares_object){ device,
					   id,
					   .pdn = RDMARES_NONE,
					   .ctxn = RDMARES_NONE,
					   .owner.pid = pid,
					   .is_unlisted = true };
	return object;
}

int sampler_read_devices(struct rdmares *res)
{
	int err = rdmares_read_devices(res);

	return err && read_devices_from_sysfs(res) ? 0 : err;
}

static int read_objects(struct snapshot *now, const struct snapshot *before, const char *device)
{
	int err = rdmares_read_some(&now->res, before ? &before->res : NULL, device,
				    RDMARES_ALL_KINDS);

	if (!err || (before && !before->lacks_netlink) || !read_devices_from_sysfs(&now->res))
		return err;
	now->lacks_netlink = true;
	find_contexts_in_proc(&now->res);
	return 0;
}

static int take(struct sampler *sampler, struct snapshot *now)
{
	const struct snapshot *before = sampler->last;

	now->epoch_ns = clock_ns(CLOCK_REALTIME);
	now->monotonic_ns = clock_ns(CLOCK_MONOTONIC);
	now->interval = before ? seconds(now->monotonic_ns - before->monotonic_ns) : NAN;
	gethostname(now->host, sizeof(now->host) - 1);

	int err = read_objects(now, before, sampler->filter.device);

	if (err)
		return err;
	sources_add_qps(sampler->sources, now);
	sample_smc(now, &sampler->filter);
	sample_owners(now, before, &sampler->filter, &sampler->serial);
	sample_qps(now, before);
	sample_connections(now, before);

	now->counters_ns = clock_ns(CLOCK_MONOTONIC);
	now->counters_interval = before ? seconds(now->counters_ns - before->counters_ns) : NAN;
	sample_ports(now, before, &sampler->filter);
	sources_collect(sampler->sources, now);
	find_hidden_qps(now, before);
	sample_traffic(now, before);
	return 0;
}

/* After a slow sample the kernel gets a rest: a dump holds locks that creating a QP needs. */
static void schedule(struct sampler *sampler, uint64_t started_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t rested_ns = now_ns + (now_ns - started_ns) / 2;

	sampler->due_ns = started_ns + sampler->interval_ns;
	if (sampler->due_ns < rested_ns)
		sampler->due_ns = rested_ns;
}

int sampler_next(struct sampler *sampler, struct snapshot **snapshot)
{
	struct snapshot *now = snapshot_new();

	sleep_until(sampler->due_ns);

	int err = take(sampler, now);

	schedule(sampler, now->monotonic_ns);
	if (err) {
		snapshot_release(now);
		return err;
	}
	snapshot_release(sampler->last);
	sampler->last = now;
	*snapshot = snapshot_hold(now);
	return 0;
}
