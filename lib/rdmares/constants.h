/* SPDX-License-Identifier: MIT */
/* The kernel's constants, named as iproute2's rdma names them. */
#pragma once

#include "names/names.h"

/* The values that code tests; the kernel has them in no public header. */
enum {
	RDMARES_PORT_ACTIVE = 4,

	RDMARES_QP_SMI = 0,
	RDMARES_QP_GSI = 1,
	RDMARES_QP_RC = 2,
	RDMARES_QP_UC = 3,
	RDMARES_QP_UD = 4,
	RDMARES_QP_XRC_INI = 9,
	/* The kernel calls these three DRIVER. The numbers are ibvtrace's. */
	RDMARES_QP_SRD = 0xf0,
	RDMARES_QP_DCI = 0xf1,
	RDMARES_QP_DCT = 0xf2,
	RDMARES_QP_DRIVER = 0xff,

	RDMARES_QP_RTR = 2,
	RDMARES_QP_RTS = 3,
	RDMARES_QP_SQE = 5,
	RDMARES_QP_ERR = 6,
	RDMARES_QP_STATE_UNKNOWN = 0xff,

	RDMARES_CM_CONNECT = 5,
	RDMARES_CM_LISTEN = 8,
};

extern const struct name rdmares_kinds[];
extern const struct name rdmares_port_states[];
extern const struct name rdmares_physical_states[];
extern const struct name rdmares_qp_types[];
extern const struct name rdmares_qp_states[];
extern const struct name rdmares_cm_states[];
extern const struct name rdmares_port_spaces[];
extern const struct name rdmares_drivers[];
