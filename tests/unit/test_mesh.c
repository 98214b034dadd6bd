// SPDX-License-Identifier: MIT
/* rdmadoctor mesh on simulated clusters: its schedule, and the causes that it finds. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "mesh/launch.h"
#include "mesh/schedule.h"
#include "mesh/survey.h"
#include "unit.h"

#define NICS 8
#define GOOD ((struct link_record){ OUTCOME_GOOD, 0, 4096, 3000, 390000 })
#define LOST ((struct link_record){ OUTCOME_NO_ANSWER })
#define SMALL ((struct link_record){ OUTCOME_BLACK_HOLE, 0, 1024 })

struct end {
	uint32_t host, nic;
};

/* What one end does to a link. The link is as bad as its worse end makes it. */
typedef struct link_record fabric_model(struct end own, struct end other);

static struct link_record healthy(struct end own, struct end other)
{
	return GOOD;
}

static struct link_record dead_nic(struct end own, struct end other)
{
	return own.host == 1 && own.nic == 5 ? LOST : GOOD;
}

static struct link_record dead_host(struct end own, struct end other)
{
	return own.host == 2 ? LOST : GOOD;
}

static struct link_record dead_rail(struct end own, struct end other)
{
	return own.nic == 3 ? LOST : GOOD;
}

static struct link_record separate_rails(struct end own, struct end other)
{
	return own.nic != other.nic ? LOST : GOOD;
}

static struct link_record dead_nic_on_separate_rails(struct end own, struct end other)
{
	return own.nic != other.nic ? LOST : dead_nic(own, other);
}

static struct link_record small_mtu_at_nic(struct end own, struct end other)
{
	return own.host == 1 && own.nic == 5 ? SMALL : GOOD;
}

static struct link_record small_mtu_between_rails(struct end own, struct end other)
{
	return own.nic != other.nic ? SMALL : GOOD;
}

static struct link_record slow_nic(struct end own, struct end other)
{
	struct link_record link = GOOD;

	link.mbps = own.host == 1 && own.nic == 5 ? 190000 : link.mbps;
	return link;
}

static struct link_record busy_at_times(struct end own, struct end other)
{
	struct link_record link = GOOD;

	link.mbps = (own.host + own.nic + other.nic) % 4 ? link.mbps : 20000;
	return link;
}

static struct link_record dead_pair(struct end own, struct end other)
{
	return own.host == 0 && other.host == 1 ? LOST : GOOD;
}

static struct link_record dead_link(struct end own, struct end other)
{
	return own.host == 0 && other.host == 1 && own.nic == 2 && other.nic == 6 ? LOST : GOOD;
}

static struct link_record dead_fabric(struct end own, struct end other)
{
	return LOST;
}

static const struct scenario {
	fabric_model *model;
	size_t findings;
	const char *says;
} scenarios[] = {
	{ healthy, 0, "links work.\n" },
	{ busy_at_times, 0, "links work.\n" },
	{ dead_nic, 1,
	  "error[addr-unreachable]: nothing gets through to or from the NIC n1 mlx5_5:1\n" },
	{ dead_host, 1, "to or from the host n2, on any NIC" },
	{ dead_rail, 1, "on the rail mlx5_3:1, on any host" },
	{ separate_rails, 1, "warning[addr-unreachable]: rails cannot cross" },
	{ dead_nic_on_separate_rails, 2, "to or from the NIC n1 mlx5_5:1\n" },
	{ small_mtu_at_nic, 1,
	  "error[mtu-black-hole]: full-size packets are lost to or from the NIC n1" },
	{ small_mtu_between_rails, 1, "error[mtu-black-hole]: rails cannot cross" },
	{ slow_nic, 1, "n1 mlx5_5:1 moves at most 190 Gb/s, while the rail's other NICs move 390" },
	{ dead_pair, 1, "nothing gets through between n" },
	{ dead_link, 1, "on 1 link, whose NICs work with others" },
	{ dead_fabric, 1, "between any two hosts" },
};

static void add_meeting(struct buf *results, fabric_model *model, uint32_t from, uint32_t to)
{
	buf_bytes(results, &(struct meeting_record){ { from, to } }, sizeof(struct meeting_record));
	for (uint32_t i = 0; i < NICS * NICS; i++) {
		struct end a = { from, i / NICS }, b = { to, i % NICS };
		struct link_record one = model(a, b), other = model(b, a);

		buf_bytes(results,
			  one.outcome < other.outcome || one.mbps < other.mbps ? &one : &other,
			  sizeof(one));
	}
}

static void simulate(struct survey *survey, fabric_model *model, uint32_t hosts)
{
	static struct host_record record = { .nic_count = NICS };
	uint32_t rounds = count_rounds(hosts, DEFAULT_ROUNDS);
	struct buf results = { 0 };

	start_survey(survey, hosts, rounds);
	for (uint32_t host = 0; host < hosts; host++) {
		snprintf(record.name, sizeof(record.name), "n%u", host);
		for (int i = 0; i < NICS; i++) {
			record.nics[i] =
				(struct nic_record){ "", { .mtu = 4096 }, FABRIC_ROCE, 400 };
			snprintf(record.nics[i].label, sizeof(record.nics[i].label), "mlx5_%d:1",
				 i);
		}
		add_host(survey, host, &record);
		survey->hosts[host].attendance = TOOK_PART;
		for (uint32_t round = 0; round < rounds; round++) {
			uint32_t partner = partner_in_round(host, round, rounds, hosts);

			if (partner != NO_PARTNER && host < partner)
				add_meeting(&results, model, host, partner);
		}
	}
	ck_assert(add_results(survey, &results));
	label_hosts(survey, (struct words){ 0 });
	buf_free(&results);
}

START_TEST(the_cause_is_found_at_any_size_and_fits_a_screen)
{
	static const uint32_t sizes[] = { 3, 16, 1000 };
	static struct survey surveys[COUNT(scenarios)][COUNT(sizes)];
	static struct report reports[COUNT(scenarios)][COUNT(sizes)];

	for (size_t size = 0; size < COUNT(sizes); size++) {
		struct survey *survey = &surveys[_i][size];
		struct report *report = &reports[_i][size];
		struct buf text = { 0 };
		size_t lines = 0;

		simulate(survey, scenarios[_i].model, sizes[size]);
		start_report(report, 0);
		judge_survey(survey, report);
		print_survey(&text, false, survey, report);
		for (size_t i = 0; i < text.length; i++)
			lines += text.data[i] == '\n';

		bool is_right = report->count == scenarios[_i].findings && lines <= 50 &&
				strstr(buf_text(&text), scenarios[_i].says);

		if (!is_right || getenv("SHOW_FINDINGS"))
			fputs(buf_text(&text), stderr);
		buf_free(&text);
		ck_assert_msg(is_right, "%u hosts: expected %s", sizes[size], scenarios[_i].says);
	}
}
END_TEST

/* Returns how many pairs meet, after checking that rounds are disjoint and no pair meets twice. */
static size_t check_schedule(uint32_t hosts, uint32_t rounds)
{
	bool *met = allocate_array(hosts, hosts), is_sound = true;
	size_t pairs = 0;

	for (uint32_t round = 0; round < rounds; round++) {
		for (uint32_t host = 0; host < hosts; host++) {
			uint32_t partner = partner_in_round(host, round, rounds, hosts);

			if (partner == NO_PARTNER)
				continue;
			is_sound &= partner < hosts && partner != host &&
				    !met[host * hosts + partner] &&
				    partner_in_round(partner, round, rounds, hosts) == host;
			met[host * hosts + partner % hosts] = true;
			pairs += host < partner;
		}
	}
	free(met);
	ck_assert_msg(is_sound, "%u hosts in %u rounds", hosts, rounds);
	return pairs;
}

START_TEST(all_rounds_bring_every_pair_together_once)
{
	for (uint32_t hosts = 1; hosts < 70; hosts++) {
		ck_assert_uint_eq(check_schedule(hosts, count_rounds(hosts, UINT32_MAX)),
				  hosts * (hosts - 1) / 2);
		for (uint32_t wanted = 1; wanted <= DEFAULT_ROUNDS; wanted++)
			check_schedule(hosts, count_rounds(hosts, wanted));
	}
}
END_TEST

/*
 * A meeting starts when both hosts are free, and takes from 1 to 2 s. The mark of host 0 spreads by
 * meetings, and reaches all hosts only if no split of the fabric can go unnoticed.
 */
START_TEST(a_thousand_hosts_take_no_more_rounds_than_sixteen)
{
	uint32_t hosts = 1000 + _i, rounds = count_rounds(hosts, DEFAULT_ROUNDS),
		 free_at_ms[1001] = { 0 };
	uint32_t last_ms = 0, marked = 1;
	bool is_marked[1001] = { true };

	ck_assert_uint_eq(rounds, count_rounds(16, UINT32_MAX));
	ck_assert_uint_eq(check_schedule(hosts, rounds), rounds * 500);
	srandom(1);
	for (uint32_t step = 0; step < rounds * hosts; step++) {
		uint32_t host = step % hosts,
			 partner = partner_in_round(host, step / hosts, rounds, hosts);

		if (partner == NO_PARTNER || partner < host)
			continue;

		uint32_t start = free_at_ms[host] > free_at_ms[partner] ? free_at_ms[host] :
									  free_at_ms[partner];

		free_at_ms[host] = free_at_ms[partner] = start + 1000 + random() % 1000;
		last_ms = free_at_ms[host] > last_ms ? free_at_ms[host] : last_ms;
	}
	ck_assert_uint_le(last_ms, 30000);
	for (uint32_t before = 0; marked > before;) {
		before = marked;
		for (uint32_t step = 0; step < 2 * hosts; step++) {
			uint32_t partner = partner_in_round(step / 2, step % 2, rounds, hosts);

			if (is_marked[step / 2] && partner != NO_PARTNER && !is_marked[partner])
				is_marked[partner] = true, marked++;
		}
	}
	ck_assert_uint_eq(marked, hosts);
}
END_TEST

START_TEST(slurms_host_lists_are_expanded)
{
	ck_assert_str_eq(joined(expand_host_list("gpu[08-10,7],login,r[1-2]n[1-2]", 99), " "),
			 "gpu08 gpu09 gpu10 gpu7 login r1n1 r1n2 r2n1 r2n2");
	ck_assert_uint_eq(expand_host_list("n[0-99999999999][9-1]", 5).count, 5);
	ck_assert_str_eq(joined(expand_host_list("n[1-", 5), " "), "n[1-");
}
END_TEST

START_TEST(a_host_that_ended_is_not_blamed_on_its_links)
{
	static struct survey survey;
	static struct report report;

	simulate(&survey, dead_host, 4);
	survey.hosts[2].attendance = LEFT_EARLY;
	excuse_departures(&survey);
	judge_survey(&survey, &report);
	ck_assert_uint_eq(report.count, 1);
	ck_assert_int_eq(report.entries[0]->finding.rule, RULE_HOST_MISSING);
}
END_TEST

START_TEST(a_run_that_skipped_a_pair_does_not_pass)
{
	static struct survey survey;
	static struct report report;

	simulate(&survey, healthy, 5);
	survey.meetings--;
	judge_survey(&survey, &report);
	ck_assert_int_eq(exit_status(&report), EXIT_UNFIT);
}
END_TEST

START_TEST(damaged_results_are_refused)
{
	static struct survey survey;
	struct buf results = { 0 };

	simulate(&survey, healthy, 2);
	add_meeting(&results, healthy, 0, 1);
	results.length--;
	ck_assert(!add_results(&survey, &results));
	results.length = 0;
	add_meeting(&results, healthy, 0, 2);
	ck_assert(!add_results(&survey, &results));
	buf_free(&results);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_set_timeout(tests, 120);
	tcase_add_loop_test(tests, the_cause_is_found_at_any_size_and_fits_a_screen, 0,
			    COUNT(scenarios));
	tcase_add_test(tests, all_rounds_bring_every_pair_together_once);
	tcase_add_loop_test(tests, a_thousand_hosts_take_no_more_rounds_than_sixteen, 0, 2);
	tcase_add_test(tests, slurms_host_lists_are_expanded);
	tcase_add_test(tests, a_host_that_ended_is_not_blamed_on_its_links);
	tcase_add_test(tests, a_run_that_skipped_a_pair_does_not_pass);
	tcase_add_test(tests, damaged_results_are_refused);
}
