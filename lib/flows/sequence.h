/* SPDX-License-Identifier: MIT */
/* What is remembered of one series of PSNs: which were seen, and which await an answer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

/* Memory that many connections share. One that finds it spent makes do with less history. */
struct budget {
	size_t left;
};

/* Returns zeroed memory, or NULL if that would go over the budget. */
void *budget_allocate(struct budget *budget, size_t size);
void budget_free(struct budget *budget, void *memory, size_t size);

enum recovery {
	RECOVERY_NONE,
	RECOVERY_ASKED, /* by a NAK, or by a read that was repeated */
	RECOVERY_RESENDING,
};

/* The evidence that tells a packet that was sent again from one that the network delayed. */
struct lateness {
	uint64_t gap_time;  /* of the latest gap, or of the first packet */
	uint64_t last_time; /* of the latest packet that was not merely reordered */
	uint32_t reordered; /* packets so marked since the sender last moved on */
	enum recovery recovery;
};

struct sequence {
	struct lateness lateness;
	bool started;
	bool open_ended; /* the highest was a read request whose length was not captured */
	uint32_t highest;
	uint32_t span; /* how far below that the lowest seen is, up to a limit */
	uint32_t
		read_length; /* if the highest was a read request, which takes a PSN per response */
	uint64_t *unseen;    /* a bit for each recent PSN; NULL until one is skipped */
};

/* Moves on to a higher PSN. The `skipped` PSNs just before it are yet to be seen. */
void sequence_advance(struct sequence *sequence, uint32_t psn, uint32_t skipped,
		      struct budget *budget);
/* Notes `count` PSNs that are not beyond the highest. Returns whether the first is new. */
bool sequence_revisit(struct sequence *sequence, uint32_t psn, uint32_t count,
		      struct budget *budget);
/* Takes the highest PSN for one that is yet to be seen. */
void sequence_discount(struct sequence *sequence, struct budget *budget);
void sequence_free(struct sequence *sequence, struct budget *budget);

struct request {
	uint64_t time;
	uint32_t psn;
	bool is_read;
};

/* A queue of requests in order of PSN. */
struct pending {
	struct request *ring;
	uint16_t capacity;
	uint16_t head;
	uint16_t count;
};

/* A request that is sent again replaces itself and all later ones. */
void pending_add(struct pending *pending, struct request request, struct budget *budget);
/* Drops the requests up to `psn`. If that very one was there, gives the time it was sent. */
bool pending_answer(struct pending *pending, uint32_t psn, uint64_t *sent);
const struct request *pending_oldest(const struct pending *pending);
/* The oldest read before `psn`, or NULL. */
const struct request *pending_read_before(const struct pending *pending, uint32_t psn);
void pending_free(struct pending *pending, struct budget *budget);
