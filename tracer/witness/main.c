// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "witness.h"

int main(void)
{
	struct witness_question question;
	char to_remove[PATH_MAX] = "";

	closefrom(STDOUT_FILENO);
	if (read(STDIN_FILENO, to_remove, sizeof(to_remove) - 1) <= 0)
		return 1;
	while (read(STDIN_FILENO, &question, sizeof(question)) == sizeof(question)) {
		struct timespec wait = { .tv_nsec = question.wait_ns };
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, question.signal);

		uint8_t seen = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &wait)) > 0;

		if (write(STDIN_FILENO, &seen, 1) != 1)
			break;
	}
	if (*to_remove)
		unlink(to_remove);
	return 0;
}
