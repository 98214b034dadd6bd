/* SPDX-License-Identifier: MIT */
/*
 * Lays out pcapng or pcap in a buffer, which the caller flushes to wherever it likes. Times are in
 * nanoseconds, and bare InfiniBand (link type 247), which Wireshark cannot read, becomes ERF.
 */
#pragma once

#include <stdbool.h>

#include "reader.h"
#include "text/buf.h"

enum capfile_format {
	CAPFILE_PCAPNG,
	CAPFILE_PCAP,
};

struct capfile_writer {
	struct buf out;
	enum capfile_format format;
	uint32_t declared;
	uint32_t link_type; /* of a pcap file */
	/*
	 * By the caller's number for an interface: one more than the file's, or 0 if it has none.
	 */
	uint16_t ids[CAPFILE_MAX_INTERFACES];
};

/* Pcap for a name that ends in .pcap, .cap or .dmp. */
enum capfile_format capfile_format_of(const char *path);

/*
 * Begins a file, or another one. `writer` starts as all zeroes; buf_free() its buffer at the end.
 */
void capfile_begin(struct capfile_writer *writer, enum capfile_format format,
		   const char *application);

/*
 * Describes the interface that frames know by `index`, unless that has been done in this file.
 * False if the file is pcap and already has another link type.
 */
bool capfile_declare(struct capfile_writer *writer, uint32_t index,
		     const struct capfile_interface *interface);

/* The interface must have been declared. Pcap has no place for comments or statistics. */
void capfile_write(struct capfile_writer *writer, const struct frame *frame);
void capfile_write_statistics(struct capfile_writer *writer, uint32_t index, uint64_t time,
			      struct capfile_statistics statistics);
