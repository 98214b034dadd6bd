/* SPDX-License-Identifier: MIT */
/* What the jobs that the tests judge can be told to do wrong. */
#pragma once

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From the arguments TROUBLE RANK STEPS COMPUTE_MS. */
struct trouble {
	const char *kind;
	int rank;
	int steps; /* before it; or for "none", "straggle" and "hurry", in all */
	int compute_ms;
};

#define STRAGGLE_MS 100

static inline struct trouble trouble_from(char **arguments)
{
	return (struct trouble){ arguments[0], atoi(arguments[1]), atoi(arguments[2]),
				 atoi(arguments[3]) };
}

static inline bool trouble_is(const struct trouble *trouble, const char *kind)
{
	return !strcmp(trouble->kind, kind);
}

static inline bool has_step(const struct trouble *trouble, int step)
{
	return step < trouble->steps ||
	       !(trouble_is(trouble, "none") || trouble_is(trouble, "straggle") ||
		 trouble_is(trouble, "hurry"));
}

static void __attribute__((noinline, noreturn)) load_next_batch(void)
{
	for (;;)
		sleep(1);
}

/* The work before a step. Returns false if the rank is to poll from now on, and never send. */
static inline bool compute(const struct trouble *trouble, int rank, int step)
{
	bool chosen = rank == trouble->rank;
	int ms = trouble->compute_ms;

	if (chosen && trouble_is(trouble, "straggle"))
		ms += STRAGGLE_MS;
	if (chosen && trouble_is(trouble, "hurry"))
		ms /= 2;
	if (ms)
		usleep(ms * 1000);
	if (step != trouble->steps || (!chosen && !trouble_is(trouble, "idle")))
		return true;
	if (chosen)
		printf("trouble in %d\n", getpid());
	fflush(stdout);
	if (trouble_is(trouble, "sleep"))
		load_next_batch();
	if (trouble_is(trouble, "stop"))
		raise(SIGSTOP);
	if (trouble_is(trouble, "kill"))
		raise(SIGKILL);
	if (trouble_is(trouble, "exit"))
		exit(0);
	return false;
}
