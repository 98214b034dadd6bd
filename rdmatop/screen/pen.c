// SPDX-License-Identifier: MIT
#include "pen.h"

#include <curses.h>
#include <langinfo.h>
#include <unistd.h>

#include "text/terminal.h"

#define DEFAULT_COLOUR (-1)
#define BAR_LEVELS 8

static const struct {
	short foreground;
	short background;
	attr_t with_colour;
	attr_t without_colour;
} looks[STYLES] = {
	[STYLE_PLAIN] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_FAINT] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_DIM, A_NORMAL },
	[STYLE_STRONG] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[STYLE_GOOD] = { COLOR_GREEN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_WARNING] = { COLOR_YELLOW, DEFAULT_COLOUR, A_BOLD, A_BOLD },
	[STYLE_ALARM] = { COLOR_WHITE, COLOR_RED, A_BOLD, A_BOLD | A_UNDERLINE },
	[STYLE_KERNEL] = { COLOR_MAGENTA, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_SEND] = { COLOR_GREEN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_RECEIVE] = { COLOR_CYAN, DEFAULT_COLOUR, A_NORMAL, A_NORMAL },
	[STYLE_HEADING] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_REVERSE },
	[STYLE_SORTED] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE | A_BOLD },
	[STYLE_SELECTED] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE },
};

static bool has_colour;
static bool has_unicode;

void pen_setup(void)
{
	has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	has_colour = use_colour(STDOUT_FILENO) && has_colors() && start_color() == OK &&
		     use_default_colors() == OK;
	for (int style = 1; has_colour && style < STYLES; style++)
		init_pair((short)style, looks[style].foreground, looks[style].background);
}

struct pen pen_at(int y)
{
	return (struct pen){ .y = y, .end = y >= 0 && y < LINES ? COLS : 0 };
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
	if (pen->x >= pen->end)
		return;
	if (has_colour)
		attr_set(looks[style].with_colour, (short)style, NULL);
	else
		attr_set(looks[style].without_colour, 0, NULL);
	move(pen->y, pen->x);

	while (*text) {
		uint32_t code;
		int width;

		text += text_next(text, &code, &width);
		if (pen->x + width > pen->end)
			break;

		wchar_t character = (wchar_t)code;

		addnwstr(&character, 1);
		pen->x += width;
	}
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
	struct buf text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buf_vprintf(&text, format, arguments);
	va_end(arguments);
	pen_text(pen, style, buf_text(&text));
	buf_free(&text);
}

void pen_fill(struct pen *pen, enum style style, int x)
{
	if (x > pen->x)
		pen_format(pen, style, "%*s", x - pen->x, "");
}

void pen_field(struct pen *pen, enum style style, const char *text, int width, bool left)
{
	int end = pen->x + width < pen->end ? pen->x + width : pen->end;
	int spare = end - pen->x - text_width(text);
	struct pen field = { pen->y, pen->x, end };

	if (spare < 0) {
		field.end--;
		pen_text(&field, style, text);
		field.end++;
		pen_text(&field, style, has_unicode ? "…" : "~");
	} else {
		pen_fill(&field, style, left ? field.x : field.x + spare);
		pen_text(&field, style, text);
	}
	pen_fill(&field, style, end);
	pen->x = field.x;
}

void pen_quantity(struct pen *pen, enum style style, double value, enum unit unit, int width)
{
	struct buf text = { 0 };

	buf_quantity(&text, value, unit);
	pen_format(pen, isnan(value) ? STYLE_FAINT : style, "%*s", width, buf_text(&text));
	buf_free(&text);
}

void pen_graph(struct pen *pen, enum style style, const float *values, int count, int width,
	       double peak)
{
	static const char *const bars[2][BAR_LEVELS] = {
		{ "_", ".", ":", "-", "=", "+", "*", "#" },
		{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};

	for (int i = count - width; i < count; i++) {
		if (i < 0 || isnan(values[i])) {
			pen_text(pen, style, " ");
		} else if (values[i] == 0) {
			pen_text(pen, STYLE_FAINT, bars[has_unicode][0]);
		} else {
			/* The lowest bar is kept for no traffic at all. */
			int level = (int)ceil(fmin(values[i] / peak, 1) * (BAR_LEVELS - 1));

			pen_text(pen, style, bars[has_unicode][level]);
		}
	}
}

const char *sort_arrow(bool descending)
{
	if (has_unicode)
		return descending ? "▼" : "▲";
	return descending ? "v" : "^";
}
