// SPDX-License-Identifier: MIT
/* Findings as JSON Lines, and what every such line has. */
#include "text/json.h"

#include "finding.h"

static void json_id(struct buf *out, const char *key, uint32_t id)
{
	if (id)
		json_uint(out, key, id);
	else
		json_null(out, key);
}

void json_line_start(struct buf *out, const char *event, uint64_t time, const char *host,
		     uint32_t pid, uint32_t tid)
{
	json_object(out, NULL);
	json_str(out, "event", event);
	json_time(out, "time", time);
	json_str(out, "host", host);
	json_id(out, "pid", pid);
	json_id(out, "tid", tid);
}

void json_line_end(struct buf *out)
{
	json_object_end(out);
	buf_char(out, '\n');
}

void json_header_line(struct buf *out, uint64_t time, const char *host, uint32_t pid)
{
	json_line_start(out, "header", time, host, pid, pid);
	json_uint(out, "schema", JSON_SCHEMA);
	json_str(out, "version", RDMASCOPE_VERSION);
	json_line_end(out);
}

static void write_frame(struct buf *out, const struct call_site *site)
{
	json_str(out, "function", site->function);
	json_str(out, "file", site->file);
	json_id(out, "line", site->file ? site->line : 0);
	json_str(out, "module", site->module);
	json_hex(out, "offset", site->offset);
}

void json_site(struct buf *out, const char *key, const struct call_site *site)
{
	if (!site)
		return;
	json_object(out, key);
	write_frame(out, site);
	if (site->caller_count) {
		json_array(out, "callers");
		for (size_t i = 0; i < site->caller_count; i++) {
			json_object(out, NULL);
			write_frame(out, site->callers[i]);
			json_object_end(out);
		}
		json_array_end(out);
	}
	json_object_end(out);
}

void json_culprit(struct buf *out, const char *key, const struct culprit *culprit)
{
	json_object(out, key);
	json_str(out, "host", culprit->host);
	json_id(out, "pid", culprit->pid);
	if (culprit->rank >= 0)
		json_int(out, "rank", culprit->rank);
	else
		json_null(out, "rank");
	json_object_end(out);
}

static void write_title(struct buf *out, const struct finding *finding)
{
	json_str(out, "rule", rule_info(finding->rule)->id);
	json_str(out, "severity", severity_name(finding->severity));
	json_str(out, "message", finding->message);
}

void finding_json(struct buf *out, const struct finding *finding)
{
	write_title(out, finding);
	json_str(out, "where", finding->where);
	json_array(out, "details");
	for (size_t i = 0; i < finding->detail_count; i++) {
		json_object(out, NULL);
		json_str(out, "label", finding->details[i].label);
		json_str(out, "text", finding->details[i].text);
		json_object_end(out);
	}
	json_array_end(out);
	json_str(out, "fix", finding->fix);
	json_uint(out, "count", finding->count);
	json_uint(out, "flushed", finding->flushed);
	if (finding->culprit_count) {
		json_array(out, "culprits");
		for (size_t i = 0; i < finding->culprit_count; i++)
			json_culprit(out, NULL, &finding->culprits[i]);
		json_array_end(out);
	}
	if (finding->has_qp) {
		json_str(out, "device", finding->device);
		json_uint(out, "qp_num", finding->qp_num);
	}
	if (finding->is_direct)
		json_bool(out, "direct", true);
	else if (finding->has_request)
		json_hex(out, "wr_id", finding->wr_id);
	json_site(out, "call_site", finding->site);
}

void finding_json_repeats(struct buf *out, const struct finding *finding)
{
	write_title(out, finding);
	json_uint(out, "count", finding->count);
	json_uint(out, "flushed", finding->flushed);
}
