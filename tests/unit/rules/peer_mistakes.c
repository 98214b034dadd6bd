// SPDX-License-Identifier: MIT
/* Mistakes that take both ends to see. */
#include <byteswap.h>
#include <signal.h>

#include "stories.h"

static void write_unanswered_if(bool wrong)
{
	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	spin(here, wrong ? 500 : 0);
	complete(here, &write, status_if(wrong, IBV_WC_RETRY_EXC_ERR));
}

static void wrong_number_here(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->dest_qp_num += 1000 * wrong;
	set_up_pair();
	write_unanswered_if(wrong);
}

static void wrong_number_there(bool wrong)
{
	make_pair(IBV_QPT_RC);
	there->attributes->dest_qp_num += 1000 * wrong;
	set_up_pair();
	write_unanswered_if(wrong);
}

static void other_psn(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->sq_psn += wrong ? 1 : 1 << 24;
	set_up_pair();
	write_unanswered_if(wrong);
}

/* The peer takes it for a duplicate, so no failure leads to the cause. */
static void psn_behind(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->sq_psn -= wrong;
	set_up_pair();
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), IBV_WC_SUCCESS);
}

static void other_mtu(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->path_mtu = IBV_MTU_512;
	there->attributes->path_mtu = wrong ? IBV_MTU_1024 : IBV_MTU_512;
	set_up_pair();
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 4096), status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
}

/* Two hosts' clocks can put the failed receive before the send that it met. */
static void other_mtu_seen_by_receiver(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->path_mtu = IBV_MTU_512;
	there->attributes->path_mtu = wrong ? IBV_MTU_1024 : IBV_MTU_512;
	set_up_pair();

	struct work receive = posted(there, RECEIVE_OPCODE, 4096);

	complete(there, &receive, status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
	carry_out(work_of(here, IBV_WR_SEND, 4096), status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
}

/* In the near miss it gets there within the retries. */
static void peer_in_init(bool wrong)
{
	make_pair(IBV_QPT_RC);
	move(there, IBV_QPS_INIT);
	set_up(here);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	spin(here, 400);
	if (!wrong)
		move(there, IBV_QPS_RTR);
	complete(here, &write, status_if(wrong, IBV_WC_RETRY_EXC_ERR));
}

static void peer_destroyed(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	CALLS(server, ibv_destroy_qp, .qp = wrong ? there->qp : make_end(server, IBV_QPT_RC)->qp);
	write_unanswered_if(wrong);
}

static void peer_killed(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	end_program(server, ENDING_SIGNAL, SIGKILL);
	spin(here, wrong ? 500 : 0);
	complete(here, &write, status_if(wrong, IBV_WC_RETRY_EXC_ERR));
}

static void aborts_over_a_killed_peer(bool wrong)
{
	peer_killed(wrong);
	if (!wrong)
		return;
	ENTERS(in_thread(client, 2), ibv_query_qp, .qp = here->qp);
	end_program(client, ENDING_SIGNAL, SIGABRT);
}

static void peer_reused(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	write_unanswered_if(false);
	move(there, IBV_QPS_RESET);
	there->attributes->dest_qp_num += 1000;
	set_up(there);
	if (wrong)
		write_unanswered_if(true);
}

static void peer_forbids_reads(bool wrong)
{
	make_pair(IBV_QPT_RC);
	there->attributes->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	set_up_pair();
	carry_out(work_of(here, wrong ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 64),
		  status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
}

static void swapped_rkey(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work read = work_of(here, IBV_WR_RDMA_READ, 64);

	read.rkey = wrong ? bswap_32(read.rkey) : read.rkey;
	carry_out(read, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

static void rkey_freed_on_the_way(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	deregister(server, there->memory);
	complete(here, &write, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

/* The server answers, and is gone before the recorder looks at it again. */
static void stale_rkey_of_a_leaving_peer(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	if (wrong)
		deregister(server, there->memory);
	end_program(server, ENDING_EXIT, 0);
	carry_out(write, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

static struct work write_at_end(bool wrong)
{
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.remote_addr += REGION_SIZE - 64 + wrong;
	return write;
}

static void responder_sees_overrun_first(bool wrong)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(there, RECEIVE_OPCODE, 64);
	struct work write = write_at_end(wrong);

	post(here, &write);
	if (wrong)
		complete(there, &receive, IBV_WC_WR_FLUSH_ERR);
	complete(here, &write, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

/* All have one wr_id and only the last is signaled, so the completion does not say which failed. */
static void overrun_among_equal_wr_ids(bool wrong)
{
	struct work write;

	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < 8; i++) {
		write = write_at_end(wrong && i == 3);
		write.wr_id = 0;
		write.flags = i == 7 ? IBV_SEND_SIGNALED : 0;
		post(here, &write);
	}
	complete(here, &write, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
	for (int i = 4; wrong && i < 8; i++)
		complete(here, &write, IBV_WC_WR_FLUSH_ERR);
}

static void overrun_on_uc(bool wrong)
{
	connect_pair(IBV_QPT_UC);
	carry_out(write_at_end(wrong), IBV_WC_SUCCESS);
}

static void region_lacks_atomics(bool wrong)
{
	connect_pair(IBV_QPT_RC);
	there->memory = register_memory(server, ALL_ACCESS & ~IBV_ACCESS_REMOTE_ATOMIC);
	carry_out(work_of(here, wrong ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_RDMA_READ, 8),
		  status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

static void retries_run_out(bool wrong)
{
	make_pair(IBV_QPT_RC);
	here->attributes->rnr_retry = 0;
	set_up_pair();
	if (!wrong)
		posted(there, RECEIVE_OPCODE, 64);

	struct work send = work_of(here, IBV_WR_SEND, 64);
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	send.flags = send.wr_id = write.wr_id = 0;
	post(here, &send);
	carry_out(write, status_if(wrong, IBV_WC_RNR_RETRY_EXC_ERR));
}

static void long_message(bool wrong, bool receiver_polls_first)
{
	connect_pair(IBV_QPT_RC);

	struct work receive = posted(there, RECEIVE_OPCODE, 100);

	posted(there, RECEIVE_OPCODE, 4096);

	struct work send = posted(here, IBV_WR_SEND, 100 + wrong);

	if (receiver_polls_first)
		complete(there, &receive, status_if(wrong, IBV_WC_LOC_LEN_ERR));
	complete(here, &send, status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
	idle(100);
	if (!receiver_polls_first)
		complete(there, &receive, status_if(wrong, IBV_WC_LOC_LEN_ERR));
}

static void long_message_seen_by_sender(bool wrong)
{
	long_message(wrong, false);
}

static void long_message_seen_by_receiver(bool wrong)
{
	long_message(wrong, true);
}

static void long_message_on_uc(bool wrong)
{
	connect_pair(IBV_QPT_UC);
	posted(there, RECEIVE_OPCODE, 100);
	carry_out(work_of(here, wrong ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM, 101),
		  IBV_WC_SUCCESS);
}

const struct mistake peer_mistakes[] = {
	MISTAKE(wrong_number_here, PEER_QPN_MISMATCH, "but the QP that was connected to it is"),
	MISTAKE(wrong_number_there, PEER_QPN_MISMATCH, "but that one is connected to"),
	MISTAKE(other_psn, PEER_PSN_MISMATCH, "at PSN 0x11, but its peer expects 0x10"),
	MISTAKE(psn_behind, PEER_PSN_MISMATCH, "sends can succeed, and nothing arrives"),
	MISTAKE(other_mtu, PEER_MTU_MISMATCH, "path_mtu 512 and its peer 1024"),
	MISTAKE(other_mtu_seen_by_receiver, PEER_MTU_MISMATCH, "path_mtu 512 and its peer 1024"),
	MISTAKE(peer_in_init, PEER_NOT_READY, "still in INIT"),
	MISTAKE(peer_destroyed, PEER_GONE, "the peer QP was destroyed"),
	MISTAKE(peer_killed, PEER_GONE, "SIGKILL", has_two_processes),
	MISTAKE(aborts_over_a_killed_peer, PEER_GONE, "another thread aborted", has_two_processes),
	MISTAKE(peer_reused, PEER_GONE, "the peer QP was moved to RESET"),
	MISTAKE(peer_forbids_reads, PEER_QP_ACCESS, "needs REMOTE_READ"),
	MISTAKE(swapped_rkey, RKEY_UNKNOWN, "is byte-swapped"),
	MISTAKE(rkey_freed_on_the_way, RKEY_UNKNOWN, "while it was on its way"),
	MISTAKE(stale_rkey_of_a_leaving_peer, RKEY_UNKNOWN, "deregistered", has_two_processes),
	MISTAKE(responder_sees_overrun_first, RKEY_BOUNDS, "result REM_ACCESS_ERR after"),
	MISTAKE(overrun_among_equal_wr_ids, RKEY_BOUNDS, "4 later requests were flushed"),
	MISTAKE(overrun_on_uc, RKEY_BOUNDS, "ends 1 byte past the peer's"),
	MISTAKE(region_lacks_atomics, RKEY_ACCESS, "needs REMOTE_ATOMIC"),
	MISTAKE(retries_run_out, RECV_MISSING, "SEND found no receive"),
	MISTAKE(long_message_seen_by_sender, RECV_TOO_SMALL, "101 bytes met a receive of 100"),
	MISTAKE(long_message_seen_by_receiver, RECV_TOO_SMALL, "101 bytes met a receive of 100"),
	MISTAKE(long_message_on_uc, RECV_TOO_SMALL, "101 bytes met a receive of 100"),
	{ 0 },
};
