// SPDX-License-Identifier: MIT
/* Merging the traces of simulated hosts, whose clocks are set apart and drift. */
#include <stdlib.h>
#include <unistd.h>

#include "base/count.h"
#include "ibvtrace/clock.h"
#include "ibvtrace/schema.h"
#include "sources/join/join.h"
#include "text/buf.h"
#include "unit.h"

#define HOSTS 5
#define MESSAGES 3000
#define START (1700000000 * SECOND)
#define LATENCY (2 * MICROSECOND)

/* Each host has QP 1 towards the next one in a chain, and QP 2 towards the one before. */
static struct host {
	struct source source;
	struct buf records;
	size_t at;
	union record_buffer current;
	int64_t offset;
	double drift;
	uint64_t sent[3];
	uint64_t received[3];
} hosts[HOSTS];

static struct {
	uint64_t made;
	uint64_t taken;
	uint64_t time;
	uint64_t early;	     /* receives that came before their sends */
	uint64_t worst_skew; /* from the first host's clock */
} tally;

static union record_buffer draft;
static uint64_t now;

static struct record *next(struct source *source)
{
	struct host *host = (struct host *)source;

	if (host->at == host->records.length)
		return NULL;
	memcpy(&host->current, host->records.data + host->at, sizeof(struct record));
	memcpy(&host->current, host->records.data + host->at, host->current.record.size);
	host->at += host->current.record.size;
	return &host->current.record;
}

static void rewind_host(struct source *source)
{
	((struct host *)source)->at = 0;
}

static void close_host(struct source *source)
{
	buf_free(&((struct host *)source)->records);
}

static uint64_t clock_of(const struct host *host, uint64_t time)
{
	return START + time + host->offset + (int64_t)((double)time * host->drift);
}

static void *start(enum event_id id)
{
	return record_init(&draft, id,
			   event_info(id)->returns == RETURNS_NOT_A_CALL ? PHASE_ONCE :
									   PHASE_RETURN);
}

/* The true time travels in `caller`. */
static void store(int host, uint32_t present)
{
	now += LATENCY;
	draft.record.pid = 100;
	draft.record.caller = now;
	draft.record.time = clock_of(&hosts[host], now);
	draft.record.present = present;
	buf_bytes(&hosts[host].records, &draft, draft.record.size);
	tally.made++;
}

static int peer_of(int host, uint32_t qp)
{
	return qp == 1 ? host + 1 : host - 1;
}

static void open_host(int host)
{
	start(EVENT_process);
	store(host, 0);

	port_event *port = start(EVENT_port);

	port->context = port->port_num = 1;
	port->lid = host + 1;
	store(host, 0);
	for (uint32_t qp = 1; qp <= 2; qp++) {
		ibv_create_qp_event *create = start(EVENT_ibv_create_qp);

		create->context = 1;
		create->qp_type = IBV_QPT_RC;
		create->qp = qp;
		create->qp_num = 16 + qp;
		store(host, 0);
	}
}

static void connect_qp(int host, uint32_t qp)
{
	ibv_modify_qp_event *modify = start(EVENT_ibv_modify_qp);

	modify->qp = qp;
	modify->dest_qp_num = 16 + 3 - qp;
	modify->ah_port_num = 1;
	modify->ah_dlid = peer_of(host, qp) + 1;
	store(host, IBV_QP_AV | IBV_QP_DEST_QPN);
}

static void send_message(int host, uint32_t qp, bool send_is_recorded, enum ibv_wc_status status)
{
	ibv_post_send_event *post = start(EVENT_ibv_post_send);

	post->qp = qp;
	post->opcode = IBV_WR_SEND;
	if (send_is_recorded)
		store(host, 0);

	completion_event *completion = start(EVENT_completion);

	completion->qp = 3 - qp;
	completion->queue = QUEUE_RECV;
	completion->status = status;
	store(peer_of(host, qp), 0);
}

static void connect_hosts(unsigned int seed, int64_t most_offset, double most_drift)
{
	memset(hosts, 0, sizeof(hosts));
	memset(&tally, 0, sizeof(tally));
	now = 0;
	srand48(seed);
	for (int host = 0; host < HOSTS; host++) {
		char name[] = { (char)('a' + host), '\0' };

		hosts[host].source = (struct source){ next, close_host, rewind_host,
						      .host = host_named(name, 1) };
		hosts[host].offset = (int64_t)((double)most_offset * (2 * drand48() - 1));
		hosts[host].drift = most_drift * (2 * drand48() - 1);
		open_host(host);
		now += lrand48() % SECOND;
	}
	for (int host = 0; host + 1 < HOSTS; host++) {
		connect_qp(host, 1);
		connect_qp(host + 1, 2);
	}
}

/* From message `silent_from` on, the first host's sends are missing from its trace. */
static void simulate(unsigned int seed, int64_t most_offset, double most_drift, int silent_from)
{
	connect_hosts(seed, most_offset, most_drift);
	for (int i = 0; i < MESSAGES; i++) {
		int link = (int)(lrand48() % (HOSTS - 1));
		bool back = lrand48() % 2;

		now += lrand48() % (20 * MILLISECOND);
		send_message(link + back, 1 + back, link + back || i < silent_from, IBV_WC_SUCCESS);
	}
}

static void take(struct sink *sink, const char *name, const struct record *record)
{
	int host = *name - 'a';
	uint64_t skew = llabs((int64_t)(record->time - clock_of(&hosts[0], record->caller)));

	if (record->time < tally.time)
		ck_abort_msg("time went back");
	tally.time = record->time;
	tally.taken++;
	if (skew > tally.worst_skew)
		tally.worst_skew = skew;
	if (record->event == EVENT_ibv_post_send)
		hosts[host].sent[((const ibv_post_send_event *)record)->qp]++;
	if (record->event == EVENT_completion) {
		uint32_t qp = ((const completion_event *)record)->qp;

		tally.early += ++hosts[host].received[qp] > hosts[peer_of(host, qp)].sent[3 - qp];
	}
}

static bool flush(struct sink *sink)
{
	return true;
}

static void join_hosts(void)
{
	struct source_list sources = { 0 };

	/* What it says of the clocks is not under test here. */
	close(STDERR_FILENO);
	for (int host = 0; host < HOSTS; host++)
		source_add(&sources, &hosts[host].source);
	ck_assert_uint_eq(join_start(&sources), HOSTS);
	join_align_clocks(&sources);
	join_run(&sources, &(struct sink){ take, flush });
	source_close_all(&sources);
	ck_assert_uint_eq(tally.taken, tally.made);
}

START_TEST(clocks_that_agree_are_left_alone)
{
	simulate(_i, 0, 0, MESSAGES);
	join_hosts();
	ck_assert_uint_eq(tally.worst_skew, 0);
}

START_TEST(offsets_are_found_to_within_the_latency)
{
	simulate(_i, 3600 * SECOND, 0, MESSAGES);
	join_hosts();
	ck_assert_uint_eq(tally.early, 0);
	ck_assert_uint_le(tally.worst_skew, HOSTS * LATENCY);
}

START_TEST(drift_never_puts_a_receive_before_its_send)
{
	const double drift = 100e-6;

	simulate(_i, 10 * SECOND, drift, MESSAGES);
	join_hosts();
	ck_assert_uint_eq(tally.early, 0);
	ck_assert_uint_le(tally.worst_skew, (uint64_t)(2 * HOSTS * drift * (double)now));
}

START_TEST(a_receive_that_fails_comes_after_its_send_too)
{
	static const enum ibv_wc_status statuses[] = { IBV_WC_LOC_LEN_ERR, IBV_WC_LOC_PROT_ERR,
						       IBV_WC_REM_INV_REQ_ERR };

	connect_hosts(_i, 10 * SECOND, 0);
	for (int host = 0; host + 1 < HOSTS; host++)
		send_message(host, 1, true, statuses[_i % COUNT(statuses)]);
	join_hosts();
	ck_assert_uint_eq(tally.early, 0);
}

START_TEST(a_cause_that_never_comes_holds_nothing_up_for_long)
{
	simulate(_i, 10 * SECOND, 0, MESSAGES / 2);
	join_hosts();
	ck_assert_uint_gt(tally.early, 0);
	ck_assert_uint_le(tally.worst_skew, SECOND + MILLISECOND);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, clocks_that_agree_are_left_alone, 0, 3);
	tcase_add_loop_test(tests, offsets_are_found_to_within_the_latency, 0, 20);
	tcase_add_loop_test(tests, drift_never_puts_a_receive_before_its_send, 0, 20);
	tcase_add_loop_test(tests, a_receive_that_fails_comes_after_its_send_too, 0, 9);
	tcase_add_loop_test(tests, a_cause_that_never_comes_holds_nothing_up_for_long, 0, 5);
}
