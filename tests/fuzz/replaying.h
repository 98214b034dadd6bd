/* SPDX-License-Identifier: MIT */
/* Runs sources through the model, the rules and every output, as `ibvtrace report` does. */
#pragma once

#include "event_names.h"
#include "session.h"
#include "sources/join/join.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void report_and_close(struct source_list *sources, unsigned int choices)
{
	static struct options options;

	options = (struct options){
		.command = COMMAND_REPORT,
		.output = "/dev/null",
		.json = choices & 1,
		.summary = choices & 2,
		.perfetto = choices & 4 ? "/dev/null" : NULL,
		.to = UINT64_MAX,
		.last_calls = 3,
	};
	select_events(options.events, "all", true);
	if (sources->count && join_start(sources)) {
		struct sink *session = session_open(&options);

		join_run(sources, session);
		session_close(session);
	}
	source_close_all(sources);
}
