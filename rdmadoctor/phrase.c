// SPDX-License-Identifier: MIT
#include "phrase.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "text/escape.h"
#include "text/units.h"

static void *keep(void *memory)
{
	static void **kept;
	static size_t count;

	return *APPEND(kept, count) = memory;
}

static const char *keep_text(struct buf *buf)
{
	char *text = duplicate_text(buf_text(buf), SIZE_MAX);

	buf_free(buf);
	return keep(text);
}

const char *vphrase(const char *format, va_list args)
{
	struct buf text = { 0 };

	buf_vprintf(&text, format, args);
	return keep_text(&text);
}

const char *phrase(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *text = vphrase(format, args);

	va_end(args);
	return text;
}

const char *escaped(const char *text)
{
	struct buf safe = { 0 };

	buf_escaped(&safe, text, strlen(text));
	return keep_text(&safe);
}

const char *shell_word(const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-.,:/=";
	struct buf word = { 0 };

	if (*text && !text[strspn(text, plain)])
		return text;
	buf_char(&word, '\'');
	for (; *text; text++) {
		if (*text == '\'')
			buf_str(&word, "'\"'\"'");
		else
			buf_char(&word, *text);
	}
	buf_char(&word, '\'');
	return keep_text(&word);
}

const char *counted(size_t count, const char *noun)
{
	return phrase("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *size_text(uint64_t bytes)
{
	struct buf text = { 0 };

	buf_size(&text, bytes);
	return keep_text(&text);
}

void add_word(struct words *words, const char *word)
{
	/* The room doubles whenever the count is a power of two. */
	if (!(words->count & (words->count - 1))) {
		const char **grown = keep(allocate_array(2 * words->count, sizeof(*grown)));

		for (size_t i = 0; i < words->count; i++)
			grown[i] = words->all[i];
		words->all = grown;
	}
	words->all[words->count++] = word;
}

void add_new_word(struct words *words, const char *word)
{
	for (size_t i = 0; i < words->count; i++) {
		if (!strcmp(words->all[i], word))
			return;
	}
	add_word(words, word);
}

struct words split(const char *text, const char *separators)
{
	struct words words = { 0 };

	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);

		add_word(&words, keep(duplicate_text(text, length)));
		text += length;
	}
	return words;
}

const char *joined(struct words words, const char *separator)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < words.count; i++)
		buf_printf(&text, "%s%s", i ? separator : "", words.all[i]);
	return keep_text(&text);
}

const char *listed(struct words words, size_t most)
{
	if (words.count < 2)
		return joined(words, "");

	bool is_whole = words.count <= most;
	struct words first = { words.all, is_whole ? words.count - 1 : most };

	return phrase("%s and %s", joined(first, ", "),
		      is_whole ? words.all[words.count - 1] :
				 phrase("%zu more", words.count - most));
}
