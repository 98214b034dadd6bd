// SPDX-License-Identifier: MIT
/*
 * Fabric addresses: who sent a datagram, and the way back. ibv_init_ah_from_wc() cannot do this
 * for one that was sent to a group, whose destination is none of our own addresses.
 */
#include <netinet/ip.h>
#include <string.h>

#include "datagram/datagram.h"

/* rdmamsg_peer.route */
#define ROUTE_KIND 0
#define ROUTE_SERVICE_LEVEL 1

enum route_kind {
	ROUTE_LOCAL, /* within an InfiniBand subnet, with no routing header */
	ROUTE_PLAIN,
	ROUTE_UDP,
};

#define HOP_LIMIT 64
#define MULTICAST_QPN 0xffffff

static int find_gid_indexes(struct endpoint *endpoint, int table_size)
{
	const struct rdma_cm_id *id = endpoint->own.id;
	bool is_found = false;

	for (int index = 0; index < table_size && index <= UINT8_MAX; index++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(id->verbs, id->port_num, index, &entry, 0) ||
		    memcmp(&entry.gid, endpoint->self.gid, sizeof(entry.gid)) != 0)
			continue;
		if (entry.gid_type == IBV_GID_TYPE_ROCE_V2)
			endpoint->udp_gid_index = index;
		else
			endpoint->plain_gid_index = index;
		is_found = true;
	}
	return is_found ? 0 : fail(EADDRNOTAVAIL, "the device has no GID for the local address");
}

int path_learn_local(struct endpoint *endpoint)
{
	const struct rdma_cm_id *id = endpoint->own.id;
	struct ibv_port_attr port;
	int code = ibv_query_port(id->verbs, id->port_num, &port);

	if (code)
		return fail_code(code, "query the port");
	endpoint->handle.max_send = (size_t)128 << port.active_mtu;
	endpoint->is_ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	endpoint->self.lid = endpoint->is_ethernet ? 0 : port.lid;
	memcpy(endpoint->self.gid, &id->route.addr.addr.ibaddr.sgid, sizeof(endpoint->self.gid));
	return find_gid_indexes(endpoint, port.gid_tbl_len);
}

/* RoCE v2 over IPv4 puts the IP header in the last 20 of the 40 bytes: IBA annex A17.4.5.2. */
static bool read_ipv4_sender(const struct endpoint *endpoint, const struct ibv_grh *header,
			     struct rdmamsg_peer *peer)
{
	struct iphdr ip;

	memcpy(&ip, (const char *)(header + 1) - sizeof(ip), sizeof(ip));
	if (!endpoint->is_ethernet || endpoint->handle.local.any.sa_family != AF_INET ||
	    ip.version != IPVERSION || ip.protocol != IPPROTO_UDP)
		return false;

	struct in6_addr mapped = { .s6_addr32 = { 0, 0, htonl(0xffff), ip.saddr } };

	memcpy(peer->gid, &mapped, sizeof(peer->gid));
	return true;
}

struct rdmamsg_peer path_of_sender(const struct endpoint *endpoint, const struct ibv_wc *completion,
				   const struct ibv_grh *header)
{
	struct rdmamsg_peer peer = { .qpn = completion->src_qp };

	if (!endpoint->is_ethernet) {
		peer.lid = completion->slid;
		peer.route[ROUTE_SERVICE_LEVEL] = completion->sl;
	}

	if (!(completion->wc_flags & IBV_WC_GRH)) {
		peer.route[ROUTE_KIND] = ROUTE_LOCAL;
	} else if (read_ipv4_sender(endpoint, header, &peer)) {
		peer.route[ROUTE_KIND] = ROUTE_UDP;
	} else {
		memcpy(peer.gid, &header->sgid, sizeof(peer.gid));
		peer.route[ROUTE_KIND] = header->next_hdr == IPPROTO_UDP ? ROUTE_UDP : ROUTE_PLAIN;
	}
	return peer;
}

struct rdmamsg_peer path_of_answer(const struct endpoint *endpoint,
				   const struct rdma_ud_param *answer)
{
	const struct ibv_ah_attr *path = &answer->ah_attr;
	struct rdmamsg_peer peer = { .qpn = answer->qp_num };

	if (!endpoint->is_ethernet) {
		peer.lid = path->dlid;
		peer.route[ROUTE_SERVICE_LEVEL] = path->sl;
	}
	if (path->is_global) {
		bool is_udp =
			endpoint->is_ethernet && path->grh.sgid_index == endpoint->udp_gid_index;

		memcpy(peer.gid, &path->grh.dgid, sizeof(peer.gid));
		peer.route[ROUTE_KIND] = is_udp ? ROUTE_UDP : ROUTE_PLAIN;
	}
	return peer;
}

struct ibv_ah_attr path_back_to(const struct endpoint *endpoint, const struct rdmamsg_peer *peer)
{
	uint8_t kind = peer->route[ROUTE_KIND];
	struct ibv_ah_attr path = {
		.dlid = peer->lid,
		.sl = peer->route[ROUTE_SERVICE_LEVEL],
		.port_num = endpoint->own.id->port_num,
		.is_global = kind != ROUTE_LOCAL,
		.grh.hop_limit = HOP_LIMIT,
		.grh.sgid_index =
			kind == ROUTE_UDP ? endpoint->udp_gid_index : endpoint->plain_gid_index,
	};

	memcpy(&path.grh.dgid, peer->gid, sizeof(peer->gid));
	return path;
}

/* An InfiniBand sender shows its GID only at times, so its LID names it. Groups can share a LID. */
int path_compare(const struct rdmamsg_peer *a, const struct rdmamsg_peer *b)
{
	if (a->qpn != b->qpn)
		return a->qpn < b->qpn ? -1 : 1;
	if (a->lid != b->lid)
		return a->lid < b->lid ? -1 : 1;
	return a->lid && a->qpn != MULTICAST_QPN ? 0 : memcmp(a->gid, b->gid, sizeof(a->gid));
}
