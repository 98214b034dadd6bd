/* SPDX-License-Identifier: MIT */
/*
 * Messages on stderr, as err(3) prints them, except that control characters in the arguments are
 * shown as escapes: a path or a process's name must not act on the terminal.
 */
#pragma once

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

void print_message(const char *format, ...) PRINTF_LIKE(1);
/* The same, followed by what errno means. */
void print_errno(const char *format, ...) PRINTF_LIKE(1);

void exit_with_message(int status, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((noreturn));
void exit_with_errno(int status, const char *format, ...) PRINTF_LIKE(2) __attribute__((noreturn));
