// SPDX-License-Identifier: MIT
#include "owners.h"

#include <stdio.h>
#include <stdlib.h>

#include "addresses.h"
#include "base/clock.h"
#include "base/memory.h"
#include "host/proc.h"
#include "lister.h"
#include "rdmares/constants.h"
#include "rdmares/storage.h"
#include "text/message.h"

#define CACHE_BITS 14
#define ADDRESS_INTERVAL_NS (5 * SECOND)
#define COST_SHARE 10
/* With more, the capture never waits for the lists, and asks for single QPs meanwhile. */
#define MOST_QPS_TO_WAIT_FOR 256
/* Time that may be spent at once on a burst of new connections. */
#define MOST_CREDIT_NS (200 * MILLISECOND)

/* One end of a packet, by whichever of its QP and its rdma_cm port is known. */
struct end {
	struct address address;
	uint32_t qp;
	uint32_t port; /* 0 if unknown */
};

struct question {
	struct end source;
	struct end destination;
};

struct answer {
	struct question question;
	uint64_t reading; /* which one it came from; 0 in an empty slot */
	struct ownership ownership;
};

struct owners {
	enum owners_effort effort;
	struct rdmares now;
	struct rdmares before; /* a QP may be gone by the time that its packets are read */
	struct local_addresses addresses;
	struct rdmares_storage storage;
	struct lister lister;
	bool is_stale; /* a packet has come that the lists may not know */
	uint64_t readings;
	uint64_t started_at; /* this and the next are wall times, to compare with frames' */
	uint64_t read_at;
	uint64_t affordable_at; /* this and the rest are monotonic */
	uint64_t ticked_at;
	uint64_t addresses_at;
	struct answer cache[1 << CACHE_BITS];
};

static bool is_large(const struct owners *owners)
{
	return owners->now.tables[RDMARES_QP].count > MOST_QPS_TO_WAIT_FOR;
}

static void start_reading(struct owners *owners)
{
	owners->started_at = clock_ns(CLOCK_REALTIME);
	owners->is_stale = false;
	lister_start(&owners->lister, &owners->now);
}

static void finish_reading(struct owners *owners, bool waits)
{
	struct lister *lister = &owners->lister;

	if (!lister_finish(lister, waits))
		return;
	owners->ticked_at = clock_ns(CLOCK_MONOTONIC);
	owners->read_at = owners->started_at;
	if (owners->affordable_at < owners->ticked_at - lister->duration)
		owners->affordable_at = owners->ticked_at - lister->duration;
	owners->affordable_at += lister->duration * COST_SHARE;
	if (lister->error)
		return;
	if (lister->result.device_count != owners->now.device_count ||
	    owners->ticked_at - owners->addresses_at > ADDRESS_INTERVAL_NS) {
		local_addresses_read(&owners->addresses, &lister->result);
		owners->addresses_at = owners->ticked_at;
	}
	rdmares_free(&owners->before);
	owners->before = owners->now;
	owners->now = lister->result;
	free(owners->storage.users);
	owners->storage = lister->storage;
	owners->readings++;
}

/* Makes the lists newer than `time`: at once if they are short, and else when that is cheap. */
static void refresh(struct owners *owners, uint64_t time)
{
	if (is_large(owners)) {
		owners->is_stale = true;
		return;
	}
	finish_reading(owners, true);
	if (time < owners->read_at)
		return;
	start_reading(owners);
	finish_reading(owners, true);
}

void owners_tick(struct owners *owners)
{
	uint64_t interval = owners->effort == OWNERS_AT_ANY_COST ? 40 * MILLISECOND : SECOND;

	finish_reading(owners, false);

	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool is_due = is_large(owners) ? owners->is_stale : now - owners->ticked_at >= interval;

	if (is_due && !owners->lister.is_running && now >= owners->affordable_at)
		start_reading(owners);
}

static bool is_at(const union rdmares_address *socket, const struct end *end, bool or_anywhere)
{
	struct address anywhere = { 0 };
	struct address address;
	uint16_t port;

	if (!address_from_socket(&socket->any, &address, &port) || port != end->port)
		return false;
	if (address_is_ipv4(&address))
		anywhere = address_from_ipv4(&(uint32_t){ 0 });
	return address_equal(&address, &end->address) ||
	       (or_anywhere && address_equal(&address, &anywhere));
}

static const struct rdmares_owner *by_port(const struct rdmares *res, const struct end *own,
					   const struct end *peer)
{
	const struct rdmares_owner *listener = NULL;

	rdmares_for_each(object, res, RDMARES_CM_ID) {
		const struct rdmares_cm_id *id = &object->cm_id;

		if (id->state == RDMARES_CM_LISTEN && is_at(&id->source, own, true))
			listener = &object->owner;
		else if (is_at(&id->source, own, false) && is_at(&id->destination, peer, false))
			return &object->owner;
	}
	return listener;
}

static bool same_owner(const struct rdmares_owner *a, const struct rdmares_owner *b)
{
	return a->pid == b->pid && !strcmp(a->module, b->module);
}

/* The kernel tells a QP's peer by number alone, so two QPs may fit: then there is no answer. */
static const struct rdmares_owner *by_peer(const struct rdmares *res, uint32_t device,
					   uint32_t peer_qp)
{
	const struct rdmares_owner *found = NULL;

	rdmares_for_each(object, res, RDMARES_QP) {
		if (object->device != device || object->qp.rqpn != peer_qp)
			continue;
		if (found && !same_owner(found, &object->owner))
			return NULL;
		found = &object->owner;
	}
	return found;
}

static const struct rdmares_owner *by_qp(const struct rdmares *res, uint32_t device,
					 const struct end *own, const struct end *peer)
{
	if (own->qp == QP_UNKNOWN)
		return peer->qp != QP_UNKNOWN ? by_peer(res, device, peer->qp) : NULL;

	const struct rdmares_object *object = rdmares_find(res, RDMARES_QP, device, own->qp);

	return object ? &object->owner : NULL;
}

static const struct rdmares_owner *search(const struct owners *owners, const struct rdmares *res,
					  const struct end *own, const struct end *peer)
{
	const struct rdmares_owner *found = NULL;

	for (size_t i = 0; i < owners->addresses.count && !found; i++) {
		const struct local_address *local = &owners->addresses.all[i];

		if (!address_equal(&local->address, &own->address))
			continue;
		if (own->port)
			found = by_port(res, own, peer);
		else if (local->device != RDMARES_NONE)
			found = by_qp(res, local->device, own, peer);
	}
	return found;
}

static void read_process_name(struct owner *owner)
{
	size_t length = proc_read(owner->pid, "comm", owner->name, sizeof(owner->name));

	/* The kernel ends the name with a newline. */
	owner->name[length ? length - 1 : 0] = '\0';
}

/* If nobody has the end any more, its last packets are still the last owner's. */
static void update(const struct owners *owners, struct owner *owner, const struct end *own,
		   const struct end *peer)
{
	const struct rdmares_owner *found = search(owners, &owners->now, own, peer);

	if (!found)
		found = search(owners, &owners->before, own, peer);
	if (!found || (found->pid && found->pid == owner->pid))
		return;
	*owner = (struct owner){ .pid = found->pid };
	if (found->pid)
		read_process_name(owner);
	else
		snprintf(owner->name, sizeof(owner->name), "%s", found->module);
}

/* Whether a CM id's QP is that end's, by its own number or else by its peer's. */
static bool is_end(const struct rdmares *res, const struct rdmares_object *id,
		   const struct end *own, const struct end *peer)
{
	struct address address;
	uint16_t port;

	if (own->qp != QP_UNKNOWN)
		return id->cm_id.lqpn == own->qp;

	const struct rdmares_object *qp = rdmares_find(res, RDMARES_QP, id->device, id->cm_id.lqpn);

	/* On InfiniBand a packet's address is a LID or a GID, which a CM id does not have. */
	return qp && peer->qp != QP_UNKNOWN && qp->qp.rqpn == peer->qp &&
	       address_from_socket(&id->cm_id.destination.any, &address, &port) &&
	       (address_equal(&address, &peer->address) || !address_is_ipv4(&peer->address));
}

static const struct rdmares_object *find_cm_id(const struct owners *owners, const struct end *own,
					       const struct end *peer)
{
	for (size_t i = 0; i < owners->addresses.count; i++) {
		const struct local_address *local = &owners->addresses.all[i];
		const struct rdmares_object *found = NULL;
		size_t count = 0;

		if (!address_equal(&local->address, &own->address))
			continue;
		rdmares_for_each(id, &owners->now, RDMARES_CM_ID) {
			if (id->cm_id.state != RDMARES_CM_CONNECT)
				continue;
			if (own->port ? is_at(&id->cm_id.source, own, false) &&
						is_at(&id->cm_id.destination, peer, false) :
					id->device == local->device &&
						is_end(&owners->now, id, own, peer)) {
				found = id;
				count++;
			}
		}
		if (count == 1)
			return found;
	}
	return NULL;
}

/* What is known stays if the connection has gone. */
static void update_service(const struct owners *owners, struct ownership *ownership,
			   const struct end *own, const struct end *peer, bool is_source)
{
	const struct rdmares_object *id = find_cm_id(owners, own, peer);

	if (!id)
		return;

	uint16_t own_port = ntohs(id->cm_id.source.v4.sin_port);
	uint16_t peer_port = ntohs(id->cm_id.destination.v4.sin_port);

	ownership->source_port = is_source ? own_port : peer_port;
	ownership->destination_port = is_source ? peer_port : own_port;
	if (!*ownership->serves)
		rdmares_name_storage(&owners->storage, id->owner.module, &id->cm_id.destination,
				     ownership->serves);
}

/* Until the next reading, one QP is asked for by its number. */
static void ask_kernel(const struct owners *owners, struct owner *owner, const struct end *own)
{
	for (size_t i = 0; i < owners->addresses.count && own->qp != QP_UNKNOWN && !own->port;
	     i++) {
		const struct local_address *local = &owners->addresses.all[i];
		struct rdmares_object qp;

		if (local->device != RDMARES_NONE &&
		    address_equal(&local->address, &own->address) &&
		    !rdmares_read_qp(&qp, local->device, local->port, own->qp) && qp.owner.pid) {
			*owner = (struct owner){ .pid = qp.owner.pid };
			read_process_name(owner);
			return;
		}
	}
}

/* A CM message belongs to those whose connection it is about, not to the kernel's QP 1. */
static void ask_about_cm(struct question *question, const struct packet *packet,
			 const struct analysis *analysis)
{
	const struct cm *cm = &packet->mad.cm;
	const struct connection *connection = analysis->connection;

	question->source.qp = connection ? connection->ends[analysis->sender].qp : QP_UNKNOWN;
	question->destination.qp = connection ? connection->ends[!analysis->sender].qp : QP_UNKNOWN;
	if (packet->mad.attribute == CM_SIDR_REP && cm->qp)
		question->source.qp = cm->qp;
	if (!cm->has_addresses)
		return;
	question->source = (struct end){ cm->source, cm->qp, cm->source_port };
	question->destination = (struct end){ cm->destination, QP_UNKNOWN, cm->destination_port };
}

static struct question question_for(const struct packet *packet, const struct analysis *analysis)
{
	struct question question = {
		{ packet->source, analysis->source_qp },
		{ packet->destination, packet->bth.dest_qp },
	};

	if (packet->protocol == PROTOCOL_IWARP || packet->protocol == PROTOCOL_TCP) {
		question.source.port = packet->source_port;
		question.destination.port = packet->destination_port;
	} else if (packet->headers & HEADER_MAD) {
		ask_about_cm(&question, packet, analysis);
	} else if (!(packet->headers & HEADER_BTH)) {
		question.destination.qp = QP_UNKNOWN;
	}
	return question;
}

static struct answer *slot_for(struct owners *owners, const struct question *question)
{
	const struct end *source = &question->source;
	const struct end *destination = &question->destination;
	uint64_t numbers = (uint64_t)(source->qp ^ source->port << 8) << 32 |
			   (destination->qp ^ destination->port << 8);
	uint64_t hash =
		address_hash(&destination->address, address_hash(&source->address, numbers));

	return &owners->cache[hash >> (64 - CACHE_BITS)];
}

/* Whether the lists may be too old to know the packet's QPs, and are worth reading again. */
static bool needs_refresh(const struct owners *owners, const struct question *question,
			  uint64_t time)
{
	if (owners->effort == OWNERS_ONCE || time < owners->read_at)
		return false;
	if (!local_addresses_have(&owners->addresses, &question->source.address) &&
	    !local_addresses_have(&owners->addresses, &question->destination.address))
		return false;
	return owners->effort == OWNERS_AT_ANY_COST ||
	       clock_ns(CLOCK_MONOTONIC) + MOST_CREDIT_NS * COST_SHARE >= owners->affordable_at;
}

const struct ownership *owners_find(struct owners *owners, const struct packet *packet,
				    const struct analysis *analysis)
{
	struct question question = question_for(packet, analysis);
	struct answer *answer = slot_for(owners, &question);
	bool is_new = false;

	if (!answer->reading || memcmp(&answer->question, &question, sizeof(question)) != 0 ||
	    (analysis->marks & MARK_RESTART)) {
		*answer = (struct answer){ .question = question };
		is_new = needs_refresh(owners, &question, packet->frame->time);
		if (is_new)
			refresh(owners, packet->frame->time);
	}
	if (answer->reading != owners->readings) {
		answer->reading = owners->readings;
		update(owners, &answer->ownership.sender, &question.source, &question.destination);
		update(owners, &answer->ownership.receiver, &question.destination,
		       &question.source);
		update_service(owners, &answer->ownership, &question.source, &question.destination,
			       true);
		update_service(owners, &answer->ownership, &question.destination, &question.source,
			       false);
	}
	if (is_new && owners->is_stale) {
		ask_kernel(owners, &answer->ownership.sender, &question.source);
		ask_kernel(owners, &answer->ownership.receiver, &question.destination);
	}
	return &answer->ownership;
}

struct owners *owners_new(enum owners_effort effort)
{
	struct owners *owners = allocate(sizeof(*owners));

	owners->effort = effort;
	refresh(owners, 0);
	if (owners->readings)
		return owners;
	free(owners);
	return NULL;
}

void owners_free(struct owners *owners)
{
	if (!owners)
		return;
	finish_reading(owners, true);
	rdmares_free(&owners->now);
	rdmares_free(&owners->before);
	free(owners->addresses.all);
	free(owners->storage.users);
	free(owners);
}
