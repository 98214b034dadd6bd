/* SPDX-License-Identifier: MIT */
/*
 * Reads pcap, pcapng and ERF files, plain or gzipped, front to back and in constant memory. libpcap
 * would refuse a pcapng file that mixes link types, and would not give its comments.
 */
#pragma once

#include <stdbool.h>

#include "interface.h"

#define CAPFILE_MAX_INTERFACES 4096

struct capfile_reader;

/*
 * Does not close `fd`. `before_read`, which may be NULL, is called before each read that could
 * block, and ends the file by returning false. Returns NULL if memory ran out.
 */
struct capfile_reader *capfile_open(int fd, bool (*before_read)(void *context), void *context);
void capfile_close(struct capfile_reader *reader);

/* Gives the next frame, valid until the next call. False at the end, or at a fault in the file. */
bool capfile_read(struct capfile_reader *reader, struct frame *frame);
/* Why reading ended early, or NULL if it did not. */
const char *capfile_error(const struct capfile_reader *reader);

/* Interfaces are numbered through the whole file, in the order that it describes them. */
uint32_t capfile_interface_count(const struct capfile_reader *reader);
const struct capfile_interface *capfile_interface(const struct capfile_reader *reader,
						  uint32_t index);
/* What the file has said so far. */
struct capfile_statistics capfile_statistics(const struct capfile_reader *reader, uint32_t index);

/* Whether the first four bytes of a file are those of pcap, pcapng or gzip. */
bool capfile_has_magic(const uint8_t start[4]);
