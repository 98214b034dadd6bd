/* SPDX-License-Identifier: MIT */
/* An iWARP QP can be connected only through librdmacm, which is loaded at run time too. */
#pragma once

#include "channel.h"

/*
 * Connects two channels on one port through the address of its interface. The endpoint is opened
 * here, on librdmacm's context. What this creates lasts until the process ends.
 */
struct failure connect_iwarp_pair(struct channel ends[2], struct endpoint *endpoint,
				  struct port_use use, size_t size);
