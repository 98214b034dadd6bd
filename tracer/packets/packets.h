/* SPDX-License-Identifier: MIT */
/* Captures beside a trace: their packets are tied to the work requests that made them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What `record --wire` names its capture, in the directory of its trace. */
#define WIRE_FILE "wire.pcapng"

struct captures {
	struct capture **items;
	size_t count;
};

bool capture_has_magic(const uint8_t start[4]);
/* Reads a file. Returns false, having said why, if it cannot be used. */
bool captures_add(struct captures *captures, const char *path);
void captures_free(struct captures *captures);

struct page;

/* Tells what became of slow and failed requests, and carries out -w when it is closed. */
struct output *wire_output(struct page *page, struct captures *captures);
