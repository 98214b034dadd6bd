/* SPDX-License-Identifier: MIT */
#pragma once

#include "netlink.h"
#include "rdmares.h"

/*
 * Adds a device's objects of one kind to `table`, which stays sorted. `previous` may be NULL.
 * After an error, the table still has what could be read.
 */
int rdmares_read_objects(struct nldev *nldev, uint32_t device, enum rdmares_kind kind,
			 struct rdmares_table *table, const struct rdmares_table *previous);
