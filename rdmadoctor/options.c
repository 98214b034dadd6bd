// SPDX-License-Identifier: MIT
#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "mesh/schedule.h"
#include "report.h"
#include "text/units.h"

#define DEFAULT_WAIT_SECONDS 60
#define LONGEST_WAIT_SECONDS 86400

static const char help[] =
	"Usage: rdmadoctor [OPTIONS]           is this host or container fit for RDMA?\n"
	"       rdmadoctor compare FILE...     which of these hosts' --json reports differ?\n"
	"       LAUNCHER rdmadoctor mesh       can each NIC reach each NIC, and how fast?\n"
	"\n"
	"  -p, --pid PID          judge this process, by its settings, limits and namespaces\n"
	"      --no-loopback      open no device, and send nothing\n"
	"      --json             print JSON Lines\n"
	"  -h, --help             show this help\n"
	"  -V, --version          show the version\n"
	"\n"
	"For mesh, started once on each host by mpirun, srun or torchrun --no-python:\n"
	"      --dir DIR          meet in this shared directory (default: the current one)\n"
	"      --address HOST[:PORT]  meet at rank 0's address (default: MASTER_ADDR, if set)\n"
	"      --wait SECONDS     how long a host may take to arrive (default 60)\n"
	"      --rounds N|all     how many peers each host meets (default 15)\n"
	"\n"
	"The exit status is 1 if an error was found. See also rdmadoctor(1).\n";

enum {
	OPTION_JSON = 256,
	OPTION_NO_LOOPBACK,
	OPTION_DIR,
	OPTION_ADDRESS,
	OPTION_WAIT,
	OPTION_ROUNDS,
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "no-loopback", no_argument, NULL, OPTION_NO_LOOPBACK },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "dir", required_argument, NULL, OPTION_DIR },
	{ "address", required_argument, NULL, OPTION_ADDRESS },
	{ "wait", required_argument, NULL, OPTION_WAIT },
	{ "rounds", required_argument, NULL, OPTION_ROUNDS },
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
	case OPTION_DIR:
		options->mesh.directory = optarg;
		break;
	case OPTION_ADDRESS:
		options->mesh.address = optarg;
		break;
	case OPTION_WAIT:
		options->mesh.wait_seconds =
			parse_positive(optarg, LONGEST_WAIT_SECONDS,
				       "--wait needs a number of seconds, up to a day's");
		break;
	case OPTION_ROUNDS:
		options->mesh.rounds = strcmp(optarg, "all") ?
					       parse_positive(optarg, UINT32_MAX,
							      "--rounds needs a number or 'all'") :
					       UINT32_MAX;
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
	bool is_mesh = !strcmp(words[0], "mesh");

	if (is_mesh ? count > 1 : strcmp(words[0], "compare") != 0) {
		print_message("unexpected argument '%s'", words[is_mesh]);
		bad_usage();
	}
	options->command = is_mesh ? COMMAND_MESH : COMMAND_COMPARE;
	options->files = words + 1;
	options->file_count = count - 1;
	if (!is_mesh && !options->file_count)
		exit_with_message(EXIT_TROUBLE, "compare needs the files that 'rdmadoctor --json' "
						"wrote, or - for standard input");
	if (options->pid || options->no_loopback)
		exit_with_message(EXIT_TROUBLE, "%s takes neither -p nor --no-loopback", words[0]);
}

void parse_options(struct options *options, int argc, char **argv)
{
	struct mesh_options *mesh = &options->mesh;

	*options = (struct options){ 0 };
	for (int option; (option = getopt_long(argc, argv, "p:hV", long_options, NULL)) >= 0;)
		parse_option(options, option);
	if (optind < argc)
		parse_command(options, argv + optind, argc - optind);
	if (options->command != COMMAND_MESH &&
	    (mesh->directory || mesh->address || mesh->wait_seconds || mesh->rounds))
		exit_with_message(EXIT_TROUBLE,
				  "--dir, --address, --wait and --rounds are for mesh");
	if (mesh->directory && mesh->address)
		exit_with_message(EXIT_TROUBLE, "choose only one of --dir and --address");
	if (mesh->directory && !*mesh->directory)
		exit_with_message(EXIT_TROUBLE, "--dir needs a directory, not ''");
	mesh->wait_seconds = mesh->wait_seconds ?: DEFAULT_WAIT_SECONDS;
	mesh->rounds = mesh->rounds ?: DEFAULT_ROUNDS;
}
