/* SPDX-License-Identifier: MIT */
/* What each model of an adapter provides to the common code, as a driver does to Linux's uverbs. */
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include "fabric.h"

/* One of the classic commands. Each buffer is zero beyond what the program passed. */
struct command {
	struct object *context;
	int fd;
	bool is_extended;
	const void *in;
	void *out;
	const void *driver_in;
	void *driver_out;
};

/* One of the newer commands, whose arguments are a list of attributes. */
struct method {
	struct object *context;
	int fd;
	struct ib_uverbs_ioctl_hdr *header;
};

/* Functions return 0 or an errno. The common code has checked handles, and destroys on failure. */
struct driver {
	const char *name;
	struct ib_uverbs_query_device_resp limits;
	uint32_t access_flags; /* those that an MR may have */
	bool caches_keys;

	void (*open)(struct command *command);
	void (*query_device)(struct command *command);
	void (*query_port)(struct ib_uverbs_query_port_resp *port);
	void (*alloc_pd)(struct command *command, struct object *pd);
	int (*create_ah)(struct command *command, struct object *ah);
	int (*create_cq)(struct command *command, struct object *cq);
	int (*create_srq)(struct command *command, struct object *srq); /* optional */
	int (*create_qp)(struct command *command, struct object *qp, uint8_t qp_type);
	/* Called with a legal transition, before the attributes are stored. */
	int (*modify_qp)(struct command *command, struct object *qp);
	void (*destroy)(struct object *object); /* optional */
	int (*method)(struct method *method);	/* optional */

	/* Called without the fabric's lock, for this process's QPs and CQs. */
	bool (*has_work)(const struct object *queue);
	/* Returns false if the work has to wait. */
	bool (*work)(struct object *queue);
};

extern const struct driver driver;

/* Each object has a range of this size in the file behind the device's descriptors. */
#define OBJECT_RANGE (1ULL << 25)

/* Zeroes an object's range, and returns its offset for mmap(). */
uint64_t object_range_clear(int fd, const struct object *object);

/* These are implemented in commands.c and methods.c. */
int command_execute(uint32_t code, struct command *command);
int method_execute(struct method *method);

#define METHOD_ID(object, method) ((uint32_t)(object) << 16 | (method))

/* An attribute that is absent reads as 0, and writing it does nothing. */
uint64_t attribute_value(const struct method *method, uint16_t id);
void attribute_set_handle(struct method *method, uint16_t id, uint64_t handle);
/* Fills `data` with an input and then zeros, and returns the input's length. */
size_t attribute_read(const struct method *method, uint16_t id, void *data, size_t size);
/* Fills an output with `data` and then zeros, and returns the output's length. */
size_t attribute_write(struct method *method, uint16_t id, const void *data, size_t size);
size_t attribute_length(const struct method *method, uint16_t id);

/* Returns EFAULT unless the kernel could pin the range. */
int pages_check(uint64_t address, uint64_t length, bool is_writable);
/* Returns a key with a number and a value, or NULL. `cache` is as in struct key. */
struct object *key_create(struct object *pd, uint8_t cache);
/* Changes a QP's state, with what follows from that for its rings and events. */
void qp_enter(struct object *qp, enum ibv_qp_state state);
