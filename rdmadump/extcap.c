// SPDX-License-Identifier: MIT
/* Wireshark runs this program from its extcap directory to list and capture devices: extcap(4). */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "run.h"
#include "sources/choose.h"
#include "text/units.h"

/* Keeps a device's name apart from those of Wireshark's own interfaces. */
#define PREFIX "rdma:"

enum request {
	INTERFACES = 256,
	DLTS,
	CONFIG,
	CAPTURE,
	INTERFACE,
	FIFO,
	FILTER,
	PID,
	SNAPLEN,
	IGNORED,
};

static const struct option long_options[] = {
	{ "extcap-interfaces", no_argument, NULL, INTERFACES },
	{ "extcap-dlts", no_argument, NULL, DLTS },
	{ "extcap-config", no_argument, NULL, CONFIG },
	{ "capture", no_argument, NULL, CAPTURE },
	{ "extcap-interface", required_argument, NULL, INTERFACE },
	{ "fifo", required_argument, NULL, FIFO },
	{ "extcap-capture-filter", required_argument, NULL, FILTER },
	{ "pid", required_argument, NULL, PID },
	{ "snaplen", required_argument, NULL, SNAPLEN },
	{ "extcap-version", optional_argument, NULL, IGNORED },
	{ 0 },
};

bool is_extcap(int argc, char **argv)
{
	return argc > 1 && (!strncmp(argv[1], "--extcap-", strlen("--extcap-")) ||
			    !strcmp(argv[1], "--capture"));
}

static void print_interface(void *unused, const char *name, const char *way, bool is_rdma_device)
{
	/* The protocol has no way to escape its own punctuation. */
	if (is_rdma_device && !strpbrk(name, "{}\n"))
		printf("interface {value=" PREFIX "%s}{display=RDMA device %s}\n", name, name);
}

static void print_config(void)
{
	puts("arg {number=0}{call=--pid}{display=Process ID}{type=unsigned}{default=0}"
	     "{tooltip=Only the packets of this process's QPs; 0 for all}");
	puts("arg {number=1}{call=--snaplen}{display=Bytes per packet}{type=unsigned}{default=0}"
	     "{tooltip=Keep only the start of each packet; 0 for all of it}");
}

static int real_stderr = -1;
static int held_stderr = -1;

static void show_held_messages(int status, void *unused)
{
	if (status != EXIT_SUCCESS)
		sendfile(real_stderr, held_stderr, &(off_t){ 0 }, 1 << 16);
}

/* Wireshark takes anything on standard error for a failure, so it gets it only after one. */
static void hold_messages(void)
{
	real_stderr = dup(STDERR_FILENO);
	held_stderr = memfd_create("messages", MFD_CLOEXEC);
	if (real_stderr >= 0 && held_stderr >= 0 && !on_exit(show_held_messages, NULL))
		dup2(held_stderr, STDERR_FILENO);
}

static int capture(struct options *options, const char *filter_text)
{
	struct buf error = { 0 };

	if (!options->interface_count || !options->write_path)
		usage_error("--capture needs --extcap-interface and --fifo");
	/* Wireshark waits for the pipe to be opened, even if only to learn of a failure. */
	int fifo = open(options->write_path, O_WRONLY | O_CLOEXEC);
	struct filter *filter = filter_parse(filter_text, &error);
	int status = EXIT_USAGE;

	if (filter) {
		hold_messages();
		status = run_live(options, filter);
	} else {
		fprintf(stderr, "rdmadump: bad filter: %s\n", buf_text(&error));
	}
	if (fifo >= 0)
		close(fifo);
	filter_free(filter);
	buf_free(&error);
	return status;
}

/* Silence tells Wireshark that the filter is good. */
static void check_filter(const char *text)
{
	struct buf error = { 0 };
	struct filter *filter = filter_parse(text, &error);

	if (!filter)
		printf("%.*s\n", (int)strcspn(buf_text(&error), "\n"), buf_text(&error));
	filter_free(filter);
	buf_free(&error);
}

static uint64_t number_or(uint64_t fallback, uint64_t most)
{
	uint64_t value;

	if (!parse_number(optarg, most, &value))
		usage_error("'%s' is not a number in range", optarg);
	return value ? value : fallback;
}

int run_extcap(int argc, char **argv)
{
	struct options options = options_default();
	const char *filter = "";
	int action = FILTER;

	opterr = 0; /* a newer Wireshark may pass more */
	for (int option; (option = getopt_long(argc, argv, "", long_options, NULL)) != -1;) {
		if (option == INTERFACE) {
			bool prefixed = !strncmp(optarg, PREFIX, strlen(PREFIX));

			options.interfaces[0] = prefixed ? optarg + strlen(PREFIX) : optarg;
			options.interface_count = 1;
		} else if (option == FIFO) {
			options.write_path = optarg;
		} else if (option == FILTER) {
			filter = optarg;
		} else if (option == PID) {
			options.pid = (pid_t)number_or(0, INT32_MAX);
		} else if (option == SNAPLEN) {
			options.snap_length = number_or(CAPFILE_MAX_FRAME, CAPFILE_MAX_FRAME);
		} else if (option >= INTERFACES && option <= CAPTURE) {
			action = option;
		}
	}

	switch (action) {
	case INTERFACES:
		puts("extcap {version=" RDMASCOPE_VERSION "}{display=rdmadump}");
		sources_list(print_interface, NULL);
		break;
	case DLTS:
		/* The stream is pcapng, which tells the true link type when it comes. */
		puts("dlt {number=1}{name=EN10MB}{display=RDMA over Ethernet or InfiniBand}");
		break;
	case CONFIG:
		print_config();
		break;
	case CAPTURE:
		return capture(&options, filter);
	default:
		check_filter(filter);
		break;
	}
	return EXIT_SUCCESS;
}
