// SPDX-License-Identifier: MIT
/* A filter's text; then, after a zero byte, an Ethernet frame to try it on. */
#include <netdb.h>
#include <stdlib.h>

#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libpcap looks up the names of hosts, and random ones must not reach the network. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	return EAI_NONAME;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	size_t used = strlen(text) + 1;
	struct buf error = { 0 };
	struct filter *filter = filter_parse(text, &error);

	if (!filter == !error.length)
		abort();
	if (filter && used < size) {
		struct exercise exercise;

		exercise_start(&exercise, filter);
		exercise_add(&exercise, (struct frame){ .data = data + used,
							.captured = size - used,
							.link_type = LINK_ETHERNET });
		exercise_finish(&exercise);
	}
	filter_free(filter);
	buf_free(&error);
	free(text);
	return 0;
}
