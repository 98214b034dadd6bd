// SPDX-License-Identifier: MIT
/* The slow-* notes about one process or QP: what each costs, as measured, and what to change. */
#include <stdlib.h>

#include "parts.h"
#include "symbols.h"

#define LEAST_TIMES 100
#define LEAST_LATE_RECEIVES 10
/* A send that was posted less before its receive may not have reached the peer yet. */
#define TIME_OF_FLIGHT (20 * MICROSECOND)
#define LEAST_LATE_TIME (5 * MILLISECOND)
#define SENDS_SEARCHED 64
#define REMEMBERED_BUFFERS 64
/* Reads of this much at once fill any link, however few they are. */
#define ENOUGH_IN_FLIGHT (1 << 20)

struct registrations {
	uint64_t buffers[REMEMBERED_BUFFERS]; /* a hash of each, by that hash */
	uint64_t count;
	uint64_t repeats; /* of a buffer that had been registered before */
	uint64_t amid_traffic;
	uint64_t deregistrations;
	uint64_t time;
	uint64_t first;
	uint64_t last;
	uint64_t length; /* these two are of the last that was of either kind */
	struct place place;
};

static struct registrations *registrations_of(const struct process *process)
{
	static const char key;

	return ATTACHED(struct registrations, process, &key);
}

void time_registration(const struct step *step)
{
	const ibv_reg_mr_event *event = (const void *)step->record;
	bool registers = step->info->like == EVENT_ibv_reg_mr;

	if ((!registers && step->info->like != EVENT_ibv_dereg_mr) || record_failed(step->record) ||
	    step->info->classes & (CLASS_ADOPTED | CLASS_FOREIGN) ||
	    step->record->replay & REPLAY_OUT_OF_TURN)
		return;

	struct registrations *all = registrations_of(step->process);

	all->time += event->head.duration;
	all->first = all->first ?: step->record->time - event->head.duration;
	all->deregistrations += !registers;
	if (registers) {
		uint64_t hash = hash_mix(hash_mix(hash_mix(event->pd, event->addr), event->length),
					 event->offset);
		uint64_t *slot = &all->buffers[hash % REMEMBERED_BUFFERS];
		bool repeat = *slot == hash;
		bool amid_traffic = all->deregistrations && step->process->last_traffic > all->last;

		*slot = hash;
		all->count++;
		all->repeats += repeat;
		all->amid_traffic += amid_traffic;
		all->last = step->record->time;
		if (repeat || amid_traffic) {
			all->length = event->length;
			all->place = place_of(step->record);
		}
	}
}

static struct finding note_about(const struct jobs *jobs, enum rule rule,
				 const struct process *process, const struct qp *qp,
				 const char *verb, struct place place)
{
	struct finding finding =
		finding_of_rule(rule, jobs->model->now, process->host, process->pid);

	finding.site = call_site_of(process, place);
	finding_set(&finding.where, "%s%s%s%s", the_process(process), qp ? "  " : "",
		    qp ? the_qp(qp) : "",
		    finding.site ? phrase("  %s by %s", verb, the_site(process, place)) : "");
	if (qp) {
		finding.has_qp = true;
		finding.qp_num = qp->number;
		strncpy(finding.device, object_device(&qp->object), sizeof(finding.device) - 1);
	}
	return finding;
}

/* A process gets each note once, for the first of its QPs that earns it. */
static bool is_first_note(const struct process *process, enum rule rule)
{
	bool *told = ATTACHED(bool, process, rule_info(rule));
	bool first = !*told;

	*told = true;
	return first;
}

static uint64_t percent_of(uint64_t part, uint64_t whole)
{
	return part < whole ? (uint64_t)(100.0 * (double)part / (double)whole) : 100;
}

static void judge_registrations(struct jobs *jobs, const struct process *process)
{
	const struct registrations *all = registrations_of(process);
	uint64_t span = time_between(all->first, process->last_call);
	bool repeats = all->repeats >= LEAST_TIMES;

	if ((!repeats && all->amid_traffic < LEAST_TIMES) || all->deregistrations < LEAST_TIMES ||
	    (all->time < span / 100 && all->count < 10 * LEAST_TIMES))
		return;

	struct finding finding =
		note_about(jobs, RULE_SLOW_REGISTRATION, process, NULL, "registered", all->place);

	finding_set(&finding.message, "memory was registered %" PRIu64 " times, %s", all->count,
		    repeats ? phrase("%" PRIu64
				     " of them for a buffer that had been registered before",
				     all->repeats) :
			      "request by request");
	ADD_DETAIL(&finding, "cost",
		   "%s in registering and deregistering, which is %" PRIu64 "%% of %s",
		   the_duration(all->time), percent_of(all->time, span), the_duration(span));
	ADD_DETAIL(&finding, "each", "%s on average; the last was of %s",
		   the_duration(all->time / all->count), the_size(all->length));
	report_finding(jobs, &finding);
}

/* When the message with this ordinal was posted, or 0. Its sender may have polled it already. */
static uint64_t message_posted(const struct qp *sender, uint64_t ordinal)
{
	const struct qp_use *use = use_of(sender);
	unsigned int searched = 0;

	if (use->done_message == ordinal)
		return use->done_message_posted;
	queue_for_each(request, &sender->send) {
		if (request->messages == ordinal && request_is(request, WR_TAKES_RECEIVE))
			return request->posted.time;
		if (request->messages > ordinal || ++searched == SENDS_SEARCHED)
			break;
	}
	return 0;
}

/* A receive that was posted after its message, into a queue that had run empty, was waited for. */
static void time_receive(const struct step *step, struct qp_use *use)
{
	const struct qp *qp = step->qp;
	uint64_t posted = step->request->posted.time;
	uint64_t previous = use->received_at;

	use->received_at = step->record->time;
	if (posted < previous || !qp->peer || !qp->counted || !qp_type_is(qp->type, QP_RELIABLE) ||
	    step->process->history_lost || qp->peer->object.process->history_lost)
		return;

	uint64_t sent = message_posted(qp->peer, qp->receives_done);
	uint64_t since = sent > previous ? sent : previous;

	if (!sent || sent + TIME_OF_FLIGHT > posted)
		return;
	use->late_receives++;
	use->late_time += step->record->time - since;
	use->late_place = step->request->posted.place;
}

/* Reads beyond max_rd_atomic wait in the send queue. */
static void time_read(const struct step *step, struct qp_use *use)
{
	const struct queue *queue = &step->qp->send;
	size_t limit = step->qp->attributes.max_rd_atomic;
	uint64_t posted = step->request->posted.time;

	use->reads++;
	use->read_bytes += step->request->length;
	if (limit && queue->outstanding >= limit &&
	    request_is(queue_at(queue, limit - 1), WR_FETCHES)) {
		use->limited_reads++;
		use->limited_time += time_between(posted > use->last_read ? posted : use->last_read,
						  step->record->time);
		if (queue->outstanding >= use->most_reads)
			use->most_reads = queue->outstanding + 1;
	}
	use->last_read = step->record->time;
}

void time_completion(const struct step *step)
{
	const struct request *request = step->request;
	struct qp_use *use = use_of(step->qp);

	if (!request->is_send) {
		time_receive(step, use);
	} else if (request_is(request, WR_FETCHES)) {
		time_read(step, use);
	} else if (request_is(request, WR_TAKES_RECEIVE)) {
		use->done_message = request->messages;
		use->done_message_posted = request->posted.time;
	}
}

static void judge_receiver(struct jobs *jobs, const struct qp *qp, const struct qp_use *use)
{
	const struct process *process = qp->object.process;

	if (use->late_receives < LEAST_LATE_RECEIVES ||
	    use->late_receives < qp->receives_done / 20 || use->late_time < LEAST_LATE_TIME ||
	    !is_first_note(process, RULE_SLOW_RECEIVER))
		return;

	struct finding finding =
		note_about(jobs, RULE_SLOW_RECEIVER, process, qp, "posted", use->late_place);

	finding_set(&finding.message, "%" PRIu64 " of %s had to wait for a receive",
		    use->late_receives, counted(qp->receives_done, "message"));
	ADD_DETAIL(&finding, "cost", "%s in all, and %s on average", the_duration(use->late_time),
		   the_duration(use->late_time / use->late_receives));
	if (qp->mask & IBV_QP_MIN_RNR_TIMER)
		ADD_DETAIL(&finding, "timer",
			   "after each RNR NAK the sender waits as min_rnr_timer %u says",
			   qp->attributes.min_rnr_timer);
	report_finding(jobs, &finding);
}

static void judge_mtu(struct jobs *jobs, const struct qp *qp, const struct qp_use *use)
{
	const struct port *port = qp_port(qp);
	unsigned int mtu = qp->mask & IBV_QP_PATH_MTU ? mtu_bytes(qp->attributes.path_mtu) : 0;
	unsigned int possible = port ? mtu_bytes(port->attributes.active_mtu) : 0;

	if (use->peer_mtu && use->peer_mtu < possible)
		possible = use->peer_mtu;
	if (!mtu || possible <= mtu || !qp_is_connected_type(qp))
		return;

	/* LRH, BTH and the CRCs; or Ethernet's framing and gap, IP, UDP, BTH and the ICRC. */
	uint64_t overhead = port->attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? 82 : 26;
	uint64_t packets = use->long_bytes / mtu;
	uint64_t fewest = use->long_bytes / possible > use->long_requests ?
				  use->long_bytes / possible :
				  use->long_requests;
	uint64_t extra = time_between(fewest, packets) * overhead;

	if (packets < fewest + LEAST_TIMES || extra < use->long_bytes / 25 ||
	    !is_first_note(qp->object.process, RULE_SLOW_MTU))
		return;

	struct finding finding =
		note_about(jobs, RULE_SLOW_MTU, qp->object.process, qp, "set", qp->addressed.place);

	finding_set(&finding.message, "the path MTU is %u, where %s %u", mtu,
		    use->peer_mtu ? "both ports allow" : "this port allows", possible);
	ADD_DETAIL(&finding, "cost",
		   "%s took %" PRIu64 " packets instead of %" PRIu64 ", and %" PRIu64
		   "%% more bytes on the wire",
		   the_size(use->long_bytes), packets, fewest,
		   percent_of(extra, use->long_bytes + fewest * overhead));
	finding_set(&finding.fix, "set path_mtu to IBV_MTU_%u at both ends%s", possible,
		    use->peer_mtu ? "" : ", if the peer's port allows that too");
	report_finding(jobs, &finding);
}

static void judge_read_depth(struct jobs *jobs, const struct qp *qp, const struct qp_use *use)
{
	const struct context *context = object_context(&qp->object);
	unsigned int limit = qp->attributes.max_rd_atomic;

	if (use->limited_reads < LEAST_TIMES || use->limited_reads < use->reads / 2 || !context ||
	    !(qp->mask & IBV_QP_MAX_QP_RD_ATOMIC) ||
	    limit >= (unsigned int)context->limits.max_qp_init_rd_atom ||
	    use->read_bytes / use->reads * limit >= ENOUGH_IN_FLIGHT ||
	    !is_first_note(qp->object.process, RULE_SLOW_READ_DEPTH))
		return;

	struct finding finding = note_about(jobs, RULE_SLOW_READ_DEPTH, qp->object.process, qp,
					    "set", qp->sending.place);
	uint64_t span = time_between(use->first_use, use->last_read);

	finding_set(&finding.message,
		    "max_rd_atomic is %u, but up to %zu reads were posted at once", limit,
		    use->most_reads);
	ADD_DETAIL(&finding, "cost",
		   "reads were queued behind that limit for %s, which is %" PRIu64 "%% of %s",
		   the_duration(use->limited_time), percent_of(use->limited_time, span),
		   the_duration(span));
	finding_set(
		&finding.fix,
		"raise max_rd_atomic, and the peer's max_dest_rd_atomic, towards the device's %d",
		context->limits.max_qp_init_rd_atom);
	report_finding(jobs, &finding);
}

void judge_qp_speed(struct jobs *jobs, const struct qp *qp)
{
	const struct qp_use *use = use_of(qp);

	judge_receiver(jobs, qp, use);
	judge_mtu(jobs, qp, use);
	judge_read_depth(jobs, qp, use);
}

void judge_speed(struct jobs *jobs, const struct process *process)
{
	judge_registrations(jobs, process);
	list_for_each(struct object, object, &process->alive, link) {
		if (object->kind == KIND_QP && object->origin)
			judge_qp_speed(jobs, (const struct qp *)object);
	}
}
