/* SPDX-License-Identifier: MIT */
/* The rules' ids and texts. `ibvtrace explain` and the manual both come from rules.def. */
#pragma once

#include <stdbool.h>

enum severity {
	SEVERITY_NOTE,
	SEVERITY_WARNING,
	SEVERITY_ERROR,
};

enum rule {
#define RULE(name, ...) RULE_##name,
#include "rules.def"
	RULE_COUNT
};

enum rule_trait {
	NEVER_A_PROBE = 1 << 0,	  /* no program makes this mistake to learn what a device can do */
	REFUSES_POST = 1 << 1,	  /* a driver can refuse the post for it */
	FAILS_RESPONDER = 1 << 2, /* the request leaves its QP, and makes the peer's fail too */
	NEEDS_ALL_CALLS = 1 << 3, /* it rests on the absence of a call, which may have been lost */
};

struct rule_info {
	const char *id;
	enum severity severity; /* as a rule; some findings are milder */
	const char *summary;
	const char *explanation;
	const char *fix;
	unsigned int traits;
};

const struct rule_info *rule_info(enum rule rule);
bool rule_named(const char *id, enum rule *rule);
const char *severity_name(enum severity severity);

static inline bool rule_is(enum rule rule, enum rule_trait trait)
{
	return rule_info(rule)->traits & trait;
}
