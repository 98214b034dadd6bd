// SPDX-License-Identifier: MIT
/* A file for each key, in a directory of the run's own. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"
#include "store.h"

/* A process has one store. */
static char draft[32];

/* Opening the directory makes an NFS client ask the server, where it would trust its cache. */
static int open_directory(const struct store *store)
{
	return open(store->place, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
}

static int create_directory(const struct store *store)
{
	int directory = open_directory(store);

	if (directory < 0 && (mkdir(store->place, 0700) == 0 || errno == EEXIST))
		directory = open_directory(store);
	if (directory < 0)
		exit_with_message(EXIT_TROUBLE,
				  "cannot create %s: %s; give --dir a directory that all hosts can "
				  "write to, or use --address",
				  store->place, strerror(errno));
	return directory;
}

static void put(struct store *store, const char *key, const void *value, size_t size)
{
	int directory = create_directory(store);
	int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct buf contents = { .data = (char *)value, .length = size };

	if (fd < 0 || (errno = -buf_flush(&contents, fd)) || close(fd) ||
	    renameat(directory, draft, directory, key))
		exit_with_errno(EXIT_TROUBLE, "cannot write in %s", store->place);
	close(directory);
}

static bool get(struct store *store, const char *key, struct buf *value)
{
	int directory = open_directory(store);
	int fd = directory < 0 ? -1 : openat(directory, key, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length = -1;

	value->length = 0;
	while (fd >= 0 && value->length <= LARGEST_VALUE &&
	       (length = read(fd, buf_reserve(value, BUFSIZ), BUFSIZ)) > 0)
		value->length += length;
	if (fd >= 0)
		close(fd);
	if (directory >= 0)
		close(directory);
	return length == 0;
}

static void remove_key(struct store *store, const char *key)
{
	unlink(phrase("%s/%s", store->place, key));
}

/* The last rank to leave finds the directory empty. */
static void close_store(struct store *store, const char *prefix)
{
	DIR *directory = prefix ? opendir(store->place) : NULL;

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		if (!strncmp(entry->d_name, prefix, strlen(prefix)))
			unlinkat(dirfd(directory), entry->d_name, 0);
	}
	if (directory)
		closedir(directory);
	rmdir(store->place);
}

struct store *open_directory_store(const char *parent, uint64_t run)
{
	static struct store store = { NULL, put, get, remove_key, close_store };
	uint64_t unique;
	struct stat status;

	if (getrandom(&unique, sizeof(unique), 0) < 0)
		exit_with_errno(EXIT_TROUBLE, "cannot get a random number");
	snprintf(draft, sizeof(draft), "draft.%016" PRIx64, unique);
	mkdir(parent, 0777);
	store.place = phrase("%s/.rdmadoctor-mesh-%016" PRIx64, parent, run);

	int directory = create_directory(&store);

	/* Whoever can write here chooses the addresses that we send to. NFS may rename root. */
	if (fstat(directory, &status) || (geteuid() && status.st_uid != geteuid()))
		exit_with_message(EXIT_TROUBLE, "%s belongs to another user", store.place);
	close(directory);
	return &store;
}
