/* SPDX-License-Identifier: MIT */
/* A parsed filter. */
#pragma once

#include "filter.h"
#include "terms.h"

/* This also bounds how deep parsing and matching recurse. */
#define FILTER_MAX_NODES 2048

enum node_kind {
	NODE_TERM,
	NODE_NOT,
	NODE_AND,
	NODE_OR,
};

struct node {
	enum node_kind kind;
	const struct node *left;
	const struct node *right;
	struct term term;
};

struct filter {
	const struct node *root; /* NULL selects everything */
	size_t count;
	struct node nodes[FILTER_MAX_NODES];
};
