// SPDX-License-Identifier: MIT
/* Hangs. Each must be reported while the program is still stuck. */
#include <check.h>

#include "stories.h"

static void expect_report_by_now(bool wrong)
{
	ck_assert_msg(scene.alarms == wrong, "%s: %s", scene.shape.name, buf_text(&scene.shown));
}

static void wait_for_event(struct end *end, unsigned int milliseconds)
{
	ENTERS(end->program, ibv_get_cq_event, .channel = end->channel);
	idle(milliseconds);
}

static void forgets_to_rearm(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	arm(there, true);
	CALLS(server, ibv_get_cq_event, .channel = there->channel, .cq = there->cq);
	exchange(here, 64);
	posted(there, RECEIVE_OPCODE, 64);
	if (wrong)
		carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
	else
		arm(there, true);
	wait_for_event(there, 2000);
	expect_report_by_now(wrong);
}

static void arms_late_and_polls_descriptor(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	arm(here, false);
	if (!wrong)
		succeed(here, &write);
	for (int i = 0; i < 20; i++) {
		FACT(client, channel_wait, .channel = here->channel);
		idle(100);
	}
	expect_report_by_now(wrong);
}

static void forgets_to_acknowledge(bool wrong)
{
	make_pair(IBV_QPT_RC);
	ENTERS(client, ibv_destroy_cq, .cq = here->cq, .unacked_cq_events = 3);
	idle(200);
	CALLS(in_thread(client, 1), ibv_ack_cq_events, .cq = here->cq, .nevents = 3 - wrong);
	idle(1000);
	expect_report_by_now(wrong);
	RETURNS(client, ibv_destroy_cq, 0, .cq = here->cq);
}

static void receiver_never_posts(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work send = posted(here, IBV_WR_SEND, 64);

	spin(here, 500);
	if (!wrong) {
		posted(there, RECEIVE_OPCODE, 64);
		succeed(here, &send);
	}
	spin(here, 5000);
	expect_report_by_now(wrong);
}

/* The near miss has not looked for its completion. */
static void stranger_never_answers(bool wrong)
{
	connect_to_stranger();
	posted(here, IBV_WR_SEND, 64);
	if (wrong)
		spin(here, 5000);
	else
		idle(5000);
	expect_report_by_now(wrong);
}

static void call_never_returns(bool wrong)
{
	if (wrong)
		ENTERS(client, ibv_dealloc_pd, .pd = client->pd);
	else
		ENTERS(client, ibv_get_async_event, .context = client->context);
	idle(11000);
	expect_report_by_now(wrong);
}

static void shrink_cq(struct end *end, int size)
{
	CALLS(end->program, ibv_resize_cq, .cq = end->cq, .cqe = size, .granted_cqe = size);
}

static void sends_overrun_cq(bool wrong)
{
	struct work writes[8];

	connect_pair(IBV_QPT_RC);
	shrink_cq(here, 8 - wrong);
	for (int i = 0; i < 8; i++)
		writes[i] = posted(here, IBV_WR_RDMA_WRITE, 64);
	here->empty_polls++;
	for (int i = 0; i < 8 - wrong; i++)
		succeed(here, &writes[i]);
	spin(here, 3000);
	expect_report_by_now(wrong);
}

static void receives_overrun_cq(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	shrink_cq(there, 7);
	for (int i = 0; i < 7 + wrong; i++) {
		posted(there, RECEIVE_OPCODE, 64);
		carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
	}
	idle(1000);
	expect_report_by_now(wrong);
}

/* Steady traffic on a small CQ never finds it empty, which is not to say that it was full. */
static void stall_beside_busy_cq(bool wrong)
{
	connect_to_stranger();
	shrink_cq(here, 7);

	struct work send = posted(here, IBV_WR_SEND, 64);

	for (int i = 0; i < 20; i++)
		carry_out(work_of(here, RECEIVE_OPCODE, 64), IBV_WC_SUCCESS);
	if (!wrong)
		succeed(here, &send);
	spin(here, 5000);
	expect_report_by_now(wrong);
}

const struct mistake wait_mistakes[] = {
	MISTAKE(forgets_to_rearm, CQ_MISSED_WAKEUP, "was not armed again"),
	MISTAKE(arms_late_and_polls_descriptor, CQ_MISSED_WAKEUP, "not polled after it was armed"),
	MISTAKE(forgets_to_acknowledge, EVENT_UNACKED, "blocked on 1 CQ event of cq1"),
	MISTAKE(receiver_never_posts, RECV_MISSING, "for the peer to post a receive"),
	MISTAKE(stranger_never_answers, STALLED, "with rnr_retry 7"),
	MISTAKE(call_never_returns, STALLED, "ibv_dealloc_pd has not returned"),
	MISTAKE(stall_beside_busy_cq, STALLED, "has not completed"),
	MISTAKE(sends_overrun_cq, CQ_OVERRUN, "it was found full"),
	MISTAKE(receives_overrun_cq, CQ_OVERRUN, "8 messages were delivered"),
	{ 0 },
};
