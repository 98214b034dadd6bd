#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "report.h"
#include "text/units.h"

static const char help[] =
	"Usage: rdmadoctor [OPTIONS]           is this host or container fit for RDMA?\n"
	"       rdmadoctor compare FILE...     which of these hosts' --json reports differ?\n"
	"\n"
	"  -p, --pid PID          judge this process, by its settings, limits and namespaces\n"
	"      --no-loopback      open no device, and send nothing\n"
	"      --json             print JSON Lines\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version\n"
	"\n"
	"The exit status is 1 if an error was found. See also rdmadoctor(1).\n";

enum {
	OPTION_JSON = 256,
	OPTION_NO_LOOPBACK,
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "no-loopback", no_argument, NULL, OPTION_NO_LOOPBACK },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static _Noreturn void bad_usage(void)
{
	fputs("Try 'rdmadoctor --help'.\n", stderr);
	exit(EXIT_TROUBLE);
}

static uint64_t parse_positive(const char *text, uint64_t most, const char *need)
{
	uint64_t number;

	if (!parse_number(text, most, &number) || !number)
		exit_with_message(EXIT_TROUBLE, "%s, not '%s'", need, text);
	return number;
}

static void parse_option(struct options *options, int option)
{
	switch (option) {
	case 'p':
		options->pid = (pid_t)parse_positive(optarg, INT32_MAX, "-p needs a process id");
		break;
	case OPTION_NO_LOOPBACK:
		options->no_loopback = true;
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("rdmadoctor " RDMASCOPE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		bad_usage();
	}
}

static void parse_command(struct options *options, char **words, size_t count)
{
	if (strcmp(words[0], "compare") != 0) {
		print_message("unexpected argument '%s'", words[0]);
		bad_usage();
	}
	options->command = COMMAND_COMPARE;
	options->files = words + 1;
	options->file_count = count - 1;
	if (!options->file_count)
		exit_with_message(EXIT_TROUBLE, "compare needs the files that 'rdmadoctor --json' "
						"wrote, or - for standard input");
	if (options->pid || options->no_loopback)
		exit_with_message(EXIT_TROUBLE, "%s takes neither -p nor --no-loopback", words[0]);
}

void parse_options(struct options *options, int argc, char **argv)
{
	*options = (struct options){ 0 };
	for (int option; (option = getopt_long(argc, argv, "p:hV", long_options, NULL)) >= 0;)
		parse_option(options, option);
	if (optind < argc)
		parse_command(options, argv + optind, argc - optind);
}
