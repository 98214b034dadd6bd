// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "sniffer.h"
#include "text/message.h"

#define DEFAULT_DEPTH 16384U
#define SMALLEST_DEPTH (4U * SNIFFER_BATCH)

static bool fail(struct buf *error, const char *step, int err)
{
	buf_printf(error, "cannot %s: %s", step, strerror(err));
	return false;
}

static bool open_device(struct sniffer *sniffer, struct buf *error)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_device **device = devices;

	while (device && *device && strcmp(ibv_get_device_name(*device), sniffer->device) != 0)
		device++;
	if (!device || !*device)
		buf_str(error, "libibverbs does not see the device: are its provider "
			       "(ibverbs-providers) and the ib_uverbs module there?");
	else if (!(sniffer->context = ibv_open_device(*device)))
		fail(error, "open the device", errno);
	if (devices)
		ibv_free_device_list(devices);
	return sniffer->context;
}

static bool query(struct sniffer *sniffer, size_t buffer_size, struct buf *error)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	int err = ibv_query_device(sniffer->context, &device);

	if (err)
		return fail(error, "query the device", err);
	if (sniffer->port > device.phys_port_cnt) {
		buf_printf(error, "the device has no port %u", sniffer->port);
		return false;
	}
	err = ibv_query_port(sniffer->context, sniffer->port, &port);
	if (err)
		return fail(error, "query the port", err);
	if (port.state == IBV_PORT_DOWN)
		print_message("%s: the port is down, so nothing will be seen until it has a link",
			      sniffer->source.interface.name);
	sniffer->source.interface.link_type =
		port.link_layer == IBV_LINK_LAYER_ETHERNET ? LINK_ETHERNET : LINK_INFINIBAND;
	sniffer->depth =
		buffer_size ? MAX(buffer_size / SNIFFER_SLOT_SIZE, SMALLEST_DEPTH) : DEFAULT_DEPTH;
	sniffer->depth = MIN(sniffer->depth, (uint32_t)MIN(device.max_qp_wr, device.max_cqe));
	return true;
}

static size_t ring_size(const struct sniffer *sniffer)
{
	return (size_t)sniffer->depth * SNIFFER_SLOT_SIZE;
}

/* Makes do with a shallower ring if the limit on locked memory is low. */
static bool register_ring(struct sniffer *sniffer, struct buf *error)
{
	for (;; sniffer->depth /= 2) {
		void *slots = mmap(NULL, ring_size(sniffer), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (slots == MAP_FAILED)
			return fail(error, "allocate the ring", errno);
		sniffer->mr =
			ibv_reg_mr(sniffer->pd, slots, ring_size(sniffer), IBV_ACCESS_LOCAL_WRITE);
		if (sniffer->mr) {
			sniffer->slots = slots;
			return true;
		}

		int err = errno;

		munmap(slots, ring_size(sniffer));
		if (err != ENOMEM || sniffer->depth < 2 * SMALLEST_DEPTH)
			return fail(error, "register the ring (see ulimit -l)", err);
	}
}

static bool create_stamped_cq(struct sniffer *sniffer, enum stamping stamping, uint64_t flag)
{
	struct ibv_cq_init_attr_ex attributes = {
		.cqe = sniffer->depth,
		.channel = sniffer->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | flag,
	};

	sniffer->stamped_cq = ibv_create_cq_ex(sniffer->context, &attributes);
	if (!sniffer->stamped_cq)
		return false;
	sniffer->cq = ibv_cq_ex_to_cq(sniffer->stamped_cq);
	sniffer->clock.stamping = stamping;
	return true;
}

static bool create_cq(struct sniffer *sniffer, struct buf *error)
{
	sniffer->channel = ibv_create_comp_channel(sniffer->context);
	if (!sniffer->channel || fcntl(sniffer->channel->fd, F_SETFL, O_NONBLOCK))
		return fail(error, "create a completion channel", errno);
	sniffer->source.fd = sniffer->channel->fd;

	if (create_stamped_cq(sniffer, STAMPING_WALL,
			      IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK))
		return true;
	if (adapter_clock_start_ticks(&sniffer->clock, sniffer->context) &&
	    create_stamped_cq(sniffer, STAMPING_TICKS, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP))
		return true;
	sniffer->cq =
		ibv_create_cq(sniffer->context, (int)sniffer->depth, NULL, sniffer->channel, 0);
	return sniffer->cq || fail(error, "create a completion queue", errno);
}

/* For the two steps that only some adapters, and only a privileged user, can take. */
static bool refuse(const struct sniffer *sniffer, struct buf *error, const char *step, int err)
{
	fail(error, step, err);
	if (err == EPERM || err == EACCES)
		buf_str(error, "; sniffing needs root, or CAP_NET_RAW");
	else if (sniffer->source.interface.link_type == LINK_INFINIBAND)
		buf_str(error, "; from ConnectX-4 on, only the vendor's ibdump can sniff an "
			       "InfiniBand port, and rdmadump -r reads its files");
	else
		buf_str(error, "; this adapter or its driver has no sniffer, so capture a switch's "
			       "mirror port");
	return false;
}

int sniffer_post(struct sniffer *sniffer, const uint32_t *slots, unsigned int count)
{
	struct ibv_recv_wr requests[SNIFFER_BATCH];
	struct ibv_sge pieces[SNIFFER_BATCH];
	struct ibv_recv_wr *bad;

	for (unsigned int i = 0; i < count; i++) {
		pieces[i] = (struct ibv_sge){ (uintptr_t)sniffer_slot(sniffer, slots[i]),
					      SNIFFER_SLOT_SIZE, sniffer->mr->lkey };
		requests[i] = (struct ibv_recv_wr){
			.wr_id = slots[i],
			.next = i + 1 < count ? &requests[i + 1] : NULL,
			.sg_list = &pieces[i],
			.num_sge = 1,
		};
	}
	return count ? ibv_post_recv(sniffer->qp, requests, &bad) : 0;
}

static bool create_qp(struct sniffer *sniffer, struct buf *error)
{
	struct ibv_qp_init_attr attributes = {
		.send_cq = sniffer->cq,
		.recv_cq = sniffer->cq,
		.cap = { .max_recv_wr = sniffer->depth, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = sniffer->port };
	struct ibv_qp_attr ready = { .qp_state = IBV_QPS_RTR };

	sniffer->qp = ibv_create_qp(sniffer->pd, &attributes);
	if (!sniffer->qp)
		return refuse(sniffer, error, "create a raw packet QP", errno);

	int err = ibv_modify_qp(sniffer->qp, &init, IBV_QP_STATE | IBV_QP_PORT);

	for (uint32_t slot = 0; !err && slot < sniffer->depth; slot++)
		err = sniffer_post(sniffer, &slot, 1);
	if (!err)
		err = ibv_modify_qp(sniffer->qp, &ready, IBV_QP_STATE);
	return !err || refuse(sniffer, error, "start the raw packet QP", err);
}

bool sniffer_set_up(struct sniffer *sniffer, size_t buffer_size, struct buf *error)
{
	struct ibv_flow_attr everything = {
		.type = IBV_FLOW_ATTR_SNIFFER,
		.size = sizeof(everything),
		.port = sniffer->port,
	};

	/*
	 * Rotating files forks, which before Linux 5.9 could part us from the pages the adapter
	 * fills.
	 */
	ibv_fork_init();
	if (!open_device(sniffer, error) || !query(sniffer, buffer_size, error))
		return false;
	sniffer->pd = ibv_alloc_pd(sniffer->context);
	if (!sniffer->pd)
		return fail(error, "allocate a protection domain", errno);
	if (!register_ring(sniffer, error) || !create_cq(sniffer, error) ||
	    !create_qp(sniffer, error))
		return false;
	sniffer->flow = ibv_create_flow(sniffer->qp, &everything);
	return sniffer->flow || refuse(sniffer, error, "create a sniffer flow", errno);
}

void sniffer_tear_down(struct sniffer *sniffer)
{
	if (sniffer->flow)
		ibv_destroy_flow(sniffer->flow);
	if (sniffer->qp)
		ibv_destroy_qp(sniffer->qp);
	if (sniffer->cq)
		ibv_destroy_cq(sniffer->cq);
	if (sniffer->channel)
		ibv_destroy_comp_channel(sniffer->channel);
	if (sniffer->mr) {
		ibv_dereg_mr(sniffer->mr);
		munmap(sniffer->slots, ring_size(sniffer));
	}
	if (sniffer->pd)
		ibv_dealloc_pd(sniffer->pd);
	if (sniffer->context)
		ibv_close_device(sniffer->context);
}
