/* SPDX-License-Identifier: MIT */
#pragma once

#include "rdmares.h"

/* Whether netlink shows this QP's current PSNs, and not those that it started with. */
bool psns_are_live(const struct rdmares_device *device, const struct rdmares_qp *qp);
