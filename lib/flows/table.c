// SPDX-License-Identifier: MIT
#include "table.h"

#include <stdlib.h>

#define CACHE_LINE 64

static struct key key_of(const struct address *source, const struct address *destination,
			 uint64_t id)
{
	return (struct key){ *source, *destination, id,
			     address_hash(destination, address_hash(source, id)) };
}

/* InfiniBand's packets all have LIDs, but only some have GIDs. */
struct key key_for(const struct packet *packet, enum key_kind kind, uint64_t value)
{
	if (!(packet->headers & HEADER_LRH))
		return key_of(&packet->source, &packet->destination, key_id(kind, value));

	struct address source = address_from_lid(packet->lrh.slid);
	struct address destination = address_from_lid(packet->lrh.dlid);

	return key_of(&source, &destination, key_id(kind, value));
}

struct key key_at(struct place place, uint64_t id)
{
	return key_of(&end_at(place)->address, &end_at(opposite(place))->address, id);
}

struct key key_reversed(const struct key *key, enum key_kind kind, uint64_t value)
{
	return key_of(&key->destination, &key->source, key_id(kind, value));
}

static struct bucket *bucket_of(struct flows *flows, const struct key *key)
{
	return &flows->buckets[(key->hash >> 32) % (uint64_t)TABLE_BUCKETS];
}

static uint64_t tag_of(const struct key *key)
{
	return 1ULL << (key->hash >> 58);
}

void table_prefetch(struct flows *flows, const struct key *key)
{
	__builtin_prefetch(bucket_of(flows, key));
}

static struct link *search(struct link *link, const struct key *key)
{
	for (; link; link = LIST_NEXT(link, bucket)) {
		const struct flow_end *ends = link->tracked->connection.ends;

		if (link->id == key->id && address_equal(&ends[link->side].address, &key->source) &&
		    address_equal(&ends[!link->side].address, &key->destination))
			break;
	}
	return link;
}

struct link *table_first(struct flows *flows, const struct key *key)
{
	struct bucket *bucket = bucket_of(flows, key);

	if (bucket->tags & tag_of(key))
		return search(LIST_FIRST(&bucket->links), key);
	/* A key that is missing is usually added next, which writes to the first link. */
	__builtin_prefetch(LIST_FIRST(&bucket->links));
	return NULL;
}

struct link *table_next(struct link *link, const struct key *key)
{
	return search(LIST_NEXT(link, bucket), key);
}

struct place table_find(struct flows *flows, const struct key *key)
{
	struct link *link = table_first(flows, key);

	return link ? (struct place){ link->tracked, link->side } : (struct place){ 0 };
}

static void prefetch_connection(const struct tracked *tracked)
{
	for (size_t offset = 0; offset < sizeof(*tracked); offset += CACHE_LINE)
		__builtin_prefetch((const char *)tracked + offset);
	__builtin_prefetch((const char *)(tracked + 1) - 1);
}

/* What removing a connection writes to, outside of itself. */
static void prefetch_neighbours(const struct tracked *tracked)
{
	for (unsigned int side = 0; side < 2; side++) {
		const struct link *link = &tracked->links[side][LINK_FOR_DATA];

		__builtin_prefetch(link->bucket.le_prev);
		__builtin_prefetch(link->bucket.le_next);
		__builtin_prefetch(tracked->senders[side].pending.ring);
	}
}

/* Idle connections have left the processor's caches, so the next two are fetched in advance. */
static void evict(struct flows *flows)
{
	struct tracked *idlest = TAILQ_FIRST(&flows->by_use);
	struct tracked *next = TAILQ_NEXT(idlest, by_use);

	prefetch_neighbours(next);
	prefetch_connection(TAILQ_NEXT(next, by_use));
	table_finish(flows, idlest);
	flows->evicted++;
}

struct place table_add(struct flows *flows, const struct key *key, const struct packet *packet)
{
	if (flows->count == FLOWS_MAX_CONNECTIONS)
		evict(flows);

	struct tracked *tracked = flows->spare ?: allocate(sizeof(*tracked));
	struct connection *connection = &tracked->connection;

	flows->spare = NULL;
	connection->ends[0].address = key->source;
	connection->ends[1].address = key->destination;
	connection->ends[0].qp = connection->ends[1].qp = QP_UNKNOWN;
	connection->protocol = packet->protocol;
	connection->service = opcode_service(packet->bth.opcode);
	connection->queue = QUEUE_UNKNOWN;
	connection->first_frame = packet->frame->number;
	connection->first_time = packet->frame->time;
	TAILQ_INSERT_TAIL(&flows->by_use, tracked, by_use);
	flows->count++;
	return (struct place){ tracked, 0 };
}

void table_unlink(struct place place, enum link_role role)
{
	struct link *link = &place.tracked->links[place.side][role];

	if (link->tracked)
		LIST_REMOVE(link, bucket);
	link->tracked = NULL;
}

void table_link(struct flows *flows, struct place place, enum link_role role, uint64_t id)
{
	struct link *link = &place.tracked->links[place.side][role];
	struct key key = key_at(place, id);
	struct bucket *bucket = bucket_of(flows, &key);

	table_unlink(place, role);
	link->tracked = place.tracked;
	link->id = id;
	link->side = place.side;
	bucket->tags = (LIST_EMPTY(&bucket->links) ? 0 : bucket->tags) | tag_of(&key);
	LIST_INSERT_HEAD(&bucket->links, link, bucket);
}

void table_touch(struct flows *flows, struct tracked *tracked, uint64_t time)
{
	if (time > tracked->connection.last_time)
		tracked->connection.last_time = time;
	if (!TAILQ_NEXT(tracked, by_use))
		return;
	TAILQ_REMOVE(&flows->by_use, tracked, by_use);
	TAILQ_INSERT_TAIL(&flows->by_use, tracked, by_use);
}

void table_remove(struct flows *flows, struct tracked *tracked)
{
	for (unsigned int side = 0; side < 2; side++) {
		struct sender *sender = &tracked->senders[side];

		for (enum link_role role = 0; role < LINK_ROLES; role++)
			table_unlink((struct place){ tracked, side }, role);
		sequence_free(&sender->requests, &flows->history);
		sequence_free(&sender->responses, &flows->history);
		pending_free(&sender->pending, &flows->history);
		free(sender->tcp);
	}
	free_storage(flows, tracked);
	free(tracked->connection.labels);
	TAILQ_REMOVE(&flows->by_use, tracked, by_use);
	flows->count--;
	free(flows->spare);
	explicit_bzero(tracked, sizeof(*tracked));
	flows->spare = tracked;
}

void table_finish(struct flows *flows, struct tracked *tracked)
{
	if (tracked->connection.protocol == PROTOCOL_IWARP)
		flush_tcp(flows, tracked);
	if (flows->client.finished && !tracked->tentative) {
		list_unanswered(flows, tracked);
		flows->client.finished(flows->client.context, &tracked->connection);
	}
	table_remove(flows, tracked);
}
