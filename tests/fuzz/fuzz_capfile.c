// SPDX-License-Identifier: MIT
/* A capture file, read, decoded and written again. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capfile/writer.h"
#include "exercise.h"

/* A little gzip can hold a great many. */
#define MOST_FRAMES 200

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("capture", 0);

	if (pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();

	struct capfile_reader *reader = capfile_open(fd, NULL, NULL);
	struct capfile_writer writer = { 0 };
	struct exercise exercise;
	struct frame frame;

	exercise_start(&exercise, NULL);
	capfile_begin(&writer, size % 2 ? CAPFILE_PCAP : CAPFILE_PCAPNG, "fuzz");
	while (capfile_read(reader, &frame) && frame.number < MOST_FRAMES) {
		exercise_add(&exercise, frame);
		if (capfile_declare(&writer, frame.interface,
				    capfile_interface(reader, frame.interface)))
			capfile_write(&writer, &frame);
	}
	exercise_finish(&exercise);
	buf_free(&writer.out);
	capfile_close(reader);
	close(fd);
	return 0;
}
