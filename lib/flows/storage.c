// SPDX-License-Identifier: MIT
/* Matches storage replies with their commands, and finds the requests that had no answer. */
#include <stdlib.h>

#include "table.h"

struct command {
	uint64_t time;
	const char *operation;
	uint32_t id;
	uint8_t sender;
	bool may_stay_unanswered;
	bool has_nfs_reply;
	bool has_status; /* from a reply that was written, ahead of the send that announces it */
	uint32_t status;
	const char *status_name;
};

/* NFS's callbacks go the other way, with identifiers of their own. */
static uint64_t command_key(unsigned int sender, uint32_t id)
{
	return (uint64_t)sender << 32 | id;
}

/* The names are constants, so there are few of them. */
static struct operation_counts *counts_of(struct connection *connection, const char *name)
{
	for (size_t i = 0; i < connection->operation_count; i++) {
		if (!strcmp(connection->operations[i].name, name))
			return &connection->operations[i];
	}

	struct operation_counts *counts =
		APPEND(connection->operations, connection->operation_count);

	counts->name = name;
	return counts;
}

static void add_command(struct flows *flows, struct place place,
			const struct storage_message *message, uint64_t time)
{
	struct map *commands = &place.tracked->commands;
	uint64_t key = command_key(place.side, message->id);
	struct command *command = map_get(commands, key);

	/* An identifier is reused only after its reply, which the capture must then have missed. */
	if (!command)
		command = budget_allocate(&flows->commands, sizeof(*command));
	counts_of(&place.tracked->connection, message->operation)->commands++;
	if (!command)
		return;
	*command = (struct command){
		time,	    message->operation,		  message->id,
		place.side, message->may_stay_unanswered, message->has_nfs_reply
	};
	map_put(commands, key, command);
}

static void match_reply(struct flows *flows, struct place place, struct storage_message *reply,
			uint64_t time, struct analysis *analysis)
{
	struct tracked *tracked = place.tracked;
	uint64_t key = command_key(!place.side, reply->id);
	struct command *command = map_get(&tracked->commands, key);

	if (!command)
		return;

	struct operation_counts *counts = counts_of(&tracked->connection, command->operation);

	if (command->has_nfs_reply && reply->application == APPLICATION_RPC)
		name_nfs_status(reply);
	if (command->has_status && !reply->has_status) {
		reply->has_status = true;
		reply->status = command->status;
		reply->status_name = command->status_name;
	}
	reply->operation = command->operation;
	analysis->command_latency = time - command->time;
	analysis->has_command = analysis->command_latency <= LONGEST_LATENCY_NS;
	latency_add(&counts->latency, analysis->command_latency);
	counts->errors += reply->has_status && reply->status;
	map_remove(&tracked->commands, key, command);
	budget_free(&flows->commands, command, sizeof(*command));
}

static bool parse(struct storage_message *message, const struct connection *connection,
		  struct cursor payload)
{
	bool is_nvme = connection->application == APPLICATION_NVME;
	bool is_rpc = connection->application == APPLICATION_RPC;

	if (!is_rpc && parse_nvme_command(message, payload, is_nvme, connection->queue))
		return true;
	return is_nvme ? parse_nvme_response(message, payload) :
			 parse_rpc(message, payload, is_rpc);
}

void follow_storage(struct flows *flows, struct place place, const struct packet *packet,
		    bool is_new, struct analysis *analysis)
{
	struct connection *connection = &place.tracked->connection;
	struct storage_message *message = &flows->storage;

	if (!parse(message, connection, packet->payload))
		return;
	analysis->storage = message;
	connection->application = message->application;
	/* Some targets leave a response's queue at 0, so only another number is believed. */
	if (message->application == APPLICATION_NVME && message->nvme.queue != QUEUE_UNKNOWN &&
	    (!message->is_reply || message->nvme.queue))
		connection->queue = message->nvme.queue;
	if (is_new && message->is_reply)
		match_reply(flows, place, message, packet->frame->time, analysis);
	else if (is_new)
		add_command(flows, place, message, packet->frame->time);
}

void follow_storage_write(struct place place, const struct packet *packet)
{
	struct storage_message reply;

	if (place.tracked->connection.application != APPLICATION_RPC ||
	    !parse_written_reply(&reply, packet->payload))
		return;

	struct command *command =
		map_get(&place.tracked->commands, command_key(!place.side, reply.id));

	if (!command)
		return;
	if (command->has_nfs_reply)
		name_nfs_status(&reply);
	command->has_status = true;
	command->status = reply.status;
	command->status_name = reply.status_name;
}

void merge_storage(struct flows *flows, struct place to, struct place from)
{
	struct connection *kept = &to.tracked->connection;
	const struct connection *dropped = &from.tracked->connection;

	kept->application = kept->application ?: dropped->application;
	if (kept->queue == QUEUE_UNKNOWN)
		kept->queue = dropped->queue;
	/* Before the pairing no reply can have been matched, so there are only commands. */
	for (size_t i = 0; i < dropped->operation_count; i++)
		counts_of(kept, dropped->operations[i].name)->commands +=
			dropped->operations[i].commands;
	map_for_each(struct command, command, &from.tracked->commands) {
		uint64_t key = command_key(to.side, command->id);

		command->sender = to.side;
		budget_free(&flows->commands, map_get(&to.tracked->commands, key),
			    sizeof(*command));
		map_put(&to.tracked->commands, key, command);
	}
	map_free(&from.tracked->commands);
}

static void add_unanswered(struct connection *connection, struct unanswered request, uint64_t now)
{
	request.waited = now - request.time <= LONGEST_LATENCY_NS ? now - request.time : 0;
	*APPEND(connection->unanswered, connection->unanswered_count) = request;
}

static int by_time(const void *left, const void *right)
{
	const struct unanswered *one = left, *other = right;

	return (one->time > other->time) - (one->time < other->time);
}

/* The answers to a lone direction may only be missing from the capture, unless it kept trying. */
void list_unanswered(const struct flows *flows, struct tracked *tracked)
{
	struct connection *connection = &tracked->connection;
	bool is_whole = tracked->paired;

	for (unsigned int side = 0; side < 2; side++) {
		const struct sender *sender = &tracked->senders[side];
		const struct request *oldest = pending_oldest(&sender->pending);
		bool is_acknowledged = oldest && sender->has_acknowledged && !oldest->is_read &&
				       psn_distance(oldest->psn, sender->acknowledged) <= 0;

		if (!oldest || is_acknowledged ||
		    !(tracked->paired || connection->ends[side].sent.retransmissions))
			continue;
		add_unanswered(
			connection,
			(struct unanswered){ side, NULL, oldest->psn, sender->waiting_since },
			flows->now);
		is_whole = true;
	}
	is_whole |= connection->protocol == PROTOCOL_IWARP;
	map_for_each(struct command, command, &tracked->commands) {
		if (is_whole && !command->may_stay_unanswered)
			add_unanswered(connection,
				       (struct unanswered){ command->sender, command->operation,
							    command->id, command->time },
				       flows->now);
	}
	if (connection->unanswered_count)
		qsort(connection->unanswered, connection->unanswered_count,
		      sizeof(struct unanswered), by_time);
}

void free_storage(struct flows *flows, struct tracked *tracked)
{
	map_for_each(struct command, command, &tracked->commands)
		budget_free(&flows->commands, command, sizeof(*command));
	map_free(&tracked->commands);
	free(tracked->connection.operations);
	free(tracked->connection.unanswered);
}
