/* SPDX-License-Identifier: MIT */
/* The fields of the firmware's commands, as Linux's include/linux/mlx5/mlx5_ifc.h names them. */
#pragma once

/* Each field is its offset and its size, which are the last two arguments of mailbox_get(). */
// clang-format off
#define QPC(offset) (0xc0 + (offset))
#define QP_OPT_PARAM_MASK	0x80, 32
#define QPC_ST			QPC(0x8), 8
#define QPC_PD			QPC(0x28), 24
#define QPC_MTU			QPC(0x40), 3
#define QPC_LOG_RQ_SIZE		QPC(0x49), 4
#define QPC_LOG_RQ_STRIDE	QPC(0x4d), 3
#define QPC_NO_SQ		QPC(0x50), 1
#define QPC_LOG_SQ_SIZE		QPC(0x51), 4
#define QPC_SEND_DBR_MODE	QPC(0x80), 2
#define QPC_REMOTE_QPN		QPC(0xa8), 24
#define QPC_LOG_SRA_MAX		QPC(0x388), 3
#define QPC_RETRY_COUNT		QPC(0x38d), 3
#define QPC_RNR_RETRY		QPC(0x390), 3
#define QPC_NEXT_SEND_PSN	QPC(0x3c8), 24
#define QPC_CQN_SND		QPC(0x3e8), 24
#define QPC_LOG_RRA_MAX		QPC(0x488), 3
#define QPC_RRE_RWE_RAE		QPC(0x490), 3
#define QPC_MIN_RNR_NAK		QPC(0x4a3), 5
#define QPC_NEXT_RCV_PSN	QPC(0x4a8), 24
#define QPC_CQN_RCV		QPC(0x4e8), 24
#define QPC_DBR_ADDR		QPC(0x500), 64
#define QPC_Q_KEY		QPC(0x540), 32
#define QPC_RQ_TYPE		QPC(0x565), 3
#define QPC_SRQN_RMPN_XRQN	QPC(0x568), 24
#define QPC_DBR_UMEM_ID		QPC(0x720), 32
#define QP_WQ_UMEM_OFFSET	0x800, 64
#define QP_WQ_UMEM_ID		0x840, 32

#define PATH(offset) QPC(0xc0 + (offset))
#define PATH_PKEY_INDEX		PATH(0x10), 16
#define PATH_GRH		PATH(0x28), 1
#define PATH_MLID		PATH(0x29), 7
#define PATH_RLID		PATH(0x30), 16
#define PATH_ACK_TIMEOUT	PATH(0x40), 5
#define PATH_SRC_ADDR_INDEX	PATH(0x48), 8
#define PATH_HOP_LIMIT		PATH(0x58), 8
#define PATH_TCLASS		PATH(0x64), 8
#define PATH_FLOW_LABEL		PATH(0x6c), 20
#define PATH_RGID_BYTE		(PATH(0x80) / 8)
#define PATH_DSCP		PATH(0x10a), 6
#define PATH_ETH_PRIO		PATH(0x121), 3
#define PATH_SL			PATH(0x124), 4
#define PATH_VHCA_PORT_NUM	PATH(0x128), 8

#define CQC(offset) (0x80 + (offset))
#define CQC_CQE_SZ		CQC(0x8), 3
#define CQC_CC			CQC(0xb), 1
#define CQC_CQE_COMP_EN		CQC(0x11), 1
#define CQC_LOG_CQ_SIZE		CQC(0x63), 5
#define CQ_UMEM_OFFSET		0x280, 64
#define CQ_UMEM_ID		0x2c0, 32

#define WQ(offset) (0x280 + (offset))
#define WQ_TYPE			WQ(0x0), 4
#define WQ_PD			WQ(0x48), 24
#define WQ_DBR_ADDR		WQ(0x80), 64
#define WQ_LOG_WQ_STRIDE	WQ(0x10c), 4
#define WQ_LOG_WQ_SZ		WQ(0x11b), 5
#define WQ_DBR_UMEM_ID		WQ(0x140), 32
#define WQ_UMEM_ID		WQ(0x160), 32
#define WQ_UMEM_OFFSET		WQ(0x180), 64

#define DCTC(offset) (0x80 + (offset))
#define DCTC_CQN		DCTC(0x48), 24
#define DCTC_RRE_RWE_RAE	DCTC(0x6c), 3
#define DCTC_MIN_RNR_NAK	DCTC(0x93), 5
#define DCTC_SRQN_XRQN		DCTC(0xa8), 24
#define DCTC_PD			DCTC(0xc8), 24
#define DCTC_DC_ACCESS_KEY	DCTC(0x100), 64
#define DCTC_MTU		DCTC(0x145), 3
#define DCTC_PORT		DCTC(0x148), 8
#define DCTC_PKEY_INDEX		DCTC(0x150), 16

#define MKC(offset) (0x80 + (offset))
#define MKC_FREE		MKC(0x1), 1
#define MKC_UMR_EN		MKC(0x10), 1
#define MKC_A			MKC(0x11), 1
#define MKC_RW			MKC(0x12), 1
#define MKC_RR			MKC(0x13), 1
#define MKC_LW			MKC(0x14), 1
#define MKC_MKEY_7_0		MKC(0x38), 8
#define MKC_LENGTH64		MKC(0x60), 1
#define MKC_PD			MKC(0x68), 24
#define MKC_START_ADDR		MKC(0x80), 64
#define MKC_LEN			MKC(0xc0), 64
// clang-format on

enum {
	SERVICE_DCI = 5,
	RQ_OWN = 0,
	RQ_SHARED = 1,
	WQ_LINKED_LIST = 0,
	WQ_CYCLIC = 1,
	OPTION_RRE = 1 << 1,
	OPTION_RAE = 1 << 2,
	OPTION_RWE = 1 << 3,
	OPTION_RNR_TIMEOUT = 1 << 6,
};
