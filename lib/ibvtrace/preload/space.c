// SPDX-License-Identifier: MIT
#include "space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/flight_file.h"

#define GROWTH (64 * 1024UL)
#define SMALLEST_SEGMENT (2 * GROWTH)
/* Mapped ahead of need, so that a new thread's first post seldom makes a system call. */
#define HEADROOM (1024 * 1024UL)
/* Out of the way of programs that expect the lowest free descriptor, and below select()'s limit. */
#define HIGH_DESCRIPTOR 1000
#define FEW_DESCRIPTORS 256

#define SIZE_CLASSES 128
#define LIVE_STATE_BATCH 32

static struct {
	size_t total;
	size_t mapped;
	int fd;
	ino_t inode;
	bool is_file;
	uint32_t free_lists[BLOCK_TYPES][SIZE_CLASSES];
} space;

static size_t within_limit(size_t size, int resource, unsigned int share)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    limit.rlim_cur / share >= size)
		return size;
	return limit.rlim_cur / share / GROWTH * GROWTH;
}

/*
 * Every mapped byte counts against the program's RLIMIT_AS, and against RLIMIT_MEMLOCK if it calls
 * mlockall(), even without access. So only what is used is mapped, and as blocks cannot move, that
 * must grow in place: it goes far from the addresses that the kernel is giving out.
 */
static void *map_with_room_to_grow(int fd)
{
	/* A forked child still has its ancestors' segments, which must not be in the way. */
	uintptr_t ancestors = (uintptr_t)(tracer.epoch - 1) * SEGMENT_MAX;
	char *crowded = mmap(NULL, GROWTH, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (crowded == MAP_FAILED)
		return NULL;

	/* Valgrind gives out addresses from the bottom up, so there the room lies above. */
	uintptr_t start = (uintptr_t)crowded;
	bool upwards = start / 16 < SEGMENT_MAX;

	/* Sanitizers and emulators refuse addresses outside their own ranges. */
	for (uintptr_t gap = upwards ? 32UL * SEGMENT_MAX : start / 16; gap >= SEGMENT_MAX;
	     gap /= 4) {
		uintptr_t place = upwards ? start + gap + ancestors : start - gap - ancestors;
		void *wanted = (void *)(place / GROWTH * GROWTH);
		void *base = mmap(wanted, GROWTH, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (base == wanted) {
			munmap(crowded, GROWTH);
			return base;
		}
		if (base != MAP_FAILED)
			munmap(base, GROWTH);
	}
	return crowded;
}

/* The program may have closed the descriptor, and opened a file of its own there. */
static int own_descriptor(void)
{
	struct stat status;

	return !fstat(space.fd, &status) && status.st_ino == space.inode &&
			       status.st_size == (off_t)space.total ?
		       space.fd :
		       -1;
}

static bool map_up_to(size_t size)
{
	size = (size + GROWTH - 1) / GROWTH * GROWTH;
	if (size > space.total || (space.is_file && !flight_file_reserve(own_descriptor(), size)))
		return false;

	bool grown = mremap(tracer.segment, space.mapped, size, 0) != MAP_FAILED;

	/* The program has locked all its memory, and ours must not use up its allowance. */
	if (!grown && errno == EAGAIN && !munlock(tracer.segment, space.mapped))
		grown = mremap(tracer.segment, space.mapped, size, 0) != MAP_FAILED;
	if (grown)
		space.mapped = size;
	return grown;
}

static bool make_room(size_t size)
{
	return size <= space.mapped || map_up_to(size + size / 8 + HEADROOM) || map_up_to(size);
}

void space_park_descriptor(void)
{
	struct rlimit limit = { 0 };
	int high = -1;

	if (!tracer.segment)
		return;
	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_cur >= FEW_DESCRIPTORS)
		high = fcntl(space.fd, F_DUPFD_CLOEXEC,
			     limit.rlim_cur > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR :
								(int)limit.rlim_cur - 1);
	close(space.fd);
	space.fd = high;
}

static void write_segment_header(struct segment_header *header)
{
	header->version = SEGMENT_VERSION;
	header->used = sizeof(*header);
	header->pid = tracer.pid;
	header->tick_source = tracer.source;
	header->clock = clock_sample(tracer.source, NULL);
	header->epoch_offset = (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
	gethostname(header->host, sizeof(header->host) - 1);
	memcpy(header->magic, SEGMENT_MAGIC, sizeof(header->magic));
}

/* The file is sparse. At its full size from the start, it can grow without a descriptor. */
static int create_file(void)
{
	/* A file larger than RLIMIT_FSIZE would end the process with SIGXFSZ. */
	space.total = within_limit(within_limit(SEGMENT_MAX, RLIMIT_FSIZE, 1), RLIMIT_AS, 32);
	if (space.total < SMALLEST_SEGMENT)
		return -EFBIG;

	size_t bounded = space.total < FLIGHT_FILE_MAX ? space.total : FLIGHT_FILE_MAX;
	int fd = flight_file_create(bounded, bounded < HEADROOM ? bounded : HEADROOM);

	space.is_file = fd >= 0;
	if (space.is_file) {
		space.total = bounded;
		return fd;
	}
	fd = memfd_create(SEGMENT_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && !ftruncate(fd, (off_t)space.total) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return fd;

	int error = errno;

	if (fd >= 0)
		close(fd);
	return -error;
}

int space_create(void)
{
	int fd = create_file();
	struct stat status;

	if (fd < 0)
		return fd;

	char *base = fstat(fd, &status) ? NULL : map_with_room_to_grow(fd);

	if (!base) {
		int error = errno;

		close(fd);
		return -error;
	}
	space.mapped = GROWTH;
	space.fd = fd;
	space.inode = status.st_ino;
	write_segment_header((struct segment_header *)base);
	tracer.segment = (struct segment_header *)base;
	return space.fd;
}

void space_abandon(void)
{
	int error = errno;

	if (!tracer.segment)
		return;
	if (own_descriptor() >= 0)
		close(space.fd);
	flight_file_forget();
	/* A signal handler may have forked inside a post or poll, which then goes on counting. */
	(void)!mmap(tracer.segment, space.mapped, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
	tracer.segment = NULL;
	memset(&space, 0, sizeof(space));
	errno = error;
}

void space_make_private(void)
{
	if (!tracer.segment)
		return;

	int error = errno;
	struct segment_header *copy = mmap(NULL, space.mapped, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (copy != MAP_FAILED) {
		memcpy(copy, tracer.segment, space.mapped);
		copy->detached = 1;
		mremap(copy, space.mapped, space.mapped, MREMAP_MAYMOVE | MREMAP_FIXED,
		       tracer.segment);
	}
	errno = error;
}

/* Rounds `size` up to its class: every 64 bytes up to 512, then four to a doubling. */
static unsigned int size_class(size_t *size)
{
	size_t last = (*size - 1) / SEGMENT_ALIGN;
	unsigned int shift = last < 8 ? 0 : 61 - __builtin_clzll(last);

	*size = ((last >> shift) + 1) * SEGMENT_ALIGN << shift;
	return 4 * shift + (last >> shift);
}

static struct block *append_block(enum block_type type, size_t size)
{
	struct segment_header *header = tracer.segment;
	uint32_t offset = header->used;
	struct block *block = space_at(offset);

	if (!make_room(offset + size))
		return NULL;
	block->size = size;
	block->next = header->lists[type];
	store_release(header->used, offset + size);
	store_release(header->lists[type], offset);
	return block;
}

struct block *space_alloc(enum block_type type, size_t size)
{
	if (!tracer.segment)
		return NULL;

	uint32_t *free_list = &space.free_lists[type][size_class(&size)];
	struct block *block;

	/* Side by side, so that a program with thousands of QPs touches few pages for them. */
	for (int spare = *free_list || type != BLOCK_LIVE_STATE ? 0 : LIVE_STATE_BATCH;
	     spare && (block = append_block(type, size)); spare--)
		space_free(type, block);
	if (!*free_list)
		return append_block(type, size);
	block = space_at(*free_list);
	*free_list = block->link;
	block->link = 0;
	return block;
}

void space_free(enum block_type type, struct block *block)
{
	size_t size = block->size;
	uint32_t *free_list = &space.free_lists[type][size_class(&size)];

	if (block->generation & 1)
		store_relaxed(block->generation, block->generation + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	block->link = *free_list;
	*free_list = space_offset(block);
}

size_t space_left(void)
{
	return tracer.segment ? space.total - tracer.segment->used : 0;
}

size_t space_total(void)
{
	return space.total;
}
