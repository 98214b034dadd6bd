/* SPDX-License-Identifier: MIT */
/* A live source of frames. Several may run at once, each with a link type of its own. */
#pragma once

#include <net/ethernet.h>
#include <stdbool.h>

#include "capfile/interface.h"
#include "options.h"

struct source;

/* The source fills in a frame's time, data, lengths and direction. */
typedef void frame_handler(void *context, struct frame *frame);

struct source_ops {
	/*
	 * Hands over a batch of frames without waiting, and returns how many. After 0, `fd` becomes
	 * readable when there are more. After a failure, it has said why and returns -1.
	 */
	int (*read)(struct source *source, frame_handler *handler, void *context);
	/* Takes no more from the wire. What it has taken can still be read. */
	void (*stop)(struct source *source);
	/* After a stop and an empty read: whether frames that it took may be yet to surface. */
	bool (*expects_frames)(struct source *source);
	struct capfile_statistics (*statistics)(struct source *source);
	/* Tells the user what was lost. */
	void (*report)(struct source *source);
	void (*close)(struct source *source);
};

/* The first member of each kind of source. */
struct source {
	const struct source_ops *ops;
	struct capfile_interface interface;
	int fd;
	bool failed;
	bool has_mac;
	struct ether_addr mac; /* of its netdev */
};

enum traffic {
	TRAFFIC_ROCE = 1 << 0,
	TRAFFIC_IWARP = 1 << 1,
	TRAFFIC_ANY = TRAFFIC_ROCE | TRAFFIC_IWARP,
};

/*
 * Each returns NULL, with the reason in `error`, if it cannot. `name` is what the user called it.
 */
struct source *netdev_open(const char *name, const char *netdev, enum traffic traffic,
			   const struct options *options, struct buf *error);
struct source *sniffer_open(const char *name, const char *device, uint32_t port,
			    const struct options *options, struct buf *error);
/* What `netdev`, the source on a Soft-RoCE device's netdev, cannot see. `device` is an index. */
struct source *loopback_open(const struct source *netdev, uint32_t device,
			     const struct options *options, struct buf *error);
/* `device` may be PROBE_ANY_DEVICE. */
struct source *mad_open(const char *name, uint32_t device, const struct options *options,
			struct buf *error);
