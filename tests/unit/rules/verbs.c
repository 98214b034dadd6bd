// SPDX-License-Identifier: MIT
#include "scene.h"

#define GOOD_OPERATIONS 300

struct memory register_memory(struct program *program, uint32_t access)
{
	uint32_t index = ++scene.counter;
	struct memory memory = { next_serial(program, KIND_MR), 0x7f0000000000 + index * 0x10000ULL,
				 index << 8 | 1, index << 8 | 2 };

	CALLS(program, ibv_reg_mr, WITH(HAS_ADDR | HAS_ATTRIBUTES | HAS_ACCESS), .pd = program->pd,
	      .addr = memory.addr, .length = REGION_SIZE, .access = access, .mr = memory.mr,
	      .lkey = memory.lkey, .rkey = memory.rkey);
	return memory;
}

void deregister(struct program *program, struct memory memory)
{
	CALLS(program, ibv_dereg_mr, .mr = memory.mr);
}

void make_qp(struct end *end, bool signal_all)
{
	struct program *program = end->program;

	end->qp = next_serial(program, KIND_QP);
	/* Each host counts from the same number. */
	end->number = scene.shape.two_hosts ? 16 + end->qp : ++scene.counter;
	CALLS(program, ibv_create_qp,
	      WITH(HAS_ATTRIBUTES | (end->type == VENDOR_QPT_DCT ? HAS_DC_KEY : 0)),
	      .dc_key = DC_KEY, .pd = program->pd, .qp_type = end->type, .send_cq = end->cq,
	      .recv_cq = end->cq, .srq = end->srq, .max_send_wr = DEPTH / 2,
	      .sq_sig_all = signal_all, .qp = end->qp, .qp_num = end->number,
	      .granted_send_wr = DEPTH, .granted_recv_wr = DEPTH, .granted_send_sge = 2,
	      .granted_recv_sge = 2, .granted_inline_data = 64);
	if (!scene.shape.cm)
		return;
	end->cm_id = next_serial(program, KIND_CM_ID);
	CALLS(program, rdma_create_id, .ps = RDMA_PS_TCP, .cm_id = end->cm_id);
	CALLS(program, rdma_create_qp, .cm_id = end->cm_id, .qp = end->qp);
}

struct end *make_end(struct program *program, int type)
{
	struct end *end = scene_allocate(sizeof(*end));

	*end = (struct end){ program,
			     .type = type,
			     .cq = next_serial(program, KIND_CQ),
			     .channel = next_serial(program, KIND_CHANNEL),
			     .memory = register_memory(program, ALL_ACCESS),
			     .attributes = scene_allocate(sizeof(*end->attributes)) };
	*end->attributes = (ibv_modify_qp_event){ .path_mtu = IBV_MTU_1024,
						  .rq_psn = 0x10,
						  .sq_psn = 0x10,
						  .qkey = 0x1111,
						  .qp_access_flags = ALL_ACCESS,
						  .port_num = 1,
						  .timeout = 14,
						  .retry_cnt = 7,
						  .rnr_retry = 7,
						  .min_rnr_timer = 12,
						  .max_rd_atomic = 4,
						  .max_dest_rd_atomic = 4,
						  .ah_port_num = 1,
						  .ah_sgid_index = 1,
						  .ah_hop_limit = 1 };
	CALLS(program, ibv_create_comp_channel, .context = program->context,
	      .channel = end->channel);
	CALLS(program, ibv_create_cq, WITH(HAS_ATTRIBUTES), .context = program->context,
	      .channel = end->channel, .cq = end->cq, .granted_cqe = CQ_SIZE);
	if (scene.shape.srq) {
		end->srq = next_serial(program, KIND_SRQ);
		CALLS(program, ibv_create_srq, WITH(HAS_ATTRIBUTES), .pd = program->pd,
		      .srq = end->srq, .granted_wr = DEPTH, .granted_sge = 2);
	}
	make_qp(end, false);
	return end;
}

void aim(struct end *end, struct end *peer)
{
	end->peer = peer;
	end->attributes->dest_qp_num = peer->number;
	end->attributes->ah_is_global = !scene.shape.infiniband;
	end->attributes->ah_dlid = peer->program->lid;
	end->attributes->ah_dgid = peer->program->gid;
}

void modify(struct end *end, enum ibv_qp_state state, uint32_t mask, int error)
{
	ibv_modify_qp_event *event = end->attributes;

	event->qp = end->qp;
	event->qp_state = state;
	event->attr_mask = mask;
	event->head.record.present = mask | (mask & IBV_QP_AV && event->ah_is_global ? HAS_GRH : 0);
	play_call(end->program, EVENT_ibv_modify_qp, error, event);
}

void move(struct end *end, enum ibv_qp_state state)
{
	static const uint32_t masks[][IBV_QPS_ERR + 1] = {
		[IBV_QPT_RC] = { 0, INIT_MASK, RTR_MASK, RTS_MASK },
		[IBV_QPT_UC] = { 0, INIT_MASK,
				 RTR_MASK & ~(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
				 IBV_QP_SQ_PSN },
		[IBV_QPT_UD] = { 0, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0,
				 IBV_QP_SQ_PSN },
	};
	int like = end->type == VENDOR_QPT_SRD || end->type == VENDOR_QPT_DCI ? IBV_QPT_UD :
		   end->type == VENDOR_QPT_DCT				      ? IBV_QPT_UC :
										end->type;

	modify(end, state, IBV_QP_STATE | masks[like][state], 0);
	if (state != IBV_QPS_RESET)
		return;
	end->freed[true] = end->posted[true];
	if (!end->srq)
		end->freed[false] = end->posted[false];
}

void cm_event(struct end *end, enum rdma_cm_event_type type, int status)
{
	CALLS(end->program, rdma_get_cm_event, .cm_channel = 1, .event_type = type,
	      .cm_id = end->cm_id, .status = status);
}

void set_up(struct end *end)
{
	const ibv_modify_qp_event *to = end->attributes;
	struct program *program = end->program;

	move(end, IBV_QPS_INIT);
	if (end->cm_id) {
		ENTERS(program, rdma_accept, .cm_id = end->cm_id);
		program->depth++;
	}
	if (!scene.shape.iwarp) {
		move(end, IBV_QPS_RTR);
		move(end, IBV_QPS_RTS);
	}
	if (end->cm_id) {
		program->depth--;
		RETURNS(program, rdma_accept, 0, .cm_id = end->cm_id);
		cm_event(end, RDMA_CM_EVENT_ESTABLISHED, 0);
	}
	if (!qp_type_is(end->type, QP_ADDRESSED))
		return;
	end->ah = next_serial(program, KIND_AH);
	CALLS(program, ibv_create_ah, WITH(HAS_ATTRIBUTES), .pd = program->pd, .port_num = 1,
	      .dlid = to->ah_dlid, .is_global = to->ah_is_global, .dgid = to->ah_dgid,
	      .ah = end->ah);
}

void make_pair(int type)
{
	here = make_end(client, type);
	there = make_end(server, type);
	aim(here, there);
	aim(there, here);
}

void set_up_pair(void)
{
	set_up(there);
	set_up(here);
}

void connect_pair(int type)
{
	make_pair(type);
	set_up_pair();
	for (int i = 0; scene.shape.warm && i < GOOD_OPERATIONS; i++)
		exchange(i % 3 ? here : there, i);
}

struct work work_of(const struct end *end, int opcode, uint32_t length)
{
	const struct end *peer = end->peer ?: end;

	return (struct work){ opcode,
			      ++scene.counter,
			      IBV_SEND_SIGNALED,
			      1,
			      { { end->memory.addr, length, end->memory.lkey } },
			      peer->memory.addr,
			      peer->memory.rkey,
			      peer->number,
			      peer->attributes->qkey,
			      DC_KEY };
}

void post(struct end *end, struct work *work)
{
	bool is_send = work->opcode != RECEIVE_OPCODE;
	bool remote = work->opcode != IBV_WR_SEND && work->opcode != IBV_WR_SEND_WITH_IMM;
	uint32_t present = HAS_NUMBER | HAS_QUEUED | HAS_LENGTH;
	size_t size = work->num_sge * sizeof(struct sge);
	uint64_t length = 0;

	for (int i = 0; i < work->num_sge; i++)
		length += work->sges[i].length;
	work->number = ++end->posted[is_send];

	uint32_t queued = work->number - end->freed[is_send];

	if (!is_send)
		return play(end->program, end->srq ? EVENT_ibv_post_srq_recv : EVENT_ibv_post_recv,
			    PHASE_ONCE, 0,
			    &(receive_event){ .head.present = present,
					      .qp = end->srq ?: end->qp,
					      .number = work->number,
					      .queued = queued,
					      .num_sge = work->num_sge,
					      .wr_id = work->wr_id,
					      .length = length },
			    work->sges, size);
	present |= (end->ah ? HAS_DATAGRAM : 0) | (end->type == VENDOR_QPT_DCI ? HAS_DC_KEY : 0);
	if (remote && end->type != IBV_QPT_UD)
		present |= HAS_RKEY | HAS_REMOTE_ADDR;
	play(end->program, EVENT_ibv_post_send, PHASE_ONCE, 0,
	     &(ibv_post_send_event){ .head.present = present,
				     .qp = end->qp,
				     .number = work->number,
				     .queued = queued,
				     .wr_api = scene.shape.threads,
				     .num_sge = work->num_sge,
				     .opcode = work->opcode,
				     .wr_id = work->wr_id,
				     .length = length,
				     .send_flags = work->flags,
				     .rkey = work->rkey,
				     .remote_addr = work->remote_addr,
				     .ah = end->ah,
				     .remote_qpn = work->remote_qpn,
				     .remote_qkey = work->remote_qkey,
				     .dc_key = work->dc_key },
	     work->sges, size);
}

struct work posted(struct end *end, int opcode, uint32_t length)
{
	struct work work = work_of(end, opcode, length);

	post(end, &work);
	return work;
}

void refuse(struct end *end, const struct work *work, uint32_t count, int error)
{
	bool is_send = work->opcode != RECEIVE_OPCODE;
	uint32_t srq = is_send ? 0 : end->srq;
	enum event_id receive = srq ? EVENT_ibv_post_srq_recv : EVENT_ibv_post_recv;

	end->posted[is_send] -= count;
	FACT(end->program, post_failed, .head.present = HAS_QUEUED,
	     .call = is_send ? EVENT_ibv_post_send : receive, .qp = srq ? 0 : end->qp, .srq = srq,
	     .wr_id = work->wr_id, .count = count, .error = error,
	     .queued = end->posted[is_send] - end->freed[is_send]);
}

void complete(struct end *end, const struct work *work, enum ibv_wc_status status)
{
	bool is_send = work->opcode != RECEIVE_OPCODE;
	enum queue_side side = is_send ? QUEUE_SEND : QUEUE_RECV;

	if (work->number > end->freed[is_send])
		end->freed[is_send] = work->number;
	FACT(in_thread(end->program, scene.shape.threads), completion,
	     .head.present = HAS_QP_NUM | (status ? 0 : HAS_NUMBER | HAS_OPCODE), .cq = end->cq,
	     .qp = end->qp, .wr_id = work->wr_id, .status = status, .vendor_err = work->vendor_err,
	     .qp_num = end->number, .queue = status ? QUEUE_UNKNOWN : side,
	     .number = status ? 0 : work->number, .empty_polls = end->empty_polls);
}

void succeed(struct end *end, const struct work *work)
{
	complete(end, work, IBV_WC_SUCCESS);
}

void exchange(struct end *end, uint32_t length)
{
	struct work receive = posted(end->peer, RECEIVE_OPCODE, length + 40);
	struct work send = posted(end, IBV_WR_SEND, length);

	end->empty_polls++;
	end->peer->empty_polls++;
	succeed(end->peer, &receive);
	succeed(end, &send);
}

void spin(struct end *end, unsigned int milliseconds)
{
	for (unsigned int passed = 0; passed < milliseconds; passed += 100) {
		FACT(in_thread(end->program, scene.shape.threads), empty_polls, .cq = end->cq,
		     .total = end->empty_polls += 1000);
		idle(100);
	}
}

void arm(struct end *end, bool then_poll)
{
	CALLS(end->program, ibv_req_notify_cq, .cq = end->cq);
	if (then_poll)
		FACT(end->program, empty_polls, .cq = end->cq, .after_arming = true,
		     .total = ++end->empty_polls);
}
