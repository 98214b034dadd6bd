// SPDX-License-Identifier: MIT
/* The command line. */
#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rdmacat.h"
#include "text/units.h"

#define MAX_SECONDS (INT_MAX / 1000)
#define MAX_BENCH_SIZE (UINT64_C(256) << 20)

static const char usage[] =
	"usage: rdmacat [OPTIONS] HOST PORT        connect, and copy stdin and stdout\n"
	"       rdmacat [OPTIONS] -l [HOST] PORT   wait for one connection, and do the same\n"
	"\n"
	"  -l, --listen\n"
	"  -s, --source ADDRESS     the local address\n"
	"  -t, --transport NAME     insist on rdma or tcp; by default RDMA, then TCP\n"
	"  -w, --timeout SECONDS    for connecting, and for a silent peer (10)\n"
	"  -q, --quiet              say only errors and fall-backs\n"
	"      --send-only          do not wait for the peer's data\n"
	"      --recv-only          do not read stdin\n"
	"      --spin MICROSECONDS  poll for this long before sleeping\n"
	"\n"
	"  -u, --datagrams          datagrams; implied when HOST is a multicast group\n"
	"  -c, --count N            exit after receiving N datagrams; --bench: messages a test\n"
	"      --ipoib              the group is IPoIB's, not rdma_cm's\n"
	"      --qkey KEY           use this Q_Key in the group\n"
	"\n"
	"      --bench              measure latency and bandwidth (give it at both ends)\n"
	"      --size BYTES         the most to send in one message; --bench: only this size\n"
	"\n"
	"  -h, --help\n"
	"  -V, --version\n";

enum {
	OPTION_SEND_ONLY = CHAR_MAX + 1,
	OPTION_RECV_ONLY,
	OPTION_SPIN,
	OPTION_IPOIB,
	OPTION_QKEY,
	OPTION_BENCH,
	OPTION_SIZE,
};

static const struct option long_options[] = {
	{ "listen", no_argument, NULL, 'l' },
	{ "source", required_argument, NULL, 's' },
	{ "transport", required_argument, NULL, 't' },
	{ "timeout", required_argument, NULL, 'w' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "send-only", no_argument, NULL, OPTION_SEND_ONLY },
	{ "recv-only", no_argument, NULL, OPTION_RECV_ONLY },
	{ "spin", required_argument, NULL, OPTION_SPIN },
	{ "datagrams", no_argument, NULL, 'u' },
	{ "count", required_argument, NULL, 'c' },
	{ "ipoib", no_argument, NULL, OPTION_IPOIB },
	{ "qkey", required_argument, NULL, OPTION_QKEY },
	{ "bench", no_argument, NULL, OPTION_BENCH },
	{ "size", required_argument, NULL, OPTION_SIZE },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{},
};

static _Noreturn void exit_with_hint(void)
{
	fputs("Try 'rdmacat --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static void require(bool condition, const char *complaint)
{
	if (condition)
		return;
	report("%s", complaint);
	exit_with_hint();
}

static uint64_t number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (parse_number(text, most, &value) && value >= least)
		return value;
	report("%s must be a number from %ju to %ju, not \"%s\"", what, (uintmax_t)least,
	       (uintmax_t)most, text);
	exit_with_hint();
}

static int transport_named(const char *name)
{
	if (strcasecmp(name, "rdma") == 0)
		return RDMAMSG_RDMA;
	require(strcasecmp(name, "tcp") == 0, "the transport must be rdma or tcp");
	return RDMAMSG_TCP;
}

static void take_option(struct command *command, int option)
{
	struct rdmamsg_options *options = &command->options;

	switch (option) {
	case 'l':
		command->listens = true;
		break;
	case 's':
		options->source = optarg;
		break;
	case 't':
		options->transport = transport_named(optarg);
		break;
	case 'w':
		options->connect_timeout_ms =
			(int)number("the timeout", optarg, 1, MAX_SECONDS) * 1000;
		options->peer_timeout_ms = options->connect_timeout_ms;
		break;
	case 'q':
		command->quiet = true;
		break;
	case OPTION_SEND_ONLY:
		command->receives = false;
		break;
	case OPTION_RECV_ONLY:
		command->sends = false;
		break;
	case OPTION_SPIN:
		options->spin_us = (int)number("--spin", optarg, 0, INT_MAX);
		if (!options->spin_us)
			options->spin_us = -1;
		break;
	case 'u':
		command->datagrams = true;
		break;
	case 'c':
		command->count = number("the count", optarg, 1, UINT32_MAX);
		break;
	case OPTION_IPOIB:
		command->group_flags = RDMAMSG_IPOIB;
		break;
	case OPTION_QKEY:
		command->has_qkey = true;
		command->qkey = number("the Q_Key", optarg, 0, UINT32_MAX);
		break;
	case OPTION_BENCH:
		command->bench = true;
		break;
	case OPTION_SIZE:
		command->size = number("the size", optarg, 1, MAX_BENCH_SIZE);
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("rdmacat " RDMASCOPE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		exit_with_hint();
	}
}

static bool is_multicast(const char *host)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *found;

	if (!host || getaddrinfo(host, NULL, &hints, &found))
		return false;

	const struct sockaddr_in *v4 = (void *)found->ai_addr;
	const struct sockaddr_in6 *v6 = (void *)found->ai_addr;
	bool result = found->ai_family == AF_INET ? IN_MULTICAST(ntohl(v4->sin_addr.s_addr)) :
						    IN6_IS_ADDR_MULTICAST(&v6->sin6_addr);

	freeaddrinfo(found);
	return result;
}

static void take_operands(struct command *command, int count, char **operands)
{
	/* A group has no ports, so it needs none. */
	bool is_group = count > 0 && is_multicast(operands[0]);
	const char *port = is_group && count == 1 ? "0" : operands[count ? count - 1 : 0];

	require(count <= 2, "too many arguments");
	require(count == 2 || is_group || (count == 1 && command->listens),
		command->listens ? "a port is needed" : "a host and a port are needed");
	command->host = count == 2 || is_group ? operands[0] : NULL;
	command->is_group = is_group;
	command->datagrams |= is_group;

	if (isalpha((unsigned char)port[0]))
		snprintf(command->port, sizeof(command->port), "%s", port);
	else
		snprintf(command->port, sizeof(command->port), "%u",
			 (unsigned int)number("the port", port, 0, UINT16_MAX));
}

static void check_combination(const struct command *command)
{
	require(command->sends || command->receives,
		"--send-only and --recv-only leave nothing to do");
	require(!command->bench || !command->datagrams,
		"--bench measures connections, not datagrams");
	require(!command->count || command->bench || command->datagrams,
		"--count needs --datagrams or --bench");
	require(command->is_group || !(command->has_qkey || command->group_flags),
		"--ipoib and --qkey need a multicast group");
	require(command->is_group ||
			!(command->listens && command->host && command->options.source),
		"a listener takes HOST or --source, not both");
}

struct command parse_command(int argc, char **argv)
{
	struct command command = { .sends = true, .receives = true };
	int option;

	while ((option = getopt_long(argc, argv, "ls:t:w:quc:hV", long_options, NULL)) != -1)
		take_option(&command, option);
	take_operands(&command, argc - optind, argv + optind);
	check_combination(&command);

	if (command.listens && !command.host)
		command.host = command.options.source;
	return command;
}
