/* SPDX-License-Identifier: MIT */
/* The sink behind every command that shows something: records -> model -> rules -> outputs. */
#pragma once

#include "ibvtrace/sink.h"
#include "options.h"

struct verdict {
	uint64_t errors; /* findings of that severity */
	bool written;	 /* all output reached its file */
};

/* Exits if the output cannot be opened. */
struct sink *session_open(const struct options *options);

struct output;
struct page;

/* For outputs beyond those that the options ask for. They are closed with the session. */
void session_add_output(struct sink *session, struct output *output);
struct page *session_page(struct sink *session);

struct verdict session_close(struct sink *session);
