// SPDX-License-Identifier: MIT
/* Polling: ibv_poll_cq(), and the extended CQ's start, next and end. */
#include "../../facts/stack.h"
#include "../../inject/inject.h"
#include "../../patch.h"
#include "../../publish/completion.h"

/* `known` names the members of `wc` that the provider gives. The last three are those of `wc`. */
ALWAYS_INLINE struct completion read_wc(const struct ibv_wc *wc, uint32_t known,
					unsigned int status, unsigned int opcode,
					unsigned int flags)
{
	return (struct completion){
		.wr_id = wc->wr_id,
		.parts = known & ~IS_DIRECT,
		.side = unlikely(status)      ? QUEUE_UNKNOWN :
			wc_is_receive(opcode) ? QUEUE_RECV :
						QUEUE_SEND,
		.status = status,
		.opcode = opcode,
		.byte_len = wc->byte_len,
		.wc_flags = flags,
		.immediate = flags & IBV_WC_WITH_IMM ? be32toh(wc->imm_data) : wc->invalidated_rkey,
		.src_qp = wc->src_qp,
		.slid = wc->slid,
		.vendor_err = wc->vendor_err,
		.qp_num = wc->qp_num,
	};
}

NOINLINE static void publish_wc(const struct poll *poll, const struct ibv_wc *wc, uint32_t known)
{
	struct object *qp = known & HAS_QP_NUM ? completion_qp(poll->cq, wc->qp_num) : NULL;
	const struct completion completion =
		read_wc(wc, known, wc->status, wc->opcode, wc->wc_flags);

	publish_completion(poll, qp, &completion);
}

/* The usual completions each get a copy of the publisher that has lost its other cases. */
ALWAYS_INLINE bool publish_usual(const struct poll *poll, const struct ibv_wc *wc,
				 unsigned int opcode, unsigned int flags)
{
	struct object *qp = object_find_numbered(poll->cq->context, KIND_QP, wc->qp_num);

	if (!object_alive(qp) || unlikely(wc_is_receive(opcode) && !qp->connected))
		return false;

	const struct completion completion =
		read_wc(wc, ~(HAS_DATAGRAM | HAS_SLID), IBV_WC_SUCCESS, opcode, flags);

	return publish_completion_fast(poll, qp, &completion);
}

NOINLINE static bool publish_success(const struct poll *poll, const struct ibv_wc *wc)
{
	if (wc->opcode <= IBV_WC_RDMA_WRITE)
		return publish_usual(poll, wc, wc->opcode, 0);
	if (wc->opcode == IBV_WC_RECV && likely(!wc->wc_flags))
		return publish_usual(poll, wc, IBV_WC_RECV, 0);
	if (wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM && likely(wc->wc_flags == IBV_WC_WITH_IMM))
		return publish_usual(poll, wc, IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM);
	return wc->opcode == IBV_WC_RDMA_READ && publish_usual(poll, wc, IBV_WC_RDMA_READ, 0);
}

/* A poll that finds a failure gets its stack. Flushes only follow one, and come in thousands. */
ALWAYS_INLINE struct site site_of_poll(struct site site, const struct ibv_wc *wc, int count)
{
	for (int i = 0; i < count; i++) {
		if (unlikely(wc[i].status) && wc[i].status != IBV_WC_WR_FLUSH_ERR)
			return site_with_stack(site, true);
	}
	return site;
}

COLD static void inject_and_publish(struct object *cq, struct ibv_wc *wc, uint32_t known,
				    struct site site)
{
	struct poll poll = { cq, site };

	poll.is_injected = known & HAS_QP_NUM &&
			   inject_completion(completion_qp(cq, wc->qp_num), wc,
					     wc_is_receive(wc->opcode) ? QUEUE_RECV : QUEUE_SEND);
	poll.time = ticks_after(tracer.source);
	publish_wc(&poll, wc, known);
}

/* Only a poll after the arming closes the gap in which a completion raises no event. */
static void publish_drained(struct object *cq, struct site site)
{
	empty_polls_event event = { .cq = cq->serial,
				    .after_arming = 1,
				    .total = load_relaxed(cq->live->empty_polls) };

	store_relaxed(cq->live->armed, 0);
	publish_at(&event.head, sizeof(event), EVENT_empty_polls, site);
}

static void publish_poll_failure(const struct object *cq, int result, struct site site)
{
	poll_failed_event event = { .cq = cq->serial, .result = result };

	publish_at(&event.head, sizeof(event), EVENT_poll_failed, site);
}

ALWAYS_INLINE void count_empty(struct live_state *live)
{
	store_relaxed(live->empty_polls, load_relaxed(live->empty_polls) + 1);
}

/* What a signal handler polls while we are busy leaves its requests unaccounted for. */
COLD static void miss_completions(const struct context_state *context, const struct ibv_wc *wc,
				  int count)
{
	for (int i = 0; i < count; i++) {
		struct object *qp = object_find_numbered(context, KIND_QP, wc[i].qp_num);

		if (!object_alive(qp))
			continue;
		store_relaxed(qp->live->send.untracked, 1);
		store_relaxed((qp->srq ?: qp)->live->recv.untracked, 1);
	}
	if (self.state == THREAD_BUSY && count > 0)
		count_dropped(true, count);
}

NOINLINE static void publish_polled(struct object *cq, struct ibv_wc *wc, int count,
				    struct site site, uint64_t time)
{
	struct poll poll = { cq, site_of_poll(site, wc, count) };

	/* Taking a stack publishes a record, and a ring is in the order of time. */
	poll.time = poll.site.up == site.up && time ? time : ticks_after(tracer.source);
	for (int i = 0; i < count; i++) {
		if (unlikely(tracer.injects))
			inject_and_publish(cq, &wc[i], ~IS_DIRECT, site);
		else
			publish_wc(&poll, &wc[i], UINT32_MAX);
	}
}

NOINLINE static void polled(struct object *cq, struct ibv_wc *wc, int count, bool drained,
			    struct site site)
{
	if (unlikely(!thread_enter())) {
		miss_completions(cq->context, wc, count);
		return;
	}

	struct poll poll = { cq, site };
	int done = 0;

	if (likely(tracer.has_fast_path) && likely(count > 0) &&
	    likely(ring_has_room(sizeof(completion_event)))) {
		ring_begin();
		poll.time = ticks_after(INLINE_TICKS);
		while (done < count && likely(!wc[done].status) &&
		       publish_success(&poll, &wc[done]))
			done++;
	}
	if (unlikely(done < count))
		publish_polled(cq, wc + done, count - done, site, poll.time);
	if (unlikely(count < 0))
		publish_poll_failure(cq, count, site);
	else if (drained)
		publish_drained(cq, site);
	thread_leave();
}

/* NULL if the poll must pass through. */
COLD static struct object *adopt_cq(void *cq)
{
	if (!thread_enter())
		return NULL;

	struct object *object = object_get(KIND_CQ, cq);

	thread_leave();
	return object && object->context ? object : NULL;
}

NOINLINE static int poll_carefully(struct ibv_cq *cq, int most, struct ibv_wc *wc, struct site site)
{
	struct object *object = object_find(KIND_CQ, cq);

	if (!object_alive(object) && !(object = adopt_cq(cq))) {
		int count = provider(cq->context)->ops.poll_cq(cq, most, wc);

		miss_completions(provider(cq->context), wc, count);
		return count;
	}

	bool armed = load_acquire(object->live->armed);
	int count = object->context->ops.poll_cq(cq, most, wc);

	if (!count)
		count_empty(object->live);
	if (count || armed)
		polled(object, wc, count, armed && count < most, site);
	return count;
}

/* Programs spin on this, so an empty poll of a CQ that is not armed does the least it can. */
static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
	struct object *object = object_find(KIND_CQ, cq);

	if (!object_alive(object) || unlikely(load_acquire(object->live->armed)))
		return poll_carefully(cq, most, wc, THIS_SITE);

	int count = object->context->ops.poll_cq(cq, most, wc);

	if (likely(!count))
		count_empty(object->live);
	else
		polled(object, wc, count, false, THIS_SITE);
	return count;
}

/* Under --buffers, a program that waits gives the time to look at its posted receives. */
static int poll_cq_and_buffers(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
	int count = poll_carefully(cq, most, wc, THIS_SITE);

	if (!count)
		buffers_idle();
	return count;
}

struct cq_ex_state {
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
};

/* Returns which fields it read. A reader is NULL unless the program asked for its field. */
ALWAYS_INLINE uint32_t read_current(struct ibv_wc *wc, struct ibv_cq_ex *cq)
{
	uint32_t known = 0;

#define READ(field, bits)                                 \
	do {                                              \
		if (cq->read_##field) {                   \
			wc->field = cq->read_##field(cq); \
			known |= (bits);                  \
		}                                         \
	} while (0)
	wc->wr_id = cq->wr_id;
	wc->status = cq->status;
	READ(qp_num, HAS_QP_NUM);
	if (unlikely(cq->status)) {
		READ(vendor_err, HAS_VENDOR_ERR);
		return known;
	}
	READ(opcode, HAS_OPCODE);
	if (wc_has_byte_len(wc->opcode))
		READ(byte_len, HAS_BYTE_LEN);
	if (!wc_is_receive(wc->opcode))
		return known;
	READ(wc_flags, 0);
	READ(src_qp, HAS_DATAGRAM);
	READ(slid, HAS_SLID);
	if (wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV))
		READ(imm_data, HAS_IMM | HAS_INVALIDATE);
	return known;
#undef READ
}

NOINLINE static void polled_one(struct object *object, struct ibv_cq_ex *cq, int status,
				struct site site)
{
	struct ibv_wc wc = { 0 };
	uint32_t known = status ? 0 : read_current(&wc, cq);

	if (unlikely(!thread_enter())) {
		miss_completions(object->context, &wc, !status);
		return;
	}
	/* Many programs, UCX among them, create such a CQ and poll it only with ibv_poll_cq(). */
	if (!status && unlikely(!(known & HAS_QP_NUM)) && !object->unmatched)
		queues_untrack_on_cq(object);
	site = site_of_poll(site, &wc, !status);
	if (!status && unlikely(tracer.injects)) {
		inject_and_publish(object, &wc, known, site);
		cq->status = wc.status;
	} else if (!status) {
		publish_wc(&(struct poll){ object, site, ticks_after(tracer.source) }, &wc, known);
	} else if (status == ENOENT) {
		publish_drained(object, site);
	} else {
		publish_poll_failure(object, status, site);
	}
	thread_leave();
}

ALWAYS_INLINE int poll_one(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr, bool first)
{
	struct object *object = object_find(KIND_CQ, cq);

	if (!object_alive(object))
		object = adopt_cq(cq);

	const struct cq_ex_state *saved =
		likely(object) ? object->patched : patched_state(KIND_CQ, cq);
	bool armed = object && load_acquire(object->live->armed);
	int status = first ? saved->start_poll(cq, attr) : saved->next_poll(cq);

	if (unlikely(!object))
		return status;
	if (first && status == ENOENT)
		count_empty(object->live);
	if (unlikely(status != ENOENT || armed))
		polled_one(object, cq, status, THIS_SITE);
	return status;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return poll_one(cq, attr, true);
}

static int start_poll_and_buffers(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int status = poll_one(cq, attr, true);

	if (status == ENOENT)
		buffers_idle();
	return status;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	return poll_one(cq, NULL, false);
}

PATCHER(KIND_CQ, patch_cq_ex)(struct object *object)
{
	struct ibv_cq_ex *cq = (void *)object->pointer;
	bool extended = object->extended ||
			(object->maybe_extended && is_providers(object, (void *)cq->start_poll) &&
			 is_providers(object, (void *)cq->next_poll) &&
			 is_providers(object, (void *)cq->end_poll));
	struct cq_ex_state *saved = extended ? patch_storage(object, sizeof(*saved)) : NULL;

	if (!saved)
		return;
	PATCH(cq, saved, start_poll, (tracer.checks_buffers ? start_poll_and_buffers : start_poll));
	PATCH(cq, saved, next_poll, next_poll);
}

PATCHER(KIND_CONTEXT, patch_polls)(struct object *context)
{
	PATCH_OP(context, poll_cq, (tracer.checks_buffers ? poll_cq_and_buffers : poll_cq));
}
