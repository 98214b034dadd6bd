// SPDX-License-Identifier: MIT
/*
 * Hosts, NICs and rails: what failures share, which counters moved, and which NICs carry the load.
 */
#include <stdlib.h>

#include "parts.h"
#include "values.h"

#define MOST_COUNTERS 4096
#define MOST_FAILURES 65536
#define MOST_DEVICES 65536
#define LEAST_RAIL_BYTES (16 << 20)
#define LEAST_TCP_BYTES (1 << 20)

/* A request that got no answer, between two NICs. */
struct path_failure {
	const struct device_load *ends[2]; /* the sender's, and the peer's or NULL */
	const struct member *peer;
	uint64_t time;
};

struct device_load *device_load(struct jobs *jobs, const struct context *context)
{
	if (!context)
		return NULL;

	const char *host = context->object.process->host;
	uint64_t key = (uintptr_t)host;

	for (const char *c = context->name; *c; c++)
		key = hash_mix(key + 1, *c);

	struct device_load *device = map_get(&jobs->devices, key);

	if (!device && jobs->devices.count == MOST_DEVICES)
		return NULL;
	if (!device) {
		device = allocate(sizeof(*device));
		device->host = host;
		memcpy(device->name, context->name, sizeof(device->name));
		map_put(&jobs->devices, key, device);
	}
	for (size_t i = 0; i < context->port_count; i++) {
		if (context->ports[i].attributes.state == IBV_PORT_ACTIVE) {
			device->active = true;
			device->link_layer = context->ports[i].attributes.link_layer;
		}
	}
	return device;
}

/* Each rank of a host reports the same counter, so the largest change stands for all. */
void take_counter(struct jobs *jobs, const struct step *step)
{
	const port_counter_event *event = (const void *)step->record;
	struct moved_counter moved = { step->host, .port = event->port_num, .change = event->change,
				       .interval = event->interval_ns };
	struct moved_counter *known = jobs->counters;

	memcpy(moved.device, event->device, sizeof(event->device));
	memcpy(moved.name, event->name, sizeof(event->name));
	memcpy(moved.kind, event->kind, sizeof(event->kind));
	while (known < jobs->counters + jobs->counter_count &&
	       (known->host != moved.host || known->port != moved.port ||
		strcmp(known->device, moved.device) != 0 || strcmp(known->name, moved.name) != 0))
		known++;
	if (known < jobs->counters + jobs->counter_count)
		*known = moved.change > known->change ? moved : *known;
	else if (jobs->counter_count < MOST_COUNTERS)
		*APPEND(jobs->counters, jobs->counter_count) = moved;
}

void take_failure(struct jobs *jobs, const struct step *step)
{
	int status = ((const completion_event *)step->record)->status;
	const struct qp *qp = step->qp;

	if ((status != IBV_WC_RETRY_EXC_ERR && status != IBV_WC_RESP_TIMEOUT_ERR) ||
	    jobs->failure_count == MOST_FAILURES)
		return;

	const struct qp *target =
		step->request ? request_target(qp, step->request) : qp_target(step->model, qp);
	struct path_failure failure = { { device_load(jobs, object_context(&qp->object)) },
					.time = step->record->time };

	if (target) {
		failure.ends[1] = device_load(jobs, object_context(&target->object));
		failure.peer = member_of(target->object.process);
	}
	/* A QP that was destroyed does not answer, whatever the network does. */
	if (failure.ends[0] && (!target || is_alive(&target->object)))
		*APPEND(jobs->failures, jobs->failure_count) = failure;
}

enum part {
	PART_NIC,
	PART_HOST,
	PART_RAIL,
};

static bool is_on(const struct device_load *device, const struct device_load *suspect,
		  enum part part)
{
	return device && (part == PART_RAIL || device->host == suspect->host) &&
	       (part == PART_HOST || !strcmp(device->name, suspect->name));
}

/* All failures touch it, they differ otherwise, and the job has used something else without one. */
static bool is_shared(const struct jobs *jobs, const struct device_load *suspect, enum part part)
{
	const struct device_load *other = NULL;
	bool varied = false;
	bool spared = false;

	for (size_t i = 0; i < jobs->failure_count; i++) {
		const struct device_load *const *ends = jobs->failures[i].ends;
		const struct device_load *far =
			is_on(ends[0], suspect, part) && part != PART_RAIL ? ends[1] : ends[0];

		if (!is_on(ends[0], suspect, part) && !is_on(ends[1], suspect, part))
			return false;
		other = other ?: far;
		varied |= far && (part == PART_NIC ? far != other : far->host != other->host);
	}
	map_for_each(struct device_load, device, &jobs->devices)
		spared |= device->bytes && !is_on(device, suspect, part);
	return varied && spared;
}

static void report_shared(struct jobs *jobs, const struct device_load *suspect, enum part part)
{
	struct finding finding =
		finding_of_rule(RULE_SHARED_FAILURE, jobs->model->now, suspect->host, 0);
	const char *host = the_text(suspect->host, SIZE_MAX);
	const char *name = the_text(suspect->name, SIZE_MAX);

	finding_set(&finding.message, "all %zu requests that got no answer %s", jobs->failure_count,
		    part == PART_NIC ? phrase("were to or from one NIC, %s of %s", name, host) :
		    part == PART_HOST ?
				       phrase("were to or from one host, %s", host) :
				       phrase("were on one rail, that of the NICs named %s", name));
	finding_set(&finding.fix, "check %s",
		    part == PART_NIC  ? "that NIC's link, cable and switch port" :
		    part == PART_HOST ? "that host: whether it is up, its dmesg, and its links" :
					"that rail's switches and routes");
	add_counters(&finding, jobs, part == PART_RAIL ? NULL : suspect->host);
	report_finding(jobs, &finding);
}

/* A peer that died before a request failed, or just after, explains it. */
static void drop_explained_failures(struct jobs *jobs)
{
	size_t kept = 0;

	for (size_t i = 0; i < jobs->failure_count; i++) {
		const struct path_failure *failure = &jobs->failures[i];
		const struct member_state *peer = failure->peer ? &failure->peer->state : NULL;

		if (!peer || !peer->ending || peer->failure || peer->time > failure->time + SECOND)
			jobs->failures[kept++] = *failure;
	}
	jobs->failure_count = kept;
}

void judge_shared_failures(struct jobs *jobs)
{
	drop_explained_failures(jobs);
	for (enum part part = PART_NIC; part <= PART_RAIL && jobs->failure_count > 1; part++) {
		for (int end = 0; end < 2; end++) {
			const struct device_load *suspect = jobs->failures->ends[end];

			if (suspect && is_shared(jobs, suspect, part))
				return report_shared(jobs, suspect, part);
		}
	}
}

static int by_host_and_name(const void *left, const void *right)
{
	const struct device_load *a = *(struct device_load *const *)left;
	const struct device_load *b = *(struct device_load *const *)right;

	return strcmp(a->host, b->host) ?: strcmp(a->name, b->name);
}

/* `devices` are those of one host. */
static void judge_host_rails(struct jobs *jobs, struct device_load **devices, size_t count)
{
	const struct device_load *busiest = devices[0];
	struct buf *idle = phrase_buffer();
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		total += devices[i]->bytes;
		busiest = devices[i]->bytes > busiest->bytes ? devices[i] : busiest;
	}
	for (size_t i = 0; i < count && idle->length < 60; i++) {
		if (devices[i]->active && devices[i]->link_layer == busiest->link_layer &&
		    devices[i]->bytes < total / 100 && !devices[i]->unseen)
			buf_printf(idle, "%s%s", idle->length ? ", " : "",
				   the_text(devices[i]->name, SIZE_MAX));
	}
	if (total < LEAST_RAIL_BYTES || busiest->bytes < total / 10 * 9 || !idle->length)
		return;

	struct finding finding =
		finding_of_rule(RULE_SLOW_RAIL, jobs->model->now, busiest->host, 0);
	uint64_t time = busiest->last_use - busiest->first_use;

	finding_set(&finding.message,
		    "%s carries %" PRIu64 "%% of what its host sends, while NICs beside it idle",
		    the_text(busiest->name, SIZE_MAX), busiest->bytes / (total / 100));
	finding_set(&finding.where, "on %s", the_text(busiest->host, SIZE_MAX));
	ADD_DETAIL(&finding, "load", "%s in %s, which is %s/s", the_size(busiest->bytes),
		   the_duration(time), the_size(per_second(busiest->bytes, time)));
	ADD_DETAIL(&finding, "idle", "%s: opened, and with an active port", buf_text(idle));
	report_finding(jobs, &finding);
}

void judge_rails(struct jobs *jobs)
{
	struct device_load **devices = allocate_array(jobs->devices.count + 1, sizeof(*devices));
	size_t count = 0;

	map_for_each(struct device_load, device, &jobs->devices)
		devices[count++] = device;
	qsort(devices, count, sizeof(*devices), by_host_and_name);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && devices[end]->host == devices[first]->host)
			end++;
		judge_host_rails(jobs, devices + first, end - first);
	}
	free(devices);
}

/* The tcp_traffic fact comes only from hosts that have an active RDMA port. */
void judge_tcp(struct jobs *jobs, const struct job *job)
{
	struct member *busiest = NULL;
	uint64_t by_tcp = 0;
	uint64_t by_rdma = 0;

	list_for_each(struct member, member, &job->members, link) {
		/* DEVX's QPs are not in netlink, so an untraced process may use RDMA unnoticed. */
		if (member->unseen || member->lossy || member->untraced || member->wrapped)
			return;
		by_tcp += member->tcp.sent;
		by_rdma += member->bytes + member->received_bytes;
		if (!busiest || member->tcp.sent > busiest->tcp.sent)
			busiest = member;
	}
	if (by_tcp < LEAST_TCP_BYTES || by_rdma > by_tcp / 100)
		return;

	struct finding finding =
		finding_of_rule(RULE_RDMA_UNUSED, jobs->model->now, busiest->host, busiest->pid);

	finding_set(
		&finding.message,
		"the job has an RDMA adapter, but sent %s to other hosts over TCP, and %s over RDMA",
		the_size(by_tcp), by_rdma ? the_size(by_rdma) : "nothing");
	ADD_DETAIL(&finding, "most", "%s on %s sent %s over %s, above all to %s",
		   the_member(busiest), the_text(busiest->host, SIZE_MAX),
		   the_size(busiest->tcp.sent), counted(busiest->tcp.connections, "connection"),
		   the_address(&busiest->tcp.peer));
	report_finding(jobs, &finding);
}
