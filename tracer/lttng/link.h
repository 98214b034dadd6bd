/* SPDX-License-Identifier: MIT */
/* The recorder's end of its link to the keeper. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "destination.h"
#include "keeper.h"
#include "scratch.h"

struct keeper {
	int socket;
	pid_t parent;
	bool gone;
	char home[SCRATCH_PATH_MAX];
	char trouble[sizeof(((struct keeper_message *)0)->text)]; /* the first, or empty */
};

/* Exits on failure. `clock_page` is a descriptor. */
void keeper_spawn(struct keeper *keeper, const struct destination *destination, int clock_page,
		  const char *clock_module);

/* Returns false if trouble came instead of the word. */
bool keeper_await(struct keeper *keeper, enum keeper_word word);
void keeper_tell(struct keeper *keeper, enum keeper_word word);
/* Takes in whatever it has said. */
void keeper_listen(struct keeper *keeper);

/* Has it finish the trace and stop the daemons, and waits for that. */
void keeper_dismiss(struct keeper *keeper);
