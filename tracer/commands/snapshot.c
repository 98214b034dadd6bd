// SPDX-License-Identifier: MIT
/* ibvtrace snapshot: save running processes, for a report on any machine. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output_file.h"
#include "collector.h"
#include "commands.h"
#include "sources/snapshot/snapshot.h"
#include "status.h"
#include "symbols.h"
#include "text/message.h"

struct saving {
	const char *directory;
	size_t saved;
};

static bool save(const struct snapshot *snapshot, void *context)
{
	struct saving *saving = context;
	bool saved = snapshot_save(snapshot, saving->directory);

	saving->saved += saved;
	return saved;
}

int snapshot_command(const struct options *options)
{
	struct saving saving = { options->output };
	struct pid_list processes = options->all_processes ?
					    all_traced_processes() :
					    choose_processes(options->pids, options->pid_count);

	collect_leftovers(saving.directory);
	if (!processes.count)
		exit_with_message(EXIT_OURS,
				  "%s: no process%s runs under ibvtrace and has made an RDMA call",
				  this_host(), geteuid() ? " of yours" : "");
	if (!create_directories(saving.directory, 0777) && errno != EEXIST)
		exit_with_errno(EXIT_OURS, "cannot create %s", saving.directory);
	signal(SIGXFSZ, SIG_IGN);

	bool whole = snapshot_processes(&processes, save, &saving);

	if (saving.saved)
		print_message("%s: saved %zu process%s in %s", this_host(), saving.saved,
			      saving.saved == 1 ? "" : "es", saving.directory);
	free(processes.pids);
	symbols_free();
	return whole ? 0 : EXIT_OURS;
}
