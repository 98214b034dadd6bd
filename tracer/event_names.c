// SPDX-License-Identifier: MIT
#include "event_names.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "base/count.h"
#include "ibvtrace/schema.h"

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

bool select_events(bool events[EVENT_LIMIT], const char *name, bool wanted)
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
