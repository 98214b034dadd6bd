// SPDX-License-Identifier: MIT
/* ibvtrace explain: the rules, completion statuses, CM reject codes and vendor errors. */
#include <strings.h>
#include <unistd.h>

#include "commands.h"
#include "ibvtrace/constants.h"
#include "names/cm_reject.h"
#include "rules/statuses.h"
#include "status.h"
#include "text/json.h"
#include "text/message.h"
#include "text/units.h"

#define WIDTH 80

static void paragraph(struct buf *out, const char *lead, const char *text)
{
	size_t column = strlen(lead);

	buf_str(out, lead);
	for (bool first = true; *text; first = false) {
		size_t length = strcspn(text, " ");

		if (!first && column + 1 + length > WIDTH) {
			buf_printf(out, "\n%*s", (int)strlen(lead), "");
			column = strlen(lead);
		} else if (!first) {
			buf_char(out, ' ');
			column++;
		}
		buf_bytes(out, text, length);
		column += length;
		text += length + (text[length] == ' ');
	}
	buf_char(out, '\n');
}

static void write_rule(struct buf *out, const struct rule_info *rule)
{
	json_object(out, NULL);
	json_str(out, "rule", rule->id);
	json_str(out, "severity", severity_name(rule->severity));
	json_str(out, "summary", rule->summary);
	json_str(out, "explanation", rule->explanation);
	json_str(out, "fix", rule->fix);
	json_object_end(out);
	buf_char(out, '\n');
}

static void list_rules(struct buf *out, bool json)
{
	for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
		const struct rule_info *info = rule_info(rule);

		if (json)
			write_rule(out, info);
		else
			buf_printf(out, "%-19s %-8s %s\n", info->id, severity_name(info->severity),
				   info->summary);
	}
	if (!json)
		buf_str(out,
			"\nFor more: ibvtrace explain RULE, and likewise status 12, reject 8 or vendor 129\n");
}

static void explain_rule(struct buf *out, const struct rule_info *rule, bool json)
{
	if (json)
		return write_rule(out, rule);
	buf_printf(out, "%s[%s]: %s\n\n", severity_name(rule->severity), rule->id, rule->summary);
	paragraph(out, "", rule->explanation);
	buf_char(out, '\n');
	paragraph(out, "fix: ", rule->fix);
}

static void write_code(struct buf *out, const char *kind, uint64_t code, const char *name,
		       const char *meaning)
{
	json_object(out, NULL);
	json_uint(out, kind, code);
	json_str(out, "name", name);
	json_str(out, "meaning", meaning);
	json_object_end(out);
	buf_char(out, '\n');
}

static void explain_status(struct buf *out, uint64_t code, bool json)
{
	const struct status_info *info = status_info((int)code);
	const char *name = name_of(wc_status_constants, code);

	if (json)
		return write_code(out, "status", code, name, info->meaning);
	buf_printf(out, "completion status %d, IBV_WC_%s: %s\n", (int)code, name, info->meaning);
	for (size_t i = 0; i < MOST_CANDIDATES && info->candidates[i].text; i++) {
		const struct candidate *candidate = &info->candidates[i];

		buf_printf(out, "  %-18s %s\n", candidate->rule ?: "", candidate->text);
	}
	if (info->candidates->rule)
		buf_str(out,
			"'ibvtrace check -- CMD' tells these apart, the more surely if it traces both ends.\n");
}

static void explain_reject(struct buf *out, uint64_t code, bool json)
{
	const char *name = name_of(cm_reject_names, code);

	if (json)
		return write_code(out, "reject", code, name, cm_reject_meaning(code));
	buf_printf(out, "CM reject code %d, %s: %s\n", (int)code, name, cm_reject_meaning(code));
}

static bool skip_prefix(const char **text, const char *prefix)
{
	if (strncasecmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	*text += strspn(*text, " :=-_");
	return true;
}

static bool find_code(const struct name *names, const char *text, uint64_t *code)
{
	return parse_number(text, UINT32_MAX, code) ? name_of(names, *code) != NULL :
						      value_of(names, text, code);
}

static void explain_vendor(struct buf *out, const char *adapter, const struct vendor_error *error,
			   bool json)
{
	if (!error)
		return;

	const char *status = name_of(wc_status_constants, error->status);

	if (json) {
		json_object(out, NULL);
		json_uint(out, "vendor", error->code);
		json_str(out, "adapter", adapter);
		json_str(out, "name", status);
		json_str(out, "meaning", error->meaning);
		json_object_end(out);
		return buf_char(out, '\n');
	}
	buf_printf(out, "%svendor error %u (%#x) of %s: %s\n", out->length ? "\n" : "", error->code,
		   error->code, adapter, error->meaning);
	buf_printf(out,
		   "  It comes with status %d, IBV_WC_%s; 'ibvtrace explain status %d' has more.\n",
		   error->status, status, error->status);
}

/* A bare number can be a status, a reject code or a vendor error, and then each is explained. */
static bool explain(struct buf *out, const char *topic, bool json)
{
	bool status = skip_prefix(&topic, "status") || skip_prefix(&topic, "IBV_WC") ||
		      skip_prefix(&topic, "IB_WC");
	bool reject =
		!status && (skip_prefix(&topic, "rejected") || skip_prefix(&topic, "reject") ||
			    skip_prefix(&topic, "IB_CM_REJ"));
	/* As NCCL, UCX and perftest print it: "vendor err 129", "vend 0x81", "vendor_err=129". */
	bool vendor = !status && !reject &&
		      (skip_prefix(&topic, "vendor") || skip_prefix(&topic, "vend"));
	bool any = !status && !reject && !vendor;
	uint64_t code;

	if (vendor && !skip_prefix(&topic, "error"))
		skip_prefix(&topic, "err");
	if ((any || status) && find_code(wc_status_constants, topic, &code))
		explain_status(out, code, json);
	if ((any || reject) && find_code(cm_reject_names, topic, &code)) {
		buf_str(out, out->length && !json ? "\n" : "");
		explain_reject(out, code, json);
	}
	if ((any || vendor) && parse_number(topic, UINT32_MAX, &code)) {
		explain_vendor(out, "mlx5", vendor_error(ADAPTER_MLX5, code), json);
		explain_vendor(out, "EFA", vendor_error(ADAPTER_EFA, code), json);
		if (vendor && !out->length)
			usage_error(
				"no public source gives the meaning of vendor error %s; explain the completion's status instead",
				topic);
	}
	return out->length;
}

int explain_command(const struct options *options)
{
	struct buf topic = { 0 };
	struct buf out = { 0 };
	enum rule rule;

	for (int i = 0; i < options->operand_count; i++)
		buf_printf(&topic, "%s%s", i ? " " : "", options->operands[i]);
	if (!options->operand_count)
		list_rules(&out, options->json);
	else if (rule_named(buf_text(&topic), &rule))
		explain_rule(&out, rule_info(rule), options->json);
	else if (!explain(&out, buf_text(&topic), options->json))
		usage_error(
			"'%s' is no rule, completion status or CM reject code, and no known vendor error; 'ibvtrace explain' lists the rules",
			topic.data);

	int error = buf_flush(&out, STDOUT_FILENO);

	buf_free(&topic);
	buf_free(&out);
	if (error)
		print_message("cannot write the output: %s", strerror(-error));
	return error ? EXIT_OURS : 0;
}
