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
	bool checks_buffers; /* some process runs under --buffers */
	/* The session's to set: a rank that is not in the trace is an error. */
	bool expects_all_ranks;
	struct attachment *attachments;
};

/* A kernel consumer's every send and completion tells of its connections' health. */
static inline bool rules_need_step(const struct rules *rules, const struct record *record)
{
	return record->time > rules->next_sweep || record->time >= rules->next_due ||
	       rules->checks_buffers || record->pid >= FIRST_MODULE_PID;
}

void rules_init(struct rules *rules, struct model *model, report_function *report, void *context);
void rules_step(struct rules *rules, const struct step *step);

/*
 * Shortcuts, which do the work of model_apply(), rules_step() and model_settle() for the usual
 * ibv_post_send, ibv_post_recv and completion in a fraction of their time. Where one returns NULL
 * or false, those must be called.
 */
struct qp *rules_take_send(struct rules *rules, const char *host,
			   const struct record *restrict record);
struct qp *rules_take_receive(struct rules *rules, const char *host,
			      const struct record *restrict record);
bool rules_take_success(struct rules *rules, const char *host, const struct record *record,
			struct step *step);

/* The records have ended. */
void rules_finish(struct rules *rules);
void rules_free(struct rules *rules);
