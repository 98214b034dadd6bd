/* SPDX-License-Identifier: MIT */
/* The tables that the screen and -b show, declared once: their rows, columns and cells. */
#pragma once

#include "format.h"

#define MOST_COLUMNS 32

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_GOOD,
	STYLE_WARNING,
	STYLE_ALARM,
	STYLE_KERNEL,
	STYLE_SEND,
	STYLE_RECEIVE,
	STYLE_HEADING,
	STYLE_SORTED,
	STYLE_SELECTED,
	STYLES
};

struct row {
	const struct snapshot *snapshot;
	const void *item;
	size_t index; /* where `item` alone is not enough */
	uint64_t key; /* finds the row again in the next snapshot */
};

struct rows {
	struct row *items;
	size_t count;
	size_t capacity;
};

/* A column fills in a number and its unit, or text, or both: then the number is for sorting. */
struct cell {
	double number;
	enum unit unit;
	bool at_least;
	enum style style;
	struct buf text; /* escaped */
};

enum column_flag {
	COLUMN_LEFT = 1,     /* aligned to the left, and first sorted upward */
	COLUMN_OPTIONAL = 2, /* left out while no row has a value */
	COLUMN_NAME = 4,     /* of no bounded length, so the screen may cut it */
};

struct column {
	const char *title;
	void (*fill)(struct cell *cell, const struct row *row, int argument);
	int argument;
	int rank; /* on a narrow screen, the highest goes first and 0 never does */
	unsigned int flags;
};

struct table {
	const char *title;
	const struct column *columns;
	size_t column_count;
	/* `owner` is for the tables in owner_tables. */
	void (*list)(struct rows *rows, const struct snapshot *snapshot, const struct owner *owner);
};

/* Of the processes. */
struct order {
	const struct column *column;
	bool descending;
};

#define TABLE(title, columns, list)                  \
	{                                            \
		title, columns, COUNT(columns), list \
	}

extern const struct table process_table; /* its items are owners */
extern const struct table port_table;
extern const struct table peer_table;
extern const struct table smc_table;
extern const struct table counter_table;
extern const struct table moving_counter_table;
extern const struct table mr_table;
extern const struct table mr_sum_table;		 /* a row for each device */
extern const struct table *const owner_tables[]; /* ends with NULL */

void rows_add(struct rows *rows, struct row row);
void rows_free(struct rows *rows);
/* Keeps the rows that show `text` in some column, in any case. */
void rows_search(struct rows *rows, const struct table *table, const char *text);
/* Unknown values come last in either direction, and equal rows keep their order. */
void rows_sort(struct rows *rows, const struct column *column, bool descending);

/* The column with that title, in any case; or NULL. */
const struct column *table_column(const struct table *table, const char *title);
/* Numbers are first sorted downward, except in the first column, and names upward. */
bool column_sorts_downward(const struct table *table, const struct column *column);

/* Widens `widths` to fit the titles and these rows. An optional column may stay at 0. */
void table_measure(const struct table *table, const struct row *rows, size_t count, int *widths);

/* Refills `cell` and returns its text, which is "-" if it is unknown. */
const char *cell_format(struct cell *cell, const struct column *column, const struct row *row);

/* For columns. */
void cell_number(struct cell *cell, double number, enum unit unit);
void cell_rate(struct cell *cell, struct rate rate, enum unit unit);
void cell_string(struct cell *cell, const char *text);

void cell_losses(struct cell *cell, uint64_t lost, uint64_t reconnects, bool of_reconnects);

/* The columns that a process and a QP share. */
enum traffic_column {
	SQ_PACKETS,
	RQ_PACKETS,
	SENT_BYTES,
	RECEIVED_BYTES,
	SENT_REQUESTS,
	RECEIVED_REQUESTS,
	SENT_TOTAL,
	RECEIVED_TOTAL,
	SQ_OCCUPANCY,
	RQ_OCCUPANCY,
	ERROR_COMPLETIONS,
	OLDEST_SEND,
};

void cell_traffic(struct cell *cell, const struct traffic *traffic, enum traffic_column which);

/* A port's counters of one class, taken together. */
struct class_total {
	double value; /* NAN if it has none */
	double per_second;
	bool moving;
};

struct class_total port_class_total(const struct snapshot *snapshot, const struct port *port,
				    enum rdmares_counter_class class);
/* Whether an error, retransmission or congestion counter moved lately enough to stand out. */
bool counter_is_moving(const struct snapshot *snapshot, const struct port *port, size_t index);
enum style counter_class_style(enum rdmares_counter_class class);
