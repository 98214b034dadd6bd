// SPDX-License-Identifier: MIT
/*
 * Multicast and unicast at once: one endpoint asks a group who is there, and a member answers it
 * without ever having heard of it.
 *   roll_call GROUP NAME      answer one call        roll_call GROUP      call
 */
#include <rdmamsg.h>
#include <stdio.h>
#include <string.h>

static int answer(struct rdmamsg *endpoint, const char *name)
{
	struct rdmamsg_peer caller;
	char question[4096];

	if (rdmamsg_recvfrom(endpoint, question, sizeof(question), &caller, 0) < 0)
		return -1;
	return rdmamsg_sendto(endpoint, name, strlen(name), &caller, 0);
}

/* Datagrams can be lost, so it asks until somebody answers. */
static int call(struct rdmamsg *endpoint, const struct rdmamsg_peer *group)
{
	ssize_t size = -ETIMEDOUT;
	char name[4096];

	rdmamsg_set_timeout(endpoint, 200);
	while (size == -ETIMEDOUT && rdmamsg_sendto(endpoint, "who?", 4, group, 0) == 0)
		size = rdmamsg_recv(endpoint, name, sizeof(name), 0);
	return size < 0 ? -1 : printf("%.*s is here\n", (int)size, name);
}

int main(int argc, char **argv)
{
	struct rdmamsg *endpoint;
	struct rdmamsg_peer group;

	if (argc != 2 && argc != 3) {
		fprintf(stderr, "usage: GROUP [NAME]\n");
		return 1;
	}

	int result = rdmamsg_bind(&endpoint, NULL, NULL, NULL);

	if (result == 0)
		result = rdmamsg_join(endpoint, &group, argv[1], 0);
	if (result == 0)
		result = argc == 3 ? answer(endpoint, argv[2]) : call(endpoint, &group);
	if (result < 0)
		fprintf(stderr, "%s\n", rdmamsg_reason());
	rdmamsg_close(endpoint);
	return result < 0;
}
