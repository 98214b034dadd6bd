/* SPDX-License-Identifier: MIT */
/* The firmware commands that do what a verb does, decoded into that verb's record. */
#pragma once

#include "../../call.h"
#include "mlx5.h"

/* A command or its answer. Fields are big-endian, and are named by their offset in bits. */
struct mailbox {
	const uint8_t *bytes;
	size_t size;
};

/* A field that lies past the end reads as 0. */
static inline uint64_t mailbox_get(struct mailbox box, unsigned int offset, unsigned int bits)
{
	uint64_t value = 0;

	if (!box.bytes || box.size < (offset + bits + 7) / 8)
		return 0;
	for (unsigned int byte = offset / 8; byte < (offset + bits + 7) / 8; byte++)
		value = value << 8 | box.bytes[byte];
	return value >> (-(offset + bits) % 8) & UINT64_MAX >> (64 - bits);
}

static inline uint16_t command_opcode(struct mailbox command)
{
	return mailbox_get(command, 0, 16);
}

/* What object->patched is for a umem: memory that is pinned for rings and keys. */
struct umem {
	uint64_t addr;
	uint64_t size;
	bool is_dmabuf;
};

/* A create command on its way through the hook. */
struct creation {
	struct call call;
	struct mailbox in;
	struct queue_shape shape;
	struct direct_setup direct;
};

struct create_command {
	uint16_t opcode;
	uint16_t least_size;
	enum kind kind;
	struct call call; /* as TRACE() would declare it, without its record */
	enum event_id event;
	/* Fills in the record's arguments, the shape and the rings. */
	void (*describe)(struct creation *creation);
	/* Fills in its results, once shape.number is the firmware's number for the new object. */
	void (*created)(struct creation *creation, void *handle);
};

/* NULL for a command that is not decoded. */
const struct create_command *find_create_command(struct mailbox in);

/* Publishes the attributes of a DC target, which CREATE_DCT has put in RTR at once. */
void publish_dct_state(const struct creation *creation);

bool is_qp_transition(struct mailbox in);

/* Fills in the mask and attributes of a command that is_qp_transition() has accepted. */
void describe_transition(ibv_modify_qp_event *event, const struct object *qp, struct mailbox in);
