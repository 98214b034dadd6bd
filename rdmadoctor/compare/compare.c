// SPDX-License-Identifier: MIT
/* host-differs: for each fact, the hosts that do not have the commonest value. */
#include "compare.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/proc.h"
#include "report.h"
#include "reports.h"
#include "text/terminal.h"

/* The hosts that agree on one value of a fact. */
struct camp {
	const char *value;
	struct words hosts;
};

/* One fact, on which the hosts fall into the same camps for each of `ports`. */
struct difference {
	const char *name;
	const char *signature;
	struct words ports;
	struct camp *camps; /* the largest first */
	size_t camp_count;
};

struct comparison {
	struct report report;
	struct host_reports reports;
	const char **labels;
	struct difference *differences;
	size_t difference_count;
};

static bool same_fact(const struct fact *a, const struct fact *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->port ?: "", b->port ?: "");
}

/* Hosts of one kind list their facts alike, so the search starts at the place `hint`. */
static const struct fact *find_fact(const struct fact *facts, size_t count,
				    const struct fact *wanted, size_t hint)
{
	for (size_t i = 0; i < count; i++) {
		if (same_fact(&facts[(hint + i) % count], wanted))
			return &facts[(hint + i) % count];
	}
	return NULL;
}

static void label_hosts(struct comparison *comparison)
{
	const struct host_reports *reports = &comparison->reports;

	comparison->labels = allocate_array(reports->count, sizeof(*comparison->labels));
	for (size_t i = 0; i < reports->count; i++) {
		const struct host_report *own = &reports->all[i];
		size_t namesakes = 0;

		for (size_t j = 0; j < reports->count; j++)
			namesakes += !strcmp(own->host, reports->all[j].host);
		comparison->labels[i] =
			namesakes > 1 ? phrase("%s (%s)", own->host, own->file) : own->host;
	}
}

static void join_camp(struct difference *difference, const char *value, const char *host)
{
	struct camp *camps = difference->camps;
	size_t at = 0;

	while (at < difference->camp_count && strcmp(camps[at].value, value) != 0)
		at++;
	if (at == difference->camp_count)
		APPEND(difference->camps, difference->camp_count)->value = value;
	camps = difference->camps;
	add_word(&camps[at].hosts, host);
	for (; at && camps[at].hosts.count > camps[at - 1].hosts.count; at--) {
		struct camp larger = camps[at];

		camps[at] = camps[at - 1];
		camps[at - 1] = larger;
	}
}

static void add_difference(struct comparison *comparison, struct difference found, const char *port)
{
	struct words parts = { 0 };
	struct difference *same = NULL;

	/* The largest camp is left out, since a host may lack a port and so be in none. */
	add_word(&parts, found.name);
	for (size_t i = 0; i < found.camp_count; i++) {
		add_word(&parts, found.camps[i].value);
		add_word(&parts, i ? joined(found.camps[i].hosts, ",") : "");
	}
	found.signature = joined(parts, "\n");
	for (size_t i = 0; i < comparison->difference_count && !same; i++) {
		if (!strcmp(comparison->differences[i].signature, found.signature))
			same = &comparison->differences[i];
	}
	if (same)
		free(found.camps);
	else
		*(same = APPEND(comparison->differences, comparison->difference_count)) = found;
	if (port)
		add_word(&same->ports, port);
}

static void compare_fact(struct comparison *comparison, const struct fact *wanted, size_t hint)
{
	struct difference difference = { wanted->name };

	for (size_t i = 0; i < comparison->reports.count; i++) {
		const struct host_report *report = &comparison->reports.all[i];
		const struct fact *fact =
			find_fact(report->facts, report->fact_count, wanted, hint);

		/*
		 * A fact that a host could not learn is no difference, but a setting that it lacks
		 * is.
		 */
		if (fact || wanted->is_setting)
			join_camp(&difference, fact ? fact->value : "(not set)",
				  comparison->labels[i]);
	}
	if (difference.camp_count > 1)
		add_difference(comparison, difference, wanted->port);
	else
		free(difference.camps);
}

static void compare_facts(struct comparison *comparison)
{
	struct fact *seen = NULL;
	size_t seen_count = 0;

	for (size_t i = 0; i < comparison->reports.count; i++) {
		struct host_report *report = &comparison->reports.all[i];

		*APPEND(report->facts, report->fact_count) =
			(struct fact){ NULL, "set of ports",
				       report->ports.count ? joined(report->ports, " ") : "none" };
		for (size_t at = 0; at < report->fact_count; at++) {
			if (!find_fact(seen, seen_count, &report->facts[at], at))
				*APPEND(seen, seen_count) = report->facts[at];
		}
	}
	for (size_t i = 0; i < seen_count; i++)
		compare_fact(comparison, &seen[i], i);
	free(seen);
}

static void report_difference(struct comparison *comparison, const struct difference *difference)
{
	const struct camp *camps = difference->camps;
	const char *what = difference->ports.count ?
				   phrase("%s of %s", difference->name,
					  listed(difference->ports, NAMES_LISTED)) :
				   difference->name;
	bool has_majority = camps[0].hosts.count > camps[1].hosts.count;
	struct words odd = { 0 };

	for (size_t i = has_majority; i < difference->camp_count; i++) {
		for (size_t host = 0; host < camps[i].hosts.count; host++)
			add_word(&odd, camps[i].hosts.all[host]);
	}

	struct finding *finding =
		add_finding(&comparison->report, RULE_HOST_DIFFERS, SEVERITY_WARNING,
			    "%s differ%s%s: %s", listed(odd, NAMES_LISTED),
			    odd.count == 1 ? "s" : "", has_majority ? " from the rest" : "", what);

	if (odd.count == 1)
		finding->host = odd.all[0];
	for (size_t i = has_majority; i < difference->camp_count && i <= NAMES_LISTED; i++)
		add_detail(finding, has_majority ? "odd" : "value", "%s on %s", camps[i].value,
			   listed(camps[i].hosts, NAMES_LISTED));
	if (has_majority)
		add_detail(finding, "usual", "%s on %s", camps[0].value,
			   counted(camps[0].hosts.count, "host"));
	if (!strcmp(difference->name, "GID index"))
		set_fix(finding, "no one index suits all hosts: leave NCCL_IB_GID_INDEX and "
				 "UCX_IB_GID_INDEX unset, or set them on each host");
}

/* A cluster whose hosts are all broken alike has no odd one, and is still not fit. */
static void repeat_errors(struct comparison *comparison)
{
	const struct host_reports *reports = &comparison->reports;
	struct words done = { 0 };

	for (size_t i = 0; i < reports->count; i++) {
		for (size_t at = 0; at < reports->all[i].error_count; at++) {
			const struct reported_error *error = &reports->all[i].errors[at];
			size_t before = done.count;
			struct words hosts = { 0 };

			add_new_word(&done, error->message);
			for (size_t j = i; done.count > before && j < reports->count; j++) {
				for (size_t other = 0; other < reports->all[j].error_count;
				     other++) {
					if (!strcmp(reports->all[j].errors[other].message,
						    error->message))
						add_word(&hosts, comparison->labels[j]);
				}
			}
			if (!hosts.count)
				continue;

			struct finding *finding = add_finding(
				&comparison->report, error->rule, SEVERITY_ERROR, "on %s, %s",
				listed(hosts, NAMES_LISTED), error->message);

			finding->host = reports->all[i].host;
			if (error->fix)
				set_fix(finding, "%s", error->fix);
		}
	}
}

int compare_hosts(char *const *files, size_t count, bool json)
{
	static struct comparison comparison;
	struct report *report = &comparison.report;
	struct words *empty = &comparison.reports.empty_files;
	bool colour = use_colour(STDOUT_FILENO);
	struct buf out = { 0 };

	start_report(report, 0);
	for (size_t i = 0; i < count; i++)
		read_reports(&comparison.reports, files[i]);
	if (comparison.reports.count < 2)
		exit_with_message(EXIT_TROUBLE,
				  "compare needs the reports of two hosts or more, and got %zu",
				  comparison.reports.count);
	if (empty->count)
		set_fix(add_finding(report, RULE_HOST_MISSING, SEVERITY_ERROR,
				    "there is no report in %s", listed(*empty, NAMES_LISTED)),
			"see why rdmadoctor did not run on that host");
	label_hosts(&comparison);
	repeat_errors(&comparison);
	compare_facts(&comparison);
	for (size_t i = 0; i < comparison.difference_count; i++)
		report_difference(&comparison, &comparison.differences[i]);

	const char *verdict = phrase("The %zu hosts %s", comparison.reports.count,
				     comparison.difference_count ? "differ" : "are alike");

	if (json) {
		json_header_line(&out, report->time, this_host(), 0);
		print_report_json(&out, report);
	} else {
		buf_printf(&out,
			   "Compared %zu hosts' ports, drivers, firmware, limits and settings.\n",
			   comparison.reports.count);
		print_report(&out, colour, report);
		print_verdict(&out, colour, report, verdict, verdict);
	}
	return finish_output(&out, report);
}
