/* SPDX-License-Identifier: MIT */
/*
 * A signal does not say whether it was sent to one process or to many. So the recorder runs two
 * idle processes, one in its own process group and one outside, and asks whether they got it too.
 *
 * A witness starts with all signals blocked and a socket as its standard input. The first message
 * is a path, which may be empty. It answers each later one with a byte, which is 1 if it got the
 * signal. When the socket closes, it removes the file of that path and exits.
 */
#pragma once

#include <stdint.h>

/* This does not contain "ibvtrace", so that 'pkill ibvtrace' reaches the recorder alone. */
#define WITNESS_PROGRAM "signal-witness"

struct witness_question {
	int32_t signal;
	uint32_t wait_ns; /* for a sender that signals one process after another */
};
