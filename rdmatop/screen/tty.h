/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Starts ncurses, or ends the program with a message. From then on, every exit and every signal
 * that can be caught leaves the terminal as it was.
 */
void tty_open(void);
void tty_close(void);
