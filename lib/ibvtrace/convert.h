/* SPDX-License-Identifier: MIT */
/* From rdma-core's structs to the runs of fields in records. */
#pragma once

#include <sys/socket.h>

#include "ibvtrace/record.h"

struct gid convert_gid(const union ibv_gid *gid);
/* Reads no more than `length` bytes, and no more than the family needs. NULL gives no address. */
struct net_address convert_address(const struct sockaddr *address, size_t length);
#define ANY_LENGTH sizeof(struct sockaddr_storage)

struct address_vector convert_vector(const struct ibv_ah_attr *attr);
/* Reads only what the mask selects, and adds the record's `present` bits. */
struct qp_attributes convert_qp_attributes(const struct ibv_qp_attr *attr, int mask,
					   uint32_t *present);
struct device_limits convert_limits(const struct ibv_device_attr *attr);
struct port_attributes convert_port(const struct ibv_port_attr *attr);

static inline uint32_t grh_bit(const struct ibv_ah_attr *attr)
{
	return attr->is_global ? HAS_GRH : 0;
}
