/*
 * either := both { "or" both }
 * both   := one { "and" one }
 * one    := "not" one | "(" either ")" | [ "src" | "dst" ] WORD [ ARGUMENT ]
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "base/memory.h"
#include "text/escape.h"
#include "text/message.h"
#include "text/units.h"
#include "tree.h"

#define SPACES " \t\r\n"
#define MAX_DEPTH 200
#define TOKEN_SIZE 64
/* How much of a long filter is shown on each side of a mistake. */
#define CONTEXT 60

struct parser {
	struct filter *filter;
	const char *text;
	const char *at; /* the current token */
	size_t length;
	char token[TOKEN_SIZE]; /* a copy; empty at the end, and if too long to mean anything */
	unsigned int depth;
	struct buf *error;
};

static void advance(struct parser *parser)
{
	const char *at = parser->at + parser->length;

	at += strspn(at, SPACES);
	parser->at = at;
	parser->length = strcspn(at, SPACES "()!&|");
	if (*at && !parser->length)
		parser->length = (*at == '&' || *at == '|') && at[1] == *at ? 2 : 1;
	snprintf(parser->token, TOKEN_SIZE, "%.*s",
		 parser->length < TOKEN_SIZE ? (int)parser->length : 0, at);
}

static bool accept_token(struct parser *parser, const char *word, const char *symbol)
{
	if (strcasecmp(parser->token, word) != 0 && (!symbol || strcmp(parser->token, symbol) != 0))
		return false;
	advance(parser);
	return true;
}

/* Appends part of the filter, and returns how many columns that takes. */
static size_t show(struct buf *out, const char *text, size_t length)
{
	size_t start = out->length;
	size_t columns = 0;

	buf_escaped(out, text, length);
	for (size_t i = start; i < out->length; i++)
		columns += (out->data[i] & 0xc0) != 0x80;
	return columns;
}

__attribute__((format(printf, 2, 3))) static struct node *fail(struct parser *parser,
							       const char *format, ...)
{
	struct buf *out = parser->error;
	size_t before = MIN((size_t)(parser->at - parser->text), CONTEXT);
	size_t length = MIN(parser->length, CONTEXT);
	va_list args;

	va_start(args, format);
	buf_vprintf(out, format, args);
	va_end(args);
	buf_str(out, "\n  ");

	size_t indent = show(out, parser->at - before, before);
	size_t width = show(out, parser->at, length);

	show(out, parser->at + length, strnlen(parser->at + length, CONTEXT));
	buf_printf(out, "\n  %*s^", (int)indent, "");
	while (width-- > 1)
		buf_char(out, '~');
	return NULL;
}

static struct node *add(struct parser *parser, struct node node)
{
	struct filter *filter = parser->filter;

	if (filter->count == FILTER_MAX_NODES)
		return fail(parser, "more than %d terms and operators", FILTER_MAX_NODES);
	filter->nodes[filter->count] = node;
	return &filter->nodes[filter->count++];
}

/* Levenshtein's distance, with a swap of neighbours counted once, if it is at most `limit`. */
static bool is_near(const char *a, const char *b, unsigned int limit)
{
	while (*a && !strncasecmp(a, b, 1)) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= limit;
	if (!limit--)
		return false;
	return is_near(a + 1, b, limit) || is_near(a, b + 1, limit) ||
	       is_near(a + 1, b + 1, limit) ||
	       (a[1] == b[0] && a[0] == b[1] && is_near(a + 2, b + 2, limit));
}

static struct node *fail_unknown(struct parser *parser)
{
	const char *token = parser->token;
	size_t length = strlen(token);
	struct buf shown = { 0 };

	if (!parser->length)
		return fail(parser, "the filter ends where a term should be");
	if (strchr("()&|", *parser->at) || !strcasecmp(token, "and") || !strcasecmp(token, "or"))
		return fail(parser, "expected a term");

	const struct word *word = filter_words;

	while (word->name && !(length >= 2 && is_near(token, word->name, length > 5 ? 2 : 1)) &&
	       !(length >= 3 && !strncasecmp(token, word->name, length)))
		word++;
	buf_escaped(&shown, parser->at, MIN(parser->length, CONTEXT));
	if (word->name)
		fail(parser, "unknown word '%s'; did you mean '%s'?", buf_text(&shown), word->name);
	else
		fail(parser, "unknown word '%s'; --help lists the words", buf_text(&shown));
	buf_free(&shown);
	return NULL;
}

static const struct word *accept_word(struct parser *parser)
{
	struct parser ahead = *parser;
	char pair[2 * TOKEN_SIZE];

	advance(&ahead);
	snprintf(pair, sizeof(pair), "%s %s", parser->token, ahead.token);
	for (const struct word *word = filter_words; word->name; word++) {
		if (!strcasecmp(word->name, pair))
			*parser = ahead;
		else if (strcasecmp(word->name, parser->token) != 0)
			continue;
		advance(parser);
		return word;
	}
	return NULL;
}

static bool parse_address(char *text, struct term *term)
{
	const char *address = strsep(&text, "/");
	unsigned int bits = strchr(address, ':') ? 128 : 32;
	uint64_t prefix = bits;

	if (!address_parse(address, &term->address) || (text && !parse_number(text, bits, &prefix)))
		return false;
	term->prefix = 128 - bits + prefix;
	return true;
}

static bool parse_name(const char *text, struct term *term)
{
	term->by_name = term->word->names && value_of(term->word->names, text, &term->low);
	if (term->by_name)
		term->high = term->low;
	return term->by_name;
}

static bool parse_range(char *text, struct term *term)
{
	const char *low = strsep(&text, "-");

	return parse_number(low, term->word->max, &term->low) &&
	       parse_number(text ? text : low, term->word->max, &term->high);
}

static void fail_number(struct parser *parser, const struct word *word)
{
	struct buf names = { 0 };

	for (const struct name *name = word->names; name && name->name; name++)
		buf_printf(&names, "%s%s", name == word->names ? ", or one of " : " ", name->name);
	fail(parser, "'%s' needs a number from 0 to %#" PRIx64 "%s", word->name, word->max,
	     buf_text(&names));
	buf_free(&names);
}

static bool parse_argument(struct parser *parser, struct term *term)
{
	const struct word *word = term->word;

	term->high = word->max;
	if (word->argument == ARGUMENT_NONE)
		return true;
	if (word->argument == ARGUMENT_ADDRESS) {
		if (!parse_address(parser->token, term))
			return fail(parser,
				    "'%s' needs an IP address or a GID, with or without /BITS",
				    word->name);
	} else if (!parse_name(parser->token, term)) {
		if (word->argument == ARGUMENT_OPTIONAL_NAME)
			return true;
		if (!parse_range(parser->token, term)) {
			fail_number(parser, word);
			return false;
		}
		if (term->low > term->high && !(word->flags & WORD_WRAPS))
			return fail(parser, "the range ends before it begins");
	}
	advance(parser);
	return true;
}

static struct node *parse_term(struct parser *parser)
{
	struct term term = { .ends = END_EITHER };

	if (accept_token(parser, "src", NULL))
		term.ends = END_SOURCE;
	else if (accept_token(parser, "dst", "dest"))
		term.ends = END_DESTINATION;

	struct parser at_word = *parser;

	term.word = accept_word(parser);
	if (term.ends != END_EITHER) {
		/* As in tcpdump, "host" may be left out. */
		if (!term.word && address_parse(parser->token, &term.address))
			term.word = &filter_words[0];
		if (!term.word || !(term.word->flags & WORD_DIRECTED))
			return fail(&at_word, "'src' and 'dst' go before host, lid, port or qp");
	}
	if (!term.word)
		return fail_unknown(parser);
	if (!parse_argument(parser, &term))
		return NULL;
	return add(parser, (struct node){ NODE_TERM, .term = term });
}

static struct node *parse_either(struct parser *parser);

static struct node *parse_one(struct parser *parser)
{
	struct parser opening = *parser;
	struct node *node;

	if (parser->depth == MAX_DEPTH)
		return fail(parser, "nested more than %d deep", MAX_DEPTH);
	parser->depth++;
	if (accept_token(parser, "not", "!")) {
		node = parse_one(parser);
		node = node ? add(parser, (struct node){ NODE_NOT, node }) : NULL;
	} else if (accept_token(parser, "(", NULL)) {
		node = parse_either(parser);
		if (node && !parser->length)
			node = fail(&opening, "this '(' is never closed");
		else if (node && !accept_token(parser, ")", NULL))
			node = fail(parser, "expected 'and', 'or' or ')'");
	} else {
		node = parse_term(parser);
	}
	parser->depth--;
	return node;
}

static struct node *join(struct parser *parser, enum node_kind kind, const struct node *left,
			 const struct node *right)
{
	return right ? add(parser, (struct node){ kind, left, right }) : NULL;
}

static struct node *parse_both(struct parser *parser)
{
	struct node *node = parse_one(parser);

	while (node && accept_token(parser, "and", "&&"))
		node = join(parser, NODE_AND, node, parse_one(parser));
	return node;
}

static struct node *parse_either(struct parser *parser)
{
	struct node *node = parse_both(parser);

	while (node && accept_token(parser, "or", "||"))
		node = join(parser, NODE_OR, node, parse_both(parser));
	return node;
}

struct filter *filter_parse(const char *text, struct buf *error)
{
	struct filter *filter = allocate(sizeof(*filter));
	struct parser parser = { .filter = filter, .text = text, .at = text, .error = error };

	advance(&parser);
	if (!parser.length)
		return filter;
	filter->root = parse_either(&parser);
	if (filter->root && *parser.at == ')')
		filter->root = fail(&parser, "this ')' closes nothing");
	else if (filter->root && parser.length)
		filter->root = fail(&parser, "expected 'and' or 'or'");
	if (filter->root)
		return filter;
	free(filter);
	return NULL;
}

void filter_free(struct filter *filter)
{
	free(filter);
}
