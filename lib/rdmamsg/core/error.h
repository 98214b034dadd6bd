/* SPDX-License-Identifier: MIT */
/* Failures: a negative errno to return, and a sentence for rdmamsg_reason(). */
#pragma once

#include <errno.h>

#define REASON_SIZE 512

/* A failure that outlives the call, and perhaps the thread, that met it. */
struct failure {
	int error;
	char reason[REASON_SIZE];
};

/* Sets this thread's reason. rdmamsg_reason() may be among the arguments. */
void set_reason(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets the reason, and is the negative of `code`. */
#define fail(code, ...) (set_reason(__VA_ARGS__), -(code))

/* Sets the reason "cannot ACTION: what `code` means", and returns the negative of `code`. */
int explain_code(int code, const char *action);

/* For a call that returned a positive errno. The result is negative even if it did not. */
static inline int fail_code(int code, const char *action)
{
	int error = explain_code(code, action);

	return error < 0 ? error : -EIO;
}

static inline int fail_errno(const char *action)
{
	return fail_code(errno, action);
}

/* Keeps `error` with this thread's reason, unless an earlier failure is kept. */
void failure_keep(struct failure *failure, int error);
/* Returns the kept error or 0, and makes its reason this thread's. */
int failure_report(const struct failure *failure);
