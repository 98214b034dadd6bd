// SPDX-License-Identifier: MIT
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "rdmamsg.h"

static __thread char reason[REASON_SIZE];

const char *rdmamsg_reason(void)
{
	return reason;
}

void set_reason(const char *format, ...)
{
	char text[REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(reason, text, strlen(text) + 1);
}

int explain_code(int code, const char *action)
{
	char meaning[128];

	return fail(code, "cannot %s: %s", action, strerror_r(code, meaning, sizeof(meaning)));
}

void failure_keep(struct failure *failure, int error)
{
	if (failure->error)
		return;
	failure->error = error;
	memcpy(failure->reason, reason, sizeof(reason));
}

int failure_report(const struct failure *failure)
{
	if (failure->error)
		memcpy(reason, failure->reason, sizeof(reason));
	return failure->error;
}
