// SPDX-License-Identifier: MIT
/* Findings as text. */
#include "finding.h"
#include "text/escape.h"
#include "text/terminal.h"

#define MOST_CALLERS_SHOWN 6

static void buf_base_name(struct buf *out, const char *path)
{
	const char *name = basename(path);

	buf_escaped(out, name, strlen(name));
}

static void buf_frame(struct buf *out, const struct call_site *site)
{
	if (site->function) {
		buf_escaped(out, site->function, strlen(site->function));
		buf_str(out, " (");
	}
	if (site->file) {
		buf_base_name(out, site->file);
		buf_char(out, ':');
		buf_int(out, site->line);
	} else {
		if (site->module) {
			buf_base_name(out, site->module);
			buf_char(out, '+');
		}
		buf_hex(out, site->offset);
	}
	if (site->function)
		buf_char(out, ')');
}

void buf_call_site(struct buf *out, const struct call_site *site)
{
	buf_frame(out, site);
	if (site->own) {
		buf_str(out, " from ");
		buf_frame(out, site->own);
	}
}

static bool same_module(const struct call_site *one, const struct call_site *other)
{
	return one->module && other->module && !strcmp(one->module, other->module);
}

/* Of a library's frames, only the one by which it was entered says much to the program's author. */
static void print_callers(struct buf *out, const struct call_site *site)
{
	bool in_libraries = site->own;
	size_t shown = 0;

	if (site->caller_count <= in_libraries)
		return;
	for (size_t i = 0; i < site->caller_count && shown < MOST_CALLERS_SHOWN; i++) {
		in_libraries &= site->callers[i] != site->own;
		if (in_libraries && same_module(site->callers[i], site->callers[i + 1]))
			continue;
		buf_str(out, shown++ ? " < " : "  stack: ");
		buf_frame(out, site->callers[i]);
	}
	buf_char(out, '\n');
}

static void print_title(struct buf *out, bool colour, const struct finding *finding)
{
	static const char *const styles[] = {
		[SEVERITY_NOTE] = STYLE_CYAN,
		[SEVERITY_WARNING] = STYLE_YELLOW,
		[SEVERITY_ERROR] = STYLE_RED,
	};

	buf_style_on(out, colour, styles[finding->severity]);
	buf_printf(out, "%s[%s]", severity_name(finding->severity), rule_info(finding->rule)->id);
	buf_style_off(out, colour);
	buf_str(out, ": ");
}

void finding_print(struct buf *out, bool colour, const struct finding *finding)
{
	int width = 0;

	print_title(out, colour, finding);
	buf_style_on(out, colour, STYLE_BOLD);
	buf_str(out, finding->message);
	buf_style_off(out, colour);
	buf_char(out, '\n');
	if (finding->where)
		buf_printf(out, "  %s\n", finding->where);
	if (finding->site && finding->severity != SEVERITY_NOTE)
		print_callers(out, finding->site);

	for (size_t i = 0; i < finding->detail_count; i++) {
		int length = (int)strlen(finding->details[i].label);

		width = length > width ? length : width;
	}
	for (size_t i = 0; i < finding->detail_count; i++) {
		buf_style_on(out, colour, STYLE_DIM);
		buf_printf(out, "  %-*s ", width, finding->details[i].label);
		buf_style_off(out, colour);
		buf_printf(out, "%s\n", finding->details[i].text);
	}
	if (finding->fix)
		buf_printf(out, "  fix: %s\n", finding->fix);
}

void finding_print_repeats(struct buf *out, const struct finding *finding)
{
	if (finding->other_processes) {
		buf_printf(out, "(%s, likewise in %llu more process%s, which -v shows: %s)\n",
			   rule_info(finding->rule)->id,
			   (unsigned long long)finding->other_processes,
			   finding->other_processes == 1 ? "" : "es", finding->message);
		return;
	}
	buf_printf(out, "(%s, in all: ", rule_info(finding->rule)->id);
	if (finding->count > 1)
		buf_printf(out, "%llu times%s", (unsigned long long)finding->count,
			   finding->flushed ? ", " : "");
	if (finding->flushed)
		buf_printf(out, "%llu flushed", (unsigned long long)finding->flushed);
	buf_printf(out, ": %s)\n", finding->where ?: finding->message);
}
