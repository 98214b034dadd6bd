// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <endian.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "rdmares/owners.h"
#include "rdmares/reply.h"
#include "rdmares/table.h"
#include "unit.h"

#define EXITED_THREAD 99

static struct rdmares res;
static _Alignas(struct nlmsghdr) char bytes[1024];

static struct nlmsghdr *start_reply(void)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(bytes);

	mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, 3);
	return message;
}

START_TEST(each_port_has_its_own_qp_1)
{
	struct nlmsghdr *message = start_reply();
	struct nlattr *table = mnl_attr_nest_start(message, RDMA_NLDEV_ATTR_RES_QP);

	for (uint32_t port = 2; port; port--) {
		struct nlattr *entry = mnl_attr_nest_start(message, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

		mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_PORT_INDEX, port);
		mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_RES_LQPN, 1);
		mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_MAX + 5, 0);
		mnl_attr_nest_end(message, entry);
	}
	mnl_attr_nest_end(message, table);

	/* A dump may also repeat itself. */
	rdmares_parse_objects(message, RDMARES_QP, &res.tables[RDMARES_QP]);
	rdmares_parse_objects(message, RDMARES_QP, &res.tables[RDMARES_QP]);
	rdmares_table_sort(&res.tables[RDMARES_QP]);

	const struct rdmares_object *qp = rdmares_find(&res, RDMARES_QP, 3, rdmares_qp_id(1, 2));

	ck_assert_uint_eq(res.tables[RDMARES_QP].count, 2);
	ck_assert(qp->port == 2 && qp->qp.lqpn == 1 && qp->qp.rq_psn == RDMARES_NONE);
}

START_TEST(native_infiniband_address_is_a_gid_and_a_port)
{
	struct nlmsghdr *message = start_reply();
	uint64_t address[16] = { 0, htobe64(0xfe80ULL << 48), htobe64(7), htobe64(0x013f1c06) };
	uint16_t family = AF_IB;
	char text[INET6_ADDRSTRLEN];

	memcpy(address, &family, sizeof(family));
	mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_RES_CM_IDN, 8);
	mnl_attr_put(message, RDMA_NLDEV_ATTR_RES_SRC_ADDR, sizeof(address), address);
	mnl_attr_put(message, RDMA_NLDEV_ATTR_RES_DST_ADDR, 4, address);
	rdmares_parse_objects(message, RDMARES_CM_ID, &res.tables[RDMARES_CM_ID]);

	const struct rdmares_cm_id *cm_id = &rdmares_find(&res, RDMARES_CM_ID, 3, 8)->cm_id;

	ck_assert_str_eq(inet_ntop(AF_INET6, &cm_id->source.v6.sin6_addr, text, sizeof(text)),
			 "fe80::7");
	ck_assert_uint_eq(ntohs(cm_id->source.v6.sin6_port), 7174);
	ck_assert_uint_eq(cm_id->destination.any.sa_family, AF_UNSPEC);
}

/* Threads 10 to 19 belong to process 10, and so on. */
static pid_t process_of(pid_t thread)
{
	return thread == EXITED_THREAD ? 0 : thread / 10 * 10;
}

/* `parent` is a PD, a context or a QP, as the kind has it. */
static void add(struct rdmares *to, enum rdmares_kind kind, uint32_t id, uint32_t parent,
		pid_t creator)
{
	struct rdmares_object *object = rdmares_table_add(&to->tables[kind]);

	*object = (struct rdmares_object){
		.id = id, .pdn = parent, .ctxn = parent, .creator = creator, .cm_id.lqpn = parent
	};
}

static pid_t owner_of(enum rdmares_kind kind, uint32_t id)
{
	return rdmares_find(&res, kind, 0, id)->owner.pid;
}

START_TEST(a_cm_id_tells_the_owner_of_a_whole_context)
{
	add(&res, RDMARES_CONTEXT, 1, RDMARES_NONE, 0);
	add(&res, RDMARES_CQ, 2, 1, 0);
	add(&res, RDMARES_PD, 3, 1, EXITED_THREAD);
	add(&res, RDMARES_QP, 17, 3, 0);
	add(&res, RDMARES_CM_ID, 4, 17, 12);
	rdmares_find_owners(&res, NULL, process_of);
	ck_assert_int_eq(owner_of(RDMARES_CQ, 2), 10);
	ck_assert_int_eq(owner_of(RDMARES_PD, 3), 10);
}

START_TEST(a_forked_child_keeps_what_it_made)
{
	add(&res, RDMARES_PD, 3, 1, 10);
	add(&res, RDMARES_QP, 17, 3, 20);
	add(&res, RDMARES_QP, 18, 3, 0);
	rdmares_find_owners(&res, NULL, process_of);
	ck_assert_int_eq(owner_of(RDMARES_QP, 17), 20);
	ck_assert_int_eq(owner_of(RDMARES_QP, 18), 10);
}

START_TEST(an_owner_is_remembered_when_its_thread_exits)
{
	struct rdmares previous = { 0 };

	add(&previous, RDMARES_CONTEXT, 1, RDMARES_NONE, 11);
	rdmares_find_owners(&previous, NULL, process_of);
	add(&res, RDMARES_CONTEXT, 1, RDMARES_NONE, 0);
	add(&res, RDMARES_CONTEXT, 2, RDMARES_NONE, 0);
	add(&res, RDMARES_CQ, 2, 1, 0);
	rdmares_find_owners(&res, &previous, process_of);
	ck_assert_int_eq(owner_of(RDMARES_CQ, 2), 10);
	ck_assert_int_eq(owner_of(RDMARES_CONTEXT, 2), 0);
	rdmares_free(&previous);
}

START_TEST(a_process_that_exits_after_the_dump_leaves_no_orphans)
{
	add(&res, RDMARES_PD, 3, 1, EXITED_THREAD);
	add(&res, RDMARES_MR, 5, 3, EXITED_THREAD);
	rdmares_find_owners(&res, NULL, process_of);
	ck_assert_uint_eq(res.tables[RDMARES_PD].count + res.tables[RDMARES_MR].count, 0);
}

static void forget(void)
{
	rdmares_free(&res);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, forget);
	tcase_add_test(tests, each_port_has_its_own_qp_1);
	tcase_add_test(tests, native_infiniband_address_is_a_gid_and_a_port);
	tcase_add_test(tests, a_cm_id_tells_the_owner_of_a_whole_context);
	tcase_add_test(tests, a_forked_child_keeps_what_it_made);
	tcase_add_test(tests, an_owner_is_remembered_when_its_thread_exits);
	tcase_add_test(tests, a_process_that_exits_after_the_dump_leaves_no_orphans);
}
