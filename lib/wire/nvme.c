// SPDX-License-Identifier: MIT
/* NVMe over Fabrics capsules. Their numbers are little-endian. */
#include "storage.h"

#define COMMAND_SIZE 64
#define RESPONSE_SIZE 16
#define USES_SGLS 0x40
#define FUSE_BITS 0x03
#define SMALLEST_BLOCK 512
#define ALL_NAMESPACES UINT32_MAX
#define RPC_PRIVATE_DATA_MAGIC 0xf6ab0e18 /* RFC 8797 */

enum {
	IO_WRITE = 0x01,
	IO_READ = 0x02,
	IO_COMPARE = 0x05,
	IO_WRITE_ZEROES = 0x08,
	IO_DATASET_MANAGEMENT = 0x09,
	IO_VERIFY = 0x0c,
	ADMIN_ASYNC_EVENT = 0x0c,
	FABRICS_CONNECT = 0x01,

	SGL_IN_CAPSULE = 0x01,
	SGL_KEYED = 0x40,
	SGL_KEYED_INVALIDATE = 0x4f,
};

static const struct name io_commands[] = {
	{ 0x00, "Flush" },
	{ 0x01, "Write" },
	{ 0x02, "Read" },
	{ 0x04, "Write Uncorrectable" },
	{ 0x05, "Compare" },
	{ 0x08, "Write Zeroes" },
	{ 0x09, "Dataset Management" },
	{ 0x0c, "Verify" },
	{ 0x0d, "Reservation Register" },
	{ 0x0e, "Reservation Report" },
	{ 0x11, "Reservation Acquire" },
	{ 0x15, "Reservation Release" },
	{ 0x19, "Copy" },
	{ 0x79, "Zone Management Send" },
	{ 0x7a, "Zone Management Receive" },
	{ 0x7d, "Zone Append" },
	{ 0 },
};

static const struct name admin_commands[] = {
	{ 0x02, "Get Log Page" },
	{ 0x06, "Identify" },
	{ 0x08, "Abort" },
	{ 0x09, "Set Features" },
	{ 0x0a, "Get Features" },
	{ 0x0c, "Async Event Request" },
	{ 0x0d, "Namespace Management" },
	{ 0x10, "Firmware Commit" },
	{ 0x11, "Firmware Download" },
	{ 0x14, "Device Self-test" },
	{ 0x15, "Namespace Attachment" },
	{ 0x18, "Keep Alive" },
	{ 0x80, "Format NVM" },
	{ 0x81, "Security Send" },
	{ 0x82, "Security Receive" },
	{ 0x84, "Sanitize" },
	{ 0 },
};

static const struct name fabrics_commands[] = {
	{ 0x00, "Property Set" },
	{ 0x01, "Connect" },
	{ 0x04, "Property Get" },
	{ 0x05, "Authentication Send" },
	{ 0x06, "Authentication Receive" },
	{ 0x08, "Disconnect" },
	{ 0 },
};

/* The status code type, above the status code. */
static const struct name statuses[] = {
	{ 0x000, "success" },
	{ 0x001, "invalid opcode" },
	{ 0x002, "invalid field" },
	{ 0x003, "command ID conflict" },
	{ 0x004, "data transfer error" },
	{ 0x006, "internal error" },
	{ 0x007, "abort requested" },
	{ 0x008, "queue deleted" },
	{ 0x00b, "invalid namespace or format" },
	{ 0x00c, "command sequence error" },
	{ 0x00f, "invalid SGL length" },
	{ 0x011, "invalid SGL type" },
	{ 0x016, "invalid SGL offset" },
	{ 0x020, "namespace is write protected" },
	{ 0x021, "command interrupted" },
	{ 0x080, "LBA out of range" },
	{ 0x081, "capacity exceeded" },
	{ 0x082, "namespace not ready" },
	{ 0x083, "reservation conflict" },
	{ 0x280, "write fault" },
	{ 0x281, "unrecovered read error" },
	{ 0x285, "compare failure" },
	{ 0x286, "access denied" },
	{ 0x300, "internal path error" },
	{ 0x301, "path lost" },
	{ 0x302, "path inaccessible" },
	{ 0x303, "path in transition" },
	{ 0 },
};

/* The two command sets share opcodes. Without the queue's number, the operands tell them apart. */
static bool looks_like_io(const struct nvme *nvme)
{
	uint32_t block = nvme->data_length / nvme->blocks;

	if (!nvme->namespace || !name_of(io_commands, nvme->opcode))
		return false;
	if (!name_of(admin_commands, nvme->opcode))
		return true;
	if (nvme->namespace == ALL_NAMESPACES)
		return false;
	/* Get Log Page has the number of its words, less one, where a read has its LBA. */
	if (nvme->opcode == IO_READ)
		return block >= SMALLEST_BLOCK &&
		       (nvme->blocks > 1 ||
			(nvme->lba >> 16 & 0xffff) + 1 != nvme->data_length / 4);
	return nvme->opcode != IO_DATASET_MANAGEMENT || nvme->data_length;
}

static void name_command(struct storage_message *message, uint32_t queue)
{
	struct nvme *nvme = &message->nvme;

	if (nvme->opcode == NVME_FABRICS) {
		message->operation =
			name_of(fabrics_commands, nvme->fabrics_type) ?: "Fabrics command";
		if (nvme->fabrics_type == FABRICS_CONNECT)
			nvme->queue = nvme->lba >> 16 & 0xffff;
		nvme->namespace = 0;
	} else if (queue == QUEUE_UNKNOWN ? looks_like_io(nvme) : queue != 0) {
		message->operation = name_of(io_commands, nvme->opcode) ?: "I/O command";
		nvme->has_blocks = nvme->opcode == IO_READ || nvme->opcode == IO_WRITE ||
				   nvme->opcode == IO_COMPARE || nvme->opcode == IO_WRITE_ZEROES ||
				   nvme->opcode == IO_VERIFY;
	} else {
		message->operation = name_of(admin_commands, nvme->opcode) ?: "Admin command";
		message->may_stay_unanswered = nvme->opcode == ADMIN_ASYNC_EVENT;
	}
}

/* Returns the descriptor's type. */
static uint8_t parse_sgl(struct cursor *in, struct nvme *nvme)
{
	nvme->address = cursor_le(in, 8);

	uint64_t rest = cursor_le(in, 7);
	uint8_t type = cursor_u8(in);

	nvme->has_key = type == SGL_KEYED || type == SGL_KEYED_INVALIDATE;
	nvme->data_length = rest & (nvme->has_key ? 0xffffff : UINT32_MAX);
	nvme->key = nvme->has_key ? rest >> 24 : 0;
	return type;
}

bool parse_nvme_command(struct storage_message *message, struct cursor in, bool is_known,
			uint32_t queue)
{
	size_t length = in.length;

	/* Most sends are of other protocols, and are turned away at once. */
	if (length < COMMAND_SIZE || in.captured < 2 ||
	    (!is_known && (in.at[1] & ~FUSE_BITS) != USES_SGLS))
		return false;

	struct nvme nvme = { .opcode = cursor_u8(&in), .queue = QUEUE_UNKNOWN };

	cursor_u8(&in);

	uint16_t id = cursor_le(&in, 2);

	nvme.namespace = cursor_le(&in, 4);
	nvme.fabrics_type = nvme.namespace;

	uint64_t reserved = cursor_le(&in, 8);
	uint64_t metadata = cursor_le(&in, 8);
	uint8_t sgl = parse_sgl(&in, &nvme);
	bool fits = nvme.has_key ? length == COMMAND_SIZE : sgl == SGL_IN_CAPSULE && !nvme.address;

	nvme.lba = cursor_le(&in, 8);
	nvme.blocks = cursor_le(&in, 2) + 1;
	if (in.failed || (!is_known && (reserved || metadata || !fits)))
		return false;
	*message = (struct storage_message){ APPLICATION_NVME, .id = id, .nvme = nvme };
	name_command(message, queue);
	return true;
}

bool parse_nvme_response(struct storage_message *message, struct cursor in)
{
	if (in.length != RESPONSE_SIZE)
		return false;
	*message =
		(struct storage_message){ APPLICATION_NVME, .is_reply = true, .has_status = true };
	message->nvme.result = cursor_le(&in, 8);
	message->nvme.queue_head = cursor_le(&in, 2);
	message->nvme.queue = cursor_le(&in, 2);
	message->id = cursor_le(&in, 2);
	message->status = cursor_le(&in, 2) >> 1 & 0x7ff;
	message->status_name = name_of(statuses, message->status);
	return !in.failed;
}

enum application parse_storage_request(struct cursor private_data, uint16_t port, uint32_t *queue)
{
	struct cursor in = private_data;

	if (cursor_be32(&private_data) == RPC_PRIVATE_DATA_MAGIC || port == NFS_RDMA_PORT)
		return APPLICATION_RPC;

	uint16_t format = cursor_le(&in, 2);
	uint16_t number = cursor_le(&in, 2);
	uint16_t receive_size = cursor_le(&in, 2);
	uint16_t send_size = cursor_le(&in, 2);

	/* This is too little to know NVMe by on another port, but holds if a command follows. */
	if (!in.failed && !format && send_size && receive_size >= send_size)
		*queue = number;
	return port == NVME_PORT && *queue != QUEUE_UNKNOWN ? APPLICATION_NVME :
							      APPLICATION_UNKNOWN;
}
