/* SPDX-License-Identifier: MIT */
/*
 * Finds MPA's frames in one direction of a TCP stream, however TCP cut it up: RFC 5044. Only the
 * headers of a frame are kept, so a stream needs the same few bytes whatever it carries.
 */
#pragma once

#include "packet.h"

/* The length field, an untagged DDP header, and the storage headers at the start of a send. */
#define MPA_KEPT_SIZE 384

enum mpa_phase {
	MPA_SETUP,  /* before the end of the request or reply */
	MPA_FRAMED, /* each frame follows the last */
	MPA_LOST,   /* waiting for a TCP segment that begins with a frame */
};

/* Some senders, when CRCs are off, leave the unused CRC fields out of the markers' spacing. */
enum mpa_spacing {
	MPA_SPACING_UNTESTED,
	MPA_SPACING_STANDARD,
	MPA_SPACING_WITHOUT_CRCS,
};

/* All zeroes is the start of a connection. The caller sets what the two ends agreed. */
struct mpa_stream {
	bool markers;
	bool checksummed;

	enum mpa_phase phase;
	enum mpa_spacing spacing;
	uint32_t frames;
	uint32_t position; /* since the end of setup, markers included */
	uint32_t taken;	   /* of the current frame, markers excluded */
	uint32_t kept;	   /* how much of its start was captured */
	uint32_t crc;
	bool holed; /* some of it was not captured */
	uint8_t start[MPA_KEPT_SIZE];
	uint8_t stored_crc[4];
};

/* Whether a TCP payload agrees with a request's or a reply's key, as far as either goes. */
bool mpa_begins_setup(struct cursor payload);

/*
 * Whether a TCP payload from an unknown stream is surely frames without markers: one has a right
 * CRC, or they have none and fill the payload exactly.
 */
bool mpa_recognise(struct cursor payload, bool *checksummed);

/*
 * Takes the stream's next bytes from `in`, which may include some that were not captured. Returns
 * true as soon as a frame ends, and makes `packet`, a copy of the TCP packet, into that frame.
 */
bool mpa_take(struct mpa_stream *stream, struct cursor *in, struct packet *packet);
