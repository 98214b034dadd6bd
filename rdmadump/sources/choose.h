/* SPDX-License-Identifier: MIT */
/* From what the user names to the way of capturing it. */
#pragma once

#include "source.h"

/* One name may need two sources. */
#define MAX_SOURCES (2 * MAX_INTERFACES)

struct sources {
	struct source *open[MAX_SOURCES];
	size_t count;
};

/* Opens every interface of the options, and says what each will miss. Exits if one fails. */
void sources_open(struct sources *sources, const struct options *options);
void sources_close(struct sources *sources);

/* Says where RDMA traffic can be that a capture of nothing did not see. */
void sources_explain_silence(const struct sources *sources);

typedef void source_visitor(void *context, const char *name, const char *way, bool is_rdma_device);

/* Names everything that -i takes, and how it would be captured. */
void sources_list(source_visitor *show, void *context);
