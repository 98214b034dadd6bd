// SPDX-License-Identifier: MIT
/*
 * Provokes one thing that only the kernel sees, in the lab. It prints the number of the QP that is
 * concerned, and exits with 0 if all went as wrong as planned.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define QKEY 0x1111
#define OTHER_QKEY 0x2222
#define ABSENT_QP 0xabcde
#define GID_INDEX 1
#define GRH_SIZE 40
#define MESSAGE 64

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct ibv_ah_attr here = { .is_global = 1, .port_num = 1 };
static char memory[1 << 20];

static void open_device(const char *name)
{
	for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++) {
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	}
	MUST(context);
	MUST(pd = ibv_alloc_pd(context));
	MUST(cq = ibv_create_cq(context, 64, NULL, NULL, 0));
	MUST(mr = ibv_reg_mr(pd, memory, 4096, IBV_ACCESS_LOCAL_WRITE));
	MUST(!ibv_query_gid(context, 1, GID_INDEX, &here.grh.dgid));
	here.grh.sgid_index = GID_INDEX;
	here.grh.hop_limit = 64;
}

static struct ibv_qp *make_qp(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { 16, 16, 1, 1 },
					 .qp_type = type,
					 .sq_sig_all = 1 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	MUST(qp);
	MUST(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				    (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
	return qp;
}

static struct ibv_qp *start_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR,
				    .path_mtu = IBV_MTU_1024,
				    .dest_qp_num = peer,
				    .ah_attr = here,
				    .min_rnr_timer = 1,
				    /* 4 ms, or too long for a slow peer to get a packet twice. */
				    .timeout = peer == ABSENT_QP ? 10 : 25,
				    .retry_cnt = 1 };
	int to_receive = IBV_QP_STATE;
	int to_send = IBV_QP_STATE | IBV_QP_SQ_PSN;

	if (qp->qp_type != IBV_QPT_UD)
		to_receive |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (qp->qp_type == IBV_QPT_RC) {
		to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			   IBV_QP_MAX_QP_RD_ATOMIC;
	}
	MUST(!ibv_modify_qp(qp, &attr, to_receive));
	attr.qp_state = IBV_QPS_RTS;
	MUST(!ibv_modify_qp(qp, &attr, to_send));
	return qp;
}

static struct ibv_qp *datagram_qp(void)
{
	return start_qp(make_qp(IBV_QPT_UD), 0);
}

static void post_receive(struct ibv_qp *qp, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)memory, length, mr->lkey };
	struct ibv_recv_wr *bad;

	MUST(!ibv_post_recv(qp, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 }, &bad));
}

static struct ibv_wc next_completion(void)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(1000);
	return wc;
}

static void post_send(struct ibv_qp *qp, uint32_t target, uint32_t qkey)
{
	struct ibv_sge sge = { (uintptr_t)memory, MESSAGE, mr->lkey };
	struct ibv_send_wr request = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_send_wr *bad;

	if (qp->qp_type == IBV_QPT_UD) {
		MUST(request.wr.ud.ah = ibv_create_ah(pd, &here));
		request.wr.ud.remote_qpn = target;
		request.wr.ud.remote_qkey = qkey;
	}
	MUST(!ibv_post_send(qp, &request, &bad));
}

static enum ibv_wc_status send_to(struct ibv_qp *qp, uint32_t target, uint32_t qkey)
{
	post_send(qp, target, qkey);
	return next_completion().status;
}

/* Nothing tells when a responder has dropped a packet, so the test says when it has seen that. */
static uint32_t await_test(uint32_t qp_num)
{
	while (getchar() != EOF)
		continue;
	return qp_num;
}

static uint32_t wrong_qkey(void)
{
	struct ibv_qp *target = datagram_qp();

	post_receive(target, GRH_SIZE + MESSAGE);
	MUST(!send_to(datagram_qp(), target->qp_num, OTHER_QKEY));
	return target->qp_num;
}

static uint32_t no_such_qp(void)
{
	MUST(send_to(start_qp(make_qp(IBV_QPT_RC), ABSENT_QP), 0, 0) == IBV_WC_RETRY_EXC_ERR);
	return ABSENT_QP;
}

static uint32_t not_ready(void)
{
	struct ibv_qp *target = make_qp(IBV_QPT_UD);

	MUST(!send_to(datagram_qp(), target->qp_num, QKEY));
	return target->qp_num;
}

/* Three datagrams arrive, and one is dropped. */
static uint32_t no_receive_ud(void)
{
	struct ibv_qp *target = datagram_qp();
	struct ibv_qp *sender = datagram_qp();

	for (int i = 0; i < 3; i++)
		post_receive(target, GRH_SIZE + MESSAGE);
	for (int i = 0; i < 4; i++)
		post_send(sender, target->qp_num, QKEY);
	for (int i = 0; i < 3 + 4; i++)
		MUST(!next_completion().status);
	return await_test(target->qp_num);
}

static uint32_t no_receive_on(enum ibv_qp_type type, enum ibv_wc_status expected)
{
	struct ibv_qp *target = make_qp(type);
	struct ibv_qp *sender = start_qp(make_qp(type), target->qp_num);

	start_qp(target, sender->qp_num);
	MUST(send_to(sender, 0, 0) == expected);
	return await_test(target->qp_num);
}

static uint32_t no_receive_uc(void)
{
	return no_receive_on(IBV_QPT_UC, IBV_WC_SUCCESS);
}

static uint32_t no_receive_rc(void)
{
	return no_receive_on(IBV_QPT_RC, IBV_WC_RNR_RETRY_EXC_ERR);
}

static uint32_t too_small(void)
{
	struct ibv_qp *target = datagram_qp();

	post_receive(target, MESSAGE);
	MUST(!send_to(datagram_qp(), target->qp_num, QKEY));
	return await_test(target->qp_num);
}

/* A good UD SEND but for its ICRC, over the veth pair to a QP of ours on rxeb. */
static uint32_t bad_icrc(void)
{
	struct ibv_qp *target = datagram_qp();
	struct sockaddr_in to = { AF_INET, htons(4791) };
	uint32_t words[] = { htonl(0x6400ffff), htonl(target->qp_num),
			     htonl(7),		htonl(QKEY),
			     htonl(99),		0xbadc0de };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	memcpy(&to.sin_addr, here.grh.dgid.raw + 12, sizeof(to.sin_addr));
	post_receive(target, GRH_SIZE + MESSAGE);
	MUST(!setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "va", sizeof("va")));
	MUST(sendto(fd, words, sizeof(words), 0, (struct sockaddr *)&to, sizeof(to)) > 0);
	return await_test(target->qp_num);
}

static uint32_t failures(void)
{
	struct ibv_qp *qp = make_qp(IBV_QPT_RC);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR, .port_num = 9 };
	struct ibv_qp_init_attr huge = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1 << 30, 1, 1, 1 }, .qp_type = IBV_QPT_RC
	};

	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == EINVAL);
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_PORT) == EINVAL);
	MUST(!ibv_create_qp(pd, &huge));
	MUST(!ibv_create_cq(context, 1 << 30, NULL, NULL, 0));
	MUST(!ibv_reg_mr(pd, memory, 4096, IBV_ACCESS_REMOTE_WRITE));
	MUST(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 65536, 65536 }));
	MUST(!ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE) && errno == ENOMEM);
	return qp->qp_num;
}

static uint32_t cq_overrun(void)
{
	struct ibv_async_event event;

	MUST(cq = ibv_create_cq(context, 1, NULL, NULL, 0));

	struct ibv_qp *qp = datagram_qp();

	for (int i = 0; i <= cq->cqe; i++)
		post_send(qp, ABSENT_QP, QKEY);
	MUST(!ibv_get_async_event(context, &event) && event.event_type == IBV_EVENT_CQ_ERR);
	ibv_ack_async_event(&event);
	return qp->qp_num;
}

/* Its objects are left to the exit on purpose. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
	return 1;
}

int main(int argc, char **argv)
{
#define MISHAP(name)        \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		uint32_t (*provoke)(void);
	} mishaps[] = {
		MISHAP(wrong_qkey),    MISHAP(no_such_qp),    MISHAP(not_ready),
		MISHAP(no_receive_ud), MISHAP(no_receive_uc), MISHAP(no_receive_rc),
		MISHAP(too_small),     MISHAP(bad_icrc),      MISHAP(failures),
		MISHAP(cq_overrun),
	};

	for (size_t i = 0; argc == 2 && i < sizeof(mishaps) / sizeof(*mishaps); i++) {
		if (strcmp(argv[1], mishaps[i].name) != 0)
			continue;
		open_device(mishaps[i].provoke == bad_icrc ? "rxeb" : "rxe0");
		printf("%u\n", mishaps[i].provoke());
		return 0;
	}
	errx(2, "usage: mishap NAME");
}
