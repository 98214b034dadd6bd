// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "options.h"
#include "run.h"
#include "sources/choose.h"
#include "text/escape.h"

static struct filter *parse_filter(struct options *options)
{
	const char *text = buf_text(&options->filter);
	struct buf error = { 0 };
	struct filter *filter = filter_parse(text, &error);

	if (filter) {
		buf_free(&error);
		return filter;
	}
	fprintf(stderr, "rdmadump: bad filter: %s\n", buf_text(&error));
	if (!options->read_path && !options->interface_count && !access(text, R_OK))
		fputs("To read a file, use -r.\n", stderr);
	buf_free(&error);
	return NULL;
}

static void print_source(void *context, const char *name, const char *way, bool is_rdma_device)
{
	unsigned int *number = context;
	struct buf line = { 0 };
	struct buf shown = { 0 };

	buf_printf(&line, "%-16s %2u. %s", name, ++*number, way);
	buf_escaped(&shown, line.data, line.length);
	puts(buf_text(&shown));
	buf_free(&line);
	buf_free(&shown);
}

int main(int argc, char **argv)
{
	struct options options = options_default();
	int status = EXIT_SUCCESS;

	if (is_extcap(argc, argv))
		return run_extcap(argc, argv);
	options_parse(&options, argc, argv);
	tzset();

	struct filter *filter = parse_filter(&options);

	if (!filter)
		status = EXIT_USAGE;
	else if (options.list)
		sources_list(print_source, &(unsigned int){ 0 });
	else if (options.read_path)
		status = run_file(&options, filter);
	else
		status = run_live(&options, filter);
	filter_free(filter);
	buf_free(&options.filter);
	return status;
}
