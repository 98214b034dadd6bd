// SPDX-License-Identifier: MIT
#include "units.h"

#include <errno.h>
#include <stdlib.h>

#include "digits.h"

/* Inline, so that the divisions by `step` are by a constant. */
static inline __attribute__((always_inline)) void scaled(struct buf *buf, uint64_t value,
							 uint64_t step, const char *const *units)
{
	uint64_t whole = value;
	uint64_t unit = 1;

	for (; units[1] && whole >= step; units++) {
		whole /= step;
		unit *= step;
	}

	char *at = write_decimal(buf_reserve(buf, NUMBER_ROOM + strlen(".00 KiB")), whole);

	if (unit > 1 && whole < 100) {
		uint64_t hundredths = (value - whole * unit) * 100 / unit;

		*at++ = '.';
		*at++ = (char)('0' + hundredths / 10);
		if (whole < 10)
			*at++ = (char)('0' + hundredths % 10);
	}
	*at++ = ' ';
	for (const char *name = *units; *name; name++)
		*at++ = *name;
	buf_commit(buf, at);
}

void buf_duration(struct buf *buf, uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };

	scaled(buf, ns, 1000, units);
}

void buf_size(struct buf *buf, uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL };

	scaled(buf, bytes, 1024, units);
}

bool parse_number(const char *text, uint64_t max, uint64_t *value)
{
	bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
	const char *digits = hex ? text + 2 : text;

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return false;
	errno = 0;
	*value = strtoull(digits, NULL, hex ? 16 : 10);
	return !errno && *value <= max;
}
