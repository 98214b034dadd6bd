// SPDX-License-Identifier: MIT
#include "checksum.h"

#include <sys/param.h>
#include <sys/uio.h>

#define FIRST_PART 16
#define CHUNK 65536
#define LANES 4
#define PRIME 0x9e3779b97f4a7c15

uint64_t pieces_length(const struct pieces *pieces)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < pieces->count; i++)
		length += pieces->at[i].end - pieces->at[i].start;
	return length;
}

bool pieces_overlap(const struct pieces *one, const struct pieces *other)
{
	for (uint32_t i = 0; i < one->count; i++) {
		for (uint32_t j = 0; j < other->count; j++) {
			if (ranges_overlap(one->at[i], other->at[j]))
				return true;
		}
	}
	return false;
}

static uint64_t part_start(unsigned int part)
{
	return part == CHECKSUM_PARTS ? UINT64_MAX : part ? (uint64_t)FIRST_PART << (part - 1) : 0;
}

/* The kernel reads for us, and refuses where a load would fault or reach a device. */
static bool read_pieces(const struct pieces *pieces, uint64_t offset, void *data, size_t size)
{
	struct iovec sources[MOST_PIECES];
	struct iovec target = { data, size };

	for (uint32_t i = 0; i < pieces->count; i++) {
		const uint64_t length = pieces->at[i].end - pieces->at[i].start;
		const uint64_t skipped = MIN(offset, length);

		sources[i] = (struct iovec){ (void *)(pieces->at[i].start + skipped),
					     MIN(length - skipped, size) };
		offset -= skipped;
	}
	return process_vm_readv(self.tid, &target, 1, sources, pieces->count, 0) == (ssize_t)size;
}

static uint64_t mix(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * PRIME;
	return sum ^ sum >> 29;
}

static uint32_t add_words(uint32_t start, const uint64_t *words, size_t count)
{
	uint64_t lanes[LANES] = { start };
	size_t i = 0;

	for (; i + LANES <= count; i += LANES) {
		for (int lane = 0; lane < LANES; lane++)
			lanes[lane] = mix(lanes[lane], words[i + lane]);
	}
	for (; i < count; i++)
		lanes[0] = mix(lanes[0], words[i]);
	for (int lane = 1; lane < LANES; lane++)
		lanes[0] = mix(mix(lanes[0], lane), lanes[lane]);
	return lanes[0] >> 32;
}

bool checksum_compute(struct checksum *sum, const struct pieces *pieces)
{
	static uint64_t words[CHUNK / sizeof(uint64_t)];
	const uint64_t length = pieces_length(pieces);
	bool is_read = true;

	*sum = (struct checksum){ 0 };
	for (uint64_t offset = 0; is_read && offset < length; offset += CHUNK) {
		const uint64_t end = MIN(offset + CHUNK, length);

		words[(end - offset - 1) / sizeof(*words)] = 0;
		is_read = read_pieces(pieces, offset, words, end - offset);
		for (unsigned int part = 0; part < CHECKSUM_PARTS; part++) {
			const uint64_t from = MAX(part_start(part), offset);
			const uint64_t to = MIN(part_start(part + 1), end);

			if (from < to)
				sum->parts[part] = add_words(
					sum->parts[part], words + (from - offset) / sizeof(*words),
					howmany(to - from, sizeof(*words)));
		}
	}
	/* A core file must not get a copy of what the program has since erased. */
	explicit_bzero(words, MIN(length, CHUNK));
	return is_read;
}

struct range checksum_difference(const struct checksum *one, const struct checksum *other,
				 uint64_t from, uint64_t length)
{
	struct range difference = { 0 };

	for (unsigned int part = 0; part < CHECKSUM_PARTS; part++) {
		if (part_start(part) < from || one->parts[part] == other->parts[part])
			continue;
		if (!difference.end)
			difference.start = part_start(part);
		difference.end = MIN(part_start(part + 1), length);
	}
	return difference;
}
