// SPDX-License-Identifier: MIT
/* Call sites with their callers, from the call_stack and thread_state records of each process. */
#include "stacks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "ibvtrace/segment.h"

/* Past this many stacks in all, a call site is one frame deep. */
#define MOST_KNOWN_STACKS 500000

struct stack {
	call_stack_event *event;
	bool resolved;
	struct call_site site;
	struct call_site *python; /* the frames of Python code, which point into `python_text` */
	char *python_text;
};

static struct map stacks;	 /* by process and id */
static struct map thread_stacks; /* by their number, from 1 on */

static const uint64_t *frames_of(const struct stack *stack)
{
	return record_tail(&stack->event->head);
}

static uint64_t key_of(const struct process *process, uint32_t id)
{
	return hash_mix(hash_mix(0, process->id), id);
}

void stacks_learn(const struct process *process, const call_stack_event *event)
{
	uint64_t key = key_of(process, event->id);

	if (!event->frame_count || event->frame_count > event->head.tail / sizeof(uint64_t) ||
	    names_stack(event->up) || map_get(&stacks, key) || stacks.count >= MOST_KNOWN_STACKS)
		return;

	struct stack *stack = allocate(sizeof(*stack));

	stack->event = duplicate(event, event->head.size);
	map_put(&stacks, key, stack);
}

static struct stack *stack_at(const struct process *process, struct place place)
{
	struct stack *stack = map_get(&stacks, key_of(process, place.up - STACK_MARK));

	return stack && frames_of(stack)[0] == place.caller ? stack : NULL;
}

struct place place_without_stack(const struct process *process, struct place place)
{
	if (!names_stack(place.up))
		return place;

	const struct stack *stack = stack_at(process, place);

	return (struct place){ place.caller, stack ? stack->event->up : 0 };
}

static void add_caller(struct call_site *site, const struct call_site *caller, bool is_own)
{
	*APPEND(site->callers, site->caller_count) = caller;
	if (is_own && !site->own)
		site->own = caller;
}

bool is_python_library(const char *file)
{
	return strstr(file, "-packages/") || strstr(file, "/lib/python3") ||
	       strstr(file, "<frozen ");
}

static void add_python_callers(struct stack *stack, const char *text, size_t length)
{
	size_t count = 0;

	stack->python_text = duplicate_text(text, length);
	for (char *rest = stack->python_text, *line; (line = strsep(&rest, "\n"));) {
		struct call_site frame = { .line = (int)strtol(strsep(&line, "\t"), NULL, 10) };

		frame.function = strsep(&line, "\t");
		frame.file = line;
		if (frame.file)
			*APPEND(stack->python, count) = frame;
	}
	for (size_t i = 0; i < count; i++)
		add_caller(&stack->site, &stack->python[i],
			   !is_python_library(stack->python[i].file));
}

/* The loader lists the program first. */
static bool is_in_program(const struct process *process, uint64_t address)
{
	return process->module_count && process_module(process, address) == process->modules;
}

static bool is_in_library(const struct process *process, uint64_t address, const char *name)
{
	const struct module *module = process_module(process, address);

	return module && strstr(module->path, name);
}

/* Beyond main() or a thread's function there is only the C library, and then _start(). */
static size_t without_start_up(const struct process *process, const uint64_t *frames, size_t count)
{
	if (count > 2 && is_in_library(process, frames[count - 2], "/libc.so"))
		count--;
	while (count > 1 && is_in_library(process, frames[count - 1], "/libc.so"))
		count--;
	return count;
}

static void resolve(struct stack *stack, const struct process *process,
		    const struct call_site *first)
{
	const uint64_t *frames = frames_of(stack);
	size_t count = stack->event->frame_count;
	size_t python_length = stack->event->head.tail - count * sizeof(*frames);
	/*
	 * In unoptimised code, the first frame can be a copy of an inline verb, which `first` is
	 * past.
	 */
	const struct call_site *literal = frame_site(process, (struct place){ frames[0] });
	size_t next = literal && literal->offset != first->offset ? 2 : 1;

	stack->site = *first;
	for (size_t end = without_start_up(process, frames, count); next < end; next++) {
		const struct call_site *caller =
			frame_site(process, (struct place){ frames[next] });
		bool in_program = is_in_program(process, frames[next]);

		/* The interpreter's own frames say nothing that those of the Python code do not. */
		if (!caller || (python_length &&
				(in_program || is_in_library(process, frames[next], "/libpython"))))
			break;
		add_caller(&stack->site, caller, in_program);
	}
	add_python_callers(stack, (const char *)(frames + count), python_length);
	if (!python_length && is_in_program(process, frames[0]))
		stack->site.own = NULL;
}

const struct call_site *stack_site(const struct process *process, struct place place)
{
	struct stack *stack = stack_at(process, place);

	if (stack && stack->resolved)
		return &stack->site;

	const struct call_site *first = frame_site(process, place_without_stack(process, place));

	if (!stack || !first)
		return first;
	resolve(stack, process, first);
	stack->resolved = true;
	return &stack->site;
}

/* All threads have the same frames beneath their own. */
static bool is_start_up(const struct call_site *site)
{
	return site->function && (!strncmp(site->function, "__libc_start", 12) ||
				  !strcmp(site->function, "start_thread"));
}

/* Without its debug information, libc has no names for the functions that start a thread. */
static void drop_unnamed_start_up(struct call_site *site)
{
	while (site->caller_count > 1) {
		const struct call_site *last = site->callers[site->caller_count - 1];

		if (last->function || !strstr(last->module ?: "", "/libc.so"))
			return;
		site->caller_count--;
	}
}

static bool is_interpreter(const struct call_site *site)
{
	return site->module && strstr(basename(site->module), "python3.");
}

struct frames thread_frames(const struct process *process, const thread_state_event *event)
{
	const char *tail = record_tail(&event->head);
	size_t size = event->frame_count * sizeof(uint64_t);

	if (size > event->head.tail || thread_stacks.count >= MOST_KNOWN_STACKS)
		return (struct frames){ 0 };

	struct stack *stack = allocate(sizeof(*stack));

	map_put(&thread_stacks, thread_stacks.count + 1, stack);
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		struct place place = { 0 };

		memcpy(&place.caller, tail + at, sizeof(uint64_t));

		const struct call_site *frame = frame_site(process, place);

		if (!frame || is_start_up(frame) ||
		    (size < event->head.tail && is_interpreter(frame)))
			break;
		add_caller(&stack->site, frame, false);
	}
	drop_unnamed_start_up(&stack->site);
	add_python_callers(stack, tail + size, event->head.tail - size);
	return (struct frames){ stack->site.callers, stack->site.caller_count };
}

static void free_all(struct map *map)
{
	map_for_each(struct stack, stack, map) {
		free(stack->event);
		free(stack->site.callers);
		free(stack->python);
		free(stack->python_text);
		free(stack);
	}
	map_free(map);
}

void stacks_free(void)
{
	free_all(&stacks);
	free_all(&thread_stacks);
}
