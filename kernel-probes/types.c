// SPDX-License-Identifier: MIT
#include "types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/count.h"
#include "host.h"

#define MOST_WANTED 256

/* Those that define what bpf/kernel.h and bpf/smc.h declare, unless the kernel itself does. */
static const char *const modules[] = { "ib_core", "ib_uverbs", "rdma_cm", "rdma_rxe", "smc" };

struct wanted {
	const char *name;
	bool is_found;
};

struct collection {
	struct btf *kept;
	int pointer; /* the id of void * there */
	struct wanted wanted[MOST_WANTED];
	size_t wanted_count;
	const struct btf *source;
	int *copies; /* by id in the source, or 0 */
	bool failed;
};

static bool is_looked_up(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_any_enum(type));
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct wanted *)left)->name, ((const struct wanted *)right)->name);
}

static void list_wanted(struct collection *collection, const struct btf *object)
{
	for (uint32_t id = 1; id < btf__type_cnt(object); id++) {
		const struct btf_type *type = btf__type_by_id(object, id);

		collection->failed |= collection->wanted_count == MOST_WANTED;
		if (is_looked_up(type) && !collection->failed)
			collection->wanted[collection->wanted_count++].name =
				btf__name_by_offset(object, type->name_off);
	}
	qsort(collection->wanted, collection->wanted_count, sizeof(struct wanted), by_name);
}

/* A copy still has the source's ids in it, and moves whenever another type is added. */
static struct btf_type *kept_type(const struct collection *collection, int id)
{
	return (struct btf_type *)btf__type_by_id(collection->kept, id);
}

/* Relocation needs a struct's layout, and nothing of what its pointers lead to. */
static int copy_type(struct collection *collection, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(collection->source, id);

	if (btf_is_ptr(type))
		return collection->pointer;
	if (btf_is_mod(type) || btf_is_typedef(type))
		return copy_type(collection, type->type);
	if (!id || collection->copies[id] || collection->failed)
		return collection->copies[id];

	int copy = btf__add_type(collection->kept, collection->source, type);

	if (copy < 0) {
		collection->failed = true;
		return 0;
	}
	collection->copies[id] = copy;
	if (btf_is_array(type)) {
		int element = copy_type(collection, btf_array(type)->type);
		int index = copy_type(collection, btf_array(type)->index_type);

		*btf_array(kept_type(collection, copy)) =
			(struct btf_array){ element, index, btf_array(type)->nelems };
	}
	for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		int member = copy_type(collection, btf_members(type)[i].type);

		btf_members(kept_type(collection, copy))[i].type = member;
	}
	return copy;
}

/* A module's ids go on from the kernel's, and `first` is the first of its own. */
static void collect_from(struct collection *collection, const struct btf *source, uint32_t first)
{
	uint32_t count = btf__type_cnt(source);

	collection->source = source;
	collection->copies = calloc(count, sizeof(*collection->copies));
	collection->failed |= !collection->copies;
	for (uint32_t id = first; id < count && !collection->failed; id++) {
		const struct btf_type *type = btf__type_by_id(source, id);

		if (!is_looked_up(type))
			continue;

		struct wanted key = { btf__name_by_offset(source, type->name_off) };
		struct wanted *wanted = bsearch(&key, collection->wanted, collection->wanted_count,
						sizeof(key), by_name);

		/* The kernel's types of one name are all kept, for libbpf to choose among. */
		if (wanted && (first == 1 || !wanted->is_found)) {
			copy_type(collection, id);
			wanted->is_found = true;
		}
	}
	free(collection->copies);
}

static void collect(struct collection *collection)
{
	struct btf *kernel = btf__parse_raw(BTF_DIRECTORY "vmlinux");

	if (!kernel) {
		collection->failed = true;
		return;
	}
	collect_from(collection, kernel, 1);
	for (size_t i = 0; i < COUNT(modules); i++) {
		char path[64];

		snprintf(path, sizeof(path), BTF_DIRECTORY "%s", modules[i]);

		struct btf *module = btf__parse_raw_split(path, kernel);

		if (module)
			collect_from(collection, module, btf__type_cnt(kernel));
		btf__free(module);
	}
	btf__free(kernel);
}

static int file_of(const struct btf *btf)
{
	uint32_t size = 0;
	const void *bytes = btf__raw_data(btf, &size);
	int fd = bytes ? memfd_create("types", MFD_CLOEXEC) : -1;

	if (fd < 0 || write(fd, bytes, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

int collect_kernel_types(const struct btf *object)
{
	struct collection collection = { btf__new_empty() };

	if (!collection.kept)
		return -1;
	btf__set_pointer_size(collection.kept, sizeof(void *));
	collection.pointer = btf__add_ptr(collection.kept, 0);
	list_wanted(&collection, object);
	collect(&collection);

	int fd = collection.failed ? -1 : file_of(collection.kept);

	btf__free(collection.kept);
	return fd;
}
