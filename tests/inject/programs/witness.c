// SPDX-License-Identifier: MIT
/* Prints what a program sees of injected faults: witness SCENARIO. */
#include <poll.h>
#include <string.h>

#include "rig.h"

static struct rig rig;

/* Prints the numbers of the registrations that fail, and their errno. */
static void registrations(void)
{
	for (int number = 2; number <= 40; number++) {
		struct ibv_mr *mr = ibv_reg_mr(rig.pd, rig.buffer, 64, RIG_ACCESS);

		if (mr)
			must_succeed(ibv_dereg_mr(mr));
		else
			printf("%d:%d\n", number, errno);
	}
}

static enum ibv_qp_state state_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	must_succeed(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

/* Posts three writes at once and then a fourth. Prints refusals, statuses and the QP's state. */
static void write_on(struct ibv_qp *qp)
{
	int outstanding = 0;

	for (int wr_id = 1; wr_id <= 4; wr_id++) {
		int error = rig_write(&rig, qp, wr_id);

		if (error)
			printf("refused:%d ", error);
		outstanding += !error;
		for (; wr_id >= 3 && outstanding; outstanding--)
			printf("%d ", rig_wait(rig.cq).status);
	}
	puts(state_of(qp) == IBV_QPS_ERR ? "ERR" : "RTS");
}

static void writes(void)
{
	for (int i = 0; i < 2; i++) {
		struct ibv_qp *qp = rig_loop(&rig, 8);

		write_on(qp);
		must_succeed(ibv_destroy_qp(qp));
	}
}

/* Uses ibv_wr_*() and an extended CQ. */
static void batches(void)
{
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 8, .wc_flags = IBV_WC_EX_WITH_QP_NUM };
	struct ibv_cq_ex *cq = must(ibv_create_cq_ex(rig.context, &cq_attr));
	struct ibv_qp_init_attr_ex attr = rig_qp_attr(&rig, 8);

	attr.send_cq = ibv_cq_ex_to_cq(cq);
	attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;

	struct ibv_qp *plain = must(ibv_create_qp_ex(rig.context, &attr));
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(plain);

	rig_connect(&rig, plain, plain->qp_num);
	for (int wr_id = 1; wr_id <= 4; wr_id++) {
		ibv_wr_start(qp);
		qp->wr_id = wr_id;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_rdma_write(qp, rig.mr->rkey, (uintptr_t)rig.buffer + 64);
		ibv_wr_set_sge(qp, rig.mr->lkey, (uintptr_t)rig.buffer, 64);

		int error = ibv_wr_complete(qp);

		if (error) {
			printf("refused:%d ", error);
			continue;
		}
		while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }))
			continue;
		printf("%d=%d ", (int)cq->wr_id, cq->status);
		ibv_end_poll(cq);
	}
	must_succeed(ibv_destroy_qp(plain));
	must_succeed(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

/* Writes once, and then waits for an event as an event loop does. */
static void event(void)
{
	struct ibv_qp *qp = rig_loop(&rig, 8);
	struct ibv_async_event async;

	must_succeed(rig_write(&rig, qp, 1));
	must(poll(&(struct pollfd){ rig.context->async_fd, POLLIN }, 1, 60000) == 1);
	must_succeed(ibv_get_async_event(rig.context, &async));
	printf("%s%s\n", ibv_event_type_str(async.event_type),
	       async.element.qp == qp ? " of the QP" : "");
	ibv_ack_async_event(&async);
	must_succeed(ibv_destroy_qp(qp));
}

/* Its error path destroys the CQ before the QP. */
static void careless(void)
{
	struct ibv_qp *qp = rig_loop(&rig, 8);

	must_succeed(rig_write(&rig, qp, 1));
	if (rig_wait(rig.cq).status)
		must(ibv_destroy_cq(rig.cq));
	must_succeed(ibv_destroy_qp(qp));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "registrations", registrations },
		{ "writes", writes },
		{ "batches", batches },
		{ "event", event },
		{ "careless", careless },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name))
			continue;
		rig = rig_open(NULL);
		scenarios[i].run();
		rig_close(&rig);
		return 0;
	}
	errx(2, "no such scenario");
}
