/* SPDX-License-Identifier: MIT */
/* The terms of a filter that are in pcap's language, pcap-filter(7). */
#pragma once

#include "terms.h"
#include "text/buf.h"

struct pcap_term;

/* NULL if it is not valid for Ethernet. Then libpcap's reason replaces the text of `error`. */
struct pcap_term *pcap_term_new(const char *text, size_t length, struct buf *error);
void pcap_term_free(struct pcap_term *term);

/* Whether a filter that begins with this word was meant for libpcap. */
bool is_pcap_word(const char *word);

extern const struct word pcap_word;
