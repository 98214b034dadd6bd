/* SPDX-License-Identifier: MIT */
/* report -w: the captures again, with a comment on each packet that was tied to a request. */
#pragma once

#include "model/finished.h"
#include "packets.h"

/* All zeroes is empty. */
struct owners {
	struct owner *items;
	size_t count;
	struct map qp_names;
};

/* Its packets know it by the count that this leaves. */
void owners_add(struct owners *owners, const struct qp *qp, const struct finished_send *send,
		const char *fate);
void owners_free(struct owners *owners);

/* Exits if the file cannot be written, or is one of the captures. */
int comments_open(const char *path);
/* Closes `fd`. Returns false, having said why, if it failed. */
bool comments_write(int fd, const char *path, const struct captures *captures,
		    const struct owners *owners);
