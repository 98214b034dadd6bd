// SPDX-License-Identifier: MIT
/* Seeing the pages under an MR go, in the C library's calls that can release them. */
#include "releases.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../call.h"
#include "../../facts/read.h"
#include "redirect.h"

/* Older C libraries lack these. */
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define CALLER ((uintptr_t)__builtin_return_address(0))

static struct {
	typeof(munmap) *munmap;
	typeof(mremap) *mremap;
	typeof(mmap) *mmap;
	typeof(mmap) *mmap64;
	typeof(madvise) *madvise;
	typeof(free) *free;
	typeof(realloc) *realloc;
	typeof(malloc_trim) *malloc_trim;
} libc;

static struct range pages_of(const void *address, size_t length)
{
	return (struct range){ page_start((uintptr_t)address),
			       page_start((uintptr_t)address + length + getpagesize() - 1) };
}

void publish_release(const struct release *release)
{
	struct region region;

	/* Requests that still wait in a ring were posted before this, and must come first. */
	if (load_relaxed(call_observer))
		call_observer(&(struct call){ .record = &(struct call_record){ .result = 0 },
					      .classes = CLASS_MEMORY,
					      .effect = EFFECT_DESTROYS },
			      true);
	for (uint32_t cursor = 0;
	     region_next_overlapping(release->range, release->latest, &cursor, &region);) {
		const struct range gone = range_within(release->range, region.range);
		pages_released_event event = {
			.mr = region.serial,
			.addr = region.iova + (gone.start - region.range.start),
			.length = gone.end - gone.start,
		};

		set_label(event.call, release->call);
		publish_at(&event.head, sizeof(event), EVENT_pages_released,
			   (struct site){ release->caller });
	}
}

struct survey {
	struct range range;
	bool is_private;
};

/* "start-end perms ..." */
static void read_mapping(char *line, void *context)
{
	struct survey *survey = context;
	struct range mapping = { strtoull(line, &line, 16) };

	mapping.end = *line ? strtoull(line + 1, &line, 16) : 0;
	if (ranges_overlap(mapping, survey->range) && strlen(line) > 4 && line[4] != 'p')
		survey->is_private = false;
}

/* The pages of a shared mapping live on in their file, and the MR stays right for them. */
static bool is_private_and_registered(const struct release *release, bool even_if_shared)
{
	struct region region;
	struct survey survey = { release->range, true };

	if (!region_next_overlapping(release->range, release->latest, &(uint32_t){ 0 }, &region))
		return false;
	return even_if_shared ||
	       (read_lines("/proc/self/maps", read_mapping, &survey) && survey.is_private);
}

static struct release before_call(const char *call, struct range range, uintptr_t caller,
				  bool even_if_shared)
{
	struct release release = { range, regions_latest(), caller, call };

	if (!regions_may_overlap(range) || !thread_enter())
		return (struct release){ 0 };

	struct saved_state saved_state = save_state();

	if (!is_private_and_registered(&release, even_if_shared))
		release.range = (struct range){ 0 };
	restore_state(saved_state);
	thread_leave();
	return release;
}

static void after_call(const struct release *release, bool succeeded)
{
	if (!succeeded || release->range.end <= release->range.start || !thread_enter())
		return;

	struct saved_state saved_state = save_state();

	publish_release(release);
	restore_state(saved_state);
	thread_leave();
}

static int redirected_munmap(void *address, size_t length)
{
	struct release release = before_call("munmap", pages_of(address, length), CALLER, false);
	int status = libc.munmap(address, length);

	after_call(&release, !status);
	return status;
}

static void *map(typeof(mmap) *function, uintptr_t caller, void *address, size_t length,
		 int protection, int flags, int fd, off_t offset)
{
	struct release release = before_call(
		"mmap", pages_of(address, flags & MAP_FIXED ? length : 0), caller, false);
	void *mapped = function(address, length, protection, flags, fd, offset);

	after_call(&release, flags & MAP_FIXED && mapped != MAP_FAILED);
	return mapped;
}

static void *redirected_mmap(void *address, size_t length, int protection, int flags, int fd,
			     off_t offset)
{
	return map(libc.mmap, CALLER, address, length, protection, flags, fd, offset);
}

static void *redirected_mmap64(void *address, size_t length, int protection, int flags, int fd,
			       off_t offset)
{
	return map(libc.mmap64, CALLER, address, length, protection, flags, fd, offset);
}

static void *redirected_mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);
	void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
	va_end(arguments);

	struct release source = before_call("mremap", pages_of(address, length), CALLER, false);
	struct release replaced = before_call(
		"mremap", pages_of(target, flags & MREMAP_FIXED ? new_length : 0), CALLER, false);
	void *moved = libc.mremap(address, length, new_length, flags, target);

	if (moved == address)
		source.range.start = pages_of(address, new_length).end;
	after_call(&source, moved != MAP_FAILED);
	after_call(&replaced, moved != MAP_FAILED);
	return moved;
}

/* MADV_FREE is harmless, since Linux does not reclaim a pinned page. */
static int redirected_madvise(void *address, size_t length, int advice)
{
	if (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED && advice != MADV_REMOVE)
		return libc.madvise(address, length, advice);

	struct release release =
		before_call("madvise", pages_of(address, length), CALLER, advice == MADV_REMOVE);
	int status = libc.madvise(address, length, advice);

	after_call(&release, !status);
	return status;
}

static struct range range_of(void *block)
{
	return (struct range){ (uintptr_t)block, (uintptr_t)block + malloc_usable_size(block) };
}

static void redirected_free(void *block)
{
	if (!block)
		return;

	const struct range range = range_of(block);

	before_free("free", range, CALLER);
	libc.free(block);
	after_free(range);
}

static void *redirected_realloc(void *block, size_t size)
{
	if (!block)
		return libc.realloc(block, size);

	const struct range range = range_of(block);

	before_free("realloc", range, CALLER);

	void *resized = libc.realloc(block, size);

	after_free(range);
	return resized;
}

static int redirected_malloc_trim(size_t padding)
{
	int status = libc.malloc_trim(padding);

	after_free((struct range){ 0 });
	return status;
}

#define REDIRECT(name, only_if_glibc)                                                \
	{                                                                            \
#name, (void *)redirected_##name, (void **)&libc.name, only_if_glibc \
	}

void follow_releases(void)
{
	/* Other allocators call munmap() and madvise() where they are seen. */
	static struct redirection redirections[] = {
		REDIRECT(munmap, false), REDIRECT(mremap, false),     REDIRECT(mmap, false),
		REDIRECT(mmap64, false), REDIRECT(madvise, false),    REDIRECT(free, true),
		REDIRECT(realloc, true), REDIRECT(malloc_trim, true),
	};

	struct saved_state saved_state = save_state();

	freed_start();
	redirect_calls(redirections, COUNT(redirections));
	restore_state(saved_state);
}
