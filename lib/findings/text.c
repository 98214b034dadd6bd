/* Findings as text. */
#include "finding.h"
#include "text/terminal.h"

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
