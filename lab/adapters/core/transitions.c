// SPDX-License-Identifier: MIT
/*
 * The attributes that each change of a QP's state requires and allows: IBA volume 1, 11.2.5.2, as
 * Linux applies it in core/verbs.c, hw/mlx5/qp.c (DC) and hw/efa/efa_verbs.c (SRD).
 */
#include "commands.h"

#define RC (1 << TRANSPORT_RC)
#define UC (1 << TRANSPORT_UC)
#define UD (1 << TRANSPORT_UD)
#define DCI (1 << TRANSPORT_DCI)
#define DCT (1 << TRANSPORT_DCT)
#define SRD (1 << TRANSPORT_SRD)

#define PLACE (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RUNNING_UC \
	(IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE)
#define RUNNING_RC (RUNNING_UC | IBV_QP_MIN_RNR_TIMER | IBV_QP_RATE_LIMIT)
#define RUNNING_UD (IBV_QP_CUR_STATE | IBV_QP_QKEY)

static const struct transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	uint32_t transports;
	uint32_t required;
	uint32_t optional;
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, RC | UC | DCT, PLACE | IBV_QP_ACCESS_FLAGS },
	{ IBV_QPS_RESET, IBV_QPS_INIT, UD | SRD, PLACE | IBV_QP_QKEY },
	{ IBV_QPS_RESET, IBV_QPS_INIT, DCI, PLACE },

	{ IBV_QPS_INIT, IBV_QPS_INIT, RC | UC, 0, PLACE | IBV_QP_ACCESS_FLAGS },
	{ IBV_QPS_INIT, IBV_QPS_INIT, UD | SRD, 0, PLACE | IBV_QP_QKEY },
	{ IBV_QPS_INIT, IBV_QPS_INIT, DCI, 0, PLACE },

	{ IBV_QPS_INIT, IBV_QPS_RTR, RC, PEER | RESPONDER,
	  IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_INIT, IBV_QPS_RTR, UC, PEER,
	  IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_INIT, IBV_QPS_RTR, UD | SRD, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	{ IBV_QPS_INIT, IBV_QPS_RTR, DCI, IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV },
	{ IBV_QPS_INIT, IBV_QPS_RTR, DCT, IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU },

	{ IBV_QPS_RTR, IBV_QPS_RTS, RC, IBV_QP_SQ_PSN | REQUESTER, RUNNING_RC },
	{ IBV_QPS_RTR, IBV_QPS_RTS, UC, IBV_QP_SQ_PSN, RUNNING_UC },
	{ IBV_QPS_RTR, IBV_QPS_RTS, UD, IBV_QP_SQ_PSN, RUNNING_UD },
	{ IBV_QPS_RTR, IBV_QPS_RTS, SRD, IBV_QP_SQ_PSN, RUNNING_UD | IBV_QP_RNR_RETRY },
	{ IBV_QPS_RTR, IBV_QPS_RTS, DCI, IBV_QP_SQ_PSN | REQUESTER, IBV_QP_MIN_RNR_TIMER },

	{ IBV_QPS_RTS, IBV_QPS_RTS, RC, 0, RUNNING_RC },
	{ IBV_QPS_RTS, IBV_QPS_RTS, UC, 0, RUNNING_UC },
	{ IBV_QPS_RTS, IBV_QPS_RTS, UD | SRD, 0, RUNNING_UD },
	{ IBV_QPS_RTS, IBV_QPS_RTS, DCI, 0, IBV_QP_MIN_RNR_TIMER },
	{ IBV_QPS_RTS, IBV_QPS_SQD, RC | UC | UD | SRD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },

	{ IBV_QPS_SQD, IBV_QPS_RTS, RC, 0, RUNNING_RC },
	{ IBV_QPS_SQD, IBV_QPS_RTS, UC, 0, RUNNING_UC },
	{ IBV_QPS_SQD, IBV_QPS_RTS, UD | SRD, 0, RUNNING_UD },
	{ IBV_QPS_SQE, IBV_QPS_RTS, UC, 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS },
	{ IBV_QPS_SQE, IBV_QPS_RTS, UD | SRD, 0, RUNNING_UD },
};

bool transition_is_legal(enum transport transport, enum ibv_qp_state from, enum ibv_qp_state to,
			 uint32_t mask)
{
	mask &= ~IBV_QP_STATE;
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return !mask && transport != TRANSPORT_DCT &&
		       (to == IBV_QPS_RESET || from != IBV_QPS_RESET);
	for (size_t i = 0; i < sizeof(transitions) / sizeof(*transitions); i++) {
		const struct transition *row = &transitions[i];

		if (row->from == from && row->to == to && row->transports & 1 << transport)
			return (mask & ~row->optional) == row->required;
	}
	return false;
}
