// SPDX-License-Identifier: MIT
/* What the lab cannot show: fast adapters, other hosts' QP numbers, and container runtimes. */
#include "rdmares/constants.h"
#include "rdmares/table.h"
#include "sampler/process.h"
#include "sampler/psn.h"
#include "sampler/steps.h"
#include "table/format.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct {
	uint32_t old;
	uint32_t psn;
	uint64_t port_packets;
	uint64_t link_rate;
	struct rate expected;
} psn_cases[] = {
	{ 100, 300, 400, RDMARES_UNKNOWN, { 100 } },
	{ PSN_SPACE - 50, 150, 400, RDMARES_UNKNOWN, { 100 } },
	/* The port carried enough for a whole turn more, or just too few. */
	{ 100, 300, PSN_SPACE + 200, RDMARES_UNKNOWN, { 100, true } },
	{ 100, 300, PSN_SPACE + 199, RDMARES_UNKNOWN, { 100 } },
	{ 100, 100, 5ULL * PSN_SPACE, RDMARES_UNKNOWN, { 0 } },
	/* With no counter, the link rate bounds it. */
	{ 100, 300, RDMARES_UNKNOWN, 1000000000, { 100 } },
	{ 100, 300, RDMARES_UNKNOWN, 100000000000, { 100, true } },
	{ 100, 300, RDMARES_UNKNOWN, RDMARES_UNKNOWN, { 100, true } },
	/* A retransmission, and a QP that was reset and connected again. */
	{ 300, 290, 400, RDMARES_UNKNOWN, { NAN } },
	{ 100, 9000000, 400, RDMARES_UNKNOWN, { NAN } },
};

START_TEST(psn_rates)
{
	struct port port = { .packets_moved = psn_cases[_i].port_packets,
			     .bits_per_second = psn_cases[_i].link_rate };
	struct rate rate = psn_rate(psn_cases[_i].old, psn_cases[_i].psn, &port, 2);

	if (isnan(psn_cases[_i].expected.per_second))
		ck_assert_double_nan(rate.per_second);
	else
		ck_assert_double_eq(rate.per_second, psn_cases[_i].expected.per_second);
	ck_assert_int_eq(rate.at_least, psn_cases[_i].expected.at_least);
}

START_TEST(frozen_psns_give_no_rate)
{
	struct rdmares_qp qp = { .type = RDMARES_QP_RC };

	ck_assert(psns_are_live(&(struct rdmares_device){ .driver = "mlx5" }, &qp));
	ck_assert(!psns_are_live(&(struct rdmares_device){ .driver = "efa" }, &qp));
	ck_assert(!psns_are_live(&(struct rdmares_device){ .protocol = "iw" }, &qp));
}

/* Two QPs that name each other, each as its device, number, send PSN and receive PSN. */
static const struct {
	uint32_t ends[2][4];
	bool peers;
} peer_cases[] = {
	{ { { 0, 17, 5000, 900000 }, { 0, 18, 900010, 4990 } }, true },
	{ { { 0, 17, 3, 900000 }, { 1, 17, 900000, PSN_SPACE - 3 } }, true },
	/* Each is connected to another host, which happens to use the same numbers. */
	{ { { 0, 17, 5000, 900000 }, { 0, 18, 7000000, 300000 } }, false },
	{ { { 0, 17, 0, 0 }, { 1, 17, 0, 0 } }, false },
};

START_TEST(local_peers)
{
	struct snapshot *snapshot = snapshot_new();
	struct rdmares *res = &snapshot->res;

	res->devices = allocate_array(2, sizeof(*res->devices));
	res->devices[1].index = 1;
	res->device_count = 2;
	for (int i = 0; i < 2; i++) {
		const uint32_t *end = peer_cases[_i].ends[i];

		*rdmares_table_add(&res->tables[RDMARES_QP]) = (struct rdmares_object){
			.device = end[0],
			.id = end[1],
			.qp = { end[1], peer_cases[_i].ends[!i][1], end[2], end[3], RDMARES_QP_RC,
				RDMARES_QP_RTS },
		};
	}
	sample_qps(snapshot, NULL);
	ck_assert_ptr_eq(snapshot->qps[0].peer,
			 peer_cases[_i].peers ? &res->tables[RDMARES_QP].objects[1] : NULL);
	ck_assert(!snapshot->qps[0].peer_is_certain);
	snapshot_release(snapshot);
}

static const char *const cgroup_cases[][2] = {
	{ "0::/system.slice/docker-" ID ".scope\n", "docker:0123456789ab" },
	{ "4:rdma:/\n3:memory:/docker/" ID "\n0::/\n", "docker:0123456789ab" },
	{ "0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID ".scope\n",
	  "k8s:0123456789ab" },
	{ "0::/machine.slice/libpod-" ID ".scope/container\n", "podman:0123456789ab" },
	{ "0::/lxc.payload.web/init.scope\n", "lxc:web" },
	{ "0::/machine.slice/machine-build.scope/payload\n", "machine:build" },
	{ "0::/system.slice/slurmstepd.scope/job_4711/step_0/user\n", "slurm:4711" },
	{ "0::/system.slice/docker.service\n", "" },
	{ "0::/job_runner\n", "" },
	{ "", "" },
};

START_TEST(containers)
{
	struct process process = { 0 };

	process_parse_cgroup(&process, cgroup_cases[_i][0]);
	ck_assert_str_eq(process.container, cgroup_cases[_i][1]);
}

static const struct {
	double value;
	enum unit unit;
	const char *text;
} quantity_cases[] = {
	{ NAN, UNIT_RATE, "-" },
	{ 0, UNIT_RATE, "0" },
	{ 0.01, UNIT_RATE, "0.1" },
	{ 999.7, UNIT_RATE, "1.00k" },
	{ 12399, UNIT_RATE, "12.3k" },
	{ 1000, UNIT_BYTES, "0.97K" },
	{ -3 * 0x1p20, UNIT_BYTES, "-3.00M" },
	{ 0x1p64, UNIT_BYTES, "16.0E" },
	{ 2.5e9, UNIT_BITS_PER_SECOND, "2.5Gb/s" },
	{ 0.999, UNIT_PERCENT, "99%" },
	{ 4e12, UNIT_NANOSECONDS, "4000s" },
};

START_TEST(quantities)
{
	struct buf text = { 0 };

	buf_quantity(&text, quantity_cases[_i].value, quantity_cases[_i].unit);
	ck_assert_str_eq(buf_text(&text), quantity_cases[_i].text);
	buf_free(&text);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, psn_rates, 0, COUNT(psn_cases));
	tcase_add_test(tests, frozen_psns_give_no_rate);
	tcase_add_loop_test(tests, local_peers, 0, COUNT(peer_cases));
	tcase_add_loop_test(tests, containers, 0, COUNT(cgroup_cases));
	tcase_add_loop_test(tests, quantities, 0, COUNT(quantity_cases));
}
