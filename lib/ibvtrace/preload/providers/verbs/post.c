// SPDX-License-Identifier: MIT
/* ibv_post_send() and the three ways to post a receive. */
#include "../../patch.h"
#include "../../publish/request.h"

/* A chain that is this much longer than its queue may be a loop, where the provider will stop. */
#define LONGEST_OVERRUN 4096

#define CHAIN_LENGTH(wr)                                                          \
	({                                                                        \
		uint64_t length_ = 0;                                             \
		for (typeof(wr) each_ = (wr); each_ && length_ < LONGEST_OVERRUN; \
		     each_ = each_->next)                                         \
			length_++;                                                \
		length_;                                                          \
	})

ALWAYS_INLINE bool may_follow(const struct post *post)
{
	if (likely(post->count < LONGEST_OVERRUN + post->queue->depth))
		return true;
	post_lose(post, 1);
	return false;
}

/* Looking an object up can publish a record, so this comes before the request's own is begun. */
static struct send_extras read_extras(const struct ibv_send_wr *wr, uint32_t parts)
{
	struct send_extras extras = { 0 };

	if (parts & HAS_COMPARE_ADD) {
		extras.compare_add = wr->wr.atomic.compare_add;
		extras.swap = parts & HAS_SWAP ? wr->wr.atomic.swap : 0;
	}
	if (parts & HAS_DATAGRAM) {
		extras.ah = serial_of(object_of(wr->wr.ud.ah));
		extras.remote_qpn = wr->wr.ud.remote_qpn;
		extras.remote_qkey = wr->wr.ud.remote_qkey;
	}
	if (parts & HAS_XRC)
		extras.remote_srqn = wr->qp_type.xrc.remote_srqn;
	if (parts & HAS_TSO)
		extras.mss = wr->tso.mss;
	if (parts & HAS_BIND) {
		extras.mw = serial_of(object_of(wr->bind_mw.mw));
		extras.mr = serial_of(object_of(wr->bind_mw.bind_info.mr));
		extras.bind_addr = wr->bind_mw.bind_info.addr;
		extras.bind_length = wr->bind_mw.bind_info.length;
		extras.bind_access = wr->bind_mw.bind_info.mw_access_flags;
	}
	return extras;
}

/* The fast path passes `fast`, and so a request with one SGE and an opcode up to RDMA_READ. */
ALWAYS_INLINE void read_send(struct request *request, const struct object *qp,
			     const struct ibv_send_wr *wr, unsigned int opcode, bool fast)
{
	/* The fast path has checked these, and saying so again spares it their other cases. */
	if (fast && (opcode > IBV_WR_RDMA_READ || !wr->sg_list))
		__builtin_unreachable();

	uint32_t parts = wr_parts(opcode, fast ? IBV_QPT_RC : qp->qp_type);

	/* The struct has room for a datagram's address, and only in place of remote memory. */
	if (fast || parts & HAS_RKEY || !qp_type_is(qp->qp_type, QP_DATAGRAM))
		parts &= fast ? ~(RARE_PARTS | HAS_INVALIDATE) : ~HAS_DATAGRAM;
	request->wr_id = wr->wr_id;
	request->num_sge = fast ? 1 : wr->num_sge;
	request->parts = parts;
	request->wr_api = false;
	request->opcode = opcode;
	request->send_flags = wr->send_flags;
	request->remote_addr = parts & HAS_REMOTE_ADDR ? wr->wr.rdma.remote_addr : 0;
	request->rkey = parts & HAS_BIND	? wr->bind_mw.rkey :
			parts & HAS_COMPARE_ADD ? wr->wr.atomic.rkey :
			parts & HAS_RKEY	? wr->wr.rdma.rkey :
						  0;
	request->immediate = parts & HAS_INVALIDATE ? wr->invalidate_rkey : be32toh(wr->imm_data);
	request_set_sges(request, wr->sg_list,
			 !fast && wr_is(opcode, WR_LOCAL) ? 0 : request->num_sge, qp->max_send_sge);
}

/* Some providers leave `bad` unset, and then nothing is known to have been taken. */
COLD static void refuse_sends(struct post post, const struct ibv_send_wr *wr,
			      struct ibv_send_wr *const *bad, int status, struct site site)
{
	struct post rest = post;
	const struct ibv_send_wr *each = wr;
	struct request taken;

	for (; bad && rest.count && each != *bad; each = each->next, rest.count--) {
		read_send(&taken, post.object, each, each->opcode, false);
		rest.bytes[taken.opcode == IBV_WR_RDMA_READ] -= taken.length;
	}
	if (!rest.count) {
		rest = post;
		each = wr;
	}
	post_refused(rest, each ? each->wr_id : 0, status, site);
}

NOINLINE static int post_sends(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad,
			       struct site site)
{
	struct request request;
	struct post post;

	if (!post_begin(&post, qp, EVENT_ibv_post_send)) {
		post_missed(EVENT_ibv_post_send, qp, CHAIN_LENGTH(wr));
		return provider(qp->context)->ops.post_send(qp, wr, bad);
	}
	post_inject(&post);
	for (const struct ibv_send_wr *each = wr; each && may_follow(&post); each = each->next) {
		read_send(&request, post.object, each, each->opcode, false);
		if (request.parts & RARE_PARTS)
			request.extras = read_extras(each, request.parts);
		post_request(&post, &request, site);
	}
	thread_leave();

	int status = post.fault.error ?: post.object->context->ops.post_send(qp, wr, bad);

	if (unlikely(post.fault.error) && bad)
		*bad = wr;
	if (unlikely(status))
		refuse_sends(post, wr, bad, status, site);
	post_end(&post);
	return status;
}

/* Whether a send or a receive stands alone, with one SGE. */
#define IS_SINGLE(wr) \
	(likely(wr) && likely(!(wr)->next) && likely((wr)->num_sge == 1) && likely((wr)->sg_list))

ALWAYS_INLINE void publish_single(struct post *post, const struct ibv_send_wr *wr,
				  unsigned int opcode)
{
	struct request request;

	if (!post->fast)
		__builtin_unreachable();
	read_send(&request, post->object, wr, opcode, true);
	post_fill(post, &request);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct object *object = object_find(KIND_QP, qp);
	struct post post;

	if (!object_alive(object) || !IS_SINGLE(wr) ||
	    unlikely((unsigned int)wr->opcode > IBV_WR_RDMA_READ) || unlikely(!object->connected) ||
	    !post_begin_fast(&post, object, EVENT_ibv_post_send))
		return post_sends(qp, wr, bad, THIS_SITE);
	post_stamp(&post, THIS_SITE, post.time);
	/* The two usual requests each get a copy of the publisher that has lost its other cases. */
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		publish_single(&post, wr, IBV_WR_RDMA_WRITE);
	else if (wr->opcode == IBV_WR_SEND)
		publish_single(&post, wr, IBV_WR_SEND);
	else
		publish_single(&post, wr, wr->opcode);
	thread_leave();

	int status = object->context->ops.post_send(qp, wr, bad);

	if (unlikely(status))
		post_refused_fast(object, EVENT_ibv_post_send, post.slot, status, THIS_SITE);
	return status;
}

ALWAYS_INLINE struct request read_receive(const struct post *post, const struct ibv_recv_wr *wr)
{
	struct request request = { wr->wr_id, .num_sge = post->fast ? 1 : wr->num_sge };

	if (post->fast && !wr->sg_list)
		__builtin_unreachable();
	request_set_sges(&request, wr->sg_list, request.num_sge, post->object->max_recv_sge);
	return request;
}

COLD static void refuse_receives(struct post post, const struct ibv_recv_wr *wr,
				 struct ibv_recv_wr *const *bad, int status, struct site site)
{
	const struct ibv_recv_wr *each = wr;
	uint32_t count = post.count;

	for (; bad && count && each != *bad; each = each->next)
		count--;
	if (count)
		post.count = count;
	else
		each = wr;
	post_refused(post, each ? each->wr_id : 0, status, site);
}

/* The three ways to post a receive differ only in the type of their queue. */
typedef int receive_function(void *queue, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

struct wq_state {
	typeof(((struct ibv_wq *)0)->post_recv) post_recv;
};

ALWAYS_INLINE receive_function *real_receive(enum event_id event, void *queue,
					     const struct context_state *context)
{
	if (event == EVENT_ibv_post_recv)
		return (receive_function *)context->ops.post_recv;
	if (event == EVENT_ibv_post_srq_recv)
		return (receive_function *)context->ops.post_srq_recv;
	return (receive_function *)((struct wq_state *)patched_state(KIND_WQ, queue))->post_recv;
}

NOINLINE static int post_receives(enum event_id event, void *queue, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad, struct site site)
{
	struct post post;

	if (event == EVENT_ibv_post_send)
		__builtin_unreachable();
	if (!post_begin(&post, queue, event)) {
		post_missed(event, queue, CHAIN_LENGTH(wr));
		return real_receive(event, queue, provider(context_of(queue)))(queue, wr, bad);
	}
	post_inject(&post);
	for (const struct ibv_recv_wr *each = wr; each && may_follow(&post); each = each->next) {
		struct request request = read_receive(&post, each);

		post_request(&post, &request, site);
	}
	thread_leave();

	int status = post.fault.error ?:
			     real_receive(event, queue, post.object->context)(queue, wr, bad);

	if (unlikely(post.fault.error) && bad)
		*bad = wr;
	if (unlikely(status))
		refuse_receives(post, wr, bad, status, site);
	post_end(&post);
	return status;
}

ALWAYS_INLINE int post_receive(enum event_id event, void *queue, struct ibv_recv_wr *wr,
			       struct ibv_recv_wr **bad)
{
	struct object *object = object_find(kind_posted_to(event), queue);
	struct post post;

	if (!object_alive(object) || !IS_SINGLE(wr) || !post_begin_fast(&post, object, event))
		return post_receives(event, queue, wr, bad, THIS_SITE);
	post_stamp(&post, THIS_SITE, post.time);

	struct request request = read_receive(&post, wr);

	post_fill(&post, &request);
	thread_leave();

	int status = real_receive(event, queue, object->context)(queue, wr, bad);

	if (unlikely(status))
		post_refused_fast(object, event, post.slot, status, THIS_SITE);
	return status;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receive(EVENT_ibv_post_recv, qp, wr, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receive(EVENT_ibv_post_srq_recv, srq, wr, bad);
}

static int post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return post_receive(EVENT_ibv_post_wq_recv, wq, wr, bad);
}

PATCHER(KIND_WQ, patch_wq)(struct object *object)
{
	struct wq_state *saved = patch_storage(object, sizeof(*saved));

	if (saved)
		PATCH((struct ibv_wq *)object->pointer, saved, post_recv, post_wq_recv);
}

PATCHER(KIND_CONTEXT, patch_posts)(struct object *context)
{
	PATCH_OP(context, post_send, post_send);
	PATCH_OP(context, post_recv, post_recv);
	PATCH_OP(context, post_srq_recv, post_srq_recv);
}
