// SPDX-License-Identifier: MIT
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/count.h"
#include "capfile/interface.h"
#include "text/message.h"
#include "text/units.h"

#define MOST_TS 5
#define LONGEST_FILTER (1 << 20)

static const char help[] =
	"Usage: rdmadump [-i NETDEV_OR_RDMA_DEVICE | -r FILE] [OPTIONS] [FILTER]\n"
	"Capture RDMA traffic for Wireshark, or decode it.\n"
	"\n"
	"  -i, --interface NAME     capture on a netdev, or an RDMA DEVICE[/PORT], or -D's number\n"
	"  -D, --list-interfaces    list what can be captured, and how\n"
	"  -r, --read FILE          read pcap, pcapng or ERF, gzipped or not; - is standard input\n"
	"  -w, --write FILE         write pcapng, or pcap if FILE ends in .pcap; - is standard output\n"
	"  -c, --count N            stop after N packets\n"
	"  -s, --snaplen BYTES      keep only the start of each frame\n"
	"      --pid PID            only the packets to and from one process's QPs\n"
	"  -v, --verbose            show every header\n"
	"  -x, -X, --hex            show each frame's bytes; -A shows the payload as text\n"
	"  -e, -q                   also show the link header; show less\n"
	"  -t, -tt, -ttt, -tttt     no time; epoch seconds; since the last packet; with the date\n"
	"  -Q in|out|inout          only the packets that this host received, or sent\n"
	"  -F FILE                  read the filter from a file\n"
	"      --json               print JSON Lines\n"
	"      --flows              sum up each connection instead of printing packets\n"
	"      --print              print packets even with -w or --flows\n"
	"  -C, --rotate-size SIZE   start a new file after SIZE: 500k, 100M, 2G\n"
	"      --rotate-packets N   start a new file after N packets\n"
	"  -G SECONDS               start a new file that often; -w may have strftime's % fields\n"
	"  -W, --keep-files N       keep only the newest N files; -W with -G alone stops after N\n"
	"  -z COMMAND               run COMMAND FILE on each finished file, such as gzip\n"
	"  -B, --buffer-size SIZE   of the capture ring\n"
	"  -p, --no-promiscuous     leave a netdev out of promiscuous mode\n"
	"  -Z, --user USER          whom root becomes once the capture is open\n"
	"  -h, --help, --version\n"
	"\n"
	"FILTER joins these with and, or, not and parentheses; N may be a range, LOW-HIGH:\n"
	"  [src|dst] host ADDRESS[/BITS], [src|dst] qp N, [src|dst] lid N, [src|dst] port N\n"
	"  psn N, rkey N, qkey N, pkey N, opcode N, vlan N\n"
	"  send write read atomic flush imm ack nak rnr terminate multicast\n"
	"  cm [req|rep|rej|...], mad, mad class N, mad method N, mad attr N, sa smp perf mpa\n"
	"  cnp ecn pause pfc, rc uc ud xrc, roce rocev1 rocev2 ib iwarp\n"
	"  nvme rpc, error badcrc gap retransmission reordered duplicate\n"
	"  and pcap's own terms, such as udp port 4791; port N is also an rdma_cm service\n"
	"\n"
	"Example: rdmadump -i rxe0 'qp 17 and (write or nak)'\n";

enum {
	OPTION_FLOWS = 256,
	OPTION_JSON,
	OPTION_KEEP_FILES,
	OPTION_PID,
	OPTION_PRINT,
	OPTION_ROTATE_PACKETS,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{ "buffer-size", required_argument, NULL, 'B' },
	{ "count", required_argument, NULL, 'c' },
	{ "flows", no_argument, NULL, OPTION_FLOWS },
	{ "help", no_argument, NULL, 'h' },
	{ "hex", no_argument, NULL, 'x' },
	{ "interface", required_argument, NULL, 'i' },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "keep-files", required_argument, NULL, OPTION_KEEP_FILES },
	{ "list-interfaces", no_argument, NULL, 'D' },
	{ "no-promiscuous", no_argument, NULL, 'p' },
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "print", no_argument, NULL, OPTION_PRINT },
	{ "read", required_argument, NULL, 'r' },
	{ "rotate-packets", required_argument, NULL, OPTION_ROTATE_PACKETS },
	{ "rotate-size", required_argument, NULL, 'C' },
	{ "snaplen", required_argument, NULL, 's' },
	{ "user", required_argument, NULL, 'Z' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "write", required_argument, NULL, 'w' },
	{ 0 },
};

static _Noreturn void point_to_help(void)
{
	fputs("Try 'rdmadump --help'.\n", stderr);
	exit(EXIT_USAGE);
}

void usage_error(const char *format, ...)
{
	struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	print_message("%s", buf_text(&text));
	buf_free(&text);
	point_to_help();
}

static uint64_t number(const char *option, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (!parse_number(optarg, most, &value) || value < least)
		usage_error("%s needs a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
			    least, most, optarg);
	return value;
}

/* A bare number has the unit that tcpdump gives the same option. */
static uint64_t size(const char *option, uint64_t bare_unit, uint64_t most)
{
	static const struct {
		const char *suffix;
		uint64_t unit;
	} units[] = {
		{ "k", 1000 },	    { "kB", 1000 },	{ "KiB", 1 << 10 },  { "M", 1000000 },
		{ "MB", 1000000 },  { "MiB", 1 << 20 }, { "G", 1000000000 }, { "GB", 1000000000 },
		{ "GiB", 1 << 30 }, { "B", 1 },
	};
	size_t digits = strspn(optarg, "0123456789");
	uint64_t unit = bare_unit;
	uint64_t value;
	char text[32];

	snprintf(text, sizeof(text), "%s", optarg);
	for (size_t i = 0; i < COUNT(units) && digits < sizeof(text); i++) {
		if (!strcasecmp(optarg + digits, units[i].suffix)) {
			unit = units[i].unit;
			text[digits] = '\0';
		}
	}
	if (!parse_number(text, most / unit, &value) || !value)
		usage_error("%s needs a size such as 500k or 100M, of at most %" PRIu64
			    "M, not '%s'",
			    option, most / 1000000, optarg);
	return value * unit;
}

static void set_once(const char **value, const char *option)
{
	if (*value)
		usage_error("%s is given twice", option);
	*value = optarg;
}

static enum frame_direction parse_direction(void)
{
	if (!strcasecmp(optarg, "in"))
		return FRAME_INBOUND;
	if (!strcasecmp(optarg, "out"))
		return FRAME_OUTBOUND;
	if (strcasecmp(optarg, "inout") != 0)
		usage_error("-Q needs in, out or inout, not '%s'", optarg);
	return FRAME_DIRECTION_UNKNOWN;
}

/* As for tcpdump, '#' starts a comment. */
static void read_filter(struct buf *filter)
{
	FILE *file = fopen(optarg, "re");
	bool in_comment = false;
	size_t count = 0;

	for (int c; file && (c = getc(file)) != EOF;) {
		if (!c || ++count > LONGEST_FILTER)
			usage_error("-F: %s is not the text of a filter", optarg);
		in_comment = c == '#' || (in_comment && c != '\n');
		buf_char(filter, (char)(in_comment || isspace(c) ? ' ' : c));
	}
	if (!file || ferror(file))
		exit_with_errno(EXIT_FAILURE, "cannot read %s", optarg);
	fclose(file);
	buf_char(filter, ' ');

	/* Some editors begin a file with a byte order mark. */
	if (!strncmp(buf_text(filter), "\xef\xbb\xbf", 3))
		memset(filter->data, ' ', 3);
}

static void take_option(struct options *options, int option)
{
	switch (option) {
	case 'i':
		if (options->interface_count == MAX_INTERFACES)
			usage_error("at most %d interfaces can be captured at once",
				    MAX_INTERFACES);
		options->interfaces[options->interface_count++] = optarg;
		break;
	case 'r':
		set_once(&options->read_path, "-r");
		break;
	case 'w':
		set_once(&options->write_path, "-w");
		break;
	case 'c':
		options->count = number("-c", 1, INT64_MAX);
		break;
	case 's':
		options->snap_length = number("-s", 0, CAPFILE_MAX_FRAME);
		if (!options->snap_length)
			options->snap_length = CAPFILE_MAX_FRAME;
		break;
	case 'B':
		options->buffer_size = size("-B", 1024, INT_MAX);
		break;
	case 'C':
		options->rotate_bytes = size("-C", 1000000, INT64_MAX);
		break;
	case OPTION_ROTATE_PACKETS:
		options->rotate_packets = number("--rotate-packets", 1, INT64_MAX);
		break;
	case 'G':
		options->rotate_seconds = number("-G", 1, INT_MAX);
		break;
	case 'W':
		options->most_files = number("-W", 1, INT_MAX);
		break;
	case OPTION_KEEP_FILES:
		options->keep_files = number("--keep-files", 1, INT_MAX);
		break;
	case 'z':
		set_once(&options->after_rotation, "-z");
		break;
	case 'Q':
		options->direction = parse_direction();
		break;
	case 'F':
		read_filter(&options->filter);
		break;
	case 'e':
		options->link_header = true;
		break;
	case 'q':
		options->quiet = true;
		break;
	case 'A':
		options->ascii = true;
		break;
	case 't':
		if (++options->time_format > MOST_TS)
			usage_error("-t can be given %d times at most", MOST_TS);
		break;
	case OPTION_PID:
		options->pid = (pid_t)number("--pid", 1, INT_MAX);
		break;
	case 'Z':
		options->user = optarg;
		break;
	case 'D':
		options->list = true;
		break;
	case 'p':
		options->promiscuous = false;
		break;
	case 'v':
		options->verbose = true;
		break;
	case 'x':
	case 'X':
		options->hex = true;
		break;
	case 'n': /* tcpdump's habits: names are never looked up, and output never lingers */
	case 'l':
	case 'U':
		break;
	case OPTION_FLOWS:
		options->flows = true;
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case OPTION_PRINT:
		options->print = true;
		break;
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case OPTION_VERSION:
		puts("rdmadump " RDMASCOPE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		point_to_help();
	}
}

static void check_writing(const struct options *options)
{
	const char *path = options->write_path;
	const char *extension = path ? strrchr(path, '.') : NULL;
	bool to_stdout = path && !strcmp(path, "-");

	if (rotates(options) && (!path || to_stdout))
		usage_error("rotating needs -w with the name of a file");
	if ((options->keep_files || options->after_rotation) && !rotates(options))
		usage_error("-W and -z need -C, -G or --rotate-packets");
	if (to_stdout && (options->print || options->flows))
		usage_error("with -w -, standard output is taken: nothing else can be printed");
	if (to_stdout && isatty(STDOUT_FILENO))
		usage_error("-w - would write a capture to the terminal: pipe it or name a file");
	if (extension && !strcasecmp(extension, ".gz"))
		usage_error("-w does not compress: use -w - and pipe it through gzip");
}

struct options options_default(void)
{
	return (struct options){ .snap_length = CAPFILE_MAX_FRAME, .promiscuous = true };
}

void options_parse(struct options *options, int argc, char **argv)
{
	int option;

	while ((option = getopt_long(argc, argv, "AB:c:C:DeF:G:hi:lnpqQ:r:s:tUvw:W:xXz:Z:",
				     long_options, NULL)) != -1)
		take_option(options, option);
	if (options->filter.length && optind < argc)
		usage_error("give the filter with -F or as arguments, not both");
	/* As for tcpdump, -W counts the files of -G alone, and makes a ring of any others. */
	if (options->most_files &&
	    (!options->rotate_seconds || options->rotate_bytes || options->rotate_packets)) {
		options->keep_files = options->most_files;
		options->most_files = 0;
	}
	for (int i = optind; i < argc; i++)
		buf_printf(&options->filter, "%s%s", i > optind ? " " : "", argv[i]);

	if (options->read_path && options->interface_count)
		usage_error("give -i or -r, not both");
	if (!options->flows && (!options->write_path || options->json || options->verbose ||
				options->hex || options->ascii))
		options->print = true;
	check_writing(options);
}
