/* SPDX-License-Identifier: MIT */
/*
 * The packets of the files that LTTng writes. A full disk or a killed daemon leaves one cut short.
 * libbabeltrace2 then refuses the whole file, or if it is the metadata, reads it for ever.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* How much of a trace's file of `size` bytes is whole packets; of metadata, whole declarations. */
off_t whole_packets(const char *name, int fd, off_t size);

/* Whether an index lists just the packets of its stream. The library aborts on some that do not. */
bool index_matches(int index, int stream, off_t size);
