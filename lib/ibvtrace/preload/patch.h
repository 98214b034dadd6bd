/* SPDX-License-Identifier: MIT */
/*
 * The inline verbs call through function tables in the context and in some objects. We put our
 * hooks there, and keep what they replace. Patching again is harmless, and picks up any function
 * that the provider has written over ours.
 */
#pragma once

#include "loader.h"
#include "objects.h"

struct context_state {
	struct ibv_context_ops ops;
	struct ibv_context *verbs;
	char device[IBV_SYSFS_NAME_MAX];
	uint64_t ports_digest;	    /* of the facts last published */
	uint64_t usable_gids[2][4]; /* by port and index, as then seen */
	uint8_t active_mtu[2];
	bool is_ethernet[2];
	uint8_t port_count;
	struct verbs_context extended;
};

/*
 * An empty slot stays empty, since the inline verbs test for that. Another tool's hook on top of
 * ours stays too: it calls ours, so ours must not call it.
 */
#define PATCH(table, saved, slot, hook)                                                   \
	do {                                                                              \
		if ((table)->slot && (table)->slot != (hook) &&                           \
		    (!(saved)->slot ||                                                    \
		     loader_same_object((void *)(table)->slot, (void *)(saved)->slot))) { \
			(saved)->slot = (table)->slot;                                    \
			store_release((table)->slot, hook);                               \
		}                                                                         \
	} while (0)

/* NULL if the table lacks the slot: the provider may have been built when it was smaller. */
struct verbs_context *extended_table(struct ibv_context *context, size_t slot_offset);

/* These two patch a slot of a context's ops, and of its extended table. */
#define PATCH_OP(object, slot, hook)                           \
	PATCH(&((struct ibv_context *)(object)->pointer)->ops, \
	      &((struct context_state *)(object)->patched)->ops, slot, hook)

#define PATCH_EXTENDED(object, slot, hook)                                                    \
	do {                                                                                  \
		struct verbs_context *table_ = extended_table(                                \
			(void *)(object)->pointer, offsetof(struct verbs_context, slot));     \
		if (table_)                                                                   \
			PATCH(table_, &((struct context_state *)(object)->patched)->extended, \
			      slot, hook);                                                    \
	} while (0)

struct patcher {
	enum kind kind;
	void (*patch)(struct object *object);
};

/*
 * Starts a function that patch_object() calls for each object of a kind. The linker gathers them,
 * so that this layer names no hook and a new file of hooks needs no line elsewhere.
 */
#define PATCHER(kind, name)                                                                    \
	static void name(struct object *object);                                               \
	static struct patcher patcher_##name IN_SECTION("ibvtrace_patchers") = { kind, name }; \
	static void name

void patch_object(struct object *object);

/* Nothing else says whether a QP or CQ that we did not see created has the extended functions. */
static inline bool is_providers(const struct object *queue, const void *function)
{
	return function && loader_same_object(function, (void *)queue->context->ops.poll_cq);
}

/* What we replaced in an object that we are known to have patched. Safe in a signal handler. */
void *patched_state(enum kind kind, const void *pointer);

static inline struct context_state *provider(const struct ibv_context *context)
{
	return self.substitute_provider ?: patched_state(KIND_CONTEXT, context);
}

/* Creates object->patched if it has none. Returns it, or NULL if memory is out. */
void *patch_storage(struct object *object, size_t size);
