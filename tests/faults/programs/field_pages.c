// SPDX-License-Identifier: MIT
/* The pages under an MR go, and a registration cache does not notice. */
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "field.h"

static void write_from(const struct ibv_mr *mr, char *at, char value)
{
	memset(at, value, LARGE);
	post(rdma_at(IBV_WR_RDMA_WRITE, 0, 0), mr, at, LARGE);
	await(&client);
}

static struct ibv_mr *cache(char *at)
{
	connect_ends(LARGE);

	struct ibv_mr *mr = register_memory(at, LARGE);

	write_from(mr, at, '1');
	return mr;
}

/* The twin notices, and registers the memory anew. */
static void write_through_cache(struct ibv_mr *cached, char *at)
{
	if (is_twin) {
		must_succeed(ibv_dereg_mr(cached));
		cached = register_memory(at, LARGE);
	}
	write_from(cached, at, '2');
}

static void cache_madvise(void)
{
	char *pages = map_pages(NULL, LARGE, MAP_PRIVATE);
	struct ibv_mr *mr = cache(pages);

	must_succeed(madvise(pages, LARGE, MADV_DONTNEED));
	write_through_cache(mr, pages);
}

static void cache_munmap(void)
{
	char *pages = map_pages(NULL, LARGE, MAP_PRIVATE);
	struct ibv_mr *mr = cache(pages);

	must_succeed(munmap(pages + PAGE, PAGE));
	map_pages(pages + PAGE, PAGE, MAP_PRIVATE | MAP_FIXED_NOREPLACE);
	write_through_cache(mr, pages);
}

static void cache_map_fixed(void)
{
	char *pages = map_pages(NULL, LARGE, MAP_PRIVATE);
	struct ibv_mr *mr = cache(pages);

	write_through_cache(mr, map_pages(pages, LARGE, MAP_PRIVATE | MAP_FIXED));
}

static void cache_mremap(void)
{
	char *pages = map_pages(NULL, LARGE, MAP_PRIVATE);
	struct ibv_mr *mr = cache(pages);
	char *elsewhere = map_pages(NULL, LARGE, MAP_PRIVATE);

	must(mremap(pages, LARGE, LARGE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
	write_through_cache(mr, map_pages(pages, LARGE, MAP_PRIVATE | MAP_FIXED_NOREPLACE));
}

/* The address passes through this, since the compiler objects to its use after free(). */
static volatile uintptr_t freed_address;

/* glibc maps a block of this size by itself, and the next lands at the same address. */
static void cache_free(void)
{
	mallopt(M_MMAP_THRESHOLD, 1 << 20);

	char *block = must(malloc(2 << 20));
	struct ibv_mr *mr = cache(block);

	freed_address = (uintptr_t)block;
	free(block);
	block = malloc(2 << 20);
	must((uintptr_t)block == freed_address);
	write_through_cache(mr, block);
}

static void cache_realloc(void)
{
	mallopt(M_MMAP_THRESHOLD, 1 << 20);

	char *block = must(malloc(2 << 20));
	char *tail = block + (1 << 20) + LARGE;
	struct ibv_mr *mr = cache(tail);

	freed_address = (uintptr_t)tail;
	block = must(realloc(block, 1 << 20));
	block = must(realloc(block, 2 << 20));
	write_through_cache(mr, (char *)freed_address);
	free(block);
}

/* The registered block is freed first. The heap shrinks only when its neighbour goes too. */
static void *free_neighbours(void *unused)
{
	connect_ends(LARGE);
	mallopt(M_MMAP_THRESHOLD, 16 << 20);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);

	char *volatile spare = must(malloc(512 << 10));
	char *block = must(malloc(4 << 20));
	char *volatile neighbour = must(malloc(4 << 20));

	/*
	 * Later small blocks go there, and not above the neighbour, where they would stop the trim.
	 */
	free(spare);

	struct ibv_mr *mr = register_memory(block + (2 << 20), LARGE);

	write_from(mr, mr->addr, '1');
	free(block);
	free(neighbour);
	neighbour = must(malloc(8 << 20));
	write_through_cache(mr, mr->addr);
	free(neighbour);
	return unused;
}

static void cache_trim(void)
{
	free_neighbours(NULL);
}

static void cache_trim_in_thread(void)
{
	pthread_t thread;

	must_succeed(pthread_create(&thread, NULL, free_neighbours, NULL));
	pthread_join(thread, NULL);
}

static void replace_servers_pages(void)
{
	connect_ends(LARGE);
	must_succeed(madvise(server.buffer, LARGE, MADV_DONTNEED));
	if (is_twin)
		server.mr = register_memory(server.buffer, LARGE);
}

static void stale_target(void)
{
	replace_servers_pages();
	write_from(client.mr, client.buffer, '1');
}

static void stale_receive(void)
{
	replace_servers_pages();
	post_receive(1, server.mr, server.buffer, LARGE);
	post_send(client.buffer, 64, 0);
	await(&client);
	await(&server);
}

/* This is always correct: none of these pages is lost, or used once it is. */
static void harmless_releases(void)
{
	char *shared = map_pages(NULL, LARGE, MAP_SHARED);
	struct ibv_mr *mr = cache(shared);

	must_succeed(madvise(shared, LARGE, MADV_DONTNEED));
	write_from(mr, shared, '2');

	char *pages = map_pages(NULL, 2 * LARGE, MAP_PRIVATE);

	mr = register_memory(pages, 2 * LARGE);
	must_succeed(munmap(pages + LARGE, LARGE));
	write_from(mr, pages, '3');

	mr = must(ibv_reg_mr(rig.pd, pages, LARGE, IBV_ACCESS_ON_DEMAND));
	must_succeed(madvise(pages, LARGE, MADV_DONTNEED));
	write_from(mr, pages, '4');

	mallopt(M_TRIM_THRESHOLD, 16 << 20);
	pages = must(malloc(LARGE));
	mr = register_memory(pages, LARGE);
	write_from(mr, pages, '5');
	free(pages);
	must(malloc(LARGE) == mr->addr);
	write_from(mr, mr->addr, '6');
}

const struct field_case page_cases[] = {
	CASE(cache_madvise), CASE(cache_munmap),	 CASE(cache_map_fixed),
	CASE(cache_mremap),  CASE(cache_free),		 CASE(cache_realloc),
	CASE(cache_trim),    CASE(cache_trim_in_thread), CASE(stale_target),
	CASE(stale_receive), CASE(harmless_releases),	 { 0 },
};
