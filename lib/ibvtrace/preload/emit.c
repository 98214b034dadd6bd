// SPDX-License-Identifier: MIT
#include "emit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "ibvtrace/lttng/provider.h"
#include "loader.h"
#include "process/environment.h"

static const struct provider *provider;

void emit_start(void)
{
	static bool failed;
	const char *path = setting(ENV_PROVIDER);

	if (!path || load_acquire(tracer.emits) || load_relaxed(failed))
		return;

	void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	const struct provider *found = module ? real_dlsym()(module, PROVIDER_SYMBOL) : NULL;

	if (found && found->start_in_program()) {
		store_relaxed(provider, found);
		store_release(tracer.emits, true);
	} else if (!__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED)) {
		dprintf(STDERR_FILENO, "ibvtrace: pid %d emits no LTTng events: %s\n", getpid(),
			dlerror() ?: "they cannot be registered");
	}
}

void emit_record(const struct record *record)
{
	struct saved_state saved_state = save_state();

	load_relaxed(provider)->emit_stored(record, &tracer.segment->clock);
	restore_state(saved_state);
}

void emit_exit(int code)
{
	process_exit_event event = {
		{ sizeof(event), EVENT_process_exit, .pid = tracer.pid, .tid = tracer.pid },
		ENDING_EXIT,
		code,
	};

	emit_record(&event.head);
}
