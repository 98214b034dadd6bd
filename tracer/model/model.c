// SPDX-License-Identifier: MIT
/* Processes and threads, and the dispatch of each record. */
#include <stdlib.h>

#include "apply.h"
#include "base/memory.h"
#include "posting.h"

/* Ended processes are kept to explain what their peers see next. */
#define ENDED_PROCESSES 256
/* Beyond the last few, they are kept only while their objects are few. */
#define LAST_PROCESSES 8
#define ENDED_OBJECTS 100000
#define MOST_MODULES 8192

static uint64_t process_key(const char *host, uint32_t pid)
{
	return hash_mix((uintptr_t)host, 0) << 32 | pid;
}

struct process *model_process(const struct model *model, const char *host, uint32_t pid)
{
	return map_get(&model->process_index, process_key(host, pid));
}

static void free_call(struct open_call **call)
{
	if (*call)
		attachments_free(&(*call)->attachments);
	free(*call);
	*call = NULL;
}

static void forget_facts(struct thread *thread)
{
	free(thread->memory);
	free(thread->subsystem);
	free(thread->firmware);
	thread->memory = NULL;
	thread->subsystem = NULL;
	thread->firmware = NULL;
}

static void free_thread(struct model *model, struct process *process, struct thread *thread)
{
	for (size_t i = 0; i < DEEPEST_CALL; i++)
		free_call(&thread->calls[i]);
	map_remove(&process->thread_index, thread->tid, thread);
	list_remove(&process->threads, &thread->link);
	forget_facts(thread);
	free(thread);
	model->last_thread = NULL;
}

static void free_process(struct model *model, struct process *process)
{
	list_for_each(struct thread, thread, &process->threads, link)
		free_thread(model, process, thread);
	free_objects(model, process);
	for (size_t i = 0; i < process->module_count; i++) {
		free(process->modules[i].path);
		free(process->modules[i].build_id);
	}
	map_remove(&model->process_index, process_key(process->host, process->pid), process);
	list_remove(process->ended ? &model->ended : &model->running, &process->link);
	attachments_free(&process->attachments);
	map_free(&process->thread_index);
	free(process->modules);
	free(process->command);
	free(process);
	model->last_process = NULL;
	model->last_thread = NULL;
}

static void end_process(struct model *model, struct process *process, enum ending how, int code)
{
	if (process->ended)
		return;
	process->ended = model->now ?: 1;
	process->how = how;
	process->code = code;
	list_remove(&model->running, &process->link);
	list_append(&model->ended, &process->link);
}

static struct process *find_process(struct model *model, const char *host,
				    const struct record *record)
{
	struct process *process = model->last_process;

	if (!process || process->pid != record->pid || process->host != host) {
		process = model_process(model, host, record->pid);
		model->last_thread = NULL;
	}
	/* What came before the first record of a process can only be news of a loss. */
	if (process && record->event == EVENT_process && (process->command || process->ended)) {
		end_process(model, process, ENDING_UNKNOWN, 0);
		process = NULL;
	}
	if (!process || process->host != host) {
		process = allocate(sizeof(*process));
		*process = (struct process){ host,  record->pid, ++model->process_count,
					     model, .rank = -1,	 .started = record->time };
		map_put(&model->process_index, process_key(host, record->pid), process);
		list_append(&model->running, &process->link);
		model->last_thread = NULL;
	}
	return model->last_process = process;
}

static struct thread *find_thread(struct model *model, struct process *process, uint32_t tid)
{
	struct thread *thread = model->last_thread;

	if (!thread || thread->tid != tid)
		thread = map_get(&process->thread_index, tid);
	if (!thread) {
		thread = allocate(sizeof(*thread));
		thread->tid = tid;
		map_put(&process->thread_index, tid, thread);
		list_append(&process->threads, &thread->link);
	}
	return model->last_thread = thread;
}

struct thread *model_find_caller(struct model *model, const char *host, const struct record *record)
{
	struct process *process = model_process(model, host, record->pid);

	if (!process || process->host != host)
		return NULL;
	model->last_process = process;
	return model->last_thread = map_get(&process->thread_index, record->tid);
}

static void describe_process(struct process *process, const process_event *event)
{
	memcpy(process->comm, event->comm, sizeof(event->comm));
	process->command = duplicate_text(event->command, event->head.tail);
	process->rank = record_has(&event->head, HAS_RANK) ? (int64_t)event->rank : -1;
	process->ranks = event->ranks;
	if (!record_has(&event->head, HAS_KERNEL_VIEW))
		return;
	process->kernel_view = true;
	process->foreign_keys = true;
	process->requests_lost |= !record_has(&event->head, HAS_REQUESTS);
}

static void add_module(struct process *process, const module_event *event)
{
	if (process->module_count == MOST_MODULES)
		return;

	struct module *module = APPEND(process->modules, process->module_count);

	*module = (struct module){ event->start, event->end, event->bias };
	module->path = duplicate_text(event->path, event->head.tail);
	module->build_id = duplicate_text(event->build_id, sizeof(event->build_id));
	for (const char *c = module->path; *c; c++)
		module->digest = hash_mix(module->digest, *c);
	for (const char *c = module->build_id; *c; c++)
		module->digest = hash_mix(module->digest, *c);
}

const struct module *process_module(const struct process *process, uint64_t address)
{
	for (size_t i = process->module_count; i > 0; i--) {
		const struct module *module = &process->modules[i - 1];

		if (address >= module->start && address < module->end)
			return module;
	}
	return NULL;
}

static void note_loss(struct process *process, const lost_event *event)
{
	process->lost += event->count;
	process->lost_at = event->head.time;
	process->history_lost = true;
	process->requests_lost |= event->reason != LOSS_HISTORY;
	process->calls_lost |= event->reason != LOSS_HISTORY && event->reason != LOSS_DATA_PATH;
}

static void apply_loss(struct step *step)
{
	if (step->process) {
		note_loss(step->process, (const void *)step->record);
		return;
	}

	bool in_kernel = ((const lost_event *)step->record)->reason == LOSS_KERNEL;

	list_for_each(struct process, process, &step->model->running, link) {
		if (process->host == step->host && (process->kernel_view || !in_kernel))
			note_loss(process, (const void *)step->record);
	}
}

static void enter_call(struct step *step)
{
	struct thread *thread = step->thread;
	unsigned int depth = step->record->depth;

	if (depth >= DEEPEST_CALL)
		return;
	/* The entries of the calls around it were lost. */
	for (; thread->depth < depth; thread->depth++)
		free_call(&thread->calls[thread->depth]);
	if (!thread->calls[depth])
		thread->calls[depth] = allocate(sizeof(struct open_call));
	step->call = thread->calls[depth];
	attachments_free(&step->call->attachments);
	memcpy(&step->call->entry, step->record, step->record->size);
	thread->depth = depth + 1;
}

static void leave_call(struct step *step)
{
	struct thread *thread = step->thread;
	unsigned int depth = step->record->depth;
	struct open_call *call = depth < thread->depth ? thread->calls[depth] : NULL;

	if (step->info->classes & CLASS_ADOPTED)
		return;
	if (call && call->entry.record.event == step->record->event)
		step->call = call;
	if (depth < thread->depth)
		thread->depth = depth;
}

#define KEEP_FACT(slot, record)                             \
	do {                                                \
		free(slot);                                 \
		(slot) = duplicate(record, (record)->size); \
	} while (0)

static void apply_fact(struct step *step)
{
	const struct record *record = step->record;
	const process_exit_event *exit = (const void *)record;

	switch (record->event) {
	case EVENT_process:
		describe_process(step->process, (const void *)record);
		break;
	case EVENT_process_exit:
		end_process(step->model, step->process, exit->how, exit->code);
		break;
	case EVENT_module:
		add_module(step->process, (const void *)record);
		break;
	case EVENT_memory:
		KEEP_FACT(step->thread->memory, record);
		break;
	case EVENT_subsystem:
		KEEP_FACT(step->thread->subsystem, record);
		break;
	case EVENT_channel_wait:
		apply_events(step);
		break;
	default:
		apply_device(step);
	}
}

static void apply_call(struct step *step)
{
	if (step->record->phase == PHASE_ENTER)
		enter_call(step);
	else if (step->record->phase == PHASE_RETURN)
		leave_call(step);
	apply_lifetime(step);
	apply_device(step);
	apply_memory(step);
	apply_queues(step);
	apply_events(step);
	apply_connection(step);
}

/* For a record that changes nothing, but is to be shown and filtered like any other. */
static void look_only(struct step *step)
{
	const completion_event *completion = (const void *)step->record;

	for (const struct field *field = step->info->fields; field->name && !step->qp; field++) {
		if (field->type->kind == KIND_QP)
			step->qp = process_object(step->process, KIND_QP,
						  field_get(step->record, field));
	}
	if (step->info->like == EVENT_completion && record_has(step->record, HAS_LATENCY)) {
		step->has_latency = true;
		step->latency = completion->latency_ns;
	}
}

/* Whether the record belongs to no process. */
static bool is_about_run(const struct record *record)
{
	switch (record->event) {
	case EVENT_tick:
	case EVENT_interrupt:
	case EVENT_port_counter:
	case EVENT_untraced_child:
	case EVENT_trace_begin:
		return true;
	default:
		return record->event == EVENT_lost && !record->pid;
	}
}

void model_apply(struct model *model, const char *host, const struct record *record,
		 struct step *step)
{
	*step = blank_step;
	step->model = model;
	step->host = host;
	step->record = record;
	step->info = event_info(record->event);
	model->started = model->started ?: record->time;
	model->first_host = model->first_host ?: host;
	model->several_hosts |= host != model->first_host;
	if (record->time > model->now)
		model->now = record->time;

	bool of_run = is_about_run(record);

	if (!of_run) {
		step->process = find_process(model, host, record);
		step->thread = find_thread(model, step->process, record->tid);
	}
	if (record->event == EVENT_lost)
		apply_loss(step);
	if (of_run)
		return;
	if (record_is_own(record)) {
		step->process->threads_seen += !step->thread->last_record;
		step->process->last_call = step->thread->last_record = record->time;
	}

	step->is_already_known =
		step->info->classes & CLASS_KERNEL && record_has(record, IS_ALREADY_KNOWN);
	if (record->replay & REPLAY_SHOWN_ONLY || step->is_already_known)
		return look_only(step);

	switch (step->info->like) {
	case EVENT_ibv_post_send:
	case EVENT_ibv_post_recv:
	case EVENT_ibv_post_srq_recv:
	case EVENT_ibv_post_wq_recv:
		apply_post(step);
		break;
	case EVENT_post_failed:
		apply_refusal(step);
		break;
	case EVENT_completion:
		apply_completion(step, (const void *)record);
		break;
	case EVENT_firmware_error:
		KEEP_FACT(step->thread->firmware, record);
		break;
	default:
		if (step->info->classes & CLASS_FACT)
			apply_fact(step);
		else
			apply_call(step);
	}
}

static void forget_old_processes(struct model *model)
{
	size_t objects = 0;

	list_for_each(struct process, process, &model->ended, link)
		objects += process->objects.count;
	list_for_each(struct process, process, &model->ended, link) {
		if (model->ended.count <= LAST_PROCESSES ||
		    (model->ended.count <= ENDED_PROCESSES && objects <= ENDED_OBJECTS))
			break;
		objects -= process->objects.count;
		free_process(model, process);
	}
}

void model_settle(struct step *step)
{
	struct model *model = step->model;
	struct thread *thread = step->thread;

	if (model->taken.sges)
		request_clear(&model->taken);
	if (model->removed.count)
		queue_clear(&model->removed);
	if (step->record->phase == PHASE_RETURN && thread && !step->is_already_known) {
		forget_facts(thread);
		forget_old_objects(model, step->process);
	}
	if (step->record->event == EVENT_thread_exit && thread)
		free_thread(model, step->process, thread);
	if (step->record->event == EVENT_process_exit || step->record->event == EVENT_process)
		forget_old_processes(model);
}

void model_free(struct model *model)
{
	list_for_each(struct process, process, &model->running, link)
		free_process(model, process);
	list_for_each(struct process, process, &model->ended, link)
		free_process(model, process);
	map_free(&model->process_index);
	map_free(&model->qp_numbers);
	map_free(&model->connections);
}
