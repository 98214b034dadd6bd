// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "text/message.h"
#include "text/units.h"

#define EXIT_USAGE 2
#define SHORTEST_DELAY 0.01
#define LONGEST_DELAY 86400
#define LISTEN_DELAY 5

static const char help[] =
	"Usage: rdmatop [OPTIONS]\n"
	"Watch this host's RDMA ports, and every process's QPs, MRs and traffic.\n"
	"\n"
	"  -d, --delay SECONDS    time between samples (1; with --listen, 5)\n"
	"  -n, --samples N        exit after N samples; the first has no rates\n"
	"  -p, --pid PID|NAME,... show only these processes or kernel modules\n"
	"  -u, --user USER        show only this user's processes\n"
	"  -s, --sort COLUMN      sort the processes by a column, such as REG or TXB/s\n"
	"      --device NAME      show only this RDMA device\n"
	"  -b, --batch            print plain tables (the default without a terminal)\n"
	"  -v, --verbose          with -b, list QPs, MRs, CQs and CM ids too (-p implies it)\n"
	"      --no-probes        as root, do not count Soft-RoCE's bytes with kernel probes\n"
	"      --json             print a line of JSON for each sample\n"
	"      --prometheus       print Prometheus metrics: once, unless -d or -n is given\n"
	"      --listen [ADDR:]PORT  serve them at /metrics; on loopback without ADDR\n"
	"  -o, --output FILE      write to FILE; --prometheus replaces it atomically\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version\n"
	"\n"
	"On the screen, ? lists the keys and columns. See also rdmatop(1).\n";

enum {
	OPTION_JSON = 256,
	OPTION_PROMETHEUS,
	OPTION_DEVICE,
	OPTION_NO_PROBES,
	OPTION_LISTEN,
};

static const struct option long_options[] = {
	{ "delay", required_argument, NULL, 'd' },
	{ "samples", required_argument, NULL, 'n' },
	{ "pid", required_argument, NULL, 'p' },
	{ "user", required_argument, NULL, 'u' },
	{ "sort", required_argument, NULL, 's' },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "device", required_argument, NULL, OPTION_DEVICE },
	{ "batch", no_argument, NULL, 'b' },
	{ "no-probes", no_argument, NULL, OPTION_NO_PROBES },
	{ "verbose", no_argument, NULL, 'v' },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
	{ "output", required_argument, NULL, 'o' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static _Noreturn void bad_usage(void)
{
	fputs("Try 'rdmatop --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static uint64_t parse_delay(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= SHORTEST_DELAY && seconds <= LONGEST_DELAY))
		exit_with_message(EXIT_USAGE,
				  "-d needs a number of seconds from %g to %d, not '%s'",
				  SHORTEST_DELAY, LONGEST_DELAY, text);
	return (uint64_t)(seconds * SECOND);
}

static void parse_pids(struct filter *filter, char *list)
{
	for (const char *text; (text = strsep(&list, ","));) {
		uint64_t pid;

		if (parse_number(text, INT32_MAX, &pid) && pid)
			*APPEND(filter->pids, filter->pid_count) = (pid_t)pid;
		else if (text[strspn(text, "-0123456789")])
			*APPEND(filter->names, filter->name_count) = text;
		else
			exit_with_message(EXIT_USAGE, "-p needs a process id or a name, not '%s'",
					  text);
	}
}

static uid_t parse_user(const char *text)
{
	const struct passwd *user = getpwnam(text);
	uint64_t id;

	if (user)
		return user->pw_uid;
	if (!parse_number(text, UINT32_MAX - 1, &id))
		exit_with_message(EXIT_USAGE, "-u: there is no user '%s'", text);
	return id;
}

static struct order parse_order(const char *text)
{
	bool has_sign = *text == '+' || *text == '-';
	const struct column *column = table_column(&process_table, text);
	struct buf titles = { 0 };

	if (column)
		return (struct order){ column, column_sorts_downward(&process_table, column) };
	column = has_sign ? table_column(&process_table, text + 1) : NULL;
	if (column)
		return (struct order){ column, *text == '-' };
	for (size_t i = 0; i < process_table.column_count; i++)
		buf_printf(&titles, " %s", process_table.columns[i].title);
	exit_with_message(EXIT_USAGE, "--sort needs a column, not '%s':%s", text,
			  buf_text(&titles));
}

static void set_mode(struct options *options, enum mode mode)
{
	if (options->mode != MODE_SCREEN && options->mode != mode)
		exit_with_message(EXIT_USAGE,
				  "choose only one of -b, --json, and --prometheus or --listen");
	options->mode = mode;
}

static void parse_option(struct options *options, int option)
{
	switch (option) {
	case 'd':
		options->interval_ns = parse_delay(optarg);
		break;
	case 'n':
		if (!parse_number(optarg, UINT64_MAX, &options->samples) || !options->samples)
			exit_with_message(EXIT_USAGE,
					  "-n needs a number of samples, 1 or more, not '%s'",
					  optarg);
		break;
	case 'p':
		parse_pids(&options->filter, optarg);
		break;
	case 'u':
		options->filter.has_user = true;
		options->filter.user = parse_user(optarg);
		break;
	case 's':
		options->order = parse_order(optarg);
		break;
	case OPTION_LISTEN:
		set_mode(options, MODE_PROMETHEUS);
		options->listen = optarg;
		break;
	case OPTION_DEVICE:
		options->filter.device = optarg;
		break;
	case 'b':
		set_mode(options, MODE_TABLE);
		break;
	case OPTION_JSON:
		set_mode(options, MODE_JSON);
		break;
	case OPTION_PROMETHEUS:
		set_mode(options, MODE_PROMETHEUS);
		break;
	case OPTION_NO_PROBES:
		options->no_probes = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case 'o':
		options->output = optarg;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("rdmatop " RDMASCOPE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		bad_usage();
	}
}

void parse_options(struct options *options, int argc, char **argv)
{
	*options = (struct options){ .order.column = process_table.columns };
	for (int option;
	     (option = getopt_long(argc, argv, "d:n:p:u:s:bvo:hV", long_options, NULL)) >= 0;)
		parse_option(options, option);
	if (optind < argc) {
		print_message("unexpected argument '%s'", argv[optind]);
		bad_usage();
	}

	if (options->mode == MODE_SCREEN &&
	    (options->output || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
		options->mode = MODE_TABLE;
	if (options->listen && options->output)
		exit_with_message(EXIT_USAGE, "choose only one of --listen and -o");
	if (options->listen && !options->interval_ns)
		options->interval_ns = LISTEN_DELAY * SECOND;
	if (options->mode == MODE_PROMETHEUS && !options->samples && !options->interval_ns)
		options->samples = 1;
	if (!options->interval_ns)
		options->interval_ns = SECOND;
	if (options->filter.pid_count || options->filter.name_count)
		options->verbose = true;
}
