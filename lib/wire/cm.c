// SPDX-License-Identifier: MIT
/* Communication management messages: IBA volume 1, 12.6. */
#include "names/cm_reject.h"
#include "parse.h"

const struct name cm_message_names[] = {
	{ CM_REQ, "REQ" },   { CM_MRA, "MRA" },		  { CM_REJ, "REJ" },
	{ CM_REP, "REP" },   { CM_RTU, "RTU" },		  { CM_DREQ, "DREQ" },
	{ CM_DREP, "DREP" }, { CM_SIDR_REQ, "SIDR_REQ" }, { CM_SIDR_REP, "SIDR_REP" },
	{ CM_LAP, "LAP" },   { CM_APR, "APR" },		  { 0 },
};

const struct name cm_port_space_names[] = {
	{ 0x0002, "IPOIB" }, { 0x0106, "TCP" }, { 0x0111, "UDP" }, { 0x013f, "IB" }, { 0 },
};

static const struct name transports[] = {
	{ 0, "RC" },
	{ 1, "UC" },
	{ 2, "RD" },
	{ 0 },
};

static const struct name answered_messages[] = {
	{ 0, "REQ" },
	{ 1, "REP" },
	{ 2, "other" },
	{ 0 },
};

static const struct name sidr_statuses[] = {
	{ 0, "SUCCESS" },  { 1, "UNSUPPORTED" },	 { 2, "REJECT" }, { 3, "NO_QP" },
	{ 4, "REDIRECT" }, { 5, "UNSUPPORTED_VERSION" }, { 0 },
};

static const struct name apr_statuses[] = {
	{ 0, "SUCCESS" },
	{ 1, "INVALID_COMM_ID" },
	{ 2, "UNSUPPORTED" },
	{ 3, "REJECT" },
	{ 4, "REDIRECT" },
	{ 5, "IS_CURRENT" },
	{ 6, "INVALID_QPN_EECN" },
	{ 7, "INVALID_LID" },
	{ 8, "INVALID_GID" },
	{ 9, "INVALID_FLOW_LABEL" },
	{ 10, "INVALID_TCLASS" },
	{ 11, "INVALID_HOP_LIMIT" },
	{ 12, "INVALID_PACKET_RATE" },
	{ 13, "INVALID_SL" },
	{ 0 },
};

static const struct field request[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "service_id", 8, 0, 64, FIELD_HEX },
	{ "ca_guid", 16, 0, 64, FIELD_HEX },
	{ "qkey", 28, 0, 32, FIELD_HEX },
	{ "local_qp", 32, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "responder_resources", 35, 0, 8, FIELD_DECIMAL },
	{ "local_eecn", 36, 0, 24, FIELD_DECIMAL },
	{ "initiator_depth", 39, 0, 8, FIELD_DECIMAL },
	{ "remote_eecn", 40, 0, 24, FIELD_DECIMAL },
	{ "remote_response_timeout", 43, 0, 5, FIELD_DECIMAL },
	{ "transport", 43, 5, 2, FIELD_NAMED, FIELD_DETAIL, transports },
	{ "flow_control", 43, 7, 1, FIELD_DECIMAL },
	{ "starting_psn", 44, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "local_response_timeout", 47, 0, 5, FIELD_DECIMAL },
	{ "retry_count", 47, 5, 3, FIELD_DECIMAL },
	{ "pkey", 48, 0, 16, FIELD_HEX },
	{ "mtu", 50, 0, 4, FIELD_MTU, FIELD_KEY },
	{ "rdc_exists", 50, 4, 1, FIELD_DECIMAL },
	{ "rnr_retry_count", 50, 5, 3, FIELD_DECIMAL },
	{ "max_cm_retries", 51, 0, 4, FIELD_DECIMAL },
	{ "srq", 51, 4, 1, FIELD_DECIMAL },
	{ "extended_transport", 51, 5, 3, FIELD_DECIMAL },
	{ "local_lid", 52, 0, 16, FIELD_DECIMAL },
	{ "remote_lid", 54, 0, 16, FIELD_DECIMAL },
	{ "local_gid", 56, 0, 128, FIELD_GID },
	{ "remote_gid", 72, 0, 128, FIELD_GID },
	{ "flow_label", 88, 0, 20, FIELD_HEX },
	{ "packet_rate", 91, 2, 6, FIELD_DECIMAL },
	{ "traffic_class", 92, 0, 8, FIELD_DECIMAL },
	{ "hop_limit", 93, 0, 8, FIELD_DECIMAL },
	{ "sl", 94, 0, 4, FIELD_DECIMAL },
	{ "subnet_local", 94, 4, 1, FIELD_DECIMAL },
	{ "ack_timeout", 95, 0, 5, FIELD_DECIMAL },
	{ "alt_local_lid", 96, 0, 16, FIELD_DECIMAL },
	{ "alt_remote_lid", 98, 0, 16, FIELD_DECIMAL },
	{ "alt_local_gid", 100, 0, 128, FIELD_GID },
	{ "alt_remote_gid", 116, 0, 128, FIELD_GID },
	{ "alt_flow_label", 132, 0, 20, FIELD_HEX },
	{ "alt_packet_rate", 135, 2, 6, FIELD_DECIMAL },
	{ "alt_traffic_class", 136, 0, 8, FIELD_DECIMAL },
	{ "alt_hop_limit", 137, 0, 8, FIELD_DECIMAL },
	{ "alt_sl", 138, 0, 4, FIELD_DECIMAL },
	{ "alt_subnet_local", 138, 4, 1, FIELD_DECIMAL },
	{ "alt_ack_timeout", 139, 0, 5, FIELD_DECIMAL },
	{ 0 },
};

static const struct field receipt[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "answers", 8, 0, 2, FIELD_NAMED, FIELD_KEY, answered_messages },
	{ "service_timeout", 9, 0, 5, FIELD_DECIMAL, FIELD_KEY },
	{ 0 },
};

static const struct field reject[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "answers", 8, 0, 2, FIELD_NAMED, FIELD_DETAIL, answered_messages },
	{ "info_length", 9, 0, 7, FIELD_DECIMAL },
	{ "reason", 10, 0, 16, FIELD_NAMED, FIELD_DETAIL, cm_reject_names },
	{ "info", 12, 0, 576, FIELD_BYTES },
	{ 0 },
};

static const struct field reply[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "qkey", 8, 0, 32, FIELD_HEX },
	{ "local_qp", 12, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "local_eecn", 16, 0, 24, FIELD_DECIMAL },
	{ "starting_psn", 20, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "responder_resources", 24, 0, 8, FIELD_DECIMAL },
	{ "initiator_depth", 25, 0, 8, FIELD_DECIMAL },
	{ "target_ack_delay", 26, 0, 5, FIELD_DECIMAL },
	{ "failover", 26, 5, 2, FIELD_DECIMAL },
	{ "flow_control", 26, 7, 1, FIELD_DECIMAL },
	{ "rnr_retry_count", 27, 0, 3, FIELD_DECIMAL },
	{ "srq", 27, 3, 1, FIELD_DECIMAL },
	{ "ca_guid", 28, 0, 64, FIELD_HEX },
	{ 0 },
};

static const struct field ids_only[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ 0 },
};

static const struct field disconnect_request[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_qp", 8, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ 0 },
};

static const struct field sidr_request[] = {
	{ "request_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "pkey", 4, 0, 16, FIELD_HEX },
	{ "service_id", 8, 0, 64, FIELD_HEX },
	{ 0 },
};

static const struct field sidr_reply[] = {
	{ "request_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "status", 4, 0, 8, FIELD_NAMED, FIELD_KEY, sidr_statuses },
	{ "info_length", 5, 0, 8, FIELD_DECIMAL },
	{ "local_qp", 8, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "service_id", 12, 0, 64, FIELD_HEX },
	{ "qkey", 20, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "info", 24, 0, 576, FIELD_BYTES },
	{ 0 },
};

static const struct field load_path[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_qp", 12, 0, 24, FIELD_DECIMAL, FIELD_KEY },
	{ "remote_response_timeout", 15, 0, 5, FIELD_DECIMAL },
	{ "alt_local_lid", 20, 0, 16, FIELD_DECIMAL },
	{ "alt_remote_lid", 22, 0, 16, FIELD_DECIMAL },
	{ "alt_local_gid", 24, 0, 128, FIELD_GID },
	{ "alt_remote_gid", 40, 0, 128, FIELD_GID },
	{ "alt_flow_label", 56, 0, 20, FIELD_HEX },
	{ "alt_traffic_class", 59, 0, 8, FIELD_DECIMAL },
	{ "alt_hop_limit", 60, 0, 8, FIELD_DECIMAL },
	{ "alt_packet_rate", 61, 2, 6, FIELD_DECIMAL },
	{ "alt_sl", 62, 0, 4, FIELD_DECIMAL },
	{ "alt_subnet_local", 62, 4, 1, FIELD_DECIMAL },
	{ "alt_ack_timeout", 63, 0, 5, FIELD_DECIMAL },
	{ 0 },
};

static const struct field path_reply[] = {
	{ "local_id", 0, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "remote_id", 4, 0, 32, FIELD_HEX, FIELD_KEY },
	{ "info_length", 8, 0, 8, FIELD_DECIMAL },
	{ "status", 9, 0, 8, FIELD_NAMED, FIELD_KEY, apr_statuses },
	{ "info", 12, 0, 576, FIELD_BYTES },
	{ 0 },
};

static const struct {
	const struct field *layout;
	uint8_t private_offset;
} messages[] = {
	[CM_REQ] = { request, 140 },	    [CM_MRA] = { receipt, 10 },
	[CM_REJ] = { reject, 84 },	    [CM_REP] = { reply, 36 },
	[CM_RTU] = { ids_only, 8 },	    [CM_DREQ] = { disconnect_request, 12 },
	[CM_DREP] = { ids_only, 8 },	    [CM_SIDR_REQ] = { sidr_request, 16 },
	[CM_SIDR_REP] = { sidr_reply, 96 }, [CM_LAP] = { load_path, 64 },
	[CM_APR] = { path_reply, 84 },
};

/* 0 if the message has no such field, or if it was cut off. */
static uint64_t lookup(struct mad *mad, const char *name)
{
	for (const struct field *field = mad->layout; field->name; field++) {
		if (strcmp(field->name, name) != 0)
			continue;

		const uint8_t *bytes = field_bytes(field, mad->data);

		if (bytes)
			return field_number(field, bytes);
		mad->cm.complete = false;
	}
	return 0;
}

static struct address parse_ip_address(struct cursor *in, unsigned int version)
{
	struct address address;

	cursor_copy(in, &address, sizeof(address));
	return version == 4 ? address_from_ipv4(address.bytes + 12) : address;
}

static void parse_rdma_cm_header(struct cm *cm, uint64_t service_id)
{
	struct cursor in = cm->private_data;
	uint8_t header_version = cursor_u8(&in);
	unsigned int ip_version = cursor_u8(&in) >> 4;

	if (service_id >> 24 != 1 && !name_of(cm_port_space_names, service_id >> 16))
		return;
	if (header_version || (ip_version != 4 && ip_version != 6))
		return;
	cm->port_space = service_id >> 16;
	cm->destination_port = service_id & 0xffff;
	cm->source_port = cursor_be16(&in);
	cm->source = parse_ip_address(&in, ip_version);
	cm->destination = parse_ip_address(&in, ip_version);
	cm->has_addresses = !in.failed;
	cm->private_data = in.failed ? (struct cursor){ 0 } : in;
}

void parse_cm(struct mad *mad)
{
	struct cm *cm = &mad->cm;

	if (mad->attribute < CM_REQ || mad->attribute > CM_APR)
		return;
	mad->layout = messages[mad->attribute].layout;
	cm->private_data = mad->data;
	cursor_advance(&cm->private_data, messages[mad->attribute].private_offset);

	cm->complete = true;
	cm->local_id = lookup(mad, "local_id");
	cm->remote_id = lookup(mad, "remote_id");
	cm->qp = lookup(mad, "local_qp");
	cm->mtu = mtu_bytes(lookup(mad, "mtu"));
	cm->reason = lookup(mad, mad->attribute == CM_REJ ? "reason" : "status");
	cm->service = lookup(mad, "extended_transport") ? SERVICE_XRC : lookup(mad, "transport");
	if (mad->attribute == CM_REQ || mad->attribute == CM_SIDR_REQ)
		parse_rdma_cm_header(cm, lookup(mad, "service_id"));
}
