// SPDX-License-Identifier: MIT
/* Seeded properties of the real ring writer, ring reader and merge, run in one process. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "ibvtrace/preload/process/environment.h"
#include "ibvtrace/preload/ring.h"
#include "sources/listener.h"
#include "sources/ring_feed.h"
#include "unit.h"

#define WAVES 3
#define THREADS 4
#define WRITERS (WAVES * THREADS)
#define RECORDS 3000
#define LONGEST_TAIL (RECORD_MAX - 128)

/* A module record stands for any: `start` is its writer, `end` its number, `bias` its turn. */
struct checker {
	struct sink sink;
	uint64_t next[WRITERS];
	uint64_t turn;
	uint64_t kept;
	uint64_t lost;
	bool lossless;
};

static uint64_t seed;
static uint64_t turn;
static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static bool written;

/* The preload reads its settings as it is loaded, which is before a test can set them. */
const char *setting(const char *name)
{
	return getenv(name);
}

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

static size_t make_tail(uint8_t *tail, uint64_t writer, uint64_t number)
{
	uint64_t state = mix(mix(seed << 8 | writer) + number);
	size_t size = mix(state) % (state % 4 ? 100 : LONGEST_TAIL);

	for (size_t i = 0; i < size; i += sizeof(state)) {
		state = mix(state + 1);
		memcpy(tail + i, &state, sizeof(state));
	}
	return size;
}

/* A quarter of the records are written in turn, so their order across threads is known. */
static void *write_records(void *argument)
{
	uint64_t writer = (uintptr_t)argument;
	uint8_t tail[RECORD_MAX];

	for (uint64_t number = 0; number < RECORDS; number++) {
		module_event event = { .head.event = EVENT_module, .start = writer, .end = number };
		size_t size = make_tail(tail, writer, number);

		if (number % 4 == 0) {
			pthread_mutex_lock(&turn_lock);
			event.bias = ++turn;
		}
		thread_enter();
		ring_publish(&event.head, sizeof(event), tail, size);
		thread_leave();
		if (number % 4 == 0)
			pthread_mutex_unlock(&turn_lock);
	}
	return NULL;
}

/* Later waves get the rings of earlier ones. */
static void *write_waves(void *unused)
{
	for (uintptr_t wave = 0; wave < WAVES; wave++) {
		pthread_t threads[THREADS];

		for (uintptr_t i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, write_records,
				       (void *)(wave * THREADS + i));
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	store_release(written, true);
	return NULL;
}

/* Check's assertions each make a system call, so only a failure reaches one. */
#define require(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

static void take(struct sink *sink, const char *host, const struct record *record)
{
	struct checker *checker = (struct checker *)sink;
	const module_event *event = (const void *)record;
	uint8_t tail[RECORD_MAX];

	if (record->event == EVENT_lost) {
		require(((const lost_event *)record)->reason == LOSS_OVERWRITTEN);
		checker->lost += ((const lost_event *)record)->count;
		return;
	}
	checker->kept++;
	if (record->event != EVENT_module)
		return;
	require(event->start < WRITERS && event->end >= checker->next[event->start]);
	require(record->tail == make_tail(tail, event->start, event->end));
	require(!memcmp(record_tail(record), tail, record->tail));
	checker->next[event->start] = event->end + 1;
	if (checker->lossless && event->bias)
		require(event->bias == ++checker->turn);
}

/* As a recorder does. Returns whether the writers had finished before. */
static bool read_once(struct merge *merge, const struct segment_view *view, uint32_t *newest)
{
	static const struct clock_map identity = { .ns_per_tick = 1 };
	bool last = load_acquire(written);
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct block_walk walk = segment_walk(view, BLOCK_RING);
	uint32_t known = *newest;

	store_relaxed(view->header->heartbeat, view->header->heartbeat + 1);
	for (struct ring *ring; walk.next > known && (ring = segment_next(&walk, sizeof(*ring)));) {
		if (!load_acquire(ring->block.generation))
			continue;
		merge_add(merge, &ring_feed_new(&walk, "host", 1, &identity, true)->feed);
		*newest = walk.offset > *newest ? walk.offset : *newest;
	}

	uint64_t until = merge_refresh(merge, now);

	if (!merge_drain(merge, last ? UINT64_MAX : until < now ? until : now))
		sched_yield();
	return last;
}

static struct checker run(bool lossless)
{
	struct checker checker = { { take }, .lossless = lossless };
	struct merge merge = { &checker.sink };
	struct listener listener;
	struct segment_view view;
	uint32_t newest = 0;
	pthread_t waves;

	listener_open(&listener);
	if (lossless)
		listener_advertise(&listener);
	thread_enter();
	thread_leave();
	tracer.source = TICKS_MONOTONIC;
	/* At the writers' own addresses, so that ThreadSanitizer sees both sides. */
	ck_assert_int_eq(segment_wrap(&view, tracer.segment, SEGMENT_MAX), 0);
	pthread_create(&waves, NULL, write_waves, NULL);
	while (!read_once(&merge, &view, &newest))
		continue;
	pthread_join(waves, NULL);
	listener_close(&listener);

	ck_assert_uint_le(merge.count, 1 + THREADS);
	for (size_t i = 0; i < merge.count; i++)
		free(merge.feeds[i]);
	merge_free(&merge);
	/* With the process's record, and that of each thread's end. */
	ck_assert_uint_eq(checker.kept + checker.lost, 1 + WRITERS * (RECORDS + 1));
	return checker;
}

START_TEST(a_recorder_gets_every_record_whole_and_in_order)
{
	seed = _i;

	struct checker checker = run(true);

	ck_assert_uint_eq(checker.lost, 0);
	ck_assert_uint_eq(checker.turn, WRITERS * RECORDS / 4);
}
END_TEST

#ifndef UNDER_TSAN
/* Here the reader races by design: it copies first, and then asks whether it was overtaken. */
START_TEST(overwritten_records_are_counted_and_the_rest_are_whole)
{
	seed = _i;
	ck_assert_uint_gt(run(false).kept, 0);
}
END_TEST
#endif

void add_tests(TCase *tests)
{
	tcase_set_timeout(tests, 120);
#ifdef UNDER_TSAN
	tcase_add_loop_test(tests, a_recorder_gets_every_record_whole_and_in_order, 0, 2);
#else
	tcase_add_loop_test(tests, a_recorder_gets_every_record_whole_and_in_order, 0, 8);
	tcase_add_loop_test(tests, overwritten_records_are_counted_and_the_rest_are_whole, 0, 8);
#endif
}
