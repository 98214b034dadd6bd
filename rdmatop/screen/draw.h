/* SPDX-License-Identifier: MIT */
#pragma once

#include "pen.h"
#include "view.h"

/* The whole screen. It notes in the view where things are, for scrolling and for the mouse. */
void draw(struct view *view);

/* Its parts. Those that return a number return the first line that they left free. */
int draw_ports(const struct snapshot *snapshot, int y, int most_lines);
int draw_owner(const struct view *view, int y);
void draw_pane(struct pane *pane, int y, int end_y, const char *if_empty);
void draw_help(struct view *view, int y, int end_y);
