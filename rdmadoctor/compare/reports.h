/* SPDX-License-Identifier: MIT */
/* What `rdmadoctor --json` wrote on many hosts, reduced to facts that should be the same on all. */
#pragma once

#include <stdbool.h>

#include "findings/catalogue.h"
#include "phrase.h"

struct fact {
	const char *port; /* NULL for a fact about the whole host */
	const char *name;
	const char *value;
	bool is_setting;
};

struct reported_error {
	enum rule rule;
	const char *message;
	const char *fix;
};

struct host_report {
	const char *host;
	const char *file;
	bool has_facts; /* it has the line about the host, which ibvtrace's output lacks */
	struct words ports;
	struct fact *facts;
	size_t fact_count;
	struct reported_error *errors;
	size_t error_count;
};

struct host_reports {
	struct host_report *all;
	size_t count;
	struct words empty_files;
};

/* Adds each host's report in a file, or in standard input for "-". Exits if the file is bad. */
void read_reports(struct host_reports *reports, const char *file);
