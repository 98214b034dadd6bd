// SPDX-License-Identifier: MIT
#include "names.h"

#include <strings.h>

const char *name_of(const struct name *table, uint64_t value)
{
	while (table->name && table->value != value)
		table++;
	return table->name;
}

bool value_of(const struct name *table, const char *name, uint64_t *value)
{
	for (; table->name; table++) {
		if (!strcasecmp(table->name, name)) {
			*value = table->value;
			return true;
		}
	}
	return false;
}

void buf_enum(struct buf *buf, const struct name *table, uint64_t value)
{
	const char *name = name_of(table, value);

	if (name)
		buf_str(buf, name);
	else
		buf_int(buf, (int64_t)value);
}

void buf_flags(struct buf *buf, const struct name *table, uint64_t value)
{
	if (!value)
		buf_char(buf, '0');
	for (; value && table->name; table++) {
		if (!table->value || (value & table->value) != table->value)
			continue;
		buf_str(buf, table->name);
		value &= ~table->value;
		if (value)
			buf_char(buf, '|');
	}
	if (value)
		buf_hex(buf, value);
}
