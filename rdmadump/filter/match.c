// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "tree.h"

/* In this order, "and" is the lesser of two answers and "or" the greater. */
enum answer {
	NO,
	MAYBE,
	YES,
};

/* Words with any of the flags in `undecided` answer MAYBE. */
static enum answer evaluate(const struct node *node, struct subject subject, unsigned int undecided)
{
	if (node->kind == NODE_TERM) {
		if (node->term.word->flags & undecided)
			return MAYBE;
		return node->term.word->test(&node->term, subject) ? YES : NO;
	}

	enum answer left = evaluate(node->left, subject, undecided);

	if (node->kind == NODE_NOT)
		return YES - left;
	if (left == (node->kind == NODE_AND ? NO : YES))
		return left;

	enum answer right = evaluate(node->right, subject, undecided);

	return node->kind == NODE_AND ? MIN(left, right) : MAX(left, right);
}

bool filter_matches(const struct filter *filter, const struct packet *packet,
		    const struct analysis *analysis)
{
	return !filter->root ||
	       evaluate(filter->root, (struct subject){ packet, analysis }, 0) == YES;
}

bool filter_may_match_stream(const struct filter *filter, const struct packet *packet,
			     const struct analysis *analysis)
{
	return !filter->root ||
	       evaluate(filter->root, (struct subject){ packet, analysis }, WORD_PER_SEGMENT) != NO;
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->root;
}

bool filter_uses_word(const struct filter *filter, const char *word)
{
	for (size_t i = 0; i < filter->count; i++) {
		const struct node *node = &filter->nodes[i];

		if (node->kind == NODE_TERM && !strcmp(node->term.word->name, word))
			return true;
	}
	return false;
}
