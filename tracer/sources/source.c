// SPDX-License-Identifier: MIT
#include "source.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void source_add(struct source_list *list, struct source *source)
{
	*APPEND(list->items, list->count) = source;
}

void source_close_all(struct source_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		list->items[i]->close(list->items[i]);
	free(list->items);
	*list = (struct source_list){ 0 };
}

const char *host_named(const char *name, size_t most)
{
	static char **hosts;
	static size_t count;
	size_t length = strnlen(name, most);

	for (size_t i = 0; i < count; i++) {
		if (strlen(hosts[i]) == length && !memcmp(hosts[i], name, length))
			return hosts[i];
	}

	char *copy = duplicate_text(name, length);

	*APPEND(hosts, count) = copy;
	return copy;
}
