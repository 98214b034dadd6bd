// SPDX-License-Identifier: MIT
/* The processes and modules that events belong to, and what the preload says of the former. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/proc.h"
#include "ibvtrace/clock.h"
#include "translator.h"

/* How long an ending process must be quiet for its teardown to be taken as over. */
#define TEARDOWN_QUIET_NS (250 * MILLISECOND)

struct traced_thread {
	unsigned int depth;
	bool in_call; /* `call` is its innermost */
	enum kind awaited_kind;
	uint64_t awaited_key;
	union record_buffer call;
};

static void free_owner(struct owner *owner)
{
	map_for_each(struct traced_thread, thread, &owner->threads)
		free(thread);
	map_free(&owner->threads);
	map_free(&owner->names);
	map_free(&owner->devices);
	free(owner);
}

static void remove_process(struct translator *translator, struct owner *owner)
{
	if (owner->is_ending)
		list_remove(&translator->ending, &owner->ending);
	translator->chosen_alive -= owner->is_chosen;
	map_remove(&translator->processes, owner->pid, owner);
	free_owner(owner);
}

static struct owner *add_process(struct translator *translator, uint32_t pid)
{
	struct owner *owner = allocate(sizeof(*owner));

	owner->pid = pid;
	map_put(&translator->processes, pid, owner);
	return owner;
}

/* With spaces between the words. Returns 0 if the process has gone. */
static size_t read_command(uint32_t pid, char *command, size_t room)
{
	size_t length = proc_read((pid_t)pid, "cmdline", command, room);

	while (length > 0 && !command[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		command[i] = command[i] ?: ' ';
	return length;
}

static void introduce(struct translator *translator, const struct owner *owner,
		      const struct probe_owner *who)
{
	union record_buffer buffer;
	process_event *event = record_init(&buffer, EVENT_process, PHASE_ONCE);
	char command[1024];

	event->head.present = HAS_KERNEL_VIEW;
	if (!who->pid && translator->sees_requests)
		event->head.present |= HAS_REQUESTS;
	memcpy(event->comm, who->name, sizeof(who->name));
	event->ppid = who->ppid;
	event->uid = who->uid;
	if (who->pid)
		record_set_tail(&buffer, command, read_command(who->pid, command, sizeof(command)));
	publish_for(translator, owner, &buffer.record);
}

static struct owner *module_named(struct translator *translator, const struct probe_owner *who)
{
	list_for_each(struct owner, owner, &translator->modules, link) {
		if (!strncmp(owner->module, who->name, sizeof(owner->module)))
			return owner;
	}

	struct owner *owner = allocate(sizeof(*owner));

	owner->pid = FIRST_MODULE_PID + translator->modules.count;
	memcpy(owner->module, who->name, sizeof(owner->module));
	list_append(&translator->modules, &owner->link);
	introduce(translator, owner, who);
	return owner;
}

struct owner *owner_of(struct translator *translator, const struct probe_owner *who)
{
	struct owner *owner = who->pid ? map_get(&translator->processes, who->pid) :
					 module_named(translator, who);

	if (!owner) {
		owner = add_process(translator, who->pid);
		introduce(translator, owner, who);
	}
	owner->last_event = translator->time;
	return owner;
}

struct owner *owner_with_pid(struct translator *translator, uint32_t pid)
{
	list_for_each(struct owner, owner, &translator->modules, link) {
		if (owner->pid == pid)
			return owner;
	}
	return map_get(&translator->processes, pid);
}

static void start_ending(struct translator *translator, struct owner *owner)
{
	if (!owner->is_ending)
		list_append(&translator->ending, &owner->ending);
	owner->is_ending = true;
	owner->last_event = translator->time;
}

void owner_exits(struct owner *owner, struct translator *translator, int wait_status)
{
	owner->how = WIFSIGNALED(wait_status) ? ENDING_SIGNAL : ENDING_EXIT;
	owner->code = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
	start_ending(translator, owner);
}

/* The preload tells of an exit as it begins, and the probes only of those that they follow. */
static bool has_gone(const struct owner *owner)
{
	return owner->how || (kill((pid_t)owner->pid, 0) && errno == ESRCH);
}

static void end_owner(struct translator *translator, struct owner *owner)
{
	process_exit_event event = { { sizeof(event), EVENT_process_exit },
				     owner->how,
				     owner->code };

	if (!owner->is_traced)
		publish_for(translator, owner, &event.head);
	remove_process(translator, owner);
}

void end_owners(struct translator *translator, bool all)
{
	list_for_each(struct owner, owner, &translator->ending, ending) {
		if (all ||
		    (translator->time - owner->last_event >= TEARDOWN_QUIET_NS && has_gone(owner)))
			end_owner(translator, owner);
	}
}

void free_owners(struct translator *translator)
{
	map_for_each(struct owner, owner, &translator->processes)
		free_owner(owner);
	list_for_each(struct owner, owner, &translator->modules, link)
		free_owner(owner);
	map_free(&translator->processes);
}

static struct traced_thread *thread_of(struct owner *owner, uint32_t tid)
{
	struct traced_thread *thread = map_get(&owner->threads, tid);

	if (!thread) {
		thread = allocate(sizeof(*thread));
		map_put(&owner->threads, tid, thread);
	}
	return thread;
}

const struct record *traced_call(const struct owner *owner, uint32_t tid)
{
	const struct traced_thread *thread = map_get(&owner->threads, tid);

	return thread && thread->in_call ? &thread->call.record : NULL;
}

unsigned int traced_depth(const struct owner *owner, uint32_t tid)
{
	const struct traced_thread *thread = map_get(&owner->threads, tid);

	return thread ? thread->depth : 0;
}

void await_name(struct owner *owner, uint32_t tid, enum kind kind, uint64_t key)
{
	struct traced_thread *thread = thread_of(owner, tid);

	thread->awaited_kind = kind;
	thread->awaited_key = key;
}

static void observe_call(struct owner *owner, const struct record *record)
{
	const struct event_info *info = event_info(record->event);
	struct traced_thread *thread = thread_of(owner, record->tid);

	if (info->classes & CLASS_ADOPTED)
		return;
	thread->in_call = record->phase == PHASE_ENTER;
	thread->depth = record->depth + thread->in_call;
	if (thread->in_call) {
		memcpy(&thread->call, record, record->size);
		return;
	}
	if (info->made && info->made->type->kind == thread->awaited_kind && !record_failed(record))
		set_name(owner, thread->awaited_key, field_get(record, info->made));
	thread->awaited_kind = KIND_NONE;
}

static void observe_start(struct translator *translator, struct owner *before, uint32_t pid)
{
	if (before)
		remove_process(translator, before);
	add_process(translator, pid)->is_traced = true;
}

static void observe_thread_exit(struct owner *owner, uint32_t tid)
{
	struct traced_thread *thread = map_get(&owner->threads, tid);

	if (thread)
		map_remove(&owner->threads, tid, thread);
	free(thread);
}

void observe_record(struct translator *translator, const struct record *record)
{
	if (record->phase == PHASE_ONCE && record->event > EVENT_thread_exit)
		return;

	struct owner *owner = map_get(&translator->processes, record->pid);
	const process_exit_event *exit = (const void *)record;

	if (record->event == EVENT_process)
		observe_start(translator, owner, record->pid);
	else if (!owner || !owner->is_traced)
		return;
	else if (record->event == EVENT_process_exit && exit->how == ENDING_EXEC)
		remove_process(translator, owner);
	else if (record->event == EVENT_process_exit)
		start_ending(translator, owner);
	else if (record->event == EVENT_thread_exit)
		observe_thread_exit(owner, record->tid);
	else
		observe_call(owner, record);
}
