// SPDX-License-Identifier: MIT
#include "provider.h"

#include <lttng/tracepoint.h>
#include <lttng/ust-fork.h>
#include <lttng/ust-ringbuffer-context.h>

#include "payload.h"

#define MOST_FOREIGN_SESSIONS 64

/* One record on its way to each session and trigger that wants it. */
struct emission {
	const struct event_class_info *class;
	size_t size;
	bool taken;
	char payload[PAYLOAD_MAX];
};

/* Event classes that are made known together. LTTng keeps pointers to all of it. */
struct registration {
	struct lttng_ust_probe_desc provider;
	struct lttng_ust_tracepoint **tracepoints;
	const struct lttng_ust_event_desc **descriptions;
};

/* By event, and whether it is an entry. */
static struct event_class_info *classes[EVENT_LIMIT][2];
static bool started;

static bool exclusive;
static const struct lttng_ust_session *claimed;
static const struct lttng_ust_session *foreign_sessions[MOST_FOREIGN_SESSIONS];

/* NULL for the event of a trigger. */
static const struct lttng_ust_session *session_of(const struct lttng_ust_event_common *event)
{
	const struct lttng_ust_event_recorder *recorder = event->child;

	return event->type == LTTNG_UST_EVENT_TYPE_RECORDER ? recorder->chan->parent->session :
							      NULL;
}

static void write_event(struct lttng_ust_event_recorder *recorder, struct emission *emission,
			struct lttng_ust_probe_ctx *context)
{
	const struct lttng_ust_channel_buffer *channel = recorder->chan;
	struct lttng_ust_ring_buffer_ctx room;

	if (!CMM_LOAD_SHARED(channel->parent->session->active) ||
	    !CMM_LOAD_SHARED(channel->parent->enabled))
		return;
	lttng_ust_ring_buffer_ctx_init(&room, recorder, emission->size, 1, context);
	if (channel->ops->event_reserve(&room) < 0)
		return;
	channel->ops->event_write(&room, emission->payload, emission->size, 1);
	channel->ops->event_commit(&room);
	emission->taken = true;
}

/* Runs a filter, or a trigger. Returns whether the event is still to be written. */
static __attribute__((noinline)) bool evaluate(const struct lttng_ust_event_common *event,
					       const struct emission *emission,
					       struct lttng_ust_probe_ctx *context)
{
	char stack[MOST_COLUMNS * 2 * sizeof(uint64_t)];

	payload_for_filter(emission->class, emission->payload, stack);
	if (CMM_LOAD_SHARED(event->eval_filter) &&
	    event->run_filter(event, stack, context, NULL) != LTTNG_UST_EVENT_FILTER_ACCEPT)
		return false;
	if (event->type == LTTNG_UST_EVENT_TYPE_RECORDER)
		return true;

	const struct lttng_ust_event_notifier *notifier = event->child;
	struct lttng_ust_notification_ctx notification = {
		sizeof(notification),
		CMM_LOAD_SHARED(notifier->eval_capture),
	};

	notifier->notification_send(notifier, stack, context, &notification);
	return false;
}

static void probe(struct lttng_ust_event_common *event, struct emission *emission, uint64_t caller)
{
	struct lttng_ust_probe_ctx context = { sizeof(context), (void *)(uintptr_t)caller };
	const struct lttng_ust_session *session = session_of(event);

	if (!CMM_LOAD_SHARED(event->enabled) || (exclusive && (!session || session != claimed)))
		return;
	if ((!session || CMM_LOAD_SHARED(event->eval_filter)) &&
	    !evaluate(event, emission, &context))
		return;
	if (session)
		write_event(event->child, emission, &context);
}

static void add_class(struct registration *registration, const struct event_info *info,
		      enum phase phase)
{
	struct event_class_info *class =
		class_make(info, phase, &registration->provider, (void (*)(void))probe);
	unsigned int *count = &registration->provider.nr_events;

	classes[info->id][phase == PHASE_ENTER] = class;
	if (!class)
		return;
	registration->tracepoints[*count] = &class->tracepoint;
	registration->descriptions[(*count)++] = &class->description;
}

static bool registration_init(struct registration *registration, size_t room)
{
	registration->tracepoints = calloc(room, sizeof(*registration->tracepoints));
	registration->descriptions = calloc(room, sizeof(*registration->descriptions));
	registration->provider = (struct lttng_ust_probe_desc){
		.struct_size = sizeof(registration->provider),
		.provider_name = PROVIDER_NAME,
		.event_desc = registration->descriptions,
		.major = LTTNG_UST_PROVIDER_MAJOR,
		.minor = LTTNG_UST_PROVIDER_MINOR,
	};
	return registration->tracepoints && registration->descriptions;
}

static bool submit(const struct registration *registration)
{
	int count = (int)registration->provider.nr_events;

	return count && !lttng_ust_tracepoint_module_register(registration->tracepoints, count) &&
	       lttng_ust_probe_register(&registration->provider);
}

/*
 * A program makes few of the calls that there are, and each class slows a trace's start and
 * reading.
 */
static __attribute__((cold)) bool register_one(enum event_id id, enum phase phase)
{
	static struct registration singles[EVENT_LIMIT][2];
	struct registration *single = &singles[id][phase == PHASE_ENTER];

	if (!registration_init(single, 1))
		return false;
	add_class(single, event_info(id), phase);
	return submit(single);
}

/* NULL unless some session wants it. */
static const struct event_class_info *wanted_class(const struct record *record)
{
	struct event_class_info **class = &classes[record->event][record->phase == PHASE_ENTER];

	if (!*class && exclusive)
		register_one(record->event, record->phase);
	return *class && CMM_LOAD_SHARED((*class)->tracepoint.state) ? *class : NULL;
}

static bool emit(const struct record *record)
{
	const struct event_class_info *class = wanted_class(record);
	struct emission emission;

	if (!class)
		return false;
	emission.class = class;
	emission.taken = false;
	emission.size = payload_pack(class, record, emission.payload);

	lttng_ust_tp_rcu_read_lock();
	for (const struct lttng_ust_tracepoint_probe *each =
		     lttng_ust_tp_rcu_dereference(class->tracepoint.probes);
	     each && each->func; each++)
		((typeof(&probe))each->func)(each->data, &emission, record->caller);
	lttng_ust_tp_rcu_read_unlock();
	return emission.taken;
}

static void emit_stored(const struct record *stored, const struct clock_map *clock)
{
	union record_buffer full;

	if (wanted_class(stored) && record_convert(&full, stored, stored->size, clock))
		emit(&full.record);
}

/* Fills in the sessions that want the class, and returns their number. */
static size_t find_sessions(const struct event_class_info *class,
			    const struct lttng_ust_session **sessions)
{
	size_t count = 0;

	lttng_ust_tp_rcu_read_lock();
	for (const struct lttng_ust_tracepoint_probe *each =
		     lttng_ust_tp_rcu_dereference(class->tracepoint.probes);
	     each && each->func && count < MOST_FOREIGN_SESSIONS; each++)
		sessions[count++] = session_of(each->data);
	lttng_ust_tp_rcu_read_unlock();
	return count;
}

static bool start_in_recorder(void)
{
	exclusive = true;
	if (!register_one(EVENT_trace_begin, PHASE_ONCE))
		return false;
	find_sessions(classes[EVENT_trace_begin][0], foreign_sessions);
	return true;
}

static bool is_foreign_sessions(const struct lttng_ust_session *session)
{
	for (size_t i = 0; i < MOST_FOREIGN_SESSIONS; i++) {
		if (foreign_sessions[i] == session)
			return true;
	}
	return !session;
}

static bool claim(void)
{
	const struct lttng_ust_session *sessions[MOST_FOREIGN_SESSIONS];
	size_t count = find_sessions(classes[EVENT_trace_begin][0], sessions);
	size_t newcomers = 0;

	for (size_t i = 0; i < count; i++) {
		if (!is_foreign_sessions(sessions[i])) {
			claimed = sessions[i];
			newcomers++;
		}
	}
	return newcomers == 1;
}

static void register_all(void)
{
	static struct registration all;

	if (!registration_init(&all, EVENT_LIMIT * 2))
		return;
	for (unsigned int id = 0; id < EVENT_LIMIT; id++) {
		const struct event_info *info = event_info(id);

		if (info && info->returns == RETURNS_NOT_A_CALL)
			add_class(&all, info, PHASE_ONCE);
		if (info && info->returns != RETURNS_NOT_A_CALL) {
			add_class(&all, info, PHASE_ENTER);
			add_class(&all, info, PHASE_RETURN);
		}
	}
	started = submit(&all);
}

/* Without these, a child's events would bear its parent's pid, and no session would reach it. */
static __thread sigset_t mask_before_fork;

static void before_fork(void)
{
	lttng_ust_before_fork(&mask_before_fork);
}

static void in_parent(void)
{
	lttng_ust_after_fork_parent(&mask_before_fork);
}

static void in_child(void)
{
	lttng_ust_after_fork_child(&mask_before_fork);
}

static void follow_forks(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
}

static bool start_in_program(void)
{
	static pthread_once_t registered = PTHREAD_ONCE_INIT;
	static pthread_once_t following = PTHREAD_ONCE_INIT;

	pthread_once(&registered, register_all);
	/* The user may have preloaded the library that does this, and twice would deadlock. */
	if (!dlopen("liblttng-ust-fork.so.1", RTLD_LAZY | RTLD_NOLOAD))
		pthread_once(&following, follow_forks);
	return started;
}

__attribute__((visibility("default")))
const struct provider ibvtrace_provider = { start_in_program, start_in_recorder, claim, emit,
					    emit_stored };
