// SPDX-License-Identifier: MIT
/*
 * Plays a hostile peer to a real librdmamsg connection, between calls by its program. The link is a
 * stand-in that touches all memory left open to it, so ASan sees any that is open for too long.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "conn/conn.h"
#include "link/slots.h"

#define MAX_MESSAGE (3 * MAX_PIECE)
#define REGION_SIZE 4096
#define MAX_PINS 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint64_t interesting[] = { 0,
					1,
					100,
					REGION_SIZE,
					REGION_SIZE + 1,
					MAX_PAYLOAD,
					MAX_PAYLOAD + 1,
					MAX_PIECE,
					MAX_PIECE + 1,
					MAX_MESSAGE,
					MAX_MESSAGE + 1,
					UINT64_MAX };

static uint8_t filler[MAX_MESSAGE + 1];

static struct world {
	const uint8_t *script;
	size_t left;
	struct slots slots;
	struct iovec pins[MAX_PINS];
	struct transfer *transfers[MAX_TRANSFERS];
	unsigned int transfer_count;
	bool is_congested;
	bool refuses_pins;
} world;

static uint8_t next_byte(void)
{
	if (!world.left)
		return 0;
	world.left--;
	return *world.script++;
}

static uint64_t next_number(void)
{
	return interesting[next_byte() % (sizeof(interesting) / sizeof(interesting[0]))];
}

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void touch(const void *memory, size_t size)
{
	const volatile char *bytes = memory;

	if (size)
		(void)(bytes[0] + bytes[size - 1]);
}

static int deliver_frame(struct link *link, const struct frame *frame)
{
	uint8_t header[MAX_HEADER];
	int err = link->deliver(link->owner, header, frame_encode(frame, header));

	return err ? err : link->deliver(link->owner, filler, frame->payload_size);
}

static int deliver_plausible_frame(struct link *link)
{
	struct frame frame = { .type = next_byte() % FRAME_TYPES };

	frame.value = next_number();
	frame.address = next_number();
	frame.key = next_byte();
	frame.payload_size = next_number() % MAX_PIECE;
	return deliver_frame(link, &frame);
}

static int deliver_raw_bytes(struct link *link)
{
	uint8_t tag = next_byte();
	size_t wanted = next_byte();
	size_t count = MIN(wanted, world.left);
	int lead_count =
		slots_receive(&world.slots, tag, count > LEAD_BYTES ? count - LEAD_BYTES : 0);

	require(world.slots.spent <= SLOTS && world.slots.owed <= SLOTS);
	if (lead_count < 0)
		return lead_count;
	if (slots_must_send_empty(&world.slots))
		slots_send(&world.slots, 0);
	world.script += count;
	world.left -= count;
	return link->deliver(link->owner, world.script - count, count);
}

static int fake_poll(struct link *link)
{
	int err = 0;

	for (int i = 0; i < MAX_PINS; i++)
		touch(world.pins[i].iov_base, world.pins[i].iov_len);
	if (!world.left)
		return link_fail_reset();

	switch (next_byte() % 6) {
	case 0:
		err = deliver_raw_bytes(link);
		break;
	case 1:
		err = deliver_plausible_frame(link);
		break;
	case 2:
		while (world.transfer_count)
			world.transfers[--world.transfer_count]->is_done = true;
		break;
	case 3:
		world.is_congested = !world.is_congested;
		break;
	case 4:
		world.refuses_pins = !world.refuses_pins;
		break;
	default:
		return 0;
	}
	return err ? err : 1;
}

static ssize_t fake_send(struct link *link, const struct iovec *parts, int count)
{
	ssize_t total = 0;

	for (int i = 0; i < count; i++) {
		touch(parts[i].iov_base, parts[i].iov_len);
		total += (ssize_t)parts[i].iov_len;
	}
	return world.is_congested ? 0 : total;
}

static int fake_pin(struct link *link, struct pin *pin, void *memory, size_t size, int access)
{
	uint32_t index = 0;

	if (world.refuses_pins)
		return -ENOMEM;
	while (world.pins[index].iov_base)
		require(++index < MAX_PINS);
	world.pins[index] = (struct iovec){ memory, size };
	*pin = (struct pin){ &world.pins[index], index, index };
	return 0;
}

static void fake_unpin(struct pin *pin)
{
	struct iovec *pinned = pin->registration;

	for (unsigned int i = 0; i < world.transfer_count; i++)
		require(world.transfers[i]->pin.registration != pinned);
	require(pinned->iov_base);
	*pinned = (struct iovec){};
}

static int fake_transfer(struct link *link, struct transfer *transfer)
{
	const struct iovec *pinned = transfer->pin.registration;
	size_t offset = transfer->local - (char *)pinned->iov_base;

	require(transfer->size <= MAX_TRANSFER_SIZE && offset + transfer->size <= pinned->iov_len);
	require(world.transfer_count < MAX_TRANSFERS);
	world.transfers[world.transfer_count++] = transfer;
	return 0;
}

static void fake_stop(struct link *link)
{
	world.transfer_count = 0;
}

#define FAKE_STREAM .send = fake_send, .poll = fake_poll, .destroy = fake_stop

const struct transport tcp_transport = { RDMAMSG_TCP, "stream", FAKE_STREAM };
const struct transport rdma_transport = { RDMAMSG_RDMA,
					  "direct",
					  FAKE_STREAM,
					  .stop = fake_stop,
					  .pin = fake_pin,
					  .unpin = fake_unpin,
					  .transfer = fake_transfer };

/* No thread: every wait spins, and so ends with the script. */
int engine_add(struct task *task)
{
	return 0;
}

static bool is_removed;

bool engine_remove(struct task *task)
{
	is_removed = true;
	return true;
}

void engine_release(void)
{
}

bool engine_is_inherited(const struct task *task)
{
	return false;
}

int engine_watch(struct task *task, int fd, uint32_t events)
{
	return 0;
}

void engine_wake_at(struct task *task, uint64_t time)
{
}

/* Buffers are freed as soon as the call returns. */
static void make_call(struct rdmamsg *handle, const struct rdmamsg_key *key)
{
	static const uint64_t timeouts[] = { NEVER, 0, 1 };
	uint8_t choice = next_byte();
	uint64_t wanted = next_number();
	size_t size = MIN(wanted, sizeof(filler));
	char *buffer = malloc(size);
	struct rdmamsg_message messages[4];
	void *data = NULL;

	handle->timeout = timeouts[choice / 8 % 3];
	/* A script seldom fills the window, which is what starts a stream. */
	conn_of(handle)->streaming_until = choice & 0x80 ? NEVER : 0;
	switch (choice % 8) {
	case 0:
	case 1:
		rdmamsg_send(handle, buffer, size, choice % 8 ? RDMAMSG_MORE : 0);
		break;
	case 2:
		require(rdmamsg_recv(handle, buffer, size, 0) <= (ssize_t)size);
		break;
	case 3:
		require(rdmamsg_recv_alloc(handle, &data, 0) <= (ssize_t)MAX_MESSAGE);
		break;
	case 4:
		rdmamsg_recv_many(handle, buffer, size, messages, 4, 0);
		break;
	case 5:
		rdmamsg_read(handle, buffer, size, key, 0);
		break;
	case 6:
		rdmamsg_write(handle, buffer, size, key, 0);
		break;
	default:
		rdmamsg_shutdown(handle);
	}
	free(data);
	free(buffer);
	require(handle->inbox.cost <= WINDOW + 2 * MAX_PAYLOAD + MAX_MESSAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct settings settings = { .max_message = MAX_MESSAGE,
						  .peer_timeout = NEVER,
						  .spin = NEVER / 2 };
	static const struct frame hello = { FRAME_HELLO, PROTOCOL_MAGIC,
					    PROTOCOL_VERSION << HELLO_VERSION_SHIFT, MAX_MESSAGE };
	/* Any address, a great size, and every right. */
	static const struct rdmamsg_key key = { { [8] = 1, [23] = 0xff } };
	char *lent = calloc(1, REGION_SIZE);
	struct rdmamsg_region *region;
	struct conn *conn;

	world = (struct world){ .script = data, .left = size };

	uint8_t setup = next_byte();
	struct link link = { .transport = transports[setup & 1], .is_up = true };

	require(conn_new(&conn, &settings) == 0);
	link.owner = &conn->handle;
	conn->link = &link;
	conn_start(conn, NEVER);
	if (setup & 2)
		require(deliver_frame(&link, &hello) == 0);
	rdmamsg_register(&conn->handle, &region, lent, REGION_SIZE,
			 RDMAMSG_REMOTE_READ | RDMAMSG_REMOTE_WRITE);

	while (world.left && conn->link && next_byte())
		make_call(&conn->handle, &key);
	is_removed = false;
	rdmamsg_close(&conn->handle);
	/* The engine would finish a non-blocking close, and in the end give up. */
	if (!is_removed)
		conn->handle.task.run(&conn->handle.task);
	if (!is_removed) {
		conn->handle.orphaned_until = 1;
		conn->handle.task.run(&conn->handle.task);
	}
	require(is_removed);

	for (int i = 0; i < MAX_PINS; i++)
		require(!world.pins[i].iov_base);
	free(lent);
	return 0;
}
