/* SPDX-License-Identifier: MIT */
/* Telling what became of a request on the wire. */
#pragma once

#include "output/output.h"
#include "packets.h"
#include "tie.h"

struct story {
	const struct qp *qp;
	const struct finished_send *send;
	const struct captures *captures;
	const struct tie *ties;	   /* one for each capture */
	const struct tie *telling; /* the one that says most */
};

/* "lost", "refused": a fate's name in JSON. */
const char *fate_name(enum fate fate);

void print_story(struct page *page, const struct story *story);
void write_story(struct page *page, const struct story *story);
