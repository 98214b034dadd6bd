// SPDX-License-Identifier: MIT
/*
 * scribble FILE SEED
 *
 * Damages an ibvtrace segment in place. Most of one is zeroes that nothing reads, so it changes
 * only words that are in use, and it spares the magic number and the version.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define FIRST_WORD 5
#define USED_WORD 5
#define MOST_BYTES (64 << 20)

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "usage: scribble FILE SEED");

	int fd = open(argv[1], O_RDWR);
	uint32_t *words = mmap(NULL, MOST_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	unsigned short state[3] = { 1, 2, (unsigned short)strtoul(argv[2], NULL, 0) };

	if (words == MAP_FAILED)
		err(EXIT_FAILURE, "%s", argv[1]);

	size_t used = words[USED_WORD] < MOST_BYTES ? words[USED_WORD] : MOST_BYTES;

	for (size_t i = FIRST_WORD; i < used / sizeof(*words); i++) {
		if (!words[i] || nrand48(state) % 16)
			continue;

		uint32_t choices[] = { UINT32_MAX, words[i] + 64, words[i] << 8, jrand48(state) };

		words[i] = choices[nrand48(state) % 4];
	}
	return EXIT_SUCCESS;
}
