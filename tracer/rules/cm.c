// SPDX-License-Identifier: MIT
/* What rdma_cm's events report: cm-rejected and its kin. See rdma_get_cm_event(3). */
#include <rdma/rdma_cma.h>

#include "checks.h"
#include "names/cm_reject.h"
#include "text/escape.h"

#define REJECT_INVALID_SERVICE_ID 8
#define REJECT_CONSUMER_DEFINED 28

/* Datagram lookups end with these: enum ib_cm_sidr_status in Linux's include/rdma/ib_cm.h. */
#define LOOKUP_UNSUPPORTED 1
#define LOOKUP_REJECTED 2

/* The call that the event answers says more about the mistake than the loop that read it. */
static struct finding *about_id(struct rules *rules, enum rule rule, const struct step *step,
				const struct cm_id *id)
{
	struct step at = *step;
	struct record record = *step->record;

	if (id->connecting.time) {
		record.caller = id->connecting.place.caller;
		record.caller_up = id->connecting.place.up;
	}
	at.record = &record;
	return about_call(rules, rule, &at);
}

static void list_listeners(struct finding *finding, const struct step *step)
{
	unsigned int listed = 0;

	list_for_each(struct process, process, &step->model->running, link) {
		list_for_each(struct object, object, &process->alive, link) {
			const struct cm_id *id = (const struct cm_id *)object;

			if (object->kind == KIND_CM_ID && id->listening.time && listed++ < 4)
				add_detail(finding, "listener", "%s, port space %s, %s",
					   the_address(&id->source),
					   the_enum(port_space_constants, id->port_space),
					   the_caller(object, id->listening, step->process));
		}
	}
}

static void show_private_data(struct finding *finding, const rdma_get_cm_event_event *event)
{
	struct buf *data = phrase_buffer();
	size_t length = event->head.record.tail;

	/* The CM message pads private data with zeroes. */
	while (length && !event->private_data[length - 1])
		length--;
	buf_quoted(data, event->private_data, length);
	if (length)
		add_detail(finding, "data", "%s", buf_text(data));
}

static struct finding *rejected(struct rules *rules, const struct step *step,
				const struct cm_id *id, int reason)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	struct finding *finding = about_id(rules, RULE_CM_REJECTED, step, id);
	const char *peer = the_address(&id->destination);

	if (reason == REJECT_INVALID_SERVICE_ID) {
		set_message(finding, "nobody listens for RDMA connections at %s", peer);
		set_fix(finding,
			"start the server first, and check its address, port and port space; "
			"'rdma res show cm_id' on its host lists the listeners");
		if (is_new(finding))
			list_listeners(finding, step);
	} else if (reason == REJECT_CONSUMER_DEFINED) {
		set_message(finding, "the program at %s rejected the connection", peer);
		if (name_rejecter(rules, finding, id))
			set_fix(finding, "see why the server refuses at that place");
		else
			set_fix(finding,
				"it called rdma_reject(), destroyed the id, or ended; a trace of it shows which");
		life_of(finding)->probe.is_an_answer = true;
	} else {
		set_message(finding, "%s refused the connection: %s", peer,
			    reason < 0		      ? the_errno(-reason) :
			    cm_reject_meaning(reason) ?:
							"for an unknown reason");
	}
	show_private_data(finding, event);
	set_result(finding, "%s with status %d%s", the_enum(cm_event_constants, event->event_type),
		   event->status,
		   event->status == reason && name_of(cm_reject_names, reason) ?
			   phrase(" (%s)", name_of(cm_reject_names, reason)) :
			   "");
	return finding;
}

static struct finding *unreachable(struct rules *rules, const struct step *step,
				   const struct cm_id *id)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	struct finding *finding = about_id(rules, RULE_ADDR_UNREACHABLE, step, id);
	const char *peer = the_address(&id->destination);

	if (event->event_type == RDMA_CM_EVENT_UNREACHABLE) {
		set_message(finding, "%s did not answer the connection request", peer);
		add_detail(finding, "perhaps",
			   "its host has no RDMA device on that address; UDP port 4791 is "
			   "blocked; the server never called rdma_accept()");
	} else if (event->status == -ETIMEDOUT) {
		set_message(finding, "nothing answers for %s", peer);
	} else {
		set_message(finding, "no RDMA device leads to %s", peer);
	}
	set_result(finding, "%s with %s", the_enum(cm_event_constants, event->event_type),
		   event->status < 0 ? the_errno(-event->status) :
				       phrase("status %d", event->status));
	set_fix(finding,
		"check with ping and 'ip route get' that the address is reached through an "
		"interface that 'rdma link' lists");
	return finding;
}

static struct finding *other_failure(struct rules *rules, const struct step *step,
				     const struct cm_id *id)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	bool removed = event->event_type == RDMA_CM_EVENT_DEVICE_REMOVAL;
	struct finding *finding =
		about_id(rules, removed ? RULE_DEVICE_DOWN : RULE_CALL_FAILED, step, id);

	if (removed) {
		set_message(finding, "%s was removed", the_device(&id->object));
		return finding;
	}
	set_message(finding, "%s got %s with %s", the_object(&id->object),
		    the_enum(cm_event_constants, event->event_type),
		    event->status < 0 ? the_errno(-event->status) :
					phrase("status %d", event->status));
	set_fix(finding, "see rdma_get_cm_event(3), and trace the peer too");
	return finding;
}

struct finding *check_cm_event(struct rules *rules, const struct step *step)
{
	const rdma_get_cm_event_event *event = (const void *)step->record;
	const struct cm_id *id = process_object(step->process, KIND_CM_ID, event->cm_id);

	if (!id)
		return NULL;
	switch (event->event_type) {
	case RDMA_CM_EVENT_REJECTED:
		/* On iWARP the status is a negative errno, and no reject code. */
		return rejected(rules, step, id, event->status);
	case RDMA_CM_EVENT_UNREACHABLE:
		if (event->status == LOOKUP_UNSUPPORTED || event->status == LOOKUP_REJECTED)
			return rejected(rules, step, id,
					event->status == LOOKUP_REJECTED ?
						REJECT_CONSUMER_DEFINED :
						REJECT_INVALID_SERVICE_ID);
		return unreachable(rules, step, id);
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return unreachable(rules, step, id);
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		return explain_group(rules, step);
	case RDMA_CM_EVENT_MULTICAST_ERROR:
		return explain_group(rules, step) ?: other_failure(rules, step, id);
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return other_failure(rules, step, id);
	default:
		return NULL;
	}
}

/*
 * The message's room, less the header that rdma_cm puts into a request: IBA volume 1, 12.6 and
 * 12.11, and cma_connect_ib() in Linux's core/cma.c. 0 if the call takes no private data.
 */
static unsigned int private_data_room(const struct step *step, const struct cm_id *id)
{
	const bool is_lookup = id->port_space == RDMA_PS_UDP || id->port_space == RDMA_PS_IPOIB;
	const unsigned int header = id->destination.family == AF_IB ? 0 : 36;

	if (step->info->like == EVENT_rdma_reject)
		return is_lookup ? 136 : 148;
	if (step->record->event == EVENT_rdma_accept)
		return is_lookup ? 136 : 196;
	if (step->record->event == EVENT_rdma_connect)
		return (is_lookup ? 216 : 92) - header;
	return 0;
}

struct finding *explain_private_data(struct rules *rules, const struct step *step)
{
	const struct object *id = step->subject;

	if (!id || id->kind != KIND_CM_ID || call_error(step) != EINVAL || is_on_iwarp(id))
		return NULL;

	const unsigned int room = private_data_room(step, (const struct cm_id *)id);

	if (!room || step->record->tail <= room)
		return NULL;

	struct finding *finding = about_call(rules, RULE_OVER_DEVICE_LIMIT, step);

	life_of(finding)->never_a_probe = true;
	set_message(finding, "%s was given %u bytes of private data, and its message holds %u",
		    step->info->name, step->record->tail, room);
	set_fix(finding, "send %u bytes at most, and the rest once the connection is up", room);
	return finding;
}
