/* SPDX-License-Identifier: MIT */
/*
 * The private state of the model's readers. A rule or an output can attach a struct of its own to
 * an object, a process or a call in progress. The model never reads it, and frees it with its
 * owner.
 */
#pragma once

#include <stdalign.h>
#include <stdlib.h>

#include "base/memory.h"

struct attachment {
	struct attachment *next;
	const void *key;
	alignas(max_align_t) char data[];
};

/* The `type` that `key` names on `owner`, all zeroes at first. The key is any unique address. */
#define ATTACHED(type, owner, key) \
	((type *)attachment_get((struct attachment **)&(owner)->attachments, key, sizeof(type)))

static inline void *attachment_get(struct attachment **list, const void *key, size_t size)
{
	while (*list && (*list)->key != key)
		list = &(*list)->next;
	if (__builtin_expect(!*list, 0)) {
		*list = allocate(sizeof(**list) + size);
		(*list)->key = key;
	}
	return (*list)->data;
}

static inline void attachments_free(struct attachment **list)
{
	for (struct attachment *first; (first = *list); free(first))
		*list = first->next;
}
