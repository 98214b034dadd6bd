/* SPDX-License-Identifier: MIT */
/* Who sent how much to whom, over each connection and between each pair of processes. */
#pragma once

#include "base/histogram.h"
#include "output.h"

/* A process, or an address at which no traced process was found. It outlives the model's. */
struct endpoint {
	const char *host; /* NULL for an address */
	uint32_t pid;
	int64_t rank;
	char *name; /* "rank 3 on lab2", "pid 812 (client)" or "192.0.2.9 (not traced)" */
	size_t order;
};

struct flow {
	struct endpoint *from;
	struct endpoint *to;
	struct flow *pair; /* the sum that a connection counts towards; NULL for a sum */
	char *qp_name;
	char *device;
	uint32_t qp_num;

	uint64_t requests; /* without those that failed */
	uint64_t bytes;	   /* sent or written */
	uint64_t read_bytes;
	uint64_t errors;
	struct histogram latency;
	bool direct; /* some of those times are between two readings of a ring */
};

/* All zeroes is empty. */
struct traffic {
	struct endpoint **endpoints;
	size_t endpoint_count;
	struct flow **pairs;
	size_t pair_count;
	struct flow **connections;
	size_t connection_count;
	bool incomplete; /* requests were lost, or could not be seen */

	struct map by_process;
	struct map by_address;
	struct map by_socket; /* rdma_cm's local and remote address, for iWARP */
	struct map pair_index;
	struct map connection_index;
};

void traffic_step(struct traffic *traffic, const struct step *step);
void traffic_free(struct traffic *traffic);

/* traffic_tables.c. These sort the lists. */
void print_pairs(struct page *page, struct traffic *traffic, size_t most);
void print_slowest(struct page *page, struct traffic *traffic);
void write_traffic(struct page *page, struct traffic *traffic, uint64_t now);
