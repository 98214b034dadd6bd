/* SPDX-License-Identifier: MIT */
/* What the rules remember about the model's objects and calls. */
#pragma once

#include "model/model.h"

/* A failure that the peer's records may yet explain. */
struct failure {
	uint64_t since;		/* 0 if there is none */
	struct request request; /* without its further SGEs; never posted if it is not known */
	int status;		/* 0 for an asynchronous event */
	uint32_t code;		/* vendor_err, or the event */
	size_t same_wr_id;	/* earlier sends that the completion could be for as well */
	uint64_t later_failures;
	struct place polled;
};

struct qp_notes {
	struct finding *cause;	 /* explains its failure: later errors on it are folded in */
	struct finding *suspect; /* against a send that has not been seen to succeed */
	uint64_t suspect_posted;
	struct failure failure;
	struct request unconfirmed; /* one whose rkey was not known when it was posted */
	struct finding *refused; /* explains a request that it refused, from a QP that is no peer */
	uint64_t refused_at;
	uint64_t examined;     /* when the last stall that had no known cause began */
	uint64_t late_receive; /* the ordinal of the last that was posted after its message */
	struct mark late_receive_posted;
	uint64_t datagram_at; /* when a datagram that it can receive was last sent to it */
	uint64_t dropped; /* how many of its packets in a row Soft-RoCE dropped for that reason */
	int drop_reason;
	bool psn_checked; /* its rq_psn has been compared with its peer's sq_psn */
	bool mtu_warned;
	bool mtu_failed;
};

struct cq_notes {
	struct finding *overrun;
	uint64_t swept_at;
	uint64_t wakeup_told; /* the start of the wait that was reported */
};

struct call_notes {
	struct finding *inner; /* about the call's arguments, or a call beneath it */
	uint64_t acknowledged; /* the events of its object that were acknowledged at its entry */
	bool told;	       /* it has been reported for not returning */
};

extern const char notes_key;

static inline struct qp_notes *qp_notes(const struct qp *qp)
{
	return ATTACHED(struct qp_notes, &qp->object, &notes_key);
}

static inline struct cq_notes *cq_notes(const struct cq *cq)
{
	return ATTACHED(struct cq_notes, &cq->object, &notes_key);
}

static inline struct call_notes *call_notes(const struct open_call *call)
{
	return ATTACHED(struct call_notes, call, &notes_key);
}
