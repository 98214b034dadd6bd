// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "witness.h"

/* The recorder's socket comes in the environment, where 'pkill -f ibvtrace' does not look. */
int main(void)
{
	struct witness_question question;

	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &question, sizeof(question)) == sizeof(question)) {
		struct timespec wait = { .tv_nsec = question.wait_ns };
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, question.signal);

		uint8_t seen = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &wait)) > 0;

		if (write(STDIN_FILENO, &seen, 1) != 1)
			break;
	}
	if (environ[0])
		unlink(environ[0]);
	return 0;
}
