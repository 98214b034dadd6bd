// SPDX-License-Identifier: MIT
/*
 * res_holder DEVICE [COMMAND...]
 *
 * Holds RDMA objects for rdmatop to find. It obeys its arguments, prints "ready", and then obeys
 * each line of its input and prints "done N". Each command is described at its function.
 */
#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MOST_MRS 20000
#define DEPTH 16
#define GID_INDEX 1
#define FIRST_PSN 0xfffff0

static const char *device_name;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mrs[MOST_MRS];
static size_t mr_count;
static struct ibv_qp *pair[2];
static struct ibv_mr *pair_mr;
static _Alignas(4096) char memory[8 << 20];
static sem_t obeyed;

static void obey(char *line);

static void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "%s", what);
	return object;
}

static void check(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(error));
}

static size_t number(char **words)
{
	return strtoul(*words, words, 0);
}

/* "open": a context, a PD and a CQ. Other commands do it when they must. */
static void open_device(char *words)
{
	if (context)
		return;

	struct ibv_device **devices = need(ibv_get_device_list(NULL), "ibv_get_device_list");

	for (size_t i = 0; devices[i]; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), device_name) == 0)
			context = ibv_open_device(devices[i]);
	}
	ibv_free_device_list(devices);
	pd = need(ibv_alloc_pd(need(context, device_name)), "ibv_alloc_pd");
	cq = need(ibv_create_cq(context, 4 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
}

static struct ibv_qp *create_qp(unsigned int depth)
{
	open_device(NULL);

	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { depth, depth, 1, 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	return need(ibv_create_qp(pd, &attr), "ibv_create_qp");
}

static struct ibv_mr *register_memory(size_t size)
{
	open_device(NULL);
	return need(ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
}

/* "qps COUNT" */
static void add_qps(char *words)
{
	for (size_t count = number(&words); count; count--)
		create_qp(1);
}

/* "mrs COUNT SIZE" */
static void add_mrs(char *words)
{
	size_t count = number(&words);
	size_t size = number(&words);

	for (; count && mr_count < MOST_MRS; count--)
		mrs[mr_count++] = register_memory(size);
}

/* "ud" */
static void add_ud_qp(char *words)
{
	open_device(NULL);

	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD
	};

	need(ibv_create_qp(pd, &attr), "ibv_create_qp");
}

/* "ahs COUNT KEPT": address handles, of which all but KEPT are destroyed at once. */
static void add_address_handles(char *words)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1, .grh.sgid_index = GID_INDEX };
	size_t count = number(&words);
	size_t kept = number(&words);

	open_device(NULL);
	check(ibv_query_gid(context, 1, GID_INDEX, &attr.grh.dgid), "ibv_query_gid");
	for (size_t i = 0; i < count; i++) {
		struct ibv_ah *handle = need(ibv_create_ah(pd, &attr), "ibv_create_ah");

		if (i >= kept)
			check(ibv_destroy_ah(handle), "ibv_destroy_ah");
	}
}

/* "srq" */
static void add_srq(char *words)
{
	struct ibv_srq_init_attr attr = { .attr = { DEPTH, 1 } };

	open_device(NULL);
	need(ibv_create_srq(pd, &attr), "ibv_create_srq");
}

/* "drain SIZE MICROSECONDS": deregisters the MRs of that size, with a pause after each. */
static void drain(char *words)
{
	size_t size = number(&words);
	size_t pause_us = number(&words);

	for (size_t i = 0; i < mr_count; i++) {
		if (!mrs[i] || mrs[i]->length != size)
			continue;
		check(ibv_dereg_mr(mrs[i]), "ibv_dereg_mr");
		mrs[i] = NULL;
		usleep(pause_us);
	}
}

static void connect_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.min_rnr_timer = 28,
		.timeout = 20,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = GID_INDEX, .hop_limit = 1 } },
	};

	check(ibv_query_gid(context, 1, GID_INDEX, &attr.ah_attr.grh.dgid), "ibv_query_gid");
	check(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	      "to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER),
	      "to RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	      "to RTS");
}

/* "pair": a sending and a receiving QP, whose PSNs are about to wrap. */
static void add_pair(char *words)
{
	pair[0] = create_qp(DEPTH);
	pair[1] = create_qp(DEPTH);
	pair_mr = register_memory(1 << 16);
	connect_qp(pair[0], pair[1]->qp_num);
	connect_qp(pair[1], pair[0]->qp_num);
}

static void post_send(size_t size)
{
	struct ibv_sge sge = { (uintptr_t)memory, size, pair_mr->lkey };
	struct ibv_send_wr request = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_send_wr *bad;

	check(ibv_post_send(pair[0], &request, &bad), "ibv_post_send");
}

static void await_completions(size_t count)
{
	struct ibv_wc completion;

	while (count) {
		if (ibv_poll_cq(cq, 1, &completion) == 1)
			count--;
		else
			usleep(100);
	}
}

/* "send COUNT SIZE" */
static void send_messages(char *words)
{
	size_t count = number(&words);
	size_t size = number(&words);
	struct ibv_sge sge = { (uintptr_t)memory, pair_mr->length, pair_mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	for (; count; count--) {
		check(ibv_post_recv(pair[1], &request, &bad), "ibv_post_recv");
		post_send(size);
		await_completions(2);
	}
}

/* "stall COUNT": sends that find no receive, and are retried for ever. */
static void stall(char *words)
{
	for (size_t count = number(&words); count; count--)
		post_send(100);
}

/* "fail COUNT": moves the sender to ERR, and polls that many flushed sends. */
static void fail(char *words)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	check(ibv_modify_qp(pair[0], &attr, IBV_QP_STATE), "to ERR");
	await_completions(number(&words));
}

static void *obey_and_exit(void *line)
{
	obey(line);
	return NULL;
}

static void *obey_and_stay(void *line)
{
	obey(line);
	sem_post(&obeyed);
	for (;;)
		pause();
	return NULL;
}

/* "thread COMMAND": on a thread that exits. */
static void on_passing_thread(char *words)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, obey_and_exit, words), "pthread_create");
	pthread_join(thread, NULL);
}

/* "worker COMMAND": on a thread that stays. */
static void on_lasting_thread(char *words)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, obey_and_stay, words), "pthread_create");
	sem_wait(&obeyed);
}

/* "fork": a child carries on, and the parent exits. */
static void fork_and_exit(char *words)
{
	if (fork())
		_exit(EXIT_SUCCESS);
}

/* "close-memfds": as a daemon does that closes every descriptor it does not know. */
static void close_memfds(char *words)
{
	for (int fd = 0; fd < getdtablesize(); fd++) {
		int seals = fcntl(fd, F_GET_SEALS);

		if (seals > 0 && seals & F_SEAL_SHRINK)
			close(fd);
	}
}

/* "name TEXT" */
static void set_name(char *words)
{
	prctl(PR_SET_NAME, words);
}

static void obey(char *line)
{
	static const struct {
		const char *name;
		void (*run)(char *words);
	} commands[] = {
		{ "open", open_device },
		{ "qps", add_qps },
		{ "mrs", add_mrs },
		{ "ud", add_ud_qp },
		{ "ahs", add_address_handles },
		{ "srq", add_srq },
		{ "drain", drain },
		{ "pair", add_pair },
		{ "send", send_messages },
		{ "stall", stall },
		{ "fail", fail },
		{ "thread", on_passing_thread },
		{ "worker", on_lasting_thread },
		{ "fork", fork_and_exit },
		{ "close-memfds", close_memfds },
		{ "name", set_name },
	};
	size_t length = strcspn(line, " \n");

	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
		if (strlen(commands[i].name) == length && !memcmp(commands[i].name, line, length)) {
			commands[i].run(line + length + (line[length] == ' '));
			return;
		}
	}
	errx(EXIT_FAILURE, "unknown command: %s", line);
}

int main(int argc, char **argv)
{
	char line[256];

	if (argc < 2)
		errx(EXIT_FAILURE, "usage: res_holder DEVICE [COMMAND...]");
	device_name = argv[1];
	setlinebuf(stdout);
	sem_init(&obeyed, 0, 0);

	for (int i = 2; i < argc; i++)
		obey(argv[i]);
	puts("ready");
	for (int count = 1; fgets(line, sizeof(line), stdin); count++) {
		obey(line);
		printf("done %d\n", count);
	}
	for (;;)
		pause();
}
