// SPDX-License-Identifier: MIT
/*
 * Failing a control call. Its hook runs as ever, but gets a function that fails in place of the
 * real one, from symbol_real() or from provider().
 */
#include "inject.h"

#include <pthread.h>

#include "../inject/inject.h"
#include "../patch.h"

static __thread struct {
	struct fault fault;
	long result;
	uint32_t failures; /* how many calls of this thread have been made to fail */
} pending __attribute__((tls_model("initial-exec")));

static struct context_state failing_provider;

/* It stands in for functions of every type, all of which return in one integer register. */
static long fail(void)
{
	self.substitute = NULL;
	self.substitute_provider = NULL;
	pending.failures++;
	errno = pending.fault.error;
	return pending.result;
}

static void fill_failing_provider(void)
{
	long (*const function)(void) = fail;

	for (size_t at = 0; at < sizeof(failing_provider.ops); at += sizeof(function))
		memcpy((char *)&failing_provider.ops + at, &function, sizeof(function));
	for (size_t at = 0; at < offsetof(struct verbs_context, context); at += sizeof(function))
		memcpy((char *)&failing_provider.extended + at, &function, sizeof(function));
}

/* Each call's manual page says how it reports a failure. */
static long failure_of(const struct call *call, int error)
{
	if (call->returns == RETURNS_POINTER)
		return 0;
	if (call->classes & CLASS_UMAD)
		return -error;
	switch (call->record->record.event) {
	case EVENT_ibv_query_gid_table:
		return -error;
	case EVENT_ibv_close_device:
	case EVENT_ibv_get_async_event:
	case EVENT_ibv_get_cq_event:
	case EVENT_ibv_get_device_index:
	case EVENT_ibv_get_pkey_index:
	case EVENT_ibv_init_ah_from_wc:
	case EVENT_ibv_query_gid:
	case EVENT_ibv_query_pkey:
	case EVENT_ibv_rereg_mr:
		return -1;
	default:
		return call->classes & (CLASS_CM | CLASS_RSOCKET) ? -1 : error;
	}
}

void inject_before_call(struct call *call)
{
	const enum event_id event = call->record->record.event;
	struct object *qp =
		call->subject && call->subject->kind == KIND_QP ? call->subject : call->qp;

	pending.fault = (struct fault){ 0 };
	call->injected_before = pending.failures;
	if (call->classes & CLASS_ADOPTED)
		return;
	pending.fault = fault_for(event, call->classes & CLASS_ALIASED ? call->like : event,
				  object_alive(qp) ? qp : NULL);
	if (pending.fault.delay || pending.fault.error)
		call_has(call, IS_INJECTED);
	call->is_changed = pending.fault.delay;
}

static bool may_use_async_fd(const struct call *call)
{
	return !(call->classes & (CLASS_WAITS | CLASS_EVENT | CLASS_QUERY)) && plan_raises_events();
}

void inject_into_call(struct call *call)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct fault fault = pending.fault;

	fault_wait(fault.delay);
	if (may_use_async_fd(call))
		events_before_call(call->like == EVENT_ibv_close_device && call->subject ?
					   call->subject->pointer :
					   NULL);
	if (!fault.error)
		return;
	pthread_once(&once, fill_failing_provider);
	pending.fault = fault;
	pending.result = failure_of(call, fault.error);
	self.substitute = (void *)fail;
	self.substitute_provider = &failing_provider;
}

/* A failure is ours if the call, or one beneath it, was made to fail. */
void inject_after_call(struct call *call)
{
	struct record *record = &call->record->record;
	const bool is_ours =
		call->record->failed ? pending.failures != call->injected_before : call->is_changed;

	self.substitute = NULL;
	self.substitute_provider = NULL;
	record->present = (record->present & ~IS_INJECTED) | (is_ours ? IS_INJECTED : 0);
	if (may_use_async_fd(call))
		events_after_call();
}
