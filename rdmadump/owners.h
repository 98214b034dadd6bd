/* SPDX-License-Identifier: MIT */
/* Which of this host's processes sent a packet, and which receives it. */
#pragma once

#include <sys/types.h>

#include "flows/flows.h"
#include "text/buf.h"

/* A process if `pid` is not 0, else a kernel module if `name` is not empty, else unknown. */
struct owner {
	pid_t pid;
	char name[28];
};

struct ownership {
	struct owner sender;
	struct owner receiver;
	uint16_t source_port; /* rdma_cm's; 0 if the connection is not known to have any */
	uint16_t destination_port;
	char serves[64]; /* the NVMe controller or the NFS mount, or empty */
};

/* No event announces a QP, so the kernel's lists are read again when an unknown one turns up. */
enum owners_effort {
	OWNERS_ONCE,
	OWNERS_IF_CHEAP, /* spending at most a tenth of the time on it */
	OWNERS_AT_ANY_COST,
};

struct owners;

/* NULL if the kernel has no RDMA support. */
struct owners *owners_new(enum owners_effort effort);
void owners_free(struct owners *owners);

/* Valid until the next call. */
const struct ownership *owners_find(struct owners *owners, const struct packet *packet,
				    const struct analysis *analysis);
/* Called often while capturing, to notice QPs that come and go between packets. */
void owners_tick(struct owners *owners);

/* The packet comment: 'from pid 12 "rping" to kernel "nvmet_rdma"'; nothing if neither is known. */
void buf_ownership(struct buf *out, const struct ownership *ownership);
bool comment_has_owners(const char *comment, size_t length);
bool comment_names_pid(const char *comment, size_t length, pid_t pid);
/* Copies what such a comment says of each end, such as 'pid 12 "rping"', if it says anything. */
void comment_copy_owners(const char *comment, size_t length, char *sender, char *receiver,
			 size_t size);
