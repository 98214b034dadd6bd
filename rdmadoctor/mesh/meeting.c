// SPDX-License-Identifier: MIT
#include "meeting.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* Longer than a QP's retries take, so this ends only what EFA would try for ever. */
#define ANSWER_TIME (8 * SECOND)
#define PINGS 8
#define LONGEST_STREAM (10 * MILLISECOND)
#define ALL_STREAMS SECOND
#define CONNECTING_STACK (256 << 10)

/* What one side has learnt of a link, which it passes to the other after each step. */
struct link_state_record {
	uint32_t qp; /* 0 if it has none */
	struct link_record result;
};

struct attempt {
	struct channel channel;
	const struct port_address *peer;
	struct link_state_record *own;
	const struct link_state_record *theirs;
	unsigned int size; /* of the packet that is on its way, or 0 */
	pthread_t thread;
	bool has_thread;
};

/* The links are in the same order on both sides: by the measuring rank's NIC first. */
struct meeting {
	struct group *group;
	uint32_t partner;
	uint32_t round;
	struct attempt *attempts;
	struct link_state_record *own;
	struct link_state_record *theirs;
	size_t count;
};

#define for_each_attempt(each, meeting)                  \
	for (struct attempt *each = (meeting)->attempts; \
	     each < (meeting)->attempts + (meeting)->count; each++)

static uint64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

bool await_host(struct group *group, uint32_t rank, struct host_record *record)
{
	struct buf value = { 0 };
	bool is_whole = await(group, rank, "host", &value) && value.length == sizeof(*record);

	if (is_whole)
		memcpy(record, value.data, sizeof(*record));
	buf_free(&value);
	if (!is_whole || record->nic_count > MOST_NICS || record->problem_count > MOST_PROBLEMS)
		return false;
	TERMINATE(record->name);
	for (size_t i = 0; i < MOST_NICS; i++)
		TERMINATE(record->nics[i].label);
	for (size_t i = 0; i < MOST_PROBLEMS; i++) {
		TERMINATE(record->problems[i].rule);
		TERMINATE(record->problems[i].message);
		TERMINATE(record->problems[i].fix);
	}
	return true;
}

enum step {
	STEP_CREATED,
	STEP_CONNECTED,
	STEP_PROBED,
	STEP_PROBED_BACK,
	STEP_MEASURED,
	STEP_COUNT
};

static const char *topic_of(uint32_t round, enum step step)
{
	return phrase("%u.%d", round, step);
}

/* A partner that was only stalled must not wait for steps that this rank will never take. */
static void call_off(struct group *group, uint32_t round)
{
	for (enum step step = 0; step < STEP_COUNT; step++)
		publish(group, topic_of(round, step), "", 0);
}

/* Tells the partner what this side knows, and waits to hear the same. */
static bool exchange(struct meeting *meeting, enum step step)
{
	const char *topic = topic_of(meeting->round, step);
	size_t size = meeting->count * sizeof(*meeting->own);
	struct buf value = { 0 };

	publish(meeting->group, topic, meeting->own, size);

	bool answered =
		await(meeting->group, meeting->partner, topic, &value) && value.length == size;

	if (answered)
		memcpy(meeting->theirs, value.data, size);
	else
		call_off(meeting->group, meeting->round);
	buf_free(&value);
	return answered;
}

/* A link is good until a step shows otherwise. */
static bool both_good(const struct attempt *attempt)
{
	return attempt->own->result.outcome == OUTCOME_GOOD &&
	       attempt->theirs->result.outcome == OUTCOME_GOOD;
}

static void create_qp(struct attempt *attempt, struct endpoint *endpoint,
		      const struct nic_record *peer)
{
	if (endpoint->use.port->fabric != peer->fabric)
		return;

	struct failure failure = open_channel(&attempt->channel, endpoint);

	attempt->peer = &peer->address;
	attempt->own->qp = failure.error ? 0 : attempt->channel.qp->qp_num;
	attempt->own->result =
		(struct link_record){ failure.error ? OUTCOME_NO_QP : OUTCOME_GOOD, failure.error };
}

static void *connect_qp(void *argument)
{
	struct attempt *attempt = argument;
	const struct endpoint *endpoint = attempt->channel.endpoint;
	int error = ENETUNREACH;

	/* A LID means nothing in another InfiniBand subnet, so nothing is sent there. */
	if (endpoint->use.port->fabric != FABRIC_INFINIBAND ||
	    !memcmp(&endpoint->address.gid, &attempt->peer->gid, sizeof(uint64_t)))
		error = connect_channel(&attempt->channel, attempt->peer, attempt->theirs->qp)
				.error;
	if (error)
		attempt->own->result = (struct link_record){ OUTCOME_NO_ROUTE, error };
	return NULL;
}

/* On RoCE each address that does not resolve takes a second, so all are tried at once. */
static void connect_qps(struct meeting *meeting)
{
	pthread_attr_t small_stack;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, CONNECTING_STACK);
	for_each_attempt(attempt, meeting) {
		if (!both_good(attempt))
			continue;
		attempt->has_thread =
			attempt->channel.endpoint->use.port->fabric == FABRIC_ROCE &&
			pthread_create(&attempt->thread, &small_stack, connect_qp, attempt) == 0;
		if (!attempt->has_thread)
			connect_qp(attempt);
		keep_alive(meeting->group);
	}
	for_each_attempt(attempt, meeting) {
		if (attempt->has_thread)
			pthread_join(attempt->thread, NULL);
		keep_alive(meeting->group);
	}
	pthread_attr_destroy(&small_stack);
}

static void send_packet(struct attempt *attempt, unsigned int size)
{
	attempt->size =
		size < channel_mtu(&attempt->channel) ? size : channel_mtu(&attempt->channel);
	start_transfer(&attempt->channel, attempt->size);
}

static void follow_packet(struct attempt *attempt, bool is_late)
{
	struct link_record *result = &attempt->own->result;

	if (poll_channel(&attempt->channel)) {
		result->passed = attempt->size;
		attempt->size = 0;
		if (result->passed < channel_mtu(&attempt->channel))
			send_packet(attempt, result->passed < 256 ? 256 : 2 * result->passed);
	} else if (attempt->channel.status || is_late) {
		result->outcome = result->passed ? OUTCOME_BLACK_HOLE : OUTCOME_NO_ANSWER;
		attempt->size = 0;
	}
}

/* Sends ever larger packets on all links at once, so that failures cost one timeout. */
static void probe_sizes(struct meeting *meeting)
{
	uint64_t deadline = now() + ANSWER_TIME;

	for_each_attempt(attempt, meeting) {
		if (both_good(attempt))
			send_packet(attempt, 8);
	}
	for (bool is_busy = true; is_busy; usleep(200)) {
		bool is_late = now() > deadline;

		is_busy = false;
		for_each_attempt(attempt, meeting) {
			if (attempt->size)
				follow_packet(attempt, is_late);
			is_busy |= attempt->size != 0;
		}
		keep_alive(meeting->group);
	}
}

/* The fastest of a few, since anything else that the host does can only add time. */
static bool measure_round_trip(struct channel *channel, struct link_record *result)
{
	uint64_t fastest = UINT32_MAX;

	for (int i = 0; i < PINGS; i++) {
		uint64_t start = now();

		if (start_transfer(channel, 8).error ||
		    !finish_transfers(channel, start + ANSWER_TIME))
			return false;

		uint64_t time = now() - start;

		fastest = time < fastest ? time : fastest;
	}
	result->round_trip_ns = fastest;
	return true;
}

static bool measure_rate(struct channel *channel, struct link_record *result, uint64_t duration)
{
	/* The probes and the pings have used some of an SRD peer's receives. */
	uint64_t most = channel->receive_cq ? SRD_RECEIVES - 4 * PINGS : UINT64_MAX;
	uint64_t start = now(), sent = 0;

	while (sent < most && !channel->status &&
	       (sent < CHANNEL_DEPTH || now() - start < duration)) {
		if (channel->outstanding < CHANNEL_DEPTH)
			sent += !start_transfer(channel, largest_transfer(channel)).error;
		else
			poll_channel(channel);
	}
	if (!finish_transfers(channel, now() + ANSWER_TIME))
		return false;
	result->mbps = sent * largest_transfer(channel) * 8 * MICROSECOND / (now() - start) ?: 1;
	return true;
}

/* One link at a time, since links that share a NIC would share its rate. */
static void measure(struct meeting *meeting)
{
	uint64_t duration = ALL_STREAMS / (meeting->count ?: 1);

	for_each_attempt(attempt, meeting) {
		struct link_record *result = &attempt->own->result;

		if (both_good(attempt) &&
		    !(measure_round_trip(&attempt->channel, result) &&
		      measure_rate(&attempt->channel, result,
				   duration < LONGEST_STREAM ? duration : LONGEST_STREAM)))
			result->outcome = OUTCOME_BROKE;
		keep_alive(meeting->group);
	}
}

static struct link_record worse_of(struct link_record own, struct link_record theirs)
{
	return theirs.outcome < own.outcome ? theirs : own;
}

static bool take_steps(struct meeting *meeting, bool measures)
{
	if (!exchange(meeting, STEP_CREATED))
		return false;
	connect_qps(meeting);
	if (!exchange(meeting, STEP_CONNECTED))
		return false;
	/* The sides take turns, since a QP that fails would cut its peer's probes short. */
	if (measures)
		probe_sizes(meeting);
	if (!exchange(meeting, STEP_PROBED))
		return false;
	if (!measures)
		probe_sizes(meeting);
	if (!exchange(meeting, STEP_PROBED_BACK))
		return false;
	if (measures)
		measure(meeting);
	/* Until this, the other side's QPs must stay to answer. */
	return exchange(meeting, STEP_MEASURED);
}

void meet(struct group *group, struct local_host *own, uint32_t partner, uint32_t round,
	  struct buf *results)
{
	struct host_record peer;

	if (!await_host(group, partner, &peer) || !peer.nic_count || !own->record.nic_count) {
		call_off(group, round);
		return;
	}

	/* The direction changes from round to round, so that each NIC is timed both ways. */
	bool measures = (group->rank < partner) == (round % 2 == 0);
	size_t inner = measures ? peer.nic_count : own->record.nic_count;
	struct meeting meeting = { group, partner, round,
				   .count = peer.nic_count * own->record.nic_count };

	meeting.attempts = allocate_array(meeting.count, sizeof(*meeting.attempts));
	meeting.own = allocate_array(2 * meeting.count, sizeof(*meeting.own));
	meeting.theirs = meeting.own + meeting.count;
	for (size_t i = 0; i < meeting.count; i++) {
		meeting.attempts[i].own = &meeting.own[i];
		meeting.attempts[i].theirs = &meeting.theirs[i];
		create_qp(&meeting.attempts[i], &own->endpoints[measures ? i / inner : i % inner],
			  &peer.nics[measures ? i % inner : i / inner]);
		keep_alive(group);
	}

	bool is_recorded = take_steps(&meeting, measures) && measures;

	if (is_recorded)
		buf_bytes(results, &(struct meeting_record){ { group->rank, partner } },
			  sizeof(struct meeting_record));
	for_each_attempt(attempt, &meeting) {
		struct link_record result = worse_of(attempt->own->result, attempt->theirs->result);

		if (is_recorded)
			buf_bytes(results, &result, sizeof(result));
		close_channel(&attempt->channel);
		keep_alive(group);
	}
	free(meeting.attempts);
	free(meeting.own);
}
