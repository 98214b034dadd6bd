// SPDX-License-Identifier: MIT
#include "mesh.h"

#include <stdlib.h>
#include <unistd.h>

#include "checkup.h"
#include "host/proc.h"
#include "launch.h"
#include "meeting.h"
#include "schedule.h"
#include "settings/settings.h"
#include "survey.h"
#include "text/terminal.h"

/* With CHANNEL_DEPTH of these in flight, a link of 400 Gb/s stays full for 20 us. */
#define TRANSFER_BYTES 65536

#define COPY_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

static void add_problem(struct host_record *record, enum rule rule, const char *message,
			const char *fix)
{
	if (record->problem_count == MOST_PROBLEMS)
		return;

	struct problem_record *problem = &record->problems[record->problem_count++];

	COPY_TEXT(problem->rule, rule_info(rule)->id);
	COPY_TEXT(problem->message, message);
	COPY_TEXT(problem->fix, fix);
}

/* A link-local GID is tried only if the host has nothing better, or a setting names the port. */
static bool takes_part(const struct checkup *checkup, const struct port *port)
{
	return port->probe->result == LOOPBACK_PASSED && port->facts->fabric != FABRIC_IWARP &&
	       port->choice != CHOICE_LEFT_OUT &&
	       (port_is_ready(port) || port->choice == CHOICE_NAMED || !count_ready_ports(checkup));
}

static void add_nic(struct local_host *own, const struct port *port, struct port_use use)
{
	struct host_record *record = &own->record;

	if (record->nic_count == MOST_NICS) {
		add_problem(record, RULE_ENV_MISMATCH,
			    phrase("mesh takes at most %d ports", MOST_NICS),
			    "choose some with NCCL_IB_HCA, UCX_NET_DEVICES or FI_EFA_IFACE");
		return;
	}

	struct endpoint *endpoint = &own->endpoints[record->nic_count];
	struct failure failure = open_endpoint(
		endpoint, verbs.open_device(verbs_device(port->device->name)), use, TRANSFER_BYTES);

	if (failure.error) {
		add_problem(record, RULE_NO_DEVICE,
			    phrase("%s gives '%s' on %s", failure.call, strerror(failure.error),
				   port->label),
			    "check the memlock limit, and see dmesg");
		close_endpoint(endpoint);
		return;
	}

	struct nic_record *nic = &record->nics[record->nic_count++];

	COPY_TEXT(nic->label, port->label);
	nic->address = endpoint->address;
	nic->fabric = port->facts->fabric;
	/* A software device's rate says nothing about what it can move. */
	nic->gbps = port->device->adapter->pci.count ? (uint32_t)port->facts->gbps : 0;
}

/* A host that is unfit still takes part, so that the report can say what is wrong with it. */
static void prepare_host(struct local_host *own, const struct checkup *checkup)
{
	COPY_TEXT(own->record.name, this_host());
	for (size_t i = 0; i < checkup->report.count; i++) {
		const struct finding *finding = &checkup->report.entries[i]->finding;

		if (finding->severity == SEVERITY_ERROR)
			add_problem(&own->record, finding->rule, finding->message, finding->fix);
	}
	for_each_port(port, checkup) {
		struct port_use use = job_port_use(checkup, port);

		if (takes_part(checkup, port) && use.gid)
			add_nic(own, port, use);
	}
	if (!own->record.nic_count && !own->record.problem_count)
		add_problem(&own->record, RULE_NO_DEVICE,
			    "it has no InfiniBand, RoCE or EFA port that the job would use",
			    "run rdmadoctor there");
}

static void collect(struct survey *survey, struct group *group)
{
	struct host_record record;
	struct buf results = { 0 };

	for (uint32_t i = 0; i < group->member_count; i++) {
		survey->hosts[group->members[i]].attendance = LEFT_EARLY;
		if (await_host(group, group->members[i], &record))
			add_host(survey, group->members[i], &record);
	}
	for (uint32_t i = 0; i < group->member_count; i++) {
		if (await(group, group->members[i], "results", &results) &&
		    add_results(survey, &results))
			survey->hosts[group->members[i]].attendance = TOOK_PART;
	}
	buf_free(&results);
	excuse_departures(survey);
	label_hosts(survey,
		    expand_host_list(getenv("SLURM_STEP_NODELIST") ?: "", group->ranks + 1));
}

static int report_run(struct group *group, const struct checkup *checkup, uint32_t rounds,
		      bool json)
{
	static struct survey survey;
	static struct report report;
	const struct setting *crossing = setting_named(&checkup->settings, "NCCL_CROSS_NIC");
	struct buf out = { 0 };

	start_survey(&survey, group->ranks, rounds);
	survey.stays_on_rails = crossing && !strcmp(crossing->value, "0");
	collect(&survey, group);
	leave_group(group);
	start_report(&report, 0);
	judge_survey(&survey, &report);
	if (json)
		print_survey_json(&out, &survey, &report);
	else
		print_survey(&out, use_colour(STDOUT_FILENO), &survey, &report);
	return finish_output(&out, &report);
}

int run_mesh(const struct mesh_options *options, bool json)
{
	static struct local_host own;
	static struct group group;
	/* This forks, and so comes before the store's thread. */
	const struct checkup *checkup = examine(0, true);
	struct buf results = { 0 };

	find_run(&group, options);
	prepare_host(&own, checkup);
	if (!join_group(&group)) {
		leave_group(&group);
		/* A failure here would make the launcher end the ranks that are running. */
		print_message("rank %u, on %s, came too late: the others have begun without it",
			      group.rank, this_host());
		return EXIT_SUCCESS;
	}
	publish(&group, "host", &own.record, sizeof(own.record));

	uint32_t rounds = count_rounds(group.member_count, options->rounds);

	for (uint32_t round = 0; round < rounds; round++) {
		uint32_t place =
			partner_in_round(group.own_place, round, rounds, group.member_count);

		if (place != NO_PARTNER)
			meet(&group, &own, group.members[place], round, &results);
	}
	publish(&group, "results", buf_text(&results), results.length);
	buf_free(&results);
	if (group.own_place == 0)
		return report_run(&group, checkup, rounds, json);
	/* Only the reporting rank fails, or the launcher would end it before it has printed. */
	leave_group(&group);
	return EXIT_SUCCESS;
}
