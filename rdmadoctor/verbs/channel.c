// SPDX-License-Identifier: MIT
#include "channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* Six tries of 268 ms each: long enough for a busy host, and far less than a job waits. */
#define ACK_TIMEOUT 16
#define RETRIES 5
#define HOP_LIMIT 255
#define SRD_QKEY 0x11111111
#define SPIN_TIME MILLISECOND

static const struct failure success;

static struct failure failed(const char *call, int error)
{
	return (struct failure){ call, error ?: EIO };
}

static bool is_srd(const struct endpoint *endpoint)
{
	return endpoint->use.port->fabric == FABRIC_EFA;
}

static struct failure query_address(struct endpoint *endpoint)
{
	struct ibv_port_attr attr = { 0 };
	int error = verbs.query_port(endpoint->context, endpoint->use.port->number, &attr);

	if (error)
		return failed("ibv_query_port", error);

	/* EFA's packets are larger than any enum ibv_mtu. */
	unsigned int mtu = is_srd(endpoint) ? attr.max_msg_sz : 128U << attr.active_mtu;
	unsigned int limit = endpoint->use.mtu_limit ?: UINT16_MAX;

	endpoint->address.mtu = mtu < limit ? mtu : limit;
	endpoint->address.lid = attr.lid;
	endpoint->address.gid = endpoint->use.gid->address;
	return success;
}

struct failure open_endpoint(struct endpoint *endpoint, struct ibv_context *context,
			     struct port_use use, size_t size)
{
	*endpoint = (struct endpoint){ .use = use, .context = context, .size = size };
	if (!context)
		return failed("ibv_open_device", errno);

	struct failure failure = query_address(endpoint);

	if (failure.error)
		return failure;
	endpoint->pd = verbs.alloc_pd(context);
	if (!endpoint->pd)
		return failed("ibv_alloc_pd", errno);

	void *memory =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return failed("mmap", errno);
	endpoint->outbox = memory;
	endpoint->inbox = endpoint->outbox + size;
	for (size_t i = 0; i < size; i++)
		endpoint->outbox[i] = 1 + i % 251;
	endpoint->mr = verbs.reg_mr(endpoint->pd, memory, 2 * size,
				    IBV_ACCESS_LOCAL_WRITE |
					    (is_srd(endpoint) ? 0 : IBV_ACCESS_REMOTE_WRITE));
	if (!endpoint->mr)
		return failed("ibv_reg_mr", errno);
	endpoint->address.inbox = (uintptr_t)endpoint->inbox;
	endpoint->address.rkey = endpoint->mr->rkey;
	return success;
}

void close_endpoint(struct endpoint *endpoint)
{
	if (endpoint->mr)
		verbs.dereg_mr(endpoint->mr);
	if (endpoint->outbox)
		munmap(endpoint->outbox, 2 * endpoint->size);
	if (endpoint->pd)
		verbs.dealloc_pd(endpoint->pd);
	*endpoint = (struct endpoint){ 0 };
}

static struct failure modify(struct channel *channel, struct ibv_qp_attr attr, int mask)
{
	static const char *const calls[] = {
		[IBV_QPS_INIT] = "ibv_modify_qp to INIT",
		[IBV_QPS_RTR] = "ibv_modify_qp to RTR",
		[IBV_QPS_RTS] = "ibv_modify_qp to RTS",
	};
	int error = verbs.modify_qp(channel->qp, &attr, IBV_QP_STATE | mask);

	return error ? failed(calls[attr.qp_state], error) : success;
}

struct failure open_channel(struct channel *channel, struct endpoint *endpoint)
{
	bool srd = is_srd(endpoint);

	*channel = (struct channel){ .endpoint = endpoint };
	channel->cq = verbs.create_cq(endpoint->context, 2 * CHANNEL_DEPTH, NULL, NULL, 0);
	if (channel->cq && srd)
		channel->receive_cq =
			verbs.create_cq(endpoint->context, SRD_RECEIVES, NULL, NULL, 0);
	if (!channel->cq || (srd && !channel->receive_cq))
		return failed("ibv_create_cq", errno);

	struct ibv_qp_init_attr attr = {
		.send_cq = channel->cq,
		.recv_cq = channel->receive_cq ?: channel->cq,
		.cap = { CHANNEL_DEPTH, srd ? SRD_RECEIVES : 1, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};

	channel->qp =
		srd ? create_srd_qp(endpoint->pd, &attr) : verbs.create_qp(endpoint->pd, &attr);
	if (!channel->qp)
		return failed(srd ? "efadv_create_driver_qp" : "ibv_create_qp", errno);
	return modify(channel,
		      (struct ibv_qp_attr){
			      .qp_state = IBV_QPS_INIT,
			      .port_num = endpoint->use.port->number,
			      .pkey_index = endpoint->use.pkey_index,
			      .qkey = SRD_QKEY,
			      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		      },
		      IBV_QP_PORT | IBV_QP_PKEY_INDEX | (srd ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

/*
 * InfiniBand gets a GRH too. Two fabrics can use the same LIDs, and the GID then keeps a stranger's
 * port from taking a packet that was meant for the other fabric.
 */
static struct ibv_ah_attr path_to_peer(const struct channel *channel)
{
	const struct port_use *use = &channel->endpoint->use;
	struct ibv_ah_attr path = {
		.grh = { .sgid_index = use->gid->index,
			 .hop_limit = use->port->fabric == FABRIC_ROCE ? HOP_LIMIT : 1,
			 .traffic_class = use->traffic_class },
		.dlid = channel->peer.lid,
		.sl = use->service_level,
		.is_global = 1,
		.port_num = use->port->number,
	};

	memcpy(path.grh.dgid.raw, &channel->peer.gid, sizeof(path.grh.dgid.raw));
	return path;
}

static struct failure connect_rc(struct channel *channel)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = path_to_peer(channel),
		.path_mtu = IBV_MTU_256,
		.dest_qp_num = channel->peer_qp,
		.min_rnr_timer = 12,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};

	while (attr.path_mtu < IBV_MTU_4096 && 256U << attr.path_mtu <= channel_mtu(channel))
		attr.path_mtu++;

	struct failure failure =
		modify(channel, attr,
		       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);

	if (failure.error)
		return failure;
	attr.qp_state = IBV_QPS_RTS;
	return modify(channel, attr,
		      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
			      IBV_QP_MAX_QP_RD_ATOMIC);
}

static struct failure connect_srd(struct channel *channel)
{
	const struct endpoint *endpoint = channel->endpoint;
	struct ibv_ah_attr path = path_to_peer(channel);
	struct ibv_sge room = { (uintptr_t)endpoint->inbox, endpoint->address.mtu,
				endpoint->mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &room, .num_sge = 1 }, *refused;
	struct failure failure = modify(channel, (struct ibv_qp_attr){ IBV_QPS_RTR }, 0);

	if (!failure.error)
		failure = modify(channel, (struct ibv_qp_attr){ IBV_QPS_RTS }, IBV_QP_SQ_PSN);
	if (failure.error)
		return failure;
	for (int i = 0; i < SRD_RECEIVES; i++) {
		int error = ibv_post_recv(channel->qp, &receive, &refused);

		if (error)
			return failed("ibv_post_recv", error);
	}
	channel->ah = verbs.create_ah(endpoint->pd, &path);
	return channel->ah ? success : failed("ibv_create_ah", errno);
}

struct failure connect_channel(struct channel *channel, const struct port_address *peer,
			       uint32_t peer_qp)
{
	channel->peer = *peer;
	channel->peer_qp = peer_qp;
	return is_srd(channel->endpoint) ? connect_srd(channel) : connect_rc(channel);
}

void close_channel(struct channel *channel)
{
	if (channel->qp)
		verbs.destroy_qp(channel->qp);
	if (channel->ah)
		verbs.destroy_ah(channel->ah);
	if (channel->receive_cq)
		verbs.destroy_cq(channel->receive_cq);
	if (channel->cq)
		verbs.destroy_cq(channel->cq);
	*channel = (struct channel){ 0 };
}

unsigned int channel_mtu(const struct channel *channel)
{
	unsigned int own = channel->endpoint->address.mtu;

	return own < channel->peer.mtu ? own : channel->peer.mtu;
}

size_t largest_transfer(const struct channel *channel)
{
	return is_srd(channel->endpoint) ? channel_mtu(channel) : channel->endpoint->size;
}

struct failure start_transfer(struct channel *channel, size_t length)
{
	const struct endpoint *endpoint = channel->endpoint;
	struct ibv_sge data = { (uintptr_t)endpoint->outbox, length, endpoint->mr->lkey };
	struct ibv_send_wr request = {
		.sg_list = &data,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { channel->peer.inbox, channel->peer.rkey },
	};
	struct ibv_send_wr *refused;

	if (is_srd(endpoint)) {
		request.opcode = IBV_WR_SEND;
		request.wr.ud.ah = channel->ah;
		request.wr.ud.remote_qpn = channel->peer_qp;
		request.wr.ud.remote_qkey = SRD_QKEY;
	}

	int error = ibv_post_send(channel->qp, &request, &refused);

	if (error) {
		channel->status = channel->status ?: IBV_WC_GENERAL_ERR;
		return failed("ibv_post_send", error);
	}
	channel->outstanding++;
	return success;
}

unsigned int poll_channel(struct channel *channel)
{
	struct ibv_wc completions[CHANNEL_DEPTH];
	int count = ibv_poll_cq(channel->cq, CHANNEL_DEPTH, completions);
	unsigned int succeeded = 0;

	if (count < 0)
		channel->status = channel->status ?: IBV_WC_GENERAL_ERR;
	for (int i = 0; i < count; i++) {
		channel->outstanding--;
		channel->status = channel->status ?: completions[i].status;
		succeeded += completions[i].status == IBV_WC_SUCCESS;
	}
	return succeeded;
}

bool finish_transfers(struct channel *channel, uint64_t deadline)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (poll_channel(channel); channel->outstanding && !channel->status;
	     poll_channel(channel)) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now > deadline)
			return false;
		/* An adapter answers within the spin. A software device needs the CPU to answer. */
		if (now - start > SPIN_TIME)
			usleep(100);
	}
	return !channel->status;
}
