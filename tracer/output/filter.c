#include "filter.h"

#include <fnmatch.h>
#include <rdma/rdma_cma.h>
#include <regex.h>

#include "base/count.h"

#define DATA (CLASS_SEND | CLASS_RECV | CLASS_COMPLETION)

static const struct name classes[] = {
	{ CLASS_DEVICE, "device" },
	{ CLASS_MEMORY, "memory" },
	{ CLASS_MEMORY, "mr" },
	{ CLASS_CQ, "cq" },
	{ CLASS_QP, "qp" },
	{ CLASS_SRQ, "srq" },
	{ CLASS_ADDRESS, "address" },
	{ CLASS_MCAST, "mcast" },
	{ CLASS_FLOW, "flow" },
	{ CLASS_SEND, "send" },
	{ CLASS_RECV, "recv" },
	{ CLASS_SEND | CLASS_RECV, "post" },
	{ CLASS_COMPLETION, "completion" },
	{ CLASS_COMPLETION, "poll" },
	{ DATA, "data" },
	{ CLASS_EVENT, "event" },
	{ CLASS_CM, "cm" },
	{ CLASS_RSOCKET, "rsocket" },
	{ CLASS_UMAD, "umad" },
	{ CLASS_VENDOR, "vendor" },
	{ CLASS_QUERY, "query" },
	{ CLASS_KERNEL, "kernel" },
	{ CLASS_FACT, "fact" },
	{ UINT32_MAX, "all" },
	{ 0 },
};

/* The calls that show up under another name. */
static const char *shown_as(const char *name)
{
	if (!strcmp(name, "ibv_poll_cq") || !strcmp(name, "ibv_start_poll") ||
	    !strcmp(name, "ibv_next_poll"))
		return "completion";
	if (!strncmp(name, "ibv_wr_", 7) && !event_named(name))
		return "ibv_post_send";
	return name;
}

static bool matches(const char *glob, const regex_t *regex, const char *name)
{
	return regex ? !regexec(regex, name, 0, NULL, 0) : !fnmatch(glob, name, 0);
}

static bool select_matching(bool events[EVENT_LIMIT], const char *glob, const regex_t *regex,
			    bool wanted)
{
	static const char *const aliases[] = { "ibv_poll_cq", "ibv_start_poll", "ibv_next_poll",
					       "ibv_wr_complete" };
	bool any = false;

	for (unsigned int id = 0; id < EVENT_LIMIT; id++) {
		const struct event_info *info = event_info(id);
		bool selected = info && matches(glob, regex, info->name);

		for (size_t i = 0; info && i < COUNT(aliases); i++)
			selected |= event_named(shown_as(aliases[i])) == info &&
				    matches(glob, regex, aliases[i]);
		if (selected)
			events[id] = wanted;
		any |= selected;
	}
	return any;
}

static bool select_by_regex(bool events[EVENT_LIMIT], const char *pattern, bool wanted)
{
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		return false;

	bool any = select_matching(events, NULL, &regex, wanted);

	regfree(&regex);
	return any;
}

bool filter_select(bool events[EVENT_LIMIT], const char *name, bool wanted)
{
	bool control;
	const struct event_info *one = NULL;
	uint64_t mask = 0;

	if (*name == '/')
		return select_by_regex(events, name + 1, wanted);
	if (strpbrk(name, "*?["))
		return select_matching(events, name, NULL, wanted);
	/* strace writes a class as %class. */
	name = shown_as(name + (*name == '%'));
	control = !strcmp(name, "control");
	if (!control && !value_of(classes, name, &mask) && !(one = event_named(name)))
		return false;
	for (unsigned int id = 0; id < EVENT_LIMIT; id++) {
		const struct event_info *info = event_info(id);

		if (info && (info == one || info->classes & mask ||
			     (control && !(info->classes & (DATA | CLASS_FACT)))))
			events[id] = wanted;
	}
	return true;
}

bool filter_accepts_qp(const struct options *options, const char *device, uint32_t number)
{
	for (size_t i = 0; i < options->qp_count; i++) {
		const struct qp_choice *choice = &options->qps[i];

		if (choice->number == number &&
		    (!choice->device || !strcmp(choice->device, device)))
			return true;
	}
	return !options->qp_count;
}

bool filter_accepts_rank(const struct options *options, int64_t rank)
{
	for (size_t i = 0; i < options->rank_range_count; i++) {
		if (rank >= options->ranks[i].first && rank <= options->ranks[i].last)
			return true;
	}
	return !options->rank_range_count;
}

static bool accepts_qp(const struct options *options, const struct qp *qp)
{
	return !options->qp_count ||
	       (qp && filter_accepts_qp(options, object_device(&qp->object), qp->number));
}

/* The QP that it was for need not exist. */
static bool accepts_drop(const struct options *options, const struct record *record)
{
	const rxe_drop_event *drop = (const void *)record;
	char device[sizeof(drop->device) + 1] = "";

	memcpy(device, drop->device, sizeof(drop->device));
	return filter_accepts_qp(options, device, drop->dest_qp);
}

bool step_is_failure(const struct step *step)
{
	const void *event = step->record;
	const rdma_get_cm_event_event *cm = event;
	const ibv_get_async_event_event *async = event;
	const unsigned int fatal = 1 << IBV_EVENT_CQ_ERR | 1 << IBV_EVENT_QP_FATAL |
				   1 << IBV_EVENT_QP_REQ_ERR | 1 << IBV_EVENT_QP_ACCESS_ERR |
				   1 << IBV_EVENT_PATH_MIG_ERR | 1 << IBV_EVENT_DEVICE_FATAL |
				   1 << IBV_EVENT_PORT_ERR | 1 << IBV_EVENT_SRQ_ERR |
				   1 << IBV_EVENT_WQ_FATAL;

	if (step->record->phase == PHASE_ENTER)
		return false;
	if (record_failed(step->record))
		return true;
	switch (step->info->like) {
	case EVENT_post_failed:
	case EVENT_poll_failed:
	case EVENT_ib_send_cm_rej:
	case EVENT_rxe_drop:
		return true;
	case EVENT_completion:
		/* Kernel consumers drain every QP that they close. A finding counts an outage's. */
		if (((const completion_event *)event)->status == IBV_WC_WR_FLUSH_ERR)
			return !step->process || !is_kernel_module(step->process);
		return ((const completion_event *)event)->status;
	case EVENT_rdma_get_cm_event:
		return cm->status && cm->event_type != RDMA_CM_EVENT_DISCONNECTED;
	case EVENT_ibv_get_async_event:
		return (unsigned int)async->event_type < 32 && fatal >> async->event_type & 1;
	default:
		return false;
	}
}

bool filter_accepts(const struct options *options, const struct step *step)
{
	const post_failed_event *refusal = (const void *)step->record;
	bool chosen = options->events[step->record->event];

	/* Whoever asks for a post wants to know that it failed. */
	if (step->info->like == EVENT_post_failed && refusal->call < EVENT_LIMIT)
		chosen = options->events[refusal->call] ||
			 (chosen && !options->events[EVENT_ibv_post_send] &&
			  !options->events[EVENT_ibv_post_recv]);
	if (!chosen || (options->failures_only && !step_is_failure(step)))
		return false;
	return step->record->event == EVENT_rxe_drop ? accepts_drop(options, step->record) :
						       accepts_qp(options, step->qp);
}

bool filter_accepts_call(const struct options *options, const struct process *process,
			 const struct record *entry)
{
	const struct field *first = event_info(entry->event)->fields;
	bool on_qp = first->name && first->type->kind == KIND_QP;

	return options->events[entry->event] && !options->failures_only &&
	       filter_accepts_rank(options, process->rank) &&
	       accepts_qp(options,
			  on_qp ? process_object(process, KIND_QP, field_get(entry, first)) : NULL);
}

uint64_t take_empty_polls(const struct options *options, const struct cq *cq)
{
	static const char key;

	if (!options->events[EVENT_empty_polls] || options->failures_only || options->qp_count)
		return 0;

	uint64_t *taken = ATTACHED(uint64_t, &cq->object, &key);
	uint64_t count = cq->empty_polls - *taken;

	*taken = cq->empty_polls;
	return count;
}
