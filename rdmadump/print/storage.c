// SPDX-License-Identifier: MIT
/* NVMe and RPC messages, and how each kind of operation fared. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "headers.h"
#include "print.h"
#include "text/units.h"

const char *application_name(enum application application, enum style style)
{
	if (application == APPLICATION_NVME)
		return style == STYLE_JSON ? "nvme" : "NVMe";
	return application != APPLICATION_RPC ? NULL : style == STYLE_JSON ? "rpc" : "RPC";
}

static void put_nvme_command(struct fields to, const struct nvme *nvme)
{
	bool is_brief = to.style == STYLE_LINE;

	if (!is_brief)
		put_hex32(to, "opcode", nvme->opcode);
	if (!is_brief && nvme->opcode == NVME_FABRICS)
		put_hex32(to, "fabrics_type", nvme->fabrics_type);
	if (nvme->namespace)
		put_uint(to, "nsid", nvme->namespace);
	if (nvme->has_blocks) {
		put_uint(to, "lba", nvme->lba);
		put_uint(to, "blocks", nvme->blocks);
	}
	if (nvme->queue != QUEUE_UNKNOWN)
		put_uint(to, "queue", nvme->queue);
	if (nvme->data_length)
		put_uint(to, "length", nvme->data_length);
	if (nvme->data_length && nvme->has_key && !is_brief) {
		put_hex64(to, "addr", nvme->address);
		put_hex32(to, "rkey", nvme->key);
	}
	put_flag(to, "in_capsule", nvme->data_length && !nvme->has_key);
}

static void put_nvme(struct fields to, const struct storage_message *message)
{
	put_uint(to, "cid", message->id);
	if (!message->is_reply) {
		put_nvme_command(to, &message->nvme);
	} else if (to.style != STYLE_LINE) {
		put_uint(to, "queue", message->nvme.queue);
		put_uint(to, "queue_head", message->nvme.queue_head);
		put_hex64(to, "result", message->nvme.result);
	}
}

static void put_rpc(struct fields to, const struct storage_message *message)
{
	const struct rpc *rpc = &message->rpc;

	put_hex32(to, "xid", message->id);
	if (to.style != STYLE_LINE) {
		put_word(to, "type", name_of(rpc_types, rpc->type));
		put_uint(to, "credits", rpc->credits);
	}
	if (rpc->has_procedure && (to.style != STYLE_LINE || !strcmp(message->operation, "call"))) {
		put_uint(to, "program", rpc->program);
		put_uint(to, "version", rpc->version);
		put_uint(to, "procedure", rpc->procedure);
	}
	if (rpc->read_length)
		put_uint(to, "read_chunks", rpc->read_length);
	if (rpc->write_length)
		put_uint(to, "write_chunks", rpc->write_length);
	if (rpc->reply_length)
		put_uint(to, "reply_chunk", rpc->reply_length);
}

static void put_outcome(struct fields to, const struct analysis *analysis)
{
	const struct storage_message *message = analysis->storage;

	if (message->has_status && to.style == STYLE_JSON) {
		put_uint(to, "status", message->status);
		put_word(to, "status_name", message->status_name);
	} else if (message->has_status && message->status_name) {
		buf_printf(to.out, " (%s)", message->status_name);
	} else if (message->has_status) {
		put_hex32(to, "status", message->status);
	}
	if (analysis->has_command && to.style == STYLE_JSON) {
		put_uint(to, "latency_ns", analysis->command_latency);
	} else if (analysis->has_command) {
		put_key(to, "after");
		buf_duration(to.out, analysis->command_latency);
	}
}

void put_storage(struct fields to, const struct analysis *analysis)
{
	const struct storage_message *message = analysis->storage;

	if (!message)
		return;

	const char *application = application_name(message->application, to.style);

	if (to.style == STYLE_JSON) {
		to = begin_object(to, application);
		put_word(to, "operation", message->operation);
		put_flag(to, "reply", message->is_reply);
	} else {
		put_heading(to, application);
		if (to.style == STYLE_LINE)
			buf_printf(to.out, ": %s", application);
		if (message->operation)
			buf_printf(to.out, " %s", message->operation);
		put_flag(to, "reply", message->is_reply);
	}
	if (message->application == APPLICATION_NVME)
		put_nvme(to, message);
	else
		put_rpc(to, message);
	put_outcome(to, analysis);
	if (to.style == STYLE_JSON)
		json_object_end(to.out);
}

void put_latency(struct fields to, const char *key, const struct latency *latency)
{
	if (to.style != STYLE_JSON && latency->samples) {
		buf_str(to.out, "  ");
		buf_duration(to.out, latency->least);
		buf_str(to.out, " / ");
		buf_duration(to.out, latency->total / latency->samples);
		buf_str(to.out, " / ");
		buf_duration(to.out, latency->most);
	} else if (to.style != STYLE_JSON && latency->clocks_differ) {
		buf_str(to.out, "  unknown: the two directions' clocks differ");
	} else if (latency->samples) {
		to = begin_object(to, key);
		put_uint(to, "samples", latency->samples);
		put_uint(to, "min", latency->least);
		put_uint(to, "mean", latency->total / latency->samples);
		put_uint(to, "max", latency->most);
		json_object_end(to.out);
	}
}

static void put_operation(struct fields to, const struct operation_counts *counts)
{
	if (to.style == STYLE_JSON) {
		to = begin_object(to, NULL);
		put_word(to, "operation", counts->name);
		put_uint(to, "commands", counts->commands);
		put_uint(to, "errors", counts->errors);
		put_latency(to, "latency_ns", &counts->latency);
		json_object_end(to.out);
		return;
	}
	buf_printf(to.out, "    %-26s %9" PRIu64 " sent %5" PRIu64 " failed", counts->name,
		   counts->commands, counts->errors);
	put_latency(to, NULL, &counts->latency);
	buf_char(to.out, '\n');
}

static void add_to_totals(struct printer *printer, const struct operation_counts *counts)
{
	size_t at = 0;

	while (at < printer->total_count && strcmp(printer->totals[at].name, counts->name) != 0)
		at++;
	if (at == printer->total_count) {
		*APPEND(printer->totals, printer->total_count) = *counts;
		return;
	}

	struct operation_counts *total = &printer->totals[at];
	struct latency *latency = &total->latency;

	total->commands += counts->commands;
	total->errors += counts->errors;
	if (counts->latency.samples &&
	    (!latency->samples || counts->latency.least < latency->least))
		latency->least = counts->latency.least;
	if (counts->latency.most > latency->most)
		latency->most = counts->latency.most;
	latency->samples += counts->latency.samples;
	latency->total += counts->latency.total;
}

void print_operations(struct printer *printer, const struct connection *connection)
{
	struct fields to = { &printer->out, printer->json ? STYLE_JSON : STYLE_LINE };

	if (!connection->operation_count)
		return;
	if (printer->json)
		json_array(to.out, "operations");
	for (size_t i = 0; i < connection->operation_count; i++) {
		put_operation(to, &connection->operations[i]);
		add_to_totals(printer, &connection->operations[i]);
	}
	if (printer->json)
		json_array_end(to.out);
	printer->storage_connections++;
}

void print_totals(struct printer *printer)
{
	if (!printer->json && printer->storage_connections > 1) {
		buf_printf(&printer->out,
			   "all %zu storage connections, with latency: min / mean / max\n",
			   printer->storage_connections);
		for (size_t i = 0; i < printer->total_count; i++)
			put_operation((struct fields){ &printer->out, STYLE_LINE },
				      &printer->totals[i]);
	}
	free(printer->totals);
}
