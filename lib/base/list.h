/* SPDX-License-Identifier: MIT */
/* Intrusive lists, in order of insertion. All zeroes is an empty list, and a link on none. */
#pragma once

#include <stddef.h>

struct link {
	struct link *next;
	struct link *previous;
};

struct list {
	struct link *first;
	struct link *last;
	size_t count;
};

static inline void list_append(struct list *list, struct link *link)
{
	*link = (struct link){ NULL, list->last };
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
	list->count++;
}

static inline void list_remove(struct list *list, struct link *link)
{
	if (link->previous)
		link->previous->next = link->next;
	if (link->next)
		link->next->previous = link->previous;
	if (list->first == link)
		list->first = link->next;
	if (list->last == link)
		list->last = link->previous;
	*link = (struct link){ 0 };
	list->count--;
}

/* Does nothing if the link is on no list. */
static inline void list_leave(struct list *list, struct link *link)
{
	if (link->previous || list->first == link)
		list_remove(list, link);
}

static inline void *link_owner(const struct link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

#define LIST_ENTRY(link, type, member) ((type *)link_owner(link, offsetof(type, member)))

/* Declares `each`. The body may remove `each`, but no other element. */
#define list_for_each(type, each, list, member)                                      \
	for (type *each = LIST_ENTRY((list)->first, type, member), *each##_next;     \
	     each && (each##_next = LIST_ENTRY(each->member.next, type, member), 1); \
	     each = each##_next)
