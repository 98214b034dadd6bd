/* SPDX-License-Identifier: MIT */
/* Other people's text (process names, paths, private data) made safe to show. */
#pragma once

#include "buf.h"

/*
 * Returns the length of the well-formed UTF-8 character at `text`, and stores its code point;
 * 0 if there is none.
 */
size_t utf8_decode(const char *text, size_t length, uint32_t *code);

/* Controls, line separators and direction overrides: characters that act instead of showing. */
int is_control(uint32_t code);

/* Appends text for a terminal: controls, backslashes and bytes that are not UTF-8 as C escapes. */
void buf_escaped(struct buf *buf, const char *text, size_t length);

/* Appends any bytes as a C string in double quotes, in ASCII. */
void buf_quoted(struct buf *buf, const void *bytes, size_t length);
