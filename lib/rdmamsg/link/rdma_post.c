// SPDX-License-Identifier: MIT
/* The work requests of an RDMA link. */
#include <string.h>
#include <sys/param.h>

#include "link/rdma.h"

/* One completion retires this many SENDs. */
#define SIGNAL_INTERVAL 4

/* SENDs that are posted with one call. */
struct batch {
	struct ibv_send_wr requests[SLOTS];
	struct ibv_sge sges[SLOTS];
	unsigned int count;
};

static uint64_t request_id(enum request_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

int post_receives(struct rdma_link *rdma, unsigned int count)
{
	struct ibv_recv_wr requests[SLOTS];
	struct ibv_sge sges[SLOTS];
	struct ibv_recv_wr *refused;

	for (unsigned int i = 0; i < count; i++) {
		uint32_t slot = rdma->next_receive++ % SLOTS;

		sges[i] = buffers_for_receive(rdma, slot);
		requests[i] = (struct ibv_recv_wr){
			.wr_id = request_id(REQUEST_RECEIVE, slot),
			.next = i + 1 < count ? &requests[i + 1] : NULL,
			.sg_list = &sges[i],
			.num_sge = 1,
		};
	}

	int code = count ? ibv_post_recv(rdma->id->qp, requests, &refused) : 0;

	return code ? fail_code(code, "post a receive") : 0;
}

static int post(struct rdma_link *rdma, struct ibv_send_wr *requests)
{
	struct ibv_send_wr *refused;
	int code = ibv_post_send(rdma->id->qp, requests, &refused);

	/* A thread that sleeps on the completion queue must wake up, and arm it for these too. */
	if (rdma->completions.armed == ARMED_SOLICITED && queues_await_own_requests(rdma))
		rdma->link.owner->changed = true;
	return code ? fail_code(code, "post a send") : 0;
}

/* Adds a SEND of the memory in the batch's next entry. */
static void batch_add(struct rdma_link *rdma, struct batch *batch, struct immediate immediate,
		      size_t lead_count)
{
	struct ibv_send_wr *request = &batch->requests[batch->count];
	struct ibv_sge *sge = &batch->sges[batch->count];

	immediate.tag = slots_send(&rdma->slots, lead_count);
	*request = (struct ibv_send_wr){
		.wr_id = request_id(REQUEST_SEND, rdma->slots.posted),
		.opcode = IBV_WR_SEND_WITH_IMM,
		.sg_list = sge,
		/* To some adapters an entry of no bytes is one of 2 GiB. */
		.num_sge = sge->length > 0,
	};
	memcpy(&request->imm_data, &immediate, sizeof(immediate));
	if (sge->length && sge->length <= rdma->max_inline)
		request->send_flags |= IBV_SEND_INLINE;
	if (rdma->slots.posted % SIGNAL_INTERVAL == 0)
		request->send_flags |= IBV_SEND_SIGNALED;
	if (batch->count++)
		request[-1].next = request;

	/* The peer wakes half-way through a long batch, so that credits return before it ends. */
	if (batch->count == SLOTS / 2)
		request->send_flags |= IBV_SEND_SOLICITED;
}

/* Receives are posted only with their credits, so that all those of one tag have one size. */
static int batch_post(struct rdma_link *rdma, struct batch *batch, unsigned int credits)
{
	if (!batch->count)
		return 0;
	batch->requests[batch->count - 1].send_flags |= IBV_SEND_SOLICITED;

	int err = post_receives(rdma, credits);

	return err ? err : post(rdma, batch->requests);
}

/* Copies `size` bytes from the parts, starting `skip` bytes in. */
static void gather(void *to, size_t size, const struct iovec *parts, size_t skip)
{
	for (size_t copied = 0; copied < size; parts++) {
		size_t start = MIN(skip, parts->iov_len);
		size_t count = MIN(parts->iov_len - start, size - copied);

		if (count)
			memcpy((char *)to + copied, (const char *)parts->iov_base + start, count);
		copied += count;
		skip -= start;
	}
}

/* Fills as many slots as there are credits for. */
ssize_t post_stream(struct link *link, const struct iovec *parts, int count)
{
	struct rdma_link *rdma = rdma_of(link);
	unsigned int credits = rdma->slots.owed;
	size_t total = 0;
	size_t taken = 0;
	struct batch batch;

	for (int i = 0; i < count; i++)
		total += parts[i].iov_len;

	for (batch.count = 0; taken < total && slots_can_send(&rdma->slots);) {
		struct ibv_sge *sge = &batch.sges[batch.count];
		size_t lead_count = MIN(total - taken, LEAD_BYTES);
		struct immediate immediate = {};

		if (!buffers_for_send(rdma, total - taken - lead_count, sge))
			break;
		gather(immediate.lead, lead_count, parts, taken);
		gather((void *)(uintptr_t)sge->addr, sge->length, parts, taken + lead_count);
		batch_add(rdma, &batch, immediate, lead_count);
		taken += lead_count + sge->length;
	}

	int err = batch_post(rdma, &batch, credits);

	return err ? err : (ssize_t)taken;
}

int post_empty_sends(struct rdma_link *rdma)
{
	unsigned int credits = rdma->slots.owed;
	struct batch batch;

	for (batch.count = 0; slots_must_send_empty(&rdma->slots);) {
		batch.sges[batch.count] = (struct ibv_sge){};
		batch_add(rdma, &batch, (struct immediate){}, 0);
	}
	return batch_post(rdma, &batch, credits);
}

int post_transfer(struct link *link, struct transfer *transfer)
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

/* The peer's device answers an empty write by itself, even while the program is in a debugger. */
int post_probe(struct rdma_link *rdma)
{
	struct ibv_send_wr probe = {
		.wr_id = request_id(REQUEST_PROBE, rdma->slots.posted),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (rdma->is_probing)
		return 0;
	rdma->is_probing = true;
	return post(rdma, &probe);
}
