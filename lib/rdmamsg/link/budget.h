/* SPDX-License-Identifier: MIT */
/*
 * How large a new connection's slots may be. Where locked memory is limited, only the first few
 * connections get large ones, so that a server has enough left for hundreds.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns false if `size` more bytes of large slots would take too much of the limit. */
bool budget_take(size_t size);
void budget_return(size_t size);
