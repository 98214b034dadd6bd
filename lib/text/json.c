// SPDX-License-Identifier: MIT
#include "json.h"

#include <math.h>

#include "escape.h"

void json_object(struct buf *out, const char *key)
{
	json_key(out, key);
	buf_char(out, '{');
}

void json_object_end(struct buf *out)
{
	buf_char(out, '}');
}

void json_array(struct buf *out, const char *key)
{
	json_key(out, key);
	buf_char(out, '[');
}

void json_array_end(struct buf *out)
{
	buf_char(out, ']');
}

void json_bool(struct buf *out, const char *key, bool value)
{
	json_key(out, key);
	buf_str(out, value ? "true" : "false");
}

void json_int(struct buf *out, const char *key, int64_t value)
{
	json_key(out, key);
	buf_int(out, value);
}

void json_double(struct buf *out, const char *key, double value)
{
	if (!isfinite(value)) {
		json_null(out, key);
		return;
	}
	json_key(out, key);
	buf_printf(out, "%.15g", value);
}

/* The length of the ASCII that needs no escaping, which most strings are made of. */
static size_t plain_run(const char *text, size_t length)
{
	size_t count = 0;

	while (count < length && text[count] >= ' ' && text[count] <= '~' && text[count] != '"' &&
	       text[count] != '\\')
		count++;
	return count;
}

void json_strn(struct buf *out, const char *key, const char *text, size_t length)
{
	json_key(out, key);
	buf_char(out, '"');

	size_t at = plain_run(text, length);

	buf_bytes(out, text, at);
	while (at < length) {
		uint32_t code;
		size_t count = utf8_decode(text + at, length - at, &code);

		if (!count) {
			buf_str(out, "\\ufffd");
			count = 1;
		} else if (code == '\n') {
			buf_str(out, "\\n");
		} else if (is_control(code)) {
			buf_printf(out, "\\u%04x", code);
		} else {
			if (code == '"' || code == '\\')
				buf_char(out, '\\');
			buf_bytes(out, text + at, count);
		}
		at += count;
	}
	buf_char(out, '"');
}

void json_str(struct buf *out, const char *key, const char *text)
{
	if (text)
		json_strn(out, key, text, strlen(text));
	else
		json_null(out, key);
}

void json_hex(struct buf *out, const char *key, uint64_t value)
{
	char *at = json_reserve(out, key, NUMBER_ROOM + 2);

	*at++ = '"';
	at = write_hex(at, value);
	*at++ = '"';
	buf_commit(out, at);
}

void json_time(struct buf *out, const char *key, uint64_t epoch_ns)
{
	char *at = json_reserve(out, key, 2 * NUMBER_ROOM + 3);

	*at++ = '"';
	at = write_decimal(at, epoch_ns / 1000000000);
	*at++ = '.';
	at = write_9_digits(at, epoch_ns % 1000000000);
	*at++ = '"';
	buf_commit(out, at);
}
