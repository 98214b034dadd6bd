// SPDX-License-Identifier: MIT
#include "fabric.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The launcher creates this file, sparse and large enough: see lab/rdmalab/adapter/launch.py. */
#define FABRIC_PATH "/dev/rdmalab/fabric"
#define FABRIC_FILE_SIZE (1 << 28)
#define FIRST_NUMBER 0x100
/* Marks a key number that waits in a cache. The other bits are the next number there. */
#define CACHED (1U << 31)

_Static_assert(sizeof(struct fabric) <= FABRIC_FILE_SIZE, "the launcher's file is too small");

struct fabric *fabric;
struct process_id this_process;

static void init_shared_mutex(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(mutex, &attr);
}

int fabric_map(void)
{
	if (fabric)
		return 0;

	int fd = open(FABRIC_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return errno;

	struct fabric *mapped =
		mmap(NULL, sizeof(*mapped), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped != MAP_FAILED) {
		madvise(mapped, sizeof(*mapped), MADV_DONTDUMP);
		flock(fd, LOCK_EX);
		if (!mapped->is_ready)
			init_shared_mutex(&mapped->lock);
		mapped->is_ready = true;
		flock(fd, LOCK_UN);
		fabric = mapped;
	}
	close(fd);
	return fabric ? 0 : ENOMEM;
}

void fabric_lock(void)
{
	if (pthread_mutex_lock(&fabric->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&fabric->lock);
}

void fabric_unlock(void)
{
	pthread_mutex_unlock(&fabric->lock);
}

/* Unlike kill(), a robust mutex sees through zombies, exec and reused process IDs. */
static bool slot_is_taken(struct process *slot)
{
	if (!slot->engine)
		return false;
	if (pthread_mutex_trylock(&slot->running) == EBUSY)
		return true;
	pthread_mutex_consistent(&slot->running);
	pthread_mutex_unlock(&slot->running);
	slot->engine = 0;
	return false;
}

bool process_register(void)
{
	for (uint32_t i = 0; i < MAX_PROCESSES; i++) {
		struct process *slot = &fabric->processes[i];

		if (slot_is_taken(slot))
			continue;
		init_shared_mutex(&slot->running);
		pthread_mutex_lock(&slot->running);
		slot->engine = gettid();
		this_process = (struct process_id){ .slot = i, .engine = slot->engine };
		return true;
	}
	return false;
}

bool process_is_running(struct process_id id)
{
	struct process *slot = &fabric->processes[id.slot];

	return is_this_process(id) || (slot->engine == id.engine && slot_is_taken(slot));
}

struct object *object_create(enum kind kind, const struct object *context)
{
	uint32_t handle = fabric->first_free;

	if (handle)
		fabric->first_free = object_at(handle)->next_free;
	else if (fabric->last_handle + 1 < MAX_OBJECTS)
		handle = ++fabric->last_handle;
	else
		return NULL;

	struct object *object = object_at(handle);

	memset(object, 0, sizeof(*object));
	object->kind = kind;
	object->handle = handle;
	object->owner = this_process;
	object->context = context ? context->handle : handle;
	object->device = context ? context->device : 0;
	return object;
}

struct object *object_find(const struct object *context, enum kind kind, uint64_t handle)
{
	if (handle > fabric->last_handle)
		return NULL;

	struct object *object = object_at(handle);

	return object->kind == kind && object->context == context->handle ? object : NULL;
}

void object_hold(struct object *holder, struct object *held)
{
	for (int i = 0; held && i < MAX_HOLDS; i++) {
		if (!holder->holds[i]) {
			holder->holds[i] = held->handle;
			held->holders++;
			return;
		}
	}
}

void object_set_pd(struct object *object, struct object *pd)
{
	object->pd = pd->handle;
	object_hold(object, pd);
}

static struct numbers *numbers_of(const struct object *object)
{
	struct device *device = device_of(object);

	if (object->kind == KIND_QP)
		return &device->qps;
	return object->kind == KIND_KEY ? &device->keys : &device->ahs;
}

static bool is_cached(const struct object *object)
{
	return object->kind == KIND_KEY && object->key.cache;
}

static uint32_t *cache_of(const struct object *object)
{
	return &device_of(object)->key_caches[object->key.cache];
}

bool number_assign(struct object *object)
{
	struct numbers *numbers = numbers_of(object);

	if (is_cached(object) && *cache_of(object)) {
		object->number = *cache_of(object);
		*cache_of(object) = numbers->handles[object->number] & ~CACHED;
	}
	for (int tries = 0; !object->number && tries < MAX_NUMBERS; tries++) {
		/* The highest number means "none" to EFA. */
		if (numbers->last < FIRST_NUMBER || ++numbers->last >= MAX_NUMBERS - 1)
			numbers->last = FIRST_NUMBER;
		if (!numbers->handles[numbers->last])
			object->number = numbers->last;
	}
	if (object->number)
		numbers->handles[object->number] = object->handle;
	return object->number;
}

struct object *number_find(const struct numbers *numbers, uint32_t number)
{
	uint32_t handle = number < MAX_NUMBERS ? numbers->handles[number] : 0;

	return handle && !(handle & CACHED) ? object_at(handle) : NULL;
}

static void object_free(struct object *object)
{
	if (object->number && is_cached(object)) {
		numbers_of(object)->handles[object->number] = CACHED | *cache_of(object);
		*cache_of(object) = object->number;
	} else if (object->number) {
		numbers_of(object)->handles[object->number] = 0;
	}
	for (int page = 0; object->kind == KIND_DM && page < DM_PAGES; page++) {
		if (fabric->dm_pages[page] == object->handle)
			fabric->dm_pages[page] = 0;
	}
	object->kind = KIND_FREE;
	object->next_free = fabric->first_free;
	fabric->first_free = object->handle;
}

int object_destroy(struct object *object)
{
	if (object->holders)
		return EBUSY;
	for (int i = 0; i < MAX_HOLDS && object->holds[i]; i++)
		object_at(object->holds[i])->holders--;
	object_free(object);
	return 0;
}

void context_destroy(struct object *context)
{
	for (uint32_t handle = fabric->last_handle; handle; handle--) {
		struct object *object = object_at(handle);

		if (object->kind != KIND_FREE && object->context == context->handle)
			object_free(object);
	}
}

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}
