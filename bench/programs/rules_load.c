// SPDX-License-Identifier: MIT
/*
 * rules_load QPS MRS RECORDS [churn]: prints the CPU time of a record in ns, and the peak in KiB.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "scene.h"

#define RECORD_NS 100
#define RECORDS_PER_MESSAGE 4
#define MESSAGES_PER_TICK 250000
#define MESSAGES_PER_PROCESS 500

static struct end **ends;
static struct memory *regions;
static union record_buffer send_record, receive_record, completion_record;

static void feed(struct record *record)
{
	record->time = scene.now += RECORD_NS;
	scene_feed(client->host, record);
}

static void prepare(union record_buffer *buffer, enum event_id id, uint32_t present)
{
	struct record *record = record_init(buffer, id, PHASE_ONCE);

	record->pid = record->tid = client->pid;
	record->caller = 0x1000;
	record->present = present | HAS_NUMBER;
	if (event_info(id)->tail)
		record_set_tail(buffer, &(struct sge){ 0 }, sizeof(struct sge));
}

static void feed_completion(const struct end *end, bool is_send)
{
	completion_event *event = (void *)&completion_record;

	event->cq = end->cq;
	event->qp = end->qp;
	event->queue = is_send ? QUEUE_SEND : QUEUE_RECV;
	event->number = end->posted[is_send];
	feed(&event->head);
}

/* As exchange() does, without the cost of building each record anew. */
static void feed_message(struct end *end, const struct memory *region)
{
	ibv_post_send_event *send = (void *)&send_record;
	receive_event *receive = (void *)&receive_record;

	send->sg_list[0] = receive->sg_list[0] = (struct sge){ region->addr, 64, region->lkey };
	send->length = receive->length = 64;
	send->num_sge = receive->num_sge = 1;
	send->queued = receive->queued = 1;
	receive->qp = end->peer->qp;
	receive->number = ++end->peer->posted[false];
	feed(&receive->head);
	send->qp = end->qp;
	send->number = ++end->posted[true];
	send->opcode = IBV_WR_SEND;
	send->send_flags = IBV_SEND_SIGNALED;
	feed(&send->head);
	feed_completion(end->peer, false);
	feed_completion(end, true);
}

/* A region is replaced, and a process comes and goes without cleaning up. */
static void churn(struct memory *region)
{
	struct program passing;

	deregister(client, *region);
	*region = register_memory(client, ALL_ACCESS);
	start_program(&passing, client->host, 1);
	register_memory(&passing, 0);
	end_program(&passing, ENDING_EXIT, 0);
	scene.shown.length = 0;
}

static void set_stage(size_t qps, size_t mrs)
{
	scene_start((struct shape){ 0 });
	ends = allocate(qps * sizeof(struct end *));
	regions = allocate(mrs * sizeof(*regions));
	for (size_t i = 0; i < qps; i += 2) {
		connect_pair(IBV_QPT_RC);
		ends[i] = here;
		ends[i + 1] = there;
	}
	for (size_t i = 0; i < mrs; i++)
		regions[i] = register_memory(client, ALL_ACCESS);
	prepare(&send_record, EVENT_ibv_post_send, HAS_QUEUED | HAS_LENGTH);
	prepare(&receive_record, EVENT_ibv_post_recv, HAS_QUEUED | HAS_LENGTH);
	prepare(&completion_record, EVENT_completion, HAS_QP_NUM | HAS_OPCODE | HAS_LATENCY);
}

int main(int argc, char **argv)
{
	size_t qps = argc > 3 ? strtoul(argv[1], NULL, 0) : 0;
	size_t mrs = argc > 3 ? strtoul(argv[2], NULL, 0) : 0;
	uint64_t messages = argc > 3 ? strtoull(argv[3], NULL, 0) / RECORDS_PER_MESSAGE : 0;
	struct rusage usage;

	if (!qps || qps % 2 || !mrs || !messages)
		errx(2, "usage: rules_load QPS MRS RECORDS [churn], with an even number of QPs");
	set_stage(qps, mrs);

	uint64_t started = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (uint64_t i = 1; i <= messages; i++) {
		uint64_t random = hash_mix(i, 0);
		struct memory *region = &regions[(random >> 32) * mrs >> 32];

		feed_message(ends[(random & UINT32_MAX) * qps >> 32], region);
		if (i % MESSAGES_PER_TICK == 0)
			idle(1);
		if (argc > 4 && i % MESSAGES_PER_PROCESS == 0)
			churn(region);
	}
	scene_finish();

	uint64_t spent = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - started;

	if (scene.alarms)
		errx(1, "a correct program got findings:\n%s", buf_text(&scene.shown));
	getrusage(RUSAGE_SELF, &usage);
	printf("%.1f %ld\n", (double)spent / (double)(messages * RECORDS_PER_MESSAGE),
	       usage.ru_maxrss);
	scene_free();
	free(ends);
	free(regions);
	return 0;
}
