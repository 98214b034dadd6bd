// SPDX-License-Identifier: MIT
#include "convert.h"

#include <infiniband/ib.h>
#include <netinet/in.h>

struct gid convert_gid(const union ibv_gid *gid)
{
	struct gid out = { 0 };

	if (gid)
		memcpy(out.raw, gid->raw, sizeof(out.raw));
	return out;
}

struct net_address convert_address(const struct sockaddr *address, size_t length)
{
	if (!address || length < sizeof(address->sa_family))
		return (struct net_address){ 0 };

	struct net_address out = { .family = address->sa_family };

	if (out.family == AF_INET && length >= sizeof(struct sockaddr_in)) {
		const struct sockaddr_in *in = (const void *)address;

		out.port = ntohs(in->sin_port);
		memcpy(out.bytes, &in->sin_addr, sizeof(in->sin_addr));
	} else if (out.family == AF_INET6 && length >= sizeof(struct sockaddr_in6)) {
		const struct sockaddr_in6 *in = (const void *)address;

		out.port = ntohs(in->sin6_port);
		memcpy(out.bytes, &in->sin6_addr, sizeof(out.bytes));
	} else if (out.family == AF_IB && length >= sizeof(struct sockaddr_ib)) {
		const struct sockaddr_ib *in = (const void *)address;

		out.port = be64toh(in->sib_sid);
		memcpy(out.bytes, &in->sib_addr, sizeof(out.bytes));
	} else if (out.family == AF_INET || out.family == AF_INET6 || out.family == AF_IB) {
		out.family = AF_UNSPEC;
	}
	return out;
}

struct address_vector convert_vector(const struct ibv_ah_attr *attr)
{
	struct address_vector out = {
		.port_num = attr->port_num,
		.dlid = attr->dlid,
		.sl = attr->sl,
		.is_global = attr->is_global,
		.static_rate = attr->static_rate,
		.src_path_bits = attr->src_path_bits,
	};

	if (attr->is_global) {
		out.dgid = convert_gid(&attr->grh.dgid);
		out.sgid_index = attr->grh.sgid_index;
		out.hop_limit = attr->grh.hop_limit;
		out.traffic_class = attr->grh.traffic_class;
		out.flow_label = attr->grh.flow_label;
	}
	return out;
}

struct qp_attributes convert_qp_attributes(const struct ibv_qp_attr *attr, int mask,
					   uint32_t *present)
{
	struct qp_attributes out = { 0 };

	*present |= mask & PROGRAM_MASK;
#define TAKE(bit, name) out.name = mask & (bit) ? attr->name : 0
	TAKE(IBV_QP_STATE, qp_state);
	TAKE(IBV_QP_CUR_STATE, cur_qp_state);
	TAKE(IBV_QP_PATH_MTU, path_mtu);
	TAKE(IBV_QP_DEST_QPN, dest_qp_num);
	TAKE(IBV_QP_RQ_PSN, rq_psn);
	TAKE(IBV_QP_SQ_PSN, sq_psn);
	TAKE(IBV_QP_QKEY, qkey);
	TAKE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	TAKE(IBV_QP_PKEY_INDEX, pkey_index);
	TAKE(IBV_QP_PORT, port_num);
	TAKE(IBV_QP_TIMEOUT, timeout);
	TAKE(IBV_QP_RETRY_CNT, retry_cnt);
	TAKE(IBV_QP_RNR_RETRY, rnr_retry);
	TAKE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	TAKE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	TAKE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	TAKE(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify);
	TAKE(IBV_QP_PATH_MIG_STATE, path_mig_state);
	TAKE(IBV_QP_RATE_LIMIT, rate_limit);
	TAKE(IBV_QP_ALT_PATH, alt_pkey_index);
	TAKE(IBV_QP_ALT_PATH, alt_port_num);
	TAKE(IBV_QP_ALT_PATH, alt_timeout);
#undef TAKE
	if (mask & IBV_QP_CAP)
		GROUP_SET(&out, max_send_wr, attr->cap);
	if (mask & IBV_QP_AV) {
		GROUP_SET(&out, ah_port_num, convert_vector(&attr->ah_attr));
		*present |= grh_bit(&attr->ah_attr);
	}
	if (mask & IBV_QP_ALT_PATH) {
		GROUP_SET(&out, alt_ah_port_num, convert_vector(&attr->alt_ah_attr));
		*present |= attr->alt_ah_attr.is_global ? HAS_ALT_GRH : 0;
	}
	return out;
}

struct device_limits convert_limits(const struct ibv_device_attr *attr)
{
#define SAME_NAME(type, name) .name = attr->name,
	return (struct device_limits){ DEVICE_LIMITS(SAME_NAME) };
}

struct port_attributes convert_port(const struct ibv_port_attr *attr)
{
	return (struct port_attributes){ PORT_ATTRIBUTES(SAME_NAME) };
#undef SAME_NAME
}
