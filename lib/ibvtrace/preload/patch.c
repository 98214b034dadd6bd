// SPDX-License-Identifier: MIT
#include "patch.h"

#include <stdlib.h>

extern struct patcher __start_ibvtrace_patchers[] __attribute__((visibility("hidden")));
extern struct patcher __stop_ibvtrace_patchers[] __attribute__((visibility("hidden")));

void *patched_state(enum kind kind, const void *pointer)
{
	/* It is there, so a miss is a race with a change to its chain. */
	for (int tries = 0; tries < 1000; tries++) {
		struct object *object = object_find(kind, pointer);
		void *state = object ? load_acquire(object->patched) : NULL;

		if (state)
			return state;
	}
	return NULL;
}

/* Not verbs_get_ctx_op(): in rdma-core 65, using that twice draws a false warning from gcc. */
struct verbs_context *extended_table(struct ibv_context *context, size_t slot_offset)
{
	struct verbs_context *table = verbs_get_ctx(context);

	return table && table->sz >= sizeof(*table) - slot_offset ? table : NULL;
}

void *patch_storage(struct object *object, size_t size)
{
	if (!object->patched) {
		struct saved_state saved_state = tracer_lock();

		if (!object->patched)
			store_release(object->patched, calloc(1, size));
		tracer_unlock(saved_state);
	}
	return object->patched;
}

void patch_object(struct object *object)
{
	for (struct patcher *each = __start_ibvtrace_patchers; each < __stop_ibvtrace_patchers;
	     each++) {
		if (each->kind == object->kind)
			each->patch(object);
	}
}
