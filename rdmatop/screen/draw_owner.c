// SPDX-License-Identifier: MIT
/* The lines above an open process's tables. */
#include <curses.h>

#include "draw.h"
#include "text/escape.h"

static void pen_escaped(struct pen *pen, enum style style, const char *text)
{
	struct buf escaped = { 0 };

	buf_escaped(&escaped, text, strlen(text));
	pen_field(pen, style, buf_text(&escaped), text_width(buf_text(&escaped)), true);
	buf_free(&escaped);
}

static void draw_fact(struct pen *pen, const char *label, const char *text)
{
	if (!text[0])
		return;
	pen_format(pen, STYLE_FAINT, "%s ", label);
	pen_escaped(pen, STYLE_PLAIN, text);
	pen_text(pen, STYLE_PLAIN, "  ");
}

static void draw_size(struct pen *pen, const char *label, uint64_t bytes)
{
	pen_format(pen, STYLE_FAINT, "%s ", label);
	if (bytes == UNLIMITED)
		pen_text(pen, STYLE_PLAIN, "none");
	else
		pen_quantity(pen, STYLE_PLAIN, known(bytes), UNIT_BYTES, 0);
	pen_text(pen, STYLE_PLAIN, "  ");
}

static void draw_memory(const struct owner *owner, int y)
{
	struct pen pen = pen_at(y);

	draw_size(&pen, "registered", owner->registered_bytes);
	draw_size(&pen, "pinned", owner->process.pinned_bytes);
	draw_size(&pen, "memlock limit", owner->process.memlock_limit);
	if (owner->process.memlock_exempt && owner->process.memlock_limit != UNLIMITED)
		pen_text(&pen, STYLE_PLAIN, "(exempt)  ");
	if (!(owner->incomplete >> RDMARES_PD & 1)) {
		pen_text(&pen, STYLE_FAINT, "PDs ");
		pen_format(&pen, STYLE_PLAIN, "%zu  ", owner->lists[RDMARES_PD].count);
	}
	if (!(owner->incomplete >> RDMARES_SRQ & 1)) {
		pen_text(&pen, STYLE_FAINT, "SRQs ");
		pen_format(&pen, STYLE_PLAIN, "%zu", owner->lists[RDMARES_SRQ].count);
	}
}

int draw_owner(const struct view *view, int y)
{
	const struct owner *owner = view_open_owner(view);
	struct pen pen = pen_at(y);

	pen_format(&pen, STYLE_STRONG, "%.*s  ", (int)view->open_name.length, view->open_name.data);
	if (!owner) {
		pen_text(&pen, STYLE_WARNING, "has exited, or freed all its RDMA objects");
		return y + 1;
	}
	pen_escaped(&pen, STYLE_PLAIN, owner->process.command);
	if (!owner->id.pid || LINES <= 16)
		return y + 1;

	pen = pen_at(y + 1);
	draw_fact(&pen, "user", owner->process.user);
	draw_fact(&pen, "container", owner->process.container);
	draw_fact(&pen, "cgroup", owner->process.cgroup);
	draw_memory(owner, y + 2);
	return y + 3;
}
