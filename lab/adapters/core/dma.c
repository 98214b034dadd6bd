// SPDX-License-Identifier: MIT
#include "dma.h"

#include <sys/param.h>
#include <sys/uio.h>

#define CHUNK 65536
#define MAX_INDIRECTION 4

/*
 * The model pins nothing. An adapter would go on using pages that the program has unmapped, so a
 * fault is no error: a read gives zeros, and a write is lost.
 */
static void read_process(struct process_id process, uint64_t address, void *data, size_t size)
{
	struct iovec here = { data, size };
	struct iovec there = { (void *)address, size };
	ssize_t done =
		process.engine ? process_vm_readv(process.engine, &here, 1, &there, 1, 0) : 0;

	done = MAX(done, 0);
	memset((char *)data + done, 0, size - done);
}

static void write_process(struct process_id process, uint64_t address, const void *data,
			  size_t size)
{
	struct iovec here = { (void *)data, size };
	struct iovec there = { (void *)address, size };

	if (process.engine)
		process_vm_writev(process.engine, &here, 1, &there, 1, 0);
}

void buffer_clear(struct buffer *buffer)
{
	buffer->count = 0;
	buffer->length = 0;
}

static void add_piece(struct buffer *buffer, struct process_id process, uint64_t address,
		      uint64_t length)
{
	if (length && buffer->count < MAX_PIECES) {
		buffer->pieces[buffer->count++] = (struct piece){ process, address, length };
		buffer->length += length;
	}
}

void buffer_add_local(struct buffer *buffer, const void *data, uint64_t length)
{
	add_piece(buffer, this_process, (uintptr_t)data, length);
}

void buffer_add_nothing(struct buffer *buffer, uint64_t length)
{
	add_piece(buffer, (struct process_id){ 0 }, 0, length);
}

struct object *key_find(const struct device *device, uint32_t value)
{
	struct object *found = number_find(&device->keys, value >> 8);

	return found && found->key.value == value ? found : NULL;
}

static bool key_covers(const struct key *key, uint64_t iova, uint64_t length)
{
	return !key->is_unbound && iova >= key->iova && length <= key->length &&
	       iova - key->iova <= key->length - length;
}

bool buffer_add(struct buffer *buffer, const struct object *queue, uint32_t key, uint64_t iova,
		uint64_t length, uint32_t access)
{
	/* The key of an empty range is not checked: IBA volume 1, C9-88. */
	if (!length)
		return true;
	for (int depth = 0; depth < MAX_INDIRECTION; depth++) {
		const struct object *found = key_find(device_of(queue), key);

		if (!found || found->pd != queue->pd || (found->key.access & access) != access ||
		    !key_covers(&found->key, iova, length))
			return false;
		iova = found->key.address + (iova - found->key.iova);
		key = found->key.parent;
		if (!key) {
			bool is_running = process_is_running(found->owner);

			add_piece(buffer, is_running ? found->owner : (struct process_id){ 0 },
				  iova, length);
			return true;
		}
		/* The key beneath a window need not grant remote access itself. */
		access = access & ~IBV_ACCESS_REMOTE_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
	}
	return false;
}

static void scatter(const struct buffer *to, uint64_t offset, const char *data, uint64_t size)
{
	for (const struct piece *piece = to->pieces; size && piece < to->pieces + to->count;
	     piece++) {
		uint64_t skipped = MIN(offset, piece->length);
		uint64_t part = MIN(size, piece->length - skipped);

		if (part)
			write_process(piece->process, piece->address + skipped, data, part);
		offset -= skipped;
		data += part;
		size -= part;
	}
}

void buffer_copy(const struct buffer *to, uint64_t offset, const struct buffer *from)
{
	static char chunk[CHUNK];

	for (const struct piece *piece = from->pieces; piece < from->pieces + from->count;
	     piece++) {
		for (uint64_t done = 0; done < piece->length; done += CHUNK) {
			uint64_t size = MIN(CHUNK, piece->length - done);

			read_process(piece->process, piece->address + done, chunk, size);
			scatter(to, offset + done, chunk, size);
		}
		offset += piece->length;
	}
}

void ring_read(const struct object *owner, uint64_t address, void *data, size_t size)
{
	if (is_this_process(owner->owner))
		memcpy(data, (void *)address, size);
	else
		read_process(owner->owner, address, data, size);
}

void ring_publish(const struct object *owner, uint64_t address, const void *entry, size_t size,
		  size_t flag)
{
	const uint8_t *bytes = entry;
	const size_t after = flag + 1;

	if (is_this_process(owner->owner)) {
		memcpy((void *)address, bytes, flag);
		memcpy((void *)(address + after), bytes + after, size - after);
		__atomic_store_n((uint8_t *)(address + flag), bytes[flag], __ATOMIC_RELEASE);
		return;
	}
	write_process(owner->owner, address, bytes, flag);
	if (after < size)
		write_process(owner->owner, address + after, bytes + after, size - after);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	write_process(owner->owner, address + flag, bytes + flag, 1);
}

/* The acquire pairs with the barrier that a provider puts between an entry and its doorbell. */
uint32_t doorbell_read(const struct object *owner, uint64_t address)
{
	uint32_t value;
	uint32_t again;

	if (is_this_process(owner->owner))
		return __atomic_load_n((uint32_t *)address, __ATOMIC_ACQUIRE);
	/* The kernel may copy a byte at a time, while the program writes. */
	read_process(owner->owner, address, &again, sizeof(again));
	do {
		value = again;
		read_process(owner->owner, address, &again, sizeof(again));
	} while (again != value);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return value;
}
