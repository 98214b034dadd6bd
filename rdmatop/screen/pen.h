/* SPDX-License-Identifier: MIT */
/* Writes styled text along one line, never past its end, with what the terminal can show. */
#pragma once

#include "table/table.h"

struct pen {
	int y;
	int x;
	int end;
};

/* After tty_open(). */
void pen_setup(void);

/* A pen for a whole line of the screen. */
struct pen pen_at(int y);

/* `text` is escaped. */
void pen_text(struct pen *pen, enum style style, const char *text);
void pen_format(struct pen *pen, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Exactly `width` wide, with a mark where text was cut. */
void pen_field(struct pen *pen, enum style style, const char *text, int width, bool left);
/* Aligned to the right if `width` is not 0. */
void pen_quantity(struct pen *pen, enum style style, double value, enum unit unit, int width);
/* Spaces up to that column. */
void pen_fill(struct pen *pen, enum style style, int x);

/* The last `width` of `count` values as bars, where `peak` is a full one. */
void pen_graph(struct pen *pen, enum style style, const float *values, int count, int width,
	       double peak);

const char *sort_arrow(bool descending);
