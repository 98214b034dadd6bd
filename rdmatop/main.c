// SPDX-License-Identifier: MIT
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output_file.h"
#include "options.h"
#include "output/output.h"
#include "sampler/sources.h"
#include "screen/screen.h"
#include "text/escape.h"
#include "text/message.h"

static _Noreturn void refuse_device(const struct rdmares *res, const char *name)
{
	struct buf names = { 0 };

	for (size_t i = 0; i < res->device_count; i++) {
		buf_str(&names, i ? ", " : "");
		buf_escaped(&names, res->devices[i].name, strlen(res->devices[i].name));
	}
	exit_with_message(EXIT_FAILURE, "no RDMA device is named '%s'; this host has %s", name,
			  names.length ? buf_text(&names) : "none");
}

/* What cannot work is refused before the screen takes over the terminal. */
static void check_devices(const struct options *options)
{
	const char *wanted = options->filter.device;
	struct rdmares res;
	int error = sampler_read_devices(&res);

	if (error)
		exit_with_message(EXIT_FAILURE, "cannot read RDMA netlink: %s",
				  rdmares_strerror(error));
	if (wanted && !rdmares_device_named(&res, wanted))
		refuse_device(&res, wanted);
	if (!res.device_count && options->mode != MODE_SCREEN)
		print_message("this host has no RDMA device");
	rdmares_free(&res);
}

/* `rdma res` prints thread ids, so those are taken for their processes. */
static void check_pids(struct filter *filter)
{
	for (size_t i = 0; i < filter->pid_count; i++) {
		pid_t process = rdmares_process_of(filter->pids[i]);

		if (!process)
			exit_with_message(EXIT_FAILURE, "there is no process %d", filter->pids[i]);
		filter->pids[i] = process;
	}
}

static bool replaces_file(const struct options *options)
{
	return options->output && options->mode == MODE_PROMETHEUS;
}

static int write_sample(struct buf *out, const struct snapshot *snapshot,
			const struct options *options, int fd)
{
	int error = 0;

	if (options->mode == MODE_JSON)
		error = write_json(out, snapshot, fd);
	else if (options->mode == MODE_PROMETHEUS)
		write_prometheus(out, snapshot);
	else
		write_tables(out, snapshot, options->verbose, options->order);
	if (error)
		return error;
	if (options->listen) {
		server_publish(out);
		return 0;
	}
	return replaces_file(options) ? replace_file(options->output, out) : buf_flush(out, fd);
}

static void run_batch(struct sampler *sampler, const struct options *options)
{
	const char *path = options->output;
	int fd = STDOUT_FILENO;
	struct buf out = { 0 };

	if (options->listen)
		fd = server_bind(options->listen);
	if (path && !replaces_file(options))
		fd = create_output_file(path);
	if (fd < 0)
		exit_with_errno(EXIT_FAILURE, "cannot write %s", path);

	for (uint64_t taken = 0; !options->samples || taken < options->samples; taken++) {
		struct snapshot *snapshot;
		int error = sampler_next(sampler, &snapshot);

		if (error)
			exit_with_message(EXIT_FAILURE, "cannot read RDMA netlink: %s",
					  rdmares_strerror(error));
		error = write_sample(&out, snapshot, options, fd);
		snapshot_release(snapshot);
		if (error)
			exit_with_message(EXIT_FAILURE, "cannot write %s: %s",
					  path ? path : "the output", strerror(-error));
		if (options->listen && !taken)
			server_start(fd);
	}
	buf_free(&out);
}

/* The screen vanishes on exit, so the last of -n samples is left behind as tables. */
static void run_interactive(struct sampler *sampler, const struct options *options)
{
	struct snapshot *last = run_screen(sampler, options->samples, options->order);
	struct buf out = { 0 };

	if (!last)
		return;
	write_tables(&out, last, options->verbose, options->order);
	buf_flush(&out, STDOUT_FILENO);
	buf_free(&out);
	snapshot_release(last);
}

int main(int argc, char **argv)
{
	struct options options;

	/* Only for characters: numbers are read and written the same way everywhere. */
	setlocale(LC_CTYPE, "");
	parse_options(&options, argc, argv);
	check_devices(&options);
	check_pids(&options.filter);

	/* One sample has no rates. */
	bool may_probe = !options.no_probes && options.samples != 1;

	if (may_probe && options.mode == MODE_TABLE && probes_source_lacks_privilege())
		print_message("byte rates of untraced QPs need root; --no-probes silences this");

	struct sampler *sampler = sampler_new(&options.filter, options.interval_ns, may_probe);

	if (options.mode == MODE_SCREEN) {
		run_interactive(sampler, &options);
		return EXIT_SUCCESS;
	}
	run_batch(sampler, &options);
	sampler_free(sampler);
	free(options.filter.pids);
	free(options.filter.names);
	return EXIT_SUCCESS;
}
