/* SPDX-License-Identifier: MIT */
/*
 * The segment: memory that a traced process writes and others read, live or from a core file.
 *
 *	0                                                        used              the file's size
 *	+--------+--------+------+---------+-------+------+--------+- - - - - - - - - - - -+
 *	| header | ring   | kept | live    | slots | kept | ring   |  sparse, not mapped   |
 *	+--------+--------+------+---------+-------+------+--------+- - - - - - - - - - - -+
 *	  lists[]   ^        ^                        |      |
 *	    |       |        +--------- next ---------+      |
 *	    |       +------------------ next ----------------+
 *	    +--> the newest block of each type
 *
 * A block never moves or changes its type, and each type is on a list that only grows at its head,
 * so `next` always points to a lower offset. Only about `used` bytes are mapped, backed or dumped.
 *
 * Readers take no lock. Each ordering below keeps one from trusting bytes that are not yet, or no
 * longer, what they seem:
 *
 *   used, lists  Released after the block's size and link are written, and in that order, so that
 *                whoever finds a block finds it whole and within `used`.
 *   generation   Released as odd once the block is filled. It turns even before a fence and the
 *                reuse, so a reader that copies, fences and sees it unchanged has no mixture.
 *   ring.head    Released after a record's bytes. It has RING_WRITING from before the record is
 *                stamped, so that the recorder does not hand on later records ahead of it.
 *   ring.oldest  Stored, with a fence, before a page is overwritten. A reader copies, fences and
 *                then loads it, and so learns whether it was overtaken.
 *   ring.tail    Released after the recorder has copied, so that the writer reuses only that.
 *   slot.number  Released last, so that a slot with the right number is that request's.
 *   freed        Released after the slot is done, and read before `posted`, so that what is
 *                outstanding never comes out negative.
 *
 * This layout is a stored format, which format1.c asserts. Spare bytes are zero, and may be given a
 * meaning later.
 */
#pragma once

#include "clock.h"
#include "record.h"

#define SEGMENT_NAME "ibvtrace"
#define SEGMENT_MAGIC "ibvtrace segment"
#define SEGMENT_VERSION 1
#define SEGMENT_MAX (1U << 30)
#define SEGMENT_ALIGN 64

/*
 * Under `flight -o` the segment is a file, which its process keeps locked for as long as it lives.
 */
#define FLIGHT_SUFFIX ".ibvflight"
#define FLIGHT_FILE_MAX (64U << 20)

/* The program's environment. */
#define ENV_PREFIX "IBVTRACE_"
#define ENV_RECORDER ENV_PREFIX "RECORDER"   /* "SOCKET_PATH TOKEN" */
#define ENV_DROP ENV_PREFIX "DROP"	     /* set if records are dropped instead of waited for */
#define ENV_BUFFERS ENV_PREFIX "BUFFERS"     /* set under --buffers */
#define ENV_INJECT ENV_PREFIX "INJECT"	     /* see injection.h */
#define ENV_PRELOAD ENV_PREFIX "PRELOAD"     /* our part of LD_PRELOAD */
#define ENV_FLIGHT ENV_PREFIX "FLIGHT"	     /* a directory in memory, for the segment's file */
#define ENV_COLLECTED ENV_PREFIX "COLLECTED" /* set if another process empties that directory */
/* AddressSanitizer otherwise refuses to start behind another library. */
#define ASAN_OPTION "verify_asan_link_order=0"
#define TOKEN_LENGTH 32

/* Sent to the recorder with the segment's descriptor, or without one if none could be made. */
struct segment_offer {
	char token[TOKEN_LENGTH];
	int32_t error;
};

/* A record's `caller_up` from STACK_MARK on names a call_stack, and is no distance. */
#define STACK_MARK INT32_MIN
#define MOST_STACKS 4096

static inline bool names_stack(int32_t caller_up)
{
	return caller_up < STACK_MARK + MOST_STACKS;
}

#define load_acquire(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define load_relaxed(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define store_release(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define store_relaxed(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

enum block_type {
	BLOCK_RING,
	BLOCK_LIVE_STATE,
	BLOCK_KEPT,
	BLOCK_SLOTS,
	BLOCK_TYPES,
};

struct segment_header {
	char magic[16];
	uint32_t version;
	uint32_t used;
	uint32_t lists[BLOCK_TYPES];
	uint32_t pid;
	uint32_t tick_source;
	struct clock_map clock; /* taken at the start; the rate improves as time passes */
	int64_t epoch_offset;	/* CLOCK_REALTIME less CLOCK_MONOTONIC */
	char host[64];
	uint32_t exited; /* through exit(), with this code */
	int32_t exit_code;
	/*
	 * Objects destroyed up to this tick are no longer kept. UINT64_MAX if live ones are
	 * missing.
	 */
	uint64_t forgotten;
	uint64_t dropped_data; /* records of requests and completions that were never written */
	uint64_t dropped_other;

	/* Only the recorder writes these. */
	_Alignas(SEGMENT_ALIGN) uint32_t heartbeat;
	uint32_t detached;
	/* A robust futex: the kernel sets FUTEX_OWNER_DIED here if the recorder is killed. */
	uint32_t recorder_thread;
	/* In the copy that `flight -o` leaves: when the process ended, by CLOCK_REALTIME; or 0. */
	uint64_t ended_at;
};

struct block {
	uint32_t size;
	uint32_t next;
	/* Odd while the block is in use. A reader that sees it change has read a mixture. */
	uint32_t generation;
	uint32_t link; /* for the writer's own lists */
};

/*
 * BLOCK_RING: the records of one thread, and then of the next thread to need a ring.
 *
 * Positions count bytes and never wrap. The data is a power of two of pages; each starts with the
 * number of records before it, and ends at its last byte or at a record whose size is 0.
 */
#define RING_PAGE 8192
#define RING_WRITING 1
#define OPEN_CALLS 6
#define OPEN_CALL_SIZE 512

struct ring {
	struct block block;
	uint32_t pages;
	uint32_t tid;		 /* 0 between threads */
	uint64_t parked_records; /* the count of records, between threads */

	/*
	 * The end of what is written, plus RING_WRITING from the stamping of a record to its end.
	 */
	_Alignas(SEGMENT_ALIGN) uint64_t head;
	/* Stored before a page is reused. What was read from below it is not valid. */
	_Alignas(SEGMENT_ALIGN) uint64_t oldest;
	/* The recorder writes this, and needs nothing below it. */
	_Alignas(SEGMENT_ALIGN) uint64_t tail;

	/* The entry records of the calls in progress, which the ring may have overwritten. */
	_Alignas(SEGMENT_ALIGN) uint32_t open_count;
	_Alignas(SEGMENT_ALIGN) uint8_t open_calls[OPEN_CALLS][OPEN_CALL_SIZE];

	uint8_t data[];
};

/*
 * BLOCK_KEPT: a record that outlasts the rings. Kept are the process, its modules and devices; the
 * making, changing and destroying of each object that is alive or lately destroyed; the first
 * failed request of each queue, with its completion; and the latest failed calls.
 */
struct kept {
	struct block block;
	struct record record;
};

/* The making of an object, then its first changes and its latest. */
#define KEPT_PER_OBJECT 16

/* An outstanding work request. With several SGEs, `addr` and `lkey` are those of the first. */
struct slot {
	uint64_t wr_id;
	uint64_t time;
	uint64_t caller;
	uint64_t addr;
	uint64_t remote; /* remote_addr, or for a datagram the AH above the QP number */
	uint32_t length; /* UINT32_MAX if unknown */
	uint32_t lkey;
	uint32_t rkey; /* or remote_qkey */
	int32_t caller_up;
	uint32_t number; /* the low bits of its place in the queue, counted from 1 */
	uint8_t opcode;
	uint8_t send_flags;
	uint8_t num_sge;
	uint8_t state;
};

enum slot_state {
	SLOT_DONE,
	SLOT_SILENT, /* completes only if it fails */
	SLOT_SIGNALED,
};

/* BLOCK_SLOTS */
struct slots {
	struct block block;
	_Alignas(SEGMENT_ALIGN) struct slot slot[];
};

/* Loaded in one piece, since a poll can race with the destroying of a QP. */
struct slot_array {
	_Alignas(8) uint32_t offset; /* of a BLOCK_SLOTS, or 0 */
	uint32_t mask;
};

/*
 * A send or receive queue. Requests from `retired` + 1 to `posted` are outstanding unless their
 * slot is done; request N is in slot (N - 1 - base) & mask, if that slot's number agrees.
 */
struct work_queue {
	_Alignas(SEGMENT_ALIGN) uint64_t posted;
	uint64_t posted_bytes; /* sends only, without reads */
	uint64_t read_bytes;
	uint64_t base;
	struct slot_array slots;
	uint32_t depth;	  /* as the driver granted; 0 if unknown */
	uint32_t poster;  /* the only thread that has posted, or MANY_THREADS */
	uint32_t posting; /* threads that are inside a post, once there are many */
	uint8_t signal_all;
	uint8_t unordered; /* a completion says nothing about earlier requests */
	uint8_t untracked; /* what is outstanding is not known */
	uint8_t bypassed;  /* nor is what was posted */
	uint64_t signaled; /* the writer's: the low bits of the last two signaled sends' numbers */

	_Alignas(SEGMENT_ALIGN) uint64_t retired;
	uint64_t freed;		  /* requests whose place is free again, in any order */
	uint64_t completed;	  /* successful completions; those of an SRQ count on the QP */
	uint64_t completed_bytes; /* receives only */
	uint64_t errors;
	uint32_t poller;
	uint32_t direct_index; /* the preload has read a direct send queue up to this block */
};

#define MANY_THREADS UINT32_MAX

/* BLOCK_LIVE_STATE: the live state of a QP, SRQ, WQ, CQ or completion channel. */
struct live_state {
	struct block block;
	uint32_t kind;
	uint32_t serial;
	uint32_t number; /* QP number, or a channel's descriptor */
	uint32_t qp_type;
	uint32_t srq;	      /* the serial of a QP's SRQ */
	uint32_t armed;	      /* a CQ has not been polled empty since it was armed */
	uint64_t empty_polls; /* can miss some when threads poll one CQ at once */
	char device[64];
	struct work_queue send;
	struct work_queue recv;
};
