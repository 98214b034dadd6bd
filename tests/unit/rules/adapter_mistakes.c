// SPDX-License-Identifier: MIT
/* Where a ConnectX, an EFA or an iWARP adapter decides what is a mistake. */
#include <signal.h>

#include "stories.h"

#define MELLANOX 0x2c9
#define AMAZON 0x1d0f

static void open_adapters(const char *name, uint32_t vendor_id)
{
	scene.shape.vendor_id = vendor_id;
	open_device(client, name, 11);
	if (server != client)
		open_device(server, name, 11 + scene.shape.two_hosts);
}

static bool lacks_cm(const struct shape *shape)
{
	return !shape->cm;
}

static bool lacks_cm_on_infiniband(const struct shape *shape)
{
	return !shape->cm && shape->infiniband;
}

static bool lacks_cm_and_is_apart(const struct shape *shape)
{
	return !shape->cm && has_two_processes(shape);
}

static void connect_dc(void)
{
	open_adapters("mlx5_0", MELLANOX);
	here = make_end(client, VENDOR_QPT_DCI);
	there = make_end(server, VENDOR_QPT_DCT);
	aim(here, there);
	set_up_pair();
}

static void connect_srd(void)
{
	open_adapters("rdmap0s6", AMAZON);
	make_pair(VENDOR_QPT_SRD);
	set_up_pair();
}

static void connect_direct(void)
{
	open_adapters("mlx5_0", MELLANOX);
	connect_pair(IBV_QPT_RC);
	scene.shape.direct = true;
	FACT(client, direct_queue, .qp = here->qp, .visibility = VISIBILITY_FOLLOWED);
}

static void other_dc_key(bool wrong)
{
	connect_dc();

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.dc_key += wrong;
	carry_out(write, status_if(wrong, IBV_WC_REM_ACCESS_ERR));
}

static void dc_target_is_killed(bool wrong)
{
	connect_dc();
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), status_if(wrong, IBV_WC_RETRY_EXC_ERR));
	end_program(server, ENDING_SIGNAL, SIGKILL);
}

static void srd_peer_lacks_handle(bool wrong)
{
	connect_srd();

	struct work read = work_of(here, IBV_WR_RDMA_READ, 64);

	/* This is how an older libefa reports it. */
	read.vendor_err = wrong ? 14 : 0;
	carry_out(read, status_if(wrong, IBV_WC_GENERAL_ERR));
}

/* In the near miss the peer has finished, which libfabric expects. */
static void srd_peer_is_killed(bool wrong)
{
	connect_srd();
	end_program(server, wrong ? ENDING_SIGNAL : ENDING_EXIT, wrong ? SIGKILL : 0);
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_REM_INV_RD_REQ_ERR);
	posted(here, IBV_WR_SEND, 64);
}

static void srd_error_after_routine_one(bool wrong)
{
	connect_srd();
	here->peer->number += 1000;
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_REM_INV_RD_REQ_ERR);
	carry_out(work_of(here, IBV_WR_SEND, 64), status_if(wrong, IBV_WC_RESP_TIMEOUT_ERR));
}

static void srd_receiver_polls_first(bool wrong)
{
	connect_srd();

	struct work receive = posted(there, RECEIVE_OPCODE, 100);
	struct work send = posted(here, IBV_WR_SEND, 100 + wrong);

	complete(there, &receive, status_if(wrong, IBV_WC_LOC_LEN_ERR));
	complete(here, &send, status_if(wrong, IBV_WC_REM_INV_REQ_ERR));
}

/* In the near miss the write had succeeded, and its ring is read only after both keys have gone. */
static void direct_write_has_stale_lkey(bool wrong)
{
	connect_direct();
	deregister(client, here->memory);
	deregister(server, there->memory);

	struct work write = posted(here, IBV_WR_RDMA_WRITE, 64);

	if (wrong)
		complete(here, &write, IBV_WC_LOC_PROT_ERR);
	idle(3000);
}

/* A DEVX error is not a probe if the command is out of order. */
static void devx_skips_a_state(bool wrong)
{
	make_pair(IBV_QPT_RC);
	if (!wrong)
		move(here, IBV_QPS_INIT);
	ENTERS(client, devx_modify_qp, WITH(IBV_QP_STATE), .qp = here->qp, .qp_state = IBV_QPS_RTR);
	FACT(client, firmware_error, .command = 0x503, .status = 0x10, .syndrome = 0xabc);
	RETURNS(client, devx_modify_qp, EREMOTEIO, WITH(IBV_QP_STATE), .qp = here->qp,
		.attr_mask = IBV_QP_STATE, .qp_state = IBV_QPS_RTR);
}

static void firmware_refuses(bool wrong)
{
	ENTERS(client, devx_create_cq, .context = client->context);
	FACT(client, firmware_error, .command = 0x400, .status = 3, .syndrome = 0x123456);
	RETURNS(client, devx_create_cq, EREMOTEIO, .context = client->context);
	if (!wrong)
		connect_pair(IBV_QPT_RC);
	end_program(client, ENDING_EXIT, 1);
}

static void waits_without_polling(bool wrong)
{
	open_adapters("dev1", wrong ? 0 : MELLANOX);
	connect_to_stranger();
	posted(here, IBV_WR_RDMA_WRITE, 64);
	arm(here, false);
	ENTERS(client, ibv_get_cq_event, .channel = here->channel);
	idle(1500);
	RETURNS(client, ibv_get_cq_event, 0, .channel = here->channel, .cq = here->cq);
	move(here, IBV_QPS_ERR);
}

static void create_numbered(struct end *end, uint32_t number)
{
	end->qp = next_serial(end->program, KIND_QP);
	end->number = number;
	CALLS(end->program, ibv_create_qp, WITH(HAS_ATTRIBUTES), .pd = end->program->pd,
	      .qp_type = IBV_QPT_RC, .send_cq = end->cq, .recv_cq = end->cq, .qp = end->qp,
	      .qp_num = number, .granted_send_wr = DEPTH);
}

/* A second rail has the peer's LID and QP number too. Only the real peer can be at fault. */
static void two_subnets(bool wrong)
{
	struct program *other = scene_allocate(sizeof(*other));

	make_pair(IBV_QPT_RC);
	start_program(other, server->host, 77);
	open_device(other, "dev1", server->lid);

	struct end *double_of_peer = make_end(other, IBV_QPT_RC);

	create_numbered(double_of_peer, there->number);
	aim(double_of_peer, double_of_peer);
	double_of_peer->attributes->dest_qp_num = 999;
	set_up(double_of_peer);
	there->attributes->dest_qp_num += 1000 * wrong;
	set_up_pair();

	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.flags = 0;
	post(here, &write);
	idle(3000);
}

/* With an LMC of 2 a port has four LIDs. In the near miss the address is the next port's. */
static void peer_is_reached_by_another_lid(bool wrong)
{
	scene.shape.lmc = 2;
	open_device(server, "dev1", 32);
	make_pair(IBV_QPT_RC);
	here->attributes->ah_dlid = wrong ? 35 : 36;
	here->attributes->sq_psn++;
	set_up_pair();
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), IBV_WC_SUCCESS);
}

static void tell_addresses(struct end *end, enum rdma_cm_event_type type, uint16_t port,
			   uint16_t peer_port)
{
	CALLS(end->program, rdma_get_cm_event, WITH(HAS_ADDR), .cm_channel = 1, .event_type = type,
	      .cm_id = end->cm_id, .src_addr = { AF_INET, port },
	      .dst_addr = { AF_INET, peer_port });
}

/* The write completes as it is sent, and the peer's refusal only flushes the receive. */
static void iwarp_write_is_lost(bool wrong)
{
	scene.shape.iwarp = scene.shape.cm = true;
	open_adapters("siw0", 0);
	make_pair(IBV_QPT_RC);
	there->attributes->qp_access_flags = 0;
	move(there, IBV_QPS_INIT);
	ENTERS(client, rdma_connect, .cm_id = here->cm_id);
	tell_addresses(there, RDMA_CM_EVENT_CONNECT_REQUEST, 7471, 40000);
	CALLS(in_thread(server, 1), rdma_accept, .cm_id = there->cm_id);
	RETURNS(client, rdma_connect, 0, .cm_id = here->cm_id);
	tell_addresses(here, RDMA_CM_EVENT_ESTABLISHED, 40000, 7471);

	struct work receive = posted(here, RECEIVE_OPCODE, 64);
	struct work write = work_of(here, IBV_WR_RDMA_WRITE, 64);

	write.rkey += 0x770000 * wrong;
	carry_out(write, IBV_WC_SUCCESS);
	complete(here, &receive, IBV_WC_WR_FLUSH_ERR);
}

const struct mistake adapter_mistakes[] = {
	MISTAKE(other_dc_key, PEER_QP_ACCESS, "the DC key 0xdd, but its target has 0xdc", lacks_cm),
	MISTAKE(dc_target_is_killed, PEER_GONE, "killed by SIGKILL", lacks_cm_and_is_apart),
	MISTAKE(srd_peer_lacks_handle, WC_ERROR, "have the peer call ibv_create_ah()", lacks_cm),
	MISTAKE(srd_peer_is_killed, PEER_GONE, "killed by SIGKILL", lacks_cm_and_is_apart),
	MISTAKE(srd_error_after_routine_one, WC_ERROR,
		"error[wc-error]: SEND failed with RESP_TIMEOUT", lacks_cm),
	MISTAKE(srd_receiver_polls_first, RECV_TOO_SMALL, "101 bytes met a receive of 100",
		lacks_cm),
	MISTAKE(direct_write_has_stale_lkey, LKEY_UNKNOWN,
		"read from a queue that the program drives"),
	MISTAKE(devx_skips_a_state, QP_BAD_TRANSITION,
		"INIT2RTR_QP gave status BAD_QP_STATE_ERR (0x10), syndrome 0xabc"),
	MISTAKE(firmware_refuses, CALL_FAILED,
		"the firmware refused CREATE_CQ: a parameter is not valid"),
	MISTAKE(waits_without_polling, CQ_MISSED_WAKEUP, "was not polled after it was armed"),
	MISTAKE(two_subnets, PEER_QPN_MISMATCH, "dev0 qp", lacks_cm_on_infiniband),
	MISTAKE(peer_is_reached_by_another_lid, PEER_PSN_MISMATCH, "at PSN 0x11",
		lacks_cm_on_infiniband),
	MISTAKE(iwarp_write_is_lost, RKEY_UNKNOWN, "which no region of the peer has", on_roce),
	{ 0 },
};
