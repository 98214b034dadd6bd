// SPDX-License-Identifier: MIT
/* The ibv_wr_*() calls. */
#include "builders.h"

#include <stdlib.h>

#include "../../symbols.h"

#define FIRST_SCRATCH 1024
#define NEWER_BUILDERS (offsetof(struct ibv_qp_ex, wr_atomic_write) + sizeof(void *))
#define WITH_FLUSH (1 << 11)

IMPORT(ibv_qp_to_qp_ex, "IBVERBS_1.6");

struct staged staged_nowhere;

COLD bool grow_scratch(struct qp_ex_state *state, size_t size)
{
	uint8_t before = self.state;
	int error = errno;

	self.state = THREAD_BUSY;

	/* A signal handler must not reach malloc() while we are in it. */
	void *larger = before == THREAD_BUSY ? NULL : realloc(state->object->scratch, 2 * size);

	if (larger) {
		state->object->scratch = larger;
		state->capacity = 2 * size;
	}
	state->incomplete |= !larger;
	self.state = before;
	errno = error;
	return larger;
}

static void wr_start(struct ibv_qp_ex *qp)
{
	struct qp_ex_state *state = state_of(qp);

	state->saved.wr_start(qp);
	state->used = state->count = 0;
	state->incomplete = false;
}

ALWAYS_INLINE void publish_staged(struct post *post, const struct qp_ex_state *state)
{
	for (size_t offset = 0; offset < state->used;) {
		struct staged *staged = staged_at(state, offset);
		struct request *request = &staged->request;
		size_t count = request->num_sge <= UINT8_MAX ? request->num_sge : 0;

		request->sges = (struct ibv_sge *)(staged + 1);
		if (!staged->has_length)
			request_set_sges(request, request->sges, request->num_sge,
					 post->object->max_send_sge);
		if (request->parts & RARE_PARTS) {
			request->extras.ah = serial_of(object_of(staged->ah));
			request->extras.mw = serial_of(object_of(staged->mw));
			request->extras.mr = serial_of(object_of(staged->mr));
		}
		post_request(post, request, staged->site);
		offset += sizeof(*staged) + count * sizeof(struct ibv_sge);
	}
	if (unlikely(state->incomplete))
		post_lose(post, 1);
}

NOINLINE static int complete_batch(struct qp_ex_state *state, struct ibv_qp_ex *qp,
				   struct site site)
{
	struct post post;

	if (!post_begin(&post, qp, EVENT_ibv_post_send)) {
		post_missed(EVENT_ibv_post_send, qp, state->count + state->incomplete);
		return state->saved.wr_complete(qp);
	}
	post_inject(&post);
	publish_staged(&post, state);

	uint64_t first_wr_id = state->count ? staged_at(state, 0)->request.wr_id : qp->wr_id;

	thread_leave();

	int status = post.fault.error ?: state->saved.wr_complete(qp);

	if (unlikely(post.fault.error))
		state->saved.wr_abort(qp);
	if (unlikely(status))
		post_refused(post, first_wr_id, status, site);
	post_end(&post);
	return status;
}

static int wr_complete(struct ibv_qp_ex *qp)
{
	struct qp_ex_state *state = state_of(qp);
	struct object *object = state->object;
	struct staged *only = staged_at(state, 0);
	struct post post;

	if (unlikely(state->count != 1) || unlikely(state->incomplete) || !object_alive(object) ||
	    unlikely(only->request.num_sge != 1) || unlikely(only->request.parts & RARE_PARTS) ||
	    unlikely(only->request.opcode > IBV_WR_RDMA_READ) || unlikely(only->has_length) ||
	    !post_begin_fast(&post, object, EVENT_ibv_post_send))
		return complete_batch(state, qp, THIS_SITE);
	post_stamp(&post, only->site, post.time);
	request_set_sges(&only->request, (struct ibv_sge *)(only + 1), 1, 1);
	post_fill(&post, &only->request);
	thread_leave();

	int status = state->saved.wr_complete(qp);

	if (unlikely(status))
		post_refused_fast(object, EVENT_ibv_post_send, post.slot, status, THIS_SITE);
	return status;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
	struct qp_ex_state *state = state_of(qp);

	if (thread_enter()) {
		ibv_wr_abort_event event = { .qp = serial_of(object_get(KIND_QP, qp)),
					     .discarded = state->count };

		publish_at(&event.head, sizeof(event), EVENT_ibv_wr_abort, THIS_SITE);
		thread_leave();
	} else {
		count_dropped(true, 1);
	}
	state->saved.wr_abort(qp);
}

static void wr_send(struct ibv_qp_ex *qp)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_SEND, 0, 0);
	state->saved.wr_send(qp);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm_data)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_SEND_WITH_IMM, 0, 0)->request.immediate = be32toh(imm_data);
	state->saved.wr_send_imm(qp, imm_data);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_SEND_WITH_INV, 0, 0)->request.immediate = rkey;
	state->saved.wr_send_inv(qp, rkey);
}

static void wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_size, uint16_t mss)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_TSO, 0, 0)->request.extras.mss = mss;
	state->saved.wr_send_tso(qp, header, header_size, mss);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_RDMA_READ, rkey, addr);
	state->saved.wr_rdma_read(qp, rkey, addr);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_RDMA_WRITE, rkey, addr);
	state->saved.wr_rdma_write(qp, rkey, addr);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm_data)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, addr)->request.immediate =
		be32toh(imm_data);
	state->saved.wr_rdma_write_imm(qp, rkey, addr, imm_data);
}

static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, const void *value)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_ATOMIC_WRITE, rkey, addr);
	stage_sge(state, (struct ibv_sge){ (uintptr_t)value, sizeof(uint64_t) }, IBV_SEND_INLINE);
	state->saved.wr_atomic_write(qp, rkey, addr, value);
}

static void wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, size_t length,
		     uint8_t type, uint8_t level)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, WR_FLUSH, rkey, addr);
	state->newer.wr_flush(qp, rkey, addr, length, type, level);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t compare,
			      uint64_t swap)
{
	struct qp_ex_state *state = state_of(qp);
	struct staged *staged = stage(state, qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr);

	staged->request.extras.compare_add = compare;
	staged->request.extras.swap = swap;
	state->saved.wr_atomic_cmp_swp(qp, rkey, addr, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, uint64_t add)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr)->request.extras.compare_add = add;
	state->saved.wr_atomic_fetch_add(qp, rkey, addr, add);
}

static void wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct qp_ex_state *state = state_of(qp);
	struct staged *staged = stage(state, qp, IBV_WR_BIND_MW, rkey, 0);

	staged->mw = mw;
	staged->mr = info->mr;
	staged->request.extras.bind_addr = info->addr;
	staged->request.extras.bind_length = info->length;
	staged->request.extras.bind_access = info->mw_access_flags;
	state->saved.wr_bind_mw(qp, mw, rkey, info);
}

static void wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct qp_ex_state *state = state_of(qp);

	stage(state, qp, IBV_WR_LOCAL_INV, 0, 0)->request.immediate = rkey;
	state->saved.wr_local_inv(qp, rkey);
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct qp_ex_state *state = state_of(qp);
	struct staged *staged = staged_last(state);

	staged->ah = ah;
	staged->request.extras.remote_qpn = qpn;
	staged->request.extras.remote_qkey = qkey;
	state->saved.wr_set_ud_addr(qp, ah, qpn, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srqn)
{
	struct qp_ex_state *state = state_of(qp);

	staged_last(state)->request.extras.remote_srqn = srqn;
	state->saved.wr_set_xrc_srqn(qp, srqn);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	struct qp_ex_state *state = state_of(qp);

	stage_sge(state, (struct ibv_sge){ addr, length, lkey }, 0);
	state->saved.wr_set_sge(qp, lkey, addr, length);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
	struct qp_ex_state *state = state_of(qp);
	struct ibv_sge *sges = stage_data(state, count, 0);

	/* A longer list may not really be there, and is not read when it is published either. */
	for (size_t i = 0; sges && count <= state->object->max_send_sge && i < count; i++)
		sges[i] = list[i];
	state->saved.wr_set_sge_list(qp, count, list);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	struct qp_ex_state *state = state_of(qp);

	stage_sge(state, (struct ibv_sge){ (uintptr_t)addr, length }, IBV_SEND_INLINE);
	state->saved.wr_set_inline_data(qp, addr, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *list)
{
	struct qp_ex_state *state = state_of(qp);
	struct ibv_sge *sges = stage_data(state, count, IBV_SEND_INLINE);

	for (size_t i = 0; sges && i < count; i++)
		sges[i] = (struct ibv_sge){ (uintptr_t)list[i].addr, list[i].length };
	state->saved.wr_set_inline_data_list(qp, count, list);
}

/* In many providers' QPs, the flag that ibv_qp_to_qp_ex() reads is some private value. */
static bool seems_extended(const struct object *object)
{
	typeof(&ibv_qp_to_qp_ex) to_qp_ex = imported(ibv_qp_to_qp_ex);
	const struct ibv_qp_ex *qp = to_qp_ex ? to_qp_ex((void *)object->pointer) : NULL;

	return qp && is_providers(object, (void *)qp->wr_start) &&
	       is_providers(object, (void *)qp->wr_complete) &&
	       is_providers(object, (void *)qp->wr_abort);
}

PATCHER(KIND_QP, patch_builders)(struct object *object)
{
	struct ibv_qp_ex *qp = (void *)object->pointer;
	bool extended = object->patched || object->send_ops ||
			(object->maybe_extended && seems_extended(object));
	struct qp_ex_state *state = extended ? patch_storage(object, sizeof(*state)) : NULL;

	if (!state)
		return;
	/* In a forked child the state has passed to a new object, perhaps in mid-request. */
	if (state->object && state->object != object) {
		object->scratch = state->object->scratch;
		state->object->scratch = NULL;
	}
	state->object = object;
	/* So that the usual post allocates nothing. */
	if (!object->scratch && (object->scratch = malloc(FIRST_SCRATCH)))
		state->capacity = FIRST_SCRATCH;

#define PATCH_WR(name) PATCH(qp, &state->saved, name, name)
	PATCH_WR(wr_start);
	PATCH_WR(wr_complete);
	PATCH_WR(wr_abort);
	PATCH_WR(wr_send);
	PATCH_WR(wr_send_imm);
	PATCH_WR(wr_send_inv);
	PATCH_WR(wr_send_tso);
	PATCH_WR(wr_rdma_read);
	PATCH_WR(wr_rdma_write);
	PATCH_WR(wr_rdma_write_imm);
	PATCH_WR(wr_atomic_cmp_swp);
	PATCH_WR(wr_atomic_fetch_add);
	PATCH_WR(wr_bind_mw);
	PATCH_WR(wr_local_inv);
	PATCH_WR(wr_set_ud_addr);
	PATCH_WR(wr_set_xrc_srqn);
	PATCH_WR(wr_set_sge);
	PATCH_WR(wr_set_sge_list);
	PATCH_WR(wr_set_inline_data);
	PATCH_WR(wr_set_inline_data_list);
	/* The struct has grown, so these slots are there only if they were asked for. */
	if (object->send_ops & IBV_QP_EX_WITH_ATOMIC_WRITE)
		PATCH_WR(wr_atomic_write);
	if (object->send_ops & WITH_FLUSH)
		PATCH((struct newer_builders *)((char *)qp + NEWER_BUILDERS), &state->newer,
		      wr_flush, wr_flush);
}
