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

struct rule_info {
	const char *id;
	enum severity severity; /* as a rule; some findings are milder */
	const char *summary;
	const char *explanation;
	const char *fix;
};

const struct rule_info *rule_info(enum rule rule);
bool rule_named(const char *id, enum rule *rule);
const char *severity_name(enum severity severity);
