/* SPDX-License-Identifier: MIT */
/* A diagnosis, as ibvtrace and rdmadoctor report it. Its texts are safe for a terminal. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "catalogue.h"
#include "text/buf.h"

#define JSON_SCHEMA 1
#define DEVICE_NAME_SIZE 64

struct call_site {
	char *function; /* each of these may be NULL */
	char *file;
	int line;
	char *module;
	uint64_t offset; /* within the module, or the address if there is none */

	/* If its stack is known: the frames around it, outward and up to the program's own code. */
	const struct call_site **callers;
	size_t caller_count;
	const struct call_site
		*own; /* the first of those in the program, if this is in a library */
};

/* "send_block (client.c:340)", "send_block (client+0x1a2b)" or "client+0x1a2b"; then `own`. */
void buf_call_site(struct buf *out, const struct call_site *site);

struct detail {
	const char *label;
	char *text;
};

/* A process that a finding about a job blames. */
struct culprit {
	const char *host; /* NULL, with a pid of 0, for a rank that left no trace */
	uint32_t pid;
	int64_t rank; /* -1 if it has none */
};

struct finding {
	enum rule rule;
	enum severity severity;
	uint64_t time; /* since the epoch */
	const char *host;
	uint32_t pid; /* 0 if it is about no process */
	uint32_t tid;
	char *message;
	char *where; /* the process, QP, request and call site; may be NULL */
	struct detail *details;
	size_t detail_count;
	char *fix;
	struct culprit *culprits;
	size_t culprit_count;

	const struct call_site *site; /* may be NULL */
	bool has_qp;
	char device[DEVICE_NAME_SIZE + 1];
	uint32_t qp_num;
	bool has_request;
	bool is_direct; /* the request was read from a ring, and `wr_id` is the index of its WQE */
	uint64_t wr_id;
	uint64_t count;		  /* how often it has happened at this call site */
	uint64_t flushed;	  /* later requests that failed with it */
	uint64_t other_processes; /* that have a note like it, which text has left out */

	bool is_probe; /* a note about a failed call that the process got by without */
	/* The process whose end led to this, whichever of the two was seen first; pid 0 if none. */
	const char *cause_host;
	uint32_t cause_pid;
};

/* A finding with its rule's severity, summary and fix. */
struct finding finding_of_rule(enum rule rule, uint64_t time, const char *host, uint32_t pid);
/* Frees the texts. */
void finding_clear(struct finding *finding);

/* Replaces the message, the place or the fix. The arguments may refer to the old text. */
void finding_set(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void finding_vset(char **text, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
/* Adds a detail, and returns its text for finding_set(). The label must outlive the finding. */
char **finding_add_detail(struct finding *finding, const char *label);

/* As a compiler would print it. */
void finding_print(struct buf *out, bool colour, const struct finding *finding);
/* The counts of a finding that has been printed have grown. */
void finding_print_repeats(struct buf *out, const struct finding *finding);

/* Opens a line of JSON with the keys that all lines have. Ids of 0 are written as null. */
void json_line_start(struct buf *out, const char *event, uint64_t time, const char *host,
		     uint32_t pid, uint32_t tid);
void json_line_end(struct buf *out);
void json_header_line(struct buf *out, uint64_t time, const char *host, uint32_t pid);
/* Writes nothing if `site` is NULL. */
void json_site(struct buf *out, const char *key, const struct call_site *site);
void json_culprit(struct buf *out, const char *key, const struct culprit *culprit);
/* These two write the keys that follow json_line_start(). */
void finding_json(struct buf *out, const struct finding *finding);
void finding_json_repeats(struct buf *out, const struct finding *finding);
