// SPDX-License-Identifier: MIT
/* GIDs, partition keys, address handles and multicast groups. */
#include "../call.h"
#include "../facts.h"
#include "ibvtrace/convert.h"

HOOK(ibv_query_gid, "IBVERBS_1.1");
int hook_ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	TRACE(ibv_query_gid);
	event.context = serial(&call, context);
	event.port_num = port_num;
	event.index = index;
	call_enter(&call);

	int status = real(ibv_query_gid)(context, port_num, index, gid);

	if (got_status(&call, status))
		event.gid = convert_gid(gid);
	call_return(&call);
	return status;
}

HOOK(_ibv_query_gid_ex, "IBVERBS_1.11");
int hook__ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t index,
			   struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	TRACE(ibv_query_gid_ex);
	event.context = serial(&call, context);
	event.port_num = port_num;
	event.index = (int32_t)index;
	call_enter(&call);

	int status = real(_ibv_query_gid_ex)(context, port_num, index, entry, flags, size);

	if (got_status(&call, status)) {
		event.gid = convert_gid(&entry->gid);
		event.gid_type = (int32_t)entry->gid_type;
		event.ndev_ifindex = entry->ndev_ifindex;
		call_has(&call, HAS_GID_TYPE);
	}
	call_return(&call);
	return status;
}

HOOK(_ibv_query_gid_table, "IBVERBS_1.11");
ssize_t hook__ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
				  size_t max_entries, uint32_t flags, size_t size)
{
	TRACE(ibv_query_gid_table);
	event.context = serial(&call, context);
	event.max_entries = max_entries;
	call_enter(&call);
	return finish_count(&call,
			    real(_ibv_query_gid_table)(context, entries, max_entries, flags, size));
}

HOOK(ibv_query_pkey, "IBVERBS_1.1");
int hook_ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	TRACE(ibv_query_pkey);
	event.context = serial(&call, context);
	event.port_num = port_num;
	event.index = index;
	call_enter(&call);

	int status = real(ibv_query_pkey)(context, port_num, index, pkey);

	if (got_status(&call, status))
		event.pkey = be16toh(*pkey);
	call_return(&call);
	return status;
}

HOOK(ibv_get_pkey_index, "IBVERBS_1.5");
int hook_ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	TRACE(ibv_get_pkey_index);
	event.context = serial(&call, context);
	event.port_num = port_num;
	event.pkey = be16toh(pkey);
	call_enter(&call);
	return (int)finish_count(&call, real(ibv_get_pkey_index)(context, port_num, pkey));
}

HOOK(ibv_create_ah, "IBVERBS_1.1");
struct ibv_ah *hook_ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	TRACE(ibv_create_ah);
	event.pd = serial(&call, pd);
	if (attr) {
		GROUP_SET(&event, port_num, convert_vector(attr));
		call_has(&call, HAS_ATTRIBUTES | grh_bit(attr));
	}
	call_enter(&call);

	struct ibv_ah *ah = real(ibv_create_ah)(pd, attr);

	if (got_pointer(&call, ah)) {
		event.ah = creates(&call, ah);
		if (attr)
			publish_ports_for(pd->context, attr, 0);
	} else if (call.traced) {
		publish_ports(pd->context);
	}
	call_return(&call);
	return ah;
}

HOOK(ibv_destroy_ah, "IBVERBS_1.1");
int hook_ibv_destroy_ah(struct ibv_ah *ah)
{
	TRACE(ibv_destroy_ah);
	event.ah = destroys(&call, ah);
	call_enter(&call);
	return finish_status(&call, real(ibv_destroy_ah)(ah));
}

HOOK(ibv_init_ah_from_wc, "IBVERBS_1.1");
int hook_ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
			     struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	TRACE(ibv_init_ah_from_wc);
	event.context = serial(&call, context);
	event.port_num = port_num;
	event.src_qp = wc ? wc->src_qp : 0;
	call_enter(&call);

	int status = real(ibv_init_ah_from_wc)(context, port_num, wc, grh, attr);

	if (got_status(&call, status)) {
		GROUP_SET(&event, ah_port_num, convert_vector(attr));
		call_has(&call, HAS_ATTRIBUTES | grh_bit(attr));
	}
	call_return(&call);
	return status;
}

HOOK(ibv_create_ah_from_wc, "IBVERBS_1.1");
struct ibv_ah *hook_ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
					  uint8_t port_num)
{
	TRACE(ibv_create_ah_from_wc);
	event.pd = serial(&call, pd);
	event.port_num = port_num;
	event.src_qp = wc ? wc->src_qp : 0;
	call_enter(&call);

	struct ibv_ah *ah = real(ibv_create_ah_from_wc)(pd, wc, grh, port_num);

	if (got_pointer(&call, ah))
		event.ah = serial(&call, ah);
	call_return(&call);
	return ah;
}

HOOK(ibv_resolve_eth_l2_from_gid, "IBVERBS_1.1");
int hook_ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				     uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	TRACE(ibv_resolve_eth_l2_from_gid);
	event.context = serial(&call, context);
	if (attr) {
		GROUP_SET(&event, port_num, convert_vector(attr));
		call_has(&call, HAS_ATTRIBUTES | grh_bit(attr));
	}
	call_enter(&call);

	int status = real(ibv_resolve_eth_l2_from_gid)(context, attr, eth_mac, vid);

	if (got_status(&call, status)) {
		for (int i = 0; i < ETHERNET_LL_SIZE; i++)
			event.eth_mac = event.eth_mac << 8 | eth_mac[i];
	}
	call_return(&call);
	return status;
}

HOOK(ibv_attach_mcast, "IBVERBS_1.1");
int hook_ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	TRACE(ibv_attach_mcast);
	event.qp = changes(&call, qp);
	event.gid = convert_gid(gid);
	event.lid = lid;
	call_enter(&call);
	return finish_status(&call, real(ibv_attach_mcast)(qp, gid, lid));
}

HOOK(ibv_detach_mcast, "IBVERBS_1.1");
int hook_ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	TRACE(ibv_detach_mcast);
	event.qp = changes(&call, qp);
	event.gid = convert_gid(gid);
	event.lid = lid;
	call_enter(&call);
	return finish_status(&call, real(ibv_detach_mcast)(qp, gid, lid));
}
