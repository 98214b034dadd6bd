// SPDX-License-Identifier: MIT
/*
 * either := both { "or" both }
 * both   := one { "and" one }
 * one    := "not" one | "(" either ")" | [ "src" | "dst" ] WORD [ ARGUMENT ] | ARGUMENT | PCAP
 *
 * An argument alone repeats the word before it. PCAP is whatever libpcap takes, up to the next
 * "and" or "or". With one of those in a filter the two operators bind alike, as they do for pcap.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "base/memory.h"
#include "pcap_term.h"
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
	struct term last;
	bool binds_as_pcap;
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

	out->length = 0;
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

static struct node *parse_own_term(struct parser *parser)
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
	if (!term.word && isdigit((unsigned char)*parser->token) && parser->last.word &&
	    parser->last.word->argument)
		term = (struct term){ parser->last.word, parser->last.ends };
	if (!term.word)
		return fail_unknown(parser);
	if (!parse_argument(parser, &term))
		return NULL;
	parser->last = term;
	return add(parser, (struct node){ NODE_TERM, .term = term });
}

static bool is_token(const struct parser *parser, const char *word, const char *symbol)
{
	struct parser copy = *parser;

	return accept_token(&copy, word, symbol);
}

static bool at_end_of_term(const struct parser *parser)
{
	return !parser->length || is_token(parser, "and", "&&") || is_token(parser, "or", "||") ||
	       *parser->at == ')';
}

/* Returns the end of the text that it has passed over. "src or dst" is part of one term. */
static const char *skip_pcap_term(struct parser *parser)
{
	const char *end = parser->at;
	bool after_direction = false;

	for (size_t depth = 0;
	     parser->length && (depth || after_direction || !at_end_of_term(parser));
	     advance(parser)) {
		depth += (*parser->at == '(') - (depth && *parser->at == ')');
		after_direction = is_token(parser, "src", "dst");
		end = parser->at + parser->length;
	}
	return end;
}

/* libpcap would ask DNS about one of our words, or take a mistyped address for a network. */
static bool may_be_pcap(struct parser parser)
{
	if (!accept_token(&parser, "src", NULL))
		accept_token(&parser, "dst", NULL);
	if (accept_token(&parser, "host", NULL))
		return isalpha((unsigned char)*parser.token);
	return is_token(&parser, "net", NULL) || is_token(&parser, "port", NULL) ||
	       is_token(&parser, "vlan", NULL) || !accept_word(&parser);
}

/* `own` is what our grammar made of the term that began at `start`, and stays if libpcap fails. */
static struct node *parse_pcap_term(struct parser *parser, struct parser start, struct node *own)
{
	struct parser after = start;
	const char *end = skip_pcap_term(&after);
	struct buf reason = { 0 };
	struct term term = { &pcap_word };

	if (end != start.at && may_be_pcap(start))
		term.pcap = pcap_term_new(start.at, end - start.at, &reason);
	if (term.pcap) {
		*parser = after;
		parser->last = term;
		own = add(parser, (struct node){ NODE_TERM, .term = term });
		if (!own)
			pcap_term_free(term.pcap);
	} else if (!own && is_pcap_word(start.token)) {
		struct buf shown = { 0 };

		buf_escaped(&shown, buf_text(&reason), reason.length);
		start.length = end - start.at;
		fail(&start, "libpcap says: %s", buf_text(&shown));
		buf_free(&shown);
	}
	buf_free(&reason);
	return own;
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
		parser->depth--;
		return node ? add(parser, (struct node){ NODE_NOT, node }) : NULL;
	}
	if (accept_token(parser, "(", NULL)) {
		node = parse_either(parser);
		if (node && !parser->length)
			node = fail(&opening, "this '(' is never closed");
		else if (node && !accept_token(parser, ")", NULL))
			node = fail(parser, "expected 'and', 'or' or ')'");
	} else {
		node = parse_own_term(parser);
	}
	parser->depth--;
	/* Parentheses are libpcap's only in arithmetic, as in "(ip[1] & 3) = 3". */
	if (*opening.at == '(' && !strchr(opening.at, '['))
		return node;
	return node && at_end_of_term(parser) ? node : parse_pcap_term(parser, opening, node);
}

static struct node *join(struct parser *parser, enum node_kind kind, const struct node *left,
			 const struct node *right)
{
	return right ? add(parser, (struct node){ kind, left, right }) : NULL;
}

static struct node *parse_both(struct parser *parser)
{
	struct node *node = parse_one(parser);

	while (node && !parser->binds_as_pcap && accept_token(parser, "and", "&&"))
		node = join(parser, NODE_AND, node, parse_one(parser));
	return node;
}

static struct node *parse_either(struct parser *parser)
{
	struct node *node = parse_both(parser);

	while (node) {
		if (accept_token(parser, "or", "||"))
			node = join(parser, NODE_OR, node, parse_both(parser));
		else if (accept_token(parser, "and", "&&"))
			node = join(parser, NODE_AND, node, parse_one(parser));
		else
			break;
	}
	return node;
}

static struct filter *parse(const char *text, bool binds_as_pcap, struct buf *error)
{
	struct filter *filter = allocate(sizeof(*filter));
	struct parser parser = { filter, text, text, .binds_as_pcap = binds_as_pcap,
				 .error = error };

	advance(&parser);
	if (!parser.length)
		return filter;
	filter->root = parse_either(&parser);
	if (filter->root && *parser.at == ')')
		filter->root = fail(&parser, "this ')' closes nothing");
	else if (filter->root && parser.length)
		filter->root = fail(&parser, "expected 'and' or 'or'");
	if (filter->root)
		error->length = 0;
	return filter;
}

/* For what only libpcap can split, such as "udp port 4791 or 4792". */
static struct filter *parse_as_pcap(const char *text)
{
	struct buf unused = { 0 };
	struct pcap_term *term = pcap_term_new(text, strlen(text), &unused);
	struct filter *filter = term ? allocate(sizeof(*filter)) : NULL;

	buf_free(&unused);
	if (!filter)
		return NULL;
	filter->nodes[filter->count++] =
		(struct node){ NODE_TERM, .term = { &pcap_word, .pcap = term } };
	filter->root = filter->nodes;
	return filter;
}

struct filter *filter_parse(const char *text, struct buf *error)
{
	struct filter *filter = parse(text, false, error);
	bool has_pcap = filter_uses_word(filter, pcap_word.name);

	if (has_pcap) {
		filter_free(filter);
		filter = parse(text, true, error);
	}
	if (!error->length)
		return filter;
	filter_free(filter);
	filter = has_pcap ? parse_as_pcap(text) : NULL;
	if (filter)
		error->length = 0;
	return filter;
}

void filter_free(struct filter *filter)
{
	for (size_t i = 0; filter && i < filter->count; i++)
		pcap_term_free(filter->nodes[i].term.pcap);
	free(filter);
}
