/* SPDX-License-Identifier: MIT */
/* Cases that check a model of an adapter through rdma-core. A failed check ends the program. */
#pragma once

#include <string.h>

#include "rig.h"

struct behaviour {
	const char *name;
	void (*check)(void);
};

/* Each program defines these, and ends them with an empty one. */
extern const struct behaviour behaviours[];

#define expect(actual, expected) expect_at(__LINE__, #actual, (actual), (expected))
/* For a call that returns NULL and sets errno. */
#define expect_refusal(call, error) expect((call) ? 0 : errno, error)

void expect_at(int line, const char *what, long actual, long expected);
/* Runs `serve` in a child, and returns when the child has written `size` bytes to its argument. */
pid_t start_peer(void (*serve)(int fd), void *answer, size_t size);

/* devx_behaviour.c */
void devx_refusals(void);
