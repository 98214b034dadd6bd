// SPDX-License-Identifier: MIT
#include <curses.h>
#include <limits.h>
#include <wchar.h>

#include "text/escape.h"
#include "view.h"

#define CONTROL(letter) ((letter)&0x1f)
#define DELETE 0x7f
#define WHEEL_ROWS 3

/* Characters and ncurses's codes overlap, so the latter are moved past all characters. */
#define FUNCTION(code) (0x1000000U + (code))

static void step_sort(struct view *view, int step)
{
	const struct pane *pane = view_pane(view);
	size_t count = pane->table->column_count;
	size_t column = pane->sort_column;

	do {
		column = (column + count + step) % count;
	} while ((pane->table->columns[column].flags & COLUMN_OPTIONAL) && !pane->widths[column]);
	view_sort(view, column);
}

static void sort_by(struct view *view, const char *title)
{
	const struct table *table = view_pane(view)->table;
	const struct column *column = table_column(table, title);

	if (column)
		view_sort(view, column - table->columns);
}

/* The first of `ends` that lies beyond x, or `count`. */
static size_t find_at(const int *ends, size_t count, int x)
{
	size_t found = 0;

	while (found < count && ends[found] <= x)
		found++;
	return found;
}

static void click(struct view *view, int y, int x)
{
	struct tabs *tabs = view_tabs(view);
	struct pane *pane = view_pane(view);
	size_t tab = find_at(tabs->ends, tabs->count, x);
	size_t column = find_at(pane->column_ends, pane->table->column_count, x);
	int line = y - pane->heading_y - 1;

	if (y == tabs->y && tab < tabs->count) {
		view_show_tab(view, tab);
	} else if (y == pane->heading_y && column < pane->table->column_count) {
		view_sort(view, column);
	} else if (line >= 0 && line < pane->height && pane->top + line < pane->rows.count) {
		if (pane->follows && pane->top + line == pane->selected)
			view_open_selected(view);
		else
			pane_move(pane, (ssize_t)(pane->top + line) - (ssize_t)pane->selected);
	}
}

static void use_mouse(struct view *view)
{
	MEVENT event;

	while (getmouse(&event) == OK) {
		int wheel = !!(event.bstate & BUTTON5_PRESSED) - !!(event.bstate & BUTTON4_PRESSED);

		if (view->showing_help)
			view->help_top += (ssize_t)wheel * WHEEL_ROWS;
		else if (wheel)
			pane_move(view_pane(view), (ssize_t)wheel * WHEEL_ROWS);
		else if (event.bstate & BUTTON1_PRESSED)
			click(view, event.y, event.x);
	}
}

static bool is_backspace(unsigned int key)
{
	return key == FUNCTION(KEY_BACKSPACE) || key == DELETE || key == CONTROL('h');
}

static bool is_enter(unsigned int key)
{
	return key == FUNCTION(KEY_ENTER) || key == '\r' || key == '\n';
}

static void add_character(char *text, size_t size, unsigned int character)
{
	char bytes[MB_LEN_MAX];
	size_t count = wcrtomb(bytes, (wchar_t)character, NULL);
	size_t length = strlen(text);

	if (is_control(character) || count == (size_t)-1 || length + count >= size)
		return;
	memcpy(text + length, bytes, count);
	text[length + count] = '\0';
}

static void remove_character(char *text)
{
	size_t length = strlen(text);

	while (length && (text[--length] & 0xc0) == 0x80)
		continue;
	text[length] = '\0';
}

static void type_search(struct view *view, unsigned int key)
{
	struct pane *pane = view_pane(view);

	if (key == ESCAPE || key == CONTROL('u'))
		pane->search[0] = '\0';
	else if (is_backspace(key))
		remove_character(pane->search);
	else if (key < FUNCTION(0))
		add_character(pane->search, sizeof(pane->search), key);
	view->typing_search = key != ESCAPE && !is_enter(key);
	view_refresh(view);
}

static void go_back(struct view *view)
{
	struct pane *pane = view_pane(view);

	if (pane->search[0]) {
		pane->search[0] = '\0';
		view_refresh(view);
	} else {
		view_close(view);
	}
}

/* How many rows a key moves by; 0 if it is not such a key. */
static int rows_moved(unsigned int key, int page)
{
	switch (key) {
	case FUNCTION(KEY_UP):
		return -1;
	case FUNCTION(KEY_DOWN):
		return 1;
	case FUNCTION(KEY_PPAGE):
		return -page;
	case FUNCTION(KEY_NPAGE):
		return page;
	case FUNCTION(KEY_HOME):
		return -INT_MAX / 2;
	case FUNCTION(KEY_END):
		return INT_MAX / 2;
	default:
		return 0;
	}
}

/* Keys that do what another does. */
static unsigned int usual_key(unsigned int key)
{
	static const unsigned int aliases[][2] = {
		{ 'k', FUNCTION(KEY_UP) },
		{ 'j', FUNCTION(KEY_DOWN) },
		{ 'g', FUNCTION(KEY_HOME) },
		{ 'G', FUNCTION(KEY_END) },
		{ FUNCTION(KEY_LEFT), ESCAPE },
		{ FUNCTION(KEY_RIGHT), '\r' },
		{ FUNCTION(KEY_F(1)), '?' },
		{ 'h', '?' },
		{ FUNCTION(KEY_F(3)), '/' },
		{ FUNCTION(KEY_F(4)), '/' },
		{ FUNCTION(KEY_F(6)), '>' },
		{ 's', '>' },
		{ '.', '>' },
		{ ',', '<' },
		{ 'I', 'r' },
		{ 'p', ' ' },
		{ 'Z', ' ' },
		{ FUNCTION(KEY_F(10)), 'q' },
	};

	for (size_t i = 0; i < COUNT(aliases); i++) {
		if (aliases[i][0] == key)
			return aliases[i][1];
	}
	if (is_enter(key))
		return '\r';
	return is_backspace(key) ? ESCAPE : key;
}

static void command(struct view *view, unsigned int key)
{
	const struct tabs *tabs = view_tabs(view);

	switch (key) {
	case '\r':
		view_open_selected(view);
		break;
	case ESCAPE:
		go_back(view);
		break;
	case '\t':
		view_show_tab(view, (tabs->current + 1) % tabs->count);
		break;
	case FUNCTION(KEY_BTAB):
		view_show_tab(view, (tabs->current ? tabs->current : tabs->count) - 1);
		break;
	case '<':
	case '>':
		step_sort(view, key == '>' ? 1 : -1);
		break;
	case 'r':
		view_sort(view, view_pane(view)->sort_column);
		break;
	case 'T':
		sort_by(view, "SQ/s");
		break;
	case 'M':
		sort_by(view, view->open_serial ? "SIZE" : "REG");
		break;
	case 'L':
		sort_by(view, "GROWTH");
		break;
	case '/':
		view->typing_search = true;
		break;
	case ' ':
		view_toggle_pause(view);
		break;
	case '?':
		view->showing_help = true;
		view->help_top = 0;
		break;
	case 'q':
		view->done = true;
		break;
	default:
		if (key >= '1' && key < '1' + tabs->count)
			view_show_tab(view, key - '1');
	}
}

void view_press(struct view *view, unsigned int key, bool is_function)
{
	struct pane *pane = view_pane(view);

	if (is_function)
		key = FUNCTION(key);
	if (!view->typing_search)
		key = usual_key(key);

	int rows = rows_moved(key, pane->height > 1 ? pane->height : 1);

	if (key == FUNCTION(KEY_RESIZE) || key == CONTROL('l'))
		clearok(curscr, true);
	else if (key == FUNCTION(KEY_MOUSE))
		use_mouse(view);
	else if (view->showing_help && rows)
		view->help_top += rows;
	else if (view->showing_help)
		view->showing_help = false;
	else if (rows)
		pane_move(pane, rows);
	else if (view->typing_search)
		type_search(view, key);
	else
		command(view, key);
}
