// SPDX-License-Identifier: MIT
#include "draw.h"

#define TERM_WIDTH 17

/* A line with no term is a heading. All fit in 80 columns. */
static const struct {
	const char *term;
	const char *meaning;
} lines[] = {
	{ NULL, "Keys" },
	{ "Up Down j k", "move; also PgUp, PgDn, Home, End and the mouse wheel" },
	{ "Enter, Esc", "open a process; go back, or clear the search" },
	{ "Tab 1 2 3", "the next table, or that one" },
	{ "< > r", "sort by the previous or next column; reverse (or click it)" },
	{ "T M L", "sort by traffic, by registered memory, by growth (leaks)" },
	{ "/", "show only the rows that hold some text" },
	{ "Space, q", "pause; quit" },
	{ NULL, "Marks" },
	{ "-", "unknown, which is not zero" },
	{ ">12k", "at least: a PSN may have wrapped, or part of a sum is unknown" },
	{ "12!  E R C", "error, retransmission or congestion counters moved within 5 s" },
	{ "?42 rping", "probably the peer: QP numbers and PSNs match" },
	{ NULL, "Columns" },
	{ "S QP ERR CQ ...", "state as in ps; live objects: ERR QPs in error, CM CM ids" },
	{ "REG LIMIT LIM%", "registered bytes; the memlock limit; how much of it is pinned" },
	{ "GROWTH +REG", "the kind that grew most, and bytes; bold while still growing" },
	{ "SQ/s RQ/s", "packets a second for its own requests, and for its peer's" },
	{ NULL, "Columns for programs under ibvtrace (ibvtrace flight -- CMD)" },
	{ "TXB/s SEND/s TXB", "bytes and requests a second, and all bytes; RX is received" },
	{ "SQ-USED RQ-USED", "outstanding requests, and the queue's depth" },
	{ "WCERR OLDEST", "error completions; the age of the oldest outstanding send" },
	{ "AH", "live address handles" },
	{ NULL, "For any other QP on Soft-RoCE, when rdmatop runs as root" },
	{ "TXB/s RXB/s", "bytes of payload a second in the packets that it sent and got" },
	{ NULL, "Connections through rdma_cm, by process and in the table Peers" },
	{ "LOST RECONN", "connections that failed since rdmatop began; those made again" },
	{ "WAITING", "how long an NVMe or NFS host has had no answer to what it sent" },
};

void draw_help(struct view *view, int y, int end_y)
{
	ssize_t count = COUNT(lines);

	if (view->help_top > count - (end_y - y))
		view->help_top = count - (end_y - y);
	if (view->help_top < 0)
		view->help_top = 0;

	for (ssize_t i = view->help_top; i < count && y < end_y; i++) {
		struct pen pen = pen_at(y++);

		if (lines[i].term) {
			pen_format(&pen, STYLE_STRONG, " %-*s", TERM_WIDTH, lines[i].term);
			pen_text(&pen, STYLE_PLAIN, lines[i].meaning);
		} else {
			pen_field(&pen, STYLE_HEADING, lines[i].meaning, pen.end, true);
		}
	}
}
