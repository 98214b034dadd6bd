/* SPDX-License-Identifier: MIT */
#pragma once

#include <rdma/rdma_cma.h>

#include "ibvtrace/record.h"

static inline struct connection_parameters convert_parameters(const struct rdma_conn_param *param)
{
	return (struct connection_parameters){ param->responder_resources, param->initiator_depth,
					       param->retry_count, param->rnr_retry_count };
}
