// SPDX-License-Identifier: MIT
/* The firmware's commands on QPs and DC targets. */
#include "core/ports.h"
#include "firmware.h"

enum service_type {
	ST_RC = 0,
	ST_UC = 1,
	ST_UD = 2,
	ST_DCI = 5,
};

enum receive_queue_type {
	RQ_REGULAR = 0,
	RQ_SHARED = 1,
};

/* The firmware numbers the states as the verbs do, except for these two. */
#define FIRMWARE_STATE_SQE 4
#define FIRMWARE_STATE_SQD 5

static uint32_t remote_access(uint32_t rre_rwe_rae)
{
	return (rre_rwe_rae & 4 ? IBV_ACCESS_REMOTE_READ : 0) |
	       (rre_rwe_rae & 2 ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (rre_rwe_rae & 1 ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

static bool use(struct firmware_command *command, enum kind kind, struct field field,
		uint32_t *handle)
{
	*handle = field_get(command, field);
	return firmware_use(command, kind, field);
}

static bool assign_number(struct firmware_command *command)
{
	return number_assign(command->object) ||
	       firmware_refuse(command, STATUS_NO_RESOURCES, IN_OPCODE);
}

static bool set_transport(struct firmware_command *command, struct qp *qp)
{
	switch (field_get(command, QPC_ST)) {
	case ST_RC:
		qp->transport = TRANSPORT_RC;
		return true;
	case ST_UC:
		qp->transport = TRANSPORT_UC;
		return true;
	case ST_UD:
		qp->transport = TRANSPORT_UD;
		return true;
	case ST_DCI:
		qp->transport = TRANSPORT_DCI;
		return true;
	default:
		return firmware_refuse(command, STATUS_BAD_PARAM, QPC_ST);
	}
}

/* One umem holds the receive ring and then the send ring. */
static bool place_rings(struct firmware_command *command, struct qp *qp)
{
	if (field_get(command, QPC_RQ_TYPE) == RQ_REGULAR) {
		qp->recv.count = 1U << field_get(command, QPC_LOG_RQ_SIZE);
		qp->recv.stride = 16U << field_get(command, QPC_LOG_RQ_STRIDE);
	}
	if (qp->recv.stride > MAX_RECV_WQE)
		return firmware_refuse(command, STATUS_BAD_PARAM, QPC_LOG_RQ_STRIDE);
	if (!field_get(command, QPC_NO_SQ))
		qp->send.count = 1U << field_get(command, QPC_LOG_SQ_SIZE);
	qp->send.stride = MLX5_SEND_WQE_BB;

	const uint64_t recv_size = (uint64_t)qp->recv.count * qp->recv.stride;
	const uint64_t size = recv_size + (uint64_t)qp->send.count * qp->send.stride;

	if (!size)
		return true;
	if (!firmware_place(command, QP_UMEM_ID, QP_UMEM_OFFSET, size, &qp->recv.entries) ||
	    !firmware_place(command, QPC_DBR_UMEM_ID, QPC_DBR_ADDR, 8, &qp->recv.doorbell))
		return false;
	qp->send.entries = qp->recv.entries + recv_size;
	qp->send.doorbell = qp->recv.doorbell + MLX5_SND_DBR * sizeof(uint32_t);
	return true;
}

bool firmware_create_qp(struct firmware_command *command)
{
	struct qp *qp = &command->object->qp;
	const uint32_t rq_type = field_get(command, QPC_RQ_TYPE);

	if (command->length < QP_COMMAND_SIZE)
		return firmware_refuse(command, STATUS_BAD_INPUT_LENGTH, IN_OPCODE);
	qp->user_index = field_get(command, QPC_USER_INDEX);
	return set_transport(command, qp) && firmware_use(command, KIND_PD, QPC_PD) &&
	       (field_get(command, QPC_NO_SQ) ||
		use(command, KIND_CQ, QPC_CQN_SND, &qp->send_cq)) &&
	       (rq_type > RQ_SHARED || use(command, KIND_CQ, QPC_CQN_RCV, &qp->recv_cq)) &&
	       (rq_type != RQ_SHARED || use(command, KIND_SRQ, QPC_SRQN_RMPN_XRQN, &qp->srq)) &&
	       place_rings(command, qp) && assign_number(command);
}

static bool set_mtu(struct firmware_command *command, struct field field)
{
	const uint8_t mtu = field_get(command, field);

	command->object->qp.attr.path_mtu = mtu;
	return (mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096) ||
	       firmware_refuse(command, STATUS_BAD_PARAM, field);
}

bool firmware_create_dct(struct firmware_command *command)
{
	struct qp *qp = &command->object->qp;

	qp->transport = TRANSPORT_DCT;
	qp->state = IBV_QPS_RTR;
	qp->user_index = field_get(command, DCTC_USER_INDEX);
	qp->dc_key = field_get(command, DCTC_DC_ACCESS_KEY);
	qp->attr.qp_access_flags = remote_access(field_get(command, DCTC_RRE_RWE_RAE));
	qp->attr.max_dest_rd_atomic = 1 << LOG_MAX_READS;
	qp->attr.min_rnr_timer = field_get(command, DCTC_MIN_RNR_NAK);
	return firmware_use(command, KIND_PD, DCTC_PD) &&
	       use(command, KIND_CQ, DCTC_CQN, &qp->recv_cq) &&
	       use(command, KIND_SRQ, DCTC_SRQN_XRQN, &qp->srq) && set_mtu(command, DCTC_MTU) &&
	       assign_number(command);
}

static bool to_init(struct firmware_command *command)
{
	struct ib_uverbs_modify_qp *attr = &command->object->qp.attr;

	if (field_get(command, PATH_VHCA_PORT_NUM) > 1)
		return firmware_refuse(command, STATUS_BAD_PARAM, PATH_VHCA_PORT_NUM);
	attr->qp_access_flags = remote_access(field_get(command, QPC_RRE_RWE_RAE));
	attr->qkey = field_get(command, QPC_Q_KEY);
	return true;
}

static bool to_rtr(struct firmware_command *command)
{
	const struct port *port = &device_of(command->object)->port;
	struct qp *qp = &command->object->qp;
	struct ib_uverbs_qp_dest *dest = &qp->attr.dest;

	dest->dlid = field_get(command, PATH_RLID);
	dest->is_global = port->is_ethernet || field_get(command, PATH_GRH);
	dest->sgid_index = field_get(command, PATH_SRC_ADDR_INDEX);
	memcpy(dest->dgid, &command->in[PATH_RGID_RIP.offset / 32], sizeof(dest->dgid));
	if (dest->is_global && !port_has_gid(port, dest->sgid_index))
		return firmware_refuse(command, STATUS_BAD_PARAM, PATH_SRC_ADDR_INDEX);
	if (field_get(command, QPC_LOG_RRA_MAX) > LOG_MAX_READS)
		return firmware_refuse(command, STATUS_BAD_PARAM, QPC_LOG_RRA_MAX);
	qp->attr.dest_qp_num = field_get(command, QPC_REMOTE_QPN);
	qp->attr.rq_psn = field_get(command, QPC_NEXT_RCV_PSN);
	qp->attr.min_rnr_timer = field_get(command, QPC_MIN_RNR_NAK);
	qp->attr.max_dest_rd_atomic = 1 << field_get(command, QPC_LOG_RRA_MAX);
	qp->attr.qp_access_flags |= remote_access(field_get(command, QPC_RRE_RWE_RAE));
	return qp->transport == TRANSPORT_UD || set_mtu(command, QPC_MTU);
}

static bool to_rts(struct firmware_command *command)
{
	struct ib_uverbs_modify_qp *attr = &command->object->qp.attr;

	if (field_get(command, QPC_LOG_SRA_MAX) > LOG_MAX_READS)
		return firmware_refuse(command, STATUS_BAD_PARAM, QPC_LOG_SRA_MAX);
	attr->sq_psn = field_get(command, QPC_NEXT_SEND_PSN);
	attr->timeout = field_get(command, PATH_ACK_TIMEOUT);
	attr->retry_cnt = field_get(command, QPC_RETRY_COUNT);
	attr->rnr_retry = field_get(command, QPC_RNR_RETRY);
	return true;
}

static bool to_reset(struct firmware_command *command)
{
	send_queue_await_doorbell(command->object);
	return true;
}

static bool query(struct firmware_command *command)
{
	const struct qp *qp = &command->object->qp;
	uint32_t state = qp->state;

	if (state == IBV_QPS_SQE || state == IBV_QPS_SQD)
		state = state == IBV_QPS_SQE ? FIRMWARE_STATE_SQE : FIRMWARE_STATE_SQD;
	field_set(command, QPC_STATE, state);
	field_set(command, QPC_MTU, qp->attr.path_mtu);
	field_set(command, QPC_REMOTE_QPN, qp->attr.dest_qp_num);
	field_set(command, PATH_RLID, qp->attr.dest.dlid);
	field_set(command, QPC_NEXT_SEND_PSN, qp->attr.sq_psn);
	field_set(command, QPC_NEXT_RCV_PSN, qp->attr.rq_psn);
	memcpy(&command->out[PATH_RGID_RIP.offset / 32], qp->attr.dest.dgid,
	       sizeof(qp->attr.dest.dgid));
	return true;
}

static const struct transition {
	enum firmware_opcode opcode;
	enum ibv_qp_state from; /* UNKNOWN stands for any state */
	enum ibv_qp_state to;
	bool (*apply)(struct firmware_command *command);
} transitions[] = {
	{ RST2INIT_QP, IBV_QPS_RESET, IBV_QPS_INIT, to_init },
	{ INIT2INIT_QP, IBV_QPS_INIT, IBV_QPS_INIT },
	{ INIT2RTR_QP, IBV_QPS_INIT, IBV_QPS_RTR, to_rtr },
	{ RTR2RTS_QP, IBV_QPS_RTR, IBV_QPS_RTS, to_rts },
	{ RTS2RTS_QP, IBV_QPS_RTS, IBV_QPS_RTS },
	{ TO_ERR_QP, IBV_QPS_UNKNOWN, IBV_QPS_ERR },
	{ TO_RST_QP, IBV_QPS_UNKNOWN, IBV_QPS_RESET, to_reset },
	{ DRAIN_DCT, IBV_QPS_UNKNOWN, IBV_QPS_ERR },
};

bool firmware_modify_qp(struct firmware_command *command)
{
	const struct transition *transition = transitions;

	if (field_get(command, IN_OPCODE) == QUERY_QP)
		return query(command);
	while (transition->opcode != field_get(command, IN_OPCODE)) {
		if (++transition == transitions + sizeof(transitions) / sizeof(*transitions))
			return firmware_refuse(command, STATUS_BAD_OP, IN_OPCODE);
	}
	if (transition->from != IBV_QPS_UNKNOWN && transition->from != command->object->qp.state)
		return firmware_refuse(command, STATUS_BAD_QP_STATE, IN_OPCODE);
	if (transition->apply && !transition->apply(command))
		return false;
	qp_enter(command->object, transition->to);
	return true;
}
