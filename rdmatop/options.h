/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"
#include "table/table.h"

enum mode {
	MODE_SCREEN,
	MODE_TABLE,
	MODE_JSON,
	MODE_PROMETHEUS,
};

struct options {
	enum mode mode;
	uint64_t interval_ns;
	uint64_t samples;   /* 0 for no end */
	const char *output; /* or NULL */
	const char *listen; /* or NULL */
	struct order order;
	bool verbose;
	bool no_probes;
	struct filter filter;
};

/* Exits after --help and --version, and with 2 on bad usage. */
void parse_options(struct options *options, int argc, char **argv);
