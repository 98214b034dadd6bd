// SPDX-License-Identifier: MIT
#include <string.h>
#include <sys/param.h>

#include "link/budget.h"
#include "link/rdma.h"

/* The payload starts on a cache line, with room before it for the lead bytes. */
#define SLOT_HEADROOM 64
#define BUFFERS_SIZE(payload) (((size_t)SLOT_HEADROOM + (payload)) * SLOTS * 2)

/* A transfer is cut into requests, so that on a lossy link its progress still shows. */
#define REQUEST_SIZE ((size_t)128 << 10)
#define REQUESTS_PER_TRANSFER (MAX_TRANSFER_SIZE / REQUEST_SIZE)

/* Every kind of request has its own limit, so their sum can never overflow a queue. */
#define SEND_DEPTH (SLOTS + MAX_TRANSFERS * REQUESTS_PER_TRANSFER + 1)
#define COMPLETION_DEPTH (SEND_DEPTH + SLOTS)

/* One completion retires this many SENDs. */
#define SIGNAL_INTERVAL 4

/* There is no asking a device for its inline limit; this much suits nearly all. */
#define WANTED_INLINE 64

/* A failed completion has no opcode, so the high half of wr_id says what the request was. */
enum request {
	REQUEST_RECEIVE,  /* the low half is its slot */
	REQUEST_SEND,	  /* its number */
	REQUEST_TRANSFER, /* 1 for the last of a transfer */
	REQUEST_PROBE,
};

static uint64_t request_id(enum request kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

static char *receive_slot(const struct rdma_link *rdma, uint32_t slot)
{
	return (char *)rdma->buffers->addr + (size_t)slot * (SLOT_HEADROOM + rdma->slot_payload) +
	       SLOT_HEADROOM;
}

static char *send_slot(const struct rdma_link *rdma, uint32_t number)
{
	return receive_slot(rdma, SLOTS + number % SLOTS);
}

static int post_receive(struct rdma_link *rdma, uint32_t slot)
{
	struct ibv_sge sge = { (uintptr_t)receive_slot(rdma, slot), rdma->slot_payload,
			       rdma->buffers->lkey };
	struct ibv_recv_wr request = {
		.wr_id = request_id(REQUEST_RECEIVE, slot),
		.sg_list = &sge,
		.num_sge = 1,
	};
	struct ibv_recv_wr *refused;
	int code = ibv_post_recv(rdma->id->qp, &request, &refused);

	return code ? fail_code(code, "post a receive") : 0;
}

static int post(struct rdma_link *rdma, struct ibv_send_wr *requests)
{
	struct ibv_send_wr *refused;
	int code = ibv_post_send(rdma->id->qp, requests, &refused);

	return code ? fail_code(code, "post a send") : 0;
}

static int create_queue_pair(struct rdma_link *rdma, uint32_t max_inline)
{
	struct ibv_qp_init_attr attributes = {
		.qp_type = IBV_QPT_RC,
		.send_cq = rdma->completions.cq,
		.recv_cq = rdma->completions.cq,
		.cap = { .max_send_wr = SEND_DEPTH,
			 .max_recv_wr = SLOTS,
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = max_inline },
	};

	if (rdma_create_qp(rdma->id, rdma->pd, &attributes))
		return fail_errno("create a queue pair");
	rdma->max_inline = attributes.cap.max_inline_data;
	return 0;
}

static int open_buffers(struct rdma_link *rdma, enum slot_sizes peer)
{
	size_t large = BUFFERS_SIZE(SLOT_PAYLOAD);

	rdma->slot_payload = SLOT_PAYLOAD;
	if (peer == SLOTS_ALWAYS_LARGE)
		return buffers_open(&rdma->buffers, rdma->pd, large);
	if (peer == SLOTS_LARGE && budget_take(large)) {
		if (buffers_open(&rdma->buffers, rdma->pd, large) == 0) {
			rdma->budgeted = large;
			return 0;
		}
		budget_return(large);
	}
	rdma->slot_payload = SMALL_SLOT_PAYLOAD;
	return buffers_open(&rdma->buffers, rdma->pd, BUFFERS_SIZE(SMALL_SLOT_PAYLOAD));
}

int queues_open(struct rdma_link *rdma, enum slot_sizes peer)
{
	struct ibv_context *device = rdma->id->verbs;

	rdma->pd = ibv_alloc_pd(device);
	if (!rdma->pd)
		return fail_errno("allocate a protection domain");

	int err = open_buffers(rdma, peer);

	rdma->send_payload = rdma->slot_payload;
	if (!err)
		err = completions_open(&rdma->completions, device, COMPLETION_DEPTH, NULL);
	if (err)
		return err;
	rdma->link.traffic = (struct pollfd){ rdma->completions.channel->fd, POLLIN };

	if (create_queue_pair(rdma, WANTED_INLINE))
		err = create_queue_pair(rdma, 0);
	for (uint32_t slot = 0; !err && slot < SLOTS; slot++)
		err = post_receive(rdma, slot);
	return err;
}

void queues_close(struct rdma_link *rdma)
{
	completions_close(&rdma->completions);
	buffers_close(rdma->buffers);
	budget_return(rdma->budgeted);
	if (rdma->pd)
		ibv_dealloc_pd(rdma->pd);
}

/* Describes a SEND of the `count` stream bytes that are in the next slot, lead bytes included. */
static void prepare_send(struct rdma_link *rdma, struct ibv_send_wr *request, struct ibv_sge *sge,
			 size_t count)
{
	char *payload = send_slot(rdma, rdma->slots.posted);
	size_t lead_count = MIN(count, LEAD_BYTES);
	struct immediate immediate = { .tag = slots_send(&rdma->slots, lead_count) };

	*sge = (struct ibv_sge){ (uintptr_t)payload, count - lead_count, rdma->buffers->lkey };
	*request = (struct ibv_send_wr){
		.wr_id = request_id(REQUEST_SEND, rdma->slots.posted),
		.opcode = IBV_WR_SEND_WITH_IMM,
		.sg_list = sge,
		/* To some adapters an entry of no bytes is one of 2 GiB. */
		.num_sge = sge->length > 0,
	};
	memcpy(immediate.lead, payload - LEAD_BYTES, lead_count);
	memcpy(&request->imm_data, &immediate, sizeof(immediate));
	if (sge->length && sge->length <= rdma->max_inline)
		request->send_flags |= IBV_SEND_INLINE;
	if (rdma->slots.posted % SIGNAL_INTERVAL == 0)
		request->send_flags |= IBV_SEND_SIGNALED;
}

/* Copies from the parts, `skip` bytes in, until they end or there is no more room. */
static size_t gather(char *to, size_t room, const struct iovec *parts, int count, size_t skip)
{
	size_t copied = 0;

	for (int i = 0; i < count; i++) {
		size_t start = MIN(skip, parts[i].iov_len);
		size_t size = MIN(parts[i].iov_len - start, room - copied);

		if (size)
			memcpy(to + copied, (const char *)parts[i].iov_base + start, size);
		copied += size;
		skip -= start;
	}
	return copied;
}

/* Fills as many slots as there are credits for, and posts them with one call. */
ssize_t queues_send(struct link *link, const struct iovec *parts, int count)
{
	struct rdma_link *rdma = rdma_of(link);
	struct ibv_send_wr requests[SLOTS];
	struct ibv_sge sges[SLOTS];
	size_t taken = 0;

	for (int i = 0; slots_can_send(&rdma->slots); i++) {
		char *slot = send_slot(rdma, rdma->slots.posted) - LEAD_BYTES;
		size_t size = gather(slot, LEAD_BYTES + rdma->send_payload, parts, count, taken);

		if (!size)
			break;
		prepare_send(rdma, &requests[i], &sges[i], size);
		if (i)
			requests[i - 1].next = &requests[i];
		taken += size;
	}

	int err = taken ? post(rdma, requests) : 0;

	return err ? err : (ssize_t)taken;
}

static int return_credits(struct rdma_link *rdma)
{
	struct ibv_send_wr request;
	struct ibv_sge sge;

	prepare_send(rdma, &request, &sge, 0);
	return post(rdma, &request);
}

int queues_transfer(struct link *link, struct transfer *transfer)
{
	struct rdma_link *rdma = rdma_of(link);
	struct ibv_send_wr requests[REQUESTS_PER_TRANSFER];
	struct ibv_sge sges[REQUESTS_PER_TRANSFER];

	for (size_t i = 0, offset = 0; offset < transfer->size; i++, offset += REQUEST_SIZE) {
		size_t size = MIN(transfer->size - offset, REQUEST_SIZE);
		bool is_last = offset + size == transfer->size;

		sges[i] = (struct ibv_sge){ (uintptr_t)transfer->local + offset, size,
					    transfer->pin.local_key };
		requests[i] = (struct ibv_send_wr){
			.wr_id = request_id(REQUEST_TRANSFER, is_last),
			.next = is_last ? NULL : &requests[i + 1],
			.opcode = transfer->is_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.send_flags = IBV_SEND_SIGNALED,
			.sg_list = &sges[i],
			.num_sge = 1,
			.wr.rdma = { .remote_addr = transfer->address + offset,
				     .rkey = transfer->key },
		};
	}
	STAILQ_INSERT_TAIL(&rdma->transfers, transfer, next);
	return post(rdma, requests);
}

static int received(struct rdma_link *rdma, const struct ibv_wc *completion)
{
	uint32_t slot = (uint32_t)completion->wr_id;
	struct immediate immediate;

	if (completion->opcode != IBV_WC_RECV || !(completion->wc_flags & IBV_WC_WITH_IMM))
		return fail(EPROTO,
			    "the peer sent something other than a SEND with immediate data");
	memcpy(&immediate, &completion->imm_data, sizeof(immediate));

	int lead_count = slots_receive(&rdma->slots, immediate.tag, completion->byte_len);

	if (lead_count < 0)
		return lead_count;

	char *bytes = receive_slot(rdma, slot) - lead_count;

	memcpy(bytes, immediate.lead, lead_count);

	int err = rdma->link.deliver(rdma->link.owner, bytes, lead_count + completion->byte_len);

	return err ? err : post_receive(rdma, slot);
}

static int completion_failure(const struct ibv_wc *completion)
{
	switch (completion->status) {
	case IBV_WC_REM_ACCESS_ERR:
		return fail(EACCES, "the peer refused access to its memory");
	case IBV_WC_RETRY_EXC_ERR:
		return fail(ECONNRESET, "the peer stopped answering");
	default:
		return fail(ECONNRESET, "the connection broke: %s",
			    ibv_wc_status_str(completion->status));
	}
}

static int complete(struct rdma_link *rdma, const struct ibv_wc *completion)
{
	if (completion->status != IBV_WC_SUCCESS)
		return completion_failure(completion);

	switch (completion->wr_id >> 32) {
	case REQUEST_RECEIVE:
		return received(rdma, completion);
	case REQUEST_SEND:
		rdma->slots.retired = (uint32_t)completion->wr_id;
		return 0;
	case REQUEST_TRANSFER:
		if ((uint32_t)completion->wr_id) {
			STAILQ_FIRST(&rdma->transfers)->is_done = true;
			STAILQ_REMOVE_HEAD(&rdma->transfers, next);
		}
		return 0;
	default:
		rdma->is_probing = false;
		return 0;
	}
}

/*
 * The caller's first message has overtaken the connection manager's word that it is there.
 * Unless the kernel is told, closing would reject the connection. It may know by now: EISCONN.
 */
static void establish_early(struct rdma_link *rdma)
{
	rdma_notify(rdma->id, IBV_EVENT_COMM_EST);
	rdma->link.is_up = true;
}

int queues_poll(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);
	/* One more than can be outstanding, so that a single poll empties the queue. */
	struct ibv_wc completions[COMPLETION_DEPTH + 1];
	int err = 0;

	if (!rdma->completions.cq)
		return 0;

	int count = ibv_poll_cq(rdma->completions.cq, COMPLETION_DEPTH + 1, completions);

	if (count <= 0)
		return count ? fail(EIO, "cannot poll the completion queue") : 0;
	rdma->silent_checks = 0;

	for (int i = 0; !err && i < count; i++)
		err = complete(rdma, &completions[i]);

	if (!err && !link->is_up)
		establish_early(rdma);
	if (!err && slots_must_return(&rdma->slots))
		err = return_credits(rdma);
	return err ? err : 1;
}

/* The peer's device answers an empty write by itself, even while the program is in a debugger. */
int queues_check_peer(struct link *link)
{
	struct rdma_link *rdma = rdma_of(link);
	struct ibv_send_wr probe = {
		.wr_id = request_id(REQUEST_PROBE, 0),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (++rdma->silent_checks >= CHECKS_PER_TIMEOUT)
		return 1;
	if (rdma->silent_checks == 1 || rdma->is_probing)
		return 0;
	rdma->is_probing = true;
	return post(rdma, &probe);
}
