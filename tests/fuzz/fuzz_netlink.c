// SPDX-License-Identifier: MIT
/*
 * RDMA netlink replies, through parsing and owner recovery. The input is a series of messages,
 * whose types choose the parser.
 */
#include <stdlib.h>
#include <string.h>

#include "rdmares/owners.h"
#include "rdmares/reply.h"
#include "rdmares/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static pid_t process_of(pid_t thread)
{
	return thread & ~3;
}

static void parse(const struct nlmsghdr *message, struct rdmares *res)
{
	unsigned int choice = message->nlmsg_type % (RDMARES_KINDS + 3);

	if (choice < RDMARES_KINDS)
		rdmares_parse_objects(message, choice, &res->tables[choice]);
	else if (choice == RDMARES_KINDS || !res->device_count)
		rdmares_parse_device(message, res);
	else if (choice == RDMARES_KINDS + 1)
		rdmares_parse_port(message, res->devices);
	else
		rdmares_parse_driver(message, res->devices);
}

static void check(const struct rdmares *res)
{
	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		rdmares_for_each(object, res, kind) {
			if (rdmares_find(res, kind, object->device, object->id) != object ||
			    !memchr(object->owner.module, '\0', sizeof(object->owner.module)))
				abort();
		}
	}
	for (size_t i = 0; i < res->device_count; i++) {
		if (!rdmares_device_named(res, res->devices[i].name))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct nlmsghdr *message = (const struct nlmsghdr *)data;
	struct rdmares res = { 0 };

	for (int left = (int)size; rdmares_message_fits(message, left);
	     message = mnl_nlmsg_next(message, &left))
		parse(message, &res);
	for (int kind = 0; kind < RDMARES_KINDS; kind++)
		rdmares_table_sort(&res.tables[kind]);
	rdmares_find_owners(&res, &res, process_of);
	check(&res);
	rdmares_free(&res);
	return 0;
}
