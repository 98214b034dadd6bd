// SPDX-License-Identifier: MIT
/* Owners as a packet comment, and back. */
#include <stdio.h>

#include "owners.h"
#include "text/escape.h"

static void buf_owner(struct buf *out, const char *preposition, const struct owner *owner)
{
	if (!owner->pid && !owner->name[0])
		return;
	if (out->length)
		buf_char(out, ' ');
	buf_str(out, preposition);
	buf_str(out, owner->pid ? " pid " : " kernel");
	if (owner->pid)
		buf_uint(out, owner->pid);
	if (owner->name[0]) {
		buf_char(out, ' ');
		buf_quoted(out, owner->name, strlen(owner->name));
	}
}

void buf_ownership(struct buf *out, const struct ownership *ownership)
{
	buf_owner(out, "from", &ownership->sender);
	buf_owner(out, "to", &ownership->receiver);
}

static bool begins_with(const char *text, size_t length, const char *start)
{
	return length >= strlen(start) && !memcmp(text, start, strlen(start));
}

bool comment_has_owners(const char *comment, size_t length)
{
	return begins_with(comment, length, "from pid ") ||
	       begins_with(comment, length, "to pid ") ||
	       begins_with(comment, length, "from kernel ") ||
	       begins_with(comment, length, "to kernel ");
}

bool comment_names_pid(const char *comment, size_t length, pid_t pid)
{
	char wanted[32];
	size_t size = snprintf(wanted, sizeof(wanted), " pid %d", pid);
	bool quoted = false;

	/* A process may call itself anything, so what is in quotes is passed over. */
	for (size_t i = 0; i < length && comment[i] != '\n'; i++) {
		if (quoted && comment[i] == '\\')
			i++;
		else if (comment[i] == '"')
			quoted = !quoted;
		else if (!quoted && begins_with(comment + i, length - i, wanted) &&
			 (i + size == length || comment[i + size] == ' ' ||
			  comment[i + size] == '\n'))
			return true;
	}
	return false;
}

void comment_copy_owners(const char *comment, size_t length, char *sender, char *receiver,
			 size_t size)
{
	const char *newline = memchr(comment, '\n', length);
	size_t end = newline ? (size_t)(newline - comment) : length;
	bool has_sender = begins_with(comment, end, "from ");
	size_t split = 0;

	for (bool quoted = false; has_sender && split < end; split++) {
		if (quoted && comment[split] == '\\' && split + 1 < end)
			split++;
		else if (comment[split] == '"')
			quoted = !quoted;
		else if (!quoted && split >= strlen("from ") &&
			 begins_with(comment + split, end - split, " to "))
			break;
	}
	if (has_sender)
		snprintf(sender, size, "%.*s", (int)(split - strlen("from ")),
			 comment + strlen("from "));
	split += has_sender ? strlen(" to ") : strlen("to ");
	if (split < end)
		snprintf(receiver, size, "%.*s", (int)(end - split), comment + split);
}
