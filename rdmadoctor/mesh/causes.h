/* SPDX-License-Identifier: MIT */
/* Explains failed links by as few causes as will do: a host, a rail, a NIC, or a pair of rails. */
#pragma once

#include "survey.h"

/* In the order in which they are tried. */
enum cause_kind {
	CAUSE_FABRIC,	   /* every link fails */
	CAUSE_HOST,	   /* every link of a host */
	CAUSE_RAIL,	   /* every link of every NIC of one name */
	CAUSE_NIC,	   /* every link of a NIC */
	CAUSE_CROSSING,	   /* every link between two rails */
	CAUSE_WITHIN_RAIL, /* every link between the NICs of one name */
	CAUSE_PAIR,	   /* every link between two hosts */
	CAUSE_LINKS,	   /* the rest */
};

struct cause {
	enum cause_kind kind;
	const struct mesh_link *example;
	const struct mesh_nic *nic; /* the end of the example that is at fault */
	size_t links;
	struct words others; /* for CAUSE_LINKS: the first few */
};

struct causes {
	struct cause *all; /* the caller frees this */
	size_t count;
};

/* For the links whose outcome is from `first` to `last`. Those with a worse one are left aside. */
struct causes find_causes(const struct survey *survey, enum outcome first, enum outcome last);
