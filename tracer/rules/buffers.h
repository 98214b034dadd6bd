/* SPDX-License-Identifier: MIT */
/* The rules of --buffers. They run once a process has said that it checks its buffers. */
#pragma once

#include "checks.h"

struct buffer_notes {
	bool is_checked;
	bool has_releases;
	bool is_written_remotely; /* an RDMA write or an atomic has been posted to one of its QPs */
	bool has_shared_receives; /* two of its receives have been seen to overlap */
	uint32_t receiver_count;
	struct {
		enum kind kind;
		uint32_t serial;
	} receivers[16]; /* the latest queues that receives were posted to */
};

struct buffer_notes *buffer_notes(const struct process *process);

static inline bool spans_overlap(uint64_t one, uint64_t one_length, uint64_t other,
				 uint64_t other_length)
{
	return one_length && other_length &&
	       (one <= other ? other - one < one_length : one - other < other_length);
}

/* buffers.c: sees each step, once `rules->checks_buffers`. */
void check_buffer_use(struct rules *rules, const struct step *step);

/* stale_pages.c */
void note_release(const struct step *step);
/* Checks the first `length` bytes of a request, which the adapter used at `since` or later. */
void check_local_pages(struct rules *rules, const struct object *owner,
		       const struct request *request, uint64_t length, uint64_t since);
void check_remote_pages(struct rules *rules, const struct qp *qp, const struct request *request,
			const struct qp *target);
