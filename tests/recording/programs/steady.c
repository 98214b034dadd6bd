// SPDX-License-Identifier: MIT
/*
 * Writes on the stand-in adapter as its input says, a line at a time, and then prints the line and
 * the number of writes so far:
 *
 *   N        so many writes, each with its completion
 *   flood    writes until the next line comes
 *   fork     a child makes 7 writes of its own
 *   close    closes every other descriptor, as daemons do
 */
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static void run_child(void)
{
	int status;

	if (!fork()) {
		struct rig rig = rig_open("null0");

		rig_traffic(&rig, rig_loop(&rig, 8), 0, 7);
		exit(0);
	}
	must(wait(&status) > 0 && !status);
}

int main(void)
{
	struct rig rig = rig_open("null0");
	struct ibv_qp *qp = rig_loop(&rig, 8);
	uint64_t done = 0;
	char line[32];

	setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t count = strtoull(line, NULL, 10);

		line[strcspn(line, "\n")] = '\0';
		rig_traffic(&rig, qp, done, count);
		done += count;
		while (!strcmp(line, "flood") && !poll(&(struct pollfd){ 0, POLLIN }, 1, 1)) {
			rig_traffic(&rig, qp, done, 50);
			done += 50;
		}
		if (!strcmp(line, "fork"))
			run_child();
		for (int fd = 3; !strcmp(line, "close") && fd < 1024; fd++)
			close(fd);
		printf("%s: pid %d made %" PRIu64 ".\n", line, getpid(), done);
		fflush(stdout);
	}
	must_succeed(ibv_destroy_qp(qp));
	rig_close(&rig);
	return 0;
}
