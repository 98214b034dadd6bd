// SPDX-License-Identifier: MIT
/* One trace as a source. It makes good what a sink counts on, and a damaged trace may lack. */
#include "trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/memory.h"
#include "decode.h"
#include "graph.h"
#include "ibvtrace/schema.h"
#include "spool.h"

#define MOST_OPEN_TRACES 8

union made {
	struct record record;
	lost_event lost;
	uint8_t process[sizeof(process_event)];
};

/* All that starts again with a rewind. */
struct reading {
	struct graph graph;
	struct decoder decoder;
	bool opened;
	bool ended;

	bool has_begin;
	bool has_end;
	uint64_t time;
	uint64_t records; /* read, or known to be lost */
	uint64_t unknown;

	bool has_all_events;
	struct map processes; /* the pids of those that run */
	uint32_t last_pid;

	/* Records that we made, which go ahead of `current`. */
	union made *made;
	size_t made_count;
	size_t made_next;
	bool has_current;
};

struct trace {
	struct source source;
	char *directory;
	char *name;
	struct reading reading;
	union record_buffer current;
	bool has_started;
	FILE *spool;
};

static size_t trace_count;

static void *make_record(struct reading *reading, enum event_id id, uint32_t pid)
{
	struct record *record = &APPEND(reading->made, reading->made_count)->record;

	*record = (struct record){ event_info(id)->size, id, .pid = pid, .time = reading->time };
	return record;
}

/* A count of 0 is an unknown one. */
static void make_loss(struct reading *reading, uint32_t pid, uint64_t count, enum loss reason)
{
	lost_event *lost = make_record(reading, EVENT_lost, pid);

	lost->count = count;
	lost->reason = reason;
	reading->records += count;
}

static void fail(struct trace *trace, const char *what, const char *detail)
{
	if (!trace->source.failed)
		source_warn(trace->name, "%s%s", what, detail);
	trace->source.failed = true;
	trace->reading.ended = true;
}

static void begin_stream(struct trace *trace, const bt_stream *stream)
{
	const bt_stream_class *class = bt_stream_borrow_class_const(stream);
	const bt_clock_class *clock = bt_stream_class_borrow_default_clock_class_const(class);
	const bt_value *host = bt_trace_borrow_environment_entry_value_by_name_const(
		bt_stream_borrow_trace_const(stream), "hostname");
	const char *version = unknown_version(class);

	if (version)
		fail(trace,
		     "this release reads traces of format version 1, but this one has version ",
		     version);
	else if (!clock)
		fail(trace, "cannot read the trace: ", "it has no clock");
	else if (bt_clock_class_get_uuid(clock))
		memcpy(trace->source.boot, bt_clock_class_get_uuid(clock),
		       sizeof(trace->source.boot));
	trace->reading.has_all_events |= has_all_events(class);
	if (host && bt_value_is_string(host) && !trace->reading.has_begin)
		trace->source.host = host_named(bt_value_string_get(host), sizeof(field_label));
}

static void set_time(struct trace *trace, const bt_clock_snapshot *stamp)
{
	struct reading *reading = &trace->reading;
	int64_t time = (int64_t)(bt_clock_snapshot_get_value(stamp) + trace->source.epoch_offset);

	if (!reading->has_begin && bt_clock_snapshot_get_ns_from_origin(stamp, &time))
		bt_current_thread_clear_error();
	else if (time > (int64_t)reading->time)
		reading->time = time;
}

static void begin_recording(struct trace *trace, const trace_begin_event *begin)
{
	trace->reading.has_begin = true;
	trace->source.epoch_offset = begin->epoch_offset;
	trace->reading.time = 0;
	trace->source.host = host_named(begin->host, sizeof(begin->host));
	trace->source.has_rank = record_has(&begin->head, HAS_RANK);
	trace->source.rank = begin->rank;
	trace->source.ranks = begin->ranks;
}

/*
 * A user's session can start after the program did, keep only its last events, or leave some out.
 */
static void follow_process(struct reading *reading, const struct record *record)
{
	uint32_t pid = record->pid;
	bool is_start = record->event == EVENT_process;

	if (pid && pid != reading->last_pid && !map_get(&reading->processes, pid)) {
		map_put(&reading->processes, pid, reading);
		if (!is_start && !reading->has_begin)
			strcpy(((process_event *)make_record(reading, EVENT_process, pid))->comm,
			       "?");
		if (!reading->has_begin && (!is_start || !reading->has_all_events))
			make_loss(reading, pid, 0, LOSS_LTTNG);
	}
	reading->last_pid = pid;
	if (record->event == EVENT_process_exit) {
		map_remove(&reading->processes, pid, reading);
		reading->last_pid = 0;
	}
}

static void take_record(struct trace *trace, struct record *record)
{
	struct reading *reading = &trace->reading;

	if (record->event == EVENT_trace_end) {
		reading->has_end = true;
		trace->source.expected = ((const trace_end_event *)record)->records;
	} else if (record->event != EVENT_trace_begin) {
		record->time = reading->time;
		follow_process(reading, record);
		reading->records++;
		reading->has_current = true;
	}
}

static void take_event(struct trace *trace, const bt_message *message)
{
	struct reading *reading = &trace->reading;
	struct record *record = &trace->current.record;
	enum decoded outcome = decode_event(
		&reading->decoder, bt_message_event_borrow_event_const(message), &trace->current);

	if (outcome == DECODED_FOREIGN)
		return;
	if (outcome == DECODED && record->event == EVENT_trace_begin)
		begin_recording(trace, (const trace_begin_event *)record);
	set_time(trace, bt_message_event_borrow_default_clock_snapshot_const(message));
	if (outcome == DECODED) {
		take_record(trace, record);
	} else if (outcome == DECODED_CORRUPT) {
		make_loss(reading, 0, 1, LOSS_CORRUPT);
	} else {
		reading->unknown++;
		reading->records++;
	}
}

static void take_message(struct trace *trace, const bt_message *message)
{
	uint64_t count = 0;

	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		take_event(trace, message);
		break;
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		begin_stream(trace, bt_message_stream_beginning_borrow_stream_const(message));
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		if (bt_message_discarded_events_get_count(message, &count) !=
		    BT_PROPERTY_AVAILABILITY_AVAILABLE)
			count = 0;
		make_loss(&trace->reading, 0, count, LOSS_LTTNG);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		make_loss(&trace->reading, 0, 0, LOSS_LTTNG);
		break;
	default:
		break;
	}
}

/* LTTng may not have written its first event yet. */
static bool is_recording(const struct reading *reading)
{
	return reading->has_begin || reading->graph.is_recording;
}

static void tell_end(const struct trace *trace, uint64_t missing)
{
	const struct reading *reading = &trace->reading;
	const char *error = reading->graph.error;
	bool outran_writer = *error && graph_has_grown(&reading->graph, trace->directory);
	bool lacks_end = is_recording(reading) && !reading->has_end && !trace->source.expected;

	/* That of a recording which has not ended lags behind its stream. */
	if (reading->graph.repair.bad_index && reading->has_end)
		source_warn(trace->name, "its index is damaged; the trace was read without it");
	if (reading->unknown)
		source_warn(trace->name,
			    "left out %" PRIu64 " events that only a later release knows",
			    reading->unknown);
	if (*error && !outran_writer)
		source_warn(trace->name, "the trace is damaged after %" PRIu64 " records: %s",
			    reading->records, error);
	if (missing)
		source_warn(trace->name,
			    "the trace is cut short: %" PRIu64 " of its %" PRIu64
			    " records are missing",
			    missing, trace->source.expected);
	else if (outran_writer || (lacks_end && !*error))
		source_warn(trace->name,
			    "the trace is cut short after %" PRIu64
			    " records: its recorder was killed or cut off, or is still running",
			    reading->records);
	else if (!reading->has_begin && reading->graph.repair.truncated)
		source_warn(trace->name, "the trace is cut short after %" PRIu64 " records",
			    reading->records);
}

static void finish(struct trace *trace)
{
	struct reading *reading = &trace->reading;
	uint64_t expected = trace->source.expected;
	uint64_t missing = expected > reading->records ? expected - reading->records : 0;
	bool whole = reading->has_end || expected ||
		     (!is_recording(reading) && !*reading->graph.error &&
		      !reading->graph.repair.truncated);

	reading->ended = true;
	if (!trace->source.quiet)
		tell_end(trace, missing);
	if (whole && !missing)
		return;

	/* The loss is that of our processes alone: other ranks on the host may be whole. */
	for (size_t i = 0; i < reading->processes.capacity; i++) {
		if (reading->processes.entries[i].value) {
			make_loss(reading, reading->processes.entries[i].key, missing, LOSS_LTTNG);
			missing = 0;
		}
	}
	if (!reading->processes.count)
		make_loss(reading, 0, missing, LOSS_LTTNG);
}

static struct record *decode_next(struct trace *trace)
{
	struct reading *reading = &trace->reading;

	if (!reading->opened &&
	    !graph_open(&reading->graph, trace->directory, trace->source.expected))
		fail(trace, "cannot read the trace: ", reading->graph.error);
	reading->opened = true;
	for (;;) {
		if (reading->made_next < reading->made_count)
			return &reading->made[reading->made_next++].record;
		if (reading->has_current) {
			reading->has_current = false;
			return &trace->current.record;
		}
		if (reading->ended)
			return NULL;
		reading->made_next = reading->made_count = 0;

		const bt_message *message = graph_next(&reading->graph);

		if (message)
			take_message(trace, message);
		else
			finish(trace);
	}
}

static void end_reading(struct reading *reading)
{
	graph_close(&reading->graph);
	decoder_free(&reading->decoder);
	map_free(&reading->processes);
	free(reading->made);
	*reading = (struct reading){ 0 };
}

/* If the spool cannot be written, the trace is read from its start in the ordinary way. */
static void try_spool(struct trace *trace)
{
	FILE *spool = spool_create(trace_size(trace->directory));
	const struct record *record;

	if (!spool)
		return;
	while ((record = decode_next(trace)) && spool_write(spool, record))
		continue;
	if (!record && !fseek(spool, 0, SEEK_SET))
		trace->spool = spool;
	else
		fclose(spool);
	end_reading(&trace->reading);
}

static struct record *next(struct source *source)
{
	struct trace *trace = (struct trace *)source;

	if (!trace->has_started && trace_count > MOST_OPEN_TRACES)
		try_spool(trace);
	trace->has_started = true;
	return trace->spool ? spool_read(trace->spool, &trace->current) : decode_next(trace);
}

static void rewind_trace(struct source *source)
{
	struct trace *trace = (struct trace *)source;

	if (trace->spool)
		rewind(trace->spool);
	end_reading(&trace->reading);
}

static void close_trace(struct source *source)
{
	struct trace *trace = (struct trace *)source;

	if (trace->spool)
		fclose(trace->spool);
	end_reading(&trace->reading);
	free(trace->directory);
	free(trace->name);
	free(trace);
}

/* `report DIR DIR/rank-0*` must not count a rank twice. */
static bool first_sight(const char *directory)
{
	static struct map seen;
	struct stat status;

	if (stat(directory, &status))
		return true;

	uint64_t key = hash_mix(hash_mix(0, status.st_dev), status.st_ino);

	if (map_get(&seen, key))
		return false;
	map_put(&seen, key, &seen);
	return true;
}

struct source *trace_open(const char *directory, const char *name, uint64_t recorded)
{
	if (!first_sight(directory))
		return NULL;

	struct trace *trace = allocate(sizeof(*trace));

	trace->source = (struct source){ next, close_trace, rewind_trace,
					 .host = host_named("?", 1), .expected = recorded };
	trace_count++;
	trace->directory = duplicate_text(directory, strlen(directory));
	trace->name = duplicate_text(name, strlen(name));
	return &trace->source;
}
