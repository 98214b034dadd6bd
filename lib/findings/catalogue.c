// SPDX-License-Identifier: MIT
#include "catalogue.h"

#include <strings.h>

static const struct rule_info rules[] = {
#define RULE(name, id, severity, ...) { id, SEVERITY_##severity, __VA_ARGS__ },
#include "rules.def"
};

const struct rule_info *rule_info(enum rule rule)
{
	return &rules[rule];
}

bool rule_named(const char *id, enum rule *rule)
{
	for (*rule = 0; *rule < RULE_COUNT; ++*rule) {
		if (!strcasecmp(rules[*rule].id, id))
			return true;
	}
	return false;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "note", "warning", "error" };

	return names[severity];
}
