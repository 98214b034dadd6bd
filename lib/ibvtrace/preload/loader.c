// SPDX-License-Identifier: MIT
#include "loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

struct tables {
	const ElfW(Sym) * symbols;
	const char *strings;
	const uint32_t *gnu_hash;
};

EARLY bool same_text(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	return *a == *b;
}

EARLY static void read_tables(struct tables *tables, uintptr_t bias, const ElfW(Dyn) * dynamic)
{
	for (; dynamic && dynamic->d_tag != DT_NULL; dynamic++) {
		/* The loader relocates these entries only where it can write them. */
		uintptr_t address = dynamic->d_un.d_ptr + (dynamic->d_un.d_ptr < bias ? bias : 0);

		if (dynamic->d_tag == DT_SYMTAB)
			tables->symbols = (const void *)address;
		if (dynamic->d_tag == DT_STRTAB)
			tables->strings = (const void *)address;
		if (dynamic->d_tag == DT_GNU_HASH)
			tables->gnu_hash = (const void *)address;
	}
}

EARLY static void *find_in(uintptr_t bias, const ElfW(Dyn) * dynamic, const char *name)
{
	struct tables tables = { 0 };
	uint32_t hash = 5381;

	read_tables(&tables, bias, dynamic);
	if (!tables.symbols || !tables.strings || !tables.gnu_hash || !tables.gnu_hash[0])
		return NULL;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + (uint8_t)*c;

	uint32_t bucket_count = tables.gnu_hash[0];
	uint32_t first_symbol = tables.gnu_hash[1];
	const uint32_t *buckets = tables.gnu_hash + 4 + tables.gnu_hash[2] * (sizeof(long) / 4);
	const uint32_t *chain = buckets + bucket_count - first_symbol;

	for (uint32_t i = buckets[hash % bucket_count]; i; i = chain[i] & 1 ? 0 : i + 1) {
		const ElfW(Sym) *symbol = &tables.symbols[i];

		if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    same_text(tables.strings + symbol->st_name, name))
			return (void *)(bias + symbol->st_value);
	}
	return NULL;
}

/* It ends at the C library, so it meets only objects that are never unloaded. */
EARLY static void *find_after_us(const char *name)
{
	const struct link_map *map = _r_debug.r_map;
	void *found = NULL;

	while (map && map->l_ld != _DYNAMIC)
		map = map->l_next;
	while (map && !found && (map = map->l_next))
		found = find_in(map->l_addr, map->l_ld, name);
	return found;
}

EARLY static void *find_once(void **known, const char *name)
{
	if (!__atomic_load_n(known, __ATOMIC_RELAXED))
		__atomic_store_n(known, find_after_us(name), __ATOMIC_RELAXED);
	return __atomic_load_n(known, __ATOMIC_RELAXED);
}

EARLY dlsym_function *real_dlsym(void)
{
	static void *known;

	return (dlsym_function *)find_once(&known, "dlsym");
}

EARLY dlvsym_function *real_dlvsym(void)
{
	static void *known;

	return (dlvsym_function *)find_once(&known, "dlvsym");
}

void *real_lookup(void *handle, const char *name, const char *version)
{
	void *volatile found =
		version ? real_dlvsym()(handle, name, version) : real_dlsym()(handle, name);

	/* It is volatile so that this is no tail call and RTLD_NEXT means after us. */
	return found;
}

/* Only a fork takes it for writing. */
static pthread_rwlock_t iterating = PTHREAD_RWLOCK_INITIALIZER;

void loader_iterate(int (*visit)(struct dl_phdr_info *info, size_t size, void *context),
		    void *context)
{
	bool locked = !pthread_rwlock_rdlock(&iterating);

	dl_iterate_phdr(visit, context);
	if (locked)
		pthread_rwlock_unlock(&iterating);
}

void loader_before_fork(void)
{
	pthread_rwlock_wrlock(&iterating);
}

void loader_after_fork(bool in_child)
{
	if (in_child)
		pthread_rwlock_init(&iterating, NULL);
	else
		pthread_rwlock_unlock(&iterating);
}

struct pair {
	const void *addresses[2];
	int found;
};

static int count_within(struct dl_phdr_info *info, size_t size, void *context)
{
	struct pair *pair = context;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *part = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + part->p_vaddr;

		for (int each = 0; each < 2 && part->p_type == PT_LOAD; each++)
			pair->found += (uintptr_t)pair->addresses[each] - start < part->p_memsz;
	}
	return pair->found;
}

bool loader_same_object(const void *one, const void *other)
{
	struct pair pair = { { one, other } };

	loader_iterate(count_within, &pair);
	return pair.found == 2;
}

struct search {
	const char *name;
	void *found;
};

static int search_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Dyn) *dynamic =
			(const void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);

		/* Each copy of the preload defines dlvsym(), and no RDMA library does. */
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC &&
		    !find_in(info->dlpi_addr, dynamic, "dlvsym"))
			search->found = find_in(info->dlpi_addr, dynamic, search->name);
	}
	return search->found != NULL;
}

void *loader_find_definition(const char *name)
{
	struct search search = { name };

	loader_iterate(search_object, &search);
	return search.found;
}

bool loader_is_ours(const void *address)
{
	return (uintptr_t)address >= (uintptr_t)__ehdr_start &&
	       (uintptr_t)address < (uintptr_t)__etext;
}

bool loader_in_main_program(const void *address)
{
	struct link_map *map = NULL;
	Dl_info info;

	return dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) && map == _r_debug.r_map;
}
