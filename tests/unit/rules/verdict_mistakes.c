// SPDX-License-Identifier: MIT
/* What is blamed when a process fails or dies, and what is said of a trace that has gaps. */
#include <signal.h>

#include "stories.h"

static void probe_device_memory(int error)
{
	FAILS(client, ibv_alloc_dm, error, .context = client->context, .length = 2048);
}

static void fail_to_create_cq(void)
{
	FAILS(client, ibv_create_cq, EINVAL, WITH(HAS_ATTRIBUTES), .context = client->context,
	      .cqe = 1 << 20);
}

static void gives_up_before_connecting(bool wrong)
{
	make_pair(IBV_QPT_RC);
	fail_to_create_cq();
	if (!wrong)
		set_up_pair();
	idle(5000);
	end_program(client, ENDING_EXIT, 3);
}

/* The first failure is not why it exits, since it went on until the second. */
static void gives_up_over_the_second(bool wrong)
{
	probe_device_memory(EINVAL);
	register_memory(client, 0);
	if (wrong)
		fail_to_create_cq();
	end_program(client, ENDING_EXIT, wrong);
}

/* In the near miss it is the thread that failed which goes on sending. */
static void gives_up_amid_traffic(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	exchange(here, 64);
	fail_to_create_cq();
	here->program = in_thread(client, wrong ? 1 : 0);
	posted(here, IBV_WR_RDMA_WRITE, 64);
	end_program(client, ENDING_EXIT, 1);
}

static void lacks_a_feature(bool wrong)
{
	probe_device_memory(EOPNOTSUPP);
	if (!wrong)
		register_memory(client, 0);
	end_program(client, ENDING_EXIT, 3);
}

/* The survivor aborts at once, and the kernel is not yet done with the process that was killed. */
static void death_is_seen_last(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_RETRY_EXC_ERR));
	end_program(client, ENDING_SIGNAL, SIGABRT);
	idle(100);
	end_program(server, ENDING_SIGNAL, SIGKILL);
}

static void only_the_flush_is_polled(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(here, RECEIVE_OPCODE, 64);

	CALLS(server, ibv_destroy_qp, .qp = there->qp);
	if (!wrong)
		return;
	posted(here, IBV_WR_RDMA_WRITE, 64);
	idle(500);
	complete(here, &receive, IBV_WC_WR_FLUSH_ERR);
	end_program(client, ENDING_EXIT, 1);
}

static void peer_outlives_the_failure(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_RETRY_EXC_ERR));
	idle(200);
	register_memory(server, 0);
	end_program(server, ENDING_EXIT, 1);
}

static void launcher_stops_the_peer(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_RETRY_EXC_ERR));
	end_program(client, ENDING_SIGNAL, SIGABRT);
	idle(300);
	end_program(server, ENDING_SIGNAL, SIGTERM);
}

static void exits_after_polling_the_failure(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_REM_ACCESS_ERR));
	end_program(client, ENDING_EXIT, wrong);
}

/* In these two, a rule that ignored the loss would find a fault. */
static void completions_were_lost(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	if (wrong)
		posted(here, IBV_WR_SEND, 64);
	FACT(client, lost, .count = 3, .reason = wrong ? LOSS_DATA_PATH : LOSS_HISTORY);
	spin(here, 5000);
}

/* A thread tells of its loss only with its next record. */
static void registration_was_lost(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	if (!wrong)
		return;
	here->memory.lkey = 9;
	posted(here, RECEIVE_OPCODE, 64);
	FACT(in_thread(client, 1), lost, .count = 2, .reason = LOSS_DROPPED);
	FACT(&(struct program){ client->host }, lost, .reason = LOSS_LTTNG);
}

static void rank_is_missing(bool wrong)
{
	const struct program run = { client->host };

	scene.rules.expects_all_ranks = true;
	FACT(&((struct program){ client->host, 7 }), process, .head.present = HAS_RANK, .ranks = 4);
	for (uint32_t rank = wrong ? 3 : 1; rank < 4; rank++)
		FACT(&run, trace_begin, .rank = rank, .ranks = 4);
}

static void child_is_not_followed(bool wrong)
{
	if (wrong)
		play(&(struct program){ client->host }, EVENT_untraced_child, PHASE_ONCE, 0,
		     &(untraced_child_event){ .child = 7, .reason = "is setuid" }, "su\033", 3);
}

const struct mistake verdict_mistakes[] = {
	MISTAKE(gives_up_before_connecting, OVER_DEVICE_LIMIT, "the process then exited with 3"),
	MISTAKE(gives_up_over_the_second, OVER_DEVICE_LIMIT, "the process then exited with 1"),
	MISTAKE(gives_up_amid_traffic, OVER_DEVICE_LIMIT, "the process then exited with 1"),
	MISTAKE(lacks_a_feature, CALL_FAILED, "error[call-failed]: ibv_alloc_dm"),
	MISTAKE(death_is_seen_last, PEER_GONE, "was killed by SIGKILL before RDMA_WRITE",
		has_two_processes),
	MISTAKE(only_the_flush_is_polled, PEER_GONE, "the peer QP was destroyed"),
	MISTAKE(peer_outlives_the_failure, WC_ERROR, "nothing that it did explains this"),
	MISTAKE(launcher_stops_the_peer, WC_ERROR, "RETRY_EXC_ERR", has_two_processes),
	MISTAKE(exits_after_polling_the_failure, WC_ERROR, "REM_ACCESS_ERR"),
	MISTAKE(completions_were_lost, INCOMPLETE, "3 records were lost"),
	MISTAKE(registration_was_lost, INCOMPLETE, "at least 2 records were lost"),
	MISTAKE(rank_is_missing, INCOMPLETE, "error[incomplete]: there is no trace of ranks 1-2"),
	MISTAKE(child_is_not_followed, INCOMPLETE, "pid 7 (su\\x1b) is setuid"),
	{ 0 },
};
