/* SPDX-License-Identifier: MIT */
/* Completion events and asynchronous events, which reach the program through pipes. */
#pragma once

#include "fabric.h"

/* Creates a descriptor for the program. Returns 0 or an errno. */
int event_file_create(struct event_file *file);
/* Returns false unless `fd` could be one that event_file_create() gave. */
bool event_file_find(struct event_file *file, int fd);
/* Returns false if the program has closed the descriptor, or lets it fill up. */
bool event_file_write(const struct event_file *file, const void *event, size_t size);

/* Any process may raise an event. The engine of the object's owner delivers it. */
static inline void event_raise(struct object *object, enum ibv_event_type type)
{
	object->pending_events |= 1U << type;
}

void events_deliver(struct object *object);
void event_deliver_completion(struct object *cq);

/* Each takes back an object's unread events, and returns how many the program has read. */
uint32_t events_withdraw(const struct object *object);
uint32_t events_withdraw_completions(const struct object *cq);
