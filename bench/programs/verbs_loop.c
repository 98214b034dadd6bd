// SPDX-License-Identifier: MIT
/*
 * Times a loop of verbs on the stand-in's null device:
 *
 *   verbs_loop post|uprobe|wr|poll|message [COUNT [THREADS [QPS]]]
 *
 * `post` and `wr` write 64 bytes, through ibv_post_send() and ibv_wr_*(), to each QP in turn; every
 * 64th request of a QP is signaled, and polled. `poll` finds a CQ empty. `message` posts a receive
 * and a signaled send, and polls both. `uprobe` is `post` with a uprobe on it.
 * COUNT and QPS are for each thread.
 *
 * It prints the nanoseconds of one operation: CPU time in the fastest stretch, and elapsed time.
 */
#include <linux/perf_event.h>
#include <math.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "rig.h"

#ifdef WITH_TRACEPOINT
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "post_tracepoint.h"
#else
#define lttng_ust_tracepoint(...)
#endif

#define DEPTH 128
#define SIGNAL_EVERY 64
#define STRETCHES 15
#define MOST_THREADS 64

struct worker {
	_Alignas(128) struct rig rig;
	struct ibv_qp **qps;
	double cpu_ns;
	pthread_t thread;
};

static void (*run)(struct worker *worker, uint64_t first_round);
static uint64_t rounds;
static unsigned int qp_count;
static pthread_barrier_t barrier;

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void take(struct ibv_cq *cq, int count)
{
	struct ibv_wc wc[2];

	must(ibv_poll_cq(cq, count, wc) == count);
}

/* A function of its own, for the tracers that need one to attach to. */
__attribute__((noinline)) int post_one(struct ibv_qp *qp, struct ibv_send_wr *wr);
int post_one(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	lttng_ust_tracepoint(bench, post_send, qp, wr);
	return ibv_post_send(qp, wr, &bad);
}

static unsigned int flags_of(uint64_t round)
{
	return round % SIGNAL_EVERY == SIGNAL_EVERY - 1 ? IBV_SEND_SIGNALED : 0;
}

#define for_each_turn(worker, first, round, qp)                           \
	for (uint64_t round = (first); round < (first) + rounds; round++) \
		for (struct ibv_qp **qp = (worker)->qps; *qp; qp++)

static void run_posts(struct worker *worker, uint64_t first)
{
	const struct rig *rig = &worker->rig;
	struct ibv_sge sge = rig_sge(rig, 64);
	struct ibv_send_wr wr = {
		0, NULL, &sge, 1, IBV_WR_RDMA_WRITE, .wr.rdma = { sge.addr, rig->mr->rkey }
	};

	for_each_turn(worker, first, round, qp) {
		wr.wr_id = round;
		wr.send_flags = flags_of(round);
		must_succeed(post_one(*qp, &wr));
		if (wr.send_flags)
			take(rig->cq, 1);
	}
}

static void run_builders(struct worker *worker, uint64_t first)
{
	const struct rig *rig = &worker->rig;

	for_each_turn(worker, first, round, each) {
		struct ibv_qp_ex *qp = (struct ibv_qp_ex *)*each;

		ibv_wr_start(qp);
		qp->wr_id = round;
		qp->wr_flags = flags_of(round);
		ibv_wr_rdma_write(qp, rig->mr->rkey, (uintptr_t)rig->buffer);
		ibv_wr_set_sge(qp, rig->mr->lkey, (uintptr_t)rig->buffer, 64);
		must_succeed(ibv_wr_complete(qp));
		if (qp->wr_flags)
			take(rig->cq, 1);
	}
}

static void run_polls(struct worker *worker, uint64_t first)
{
	struct ibv_wc wc;

	for_each_turn(worker, first, round, qp)
		must_succeed(ibv_poll_cq(worker->rig.cq, 1, &wc));
}

static void run_messages(struct worker *worker, uint64_t first)
{
	for_each_turn(worker, first, round, qp) {
		must_succeed(rig_receive(&worker->rig, *qp, round));
		must_succeed(rig_send(&worker->rig, *qp, round));
		take(worker->rig.cq, 2);
	}
}

static void make_qps(struct worker *worker)
{
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&worker->rig, DEPTH);

	if (run == run_builders) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
	}
	worker->qps = must(calloc(qp_count + 1, sizeof(*worker->qps)));
	for (unsigned int i = 0; i < qp_count; i++) {
		worker->qps[i] = must(ibv_create_qp_ex(worker->rig.context, &attr));
		rig_connect(&worker->rig, worker->qps[i], worker->qps[i]->qp_num);
	}
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->cpu_ns = INFINITY;
	pthread_barrier_wait(&barrier);
	for (int stretch = 0; stretch < STRETCHES; stretch++) {
		double started = seconds(CLOCK_THREAD_CPUTIME_ID);

		run(worker, stretch * rounds);

		double each = (seconds(CLOCK_THREAD_CPUTIME_ID) - started) * 1e9 /
			      (double)(rounds * qp_count);

		if (each < worker->cpu_ns)
			worker->cpu_ns = each;
	}
	return NULL;
}

/* The kernel wants the function's place in the file, which is its distance from the start. */
static void attach_uprobe(void)
{
	extern const char __executable_start[];
	FILE *file = must(fopen("/sys/bus/event_source/devices/uprobe/type", "r"));
	char type[16];
	struct perf_event_attr attr = {
		.type = strtoul(must(fgets(type, sizeof(type), file)), NULL, 10),
		.size = sizeof(attr),
		.uprobe_path = (uintptr_t) "/proc/self/exe",
		.probe_offset = (uintptr_t)post_one - (uintptr_t)__executable_start,
	};

	fclose(file);
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		err(2, "cannot attach a uprobe");
}

static void choose(const char *name)
{
	if (!strcmp(name, "uprobe"))
		attach_uprobe();
	if (!strcmp(name, "post") || !strcmp(name, "uprobe"))
		run = run_posts;
	else if (!strcmp(name, "wr"))
		run = run_builders;
	else if (!strcmp(name, "poll"))
		run = run_polls;
	else if (!strcmp(name, "message"))
		run = run_messages;
	else
		errx(2, "usage: verbs_loop post|uprobe|wr|poll|message [COUNT [THREADS [QPS]]]");
}

/* Not ru_maxrss, which counts what the parent had before the exec. */
static unsigned long peak_kib(void)
{
	FILE *status = must(fopen("/proc/self/status", "r"));
	unsigned long peak = 0;
	char line[256];

	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "VmHWM:", 6))
			peak = strtoul(line + 6, NULL, 10);
	}
	fclose(status);
	return peak;
}

int main(int argc, char **argv)
{
	static struct worker workers[MOST_THREADS];
	uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 0) : 10000000;
	unsigned int threads = argc > 3 ? strtoul(argv[3], NULL, 0) : 1;
	double cpu_ns = 0;

	choose(argc > 1 ? argv[1] : "");
	qp_count = argc > 4 ? strtoul(argv[4], NULL, 0) : 1;
	if (!threads || threads > MOST_THREADS || !qp_count)
		errx(2, "there must be 1 to %d threads, and a QP", MOST_THREADS);
	/* Each stretch has its share of completions. */
	rounds = (count / STRETCHES / qp_count / SIGNAL_EVERY ?: 1) * SIGNAL_EVERY;
	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned int i = 0; i < threads; i++) {
		workers[i].rig = i ? rig_on(workers[0].rig.context) : rig_open("null0");
		make_qps(&workers[i]);
	}

	double started = seconds(CLOCK_MONOTONIC);

	for (unsigned int i = 1; i < threads; i++)
		must_succeed(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	work(&workers[0]);
	for (unsigned int i = 0; i < threads; i++) {
		if (i)
			pthread_join(workers[i].thread, NULL);
		cpu_ns += workers[i].cpu_ns / threads;
	}
	count = rounds * STRETCHES * qp_count;
	printf("{\"count\": %lu, \"cpu_ns\": %.2f, \"elapsed_ns\": %.2f, \"peak_kib\": %lu}\n",
	       count, cpu_ns, (seconds(CLOCK_MONOTONIC) - started) * 1e9 / (double)count,
	       peak_kib());
	return 0;
}
