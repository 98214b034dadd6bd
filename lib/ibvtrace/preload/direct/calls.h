/* SPDX-License-Identifier: MIT */
/* What queues.c and calls.c need of each other. All but the first need the group's lock. */
#pragma once

#include "queues.h"

/* From now on, rings are read before the calls that could free them or change their meaning. */
void observe_calls(void);

extern struct queue_group ungrouped __attribute__((visibility("hidden")));
extern struct queue_group *all_groups __attribute__((visibility("hidden")));

/* Publishes a queue's direct_queue record. */
void queue_announce(const struct direct_queue *queue);
/* Call this after pointing a queue's word away from its ring, and before the ring can be freed. */
void group_wait_for_owner(struct queue_group *group);
void queue_unfollow(struct direct_queue *queue, enum visibility visibility);
void queue_remove(struct direct_queue *queue);
