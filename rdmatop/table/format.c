// SPDX-License-Identifier: MIT
#include "format.h"

#include <time.h>
#include <wchar.h>

#include "text/escape.h"

/* Three digits, never rounded up. Below the first step, a whole number has no decimals. */
static void buf_scaled(struct buf *buf, double value, double step, const char *const *suffixes)
{
	bool scaled = false;

	for (; value >= 1000 && suffixes[1]; suffixes++) {
		value /= step;
		scaled = true;
	}

	uint64_t hundredths = (uint64_t)fmin(value * 100 + 1e-6, 1e18);

	buf_uint(buf, hundredths / 100);
	if (scaled && value < 10) {
		buf_char(buf, '.');
		buf_uint_padded(buf, hundredths % 100, 2);
	} else if (scaled && value < 100) {
		buf_char(buf, '.');
		buf_uint(buf, hundredths / 10 % 10);
	}
	buf_str(buf, *suffixes);
}

static void buf_rate(struct buf *buf, double value)
{
	static const char *const suffixes[] = { "", "k", "M", "G", "T", NULL };

	/* A rare event must not look like none. */
	if (value > 0 && value < 0.95)
		buf_printf(buf, "0.%d", (int)fmax(1, round(value * 10)));
	else
		buf_scaled(buf, round(value), 1000, suffixes);
}

static void buf_gigabits(struct buf *buf, double value)
{
	uint64_t tenths = (uint64_t)(value / 1e8);

	buf_uint(buf, tenths / 10);
	if (tenths % 10) {
		buf_char(buf, '.');
		buf_uint(buf, tenths % 10);
	}
	buf_str(buf, "Gb/s");
}

void buf_quantity(struct buf *buf, double value, enum unit unit)
{
	static const char *const sizes[] = { "", "K", "M", "G", "T", "P", "E", NULL };
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };

	if (isnan(value)) {
		buf_str(buf, UNKNOWN_TEXT);
		return;
	}
	if (value < 0) {
		buf_char(buf, '-');
		value = -value;
	}

	uint64_t whole = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;

	switch (value == 0 && unit == UNIT_NANOSECONDS ? UNIT_COUNT : unit) {
	case UNIT_KEY:
		buf_hex(buf, whole);
		break;
	case UNIT_RATE:
		buf_rate(buf, value);
		break;
	case UNIT_BYTES:
		buf_scaled(buf, ceil(value), 1024, sizes);
		break;
	case UNIT_BITS_PER_SECOND:
		buf_gigabits(buf, value);
		break;
	case UNIT_PERCENT:
		buf_printf(buf, "%.0f%%", floor(value * 100));
		break;
	case UNIT_NANOSECONDS:
		buf_scaled(buf, value, 1000, times);
		break;
	default:
		buf_uint(buf, whole);
	}
}

void buf_owner(struct buf *buf, const struct owner *owner)
{
	const char *name = owner_name(owner);

	if (owner->id.pid) {
		buf_uint(buf, owner->id.pid);
		if (name) {
			buf_char(buf, ' ');
			buf_escaped(buf, name, strlen(name));
		}
	} else if (name) {
		buf_char(buf, '[');
		buf_escaped(buf, name, strlen(name));
		buf_char(buf, ']');
	} else {
		buf_str(buf, "unknown");
	}
}

void buf_summary(struct buf *buf, const struct snapshot *snapshot)
{
	size_t processes = 0;
	size_t qps = 0;
	size_t mrs = 0;
	double registered = 0;
	bool has_hidden_qps = false;

	for (size_t i = 0; i < snapshot->shown_count; i++) {
		const struct owner *owner = snapshot->shown[i];

		has_hidden_qps |= owner->hidden_qps;
		processes += owner->id.pid != 0;
		qps += owner->lists[RDMARES_QP].count;
		mrs += owner->lists[RDMARES_MR].count;
		if (owner->registered_bytes != RDMARES_UNKNOWN)
			registered += (double)owner->registered_bytes;
	}
	buf_printf(buf, "%zu process%s, %s%zu QP%s", processes, processes == 1 ? "" : "es",
		   has_hidden_qps ? "at least " : "", qps, qps == 1 ? "" : "s");
	if (snapshot->lacks_netlink)
		return;
	buf_printf(buf, ", %zu MR%s, ", mrs, mrs == 1 ? "" : "s");
	buf_quantity(buf, registered, UNIT_BYTES);
	buf_str(buf, registered < 1000 ? " bytes registered" : " registered");
}

bool buf_hidden_qps(struct buf *buf, const struct snapshot *snapshot)
{
	const struct owner *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < snapshot->shown_count; i++) {
		if (snapshot->shown[i]->hidden_qps && !count++)
			first = snapshot->shown[i];
	}
	if (!first)
		return false;
	buf_printf(buf, "pid %d", first->id.pid);
	if (count > 1)
		buf_printf(buf, " and %zu more", count - 1);
	buf_str(buf, first->hidden_qps == HIDDEN_BY_DEVX ? ": netlink cannot list DEVX QPs" :
							   ": no RDMA netlink to list QPs");
	buf_str(buf, "; use ibvtrace flight");
	return true;
}

void buf_clock(struct buf *buf, const struct snapshot *snapshot, bool with_date)
{
	time_t seconds = (time_t)(snapshot->epoch_ns / SECOND);
	struct tm local;
	char text[32];

	localtime_r(&seconds, &local);
	strftime(text, sizeof(text), with_date ? "%F %T" : "%T", &local);
	buf_str(buf, text);
}

size_t text_next(const char *text, uint32_t *code, int *width)
{
	size_t length = utf8_decode(text, strnlen(text, 4), code);

	*width = *code < 0x80 ? 1 : wcwidth((wchar_t)*code);
	if (!length || *width < 0) {
		*code = '?';
		*width = 1;
	}
	return length ? length : 1;
}

int text_width(const char *text)
{
	int total = 0;

	while (*text) {
		uint32_t code;
		int width = 1;

		text += (unsigned char)*text < 0x80 ? 1 : text_next(text, &code, &width);
		total += width;
	}
	return total;
}
