// SPDX-License-Identifier: MIT
/* A series of frames, each after four bytes: link type, length on the wire beyond it, and size. */
#include <sys/param.h>

#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint32_t link_types[] = { LINK_ETHERNET, LINK_INFINIBAND, LINK_RAW, LINK_ERF,
					       LINK_COOKED,   LINK_COOKED2,    LINK_NULL };
	struct cursor in = cursor_over(data, size, size);
	struct exercise exercise;

	exercise_start(&exercise, NULL);
	for (uint64_t number = 1; in.captured >= 4; number++) {
		struct frame frame = { .number = number, .time = number * 15000 };
		uint8_t kind = cursor_u8(&in);
		uint8_t uncaptured = cursor_u8(&in);
		uint16_t wanted = cursor_be16(&in);

		frame.link_type = link_types[(kind & 15) % (sizeof(link_types) / sizeof(uint32_t))];
		frame.interface = kind >> 7;
		frame.captured = MIN(wanted, in.captured);
		frame.length = frame.captured + uncaptured;
		frame.data = cursor_take(&in, frame.captured);
		exercise_add(&exercise, frame);
	}
	exercise_finish(&exercise);
	return 0;
}
