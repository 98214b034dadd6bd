// SPDX-License-Identifier: MIT
/* The commands that move a QP from state to state. */
#include "commands.h"
#include "fields.h"
#include "ibvtrace/semantics.h"

/* The three bits are in the same order in a QP and in a DC target. */
static uint32_t remote_access(unsigned int rre_rwe_rae)
{
	return (rre_rwe_rae & 4 ? IBV_ACCESS_REMOTE_READ : 0) |
	       (rre_rwe_rae & 2 ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       (rre_rwe_rae & 1 ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

void publish_dct_state(const struct creation *creation)
{
	struct object *dct = creation->call.subject;
	struct mailbox in = creation->in;
	const uint32_t mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_PATH_MTU |
			      IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;
	devx_dct_state_event event = {
		.head.record = { .event = EVENT_devx_dct_state, .phase = PHASE_RETURN, .depth = self.depth, .present = mask, },
		.qp = dct->serial,
		.attr_mask = mask,
		.qp_state = IBV_QPS_RTR,
		.path_mtu = (int32_t)mailbox_get(in, DCTC_MTU),
		.qp_access_flags = remote_access(mailbox_get(in, DCTC_RRE_RWE_RAE)),
		.pkey_index = mailbox_get(in, DCTC_PKEY_INDEX),
		.port_num = mailbox_get(in, DCTC_PORT),
		.min_rnr_timer = mailbox_get(in, DCTC_MIN_RNR_NAK),
	};

	publish_fact(&event.head.record, sizeof(event), NULL, 0, &dct->kept);
}

/*
 * The attributes that each transition always takes, of any QP and of a reliable or connected one.
 */
static const struct transition {
	uint16_t opcode;
	enum ibv_qp_state state;
	uint32_t always;
	uint32_t if_connected;
	uint32_t if_reliable;
} transitions[] = {
	{ 0x502, IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX, IBV_QP_ACCESS_FLAGS },
	{ 0x503, IBV_QPS_RTR, 0, IBV_QP_PATH_MTU | IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
	  IBV_QP_PATH_MTU | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
	{ 0x504, IBV_QPS_RTS, IBV_QP_SQ_PSN, 0,
	  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC },
	{ 0x505, IBV_QPS_RTS },
	{ 0x506, IBV_QPS_RTS },
	{ 0x507, IBV_QPS_ERR },
	{ 0x50a, IBV_QPS_RESET },
	{ 0x50e, IBV_QPS_INIT },
};

static const struct transition *find_transition(struct mailbox in)
{
	for (size_t i = 0; i < COUNT(transitions); i++) {
		bool has_context = transitions[i].state != IBV_QPS_ERR &&
				   transitions[i].state != IBV_QPS_RESET;

		if (transitions[i].opcode == command_opcode(in) &&
		    (!has_context || in.size >= QPC(0x740) / 8))
			return &transitions[i];
	}
	return NULL;
}

bool is_qp_transition(struct mailbox in)
{
	return find_transition(in);
}

/* On RoCE a path is global whatever its GRH bit says, and has its class as a DSCP. */
static struct address_vector read_path(const struct object *qp, struct mailbox in)
{
	bool roce = qp_is_on_ethernet(qp);
	struct address_vector path = {
		.port_num = mailbox_get(in, PATH_VHCA_PORT_NUM) ?: qp->port,
		.dlid = roce ? 0 : mailbox_get(in, PATH_RLID),
		.sl = roce ? mailbox_get(in, PATH_ETH_PRIO) : mailbox_get(in, PATH_SL),
		.is_global = roce || mailbox_get(in, PATH_GRH),
		.src_path_bits = mailbox_get(in, PATH_MLID),
	};

	if (path.is_global) {
		memcpy(&path.dgid, in.bytes + PATH_RGID_BYTE, sizeof(path.dgid));
		path.sgid_index = mailbox_get(in, PATH_SRC_ADDR_INDEX);
		path.hop_limit = mailbox_get(in, PATH_HOP_LIMIT);
		path.traffic_class =
			mailbox_get(in, PATH_TCLASS) ?: mailbox_get(in, PATH_DSCP) << 2;
		path.flow_label = mailbox_get(in, PATH_FLOW_LABEL);
	}
	return path;
}

static uint32_t mask_of(const struct transition *transition, const struct object *qp,
			uint32_t options)
{
	uint32_t mask = IBV_QP_STATE | transition->always;

	if (qp_type_is(qp->qp_type, QP_CONNECTED))
		mask |= transition->if_connected |
			(options & (OPTION_RRE | OPTION_RWE | OPTION_RAE) ? IBV_QP_ACCESS_FLAGS :
									    0);
	if (qp_type_is(qp->qp_type, QP_RELIABLE))
		mask |= transition->if_reliable |
			(options & OPTION_RNR_TIMEOUT ? IBV_QP_MIN_RNR_TIMER : 0);
	if (qp->qp_type == IBV_QPT_UD && mask & IBV_QP_PORT)
		mask |= IBV_QP_QKEY;
	/* A DC initiator never responds. */
	if (qp->qp_type == VENDOR_QPT_DCI)
		mask &= ~(IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	return mask;
}

void describe_transition(ibv_modify_qp_event *event, const struct object *qp, struct mailbox in)
{
	const struct transition *transition = find_transition(in);
	uint32_t options = mailbox_get(in, QP_OPT_PARAM_MASK);
	uint32_t mask = mask_of(transition, qp, options);
	/* After INIT, a command changes only the rights that its options name. */
	uint32_t changed = mask & IBV_QP_PORT ? UINT32_MAX :
						remote_access(!!(options & OPTION_RRE) << 2 |
							      !!(options & OPTION_RWE) << 1 |
							      !!(options & OPTION_RAE));

#define TAKE(bit, name, value) event->name = mask & (bit) ? (value) : 0
	event->attr_mask = event->head.record.present = mask;
	event->qp_state = transition->state;
	TAKE(IBV_QP_PORT, port_num, mailbox_get(in, PATH_VHCA_PORT_NUM));
	TAKE(IBV_QP_PKEY_INDEX, pkey_index, mailbox_get(in, PATH_PKEY_INDEX));
	TAKE(IBV_QP_QKEY, qkey, mailbox_get(in, QPC_Q_KEY));
	TAKE(IBV_QP_ACCESS_FLAGS, qp_access_flags,
	     (remote_access(mailbox_get(in, QPC_RRE_RWE_RAE)) & changed) | (qp->access & ~changed));
	TAKE(IBV_QP_PATH_MTU, path_mtu, (int32_t)mailbox_get(in, QPC_MTU));
	TAKE(IBV_QP_DEST_QPN, dest_qp_num, mailbox_get(in, QPC_REMOTE_QPN));
	TAKE(IBV_QP_RQ_PSN, rq_psn, mailbox_get(in, QPC_NEXT_RCV_PSN));
	TAKE(IBV_QP_SQ_PSN, sq_psn, mailbox_get(in, QPC_NEXT_SEND_PSN));
	TAKE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 1U << mailbox_get(in, QPC_LOG_RRA_MAX));
	TAKE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, 1U << mailbox_get(in, QPC_LOG_SRA_MAX));
	TAKE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, mailbox_get(in, QPC_MIN_RNR_NAK));
	TAKE(IBV_QP_TIMEOUT, timeout, mailbox_get(in, PATH_ACK_TIMEOUT));
	TAKE(IBV_QP_RETRY_CNT, retry_cnt, mailbox_get(in, QPC_RETRY_COUNT));
	TAKE(IBV_QP_RNR_RETRY, rnr_retry, mailbox_get(in, QPC_RNR_RETRY));
	if (mask & IBV_QP_AV) {
		GROUP_SET(event, ah_port_num, read_path(qp, in));
		event->head.record.present |= event->ah_is_global ? HAS_GRH : 0;
	}
}
