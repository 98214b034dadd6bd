// SPDX-License-Identifier: MIT
#include "tty.h"

#include <curses.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/count.h"
#include "text/buf.h"
#include "text/message.h"

#define ESCAPE_DELAY_MS 30

/* What endwin() would do, prepared in advance because a signal handler may not call it. */
static struct termios original_modes;
static struct buf reset_sequence;

static void restore(void)
{
	ssize_t written = write(STDOUT_FILENO, reset_sequence.data, reset_sequence.length);

	(void)written;
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &original_modes);
}

static void restore_and_die(int number)
{
	restore();
	raise(number);
}

static bool has_capability(const char *name)
{
	const char *text = tigetstr(name);

	return text && (intptr_t)text != -1;
}

/* Leaves out padding, such as "$<2>". */
static void add_capability(const char *name)
{
	for (const char *text = has_capability(name) ? tigetstr(name) : ""; *text; text++) {
		if (text[0] == '$' && text[1] == '<' && strchr(text, '>'))
			text = strchr(text, '>');
		else
			buf_char(&reset_sequence, *text);
	}
}

static void prepare_reset_sequence(void)
{
	if (has_mouse())
		buf_str(&reset_sequence, "\033[?1006;1000l");
	add_capability("sgr0");
	add_capability("cnorm");
	add_capability("rmkx");
	add_capability(has_capability("rmcup") ? "rmcup" : "clear");
}

static bool ends_the_process(int number)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
					SIGTTOU, SIGURG,  SIGWINCH };

	for (size_t i = 0; i < COUNT(harmless); i++) {
		if (harmless[i] == number)
			return false;
	}
	return true;
}

static void catch_fatal_signals(void)
{
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };

	for (int number = 1; number < NSIG; number++) {
		struct sigaction old;

		if (ends_the_process(number) && sigaction(number, NULL, &old) == 0 &&
		    old.sa_handler != SIG_IGN)
			sigaction(number, &action, NULL);
	}
}

void tty_open(void)
{
	const char *type = getenv("TERM");
	sigset_t all;
	sigset_t usual;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);
	tcgetattr(STDIN_FILENO, &original_modes);
	if (!type || !newterm(type, stdout, stdin))
		exit_with_message(EXIT_FAILURE, "unknown terminal type '%s': set TERM, or use -b",
				  type ? type : "");
	if (!has_capability("cup")) {
		endwin();
		exit_with_message(EXIT_FAILURE,
				  "terminal type '%s' cannot place its cursor: use -b", type);
	}
	cbreak();
	noecho();
	nonl();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	mouseinterval(0);
	mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);

	prepare_reset_sequence();
	atexit(restore);
	catch_fatal_signals();
	sigprocmask(SIG_SETMASK, &usual, NULL);
}

void tty_close(void)
{
	restore();
	reset_sequence.length = 0;
}
