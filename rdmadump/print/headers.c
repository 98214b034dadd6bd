// SPDX-License-Identifier: MIT
#include "headers.h"

static void put_tunnel(struct fields to, const struct packet *packet)
{
	static const char *const names[] = {
		[TUNNEL_GRE] = "GRE",
		[TUNNEL_ERSPAN] = "ERSPAN",
		[TUNNEL_VXLAN] = "VXLAN",
	};

	put_heading(to, "Outer");
	put_word(to, "tunnel", names[packet->tunnel]);
	put_uint(to, "tunnel_id", packet->tunnel_id);
}

static void put_ethernet(struct fields to, const struct ethernet *ethernet)
{
	put_heading(to, "Ethernet");
	if (ethernet->source) {
		put_mac(to, "src_mac", ethernet->source);
		put_mac(to, "dest_mac", ethernet->destination);
	}
	if (ethernet->vlan_count == 2)
		put_uint(to, "outer_vlan", ethernet->vlans[0] & 0xfff);
	if (ethernet->vlan_count) {
		put_uint(to, "vlan", ethernet->vlans[ethernet->vlan_count - 1] & 0xfff);
		put_uint(to, "priority", ethernet->vlans[ethernet->vlan_count - 1] >> 13);
	}
}

static void put_network(struct fields to, const struct packet *packet)
{
	const struct network *network = &packet->network;
	bool is_grh = packet->headers & HEADER_GRH;

	put_heading(to, is_grh ? "GRH" : network->version == 4 ? "IPv4" : "IPv6");
	if (is_grh) {
		put_uint(to, "traffic_class", network->traffic_class);
	} else {
		put_uint(to, "dscp", network->traffic_class >> 2);
		put_uint(to, "ecn", network->traffic_class & 3);
	}
	put_uint(to, "hop_limit", network->hop_limit);
	if (network->version != 4)
		put_hex32(to, "flow_label", network->flow_label);
	if (packet->headers & HEADER_PORTS) {
		put_uint(to, "src_port", packet->source_port);
		put_uint(to, "dest_port", packet->destination_port);
	}
}

static void put_lrh(struct fields to, const struct lrh *lrh)
{
	put_heading(to, "LRH");
	put_uint(to, "slid", lrh->slid);
	put_uint(to, "dlid", lrh->dlid);
	put_uint(to, "sl", lrh->sl);
	put_uint(to, "vl", lrh->vl);
}

static void put_bth(struct fields to, const struct bth *bth)
{
	put_heading(to, "BTH");
	put_hex32(to, "opcode", bth->opcode);
	put_uint(to, "dest_qp", bth->dest_qp);
	put_uint(to, "psn", bth->psn);
	put_hex32(to, "pkey", bth->pkey);
	put_uint(to, "pad", bth->pad);
	if (bth->version)
		put_uint(to, "transport_version", bth->version);
	put_flag(to, "ack_request", bth->ack_request);
	put_flag(to, "solicited", bth->solicited);
	put_flag(to, "migrated", bth->migrated);
	put_flag(to, "fecn", bth->fecn);
	put_flag(to, "becn", bth->becn);
}

void put_lower_headers(struct fields to, const struct packet *packet)
{
	if (packet->tunnel)
		put_tunnel(to, packet);
	if ((packet->headers & HEADER_ETHERNET) || packet->ethernet.vlan_count)
		put_ethernet(to, &packet->ethernet);
	if (packet->headers & HEADER_LRH)
		put_lrh(to, &packet->lrh);
	if (packet->headers & (HEADER_IP | HEADER_GRH))
		put_network(to, packet);
	if (packet->headers & HEADER_BTH)
		put_bth(to, &packet->bth);
}

static void put_aeth(struct fields to, const struct extensions *ext)
{
	static const char *const kinds[] = { "ack", "rnr", "reserved", "nak" };

	put_heading(to, "AETH");
	if (to.style != STYLE_LINE) {
		put_hex32(to, "syndrome", ext->ack_kind << 5 | ext->ack_code);
		put_word(to, "ack", kinds[ext->ack_kind]);
		if (ext->ack_kind == ACK_POSITIVE && ack_credits(ext->ack_code) >= 0)
			put_uint(to, "credits", ack_credits(ext->ack_code));
	}
	put_uint(to, "msn", ext->msn);
	if (to.style == STYLE_JSON && ext->ack_kind == ACK_NAK)
		put_word(to, "nak", name_of(nak_names, ext->ack_code));
	if (to.style == STYLE_JSON && ext->ack_kind == ACK_RNR)
		put_uint(to, "rnr_wait_ns", rnr_timer_ns(ext->ack_code));
}

static void put_remote_memory(struct fields to, const char *heading, const struct extensions *ext)
{
	put_heading(to, heading);
	put_hex64(to, "addr", ext->addr);
	put_hex32(to, "rkey", ext->rkey);
}

static void put_atomic(struct fields to, const struct packet *packet)
{
	static const uint8_t compare_swap = 0x13;

	put_remote_memory(to, "AtomicETH", &packet->ext);
	if ((packet->bth.opcode & 31) == compare_swap) {
		put_hex64(to, "compare", packet->ext.compare);
		put_hex64(to, "swap", packet->ext.swap_add);
	} else {
		put_hex64(to, "add", packet->ext.swap_add);
	}
}

static void put_extension(struct fields to, const struct packet *packet, enum header header)
{
	const struct extensions *ext = &packet->ext;

	switch (header) {
	case HEADER_RDETH:
		put_heading(to, "RDETH");
		put_uint(to, "ee_context", ext->ee_context);
		break;
	case HEADER_DETH:
		put_heading(to, "DETH");
		put_uint(to, "src_qp", ext->src_qp);
		put_hex32(to, "qkey", ext->qkey);
		break;
	case HEADER_XRCETH:
		put_heading(to, "XRCETH");
		put_uint(to, "xrc_srq", ext->xrc_srq);
		break;
	case HEADER_FETH:
		put_heading(to, "FETH");
		put_uint(to, "selectivity", ext->selectivity);
		put_uint(to, "placement", ext->placement);
		break;
	case HEADER_RETH:
		put_remote_memory(to, "RETH", ext);
		put_uint(to, "dma_length", ext->dma_length);
		break;
	case HEADER_ATOMIC:
		put_atomic(to, packet);
		break;
	case HEADER_AETH:
		put_aeth(to, ext);
		break;
	case HEADER_ATOMIC_ACK:
		put_heading(to, "AtomicAckETH");
		put_hex64(to, "original", ext->original);
		break;
	case HEADER_IMMEDIATE:
		put_heading(to, "ImmDt");
		put_hex32(to, "imm", ext->immediate);
		break;
	case HEADER_IETH:
		put_heading(to, "IETH");
		put_hex32(to, "invalidate_rkey", ext->rkey);
		break;
	default:
		break;
	}
}

void put_extensions(struct fields to, const struct packet *packet)
{
	for (uint32_t left = packet->opcode.headers & packet->headers; left; left &= left - 1)
		put_extension(to, packet, left & -left);
}

static void put_mpa(struct fields to, const struct packet *packet)
{
	const struct mpa *mpa = &packet->mpa;

	put_heading(to, "MPA");
	if (to.style == STYLE_JSON) {
		put_word(to, "mpa", mpa->reply ? "reply" : "request");
		put_flag(to, "rejected", mpa->reply && mpa->rejected);
	}
	put_uint(to, "revision", mpa->revision);
	put_flag(to, "wants_markers", mpa->markers);
	put_flag(to, "wants_crc", mpa->crc);
	if (mpa->enhanced) {
		put_uint(to, "ird", mpa->ird);
		put_uint(to, "ord", mpa->ord);
	}
	if (to.style != STYLE_LINE)
		put_bytes(to, "private_data", packet->payload.at, packet->payload.captured);
}

static void put_rdmap(struct fields to, const struct ddp *ddp)
{
	put_heading(to, "RDMAP");
	switch (ddp->opcode) {
	case RDMAP_READ_REQUEST:
		put_hex32(to, "stag", ddp->stag);
		put_hex64(to, "offset", ddp->offset);
		put_uint(to, "read_length", ddp->read_length);
		put_hex32(to, "sink_stag", ddp->sink_stag);
		put_hex64(to, "sink_offset", ddp->sink_offset);
		break;
	case RDMAP_TERMINATE:
		put_hex32(to, "terminate_code", ddp->error);
		if (to.style == STYLE_JSON)
			put_word(to, "terminate", name_of(terminate_names, ddp->error));
		break;
	case RDMAP_ATOMIC_REQUEST:
		put_word(to, "atomic", name_of(rdmap_atomic_names, ddp->atomic_opcode));
		put_uint(to, "request_id", ddp->request_id);
		put_hex32(to, "stag", ddp->stag);
		put_hex64(to, "offset", ddp->offset);
		if (ddp->atomic_opcode == RDMAP_COMPARE_SWAP)
			put_hex64(to, "compare", ddp->compare);
		put_hex64(to, ddp->atomic_opcode == RDMAP_FETCH_ADD ? "add" : "swap", ddp->data);
		break;
	case RDMAP_ATOMIC_RESPONSE:
		put_uint(to, "request_id", ddp->request_id);
		put_hex64(to, "original", ddp->data);
		break;
	default:
		put_hex64(to, "imm_data", ddp->data);
		break;
	}
}

static void put_ddp(struct fields to, const struct ddp *ddp)
{
	put_heading(to, "DDP");
	if (to.style != STYLE_LINE) {
		put_uint(to, "rdmap_opcode", ddp->opcode);
		put_uint(to, "segment_length", ddp->length);
		put_flag(to, "tagged", ddp->tagged);
		if (!ddp->tagged)
			put_uint(to, "queue", ddp->queue);
	}
	if (ddp->tagged) {
		put_hex32(to, "stag", ddp->stag);
		put_hex64(to, "offset", ddp->offset);
	} else {
		put_uint(to, "msn", ddp->msn);
		if (to.style != STYLE_LINE || ddp->message_offset)
			put_uint(to, "message_offset", ddp->message_offset);
	}
	if (ddp->invalidates)
		put_hex32(to, "invalidate_stag", ddp->stag);
	put_flag(to, "last", ddp->last);
}

void put_iwarp(struct fields to, const struct packet *packet)
{
	if (packet->headers & HEADER_MPA)
		put_mpa(to, packet);
	if (packet->headers & HEADER_DDP)
		put_ddp(to, &packet->ddp);
	if (packet->headers & HEADER_RDMAP)
		put_rdmap(to, &packet->ddp);
}

static void put_quanta(struct fields to, uint16_t quanta)
{
	put_uint(to, "quanta", quanta);
	if (!quanta && to.style != STYLE_JSON)
		buf_str(to.out, " (resume)");
}

void put_pause(struct fields to, const struct pause *pause)
{
	bool json = to.style == STYLE_JSON;

	if (!pause->per_priority) {
		put_quanta(to, pause->quanta[0]);
		return;
	}
	if (json)
		json_array(to.out, "priorities");
	for (unsigned int priority = 0; priority < 8; priority++) {
		if (!(pause->priorities >> priority & 1))
			continue;
		if (json)
			to = begin_object(to, NULL);
		put_uint(to, "priority", priority);
		put_quanta(to, pause->quanta[priority]);
		if (json)
			json_object_end(to.out);
	}
	if (json)
		json_array_end(to.out);
}
