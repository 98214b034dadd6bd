// SPDX-License-Identifier: MIT
/* A flight recorder's segment. tests/report/segments/ has one to start from. */
#include <stdlib.h>

#include "replaying.h"
#include "sources/snapshot/replay.h"

#define MOST_CHANGES 16

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed);

/* A segment is mostly zeroes, and its offsets do not survive an insertion. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	const size_t piece = 16;

	if (size < 2 * piece)
		return LLVMFuzzerMutate(data, size, room);
	for (int changes = 1 + rand_r(&seed) % MOST_CHANGES; changes; changes--) {
		size_t at = 0;

		for (int tries = 0; tries < 1000 && (!tries || !data[at]); tries++)
			at = rand_r(&seed) % (size - piece) & ~1UL;
		if (rand_r(&seed) % 2)
			data[at] = rand_r(&seed) % 2 ? rand_r(&seed) : data[at] + 1;
		else
			LLVMFuzzerMutate(data + at, piece, piece);
	}
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source_list sources = { 0 };
	struct segment_view view;
	void *copy;

	if (posix_memalign(&copy, SEGMENT_ALIGN, size))
		abort();
	if (!segment_wrap(&view, memcpy(copy, data, size), size)) {
		struct replay *replay = replay_new();
		/* A replay has no use for this, so the fuzzer can make its choices there. */
		uint32_t choices = view.header->heartbeat;

		/* The names of hosts are kept for good. */
		memset(view.header->host, 0, sizeof(view.header->host));
		replay->how = choices & 8 ? ENDING_RUNNING : ENDING_SIGNAL;
		if (choices & 16)
			replay->taken_at = view.header->clock.ticks + (choices >> 5) * 1000ULL;
		replay_load(replay, &view);
		source_add(&sources, &replay->source);
		report_and_close(&sources, choices);
	}
	free(copy);
	return 0;
}
