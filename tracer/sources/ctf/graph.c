// SPDX-License-Identifier: MIT
#include "graph.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ibvtrace/lttng/columns.h"
#include "launch.h"
#include "status.h"
#include "text/message.h"

#define SILENT BT_LOGGING_LEVEL_NONE
#define BAD_METADATA "its metadata is damaged or cut short"

/* The trace that the library is working on, or NULL. */
static struct graph *volatile in_library;

/* The library asserts where it should check, and abort() is called at no arbitrary point. */
static void explain_abort(int number)
{
	if (!in_library)
		return;
	print_message("%s: the trace is damaged, and libbabeltrace2 cannot read it; report on the "
		      "other traces without it",
		      in_library->directory);
	if (*in_library->repair.copy)
		scratch_remove(in_library->repair.copy);
	_exit(EXIT_OURS);
}

/* Takes the library's account of the root cause. Returns false. */
static bool note_error(struct graph *graph, const char *otherwise)
{
	const bt_error *error = bt_current_thread_take_error();
	const char *text = otherwise;

	if (error && bt_error_get_cause_count(error))
		text = bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0));
	if (strstr(text, "Cannot create trace for"))
		text = BAD_METADATA;
	/* What follows a colon is a dump of its own variables. */
	snprintf(graph->error, sizeof(graph->error), "%.*s", (int)strcspn(text, ":\n"), text);
	if (error)
		bt_error_release(error);
	return false;
}

static bt_plugin_find_all_status find_plugins(const bt_plugin_set **all)
{
#ifdef CARRIES_LIBRARIES
	char *directory = module_path("carried/plugins", "");
	int status = bt_plugin_find_all_from_dir(directory, false, false, all);

	free(directory);
	return status;
#else
	return bt_plugin_find_all(true, false, true, true, false, all);
#endif
}

/* Finding plug-ins loads them all, so it is done once. */
static const bt_plugin *plugin_named(const char *name)
{
	static const bt_plugin_set *all;

	bt_logging_set_global_level(SILENT);
	if (!all && find_plugins(&all) != BT_PLUGIN_FIND_ALL_STATUS_OK)
		return NULL;
	for (uint64_t i = 0; i < bt_plugin_set_get_plugin_count(all); i++) {
		const bt_plugin *plugin = bt_plugin_set_borrow_plugin_by_index_const(all, i);

		if (!strcmp(bt_plugin_get_name(plugin), name))
			return plugin;
	}
	return NULL;
}

static const bt_component_source *add_reader(struct graph *graph, const char *directory)
{
	const bt_plugin *plugin = plugin_named("ctf");
	const bt_component_class_source *class =
		plugin ? bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs") : NULL;
	const bt_component_source *reader = NULL;
	bt_value *parameters = bt_value_map_create();
	bt_value *inputs;

	if (class && parameters &&
	    !bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) &&
	    !bt_value_array_append_string_element(inputs, directory))
		bt_graph_add_source_component(graph->graph, class, "trace", parameters, SILENT,
					      &reader);
	bt_value_put_ref(parameters);
	return reader;
}

/* A port is named "TRACE | STREAM CLASS | CPU". */
static bool of_first_cpu(const bt_port_output *port)
{
	const char *cpu = strrchr(bt_port_get_name(bt_port_output_as_port_const(port)), '|');

	return !cpu || !strcmp(cpu, "| 0");
}

static const bt_port_output *add_muxer(struct graph *graph, const bt_component_source *reader,
				       bool first_cpu_only)
{
	const bt_plugin *plugin = plugin_named("utils");
	const bt_component_class_filter *class =
		plugin ? bt_plugin_borrow_filter_component_class_by_name_const(plugin, "muxer") :
			 NULL;
	const bt_component_filter *muxer;
	uint64_t inputs = 0;

	if (!class ||
	    bt_graph_add_filter_component(graph->graph, class, "muxer", NULL, SILENT, &muxer))
		return NULL;
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(reader); i++) {
		const bt_port_output *from =
			bt_component_source_borrow_output_port_by_index_const(reader, i);

		if (first_cpu_only && !of_first_cpu(from))
			continue;
		if (bt_graph_connect_ports(
			    graph->graph, from,
			    bt_component_filter_borrow_input_port_by_index_const(muxer, inputs++),
			    NULL))
			return NULL;
	}
	return bt_component_filter_borrow_output_port_by_index_const(muxer, 0);
}

static bt_graph_simple_sink_component_consume_func_status take_batch(bt_message_iterator *iterator,
								     void *context)
{
	struct graph *graph = context;

	switch (bt_message_iterator_next(iterator, &graph->messages, &graph->count)) {
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_OK:
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_AGAIN:
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
	case BT_MESSAGE_ITERATOR_NEXT_STATUS_END:
		graph->count = 0;
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
	default:
		graph->count = 0;
		return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	}
}

static bool is_recording(const char *directory)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" RECORDER_STREAM, directory);
	return !access(path, F_OK);
}

static bool try_open(struct graph *graph, const char *directory, enum freeze freeze)
{
	const bt_component_source *reader;
	const bt_component_sink *sink;

	graph->directory = directory;
	graph->is_recording = is_recording(directory);
	graph->size = trace_size(directory);
	if (!repair_trace(directory, freeze, &graph->repair))
		return note_error(graph, errno == EBADMSG ? BAD_METADATA : strerror(errno));
	graph->graph = bt_graph_create(0);
	reader = graph->graph ?
			 add_reader(graph, *graph->repair.copy ? graph->repair.copy : directory) :
			 NULL;
	if (!reader)
		return note_error(graph, "libbabeltrace2 lacks its ctf plug-in");

	uint64_t streams = bt_component_source_get_output_port_count(reader);
	const bt_port_output *output =
		streams == 1 ? bt_component_source_borrow_output_port_by_index_const(reader, 0) :
			       add_muxer(graph, reader, graph->is_recording);

	if (!output ||
	    bt_graph_add_simple_sink_component(graph->graph, "sink", NULL, take_batch, NULL, graph,
					       &sink) ||
	    bt_graph_connect_ports(graph->graph, output,
				   bt_component_sink_borrow_input_port_by_index_const(sink, 0),
				   NULL))
		return note_error(graph, "libbabeltrace2 lacks its utils plug-in");
	return true;
}

bool graph_has_grown(const struct graph *graph, const char *directory)
{
	return trace_size(directory) != graph->size;
}

/*
 * What was whole when we looked may end in mid-packet when the library does.
 * For a stream it then fails, but for the metadata it spins for ever.
 */
bool graph_open(struct graph *graph, const char *directory, bool is_finished)
{
	bool may_grow = !is_finished && is_recording(directory);

	sigaction(SIGABRT, &(struct sigaction){ .sa_handler = explain_abort }, NULL);
	in_library = graph;

	bool opened = try_open(graph, directory, may_grow ? FREEZE_METADATA : FREEZE_NOTHING);

	if (!opened && graph_has_grown(graph, directory)) {
		graph_close(graph);
		opened = try_open(graph, directory, FREEZE_ALL);
	}
	in_library = NULL;
	return opened;
}

static void remove_copy(struct graph *graph)
{
	if (*graph->repair.copy)
		scratch_remove(graph->repair.copy);
	*graph->repair.copy = '\0';
}

static void release_batch(struct graph *graph)
{
	for (uint64_t i = 0; i < graph->count; i++)
		bt_message_put_ref(graph->messages[i]);
	graph->count = 0;
	graph->next = 0;
}

const bt_message *graph_next(struct graph *graph)
{
	while (graph->next == graph->count) {
		release_batch(graph);
		if (graph->ended)
			return NULL;

		in_library = graph;

		bt_graph_run_once_status status = bt_graph_run_once(graph->graph);

		in_library = NULL;
		graph->ended = status != BT_GRAPH_RUN_ONCE_STATUS_OK;
		if (status < 0)
			note_error(graph, "it is damaged");
		/* A recording's files are open by now, and 'report | head' must leave no copy. */
		if (graph->is_recording)
			remove_copy(graph);
	}
	return graph->messages[graph->next++];
}

void graph_close(struct graph *graph)
{
	release_batch(graph);
	bt_graph_put_ref(graph->graph);
	remove_copy(graph);
	*graph = (struct graph){ 0 };
}
