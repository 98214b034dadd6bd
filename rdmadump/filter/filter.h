/* SPDX-License-Identifier: MIT */
/* Selects packets in RDMA's own terms: "qp 17 and (write or nak)". */
#pragma once

#include "flows/flows.h"
#include "text/buf.h"

struct filter;

/*
 * An empty text selects everything. After a mistake: NULL, and lines in `error` that point at it.
 */
struct filter *filter_parse(const char *text, struct buf *error);
void filter_free(struct filter *filter);

bool filter_matches(const struct filter *filter, const struct packet *packet,
		    const struct analysis *analysis);

/* Whether any segment could match that goes between the ends of this iWARP packet's connection. */
bool filter_may_match_stream(const struct filter *filter, const struct packet *packet,
			     const struct analysis *analysis);

bool filter_is_empty(const struct filter *filter);
bool filter_uses_word(const struct filter *filter, const char *word);
