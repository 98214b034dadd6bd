// SPDX-License-Identifier: MIT
#include "finding.h"

#include <stdlib.h>

#include "base/memory.h"

struct finding finding_of_rule(enum rule rule, uint64_t time, const char *host, uint32_t pid)
{
	const struct rule_info *info = rule_info(rule);

	return (struct finding){
		.rule = rule,
		.severity = info->severity,
		.time = time,
		.host = host,
		.pid = pid,
		.message = duplicate_text(info->summary, SIZE_MAX),
		.fix = duplicate_text(info->fix, SIZE_MAX),
		.count = 1,
	};
}

void finding_clear(struct finding *finding)
{
	for (size_t i = 0; i < finding->detail_count; i++)
		free(finding->details[i].text);
	free(finding->details);
	free(finding->message);
	free(finding->where);
	free(finding->fix);
	free(finding->culprits);
}

void finding_vset(char **text, const char *format, va_list args)
{
	struct buf formatted = { 0 };

	buf_vprintf(&formatted, format, args);
	buf_text(&formatted);
	free(*text);
	*text = formatted.data;
}

void finding_set(char **text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	finding_vset(text, format, args);
	va_end(args);
}

char **finding_add_detail(struct finding *finding, const char *label)
{
	struct detail *detail = APPEND(finding->details, finding->detail_count);

	detail->label = label;
	return &detail->text;
}
