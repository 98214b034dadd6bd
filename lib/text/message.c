// SPDX-License-Identifier: MIT
#include "message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "escape.h"

/* Backslashes stay as they are, since a caller may have escaped a part already. */
static void append_harmless(struct buf *shown, const char *text, bool has_lines)
{
	while (*text) {
		size_t length = strcspn(text, has_lines ? "\\\n" : "\\");

		buf_escaped(shown, text, length);
		text += length;
		if (*text)
			buf_char(shown, *text++);
	}
}

__attribute__((format(printf, 2, 0))) static void print(const char *reason, const char *format,
							va_list args)
{
	int saved = errno;
	struct buf message = { 0 };
	struct buf shown = { 0 };

	buf_vprintf(&message, format, args);
	buf_printf(&shown, "%s: ", program_invocation_short_name);
	append_harmless(&shown, buf_text(&message), strchr(format, '\n'));
	buf_printf(&shown, "%s%s\n", reason ? ": " : "", reason ?: "");
	/* fprintf() may write a long line in parts, with the traced program's output in between. */
	fputs(buf_text(&shown), stderr);
	buf_free(&message);
	buf_free(&shown);
	errno = saved;
}

void print_message(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(NULL, format, args);
	va_end(args);
}

void print_errno(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(strerror(errno), format, args);
	va_end(args);
}

void exit_with_message(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(NULL, format, args);
	va_end(args);
	exit(status);
}

void exit_with_errno(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print(strerror(errno), format, args);
	va_end(args);
	exit(status);
}
