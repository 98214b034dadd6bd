// SPDX-License-Identifier: MIT
/* Management datagrams, whose attributes are shown from their layouts. */
#include "headers.h"
#include "names/cm_reject.h"

#define WRAP_COLUMN 88

static void put_named(struct fields to, const struct field *field, uint64_t value)
{
	if (to.style != STYLE_JSON) {
		put_key(to, field->name);
		if (field->format == FIELD_FLAGS)
			buf_flags(to.out, field->names, value);
		else
			buf_enum(to.out, field->names, value);
		return;
	}

	const char *name = name_of(field->names, value);

	put_uint(to, field->name, value);
	if (name && field->format == FIELD_NAMED)
		buf_printf(to.out, ",\"%s_name\":\"%s\"", field->name, name);
}

static void put_number(struct fields to, const struct field *field, uint64_t value)
{
	if (field->format == FIELD_NAMED || field->format == FIELD_FLAGS)
		put_named(to, field, value);
	else if (field->format == FIELD_MTU)
		put_uint(to, field->name, mtu_bytes(value));
	else if (field->format == FIELD_DECIMAL)
		put_uint(to, field->name, value);
	else if (field->width > 32)
		put_hex64(to, field->name, value);
	else
		put_hex32(to, field->name, value);
}

static bool is_zero(const struct field *field, const uint8_t *bytes)
{
	if (field->width <= 64)
		return !field_number(field, bytes);
	return !bytes[0] && !memcmp(bytes, bytes + 1, field->width / 8 - 1);
}

static bool is_shown(struct fields to, const struct field *field, const uint8_t *bytes)
{
	return to.style != STYLE_LINE || field->rank == FIELD_KEY ||
	       (field->rank == FIELD_KEY_IF_SET && !is_zero(field, bytes));
}

static void put_field(struct fields to, const struct field *field, const uint8_t *bytes)
{
	const char *text = (const char *)bytes;
	size_t size = field->width / 8;

	if (field->format == FIELD_GID)
		put_address(to, field->name, (const struct address *)bytes);
	else if (field->format == FIELD_TEXT)
		put_text(to, field->name, text, strnlen(text, size));
	else if (field->format == FIELD_BYTES)
		put_bytes(to, field->name, bytes, size);
	else
		put_number(to, field, field_number(field, bytes));
}

static void put_layout(struct fields to, const struct field *layout, struct cursor record)
{
	size_t line_start = to.out->length;

	for (const struct field *field = layout; field && field->name; field++) {
		const uint8_t *bytes = field_bytes(field, record);

		if (!bytes || !is_shown(to, field, bytes))
			continue;
		if (to.style == STYLE_VERBOSE &&
		    to.out->length - line_start + strlen(field->name) > WRAP_COLUMN - 12) {
			buf_str(to.out, "\n       ");
			line_start = to.out->length;
		}
		put_field(to, field, bytes);
	}
}

static void put_rdma_cm(struct fields to, const struct cm *cm)
{
	if (to.style == STYLE_LINE) {
		buf_char(to.out, ' ');
		buf_address_and_port(to.out, &cm->source, cm->source_port);
		buf_str(to.out, " > ");
		buf_address_and_port(to.out, &cm->destination, cm->destination_port);
		return;
	}
	put_heading(to, "rdma_cm");
	put_word(to, "port_space", name_of(cm_port_space_names, cm->port_space));
	put_address(to, "src", &cm->source);
	put_uint(to, "src_port", cm->source_port);
	put_address(to, "dest", &cm->destination);
	put_uint(to, "dest_port", cm->destination_port);
}

/* As a diagnostic tool would write it: "0,1,7". */
static void put_route(struct fields to, struct cursor route)
{
	put_key(to, "route");
	buf_str(to.out, to.style == STYLE_JSON ? "[0" : "0");
	while (route.captured) {
		buf_char(to.out, ',');
		buf_uint(to.out, cursor_u8(&route));
	}
	if (to.style == STYLE_JSON)
		buf_char(to.out, ']');
}

static struct cursor record_of(const struct mad *mad, unsigned int index)
{
	struct cursor record = mad->data;

	cursor_advance(&record, (size_t)index * mad->record_size);
	return record;
}

static void put_class_header(struct fields to, const struct packet *packet)
{
	const struct mad *mad = &packet->mad;

	put_layout(to, mad->class_layout, packet->payload);
	if (mad->class == MAD_CLASS_SMP_DIRECTED && mad->route.captured == mad->route.length)
		put_route(to, mad->route);
}

/* The line has named the class, the method and the attribute. */
static void put_briefly(struct fields to, const struct packet *packet)
{
	const struct mad *mad = &packet->mad;

	if (mad->cm.has_addresses)
		put_rdma_cm(to, &mad->cm);
	if (mad->class != MAD_CLASS_CM)
		put_hex64(to, "tid", mad->transaction);
	if (mad->modifier && mad->class != MAD_CLASS_CM)
		put_hex32(to, "modifier", mad->modifier);
	put_class_header(to, packet);
	if (mad->records)
		put_layout(to, mad->layout, mad->data);
	if (mad->records != 1)
		put_uint(to, "records", mad->records);
}

static void put_common_header(struct fields to, const struct mad *mad)
{
	put_heading(to, "MAD");
	put_hex32(to, "class", mad->class);
	put_uint(to, "class_version", mad->class_version);
	put_hex32(to, "method", mad->method);
	put_hex32(to, "status", mad->status);
	put_hex64(to, "tid", mad->transaction);
	put_hex32(to, "attribute", mad->attribute);
	put_hex32(to, "modifier", mad->modifier);
	if (to.style != STYLE_JSON)
		return;
	put_word(to, "class_name", name_of(mad_class_names, mad->class));
	put_word(to, "method_name", name_of(mad_method_names, mad->method));
	put_word(to, "attribute_name", mad_attribute_name(mad));
	put_word(to, "status_name", mad_status_name(mad));
}

static void put_record(struct fields to, const struct mad *mad, unsigned int index)
{
	const struct cm *cm = &mad->cm;

	put_heading(to, mad_attribute_name(mad));
	put_layout(to, mad->layout, record_of(mad, index));
	if (to.style == STYLE_JSON && mad->class == MAD_CLASS_CM && mad->attribute == CM_REJ)
		put_word(to, "meaning", cm_reject_meaning(cm->reason));
	if (cm->has_addresses)
		put_rdma_cm(to, cm);
	put_bytes(to, "private_data", cm->private_data.at, cm->private_data.captured);
}

static void put_json(struct fields to, const struct packet *packet)
{
	const struct mad *mad = &packet->mad;

	to = begin_object(to, "mad");
	put_common_header(to, mad);
	put_class_header(to, packet);
	json_array(to.out, "records");
	for (unsigned int i = 0; mad->layout && i < mad->records; i++) {
		to = begin_object(to, NULL);
		put_record(to, mad, i);
		json_object_end(to.out);
	}
	json_array_end(to.out);
	json_object_end(to.out);
}

/* Rare and large, so it is kept out of the callers that inline all they call. */
__attribute__((noinline)) void put_mad(struct fields to, const struct packet *packet)
{
	const struct mad *mad = &packet->mad;

	if (to.style == STYLE_LINE) {
		put_briefly(to, packet);
		return;
	}
	if (to.style == STYLE_JSON) {
		put_json(to, packet);
		return;
	}
	put_common_header(to, mad);
	if (mad->class_layout) {
		put_heading(to, name_of(mad_class_names, mad->class));
		put_class_header(to, packet);
	}
	for (unsigned int i = 0; mad->layout && i < mad->records; i++)
		put_record(to, mad, i);
}
