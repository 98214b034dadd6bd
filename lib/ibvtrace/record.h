/* SPDX-License-Identifier: MIT */
/*
 * The records that every source yields and every output takes: one struct NAME_event and one
 * EVENT_NAME for each entry of schema/events.def.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "vocabulary.h"

/* The largest record, tail included. */
#define RECORD_MAX 2048
#define EVENT_LIMIT 1024

enum phase {
	PHASE_ONCE,
	PHASE_ENTER,
	PHASE_RETURN,
};

/* How a record came out of a core file or a running process. */
enum replay_flag {
	REPLAY_SNAPSHOT = 1 << 0,
	REPLAY_SHOWN_ONLY = 1 << 1,  /* what went with it is gone, so it must not be judged */
	REPLAY_OUT_OF_TURN = 1 << 2, /* its thread's next records may be gone */
	REPLAY_OUTSTANDING = 1 << 3, /* a request that its queue held to the end */
};

/*
 * In a segment, times and durations are in the ticks of its clock. Sources hand on nanoseconds
 * (times since the epoch), and records in full: the whole struct, then the tail.
 */
struct record {
	uint16_t size; /* a multiple of 8, tail included */
	uint16_t event;
	uint16_t tail; /* bytes, without padding */
	uint8_t phase : 4;
	uint8_t replay : 4; /* never stored */
	uint8_t depth;	    /* how many traced calls this one is inside */
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
	uint64_t caller; /* the return address of the outermost traced call */
	/*
	 * Unoptimised code calls the inline verbs through local copies, so the call site is one
	 * frame further up. If not 0, this is the distance from `caller` to that frame's return
	 * address.
	 */
	int32_t caller_up;
	uint32_t present; /* which optional fields are valid */
};

/* How every call's record starts. The members after `record` are 0 on entry. */
struct call_record {
	struct record record;
	int64_t result;
	uint64_t duration;
	int32_t error; /* the errno value that the program got; may be 0 even after a failure */
	uint32_t failed;
};

#define TYPE(name, type, suffix, ...) typedef type field_##name suffix;
#include "schema/types.def"

#define FIELD(role, type, name, bits, suffix)
#define CALL(id, name, ...) EVENT_##name = (id), LIKE_##name = (id),
#define EVENT(id, name, ...) EVENT_##name = (id), LIKE_##name = (id),
#define LIKE(id, name, other, ...) EVENT_##name = (id), LIKE_##name = EVENT_##other,
enum event_id {
#include "schema/events.def"
};

#define FIELD(role, type, name, bits, suffix)
#define LIKE(id, name, other, returns, classes) \
	CLASSES_##name = (classes), RESULT_##name = RETURNS_##returns,
#define CALL(id, name, returns, classes, ...) LIKE(id, name, name, returns, classes)
#define EVENT(...)
enum {
#include "schema/events.def"
};

#define FIELD(role, type, name, bits, suffix) field_##type name suffix;
#define CALL(id, name, returns, classes, ...) \
	typedef struct name##_event {         \
		struct call_record head;      \
		__VA_ARGS__                   \
	} name##_event;
#define EVENT(id, name, classes, ...) \
	typedef struct name##_event { \
		struct record head;   \
		__VA_ARGS__           \
	} name##_event;
#define LIKE(id, name, other, ...) typedef other##_event name##_event;
#include "schema/events.def"

/* The runs of fields in schema/groups.def, so that one function can fill or read each. */
#define FIELD(role, type, name, bits, suffix) field_##type name;
struct address_vector {
	ADDRESS_VECTOR(ARG_IF, , 0, 0)
};

struct qp_attributes {
	QP_ATTRIBUTES(ARG_IF)
};

struct device_limits {
	DEVICE_LIMITS(ARG)
};

struct port_attributes {
	PORT_ATTRIBUTES(ARG)
};

struct connection_parameters {
	CONNECTION_PARAMETERS(ARG_IF)
};

struct posting {
	POSTING
};

struct send_extras {
	SEND_EXTRAS
};

struct direct_ring {
	DIRECT_RING
};

struct mad_header {
	MAD_HEADER(ARG_IF)
};
#undef FIELD

/* Reads a run of fields that starts at the member `first`. */
#define GROUP_GET(type, event, first)                                                      \
	({                                                                                 \
		type group_;                                                               \
		memcpy(&group_, (const char *)(event) + offsetof(typeof(*(event)), first), \
		       sizeof(group_));                                                    \
		group_;                                                                    \
	})

/* Writes one. */
#define GROUP_SET(event, first, group)                                               \
	do {                                                                         \
		typeof(group) group_ = (group);                                      \
		memcpy((char *)(event) + offsetof(typeof(*(event)), first), &group_, \
		       sizeof(group_));                                              \
	} while (0)

/* The size of a send's record without the rare parts. */
#define COMMON_SEND offsetof(ibv_post_send_event, compare_add)
_Static_assert(COMMON_SEND + sizeof(struct send_extras) == sizeof(ibv_post_send_event),
	       "a send ends with its extras");

/* The three kinds of receive are laid out alike. */
typedef ibv_post_recv_event receive_event;

/* Room for any record. */
union record_buffer {
	struct record record;
	struct call_record call;
	uint8_t bytes[RECORD_MAX];
};

static inline size_t record_round(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static inline const void *record_tail(const struct record *record)
{
	return (const char *)record + record->size - record_round(record->tail);
}

static inline bool record_has(const struct record *record, uint32_t bits)
{
	return (record->present & bits) == bits;
}

/* Whether this is the return of a call that failed. */
static inline bool record_failed(const struct record *record)
{
	return record->phase == PHASE_RETURN && ((const struct call_record *)record)->failed;
}
