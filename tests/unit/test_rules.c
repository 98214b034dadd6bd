// SPDX-License-Identifier: MIT
/* Tells every story of rules/ in every shape. Set SHOW_FINDINGS to read what is said of them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rules/stories.h"
#include "unit.h"

#define SEEDS 40

static const struct shape shapes[] = {
	{ "one process" },
	{ "two processes, after much traffic", .two_processes = true, .warm = true },
	{ "two hosts", .two_hosts = true },
	{ "two hosts on InfiniBand", .two_hosts = true, .infiniband = true, .warm = true },
	{ "threads and ibv_wr_*", .threads = true, .warm = true },
	{ "SRQs", .two_processes = true, .srq = true },
	{ "rdma_cm", .two_hosts = true, .cm = true },
	{ "everything", .two_hosts = true, .infiniband = true, .threads = true, .srq = true,
	  .cm = true, .warm = true },
};

static const struct mistake *const lists[] = { call_mistakes,	  request_mistakes,
					       peer_mistakes,	  wait_mistakes,
					       verdict_mistakes,  adapter_mistakes,
					       lifetime_mistakes, buffer_mistakes };

static unsigned int failures;

/* Goes on after a failure, to show every story that a change has broken. */
static void expect(bool holds, const char *story, const char *expected)
{
	if (!holds || getenv("SHOW_FINDINGS"))
		fprintf(stderr, "%s%s (%s): expected %s\n%s\n", holds ? "" : "FAILED ", story,
			scene.shape.name, expected, buf_text(&scene.shown));
	failures += !holds;
	scene_free();
}

static bool found_only(enum rule rule)
{
	/* A note can be a warning in its graver cases. */
	return scene.found[rule] &&
	       (scene.alarms == 1 || (!scene.alarms && rule_info(rule)->severity == SEVERITY_NOTE));
}

static void tell_both_ways(const struct mistake *mistake, const struct shape *shape)
{
	scene_start(*shape);
	mistake->tell(true);
	scene_finish();
	expect(found_only(mistake->rule) && strstr(buf_text(&scene.shown), mistake->says),
	       mistake->name, mistake->says);

	scene_start(*shape);
	mistake->tell(false);
	scene_finish();
	expect(!scene.alarms && !scene.found[mistake->rule], mistake->name, "a silent near miss");
}

START_TEST(mistakes_are_found_and_near_misses_are_not)
{
	for (size_t i = 0; i < COUNT(lists); i++) {
		for (const struct mistake *mistake = lists[i]; mistake->name; mistake++) {
			if (!mistake->suits || mistake->suits(&shapes[_i]))
				tell_both_ways(mistake, &shapes[_i]);
		}
	}
	ck_assert_uint_eq(failures, 0);
}
END_TEST

START_TEST(every_rule_has_a_mistake_and_a_near_miss)
{
	/* The rules of the other files are judged from more than records, and tested with that. */
	static const enum rule verbs_rules[] = {
#define RULE(name, ...) RULE_##name,
#include "findings/rules/verbs.def"
	};
	bool covered[RULE_COUNT] = { 0 };

	for (size_t i = 0; i < COUNT(lists); i++) {
		for (const struct mistake *mistake = lists[i]; mistake->name; mistake++) {
			for (size_t shape = 0; shape < COUNT(shapes); shape++)
				covered[mistake->rule] |=
					!mistake->suits || mistake->suits(&shapes[shape]);
		}
	}
	for (size_t i = 0; i < COUNT(verbs_rules); i++)
		ck_assert_msg(covered[verbs_rules[i]], "no story for %s",
			      rule_info(verbs_rules[i])->id);
}
END_TEST

START_TEST(each_message_is_given_for_its_own_cause)
{
	for (const struct wording *wording = _i ? call_wordings : request_wordings; wording->tell;
	     wording++) {
		scene_start((struct shape){ "two processes", .two_processes = true });
		wording->tell(wording->variant);
		scene_finish();
		expect(scene.found[wording->rule] && scene.alarms <= 1 &&
			       strstr(buf_text(&scene.shown), wording->says),
		       rule_info(wording->rule)->id, wording->says);
	}
	ck_assert_uint_eq(failures, 0);
}
END_TEST

START_TEST(an_outage_is_found_unless_the_reply_may_be_lost)
{
	const bool is_lost_later = _i;
	struct program module = { "left", FIRST_MODULE_PID, FIRST_MODULE_PID };

	scene_start((struct shape){ "a kernel consumer" });
	client = server = &module;
	open_device(client, "dev0", 1);
	connect_pair(IBV_QPT_RC);
	FACT(client, lost, .count = 1, .reason = LOSS_KERNEL);
	idle(10);
	carry_out(work_of(here, IBV_WR_SEND, 64), IBV_WC_SUCCESS);
	idle(3000);
	if (is_lost_later)
		FACT(client, lost, .count = 1, .reason = LOSS_KERNEL);
	FACT(client, cma_connection_end, .head.present = HAS_HANDLE, .qp = here->qp);
	scene_finish();
	expect(is_lost_later ? !scene.found[RULE_CONNECTION_LOST] :
			       !!strstr(buf_text(&scene.shown), "a SEND of 64 bytes had no reply"),
	       "an outage", is_lost_later ? "no blame" : "a finding");
	ck_assert_uint_eq(failures, 0);
}
END_TEST

static void end_quietly(void)
{
	idle(5000);
	end_program(client, ENDING_EXIT, 0);
	if (server != client)
		end_program(server, ENDING_EXIT, 0);
	scene_finish();
}

START_TEST(legal_programs_get_no_alarm)
{
	for (const struct legal *legal = legal_stories; legal->name; legal++) {
		if (legal->suits && !legal->suits(&shapes[_i]))
			continue;
		scene_start(shapes[_i]);
		legal->tell();
		end_quietly();
		expect(!scene.alarms, legal->name, "silence");
	}
	ck_assert_uint_eq(failures, 0);
}
END_TEST

START_TEST(random_programs_get_only_the_mistake_put_in)
{
	for (unsigned int seed = _i * SEEDS; seed < (_i + 1U) * SEEDS; seed++) {
		char name[32];

		snprintf(name, sizeof(name), "seed %u", seed);
		scene_start(shapes[_i]);
		play_random_program(seed, false);
		end_quietly();
		expect(!scene.alarms, name, "silence");

		scene_start(shapes[_i]);

		enum rule rule = play_random_program(seed, true);

		end_quietly();
		expect(found_only(rule), name, rule_info(rule)->id);
	}
	ck_assert_uint_eq(failures, 0);
}
END_TEST

START_TEST(the_shortcut_changes_no_finding)
{
	struct shape shape = shapes[_i];

	for (unsigned int seed = 1; seed <= SEEDS; seed++) {
		char *shown[2];

		for (int stepwise = 0; stepwise < 2; stepwise++) {
			shape.stepwise = stepwise;
			shape.garble = seed;
			scene_start(shape);
			play_random_program(seed, seed % 2);
			end_quietly();
			ck_assert(scene.alarms && (scene.shortcuts == 0) == stepwise);
			shown[stepwise] = strdup(buf_text(&scene.shown));
			scene_free();
		}
		ck_assert_msg(!strcmp(shown[0], shown[1]), "they differ with seed %u", seed);
		free(shown[0]);
		free(shown[1]);
	}
}
END_TEST

/* A build farm or a shell loop: each process leaves a note, and the last makes a mistake. */
START_TEST(ended_processes_leave_nothing_behind)
{
	struct program passing;

	scene_start(shapes[0]);
	for (int i = 0; i < 25000; i++) {
		start_program(&passing, client->host, 1);
		end_program(&passing, ENDING_EXIT, 0);
		scene.shown.length = 0;
	}
	ck_assert_uint_eq(scene.found[RULE_LEAK], 25000);
	ck_assert_uint_le(scene.rules.findings.count, 256);
	ck_assert_uint_le(scene.model.ended.count, 256);
	scene_free();
}
END_TEST

START_TEST(a_process_that_is_replaced_leaves_no_probe_behind)
{
	scene_start(shapes[0]);
	for (int i = 0; i < 300; i++) {
		FAILS(client, ibv_alloc_dm, EINVAL, .context = client->context);
		play(client, EVENT_process, PHASE_ONCE, 0, &(process_event){ .comm = "app" }, "app",
		     3);
	}
	idle(3000);
	ck_assert_uint_eq(scene.found[RULE_CALL_FAILED], 300);
	scene_free();
}
END_TEST

START_TEST(lost_completions_leave_no_requests_behind)
{
	scene_start(shapes[0]);
	connect_pair(IBV_QPT_RC);
	posted(here, IBV_WR_RDMA_WRITE, 64);
	FACT(client, lost, .count = 1, .reason = LOSS_DATA_PATH);
	carry_out(work_of(here, IBV_WR_RDMA_WRITE, 64), IBV_WC_SUCCESS);

	const struct qp *qp = process_object(scene.model.last_process, KIND_QP, here->qp);

	ck_assert_uint_eq(qp->send.count, 0);
	scene_free();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, every_rule_has_a_mistake_and_a_near_miss);
	tcase_add_loop_test(tests, mistakes_are_found_and_near_misses_are_not, 0, COUNT(shapes));
	tcase_add_loop_test(tests, each_message_is_given_for_its_own_cause, 0, 2);
	tcase_add_loop_test(tests, legal_programs_get_no_alarm, 0, COUNT(shapes));
	tcase_add_loop_test(tests, random_programs_get_only_the_mistake_put_in, 0, COUNT(shapes));
	tcase_add_loop_test(tests, the_shortcut_changes_no_finding, 0, COUNT(shapes));
	tcase_add_loop_test(tests, an_outage_is_found_unless_the_reply_may_be_lost, 0, 2);
	tcase_add_test(tests, ended_processes_leave_nothing_behind);
	tcase_add_test(tests, a_process_that_is_replaced_leaves_no_probe_behind);
	tcase_add_test(tests, lost_completions_leave_no_requests_behind);
}
