// SPDX-License-Identifier: MIT
/* Finding and mapping a segment. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "segment_reader.h"

#define DELETED " (deleted)"

int segment_wrap(struct segment_view *view, void *bytes, size_t size)
{
	struct segment_header *header = bytes;

	if (size < sizeof(*header) ||
	    memcmp(header->magic, SEGMENT_MAGIC, sizeof(header->magic)) != 0)
		return -EBADMSG;
	if (load_acquire(header->version) != SEGMENT_VERSION)
		return -EPROTONOSUPPORT;
	*view = (struct segment_view){ header, size < SEGMENT_MAX ? size : SEGMENT_MAX };
	return 0;
}

int segment_map(struct segment_view *view, int fd, bool writable)
{
	int seals = fcntl(fd, F_GET_SEALS);
	bool can_shrink = !(seals & F_SEAL_SHRINK);
	struct segment_header header;
	struct statfs filesystem;
	struct stat status;

	if (seals < 0 || fstat(fd, &status) || status.st_size > SEGMENT_MAX ||
	    (can_shrink && writable && status.st_uid != geteuid()))
		return -EBADMSG;
	/* A hole in a file of huge pages could end us with SIGBUS too. */
	if (fstatfs(fd, &filesystem) || filesystem.f_type != TMPFS_MAGIC ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return -EBADMSG;

	size_t size = status.st_size;
	struct segment_view mapped;
	int error = segment_wrap(&mapped, &header, size);

	if (error)
		return error;
	mapped.header =
		mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	if (mapped.header == MAP_FAILED)
		return -errno;
	madvise(mapped.header, size, MADV_DONTDUMP);
	mapped.mapped = true;
	mapped.can_shrink = can_shrink;
	mapped.file = can_shrink ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	*view = mapped;
	return 0;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
	return length >= strlen(end) && !memcmp(text + length - strlen(end), end, strlen(end));
}

bool is_segment_path(const char *text, size_t length)
{
	return ends_with(text, length, "/memfd:" SEGMENT_NAME DELETED) ||
	       ends_with(text, length, FLIGHT_SUFFIX) ||
	       ends_with(text, length, FLIGHT_SUFFIX DELETED);
}

static int open_link(struct segment_view *view, int directory, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(directory, name, target, sizeof(target));

	if (length < 0 && errno == EACCES)
		return -EACCES;
	if (length < 0 || !is_segment_path(target, length))
		return -ENOENT;

	/* The process can swap in a device, which must not be opened: look first. */
	int handle = openat(directory, name, O_PATH | O_CLOEXEC);
	struct stat status;
	char path[32];

	if (handle < 0)
		return errno == EPERM ? -EACCES : -errno;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);

	bool regular = !fstat(handle, &status) && S_ISREG(status.st_mode);
	int fd = regular ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	int error = fd < 0 ? -EBADMSG : segment_map(view, fd, false);

	if (fd >= 0)
		close(fd);
	close(handle);
	return error;
}

static int search_links(struct segment_view *view, pid_t pid, const char *directory_name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, directory_name);

	DIR *directory = opendir(path);
	int error = -ENOENT;

	if (!directory)
		return errno == ENOENT ? -ESRCH : -errno;
	for (struct dirent *entry; error == -ENOENT && (entry = readdir(directory));)
		error = open_link(view, dirfd(directory), entry->d_name);
	closedir(directory);
	return error;
}

int segment_open_descriptor(struct segment_view *view, pid_t pid)
{
	return search_links(view, pid, "fd");
}

int segment_open_process(struct segment_view *view, pid_t pid)
{
	int error = segment_open_descriptor(view, pid);

	/* A daemon closes the descriptor. Its mapping remains, though only root can open that. */
	return error == -ENOENT ? search_links(view, pid, "map_files") : error;
}

void segment_close(struct segment_view *view)
{
	if (view->mapped)
		munmap(view->header, view->size);
	if (view->can_shrink && view->file >= 0)
		close(view->file);
	*view = (struct segment_view){ 0 };
}
