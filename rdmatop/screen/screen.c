// SPDX-License-Identifier: MIT
#include "screen.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "draw.h"
#include "feed.h"
#include "tty.h"

/*
 * A key that the terminal's description lacks, such as Ctrl-Up, arrives as ESC [ 1 ; 5 A. Its
 * characters must not be taken for commands. Call this after the ESC.
 */
static bool skip_unknown_key(void)
{
	int next = getch();

	if (next != '[' && next != 'O') {
		if (next != ERR)
			ungetch(next);
		return false;
	}
	do {
		next = getch();
	} while (next >= ' ' && next < '@');
	return true;
}

static void read_keys(struct view *view)
{
	wint_t key;
	int kind;

	while (!view->done && (kind = get_wch(&key)) != ERR) {
		if (key != ESCAPE || !skip_unknown_key())
			view_press(view, key, kind == KEY_CODE_YES);
	}
}

static uint64_t read_samples(struct view *view)
{
	struct snapshot *snapshot;
	uint64_t count = feed_take(&snapshot, &view->sample_error);

	if (snapshot)
		view_update(view, snapshot);
	return count;
}

struct snapshot *run_screen(struct sampler *sampler, uint64_t samples, struct order order)
{
	struct pollfd inputs[] = { { STDIN_FILENO, POLLIN }, { feed_start(sampler), POLLIN } };
	struct view view;
	uint64_t taken = 0;
	sigset_t resize;
	sigset_t waiting;

	tty_open();
	pen_setup();
	view_init(&view);
	view.host.panes[0].sort_column = order.column - process_table.columns;
	view.host.panes[0].descending = order.descending;

	/* A resize is let in only while waiting, or one just before the wait would be missed. */
	sigemptyset(&resize);
	sigaddset(&resize, SIGWINCH);
	pthread_sigmask(SIG_BLOCK, &resize, &waiting);

	while (!view.done && (!samples || taken < samples)) {
		draw(&view);
		ppoll(inputs, 2, NULL, &waiting);
		if (inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			break;
		read_keys(&view);
		taken += read_samples(&view);
	}
	tty_close();

	struct snapshot *last = view.held_back ? view.held_back : view.snapshot;

	last = last && samples && taken >= samples ? snapshot_hold(last) : NULL;
	view_free(&view);
	return last;
}
