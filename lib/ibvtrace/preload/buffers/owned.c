// SPDX-License-Identifier: MIT
/*
 * The buffers that requests own, from the post to the completion. A change is published as a fact.
 * Where the adapter could have made it, the rules decide from what the peer has posted.
 */
#include <pthread.h>
#include <stdlib.h>

#include "../keep.h"
#include "../patch.h"
#include "buffers.h"
#include "checksum.h"

/* How many of a queue's latest requests are compared with a new one. */
#define MOST_COMPARED 256
/* A round of looks at posted receives ends after this many, or after this many bytes. */
#define LOOKS 8
#define LOOK_BYTES (256 * 1024)
/* A thread that finds its CQ empty takes a round at once, and then at longer and longer pauses. */
#define LONGEST_IDLE_PAUSE 65536

struct owned {
	uint64_t number; /* 0 once it is no longer followed */
	uint64_t wr_id;
	struct site site;
	struct pieces pieces;
	struct pieces source; /* of a read, if it seems to be in this process */
	struct checksum sum;  /* of `source` for a read */
	int32_t opcode;
	bool fetches;
	bool is_written; /* a change of a posted receive has been published */
};

/* The entries are a ring, oldest first. */
struct owned_queue {
	struct owned_queue *next;
	struct object *owner;
	uint32_t serial;
	enum queue_side side;
	struct owned *entries;
	size_t capacity;
	size_t first;
	size_t count;
	size_t next_look;
};

static struct {
	uint32_t epoch;
	pthread_mutex_t lock;
	struct owned_queue *buckets[1024];
	struct owned_queue *last_receiver; /* the queue that the last receive was posted to */
} owned;
static __thread uint32_t idle_polls __attribute__((tls_model("initial-exec")));

static struct saved_state lock_owned(void)
{
	if (load_acquire(owned.epoch) != tracer.epoch) {
		struct saved_state saved_state = tracer_lock();

		if (owned.epoch != tracer.epoch) {
			memset(&owned, 0, sizeof(owned));
			pthread_mutex_init(&owned.lock, NULL);
			store_release(owned.epoch, tracer.epoch);
		}
		tracer_unlock(saved_state);
	}

	struct saved_state saved_state = save_state();

	pthread_mutex_lock(&owned.lock);
	return saved_state;
}

static void unlock_owned(struct saved_state saved_state)
{
	pthread_mutex_unlock(&owned.lock);
	restore_state(saved_state);
}

static struct owned *entry_at(const struct owned_queue *queue, size_t index)
{
	return &queue->entries[(queue->first + index) % queue->capacity];
}

/* Drops what a completion, a reset or the end of the queue has taken out of the adapter's hands. */
static void drop_finished(struct owned_queue *queue)
{
	const struct live_state *live = queue->owner->live;
	const struct work_queue *counts = queue->side == QUEUE_SEND ? &live->send : &live->recv;

	if (!object_alive(queue->owner) || queue->owner->serial != queue->serial ||
	    load_relaxed(counts->untracked))
		queue->count = 0;
	while (queue->count && (entry_at(queue, 0)->number <= load_acquire(counts->retired))) {
		queue->first++;
		queue->count--;
	}
	while (queue->count &&
	       entry_at(queue, queue->count - 1)->number > load_acquire(counts->posted))
		queue->count--;
}

/* A struct object is reused and never freed, and so is what is kept for it here. */
static struct owned_queue *queue_of(struct object *owner, enum queue_side side)
{
	struct owned_queue **link =
		&owned.buckets[bucket_of((uintptr_t)owner) % COUNT(owned.buckets)];

	while (*link && ((*link)->owner != owner || (*link)->side != side))
		link = &(*link)->next;
	if (!*link && (*link = calloc(1, sizeof(**link))))
		**link = (struct owned_queue){ .owner = owner, .side = side };
	if (*link) {
		drop_finished(*link);
		(*link)->serial = owner->serial;
	}
	return *link;
}

static void append(struct owned_queue *queue, const struct owned *entry)
{
	if (queue->count == queue->capacity) {
		const size_t capacity = 2 * queue->capacity + 16;
		struct owned *entries = malloc(capacity * sizeof(*entries));

		if (!entries)
			return;
		for (size_t i = 0; i < queue->count; i++)
			entries[i] = *entry_at(queue, i);
		free(queue->entries);
		queue->entries = entries;
		queue->capacity = capacity;
		queue->first = 0;
	}
	*entry_at(queue, queue->count++) = *entry;
}

static void publish_change(const struct owned_queue *queue, const struct owned *entry,
			   struct range change, enum buffer_moment moment)
{
	buffer_changed_event event = {
		.head.present = queue->side == QUEUE_SEND ? HAS_OPCODE : 0,
		.qp = queue->owner->kind == KIND_QP ? queue->serial : 0,
		.srq = queue->owner->kind == KIND_SRQ ? queue->serial : 0,
		.queue = queue->side,
		.opcode = entry->opcode,
		.number = entry->number,
		.wr_id = entry->wr_id,
		.addr = entry->pieces.at[0].start,
		.length = pieces_length(&entry->pieces),
		.changed_from = change.start,
		.changed_to = change.end,
		.moment = moment,
	};

	publish_at(&event.head, sizeof(event), EVENT_buffer_changed, entry->site);
}

static struct range change_since_post(const struct owned *entry, const struct pieces *pieces,
				      uint64_t from)
{
	struct checksum now;

	if (!checksum_compute(&now, pieces))
		return (struct range){ 0 };
	return checksum_difference(&entry->sum, &now, from, pieces_length(pieces));
}

/* Compares the buffer from an offset on, and stops following it. */
static void release(const struct owned_queue *queue, struct owned *entry, uint64_t from,
		    enum buffer_moment moment)
{
	if (!entry->number)
		return;

	/* A read's target should now equal its source, unless that has changed meanwhile. */
	bool is_comparable = !entry->fetches || (entry->source.count &&
						 !change_since_post(entry, &entry->source, 0).end);

	if (is_comparable && from < pieces_length(&entry->pieces)) {
		struct range change = change_since_post(entry, &entry->pieces, from);

		if (change.end)
			publish_change(queue, entry, change, moment);
	}
	entry->number = 0;
}

/* The program's write to a posted receive can be seen only until the message overwrites it. */
static void look_at_receives(struct owned_queue *queue)
{
	uint64_t bytes = 0;

	if (!queue)
		return;
	drop_finished(queue);
	for (size_t i = 0; i < LOOKS && i < queue->count && bytes < LOOK_BYTES; i++) {
		/* The oldest is the next to be filled, so it is looked at in every round. */
		struct owned *entry = entry_at(queue, i ? queue->next_look++ % queue->count : 0);

		if (!entry->number || entry->is_written)
			continue;
		bytes += pieces_length(&entry->pieces);

		struct range change = change_since_post(entry, &entry->pieces, 0);

		entry->is_written = change.end;
		if (change.end)
			publish_change(queue, entry, change, BUFFER_WHILE_POSTED);
	}
}

static bool resolve(const struct object *owner, const struct request *request,
		    struct pieces *pieces)
{
	for (uint32_t i = 0; i < request->sge_count && pieces->count < MOST_PIECES; i++) {
		const struct ibv_sge *sge = &request->sges[i];

		if (sge->length && !region_resolve(owner->context->verbs, sge->lkey, sge->addr,
						   sge->length, &pieces->at[pieces->count++]))
			return false;
	}
	return pieces->count;
}

/*
 * Where the adapter itself writes a buffer for one request that another request has too, a change
 * tells nothing. Returns whether the new request's own buffer can be followed.
 */
static bool separate(struct owned_queue *queue, const struct owned *added)
{
	bool is_alone = true;

	for (size_t i = queue->count; i-- && queue->count - i <= MOST_COMPARED;) {
		struct owned *entry = entry_at(queue, i);

		if (entry->fetches && added->opcode != IBV_WR_RDMA_READ)
			entry->source.count = 0;
		if ((!entry->fetches && !added->fetches) ||
		    !pieces_overlap(&entry->pieces, &added->pieces))
			continue;
		is_alone &= !entry->fetches;
		if (entry->fetches)
			entry->source.count = 0;
		else
			release(queue, entry, 0, BUFFER_BEFORE_COMPLETION);
	}
	return is_alone;
}

static void follow(struct owned_queue *queue, struct owned *entry, const struct request *request)
{
	bool is_alone = queue->side == QUEUE_RECV || separate(queue, entry);

	if (!entry->fetches) {
		if (is_alone && checksum_compute(&entry->sum, &entry->pieces))
			append(queue, entry);
		return;
	}
	entry->source.count =
		is_alone && entry->opcode == IBV_WR_RDMA_READ &&
		region_resolve_remote(request->rkey, request->remote_addr,
				      pieces_length(&entry->pieces), entry->source.at) &&
		!ranges_overlap(entry->source.at[0], entry->pieces.at[0]);
	if (entry->source.count && !checksum_compute(&entry->sum, &entry->source))
		entry->source.count = 0;
	append(queue, entry);
}

void buffers_posted(struct object *owner, enum queue_side side, uint64_t number,
		    const struct request *request, struct site site)
{
	const bool is_send = side == QUEUE_SEND;
	struct owned entry = {
		.number = number,
		.wr_id = request->wr_id,
		.site = site,
		.opcode = is_send ? request->opcode : 0,
		.fetches = is_send && wr_is(request->opcode, WR_FETCHES),
	};

	/* A request in a ring is seen too late, and so is its completion. */
	if (request->parts & IS_DIRECT || owner->kind == KIND_WQ)
		return;

	struct saved_state saved_state = lock_owned();
	struct owned_queue *queue = queue_of(owner, side);

	idle_polls = 0;
	if (!is_send)
		owned.last_receiver = queue;
	/* The numbers of refused requests are given out again. */
	while (queue && queue->count && entry_at(queue, queue->count - 1)->number >= number)
		queue->count--;
	if (queue && !(is_send && request->send_flags & IBV_SEND_INLINE) &&
	    resolve(owner, request, &entry.pieces))
		follow(queue, &entry, request);
	unlock_owned(saved_state);
}

/*
 * A program may take an answer as proof that its sends have left, and reuse their buffers before it
 * polls their completions. So they are compared now, and followed no longer.
 */
static void release_answered(struct object *qp, const struct owned *answer)
{
	struct owned_queue *sends = queue_of(qp, QUEUE_SEND);

	for (size_t i = 0; sends && i < sends->count; i++) {
		struct owned *entry = entry_at(sends, i);

		if (entry->fetches)
			continue;
		if (answer && pieces_overlap(&entry->pieces, &answer->pieces))
			entry->number = 0;
		release(sends, entry, 0, BUFFER_BEFORE_COMPLETION);
	}
}

static void receive_completed(struct object *qp, const completion_event *completion,
			      uint64_t number)
{
	struct owned_queue *queue = queue_of(qp->srq ?: qp, QUEUE_RECV);
	struct owned *entry = NULL;

	for (size_t i = 0; queue && !entry && i < queue->count; i++)
		entry = entry_at(queue, i)->number == number ? entry_at(queue, i) : NULL;
	release_answered(qp, entry);
	if (entry && completion->opcode == IBV_WC_RECV &&
	    record_has(&completion->head, HAS_BYTE_LEN))
		release(queue, entry, completion->byte_len, BUFFER_BEYOND_MESSAGE);
	if (entry)
		entry->number = 0;
}

static void send_completed(struct object *qp, uint64_t number)
{
	struct owned_queue *queue = queue_of(qp, QUEUE_SEND);
	const bool is_ordered = !qp_type_is(qp->qp_type, QP_UNORDERED);

	for (size_t i = 0; queue && i < queue->count && entry_at(queue, i)->number <= number; i++) {
		struct owned *entry = entry_at(queue, i);

		if (is_ordered || entry->number == number)
			release(queue, entry, 0, BUFFER_BEFORE_COMPLETION);
	}
}

void buffers_completed(struct object *qp, const completion_event *completion, uint64_t number)
{
	if (!number || completion->status || record_has(&completion->head, IS_DIRECT))
		return;

	struct saved_state saved_state = lock_owned();

	if (completion->queue == QUEUE_RECV)
		receive_completed(qp, completion, number);
	else
		send_completed(qp, number);
	unlock_owned(saved_state);
}

void buffers_look(void)
{
	struct saved_state saved_state = lock_owned();

	look_at_receives(owned.last_receiver);
	unlock_owned(saved_state);
}

void buffers_idle(void)
{
	const uint32_t polls = ++idle_polls;

	if ((polls & (polls - 1) && polls % LONGEST_IDLE_PAUSE) || !thread_enter())
		return;
	buffers_look();
	thread_leave();
}
