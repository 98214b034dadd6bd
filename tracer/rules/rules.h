/* SPDX-License-Identifier: MIT */
/* The rules: they read the model after each step, and report findings. */
#pragma once

#include "finding.h"

/* `again`: it was shown before, and its counts have grown since. */
typedef void report_function(void *context, const struct finding *finding, bool again);

struct rules {
	struct model *model;
	report_function *report;
	void *context;
	struct list findings;
	struct list held;
	struct map by_key;
	struct map outages;
	uint64_t next_due;
	uint64_t next_qp_sweep;
	uint64_t next_sweep; /* when to look for stalls, if no tick comes first */
	/* Keeps findings from one call site apart: a firmware error, or an SRD request's status. */
	uint64_t variant;
	bool ticked;
	bool checks_buffers;	/* some process runs under --buffers */
	bool expects_all_ranks; /* the session's to set: a rank that is not in the trace is an error
				 */
	struct attachment *attachments;
};

static inline bool rules_have_timer_due(const struct rules *rules, uint64_t time)
{
	return time > rules->next_sweep || time >= rules->next_due;
}

void rules_init(struct rules *rules, struct model *model, report_function *report, void *context);
void rules_step(struct rules *rules, const struct step *step);
/*
 * Does the work of model_apply(), rules_step() and model_settle() for the usual post, in a fraction
 * of their time. For any other record it returns false, and they must be called.
 */
bool rules_shortcut(struct rules *rules, const char *host, const struct record *record);
/* The records have ended. */
void rules_finish(struct rules *rules);
void rules_free(struct rules *rules);
