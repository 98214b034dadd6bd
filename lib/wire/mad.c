// SPDX-License-Identifier: MIT
/* The header of a management datagram, and where each class keeps its data. */
#include "mad_layouts.h"
#include "parse.h"

#define METHOD_GET 0x01
#define STATUS_DIRECTION 0x8000
#define SMP_DATA 64
#define SMP_ROUTE 128
#define PERF_DATA 64
#define SA_HEADER_SIZE 20
#define RMPP_ACTIVE 1
#define RMPP_LAST 4
#define RMPP_TYPE_DATA 1

const struct name mad_class_names[] = {
	{ MAD_CLASS_SMP, "SMP" },
	{ MAD_CLASS_SA, "SA" },
	{ MAD_CLASS_PERF, "Perf" },
	{ 0x05, "BM" },
	{ 0x06, "DevMgt" },
	{ MAD_CLASS_CM, "CM" },
	{ 0x08, "SNMP" },
	{ 0x21, "CC" },
	{ MAD_CLASS_SMP_DIRECTED, "SMP_DR" },
	{ 0 },
};

const struct name mad_method_names[] = {
	{ METHOD_GET, "Get" },	  { 0x02, "Set" },
	{ 0x03, "Send" },	  { 0x05, "Trap" },
	{ 0x06, "Report" },	  { 0x07, "TrapRepress" },
	{ 0x12, "GetTable" },	  { 0x13, "GetTraceTable" },
	{ 0x14, "GetMulti" },	  { 0x15, "Delete" },
	{ 0x81, "GetResp" },	  { 0x86, "ReportResp" },
	{ 0x92, "GetTableResp" }, { 0x94, "GetMultiResp" },
	{ 0x95, "DeleteResp" },	  { 0 },
};

static const struct name common_statuses[] = {
	{ 0x0001, "busy" },
	{ 0x0002, "redirect required" },
	{ 0x0004, "unsupported version" },
	{ 0x0008, "unsupported method" },
	{ 0x000c, "unsupported method for this attribute" },
	{ 0x001c, "invalid value" },
	{ 0 },
};

static const struct name sa_statuses[] = {
	{ 0x0100, "no resources" },   { 0x0200, "invalid request" },
	{ 0x0300, "no records" },     { 0x0400, "too many records" },
	{ 0x0500, "invalid GID" },    { 0x0600, "insufficient components" },
	{ 0x0700, "request denied" }, { 0 },
};

static const struct attribute *search(const struct attribute *table, uint16_t id)
{
	while (table->name && table->id != id)
		table++;
	return table;
}

/* An unknown attribute gives a table's end, which has neither name nor layout. */
static const struct attribute *find_attribute(const struct mad *mad)
{
	const struct attribute *common = search(common_attributes, mad->attribute);

	if (common->name)
		return common;
	switch (mad->class) {
	case MAD_CLASS_SMP:
	case MAD_CLASS_SMP_DIRECTED:
		return search(smp_attributes, mad->attribute);
	case MAD_CLASS_SA:
		return search(sa_attributes, mad->attribute);
	case MAD_CLASS_PERF:
		return search(perf_attributes, mad->attribute);
	default:
		return common;
	}
}

const char *mad_attribute_name(const struct mad *mad)
{
	if (mad->class == MAD_CLASS_CM && mad->attribute >= CM_REQ)
		return name_of(cm_message_names, mad->attribute);
	return find_attribute(mad)->name;
}

const char *mad_status_name(const struct mad *mad)
{
	if (mad->class == MAD_CLASS_SA && mad->status > 0xff)
		return name_of(sa_statuses, mad->status);
	return name_of(common_statuses, mad->status);
}

bool mad_is_error(const struct mad *mad)
{
	return mad->status || mad->cm.reason ||
	       (mad->class == MAD_CLASS_CM && mad->attribute == CM_REJ);
}

static struct cursor slice(struct cursor whole, size_t offset, size_t length)
{
	cursor_advance(&whole, offset);
	if (length < whole.length)
		cursor_limit(&whole, length);
	return whole;
}

static void locate_smp(struct mad *mad, struct cursor whole, uint8_t hop_count)
{
	mad->class_layout = smp_header;
	mad->data = slice(whole, SMP_DATA, SMP_ROUTE - SMP_DATA);
	if (mad->method != METHOD_GET)
		mad->layout = find_attribute(mad)->layout;
	if (mad->class != MAD_CLASS_SMP_DIRECTED)
		return;
	mad->class_layout = directed_smp_header;
	mad->status &= ~STATUS_DIRECTION;
	mad->route = slice(whole, SMP_ROUTE + 1, hop_count % 64);
}

/* A table comes in segments (RMPP, 13.6), and only the first is sure to begin with a record. */
static void locate_sa(struct mad *mad, struct cursor in)
{
	uint32_t rmpp = cursor_be32(&in);
	uint8_t type = rmpp >> 16 & 0xff;
	uint8_t flags = rmpp >> 8 & 7;
	uint32_t segment = cursor_be32(&in);
	uint32_t length = cursor_be32(&in);

	cursor_take(&in, 8);

	size_t record_size = (size_t)cursor_be16(&in) * 8;

	cursor_take(&in, 10);
	mad->class_layout = sa_header;
	if (in.failed || ((flags & RMPP_ACTIVE) && (type != RMPP_TYPE_DATA || segment != 1)))
		return;
	mad->data = in;
	mad->layout = find_attribute(mad)->layout;
	if (!(flags & RMPP_ACTIVE))
		return;
	if (flags & RMPP_LAST)
		mad->data = slice(in, 0, length > SA_HEADER_SIZE ? length - SA_HEADER_SIZE : 0);
	if (!mad->data.length) {
		mad->records = 0;
	} else if (record_size && record_size <= mad->data.length) {
		mad->records = mad->data.length / record_size;
		mad->record_size = record_size;
	}
}

/* Rare and large, so it is kept out of packet_parse(). */
__attribute__((noinline)) void parse_mad(struct packet *packet)
{
	struct mad *mad = &packet->mad;
	struct cursor in = packet->payload;

	mad->base_version = cursor_u8(&in);
	mad->class = cursor_u8(&in);
	mad->class_version = cursor_u8(&in);
	mad->method = cursor_u8(&in);
	mad->status = cursor_be16(&in);

	uint16_t class_specific = cursor_be16(&in);

	mad->transaction = cursor_be64(&in);
	mad->attribute = cursor_be16(&in);
	cursor_take(&in, 2);
	mad->modifier = cursor_be32(&in);
	if (!header_done(packet, &in, HEADER_MAD))
		return;
	packet->truncated = in.captured < in.length;
	mad->data = in;
	mad->records = 1;

	switch (mad->class) {
	case MAD_CLASS_CM:
		parse_cm(mad);
		break;
	case MAD_CLASS_SMP:
	case MAD_CLASS_SMP_DIRECTED:
		locate_smp(mad, packet->payload, class_specific & 0xff);
		break;
	case MAD_CLASS_SA:
		locate_sa(mad, in);
		break;
	case MAD_CLASS_PERF:
		mad->data = slice(packet->payload, PERF_DATA, SIZE_MAX);
		mad->layout = find_attribute(mad)->layout;
		break;
	default:
		break;
	}
}
