// SPDX-License-Identifier: MIT
/* A survey's findings: hosts that are missing, the causes of failed links, and slow NICs. */
#include <stdlib.h>

#include "base/memory.h"
#include "causes.h"

/* Past this many causes of one kind, the rest are counted. */
#define CAUSES_SHOWN 8

/* One way in which links fail. */
struct symptom {
	enum outcome first, last;
	enum rule rule;
	const char *what; /* completes a sentence such as "... to and from node7" */
};

static const struct symptom symptoms[] = {
	{ OUTCOME_NO_QP, OUTCOME_NO_QP, RULE_NO_DEVICE, "no QP could be created for links" },
	{ OUTCOME_NO_ROUTE, OUTCOME_NO_ANSWER, RULE_ADDR_UNREACHABLE, "nothing gets through" },
	{ OUTCOME_BLACK_HOLE, OUTCOME_BLACK_HOLE, RULE_MTU_BLACK_HOLE,
	  "full-size packets are lost" },
	{ OUTCOME_BROKE, OUTCOME_BROKE, RULE_PORT_ERRORS, "connections fail under load" },
};

static void report_absent(const struct survey *survey, struct report *report,
			  enum attendance attendance, const char *what)
{
	struct words hosts = { 0 };

	for (size_t rank = 0; rank < survey->host_count; rank++) {
		if (survey->hosts[rank].attendance == attendance)
			add_word(&hosts, survey->hosts[rank].label);
	}
	if (!hosts.count)
		return;

	struct finding *finding = add_finding(report, RULE_HOST_MISSING, SEVERITY_ERROR, "%s %s",
					      listed(hosts, 4 * NAMES_LISTED), what);

	if (attendance == NEVER_ARRIVED)
		set_fix(finding,
			"see the launcher's output; check that all hosts share the directory "
			"or reach the address, or raise --wait");
}

/*
 * Where a host is missing or has no NIC, its own finding accounts for the pairs that did not meet.
 */
static void report_skipped(const struct survey *survey, struct report *report)
{
	size_t planned = survey->rounds * (survey->host_count / 2);

	for (size_t rank = 0; rank < survey->host_count; rank++) {
		if (survey->hosts[rank].attendance != TOOK_PART || !survey->hosts[rank].nic_count)
			return;
	}
	if (survey->meetings < planned)
		set_fix(add_finding(
				report, RULE_HOST_MISSING, SEVERITY_ERROR,
				"%zu of %zu pairs of hosts were not tried, because a host stalled for a while",
				planned - survey->meetings, planned),
			"run it again; if that repeats, look for a host that is overloaded, or a slow "
			"shared directory");
}

static void repeat_problems(const struct survey *survey, struct report *report)
{
	for (size_t rank = 0; rank < survey->host_count; rank++) {
		const struct mesh_host *host = &survey->hosts[rank];

		for (const struct problem_record *problem = host->problems;
		     problem && problem < host->problems + host->problem_count; problem++) {
			enum rule rule = RULE_NO_DEVICE;

			rule_named(problem->rule, &rule);

			struct finding *finding =
				add_finding_about(report, rule, SEVERITY_ERROR, host->label,
						  "reports: %s", problem->message);

			finding->host = host->name;
			set_fix(finding, "%s", problem->fix);
		}
	}
}

static const char *place_of(const struct survey *survey, const struct cause *cause)
{
	const struct mesh_nic *const *ends = cause->example->ends;
	const char *rail = survey->rails.all[cause->nic->rail];

	switch (cause->kind) {
	case CAUSE_HOST:
		return phrase("to or from the host %s, on any NIC", cause->nic->host->label);
	case CAUSE_RAIL:
		return phrase("on the rail %s, on any host", rail);
	case CAUSE_NIC:
		return phrase("to or from the NIC %s", nic_label(survey, cause->nic));
	case CAUSE_WITHIN_RAIL:
		return phrase("between the NICs named %s, although each reaches other NICs", rail);
	case CAUSE_LINKS:
		return phrase("on %s, whose NICs work with others", counted(cause->links, "link"));
	default:
		if (cause->kind == CAUSE_FABRIC && survey->meetings > 1)
			return "between any two hosts";
		return phrase("between %s and %s", ends[0]->host->label, ends[1]->host->label);
	}
}

static unsigned int link_mtu(const struct mesh_link *link)
{
	return link->ends[0]->mtu < link->ends[1]->mtu ? link->ends[0]->mtu : link->ends[1]->mtu;
}

static void add_example(const struct survey *survey, struct finding *finding,
			const struct mesh_link *link)
{
	const struct link_record *result = &link->result;

	add_detail(finding, "example", "%s (%s) and %s (%s)", nic_label(survey, link->ends[0]),
		   link->ends[0]->address, nic_label(survey, link->ends[1]),
		   link->ends[1]->address);
	if (result->outcome == OUTCOME_NO_QP)
		add_detail(finding, "result", "%s", strerror(result->error));
	else if (result->outcome == OUTCOME_NO_ROUTE)
		add_detail(finding, "result", "the peer's address does not resolve (%s)",
			   strerror(result->error));
	else if (result->outcome == OUTCOME_NO_ANSWER)
		add_detail(finding, "result", "the QPs connect, but no packet is acknowledged");
	else if (result->outcome == OUTCOME_BLACK_HOLE)
		add_detail(finding, "result", "payloads of %u bytes pass, but the ports' MTU is %u",
			   result->passed, link_mtu(link));
}

static const char *fix_for(const struct cause *cause)
{
	const struct mesh_link *link = cause->example;

	switch (link->result.outcome) {
	case OUTCOME_NO_QP:
		return "run rdmadoctor there; check the memlock limit and the cgroup's rdma.max";
	case OUTCOME_BROKE:
		return "watch both ports with rdmatop; on RoCE, check PFC and ECN along the path";
	case OUTCOME_BLACK_HOLE:
		if (cause->nic->fabric != FABRIC_ROCE)
			return "check the MTU of the switches on the path, and that of the partition";
		return phrase(
			"raise the MTU of the switches and routers on the path to %u or more, or "
			"lower that of the hosts' interfaces%s",
			link_mtu(link) + 104, link->result.passed == 1024 ? " to 1500" : "");
	default:
		break;
	}
	if (cause->nic->fabric == FABRIC_EFA)
		return "let the security group allow all traffic from and to itself, and keep the "
		       "instances in one availability zone";
	if (cause->nic->fabric == FABRIC_INFINIBAND)
		return "check the cabling, and that both ports are in one subnet and partition "
		       "(ibtracert, smpquery pkeys)";
	if (link->result.outcome == OUTCOME_NO_ROUTE)
		return "check the cable, the VLAN and the routes, until 'ping -I INTERFACE PEER' works";
	return "check that the path passes UDP port 4791, that both ends use one RoCE version, and "
	       "that interfaces on one switch have arp_ignore=1";
}

/* Many fabrics are built as separate rails, on which a job runs well if it keeps to them. */
static void report_crossings(const struct survey *survey, struct report *report,
			     const struct symptom *symptom, struct causes causes)
{
	const struct cause *first = NULL;
	struct words pairs = { 0 };
	bool is_by_design = symptom->rule == RULE_ADDR_UNREACHABLE;

	for (const struct cause *cause = causes.all; cause < causes.all + causes.count; cause++) {
		if (cause->kind != CAUSE_CROSSING)
			continue;
		first = first ?: cause;
		add_word(&pairs, phrase("%s/%s", survey->rails.all[cause->example->ends[0]->rail],
					survey->rails.all[cause->example->ends[1]->rail]));
	}
	if (!first)
		return;

	enum severity severity = survey->stays_on_rails ? SEVERITY_NOTE :
				 is_by_design		? SEVERITY_WARNING :
							  SEVERITY_ERROR;
	struct finding *finding = add_finding(report, symptom->rule, severity,
					      "rails cannot cross: %s between %s of rails",
					      symptom->what, counted(pairs.count, "pair"));

	add_detail(finding, "rails", "%s", listed(pairs, NAMES_LISTED / 2));
	add_example(survey, finding, first->example);
	if (is_by_design)
		set_fix(finding, "if the rails are meant to be separate, keep the job on them with "
				 "NCCL_CROSS_NIC=0; else add routes between them");
	else
		set_fix(finding, "%s", fix_for(first));
}

static void report_cause(const struct survey *survey, struct report *report,
			 const struct symptom *symptom, const struct cause *cause)
{
	struct finding *finding = add_finding(report, symptom->rule, SEVERITY_ERROR, "%s %s",
					      symptom->what, place_of(survey, cause));

	if (cause->kind == CAUSE_HOST || cause->kind == CAUSE_NIC)
		finding->host = cause->nic->host->name;
	finding->count = cause->links;
	add_example(survey, finding, cause->example);
	for (size_t i = 1; i < cause->others.count; i++)
		add_detail(finding, i == 1 ? "also" : "", "%s", cause->others.all[i]);
	if (cause->kind == CAUSE_WITHIN_RAIL && symptom->rule == RULE_ADDR_UNREACHABLE)
		set_fix(finding, "the same name is not on the same network on all hosts: check for "
				 "swapped cables or device names");
	else
		set_fix(finding, "%s", fix_for(cause));
}

static void report_symptom(const struct survey *survey, struct report *report,
			   const struct symptom *symptom)
{
	struct causes causes = find_causes(survey, symptom->first, symptom->last);
	size_t shown[CAUSE_LINKS + 1] = { 0 };
	struct words rest = { 0 };

	if (!causes.count)
		return;
	for (const struct cause *cause = causes.all; cause < causes.all + causes.count; cause++) {
		if (cause->kind == CAUSE_CROSSING)
			continue;
		if (shown[cause->kind]++ < CAUSES_SHOWN)
			report_cause(survey, report, symptom, cause);
		else
			add_word(&rest, place_of(survey, cause));
	}
	if (rest.count) {
		struct finding *finding =
			add_finding(report, symptom->rule, SEVERITY_ERROR, "%s in %s",
				    symptom->what, counted(rest.count, "more place"));

		for (size_t i = 0; i < rest.count && i < 4 * NAMES_LISTED; i++)
			add_detail(finding, i ? "" : "also", "%s", rest.all[i]);
		set_fix(finding, "see the findings above; --json lists every link that failed");
	}
	report_crossings(survey, report, symptom, causes);
	free(causes.all);
}

struct speed {
	const struct mesh_nic *nic;
	uint32_t best_mbps;
	size_t samples;
};

/* Only a NIC's best link counts, since other traffic or a slow peer can hold back any one. */
static void report_slow_nics(const struct survey *survey, struct report *report)
{
	struct speed *speeds = allocate_array(survey->nic_count, sizeof(*speeds));
	uint32_t *rates = allocate_array(survey->nic_count, sizeof(*rates));

	for_each_link(link, survey) {
		for (int end = 0; end < 2 && link->result.mbps; end++) {
			struct speed *speed = &speeds[link->ends[end]->number];

			speed->nic = link->ends[end];
			speed->samples++;
			if (link->result.mbps > speed->best_mbps)
				speed->best_mbps = link->result.mbps;
		}
	}
	for (size_t rail = 0; rail < survey->rails.count; rail++) {
		size_t count = 0;

		for (const struct speed *speed = speeds; speed < speeds + survey->nic_count;
		     speed++) {
			if (speed->nic && speed->nic->rail == rail)
				rates[count++] = speed->best_mbps;
		}

		uint32_t usual = median(rates, count);

		for (const struct speed *speed = speeds; speed < speeds + survey->nic_count;
		     speed++) {
			/* Far below the link's rate, it is the CPU that was measured. */
			if (!speed->nic || speed->nic->rail != rail || speed->samples < 2 ||
			    speed->best_mbps >= usual * 0.6 ||
			    usual < speed->nic->gbps * 1000.0 / 2 || !speed->nic->gbps)
				continue;

			struct finding *finding = add_finding_about(
				report, RULE_LINK_DEGRADED, SEVERITY_WARNING,
				nic_label(survey, speed->nic),
				"moves at most %.0f Gb/s, while the rail's other NICs move %.0f",
				speed->best_mbps / 1e3, usual / 1e3);

			finding->host = speed->nic->host->name;
			set_fix(finding,
				"run rdmadoctor there, to see its rate and PCIe link; check that no "
				"job is using it");
		}
	}
	free(speeds);
	free(rates);
}

static void report_untried(const struct survey *survey, struct report *report)
{
	bool *was_tried = allocate_array(survey->nic_count, sizeof(*was_tried));
	struct words untried = { 0 };

	for_each_link(link, survey)
		was_tried[link->ends[0]->number] = was_tried[link->ends[1]->number] = true;
	for (size_t rank = 0; rank < survey->host_count; rank++) {
		const struct mesh_host *host = &survey->hosts[rank];

		for (size_t i = 0; i < host->nic_count && host->attendance == TOOK_PART; i++) {
			if (!was_tried[host->nics[i].number])
				add_word(&untried, nic_label(survey, &host->nics[i]));
		}
	}
	free(was_tried);
	if (untried.count)
		add_unchecked(report, listed(untried, NAMES_LISTED),
			      "no partner had a NIC of the same kind");
	if (!survey->link_count && !exit_status(report))
		set_fix(add_finding(report, RULE_ADDR_UNREACHABLE, SEVERITY_ERROR,
				    "no two hosts have NICs on the same kind of network"),
			"see which ports differ with 'rdmadoctor compare'");
}

void judge_survey(const struct survey *survey, struct report *report)
{
	report_absent(survey, report, NEVER_ARRIVED, "never arrived");
	report_absent(survey, report, LEFT_EARLY, "stopped answering during the run");
	report_skipped(survey, report);
	repeat_problems(survey, report);
	for (size_t i = 0; i < COUNT(symptoms); i++)
		report_symptom(survey, report, &symptoms[i]);
	report_slow_nics(survey, report);
	report_untried(survey, report);
}
