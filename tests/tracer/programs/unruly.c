// SPDX-License-Identifier: MIT
/*
 * Correct programs that are hard to trace: unruly SCENARIO [COUNT]. They run on the first device,
 * and each request is one of rig_traffic()'s writes, so a test knows how many it must find.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define THREADS 4

static struct rig rig;
static struct ibv_qp *qp;
static uint64_t count;
static char **arguments;
static bool stopping;

static void run_threads(void *(*work)(void *), int how_many)
{
	pthread_t threads[how_many];

	for (int i = 0; i < how_many; i++)
		must_succeed(pthread_create(&threads[i], NULL, work, NULL));
	for (int i = 0; i < how_many; i++)
		pthread_join(threads[i], NULL);
}

static void expect_success(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child);
	if (status)
		errx(1, "a child ended with wait status %#x", status);
}

static void traffic(void)
{
	rig_traffic(&rig, qp, 0, count);
}

static void *use_own_queues(void *unused)
{
	struct rig own = rig_on(rig.context);
	struct ibv_qp *own_qp = rig_loop(&own, 4);

	rig_traffic(&own, own_qp, 0, count);
	must_succeed(ibv_destroy_qp(own_qp));
	must_succeed(ibv_destroy_cq(own.cq));
	return NULL;
}

static void *use_shared_queues(void *unused)
{
	rig_traffic(&rig, qp, (uint64_t)gettid() << 32, count);
	return NULL;
}

static void threads(void)
{
	run_threads(use_own_queues, THREADS);
}

static void sharing(void)
{
	run_threads(use_shared_queues, THREADS);
}

static void *write_once(void *unused)
{
	rig_traffic(&rig, qp, 0, 1);
	return NULL;
}

static void brief_threads(void)
{
	for (uint64_t i = 0; i < count; i += THREADS)
		run_threads(write_once, THREADS);
}

/* A child may use its parent's context and PD. The parent's rings and pages are not its own. */
static void write_in_child(void)
{
	rig.mr = must(ibv_reg_mr(rig.pd, rig.buffer, RIG_BUFFER, RIG_ACCESS));
	rig.cq = must(ibv_create_cq(rig.context, 4, NULL, NULL, 0));
	rig_traffic(&rig, rig_loop(&rig, 4), 0, 1);
}

static void brief_children(void)
{
	for (uint64_t i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child) {
			write_in_child();
			_exit(0);
		}
		expect_success(child);
	}
}

static void *churn(void *unused)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
		ibv_dealloc_pd(must(ibv_alloc_pd(rig.context)));
		sched_yield();
	}
	return NULL;
}

/* Other threads are inside the tracer, and perhaps hold its locks, as the children are made. */
static void busy_forks(void)
{
	pthread_t other;

	must_succeed(pthread_create(&other, NULL, churn, NULL));
	brief_children();
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	pthread_join(other, NULL);
}

static void exec(void)
{
	traffic();
	execv("/proc/self/exe", (char *[]){ arguments[0], "traffic", arguments[2], NULL });
	err(1, "exec");
}

/* It also takes the number that the tracer's descriptor had, and opens the device anew. */
static void daemon_(void)
{
	traffic();
	must_succeed(daemon(0, 0));
	closefrom(0);
	clearenv();
	for (int fd = 0; fd < 1020; fd++)
		must(open("/dev/null", O_RDWR) == fd);
	for (int fd = 3; fd < 16; fd++)
		close(fd);
	rig = rig_open(NULL);
	qp = rig_loop(&rig, 16);
	traffic();
	brief_children();
	must(fcntl(1000, F_GETFD) == 0);
}

static void crash(void)
{
	traffic();
	ibv_destroy_qp(NULL);
}

static void killed(void)
{
	traffic();
	raise(SIGKILL);
}

/* The test does something to ibvtrace in between. */
static void interlude(void)
{
	rig_traffic(&rig, qp, 0, 1);
	printf("pid %d is ready\n", getpid());
	fflush(stdout);
	getchar();
	rig_traffic(&rig, qp, 1, count - 1);
	puts("done");
}

static struct rig handler_rig;
static struct ibv_qp *handler_qp;
static volatile sig_atomic_t handled;

static void write_in_handler(int number)
{
	rig_traffic(&handler_rig, handler_qp, handled, 1);
	ibv_query_pkey(rig.context, 1, 0, &(__be16){ 0 });
	handled++;
}

/* Prints how many writes it made in all, and how many of them in the handler. */
static void signals(void)
{
	const struct timeval often = { .tv_usec = 100 };
	uint64_t written = 0;

	handler_rig = rig_on(rig.context);
	handler_qp = rig_loop(&handler_rig, 4);
	write_in_handler(0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = write_in_handler }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ often, often }, NULL);
	while ((uint64_t)handled < count)
		rig_traffic(&rig, qp, written++, 1);
	signal(SIGALRM, SIG_IGN);
	printf("%lu %d\n", written + handled, handled);
}

static sem_t entered;

static void *wait_for_event(void *unused)
{
	sem_post(&entered);
	ibv_get_async_event(rig.context, &(struct ibv_async_event){ 0 });
	return NULL;
}

static void cancel(void)
{
	pthread_t waiter;
	void *result;

	sem_init(&entered, 0, 0);
	must_succeed(pthread_create(&waiter, NULL, wait_for_event, NULL));
	sem_wait(&entered);
	pthread_cancel(waiter);
	pthread_join(waiter, &result);
	must(result == PTHREAD_CANCELED);
	traffic();
}

static typeof(rig.context->ops.post_send) wrapped;

static int wrapper(struct ibv_qp *target, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return wrapped(target, wr, bad);
}

/* As profilers do. Setting up another QP must not make the two hooks call each other. */
static void own_hook(void)
{
	wrapped = rig.context->ops.post_send;
	rig.context->ops.post_send = wrapper;
	qp = rig_loop(&rig, 4);
	traffic();
}

#define SHOW(call)                                                    \
	do {                                                          \
		errno = EDOM;                                         \
		long result_ = (call);                                \
		printf("%s: %ld, errno %d\n", #call, result_, errno); \
	} while (0)

/* Prints all that a program could notice. */
static void results(void)
{
	struct ibv_send_wr *bad = NULL;
	struct ibv_send_wr wr = { .num_sge = 1000, .sg_list = (void *)8 };
	sigset_t blocked;

	SHOW(!ibv_alloc_pd(rig.context));
	SHOW(!ibv_reg_mr(rig.pd, rig.buffer, 1, IBV_ACCESS_REMOTE_WRITE));
	SHOW(!ibv_create_cq(rig.context, INT32_MAX, NULL, NULL, 0));
	SHOW(ibv_modify_qp(qp, &(struct ibv_qp_attr){ IBV_QPS_RTR }, IBV_QP_STATE));
	SHOW(ibv_query_gid(rig.context, 9, 0, &(union ibv_gid){ 0 }));
	SHOW(ibv_poll_cq(rig.cq, 1, &(struct ibv_wc){ 0 }));
	SHOW(ibv_post_send(qp, &wr, &bad));
	SHOW(bad == &wr);
	SHOW(rig_write(&rig, qp, 1));
	SHOW(rig_wait(rig.cq).wr_id);
	SHOW(!qp->qp_context && !rig.cq->cq_context);
	SHOW(dup(0));
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	SHOW(sigisemptyset(&blocked));
	SHOW(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
	exit(42);
}

static void descriptors(void)
{
	int spare = 0;

	traffic();
	while (dup(0) >= 0)
		spare++;
	printf("%d\n", spare);
	traffic();
	fflush(stdout);
	_exit(0);
}

/* Until the device goes, which takes the QP out of RTS or makes calls fail. */
static void until_failure(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	struct ibv_wc wc;
	uint64_t posts = 0;

	traffic();
	puts("ready");
	fflush(stdout);
	while (!ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) && attr.qp_state == IBV_QPS_RTS) {
		rig_write(&rig, qp, posts++);
		while (ibv_poll_cq(rig.cq, 1, &wc) > 0)
			continue;
	}
	ibv_destroy_qp(qp);
	printf("%lu\n", count + posts);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "traffic", traffic },
		{ "threads", threads },
		{ "sharing", sharing },
		{ "brief-threads", brief_threads },
		{ "brief-children", brief_children },
		{ "busy-forks", busy_forks },
		{ "exec", exec },
		{ "daemon", daemon_ },
		{ "crash", crash },
		{ "killed", killed },
		{ "interlude", interlude },
		{ "signals", signals },
		{ "cancel", cancel },
		{ "own-hook", own_hook },
		{ "results", results },
		{ "descriptors", descriptors },
		{ "until-failure", until_failure },
	};

	arguments = argv;
	count = argc > 2 ? strtoull(argv[2], NULL, 0) : 10;
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			rig = rig_open(getenv("UNRULY_DEVICE"));
			qp = rig_loop(&rig, 16);
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "no such scenario");
}
