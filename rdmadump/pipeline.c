// SPDX-License-Identifier: MIT
#include "pipeline.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "text/message.h"
#include "text/terminal.h"

#define FLUSH_SIZE ((size_t)64 * 1024)

static void stop_for(struct pipeline *pipeline, int err)
{
	pipeline->done |= err != 0;
	/* A reader that has seen enough, like head or Wireshark, is no failure. */
	pipeline->failed |= err && err != -EPIPE;
}

static void flush_printer(struct pipeline *pipeline)
{
	int err = buf_flush(&pipeline->printer.out, STDOUT_FILENO);

	if (err && err != -EPIPE && !pipeline->failed)
		print_message("cannot write to standard output: %s", strerror(-err));
	stop_for(pipeline, err);
}

/* Notes the packet's owners as the frame's comment. Returns whether --pid lets it through. */
static bool check_owners(struct pipeline *pipeline, const struct packet *packet,
			 const struct analysis *analysis)
{
	const struct frame *frame = packet->frame;
	pid_t pid = pipeline->options->pid;

	pipeline->comment.length = 0;
	if (pid && comment_has_owners(frame->comment, frame->comment_length))
		return comment_names_pid(frame->comment, frame->comment_length, pid);
	if (!pipeline->owners)
		return !pid;

	const struct ownership *found = owners_find(pipeline->owners, packet, analysis);

	/* Who has a QP now says too little about a file to be written into it. */
	if (!pipeline->options->read_path)
		buf_ownership(&pipeline->comment, found);
	return !pid || found->sender.pid == pid || found->receiver.pid == pid;
}

/* The kernel knows the ports of a connection whose request was not captured. */
static void learn_ports(struct pipeline *pipeline, const struct packet *packet,
			const struct analysis *analysis)
{
	struct connection *connection = analysis->connection;

	if (!pipeline->owners || pipeline->options->read_path || !connection ||
	    connection->ends[0].port)
		return;

	const struct ownership *found = owners_find(pipeline->owners, packet, analysis);

	connection->ends[analysis->sender].port = found->source_port;
	connection->ends[!analysis->sender].port = found->destination_port;
}

static void label_connection(struct pipeline *pipeline, const struct packet *packet,
			     const struct analysis *analysis)
{
	struct connection *connection = analysis->connection;
	const struct buf *live = &pipeline->comment;
	const char *comment = live->length ? live->data : packet->frame->comment;
	size_t length = live->length ? live->length : packet->frame->comment_length;

	if (!comment_has_owners(comment, length))
		return;
	if (!connection->labels)
		connection->labels = allocate(sizeof(*connection->labels));

	struct connection_labels *labels = connection->labels;

	if (!*labels->owners[0] || !*labels->owners[1])
		comment_copy_owners(comment, length, labels->owners[analysis->sender],
				    labels->owners[!analysis->sender], sizeof(labels->owners[0]));
	if (live->length && !*labels->serves)
		memcpy(labels->serves, owners_find(pipeline->owners, packet, analysis)->serves,
		       sizeof(labels->serves));
}

static bool goes_the_chosen_way(struct pipeline *pipeline, const struct packet *packet)
{
	enum frame_direction wanted = pipeline->options->direction;
	enum frame_direction direction = packet->frame->direction ?: packet->cooked_direction;

	pipeline->without_direction += wanted && !direction;
	return !wanted || direction == wanted;
}

/* Of an iWARP connection's other frames, only those that tell of trouble are worth a line. */
static bool is_shown(const struct pipeline *pipeline, const struct packet *packet,
		     const struct analysis *analysis)
{
	if (packet->protocol == PROTOCOL_TCP)
		return analysis->marks;
	return packet->protocol != PROTOCOL_IWARP || !(packet->headers & HEADER_MPA) ||
	       pipeline->shows_mpa || analysis->marks || packet_is_error(packet);
}

static void print(struct pipeline *pipeline, const struct packet *packet,
		  const struct analysis *analysis)
{
	const struct buf *owners = &pipeline->comment;

	if (owners->length)
		print_packet(&pipeline->printer, packet, analysis, owners->data, owners->length);
	else
		print_packet(&pipeline->printer, packet, analysis, packet->frame->comment,
			     packet->frame->comment_length);
	if (pipeline->printer.out.length >= FLUSH_SIZE)
		flush_printer(pipeline);
}

static void on_packet(void *context, const struct packet *packet, const struct analysis *analysis)
{
	struct pipeline *pipeline = context;
	bool is_rdma = packet->protocol != PROTOCOL_TCP;

	if (pipeline->done)
		return;
	pipeline->packets += is_rdma;
	learn_ports(pipeline, packet, analysis);
	if (!goes_the_chosen_way(pipeline, packet))
		return;

	bool matches = filter_matches(pipeline->filter, packet, analysis);
	/* A segment cannot be read back without its first bytes, and its connection's setup. */
	bool supports = !matches && pipeline->savefile &&
			(analysis->unfinished || (packet->headers & HEADER_MPA)) &&
			filter_may_match_stream(pipeline->filter, packet, analysis);

	if (!(matches || supports) || !check_owners(pipeline, packet, analysis))
		return;
	pipeline->keep |= packet->frame == pipeline->frame;
	if (!matches)
		return;
	if (analysis->connection && (is_rdma || analysis->marks))
		analysis->connection->selected = true;
	if (analysis->connection && pipeline->options->flows)
		label_connection(pipeline, packet, analysis);
	if (!is_shown(pipeline, packet, analysis))
		return;
	if (pipeline->options->print)
		print(pipeline, packet, analysis);
	if (is_rdma && ++pipeline->selected == pipeline->options->count)
		pipeline->done = true;
}

static void on_connection(void *context, const struct connection *connection)
{
	struct pipeline *pipeline = context;

	if (connection->selected)
		print_connection(&pipeline->printer, connection);
	if (pipeline->printer.out.length >= FLUSH_SIZE)
		flush_printer(pipeline);
}

void pipeline_start(struct pipeline *pipeline)
{
	const struct options *options = pipeline->options;
	const struct filter *filter = pipeline->filter;

	pipeline->printer = (struct printer){
		.json = options->json,
		.verbose = options->verbose,
		.hex = options->hex,
		.ascii = options->ascii,
		.link_header = options->link_header,
		.quiet = options->quiet,
		.time_format = options->time_format,
		.colour = use_colour(STDOUT_FILENO),
	};
	/* In JSON a line of iWARP is a DDP segment, unless more is asked for. */
	pipeline->shows_mpa = !options->json || options->verbose || filter_uses_word(filter, "mpa");
	pipeline->flows = flows_new(&(struct flows_client){
		.packet = on_packet,
		.finished = options->flows ? on_connection : NULL,
		.context = pipeline,
		.skip_crcs = !options->print && !options->flows && filter_is_empty(filter),
	});
}

void pipeline_add(struct pipeline *pipeline, struct frame *frame,
		  const struct capfile_interface *interface)
{
	if (pipeline->done)
		return;
	if (frame->captured > pipeline->options->snap_length)
		frame->captured = pipeline->options->snap_length;
	pipeline->frames++;
	pipeline->frame = frame;
	pipeline->keep = false;
	flows_add(pipeline->flows, frame);
	pipeline->frame = NULL;
	if (!pipeline->keep || !pipeline->savefile)
		return;
	if (pipeline->comment.length) {
		frame->comment = pipeline->comment.data;
		frame->comment_length = pipeline->comment.length;
	}
	stop_for(pipeline, savefile_write(pipeline->savefile, frame, interface));
}

void pipeline_flush(struct pipeline *pipeline)
{
	flush_printer(pipeline);
	if (pipeline->savefile)
		stop_for(pipeline, savefile_flush(pipeline->savefile));
}

void pipeline_idle(struct pipeline *pipeline, uint64_t time)
{
	if (pipeline->savefile)
		stop_for(pipeline, savefile_follow_clock(pipeline->savefile, time));
}

bool pipeline_finish(struct pipeline *pipeline)
{
	uint64_t evicted = flows_evicted(pipeline->flows);

	flows_finish(pipeline->flows);
	print_totals(&pipeline->printer);
	flush_printer(pipeline);
	if (pipeline->savefile)
		stop_for(pipeline, savefile_close(pipeline->savefile));
	if (evicted && (pipeline->options->flows || pipeline->options->print))
		print_message(
			"the flow table holds %d connections, so the idlest was closed %" PRIu64
			" time%s; one that went on was followed afresh",
			FLOWS_MAX_CONNECTIONS, evicted, plural(evicted));
	if (pipeline->without_direction)
		print_message("-Q left out %" PRIu64 " packet%s whose direction was not recorded",
			      pipeline->without_direction, plural(pipeline->without_direction));
	buf_free(&pipeline->printer.out);
	buf_free(&pipeline->comment);
	return !pipeline->failed;
}
