// SPDX-License-Identifier: MIT
/*
 * every_truncation FILE: decodes each frame at every length, both as cut by the capture and as
 * short on the wire. Prints how many packets that gave.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "capfile/reader.h"
#include "exercise.h"

/* An MPA request and reply are left whole in one pass, or no segment would ever be reached. */
#define SETUP_PACKETS 2

enum pass {
	CUT_BY_CAPTURE,
	CUT_AFTER_SETUP,
	SHORT_ON_WIRE,
	PASSES
};

/* Returns the longest frame's length. */
static uint32_t replay(int fd, enum pass pass, uint32_t length, uint64_t *packets)
{
	struct exercise exercise;
	struct frame frame;
	uint32_t longest = 0;

	lseek(fd, 0, SEEK_SET);

	struct capfile_reader *reader = capfile_open(fd, NULL, NULL);

	exercise_start(&exercise, NULL);
	while (capfile_read(reader, &frame)) {
		longest = MAX(longest, frame.captured);
		if (pass != CUT_AFTER_SETUP || exercise.packets >= SETUP_PACKETS)
			frame.captured = MIN(frame.captured, length);
		if (pass == SHORT_ON_WIRE)
			frame.length = frame.captured;
		exercise_add(&exercise, frame);
	}
	if (capfile_error(reader))
		errx(1, "%s", capfile_error(reader));
	exercise_finish(&exercise);
	capfile_close(reader);
	*packets += exercise.packets;
	return longest;
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	uint64_t packets = 0;

	if (fd < 0)
		errx(2, "usage: every_truncation FILE");
	for (enum pass pass = 0; pass < PASSES; pass++) {
		uint32_t length = 0;

		while (length < replay(fd, pass, length, &packets))
			length++;
	}
	printf("%" PRIu64 "\n", packets);
	return 0;
}
