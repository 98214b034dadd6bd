// SPDX-License-Identifier: MIT
/* Captures on an adapter that offloads RDMA, whose packets never reach a netdev. */
#include "sniffer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rdmares/sysfs.h"
#include "text/message.h"

struct completion {
	uint32_t slot;
	uint32_t length;
	enum ibv_wc_status status;
	uint64_t time;
};

/* Each returns how many completions it took, or a negative errno. */
static int poll_stamped(struct sniffer *sniffer, struct completion *batch)
{
	struct ibv_cq_ex *cq = sniffer->stamped_cq;
	int err = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });
	int count = 0;

	if (err)
		return err == ENOENT ? 0 : -abs(err);
	do {
		batch[count] = (struct completion){ .slot = cq->wr_id, .status = cq->status };
		if (cq->status == IBV_WC_SUCCESS) {
			batch[count].length = ibv_wc_read_byte_len(cq);
			batch[count].time = adapter_clock_read(&sniffer->clock, cq);
		}
	} while (++count < SNIFFER_BATCH && !(err = ibv_next_poll(cq)));
	ibv_end_poll(cq);
	return err && err != ENOENT ? -abs(err) : count;
}

static int poll_plain(struct sniffer *sniffer, struct completion *batch)
{
	struct ibv_wc polled[SNIFFER_BATCH];
	int count = ibv_poll_cq(sniffer->cq, SNIFFER_BATCH, polled);
	uint64_t time = adapter_clock_read(&sniffer->clock, NULL);

	for (int i = 0; i < count; i++)
		batch[i] = (struct completion){ polled[i].wr_id, polled[i].byte_len,
						polled[i].status, time };
	return count < 0 ? -EIO : count;
}

/*
 * An adapter with no buffer drops a packet and tells nobody. But for that, every slot must have
 * been filled since the queue was last seen empty, except those of the batch then in hand.
 */
static int poll_batch(struct sniffer *sniffer, struct completion *batch)
{
	adapter_clock_begin_batch(&sniffer->clock);

	int count = sniffer->stamped_cq ? poll_stamped(sniffer, batch) : poll_plain(sniffer, batch);

	if (count < 0)
		return count;
	sniffer->run += count;
	sniffer->overrun |= sniffer->run >= sniffer->depth;
	if (count < SNIFFER_BATCH)
		sniffer->run = count;
	return count;
}

/* If the queue is empty, asks for the descriptor to become readable at the next completion. */
static int poll_or_arm(struct sniffer *sniffer, struct completion *batch)
{
	int count = poll_batch(sniffer, batch);
	struct ibv_cq *cq;
	void *unused;

	if (count)
		return count;
	while (!ibv_get_cq_event(sniffer->channel, &cq, &unused))
		ibv_ack_cq_events(cq, 1);
	if (ibv_req_notify_cq(sniffer->cq, 0))
		return -EIO;
	/* A completion that came before the arming raises no event. */
	return poll_batch(sniffer, batch);
}

static int sniffer_read(struct source *source, frame_handler *handler, void *context)
{
	struct sniffer *sniffer = (struct sniffer *)source;
	struct completion batch[SNIFFER_BATCH] = { 0 };
	uint32_t slots[SNIFFER_BATCH];
	int count = poll_or_arm(sniffer, batch);

	for (int i = 0; i < count; i++) {
		if (batch[i].status != IBV_WC_SUCCESS) {
			print_message("%s: the sniffer failed: %s", source->interface.name,
				      ibv_wc_status_str(batch[i].status));
			return -1;
		}
		slots[i] = batch[i].slot;
		sniffer->received++;
		handler(context, &(struct frame){ .time = batch[i].time,
						  .data = sniffer_slot(sniffer, slots[i]),
						  .captured = batch[i].length,
						  .length = batch[i].length });
	}

	int err = count < 0 ? -count : sniffer->stopped ? 0 : sniffer_post(sniffer, slots, count);

	if (err)
		print_message("%s: the sniffer failed: %s", source->interface.name, strerror(err));
	return err ? -1 : count;
}

static void sniffer_stop(struct source *source)
{
	struct sniffer *sniffer = (struct sniffer *)source;

	sniffer->stopped = true;
	if (!ibv_destroy_flow(sniffer->flow))
		sniffer->flow = NULL;
}

/* The adapter completes each receive as it comes, and holds none back. */
static bool sniffer_expects_frames(struct source *source)
{
	return false;
}

static struct capfile_statistics sniffer_statistics(struct source *source)
{
	const struct sniffer *sniffer = (struct sniffer *)source;

	return (struct capfile_statistics){ sniffer->received,
					    sniffer->overrun ? CAPFILE_UNKNOWN : 0 };
}

/* mlx5's count of packets that found no receive posted, on any QP of the port. */
static uint64_t out_of_buffer(const struct sniffer *sniffer)
{
	struct rdmares_port_stats stats;

	if (rdmares_read_port_stats(&stats, RDMARES_SYSFS, sniffer->device, sniffer->port))
		return RDMARES_UNKNOWN;

	const struct rdmares_counter *counter = rdmares_counter(&stats, "out_of_buffer");
	uint64_t value = counter ? counter->value : RDMARES_UNKNOWN;

	rdmares_free_port_stats(&stats);
	return value;
}

static void sniffer_report(struct source *source)
{
	const struct sniffer *sniffer = (struct sniffer *)source;
	const char *name = source->interface.name;

	if (!sniffer->overrun) {
		print_message("%s: 0 packets dropped for want of a buffer", name);
		return;
	}

	uint64_t missed = out_of_buffer(sniffer);

	print_message(
		"%s: packets may have been dropped: the ring of %u may have run full, and the adapter "
		"does not count a sniffer's losses; a larger -B may help",
		name, sniffer->depth);
	if (missed != RDMARES_UNKNOWN && sniffer->first_out_of_buffer <= missed)
		print_message(
			"%s: the port's out_of_buffer counter, which all its QPs share, rose by %" PRIu64,
			name, missed - sniffer->first_out_of_buffer);
}

static void sniffer_close(struct source *source)
{
	sniffer_tear_down((struct sniffer *)source);
	free(source);
}

static const struct source_ops sniffer_ops = {
	.read = sniffer_read,
	.stop = sniffer_stop,
	.expects_frames = sniffer_expects_frames,
	.statistics = sniffer_statistics,
	.report = sniffer_report,
	.close = sniffer_close,
};

struct source *sniffer_open(const char *name, const char *device, uint32_t port,
			    const struct options *options, struct buf *error)
{
	struct sniffer *sniffer = allocate(sizeof(*sniffer));

	struct capfile_interface *interface = &sniffer->source.interface;

	sniffer->source.ops = &sniffer_ops;
	sniffer->port = port;
	snprintf(sniffer->device, sizeof(sniffer->device), "%s", device);
	snprintf(interface->name, sizeof(interface->name), "%s", name);
	interface->snap_length = options->snap_length;
	sniffer->first_out_of_buffer = out_of_buffer(sniffer);
	if (!sniffer_set_up(sniffer, options->buffer_size, error)) {
		sniffer_close(&sniffer->source);
		return NULL;
	}
	snprintf(interface->description, sizeof(interface->description),
		 "verbs sniffer on %.48s port %u, %u buffers, %s timestamps", device, port,
		 sniffer->depth, sniffer->stamped_cq ? "hardware" : "software");
	return &sniffer->source;
}
