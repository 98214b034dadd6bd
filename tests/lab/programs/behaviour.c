// SPDX-License-Identifier: MIT
#include "behaviour.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

void expect_at(int line, const char *what, long actual, long expected)
{
	if (actual != expected)
		errx(1, "line %d: %s is %ld, not %ld", line, what, actual, expected);
}

pid_t start_peer(void (*serve)(int fd), void *answer, size_t size)
{
	int ends[2];

	must_succeed(pipe(ends));

	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(ends[1]);
		pause();
	}
	close(ends[1]);
	expect(read(ends[0], answer, size), size);
	return child;
}

int main(int argc, char **argv)
{
	for (const struct behaviour *each = behaviours; argc == 2 && each->name; each++) {
		if (!strcmp(each->name, argv[1])) {
			each->check();
			_exit(0);
		}
	}
	errx(2, "no such case");
}
