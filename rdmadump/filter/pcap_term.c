// SPDX-License-Identifier: MIT
#include "pcap_term.h"

#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/memory.h"
#include "capfile/interface.h"

struct program {
	uint32_t link_type;
	bool is_valid; /* a term about Ethernet is true of no other link's frames */
	struct bpf_program code;
};

struct pcap_term {
	char *text;
	struct program *programs;
	size_t count;
};

/* Compiles the term when a link type first turns up. `error` may be NULL. */
static const struct program *program_for(struct pcap_term *term, uint32_t link_type,
					 struct buf *error)
{
	for (size_t i = 0; i < term->count; i++) {
		if (term->programs[i].link_type == link_type)
			return &term->programs[i];
	}

	struct program *program = APPEND(term->programs, term->count);
	pcap_t *pcap =
		pcap_open_dead(link_type == LINK_RAW ? DLT_RAW : (int)link_type, CAPFILE_MAX_FRAME);

	program->link_type = link_type;
	if (!pcap)
		return program;
	program->is_valid =
		!pcap_compile(pcap, &program->code, term->text, 1, PCAP_NETMASK_UNKNOWN);
	if (!program->is_valid && error)
		buf_str(error, pcap_geterr(pcap));
	pcap_close(pcap);
	return program;
}

static bool accepts(struct pcap_term *term, const struct frame *frame, uint32_t link_type,
		    size_t start)
{
	const struct program *program = program_for(term, link_type, NULL);
	struct pcap_pkthdr header = { .caplen = frame->captured - start,
				      .len = frame->length - start };

	return program->is_valid &&
	       pcap_offline_filter(&program->code, &header, frame->data + start);
}

/*
 * libpcap looks through no VLAN tag or tunnel by itself, so the innermost IP packet is tried too.
 */
static bool test_pcap(const struct term *term, struct subject subject)
{
	const struct packet *packet = subject.packet;
	const struct frame *frame = packet->frame;
	bool is_wrapped =
		packet->tunnel || packet->ethernet.vlan_count || frame->link_type == LINK_ERF;

	return accepts(term->pcap, frame, frame->link_type, 0) ||
	       (is_wrapped && (packet->headers & HEADER_IP) &&
		accepts(term->pcap, frame, LINK_RAW, packet->network.start - frame->data));
}

const struct word pcap_word = { "pcap", test_pcap };

struct pcap_term *pcap_term_new(const char *text, size_t length, struct buf *error)
{
	struct pcap_term *term = allocate(sizeof(*term));

	term->text = duplicate_text(text, length);
	error->length = 0;
	if (program_for(term, LINK_ETHERNET, error)->is_valid)
		return term;
	pcap_term_free(term);
	return NULL;
}

void pcap_term_free(struct pcap_term *term)
{
	if (!term)
		return;
	for (size_t i = 0; i < term->count; i++) {
		if (term->programs[i].is_valid)
			pcap_freecode(&term->programs[i].code);
	}
	free(term->programs);
	free(term->text);
	free(term);
}

bool is_pcap_word(const char *word)
{
	static const char *const words[] = { "udp", "tcp",   "ip",	  "ip6",  "ether",  "link",
					     "len", "proto", "portrange", "less", "greater" };
	size_t length = strcspn(word, "[<>=");

	for (size_t i = 0; i < COUNT(words); i++) {
		if (strlen(words[i]) == length && !memcmp(words[i], word, length))
			return true;
	}
	return false;
}
