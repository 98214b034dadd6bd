/* SPDX-License-Identifier: MIT */
/*
 * What a member's sends depend on, learnt from its last messages. A poller does not say what it
 * waits for. But if its Nth message of one kind has never gone before its Nth of another kind had
 * come, and that one has not come, then it waits for the sender of that. Only differences between
 * counts matter, so this needs neither the start of the history nor clocks that agree.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_LENGTH 512

struct message {
	uint32_t peer; /* a member's id, or 0 if that is not known */
	uint32_t length : 30;
	uint32_t sent : 1;
	uint32_t after_pause : 1; /* its sender had neither sent nor received for a while */
};

/* A member's last messages, both ways. All zeroes is empty. */
struct message_log {
	struct message *ring;
	uint64_t count;
};

enum readiness {
	READINESS_UNKNOWN, /* its messages show no pattern */
	READINESS_BLOCKED, /* each kind that it sends lacks something */
	READINESS_READY,   /* it has all that it has ever needed for its next message */
};

struct dependency {
	enum readiness readiness;
	uint32_t awaited; /* the peer whose message a blocked member lacks, or 0 */
	bool has_surplus; /* a ready member has a message that it would need only later */
	/* Its last send after a pause is of a kind that nearly always follows one. */
	bool starts_steps;
};

void log_message(struct message_log *log, struct message message);
/* Messages are of one kind if they have the same direction and peer and, if `by_length`, length. */
struct dependency find_dependency(const struct message_log *log, bool by_length);
