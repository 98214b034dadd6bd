// SPDX-License-Identifier: MIT
#include "constants.h"

#include "rdmares.h"

/* clang-format off */
const struct name rdmares_kinds[] = {
	{ RDMARES_QP, "qp" },
	{ RDMARES_CQ, "cq" },
	{ RDMARES_MR, "mr" },
	{ RDMARES_PD, "pd" },
	{ RDMARES_SRQ, "srq" },
	{ RDMARES_CM_ID, "cm_id" },
	{ RDMARES_CONTEXT, "context" },
	{ 0 },
};

const struct name rdmares_port_states[] = {
	{ 0, "NOP" },
	{ 1, "DOWN" },
	{ 2, "INIT" },
	{ 3, "ARMED" },
	{ 4, "ACTIVE" },
	{ 5, "ACTIVE_DEFER" },
	{ 0 },
};

const struct name rdmares_physical_states[] = {
	{ 1, "SLEEP" },
	{ 2, "POLLING" },
	{ 3, "DISABLED" },
	{ 4, "TRAINING" },
	{ 5, "LINK_UP" },
	{ 6, "LINK_ERROR_RECOVER" },
	{ 7, "PHY_TEST" },
	{ 0 },
};

const struct name rdmares_qp_types[] = {
	{ 0, "SMI" },
	{ 1, "GSI" },
	{ 2, "RC" },
	{ 3, "UC" },
	{ 4, "UD" },
	{ 5, "RAW_IPV6" },
	{ 6, "RAW_ETHERTYPE" },
	{ 8, "RAW_PACKET" },
	{ 9, "XRC_INI" },
	{ 10, "XRC_TGT" },
	{ RDMARES_QP_SRD, "SRD" },
	{ RDMARES_QP_DCI, "DCI" },
	{ RDMARES_QP_DCT, "DCT" },
	{ RDMARES_QP_DRIVER, "DRIVER" },
	{ 0 },
};

const struct name rdmares_qp_states[] = {
	{ 0, "RESET" },
	{ 1, "INIT" },
	{ 2, "RTR" },
	{ 3, "RTS" },
	{ 4, "SQD" },
	{ 5, "SQE" },
	{ 6, "ERR" },
	{ 0 },
};

const struct name rdmares_cm_states[] = {
	{ 0, "IDLE" },
	{ 1, "ADDR_QUERY" },
	{ 2, "ADDR_RESOLVED" },
	{ 3, "ROUTE_QUERY" },
	{ 4, "ROUTE_RESOLVED" },
	{ 5, "CONNECT" },
	{ 6, "DISCONNECT" },
	{ 7, "ADDR_BOUND" },
	{ 8, "LISTEN" },
	{ 9, "DEVICE_REMOVAL" },
	{ 10, "DESTROYING" },
	{ 0 },
};

const struct name rdmares_port_spaces[] = {
	{ 0x0002, "IPoIB" },
	{ 0x0106, "TCP" },
	{ 0x0111, "UDP" },
	{ 0x013f, "IB" },
	{ 0 },
};

/* enum rdma_driver_id, whose newer members old headers lack. */
const struct name rdmares_drivers[] = {
	{ 1, "mlx5" },
	{ 2, "mlx4" },
	{ 3, "cxgb3" },
	{ 4, "cxgb4" },
	{ 5, "mthca" },
	{ 6, "bnxt_re" },
	{ 7, "ocrdma" },
	{ 8, "nes" },
	{ 9, "irdma" },
	{ 10, "vmw_pvrdma" },
	{ 11, "qedr" },
	{ 12, "hns" },
	{ 13, "usnic" },
	{ 14, "rxe" },
	{ 15, "hfi1" },
	{ 16, "qib" },
	{ 17, "efa" },
	{ 18, "siw" },
	{ 19, "erdma" },
	{ 20, "mana" },
	{ 21, "ionic" },
	{ 0 },
};
/* clang-format on */
