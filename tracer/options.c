// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "event_names.h"
#include "ibvtrace/injection.h"
#include "names/names.h"
#include "options/inject.h"
#include "status.h"
#include "text/escape.h"
#include "text/units.h"
#include "usage.h"

enum {
	OPTION_JSON = 256,
	OPTION_QP,
	OPTION_DROP,
	OPTION_FINDINGS,
	OPTION_SUPPRESS,
	OPTION_ERROR_EXITCODE,
	OPTION_LTTNG,
	OPTION_URL,
	OPTION_LAST,
	OPTION_PRINT,
	OPTION_KERNEL,
	OPTION_MODULE,
	OPTION_PERFETTO,
	OPTION_FROM,
	OPTION_TO,
	OPTION_WIRE,
	OPTION_ALL,
	OPTION_RANK,
	OPTION_BUFFERS,
	OPTION_INJECT,
};

#define LAST_CALLS 10

#define ON(command) (1U << COMMAND_##command)
#define TRACING (ON(TRACE) | ON(REPORT) | ON(KERNEL))
#define JUDGING (TRACING | ON(CHECK))
#define RUNNING (ON(TRACE) | ON(CHECK) | ON(RECORD) | ON(FLIGHT))

static const struct option_info {
	struct option getopt;
	unsigned int commands;
} option_table[] = {
	{ { "output", required_argument, NULL, 'o' },
	  JUDGING | ON(RECORD) | ON(FLIGHT) | ON(SNAPSHOT) },
	{ { "json", no_argument, NULL, OPTION_JSON }, JUDGING | ON(EXPLAIN) },
	{ { "summary", no_argument, NULL, 'c' }, JUDGING },
	{ { "call-sites", no_argument, NULL, 'k' }, JUDGING },
	{ { "events", required_argument, NULL, 'e' }, TRACING },
	{ { "failed", no_argument, NULL, 'Z' }, TRACING },
	{ { "qp", required_argument, NULL, OPTION_QP }, JUDGING | ON(RECORD) | ON(FLIGHT) },
	{ { "rank", required_argument, NULL, OPTION_RANK }, JUDGING | ON(RECORD) | ON(FLIGHT) },
	{ { "timestamps", no_argument, NULL, 't' }, JUDGING | ON(RECORD) },
	{ { "relative-timestamps", no_argument, NULL, 'r' }, JUDGING | ON(RECORD) },
	{ { "follow-forks", no_argument, NULL, 'f' }, JUDGING | ON(RECORD) | ON(FLIGHT) },
	{ { "call-times", no_argument, NULL, 'T' }, JUDGING | ON(RECORD) },
	{ { "pid", required_argument, NULL, 'p' }, TRACING | ON(SNAPSHOT) },
	{ { "all", no_argument, NULL, OPTION_ALL }, ON(SNAPSHOT) },
	{ { "verbose", no_argument, NULL, 'v' }, JUDGING | ON(RECORD) },
	{ { "findings", no_argument, NULL, OPTION_FINDINGS }, JUDGING },
	{ { "suppress", required_argument, NULL, OPTION_SUPPRESS }, JUDGING },
	{ { "error-exitcode", required_argument, NULL, OPTION_ERROR_EXITCODE }, JUDGING },
	{ { "drop", no_argument, NULL, OPTION_DROP },
	  ON(TRACE) | ON(CHECK) | ON(RECORD) | ON(KERNEL) },
	{ { "buffers", no_argument, NULL, OPTION_BUFFERS }, ON(TRACE) | ON(CHECK) | ON(RECORD) },
	{ { "inject", required_argument, NULL, OPTION_INJECT }, RUNNING },
	{ { "lttng", no_argument, NULL, OPTION_LTTNG }, ON(FLIGHT) },
	{ { "url", required_argument, NULL, OPTION_URL }, ON(RECORD) },
	{ { "kernel", no_argument, NULL, OPTION_KERNEL }, ON(RECORD) },
	{ { "module", required_argument, NULL, OPTION_MODULE }, ON(KERNEL) },
	{ { "print", no_argument, NULL, OPTION_PRINT }, ON(RECORD) },
	{ { "last", required_argument, NULL, OPTION_LAST }, ON(REPORT) },
	{ { "perfetto", required_argument, NULL, OPTION_PERFETTO }, JUDGING },
	{ { "from", required_argument, NULL, OPTION_FROM }, JUDGING },
	{ { "to", required_argument, NULL, OPTION_TO }, JUDGING },
	{ { "write", required_argument, NULL, 'w' }, ON(REPORT) },
	{ { "wire", optional_argument, NULL, OPTION_WIRE }, ON(RECORD) },
	{ { "help", no_argument, NULL, 'h' }, ~0U },
	{ { "version", no_argument, NULL, 'V' }, ~0U },
};

static const char *const command_names[] = {
	[COMMAND_CHECK] = "check",	 [COMMAND_RECORD] = "record", [COMMAND_FLIGHT] = "flight",
	[COMMAND_REPORT] = "report",	 [COMMAND_KERNEL] = "kernel", [COMMAND_EXPLAIN] = "explain",
	[COMMAND_SNAPSHOT] = "snapshot",
};

void usage_error(const char *format, ...)
{
	struct buf message = { 0 };
	struct buf shown = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);
	buf_escaped(&shown, message.data, message.length);
	fprintf(stderr, "ibvtrace: %s\nTry 'ibvtrace --help'.\n", buf_text(&shown));
	exit(EXIT_OURS);
}

static uint32_t number_for(const char *option, const char *text, uint32_t least, uint32_t most)
{
	uint64_t value;

	if (!parse_number(text, most, &value) || value < least)
		usage_error("%s takes a number from %u to %u, not '%s'", option, least, most, text);
	return value;
}

uint64_t time_for(const char *option, const char *text)
{
	static const struct name units[] = {
		{ SECOND, "" },	       { SECOND, "s" }, { MILLISECOND, "ms" },
		{ MICROSECOND, "us" }, { 1, "ns" },	{ 0 },
	};
	char *end;
	/* A date with nine decimals is too long for a double. */
	long double number = strtold(text, &end);
	uint64_t unit;

	if (end == text || !value_of(units, end + (*end == ' '), &unit) || !(number >= 0) ||
	    number * unit > INT64_MAX)
		usage_error("%s takes a time such as 1.5 or 20ms, not '%s'", option, text);
	return (uint64_t)(number * unit + 0.5L);
}

static void choose_qps(struct options *options, char *list)
{
	for (char *item; (item = strsep(&list, ","));) {
		struct qp_choice *choice = APPEND(options->qps, options->qp_count);
		char *slash = strrchr(item, '/');

		if (slash) {
			*slash = '\0';
			choice->device = item;
		}
		choice->number = number_for("--qp", slash ? slash + 1 : item, 0, 0xffffff);
	}
}

static void choose_ranks(struct options *options, char *list)
{
	for (char *item; (item = strsep(&list, ","));) {
		struct rank_range *range = APPEND(options->ranks, options->rank_range_count);

		range->first = number_for("--rank", strsep(&item, "-"), 0, INT32_MAX);
		range->last =
			item ? number_for("--rank", item, range->first, INT32_MAX) : range->first;
	}
}

/* White space separates too, so that "$(pidof NAME)" and "$(pgrep NAME)" work. */
static void choose_pids(struct options *options, char *list)
{
	size_t before = options->pid_count;

	for (char *item; (item = strsep(&list, ", \n"));) {
		if (*item)
			*APPEND(options->pids, options->pid_count) =
				number_for("-p", item, 1, INT32_MAX);
	}
	if (options->pid_count == before)
		usage_error("-p names no process");
}

static void suppress_rules(struct options *options, char *list)
{
	for (char *id; (id = strsep(&list, ", "));) {
		enum rule rule;

		if (rule_named(id, &rule))
			options->suppressed[rule] = true;
		else if (*id)
			usage_error("there is no rule '%s'; 'ibvtrace explain' lists them", id);
	}
}

static void choose_events(struct options *options, char *list, bool *chosen)
{
	/* As strace has it. */
	if (!strncmp(list, "trace=", 6))
		list += 6;
	for (char *name; (name = strsep(&list, ", "));) {
		bool wanted = *name != '!';

		if (!*name)
			continue;
		if (!*chosen && wanted)
			memset(options->events, 0, sizeof(options->events));
		*chosen = true;
		if (!select_events(options->events, name + !wanted, wanted))
			usage_error(name[!wanted] == '/' || strpbrk(name, "*?[") ?
					    "-e: the pattern '%s' matches no traced call" :
					    "-e: '%s' is neither a traced call nor a class",
				    name + !wanted);
	}
}

static void apply(struct options *options, int option, bool *events_chosen)
{
	char *argument = optarg;

	switch (option) {
	case 'o':
		options->output = argument;
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case 'c':
		options->summary = true;
		break;
	case 'k':
		options->call_sites = true;
		break;
	case 'e':
		choose_events(options, argument, events_chosen);
		break;
	case 'Z':
		options->failures_only = true;
		break;
	case OPTION_QP:
		choose_qps(options, argument);
		break;
	case 'p':
		choose_pids(options, argument);
		break;
	case OPTION_ALL:
		options->all_processes = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case OPTION_RANK:
		choose_ranks(options, argument);
		break;
	case 't':
		if (options->time_style < TIME_SINCE_EPOCH)
			options->time_style++;
		break;
	case 'r':
		options->relative_times = true;
		break;
	case 'f':
	case 'T':
		/* Children are always followed, and calls always timed; strace must be asked. */
		break;
	case OPTION_FINDINGS:
		options->findings_only = true;
		break;
	case OPTION_SUPPRESS:
		suppress_rules(options, argument);
		break;
	case OPTION_ERROR_EXITCODE:
		options->error_exitcode = (int)number_for("--error-exitcode", argument, 0, 255);
		break;
	case OPTION_DROP:
		options->drop = true;
		break;
	case OPTION_BUFFERS:
		options->buffers = true;
		break;
	case OPTION_INJECT:
		inject_parse(options, argument);
		break;
	case OPTION_LTTNG:
		options->lttng = true;
		break;
	case OPTION_KERNEL:
		options->kernel = true;
		break;
	case OPTION_MODULE:
		*APPEND(options->modules, options->module_count) = argument;
		break;
	case OPTION_PRINT:
		options->print = true;
		break;
	case OPTION_URL:
		options->url = argument;
		break;
	case OPTION_LAST:
		options->last_calls = number_for("--last", argument, 0, INT32_MAX);
		break;
	case OPTION_PERFETTO:
		options->perfetto = argument;
		break;
	case OPTION_FROM:
		options->from = time_for("--from", argument);
		break;
	case OPTION_TO:
		options->to = time_for("--to", argument);
		break;
	case 'w':
		options->write_capture = argument;
		break;
	case OPTION_WIRE:
		options->wire = argument ?: "";
		break;
	case 'h':
		exit(fputs(usage_text, stdout) < 0 || fflush(stdout) ? EXIT_OURS : 0);
	default:
		exit(puts("ibvtrace (rdmascope) " RDMASCOPE_VERSION) < 0 ? EXIT_OURS : 0);
	}
}

static void check_applies(const struct options *options, int option)
{
	const struct option_info *info = option_table;

	while (info->getopt.val != option)
		info++;
	if (info->commands >> options->command & 1)
		return;
	usage_error("--%s does not go with 'ibvtrace %s'", info->getopt.name,
		    command_names[options->command] ?: "-- CMD");
}

/* Returns whether the options ended with "--". */
static bool parse_flags(struct options *options, int argc, char **argv)
{
	/* What follows CMD is its own, but options may follow the sources of a report. */
	bool permute = options->command == COMMAND_REPORT || options->command == COMMAND_EXPLAIN;
	struct option long_options[COUNT(option_table) + 1] = { 0 };
	struct buf letters = { 0 };
	bool events_chosen = false;
	int before;

	buf_str(&letters, permute ? ":" : "+:");
	for (size_t i = 0; i < COUNT(option_table); i++) {
		long_options[i] = option_table[i].getopt;
		if (long_options[i].val < OPTION_JSON)
			buf_printf(&letters, "%c%s", long_options[i].val,
				   long_options[i].has_arg ? ":" : "");
	}
	for (int option; before = optind, (option = getopt_long(argc, argv, buf_text(&letters),
								long_options, NULL)) != -1;) {
		if (option == ':')
			usage_error("%s needs a value", argv[optind - 1]);
		if (option == '?' && optopt > ' ' && optopt < OPTION_JSON)
			usage_error("unknown option -%c", optopt);
		if (option == '?')
			usage_error("unknown option %s", argv[optind - 1]);
		check_applies(options, option);
		apply(options, option, &events_chosen);
	}
	buf_free(&letters);
	return optind > before;
}

static enum command command_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT(command_names); i++) {
		if (command_names[i] && !strcmp(command_names[i], name))
			return i;
	}
	return COMMAND_TRACE;
}

static void check_operands(const struct options *options, bool separated)
{
	enum command command = options->command;
	const char *first = options->operands[0];
	bool runs = first && command != COMMAND_REPORT && command != COMMAND_EXPLAIN;

	if (command == COMMAND_SNAPSHOT) {
		if (first || !options->output || options->all_processes == !!options->pid_count)
			usage_error("snapshot takes -o DIR, and either -p PID,... or --all");
		return;
	}
	if (command == COMMAND_TRACE && options->pid_count) {
		if (first)
			usage_error("-p follows a running process, so it takes no command to run");
		return;
	}
	if (!first && command != COMMAND_REPORT && command != COMMAND_EXPLAIN &&
	    command != COMMAND_KERNEL)
		usage_error("no command to run");
	if (first && command == COMMAND_TRACE && !separated && !strchr(first, '/')) {
		if (command_named(first) != COMMAND_TRACE)
			usage_error("options come after the subcommand: ibvtrace %s [OPTIONS] ...",
				    first);
		usage_error("'%s' is not a subcommand; to trace it, write: ibvtrace -- %s", first,
			    first);
	}
	if (runs && options->json && !options->output)
		usage_error(
			"--json needs -o FILE while CMD runs, or the program's output would mix in");
}

static void check_exports(struct options *options)
{
	if (!options->perfetto && (options->from || options->to != UINT64_MAX))
		usage_error("--from and --to cut a timeline, so they need --perfetto FILE");
	if (options->from > options->to)
		usage_error("--from is later than --to");
	if (options->wire && options->url)
		usage_error("--wire needs -o DIR: a relay does not take captures");

	/* Whoever asks for a file does not want every call scrolling by as well. */
	if (options->command == COMMAND_REPORT && (options->perfetto || options->write_capture) &&
	    !options->output && !options->json)
		options->findings_only = true;
}

static void check_injections(const struct options *options)
{
	if (options->pid_count && (options->injection_count || options->buffers))
		usage_error("--inject and --buffers need a command to run, and not -p");
	if (options->injection_count && options->qp_count > MOST_INJECTED_QPS)
		usage_error("--inject can be limited to at most %d QPs", MOST_INJECTED_QPS);
	if (!options->injection_count && !(JUDGING >> options->command & 1) &&
	    (options->qp_count || options->rank_range_count))
		usage_error("--qp and --rank go with 'ibvtrace %s' only to limit --inject",
			    command_names[options->command]);
}

bool options_output_is_file(const struct options *options)
{
	return options->output && strcmp(options->output, "-") != 0 && *options->output != '|' &&
	       (JUDGING & 1U << options->command);
}

void options_parse(struct options *options, int argc, char **argv)
{
	*options = (struct options){ .command = command_named(argv[1]), .error_exitcode = -1 };
	options->last_calls = LAST_CALLS;
	options->to = UINT64_MAX;
	select_events(options->events, "control", true);
	select_events(options->events, "data", true);
	if (options->command != COMMAND_TRACE) {
		argc--;
		argv++;
	}

	bool separated = parse_flags(options, argc, argv);

	options->operands = argv + optind;
	options->operand_count = argc - optind;
	options->findings_only |= options->command == COMMAND_CHECK;
	if (options->findings_only && options->error_exitcode < 0)
		options->error_exitcode = 1;
	check_operands(options, separated);
	check_exports(options);
	check_injections(options);
}
