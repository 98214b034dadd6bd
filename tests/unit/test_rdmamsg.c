// SPDX-License-Identifier: MIT
/* librdmamsg's credits and backlog, each in seeded random runs beside a plain model. */
#include <stdlib.h>
#include <string.h>

#include "conn/backlog.h"
#include "link/slots.h"
#include "unit.h"

#define SEEDS 10
#define STEPS 5000

/* One end of a link. Its SENDs complete when the peer takes them. */
struct end {
	struct slots slots;
	size_t receives[SLOTS]; /* their sizes, or 0 where none is posted */
	uint32_t receives_posted;
	uint8_t tags[SLOTS]; /* of the SENDs on their way */
};

static void post_receives(struct end *end, unsigned int count)
{
	while (count--)
		end->receives[end->receives_posted++ % SLOTS] =
			end->slots.posts_small ? SMALL_SLOT : LARGE_SLOT;
}

static void send_one(struct end *end, struct end *peer)
{
	unsigned int slot = end->slots.posted % SLOTS;

	ck_assert_uint_eq(slots_room(&end->slots), peer->receives[slot]);
	peer->receives[slot] = 0;
	post_receives(end, end->slots.owed);
	end->tags[slot] = slots_send(&end->slots, 0);
}

/* Returns whether anything moved. */
static bool poll_end(struct end *end, struct end *peer)
{
	bool moved = slots_unretired(&peer->slots);

	if (moved)
		ck_assert_int_eq(
			slots_receive(&end->slots, peer->tags[peer->slots.retired++ % SLOTS], 0),
			0);
	for (; slots_must_send_empty(&end->slots); moved = true)
		send_one(end, peer);
	return moved;
}

static void change_size(struct end *end, bool small)
{
	end->slots.posts_small = small;
	end->slots.must_announce |= small;
}

START_TEST(a_send_meets_the_receive_that_its_credit_promised)
{
	struct end ends[2] = { { .slots.posts_small = true, .slots.large_credits = ALL_SLOTS } };

	post_receives(&ends[0], SLOTS);
	post_receives(&ends[1], SLOTS);
	srandom(_i);
	for (int step = 0; step < STEPS; step++) {
		long side = random() % 2;
		long choice = random() % 40;

		if (!choice)
			change_size(&ends[side], random() % 2);
		else if (choice < 20 && slots_can_send(&ends[side].slots))
			send_one(&ends[side], &ends[!side]);
		else
			poll_end(&ends[side], &ends[!side]);
	}

	/* Left alone, both fall silent with credit to send, and with no large receive posted. */
	change_size(&ends[0], true);
	change_size(&ends[1], true);
	for (int step = 0; poll_end(&ends[0], &ends[1]) + poll_end(&ends[1], &ends[0]); step++)
		ck_assert_int_lt(step, 100);
	for (int side = 0; side < 2; side++) {
		ck_assert(slots_can_send(&ends[side].slots));
		for (int slot = 0; slot < SLOTS; slot++)
			ck_assert_uint_ne(ends[side].receives[slot], LARGE_SLOT);
	}
}
END_TEST

/* A call that has queued bytes in place, and not returned yet. */
struct sender {
	char bytes[300];
	uint64_t end;
};

static char byte_at(uint64_t position)
{
	return (char)(position % 251);
}

static void start_or_finish(struct backlog *backlog, struct sender *sender)
{
	size_t count = 1 + random() % sizeof(sender->bytes);

	if (sender->end) {
		backlog_settle(backlog, sender->end);
		*sender = (struct sender){};
		return;
	}
	for (size_t i = 0; i < count; i++)
		sender->bytes[i] = byte_at(backlog_end(backlog) + i);
	ck_assert_int_eq(
		(random() % 2 ? backlog_refer : backlog_append)(backlog, sender->bytes, count), 0);
	sender->end = backlog_end(backlog);
}

static void consume_some(struct backlog *backlog)
{
	struct iovec parts[BACKLOG_PARTS];
	int part_count = backlog_peek(backlog, parts);
	uint64_t position = backlog->consumed;
	bool is_right = true;

	for (int i = 0; i < part_count; i++) {
		for (size_t at = 0; at < parts[i].iov_len; at++)
			is_right &= ((char *)parts[i].iov_base)[at] == byte_at(position++);
	}
	ck_assert(is_right && position == backlog_end(backlog));
	backlog_consume(backlog, random() % (backlog->size + 1));
}

START_TEST(a_backlog_keeps_its_order_wherever_the_bytes_are)
{
	struct backlog backlog = {};
	struct sender senders[2] = {};

	srandom(_i);
	for (int step = 0; step < STEPS; step++) {
		if (backlog.size && random() % 3 == 0)
			consume_some(&backlog);
		else
			start_or_finish(&backlog, &senders[random() % 2]);
	}
	backlog_clear(&backlog);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, a_send_meets_the_receive_that_its_credit_promised, 0, SEEDS);
	tcase_add_loop_test(tests, a_backlog_keeps_its_order_wherever_the_bytes_are, 0, SEEDS);
}
