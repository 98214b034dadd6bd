// SPDX-License-Identifier: MIT
#include "terms.h"

static bool in_range(const struct term *term, uint64_t value)
{
	if (term->low > term->high)
		return value >= term->low || value <= term->high;
	return value >= term->low && value <= term->high;
}

static bool either_in_range(const struct term *term, uint64_t source, uint64_t destination)
{
	return ((term->ends & END_SOURCE) && in_range(term, source)) ||
	       ((term->ends & END_DESTINATION) && in_range(term, destination));
}

static bool has(struct subject subject, uint32_t headers)
{
	return subject.packet->headers & headers;
}

static bool in_network(const struct term *term, const struct address *address)
{
	unsigned int whole = term->prefix / 8;
	unsigned int bits = term->prefix % 8;

	return !memcmp(address->bytes, term->address.bytes, whole) &&
	       (!bits || !((address->bytes[whole] ^ term->address.bytes[whole]) >> (8 - bits)));
}

static bool either_in_network(const struct term *term, const struct address *source,
			      const struct address *destination)
{
	return ((term->ends & END_SOURCE) && in_network(term, source)) ||
	       ((term->ends & END_DESTINATION) && in_network(term, destination));
}

static const struct cm *rdma_cm_request(struct subject subject)
{
	const struct cm *cm = &subject.packet->mad.cm;

	return has(subject, HEADER_MAD) && cm->has_addresses ? cm : NULL;
}

static bool test_host(const struct term *term, struct subject subject)
{
	const struct cm *cm = rdma_cm_request(subject);

	if (cm && either_in_network(term, &cm->source, &cm->destination))
		return true;
	return has(subject, HEADER_IP | HEADER_GRH) &&
	       either_in_network(term, &subject.packet->source, &subject.packet->destination);
}

static bool test_port(const struct term *term, struct subject subject)
{
	const struct cm *cm = rdma_cm_request(subject);
	const struct connection *connection = subject.analysis->connection;
	unsigned int sender = subject.analysis->sender;

	if (cm && either_in_range(term, cm->source_port, cm->destination_port))
		return true;
	if (connection && connection->ends[sender].port &&
	    either_in_range(term, connection->ends[sender].port, connection->ends[!sender].port))
		return true;
	return has(subject, HEADER_PORTS) &&
	       either_in_range(term, subject.packet->source_port, subject.packet->destination_port);
}

static bool test_lid(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_LRH) &&
	       either_in_range(term, subject.packet->lrh.slid, subject.packet->lrh.dlid);
}

static bool test_qp(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_BTH) &&
	       either_in_range(term, subject.analysis->source_qp, subject.packet->bth.dest_qp);
}

static bool test_psn(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_BTH) && in_range(term, subject.packet->bth.psn);
}

static bool test_pkey(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_BTH) && in_range(term, subject.packet->bth.pkey);
}

static bool test_opcode(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_BTH) && in_range(term, subject.packet->bth.opcode);
}

static bool test_qkey(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_DETH) && in_range(term, subject.packet->ext.qkey);
}

static bool test_rkey(const struct term *term, struct subject subject)
{
	const struct ddp *ddp = &subject.packet->ddp;

	if (!has(subject, HEADER_DDP))
		return has(subject, HEADER_RETH | HEADER_ATOMIC | HEADER_IETH) &&
		       in_range(term, subject.packet->ext.rkey);
	if (has(subject, HEADER_RDMAP) && ddp->opcode == RDMAP_READ_REQUEST)
		return in_range(term, ddp->stag) || in_range(term, ddp->sink_stag);
	return (ddp->tagged || ddp->invalidates ||
		(has(subject, HEADER_RDMAP) && ddp->opcode == RDMAP_ATOMIC_REQUEST)) &&
	       in_range(term, ddp->stag);
}

static bool test_vlan(const struct term *term, struct subject subject)
{
	const struct ethernet *ethernet = &subject.packet->ethernet;

	for (unsigned int i = 0; i < ethernet->vlan_count; i++) {
		if (in_range(term, ethernet->vlans[i] & 0xfff))
			return true;
	}
	return false;
}

static bool test_header(const struct term *term, struct subject subject)
{
	return has(subject, term->word->constant);
}

/* The SMP class has a second number for directed routes; its name stands for both. */
static bool test_class(const struct term *term, struct subject subject)
{
	uint8_t class = subject.packet->mad.class;

	if (!has(subject, HEADER_MAD))
		return false;
	if (term->word->constant)
		return (class == MAD_CLASS_SMP_DIRECTED ? MAD_CLASS_SMP : class) ==
		       term->word->constant;
	return in_range(term, class) ||
	       (term->by_name && term->low == MAD_CLASS_SMP && class == MAD_CLASS_SMP_DIRECTED);
}

static bool test_method(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_MAD) && in_range(term, subject.packet->mad.method);
}

static bool test_attribute(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_MAD) && in_range(term, subject.packet->mad.attribute);
}

static bool test_cm(const struct term *term, struct subject subject)
{
	return test_attribute(term, subject) && subject.packet->mad.class == MAD_CLASS_CM;
}

static bool test_operation(const struct term *term, struct subject subject)
{
	return term->word->constant >> subject.packet->opcode.operation & 1;
}

static bool test_ack(const struct term *term, struct subject subject)
{
	return subject.packet->opcode.operation == OPERATION_ACKNOWLEDGE &&
	       packet_has_ack(subject.packet, term->word->constant);
}

static bool test_service(const struct term *term, struct subject subject)
{
	return has(subject, HEADER_BTH) &&
	       opcode_service(subject.packet->bth.opcode) == term->word->constant;
}

static bool test_protocol(const struct term *term, struct subject subject)
{
	return term->word->constant >> subject.packet->protocol & 1;
}

static bool test_pfc(const struct term *term, struct subject subject)
{
	return subject.packet->protocol == PROTOCOL_PAUSE && subject.packet->pause.per_priority;
}

static bool test_multicast(const struct term *term, struct subject subject)
{
	return subject.packet->bth.dest_qp == QP_MULTICAST;
}

static bool test_ecn(const struct term *term, struct subject subject)
{
	return packet_met_congestion(subject.packet);
}

static bool test_error(const struct term *term, struct subject subject)
{
	const struct storage_message *message = subject.analysis->storage;

	return packet_is_error(subject.packet) ||
	       (message && message->has_status && message->status);
}

static bool test_bad_crc(const struct term *term, struct subject subject)
{
	return subject.packet->crc == CHECK_BAD;
}

static bool test_application(const struct term *term, struct subject subject)
{
	const struct storage_message *message = subject.analysis->storage;

	return message && message->application == term->word->constant;
}

static bool test_mark(const struct term *term, struct subject subject)
{
	return subject.analysis->marks & term->word->constant;
}

#define BIT(number) (1U << (number))
#define READS (BIT(OPERATION_READ_REQUEST) | BIT(OPERATION_READ_RESPONSE))
#define ATOMICS \
	(BIT(OPERATION_ATOMIC) | BIT(OPERATION_ATOMIC_RESPONSE) | BIT(OPERATION_ATOMIC_WRITE))

const struct word filter_words[] = {
	{ "host", test_host, 0, WORD_DIRECTED, ARGUMENT_ADDRESS },
	{ "net", test_host, 0, WORD_DIRECTED, ARGUMENT_ADDRESS },
	{ "gid", test_host, 0, WORD_DIRECTED, ARGUMENT_ADDRESS },
	{ "lid", test_lid, 0, WORD_DIRECTED, ARGUMENT_NUMBER, UINT16_MAX },
	{ "port", test_port, 0, WORD_DIRECTED, ARGUMENT_NUMBER, UINT16_MAX },
	{ "qp", test_qp, 0, WORD_DIRECTED, ARGUMENT_NUMBER, 0xffffff },
	{ "psn", test_psn, 0, WORD_WRAPS, ARGUMENT_NUMBER, PSN_MASK },
	{ "rkey", test_rkey, 0, WORD_PER_SEGMENT, ARGUMENT_NUMBER, UINT32_MAX },
	{ "stag", test_rkey, 0, WORD_PER_SEGMENT, ARGUMENT_NUMBER, UINT32_MAX },
	{ "qkey", test_qkey, 0, 0, ARGUMENT_NUMBER, UINT32_MAX },
	{ "pkey", test_pkey, 0, 0, ARGUMENT_NUMBER, UINT16_MAX },
	{ "opcode", test_opcode, 0, 0, ARGUMENT_NUMBER, UINT8_MAX },
	{ "vlan", test_vlan, 0, 0, ARGUMENT_NUMBER, 0xfff },

	{ "send", test_operation, BIT(OPERATION_SEND), WORD_PER_SEGMENT },
	{ "write", test_operation, BIT(OPERATION_WRITE), WORD_PER_SEGMENT },
	{ "read", test_operation, READS, WORD_PER_SEGMENT },
	{ "atomic", test_operation, ATOMICS, WORD_PER_SEGMENT },
	{ "flush", test_operation, BIT(OPERATION_FLUSH) },
	{ "terminate", test_operation, BIT(OPERATION_TERMINATE), WORD_PER_SEGMENT },
	{ "imm", test_header, HEADER_IMMEDIATE },
	{ "ack", test_ack, ACK_POSITIVE },
	{ "nak", test_ack, ACK_NAK },
	{ "rnr", test_ack, ACK_RNR },
	{ "multicast", test_multicast },

	{ "cnp", test_operation, BIT(OPERATION_CNP) },
	{ "ecn", test_ecn },
	{ "pause", test_protocol, BIT(PROTOCOL_PAUSE) },
	{ "pfc", test_pfc },

	{ "mad class", test_class, 0, 0, ARGUMENT_NUMBER, UINT8_MAX, mad_class_names },
	{ "mad method", test_method, 0, 0, ARGUMENT_NUMBER, UINT8_MAX, mad_method_names },
	{ "mad attr", test_attribute, 0, 0, ARGUMENT_NUMBER, UINT16_MAX },
	{ "mad", test_header, HEADER_MAD },
	{ "cm", test_cm, 0, 0, ARGUMENT_OPTIONAL_NAME, UINT16_MAX, cm_message_names },
	{ "sa", test_class, MAD_CLASS_SA },
	{ "smp", test_class, MAD_CLASS_SMP },
	{ "perf", test_class, MAD_CLASS_PERF },
	{ "mpa", test_header, HEADER_MPA, WORD_PER_SEGMENT },

	{ "nvme", test_application, APPLICATION_NVME, WORD_PER_SEGMENT },
	{ "rpc", test_application, APPLICATION_RPC, WORD_PER_SEGMENT },

	{ "rc", test_service, SERVICE_RC },
	{ "uc", test_service, SERVICE_UC },
	{ "ud", test_service, SERVICE_UD },
	{ "xrc", test_service, SERVICE_XRC },
	{ "roce", test_protocol, BIT(PROTOCOL_ROCE_V1) | BIT(PROTOCOL_ROCE_V2) },
	{ "rocev1", test_protocol, BIT(PROTOCOL_ROCE_V1) },
	{ "rocev2", test_protocol, BIT(PROTOCOL_ROCE_V2) },
	{ "ib", test_protocol, BIT(PROTOCOL_INFINIBAND) },
	{ "iwarp", test_protocol, BIT(PROTOCOL_IWARP) | BIT(PROTOCOL_TCP) },

	{ "error", test_error, 0, WORD_PER_SEGMENT },
	{ "badcrc", test_bad_crc, 0, WORD_PER_SEGMENT },
	{ "gap", test_mark, MARK_GAP },
	{ "retransmission", test_mark, MARK_RETRANSMISSION },
	{ "reordered", test_mark, MARK_REORDERED },
	{ "duplicate", test_mark, MARK_DUPLICATE },
	{ 0 },
};
