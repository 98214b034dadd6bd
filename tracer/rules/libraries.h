/* SPDX-License-Identifier: MIT */
/* Fixes in the terms of the library that made a call, whose user can change only its settings. */
#pragma once

#include "findings/advice.h"
#include "model/model.h"
#include "symbols.h"

static inline enum library library_at(const struct process *process, struct place place)
{
	const struct module *module = process_module(process, place.caller);
	enum library library = library_of_file(module ? module->path : NULL);

	if (library || !module)
		return library;

	/* PyTorch can have NCCL linked in, and its wrappers of the verbs then give it away. */
	const struct call_site *site = call_site_of(process, place);
	const char *function = site ? site->function : NULL;

	return function && (strstr(function, "wrap_ibv_") || strstr(function, "ncclIb")) ?
		       LIBRARY_NCCL :
		       LIBRARY_UNKNOWN;
}

/* addresses.c. This changes the fix only if the library is known. `index` is the source GID's. */
void advise_on_address(struct finding *finding, enum library library, const struct port *port,
		       uint32_t index);
