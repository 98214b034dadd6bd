// SPDX-License-Identifier: MIT
/* Random programs, on a simulated adapter that carries each request out as it is posted. */
#include <stdlib.h>

#include "base/memory.h"
#include "stories.h"

#define PAIRS 3
#define STEPS 400

struct requests {
	struct work works[DEPTH];
	unsigned int count;
};

struct side {
	struct end *end;
	struct side *peer;
	struct requests receives;    /* posted, and not yet used */
	struct requests finished[2]; /* not yet polled: receives, then sends */
};

static unsigned int state;

static unsigned int below(unsigned int limit)
{
	return rand_r(&state) % limit;
}

static struct work take_first(struct requests *requests)
{
	struct work first = requests->works[0];

	memmove(requests->works, requests->works + 1, --requests->count * sizeof(first));
	return first;
}

static void add(struct requests *requests, struct work work)
{
	requests->works[requests->count++] = work;
}

static unsigned int room(const struct side *side, bool is_send)
{
	return DEPTH - (side->end->posted[is_send] - side->end->freed[is_send]);
}

static void post_receive(struct side *side)
{
	struct work receive = work_of(side->end, RECEIVE_OPCODE, 1064 + below(1000));

	if (!room(side, false))
		return;
	receive.wr_id = below(4);
	post(side->end, &receive);
	add(&side->receives, receive);
}

static struct work random_send(const struct end *end)
{
	static const int opcodes[] = { IBV_WR_SEND,	  IBV_WR_SEND_WITH_IMM,
				       IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
				       IBV_WR_RDMA_READ,  IBV_WR_ATOMIC_FETCH_AND_ADD };
	static const unsigned int usable[] = {
		[IBV_QPT_UD] = 2, [IBV_QPT_UC] = 4, [IBV_QPT_RC] = 6
	};
	int opcode = opcodes[below(usable[end->type])];
	bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct work send = work_of(end, opcode, atomic ? 8 : below(512));

	send.sges[0].addr += below(REGION_SIZE - 512);
	send.sges[1] = send.sges[0];
	send.num_sge = atomic ? 1 : below(3);
	send.remote_addr += 8ULL * below((REGION_SIZE - 1024) / 8);
	send.wr_id = below(4);
	send.flags = below(3) ? 0 : IBV_SEND_SIGNALED;
	return send;
}

static void post_send(struct side *side)
{
	struct work send = random_send(side->end);
	bool takes = wr_is(send.opcode, WR_TAKES_RECEIVE);

	if (room(side, true) < 2 + !send.flags || (takes && !side->peer->receives.count))
		return;
	post(side->end, &send);
	if (takes)
		add(&side->peer->finished[false], take_first(&side->peer->receives));
	if (send.flags)
		add(&side->finished[true], send);
}

static void poll_one(struct side *side, bool is_send)
{
	if (side->finished[is_send].count) {
		struct work work = take_first(&side->finished[is_send]);

		succeed(side->end, &work);
	}
}

static void poll_all(struct side *side)
{
	while (side->finished[false].count || side->finished[true].count)
		poll_one(side, below(2));
}

/* Old receives keep their region, but old sends are done with theirs. */
static void change_region(struct side *side)
{
	struct end *end = side->end;

	if (!side->receives.count)
		deregister(end->program, end->memory);
	end->memory = register_memory(end->program, ALL_ACCESS);
}

static void reconnect(struct side *side)
{
	struct side *both[] = { side, side->peer };

	for (size_t i = 0; i < 2; i++) {
		poll_all(both[i]);
		move(both[i]->end, IBV_QPS_RESET);
		if (!both[i]->end->srq)
			both[i]->receives.count = 0;
		both[i]->end->attributes->sq_psn = both[!i]->end->attributes->rq_psn = below(999);
	}
	set_up(both[0]->end);
	set_up(both[1]->end);
}

static void take_step(struct side *side)
{
	unsigned int choice = below(100);

	if (choice < 20) {
		post_receive(side);
	} else if (choice < 60) {
		post_send(side);
	} else if (choice < 88) {
		poll_one(side, below(2));
	} else if (choice < 93) {
		poll_all(side);
		spin(side->end, below(3000));
	} else if (choice < 96) {
		idle(below(3000));
	} else if (choice < 99) {
		change_region(side);
	} else {
		reconnect(side);
	}
}

static enum rule commit_mistake(struct side *side)
{
	struct end *end = side->end;
	struct work send = work_of(end, IBV_WR_RDMA_READ, 8);
	enum ibv_wc_status status = IBV_WC_REM_ACCESS_ERR;
	enum rule rule;

	poll_all(side);
	switch (below(6)) {
	case 0:
		send.sges[0].lkey ^= 0x80;
		status = IBV_WC_LOC_PROT_ERR;
		rule = RULE_LKEY_UNKNOWN;
		break;
	case 1:
		send.sges[0].addr -= 1 + below(100);
		status = IBV_WC_WR_FLUSH_ERR;
		rule = RULE_LKEY_BOUNDS;
		break;
	case 2:
		send.rkey ^= 0x80;
		rule = RULE_RKEY_UNKNOWN;
		break;
	case 3:
		send.remote_addr += REGION_SIZE - below(8);
		rule = RULE_RKEY_BOUNDS;
		break;
	case 4:
		deregister(end->peer->program, end->peer->memory);
		rule = RULE_RKEY_UNKNOWN;
		break;
	default:
		CALLS(end->peer->program, ibv_destroy_qp, .qp = end->peer->qp);
		status = IBV_WC_RETRY_EXC_ERR;
		rule = RULE_PEER_GONE;
	}
	send.wr_id = below(4);
	post(end, &send);
	complete(end, &send, status);
	return rule;
}

enum rule play_random_program(unsigned int seed, bool faulty)
{
	static const int types[PAIRS] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct side sides[2 * PAIRS];

	state = seed;
	for (size_t i = 0; i < COUNT(sides); i += 2) {
		connect_pair(types[i ? below(PAIRS) : 0]);
		sides[i] = (struct side){ here, &sides[i + 1] };
		sides[i + 1] = (struct side){ there, &sides[i] };
	}
	for (int i = 0; i < STEPS; i++)
		take_step(&sides[below(COUNT(sides))]);
	return faulty ? commit_mistake(&sides[below(2)]) : RULE_COUNT;
}
