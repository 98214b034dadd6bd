// SPDX-License-Identifier: MIT
/* ibvtrace record: run CMD, and store its records through LTTng. */

#include "commands.h"
#include "status.h"
#include "text/message.h"

#ifndef HAVE_LTTNG

int record_command(const struct options *options)
{
	exit_with_message(EXIT_OURS, "cannot record: " WITHOUT_LTTNG);
}

#else

#include "launch.h"
#include "lttng/writer.h"
#include "outcome.h"
#include "packets/tap.h"
#include "session.h"
#include "sources/kernel/source.h"

/* For --print. */
struct tee {
	struct sink sink;
	struct sink *trace;
	struct sink *text;
};

static void take(struct sink *sink, const char *host, const struct record *record)
{
	struct tee *tee = (struct tee *)sink;

	tee->trace->take(tee->trace, host, record);
	tee->text->take(tee->text, host, record);
}

/* A closed terminal is no reason to end the recording. */
static bool flush(struct sink *sink)
{
	struct tee *tee = (struct tee *)sink;

	tee->text->flush(tee->text);
	return tee->trace->flush(tee->trace);
}

/* `kernel` may be NULL. */
static struct live_result run(const struct options *options, struct kernel_source *kernel,
			      struct sink *sink)
{
	return kernel ? kernel_source_run(kernel, sink) : live_run(options, sink, NULL);
}

static struct live_result run_printing(const struct options *options, struct kernel_source *kernel,
				       struct sink *trace)
{
	struct options to_stderr = *options;

	to_stderr.output = NULL;

	struct tee tee = { { take, flush }, trace, session_open(&to_stderr) };
	struct live_result result = run(options, kernel, &tee.sink);

	session_close(tee.text);
	return result;
}

int record_command(const struct options *options)
{
	if (!options->output == !options->url)
		usage_error("record needs either -o DIR or --url URL");

	struct kernel_source *kernel = options->kernel ? kernel_source_open(options) : NULL;
	struct sink *trace = writer_open(options->output, options->url);
	struct tap tap;

	if (!tap_start(&tap, writer_directory(), options->wire)) {
		writer_abandon();
		return EXIT_OURS;
	}

	struct live_result result =
		options->print ? run_printing(options, kernel, trace) : run(options, kernel, trace);

	tap_stop(&tap);
	if (!result.started) {
		writer_abandon();
		return exit_status_of(result.wait_status);
	}

	bool complete = writer_close();

	if (!options->kernel)
		tell_if_nothing_was_traced(&result);
	return complete || result.wait_status ? exit_status_of(result.wait_status) : EXIT_OURS;
}

#endif
