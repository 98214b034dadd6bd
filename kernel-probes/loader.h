/* SPDX-License-Identifier: MIT */
/*
 * Loads one eBPF object and attaches what this kernel allows of it. Only descriptors keep the
 * programs attached, so nothing outlives the process, however it ends.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "text/buf.h"

enum probe_image {
	IMAGE_TRACE,
	IMAGE_LOOPBACK,
	IMAGE_MAD,
	IMAGE_BYTES,
	IMAGE_SOCKETS,
};

#define FEATURE_MAX_HOOKS 8

struct hook {
	char program[24];   /* empty after the last */
	const char *target; /* a function, or a tracepoint if the program is one's */
};

/* Hooks that are of use only together. They are attached in order, and detached in reverse. */
struct feature {
	const char *what; /* a plural, to go before "are not shown" */
	const char *module;
	struct hook hooks[FEATURE_MAX_HOOKS];
	bool is_essential;   /* without it the whole plan fails */
	bool is_fallback;    /* wanted only if the last feature that is not one is missing */
	bool is_exact;	     /* a record is lost whenever one of its programs is skipped */
	bool is_unimportant; /* nothing is said if it is missing */
};

struct probe_plan {
	enum probe_image image;
	const struct feature *features;
	size_t feature_count;
	const void *settings; /* the object's section .rodata.settings, or NULL */
	size_t settings_size;
	size_t ring_size; /* rounded up to a power of two; 0 if nothing is read */
};

/* False without the meson feature ebpf. */
extern const bool probes_are_built;

struct probes;

/*
 * Adds to `messages` a line for each feature that is missing, or for the failure, after which it
 * returns NULL. Each names the cause and the remedy. Nothing runs before probes_attach().
 */
struct probes *probes_load(const struct probe_plan *plan, struct buf *messages);
bool probes_attach(struct probes *probes, struct buf *messages);
/* Does both. */
struct probes *probes_start(const struct probe_plan *plan, struct buf *messages);
/* What is in the ring can still be read. */
void probes_detach(struct probes *probes);
void probes_close(struct probes *probes);

/* Takes one record, and returns whether it wants another. */
typedef bool probe_reader(void *context, const void *record, size_t size);

/* Returns how many records it handed over, without waiting. */
size_t probes_read(struct probes *probes, probe_reader *reader, void *context);
/* Readable when the programs ask for attention, which is not at every record. */
int probes_fd(const struct probes *probes);

/* Records for which there was no room. */
uint64_t probes_lost(const struct probes *probes);
/* How often the kernel skipped an exact feature's program, as it was running on that CPU. */
uint64_t probes_skipped(const struct probes *probes);

bool probes_map_set(struct probes *probes, const char *map, const void *key, const void *value);
bool probes_map_get(const struct probes *probes, const char *map, const void *key, void *value);
void probes_map_delete(struct probes *probes, const char *map, const void *key);
/* The key after `key`, or the first if that is NULL. */
bool probes_map_next(const struct probes *probes, const char *map, const void *key, void *next);
