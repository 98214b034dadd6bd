// SPDX-License-Identifier: MIT
#include "exercise.h"

#include <stdlib.h>

#include "owners.h"

static void on_packet(void *context, const struct packet *packet, const struct analysis *analysis)
{
	struct exercise *exercise = context;
	const struct frame *frame = packet->frame;

	exercise->packets++;
	exercise->text.out.length = 0;
	exercise->json.out.length = 0;
	if (exercise->filter) {
		filter_matches(exercise->filter, packet, analysis);
		filter_may_match_stream(exercise->filter, packet, analysis);
	}
	if (comment_has_owners(frame->comment, frame->comment_length))
		comment_names_pid(frame->comment, frame->comment_length, 1);
	print_packet(&exercise->text, packet, analysis, frame->comment, frame->comment_length);
	print_packet(&exercise->json, packet, analysis, frame->comment, frame->comment_length);
}

static void on_connection(void *context, const struct connection *connection)
{
	struct exercise *exercise = context;

	print_connection(&exercise->text, connection);
	print_connection(&exercise->json, connection);
}

void exercise_start(struct exercise *exercise, const struct filter *filter)
{
	*exercise = (struct exercise){
		.flows = flows_new(&(struct flows_client){ on_packet, on_connection, exercise }),
		.filter = filter,
		.text = { .verbose = true },
		.json = { .json = true },
	};
}

void exercise_add(struct exercise *exercise, struct frame frame)
{
	uint8_t *copy = malloc(frame.captured);

	if (!copy)
		abort();
	frame.data = memcpy(copy, frame.data, frame.captured);
	flows_add(exercise->flows, &frame);
	free(copy);
}

void exercise_finish(struct exercise *exercise)
{
	flows_finish(exercise->flows);
	print_totals(&exercise->text);
	print_totals(&exercise->json);
	buf_free(&exercise->text.out);
	buf_free(&exercise->json.out);
}
