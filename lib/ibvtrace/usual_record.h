/* SPDX-License-Identifier: MIT */
/* record_convert() for the three shapes that most records have. */
#pragma once

#include <string.h>

#include "clock.h"
#include "record.h"

/* record_expand() for one shape of record: with the sizes known, it is a few moves. */
static inline bool expand_shape(union record_buffer *full, const struct record *stored,
				size_t available, enum event_id id, size_t size, size_t fixed,
				size_t tail)
{
	if (available < fixed + tail || stored->event != id || stored->size != fixed + tail ||
	    stored->tail != tail || stored->phase != PHASE_ONCE || stored->replay)
		return false;
	memcpy(full, stored, fixed);
	memset(full->bytes + fixed, 0, size - fixed);
	memcpy(full->bytes + size, (const char *)stored + fixed, tail);
	full->record.size = size + tail;
	return true;
}

/* Returns false for any other record. */
static inline bool record_convert_usual(union record_buffer *full, const struct record *stored,
					size_t available, const struct clock_map *to_epoch)
{
	completion_event *completion = (completion_event *)full;

	if (expand_shape(full, stored, available, EVENT_completion, sizeof(*completion),
			 sizeof(*completion), 0))
		completion->latency_ns = clock_span(to_epoch, completion->latency_ns);
	else if (!expand_shape(full, stored, available, EVENT_ibv_post_send,
			       sizeof(ibv_post_send_event), COMMON_SEND, sizeof(struct sge)) &&
		 !expand_shape(full, stored, available, EVENT_ibv_post_recv, sizeof(receive_event),
			       sizeof(receive_event), sizeof(struct sge)))
		return false;
	full->record.time = clock_time(to_epoch, stored->time);
	return true;
}
