// SPDX-License-Identifier: MIT
#include "escape.h"

size_t utf8_decode(const char *text, size_t length, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *in = (const uint8_t *)text;

	if (!length)
		return 0;
	*code = in[0];
	if (in[0] < 0x80)
		return 1;
	if (in[0] < 0xc0 || in[0] >= 0xf8)
		return 0;

	size_t count = 2 + (in[0] >= 0xe0) + (in[0] >= 0xf0);

	if (count > length)
		return 0;
	*code &= 0x7f >> count;
	for (size_t i = 1; i < count; i++) {
		if ((in[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (in[i] & 0x3f);
	}
	if (*code < smallest[count] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return count;
}

int is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static void escape_byte(struct buf *buf, char byte)
{
	static const char plain[] = "\n\r\t\\\"";
	const char *found = byte ? strchr(plain, byte) : NULL;

	buf_char(buf, '\\');
	if (found) {
		buf_char(buf, "nrt\\\""[found - plain]);
		return;
	}
	buf_char(buf, 'x');
	buf_hex_bytes(buf, &byte, 1);
}

void buf_escaped(struct buf *buf, const char *text, size_t length)
{
	for (size_t at = 0; at < length;) {
		uint32_t code;
		size_t count = utf8_decode(text + at, length - at, &code);

		if (count && !is_control(code) && code != '\\') {
			buf_bytes(buf, text + at, count);
			at += count;
		} else {
			escape_byte(buf, text[at++]);
		}
	}
}

void buf_quoted(struct buf *buf, const void *bytes, size_t length)
{
	const char *in = bytes;

	buf_char(buf, '"');
	for (size_t i = 0; i < length; i++) {
		if (in[i] >= ' ' && in[i] <= '~' && in[i] != '\\' && in[i] != '"')
			buf_char(buf, in[i]);
		else
			escape_byte(buf, in[i]);
	}
	buf_char(buf, '"');
}
