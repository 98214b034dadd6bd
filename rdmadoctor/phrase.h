/* SPDX-License-Identifier: MIT */
/* Formatted text that lasts until the command ends. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "text/message.h"

const char *phrase(const char *format, ...) PRINTF_LIKE(1);
const char *vphrase(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
/* Safe for a terminal. */
const char *escaped(const char *text);
/* As one word of a shell command: in single quotes, if it needs them. */
const char *shell_word(const char *text);
/* "1 port", "2 ports". */
const char *counted(size_t count, const char *noun);
const char *size_text(uint64_t bytes);

/* All zeroes is an empty list. Its memory, too, lasts until the command ends. */
struct words {
	const char **all;
	size_t count;
};

void add_word(struct words *words, const char *word);
/* Does nothing if the list has the word. */
void add_new_word(struct words *words, const char *word);
/* The parts between separators, without the empty ones. */
struct words split(const char *text, const char *separators);
const char *joined(struct words words, const char *separator);
/* "a, b and c"; past `most` words, "a, b and 7 more". */
const char *listed(struct words words, size_t most);
