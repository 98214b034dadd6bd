/* What the rules remember about the model's things. The model only clears and frees these. */
#pragma once

#include "model/queue.h"

/* A failure that the peer's records may yet explain. */
struct mystery {
	uint64_t since;		/* 0 if there is none */
	struct request request; /* without its further SGEs; never posted if it is not known */
	int status;		/* 0 for an asynchronous event */
	uint32_t code;		/* vendor_err, or the event */
	size_t rivals;		/* earlier sends that the completion could be for as well */
	uint64_t later_failures;
};

struct qp_notes {
	struct finding *cause;	 /* explains its failure: later errors on it are folded in */
	struct finding *suspect; /* against a send that has not been seen to succeed */
	uint64_t suspect_posted;
	struct mystery mystery;
	uint64_t
		examined; /* the posting time of the last stalled request that had no known cause */
	uint64_t late_receive; /* the ordinal of the last that was posted after its message */
	struct mark late_receive_posted;
	uint64_t datagram_at; /* when one that it can receive was last sent to it */
	uint64_t dropped; /* how many of its packets in a row Soft-RoCE dropped for that reason */
	int drop_reason;
	bool psn_checked; /* as a receiver */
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
	uint64_t acknowledged; /* of its subject's events, at its entry */
	bool told;	       /* that it does not return */
};

struct process_notes {
	bool bypass_told;
};
