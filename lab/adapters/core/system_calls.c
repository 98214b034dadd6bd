// SPDX-License-Identifier: MIT
/*
 * The system calls that the model takes over. A device's node is /dev/full. At its first command
 * the descriptor is replaced with one for a file that stands for the adapter's memory, so that
 * mmap() works. That description's position is the handle of its context. It also holds a lock,
 * which Linux releases when the last descriptor and mapping have gone, as it would a context.
 */
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_ioctl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"
#include "engine.h"
#include "ports.h"

#define EXPORT __attribute__((visibility("default")))
#define MEMORY_PATH "/dev/rdmalab/memory"
#define NODE_PREFIX "/dev/infiniband/uverbs"
#define FIRST_SPARE_FD 256

/* This is glibc's other name for close(). */
int __close(int fd);

static struct stat memory_file;

static bool is_memory_file(int fd)
{
	struct stat status;

	return memory_file.st_ino && !fstat(fd, &status) && status.st_ino == memory_file.st_ino &&
	       status.st_dev == memory_file.st_dev;
}

/* Returns -1 unless the descriptor is a device's node. */
static int device_of_node(int fd)
{
	char path[32];
	char target[64] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, target, sizeof(target) - 1) < 0 ||
	    strncmp(target, NODE_PREFIX, strlen(NODE_PREFIX)))
		return -1;

	unsigned long device = strtoul(target + strlen(NODE_PREFIX), NULL, 10);

	return device < MAX_DEVICES ? (int)device : -1;
}

static struct flock lock_of(const struct object *context)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = context->handle, .l_len = 1 };
}

static void destroy_closed_contexts(void)
{
	int memory = open(MEMORY_PATH, O_RDWR | O_CLOEXEC);

	if (memory < 0)
		return;
	for (uint32_t handle = 1; handle <= fabric->last_handle; handle++) {
		struct object *context = object_at(handle);
		struct flock lock = lock_of(context);

		if (context->kind != KIND_CONTEXT || fcntl(memory, F_OFD_GETLK, &lock) ||
		    lock.l_type != F_UNLCK)
			continue;
		if (is_this_process(context->owner) &&
		    device_of_node(context->as_context.node_fd) == (int)context->device)
			__close(context->as_context.node_fd);
		context_destroy(context);
	}
	__close(memory);
}

/* Any port may be an address's destination, whether or not its device has been opened. */
static void load_ports(void)
{
	for (uint32_t device = 0; device < MAX_DEVICES; device++) {
		if (!fabric->devices[device].port.is_known)
			port_load(device);
	}
}

static int context_create(int fd, uint32_t device)
{
	int memory = open(MEMORY_PATH, O_RDWR | O_CLOEXEC);

	if (memory < 0)
		return errno;
	load_ports();
	port_refresh(device);
	destroy_closed_contexts();

	struct object *context = object_create(KIND_CONTEXT, NULL);

	if (context) {
		struct flock lock = lock_of(context);

		context->device = device;
		/* The events of a context are those of its port, which they name by its number. */
		context->user_handle = 1;
		context->as_context.reported_port_state = device_of(context)->port.state;
		/* The node stays open, for tools that look for it in /proc. */
		context->as_context.node_fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
		fcntl(memory, F_OFD_SETLK, &lock);
		lseek(memory, context->handle, SEEK_SET);
		dup3(memory, fd, O_CLOEXEC);
		engine_add(context);
	}
	__close(memory);
	return context ? 0 : ENOMEM;
}

uint64_t object_range_clear(int fd, const struct object *object)
{
	uint64_t offset = object->handle * OBJECT_RANGE;

	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, OBJECT_RANGE);
	return offset;
}

static int execute_locked(int fd, struct ib_uverbs_ioctl_hdr *header)
{
	if (!is_memory_file(fd)) {
		int device = device_of_node(fd);
		int error = device < 0 ? ENOTTY : context_create(fd, device);

		if (error)
			return error;
	}

	off_t handle = lseek(fd, 0, SEEK_CUR);

	if (handle <= 0 || handle >= MAX_OBJECTS || object_at(handle)->kind != KIND_CONTEXT)
		return EIO;
	return method_execute(
		&(struct method){ .context = object_at(handle), .fd = fd, .header = header });
}

static int execute(int fd, struct ib_uverbs_ioctl_hdr *header)
{
	int error = engine_start();

	if (error)
		return error;
	if (!memory_file.st_ino)
		stat(MEMORY_PATH, &memory_file);
	/* An adapter is faster than a system call, so what was posted before this one has run. */
	engine_run();
	fabric_lock();
	error = execute_locked(fd, header);
	fabric_unlock();
	return error;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
	struct entry entry;
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);

	if (request != RDMA_VERBS_IOCTL)
		return syscall(SYS_ioctl, fd, request, argument);
	model_enter(&entry);

	int error = execute(fd, argument);

	model_leave(&entry);
	if (error)
		errno = error;
	return error ? -1 : 0;
}

EXPORT int close(int fd)
{
	struct entry entry;

	if (!this_process.engine || !is_memory_file(fd))
		return __close(fd);
	model_enter(&entry);
	fabric_lock();
	__close(fd);
	destroy_closed_contexts();
	fabric_unlock();
	model_leave(&entry);
	return 0;
}

/*
 * A thread that yields is usually waiting for the adapter, so it does the adapter's work itself.
 * That spares it the engine's pause, and the wait for a free CPU on a busy machine.
 */
EXPORT int sched_yield(void)
{
	struct entry entry;

	if (this_process.engine) {
		model_enter(&entry);

		bool was_busy = engine_run();

		model_leave(&entry);
		if (was_busy)
			return 0;
	}
	return syscall(SYS_sched_yield);
}
