// SPDX-License-Identifier: MIT
/*
 * Copies a man page's source from standard input to standard output, putting the rules in place of
 * the line @RULES@ and the events in place of @EVENTS@, both from the tables that the code uses.
 */
#include <stdio.h>
#include <string.h>

#include "../lib/base/count.h"

static const struct rule {
	const char *id;
	const char *severity;
	const char *summary;
	const char *explanation;
	const char *fix;
} rules[] = {
#define ERROR "error"
#define WARNING "warning"
#define NOTE "note"
#define RULE(name, id, severity, summary, explanation, fix, ...) \
	{ id, severity, summary, explanation, fix },
#include "../lib/findings/rules.def"
#undef NOTE
};

/* Each field is a mark for its role, its name, and a space. */
static const struct event {
	const char *name;
	const char *like;
	const char *fields;
} events[] = {
#define MARK_ROLE_ARG "a"
#define MARK_ROLE_OPT "a"
#define MARK_ROLE_GONE "a"
#define MARK_ROLE_OUT "r"
#define MARK_ROLE_NEW "r"
#define MARK_ROLE_NOTE "n"
#define FIELD(role, type, name, bits, suffix) MARK_##role #name " "
#define CALL(id, name, returns, classes, ...) { #name, NULL, "" __VA_ARGS__ },
#define EVENT(id, name, classes, ...) { #name, NULL, "" __VA_ARGS__ },
#define LIKE(id, name, other, ...) { #name, #other, NULL },
#include "../lib/ibvtrace/schema/events.def"
};

static void put_text(const char *text, size_t length)
{
	for (size_t i = 0; i < length && text[i]; i++) {
		if (strchr("\\*_", text[i]))
			putchar('\\');
		putchar(text[i]);
	}
}

static void put_line(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	put_text(text, strlen(text));
	puts(after);
}

static void put_rules(void)
{
	for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++) {
		printf("*%s* (%s): ", rule->id, rule->severity);
		put_line("", rule->summary, "");
		put_line("\t", rule->explanation, "\n");
		put_line("\tFix: ", rule->fix, ".\n");
	}
}

static void put_fields(const char *fields, char mark, const char *title)
{
	const char *separator = title;

	for (const char *end; (end = strchr(fields, ' ')); fields = end + 1) {
		if (*fields != mark)
			continue;
		fputs(separator, stdout);
		put_text(fields + 1, end - fields - 1);
		separator = ", ";
	}
	if (separator != title)
		puts(".");
}

static void put_events(void)
{
	for (const struct event *event = events; event < events + COUNT(events); event++) {
		if (event->like)
			continue;
		fputs("*", stdout);
		put_text(event->name, strlen(event->name));
		for (const struct event *other = events; other < events + COUNT(events); other++) {
			if (other->like && !strcmp(other->like, event->name)) {
				fputs("*, *", stdout);
				put_text(other->name, strlen(other->name));
			}
		}
		puts(*event->fields ? "*" : "*\n\tNo fields.");
		put_fields(event->fields, 'a', "\t");
		put_fields(event->fields, 'r', "\tResults: ");
		put_fields(event->fields, 'n', "\tNot in the text: ");
		puts("");
	}
}

int main(void)
{
	char line[1024];

	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "@RULES@\n"))
			put_rules();
		else if (!strcmp(line, "@EVENTS@\n"))
			put_events();
		else
			fputs(line, stdout);
	}
	return fflush(stdout) || ferror(stdin);
}
