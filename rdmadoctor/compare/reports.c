// SPDX-License-Identifier: MIT
#include "reports.h"

#include <json_object.h>
#include <json_tokener.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report.h"

#define LONGEST_LINE (1 << 20)

struct compared_key {
	const char *key;
	const char *name;
	const char *unit;
};

static const struct compared_key host_keys[] = {
	{ "kernel", "kernel" },		  { "libibverbs", "libibverbs" },
	{ "memlock", "memlock limit" },	  { "gpus", "number of GPUs" },
	{ "peer_memory", "peer memory" }, { 0 },
};

static const struct compared_key port_keys[] = {
	{ "driver", "driver" },
	{ "driver_version", "driver version" },
	{ "firmware", "firmware" },
	{ "board", "board" },
	{ "link", "link layer" },
	{ "state", "state" },
	{ "rate_gbps", "rate", " Gb/s" },
	{ "mtu", "MTU" },
	{ "netdev_mtu", "interface MTU" },
	{ "gid_index", "GID index" },
	{ "pcie_width", "PCIe width", " lanes" },
	{ "pcie_gts", "PCIe speed", " GT/s" },
	{ 0 },
};

/* NULL if the key is missing or null. */
static const char *text_of(struct json_object *line, const char *key)
{
	const char *text = json_object_get_string(json_object_object_get(line, key));

	return text ? phrase("%s", text) : NULL;
}

static void add_facts(struct host_report *report, struct json_object *line, const char *port,
		      const struct compared_key *keys)
{
	for (; keys->key; keys++) {
		const char *value = text_of(line, keys->key);

		if (value)
			*APPEND(report->facts, report->fact_count) =
				(struct fact){ port, keys->name,
					       keys->unit ? phrase("%s%s", value, keys->unit) :
							    value };
	}
}

static void add_line(struct host_report *report, const char *event, struct json_object *line)
{
	enum rule rule;

	if (!strcmp(event, "host")) {
		report->has_facts = true;
		add_facts(report, line, NULL, host_keys);
	} else if (!strcmp(event, "port")) {
		const char *port =
			phrase("%s:%s", text_of(line, "device") ?: "", text_of(line, "port") ?: "");

		add_word(&report->ports, port);
		add_facts(report, line, port, port_keys);
	} else if (!strcmp(event, "setting")) {
		*APPEND(report->facts, report->fact_count) =
			(struct fact){ NULL, text_of(line, "name") ?: "",
				       text_of(line, "value") ?: "", true };
	} else if (!strcmp(event, "finding") && !strcmp(text_of(line, "severity") ?: "", "error") &&
		   rule_named(text_of(line, "rule") ?: "", &rule)) {
		*APPEND(report->errors, report->error_count) =
			(struct reported_error){ rule, text_of(line, "message") ?: "",
						 text_of(line, "fix") };
	}
}

/* Under srun or pdsh, the lines of many hosts arrive mixed. */
static struct host_report *report_of(struct host_reports *reports, size_t first, const char *host)
{
	for (size_t i = reports->count; i > first; i--) {
		if (!strcmp(reports->all[i - 1].host, host))
			return &reports->all[i - 1];
	}
	return NULL;
}

static void read_line(struct host_reports *reports, size_t first, const char *file, size_t number,
		      const char *text)
{
	struct json_object *line = json_tokener_parse(text);
	const char *event = text_of(line, "event"), *host = text_of(line, "host");

	if (!event || !host)
		exit_with_message(EXIT_TROUBLE, "%s, line %zu: %s", file, number,
				  line ? "this is not from 'rdmadoctor --json'" :
					 "the JSON is damaged or cut short");
	if (!strcmp(event, "header")) {
		if (json_object_get_int(json_object_object_get(line, "schema")) > JSON_SCHEMA)
			exit_with_message(EXIT_TROUBLE, "%s is from a newer rdmadoctor", file);
		*APPEND(reports->all, reports->count) = (struct host_report){ host, file };
	}

	struct host_report *report = report_of(reports, first, host);

	if (!report)
		exit_with_message(EXIT_TROUBLE,
				  "%s, line %zu: the report of %s lacks its first line", file,
				  number, host);
	add_line(report, event, line);
	json_object_put(line);
}

void read_reports(struct host_reports *reports, const char *file)
{
	static char text[LONGEST_LINE];
	FILE *stream = strcmp(file, "-") ? fopen(file, "re") : stdin;
	size_t first = reports->count, number = 0;

	if (!stream)
		exit_with_errno(EXIT_TROUBLE, "cannot open %s", file);
	/* A launcher may put a label before each line, and lines of its own between them. */
	while (fgets(text, sizeof(text), stream)) {
		if (!*text)
			exit_with_message(EXIT_TROUBLE, "%s is not text in UTF-8", file);
		number++;
		if (strstr(text, "{\""))
			read_line(reports, first, file, number, strstr(text, "{\""));
	}
	if (ferror(stream))
		exit_with_errno(EXIT_TROUBLE, "cannot read %s", file);
	fclose(stream);

	bool is_ours = reports->count > first;

	for (size_t i = first; i < reports->count; i++)
		is_ours &= reports->all[i].has_facts;
	/*
	 * A host that could not be reached leaves an empty file, and the rest are still compared.
	 */
	if (!number)
		add_word(&reports->empty_files, file);
	else if (!is_ours)
		exit_with_message(
			EXIT_TROUBLE,
			"%s is not what 'rdmadoctor --json' prints, one object on each line", file);
}
