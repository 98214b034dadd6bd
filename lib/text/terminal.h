/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

#include "buf.h"

/* Terminal colours. */
#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_RED "1;31"
#define STYLE_YELLOW "1;33"
#define STYLE_CYAN "1;36"

/* Whether output to `fd` may use colour: a capable terminal, and NO_COLOR unset or empty. */
bool use_colour(int fd);

static inline void buf_style_on(struct buf *out, bool colour, const char *style)
{
	if (colour)
		buf_printf(out, "\033[%sm", style);
}

static inline void buf_style_off(struct buf *out, bool colour)
{
	if (colour)
		buf_str(out, "\033[m");
}
