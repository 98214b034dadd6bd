/* SPDX-License-Identifier: MIT */
/* The words of the filter language, and what each one tests. */
#pragma once

#include "flows/flows.h"

enum ends {
	END_SOURCE = 1,
	END_DESTINATION = 2,
	END_EITHER = END_SOURCE | END_DESTINATION,
};

enum argument {
	ARGUMENT_NONE,
	ARGUMENT_NUMBER, /* or a range, or one of the word's names */
	ARGUMENT_OPTIONAL_NAME,
	ARGUMENT_ADDRESS,
};

enum word_flag {
	WORD_DIRECTED = 1 << 0,	   /* may follow "src" or "dst" */
	WORD_PER_SEGMENT = 1 << 1, /* may differ between the segments of one iWARP connection */
	WORD_WRAPS = 1 << 2,	   /* a range may run over the top */
};

struct term {
	const struct word *word;
	enum ends ends;
	uint64_t low;
	uint64_t high;
	bool by_name;
	struct address address;
	unsigned int prefix;	/* in bits, of the 128 */
	struct pcap_term *pcap; /* or NULL */
};

struct subject {
	const struct packet *packet;
	const struct analysis *analysis;
};

struct word {
	const char *name;
	bool (*test)(const struct term *term, struct subject subject);
	unsigned int constant; /* for a test that several words share */
	unsigned int flags;
	enum argument argument;
	uint64_t max;
	const struct name *names;
};

/* Ends with a NULL name. A name of two words has one space. */
extern const struct word filter_words[];
