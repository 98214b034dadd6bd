// SPDX-License-Identifier: MIT
/* Publishing the new entries of mlx5's rings, for the queues that are followed. */
#include "../../facts/stack.h"
#include "../../patch.h"
#include "../../publish/completion.h"
#include "../../publish/request.h"
#include "ibvtrace/mlx5_ring.h"
#include "mlx5.h"

/* A QP that shows this many blocks at once is the likeliest to fill its ring between two looks. */
#define BURST 8
/* The rings and counters of more queues than this are in no cache, and are worth prefetching. */
#define MANY_QUEUES 64
#define PREFETCHED_CQES 16

static const struct site no_site;

/* The key of an AH that is no pointer. The top bit keeps it from being any object's address. */
ALWAYS_INLINE uint64_t hash_address(const struct object *qp, const struct mlx5_wqe_av *address)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	uint64_t words[5] = { (uintptr_t)qp->context + qp->port };
	uint64_t hash = 0;

	memcpy(&words[1], &address->stat_rate_sl, sizeof(uint32_t));
	if (!mlx5_address_is_long(address))
		return (words[0] * odd + words[1]) | 1ULL << 63;
	memcpy(&words[2], address->rmac + 4, sizeof(uint64_t));
	if (qp_is_on_ethernet(qp) || be32toh(address->grh_gid_fl) >> 30 & 1)
		memcpy(&words[3], address->rgid, sizeof(address->rgid));
	else
		words[2] = 0;
	for (size_t i = 0; i < COUNT(words); i++)
		hash = (hash ^ hash >> 32) * odd + words[i];
	return hash | 1ULL << 63;
}

/* On RoCE the place of the LID holds a UDP port, and the bit that marks a GRH is not set. */
static struct address_vector read_address(const struct object *qp,
					  const struct mlx5_wqe_av *address)
{
	bool roce = qp_is_on_ethernet(qp);
	uint32_t route = mlx5_address_is_long(address) ? be32toh(address->grh_gid_fl) : 0;
	struct address_vector vector = {
		.port_num = qp->port ?: 1,
		.dlid = roce ? 0 : be16toh(address->rlid),
		.sl = roce ? address->stat_rate_sl >> 1 & 7 : address->stat_rate_sl & 0xf,
		.is_global = mlx5_address_is_long(address) && (roce || route >> 30 & 1),
		.src_path_bits = roce ? 0 : address->fl_mlid & 0x7f,
	};

	if (vector.is_global) {
		memcpy(&vector.dgid, address->rgid, sizeof(vector.dgid));
		vector.sgid_index = route >> 20;
		vector.hop_limit = address->hop_limit;
		vector.traffic_class = address->tclass;
		vector.flow_label = route & 0xfffff;
	}
	return vector;
}

COLD static struct object *adopt_address(const struct direct_queue *queue, void *key,
					 const struct mlx5_wqe_av *address)
{
	struct object *ah = object_find_surely(KIND_AH, key);

	if (object_alive(ah))
		return ah;

	struct saved_state saved_state = save_state();
	struct address_vector vector = read_address(queue->object, address);

	ah = track(KIND_AH, key, NULL);
	if (ah) {
		adopted_ah_event event = {
			.head.record = { .event = EVENT_adopted_ah,
					 .phase = PHASE_RETURN,
					 .depth = self.depth,
					 .present = HAS_ATTRIBUTES | (vector.is_global ? HAS_GRH : 0), },
			.head.result = 1,
			.pd = queue->object->pd,
			.ah = ah->serial,
		};

		GROUP_SET(&event, port_num, vector);
		publish_fact(&event.head.record, sizeof(event), NULL, 0, &ah->kept);
		queue->group->time = event.head.record.time;
	}
	restore_state(saved_state);
	return ah;
}

/* A WQE holds a copy of an address and no handle, so each destination gets an AH of ours. */
ALWAYS_INLINE uint32_t name_address(const void *address, void *context)
{
	struct direct_queue *queue = context;
	uint64_t hash = hash_address(queue->object, address);

	if (hash != queue->address_hash) {
		struct object *ah = object_find(KIND_AH, (void *)hash);

		queue->address_hash = hash;
		queue->address_serial = serial_of(
			object_alive(ah) ? ah : adopt_address(queue, (void *)hash, address));
	}
	return queue->address_serial;
}

/* Whichever thread holds the group's lock is the only one that counts for its queues. */
ALWAYS_INLINE struct post begin_reading(const struct direct_queue *queue, enum event_id event)
{
	struct post post = post_to(queue->object, event);

	store_relaxed(post.queue->poster, self.tid);
	return post;
}

/* Returns how many entries are new. Doorbell records count in 16 bits. */
ALWAYS_INLINE uint16_t read_doorbell(struct direct_queue *queue)
{
	/* The program writes an entry before the doorbell record, and so we read it after. */
	queue->seen = load_acquire(*queue->word);
	return be32toh(queue->seen) - queue->next;
}

NOINLINE static void prefetch_sends(const struct direct_queue *queue,
				    const struct work_queue *counts, uint32_t blocks)
{
	struct slot_array slots = queue_slots(counts);
	uint64_t base = counts->retired == counts->posted ? counts->posted : counts->base;

	for (uint32_t i = 0; i < blocks; i++) {
		__builtin_prefetch(
			mlx5_segment(mlx5_wqe_at(&queue->ring, (const void *)queue->ring.ring_addr,
						 queue->next + i),
				     0));
		__builtin_prefetch(slot_at(slots, base, counts->posted + 1 + i), 1);
	}
}

NOINLINE static void read_sends(struct direct_queue *queue)
{
	struct post post = begin_reading(queue, EVENT_ibv_post_send);
	const struct direct_ring ring = queue->ring;
	const unsigned int qp_type = queue->object->qp_type;
	const uint32_t qp_num = queue->object->number;
	const uint32_t size = 1U << ring.log_entries;
	struct ibv_sge sges[MLX5_MOST_SEGMENTS];
	struct request request;
	uint32_t left = read_doorbell(queue);
	/* If the ring has been lapped, its oldest blocks may be being written just now. */
	uint32_t kept =
		left <= size ? left : size - (size > MLX5_MOST_BLOCKS ? MLX5_MOST_BLOCKS : 0);
	uint32_t lost = left - kept;
	uint16_t end = queue->next + left;

	if (left >= BURST)
		queue->group->busiest = queue;
	if (left >= BURST && queue->group->all.count > MANY_QUEUES)
		prefetch_sends(queue, post.queue, kept);
	for (left = kept; left;) {
		uint16_t index = end - left;
		struct mlx5_wqe wqe = mlx5_wqe_at(&ring, (const void *)ring.ring_addr, index);
		unsigned int blocks = mlx5_wqe_blocks(mlx5_segment(wqe, 0));

		if (unlikely(!mlx5_wqe_is(wqe, index, qp_num) || blocks > left)) {
			lost++;
			left--;
			continue;
		}
		mlx5_read_send(&request, sges, wqe, qp_type);
		request.parts |= IS_DIRECT;
		if (request.parts & HAS_DATAGRAM)
			request.extras.ah = name_address(mlx5_wqe_address(wqe), queue);
		post.time = group_next_time(queue->group);
		post_request(&post, &request, no_site);
		left -= blocks;
	}
	/* How many requests the lost blocks held is not known, so each counts as one. */
	if (unlikely(lost))
		post_lose(&post, lost);
	queue->next = end;
	store_relaxed(post.queue->direct_index, end);
}

NOINLINE static void read_receives(struct direct_queue *queue)
{
	const struct direct_ring ring = queue->ring;
	const bool is_shared = ring.ring_format != RING_MLX5_RECV;
	const uint32_t mask = (1U << ring.log_entries) - 1;
	const uint32_t most_sges = (1U << ring.log_stride) / MLX5_SEGMENT - is_shared;
	struct post post = begin_reading(queue, EVENT_ibv_post_recv);
	struct ibv_sge sges[MLX5_MOST_SEGMENTS];
	struct request request;
	uint32_t left = read_doorbell(queue);

	post.event = is_shared ? EVENT_ibv_post_srq_recv : post.event;
	if (unlikely(left > mask + 1)) {
		post_lose(&post, left - mask - 1);
		queue->next += left - mask - 1;
		left = mask + 1;
	}
	for (; left; left--, queue->next++) {
		uint32_t index =
			(ring.ring_format == RING_MLX5_SRQ ? queue->link : queue->next) & mask;
		const struct mlx5_wqe_srq_next_seg *entry =
			(const void *)(ring.ring_addr + ((size_t)index << ring.log_stride));

		mlx5_read_receive(&request, sges, (const void *)(entry + is_shared),
				  most_sges < COUNT(sges) ? most_sges : COUNT(sges));
		request.wr_id = index;
		request.parts = HAS_LENGTH | IS_DIRECT;
		queue->link = be16toh(entry->next_wqe_index);
		post.time = group_next_time(queue->group);
		post_request(&post, &request, no_site);
	}
}

/* Publishes the request of a completion first. Returns false if its queue is not followed. */
ALWAYS_INLINE bool catch_up(struct object *qp, struct completion *completion)
{
	bool is_send = completion->side == QUEUE_SEND;
	struct object *owner = !is_send && qp->srq ? qp->srq : qp;
	struct direct_queue *queue = owner->direct[owner == qp && !is_send];

	store_relaxed((is_send ? &qp->live->send : &qp->live->recv)->poller, self.tid);
	if (owner != qp)
		store_relaxed(owner->live->recv.poller, self.tid);
	if (unlikely(!queue || queue->visibility != VISIBILITY_FOLLOWED))
		return !is_send && qp->by_firmware;
	if (!is_send)
		completion->wr_id &= (1U << queue->ring.log_entries) - 1;
	/* After a reset, the first post can leave the doorbell record as it was. */
	if (queue_has_news(queue) || (unlikely(!queue->next) && queue_is_followed(queue)))
		(is_send ? read_sends : read_receives)(queue);
	return true;
}

/* An entry is on its lap if the adapter has written it, with the owner bit of that lap. */
ALWAYS_INLINE bool is_on_lap(uint8_t op_own, uint32_t index, const struct direct_ring *ring)
{
	return op_own >> 4 != MLX5_CQE_INVALID &&
	       !((op_own ^ index >> ring->log_entries) & MLX5_CQE_OWNER_MASK);
}

ALWAYS_INLINE const struct mlx5_cqe64 *cqe_at(const struct direct_queue *cq, uint32_t index)
{
	return mlx5_cqe_at(&cq->ring, (const void *)cq->ring.ring_addr, index);
}

/* UCX's own thread polls its UD CQs without the progress call, so the adapter can overtake us. */
COLD static void skip_overwritten(struct direct_queue *cq)
{
	uint32_t size = 1U << cq->ring.log_entries;
	uint32_t lost = 0;

	while (lost < size &&
	       is_on_lap(cqe_at(cq, cq->next + lost)->op_own, cq->next + lost + size, &cq->ring))
		lost++;
	cq->next += lost;
	if (!lost)
		return;
	count_dropped(true, lost);
	for (uint32_t i = 0; i < cq->group->all.count; i++) {
		struct object *object = cq->group->all.at[i]->object;

		if (object->send_cq == cq->object)
			store_relaxed(object->live->send.untracked, 1);
		if (object->recv_cq == cq->object)
			store_relaxed((object->srq ?: object)->live->recv.untracked, 1);
	}
}

/*
 * Each completion leads through four cache misses to its QP's next WQE. Taking each step for
 * several completions at once lets their misses overlap.
 */
NOINLINE static void prefetch_qps(const struct direct_queue *cq)
{
	const struct object *qps[PREFETCHED_CQES];
	unsigned int count = 0;

	for (uint32_t i = 0, last = 0; i < COUNT(qps); i++) {
		const struct mlx5_cqe64 *cqe = cqe_at(cq, cq->next + i);
		uint32_t qp_num = be32toh(load_relaxed(cqe->sop_drop_qpn)) & MLX5_NUMBER_MASK;

		if (qp_num != last && is_on_lap(load_relaxed(cqe->op_own), cq->next + i, &cq->ring))
			qps[count++] = load_relaxed(*numbered_bucket(cq->object->context, qp_num));
		last = qp_num;
	}
	for (unsigned int i = 0; i < count; i++) {
		/*
		 * Its bucket may start with another worker's QP, which our lock does not keep
		 * alive.
		 */
		qps[i] = qps[i] && qps[i]->send_cq == cq->object ? qps[i] : NULL;
		if (!qps[i])
			continue;
		__builtin_prefetch(qps[i]->direct[0], 1);
		__builtin_prefetch(&qps[i]->live->send.posted, 1);
		__builtin_prefetch(&qps[i]->live->send.retired, 1);
	}
	for (unsigned int i = 0; i < count; i++) {
		const struct direct_queue *queue = qps[i] ? qps[i]->direct[0] : NULL;

		if (!queue)
			continue;
		__builtin_prefetch(queue->word);
		__builtin_prefetch(mlx5_segment(
			mlx5_wqe_at(&queue->ring, (const void *)queue->ring.ring_addr, queue->next),
			0));
		__builtin_prefetch(slot_at(queue_slots(&qps[i]->live->send), 0, 1), 1);
	}
}

/* The stack of the call that finds a failure leads to the user's own code, which waits for it. */
COLD static struct site site_of_failure(struct queue_group *group, unsigned int status)
{
	if (status == IBV_WC_WR_FLUSH_ERR || !group->caller)
		return no_site;

	struct site site = site_with_stack((struct site){ group->caller }, true);

	group->time = ticks_now(tracer.source);
	return site;
}

NOINLINE static void read_completions(struct direct_queue *cq)
{
	struct poll poll = { cq->object, no_site, .began = cq->group->began };
	struct completion completion;

	store_relaxed(poll.cq->live->empty_polls, load_relaxed(cq->group->idle_calls));
	for (uint32_t count = 0;; count++, cq->next++) {
		const struct mlx5_cqe64 *cqe = cqe_at(cq, cq->next);

		/* The adapter writes the entry's last word last, and so we read it first. */
		cq->word = (const uint32_t *)(cqe + 1) - 1;
		cq->seen = load_acquire(*cq->word);

		uint8_t op_own = be32toh(cq->seen);

		if (!is_on_lap(op_own, cq->next, &cq->ring)) {
			if (likely(count) || !cq->next ||
			    is_on_lap(cqe_at(cq, cq->next - 1)->op_own, cq->next - 1, &cq->ring))
				return;
			skip_overwritten(cq);
			cq->next--;
		} else if (unlikely((op_own & MLX5_CQE_COMPRESSED) == MLX5_CQE_COMPRESSED)) {
			cq->ring.ring_format = RING_MLX5_COMPRESSED_CQ;
			group_found_compression(cq->group);
			return;
		} else if (mlx5_read_completion(&completion, cqe)) {
			if (count % PREFETCHED_CQES == 1 && completion.side == QUEUE_SEND &&
			    cq->group->all.count > MANY_QUEUES)
				prefetch_qps(cq);

			struct object *qp = completion_qp(poll.cq, completion.qp_num);

			if (likely(object_alive(qp)) && catch_up(qp, &completion)) {
				poll.site = unlikely(completion.status) ?
						    site_of_failure(cq->group, completion.status) :
						    no_site;
				poll.time = group_next_time(cq->group);
				publish_completion(&poll, qp, &completion);
			}
		}
	}
}

static void read_ring(struct direct_queue *queue)
{
	if (queue->ring.ring_format == RING_MLX5_CQ)
		read_completions(queue);
	else if (queue->ring.ring_format == RING_MLX5_SEND)
		read_sends(queue);
	else
		read_receives(queue);
}

static uint32_t name_any_address(const void *address, void *queue)
{
	return name_address(address, queue);
}

const struct ring_reader mlx5_reader = { read_ring, name_any_address };
