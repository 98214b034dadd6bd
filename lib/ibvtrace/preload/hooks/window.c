// SPDX-License-Identifier: MIT
/* Memory windows. Those of type 2 are bound by work requests. */
#include "../call.h"
#include "../patch.h"
#include "../publish/request.h"

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	TRACE(ibv_alloc_mw);
	event.pd = serial(&call, pd);
	event.type = type;
	call_enter(&call);

	struct ibv_mw *mw = provider(pd->context)->ops.alloc_mw(pd, type);

	if (got_pointer(&call, mw)) {
		event.mw = creates(&call, mw);
		event.rkey = mw->rkey;
	}
	call_return(&call);
	return mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	TRACE(ibv_dealloc_mw);
	event.mw = destroys(&call, mw);
	call_enter(&call);
	return finish_status(&call, provider(mw->context)->ops.dealloc_mw(mw));
}

/* The provider posts this without going through the table, and it takes a place in the queue. */
static int post_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct post post;
	bool traced = post_begin(&post, qp, EVENT_ibv_post_send);

	if (traced) {
		const struct request request = {
			.wr_id = bind->wr_id,
			.parts = HAS_RKEY | HAS_BIND | HAS_LENGTH,
			.opcode = IBV_WR_BIND_MW,
			.send_flags = bind->send_flags,
			.rkey = ibv_inc_rkey(mw->rkey),
			.extras = { .mw = serial_of(object_of(mw)),
				    .mr = serial_of(object_of(bind->bind_info.mr)),
				    .bind_addr = bind->bind_info.addr,
				    .bind_length = bind->bind_info.length,
				    .bind_access = bind->bind_info.mw_access_flags, },
		};

		post_request(&post, &request, self.outer);
		thread_leave();
	} else {
		post_missed(EVENT_ibv_post_send, qp, 1);
	}

	int status = provider(mw->context)->ops.bind_mw(qp, mw, bind);

	if (traced && status)
		post_refused(post, bind->wr_id, status, self.outer);
	if (traced)
		post_end(&post);
	return status;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	TRACE(ibv_bind_mw);
	event.qp = serial(&call, qp);
	event.mw = changes(&call, mw);
	event.wr_id = bind->wr_id;
	event.mr = serial(&call, bind->bind_info.mr);
	event.addr = bind->bind_info.addr;
	event.length = bind->bind_info.length;
	event.access = bind->bind_info.mw_access_flags;
	call_enter(&call);

	int status = post_bind(qp, mw, bind);

	if (got_status(&call, status))
		event.rkey = mw->rkey;
	call_return(&call);
	return status;
}

PATCHER(KIND_CONTEXT, patch_window_calls)(struct object *context)
{
	PATCH_OP(context, alloc_mw, alloc_mw);
	PATCH_OP(context, dealloc_mw, dealloc_mw);
	PATCH_OP(context, bind_mw, bind_mw);
}
