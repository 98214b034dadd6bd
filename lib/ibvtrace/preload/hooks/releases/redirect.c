// SPDX-License-Identifier: MIT
#include "redirect.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../facts.h"
#include "../../loader.h"

#ifdef __x86_64__
#define JUMP_SLOT R_X86_64_JUMP_SLOT
#define GLOB_DAT R_X86_64_GLOB_DAT
#else
#define JUMP_SLOT R_AARCH64_JUMP_SLOT
#define GLOB_DAT R_AARCH64_GLOB_DAT
#endif

struct pass {
	const struct redirection *list;
	size_t count;
	unsigned long long loads; /* how many objects the process had ever loaded */
};

struct image {
	uintptr_t bias;
	uintptr_t start;
	uintptr_t end;
	uintptr_t read_only_start; /* the pages that the loader protects after relocation */
	uintptr_t read_only_end;
	uintptr_t tags[DT_NUM];
};

static void read_image(struct image *image, const struct dl_phdr_info *info)
{
	const uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);

	*image = (struct image){ .bias = info->dlpi_addr, .start = UINTPTR_MAX };
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		const uintptr_t start = image->bias + part->p_vaddr;

		if (part->p_type == PT_LOAD) {
			image->start = start < image->start ? start : image->start;
			image->end = start + part->p_memsz;
		} else if (part->p_type == PT_GNU_RELRO) {
			image->read_only_start = start & page_mask;
			image->read_only_end = (start + part->p_memsz) & page_mask;
		} else if (part->p_type == PT_DYNAMIC) {
			for (const ElfW(Dyn) *tag = (const void *)start; tag->d_tag; tag++) {
				if (tag->d_tag > 0 && tag->d_tag < DT_NUM)
					image->tags[tag->d_tag] = tag->d_un.d_val;
			}
		}
	}
}

static bool image_holds(const struct image *image, const void *address)
{
	return (uintptr_t)address >= image->start && (uintptr_t)address < image->end;
}

/* The loader relocates a tag only where it can write it. */
static const void *table_at(const struct image *image, int tag)
{
	return (const void *)(image->tags[tag] +
			      (image->tags[tag] < image->bias ? image->bias : 0));
}

static void write_slot(const struct image *image, void **slot, void *hook)
{
	const uintptr_t page = (uintptr_t)slot & ~((uintptr_t)getpagesize() - 1);
	const bool is_protected = page >= image->read_only_start && page < image->read_only_end;

	if (is_protected && syscall(SYS_mprotect, page, getpagesize(), PROT_READ | PROT_WRITE))
		return;
	store_release(*slot, hook);
	if (is_protected)
		syscall(SYS_mprotect, page, getpagesize(), PROT_READ);
}

static void redirect_table(const struct pass *pass, const struct image *image, int tag,
			   int size_tag)
{
	const ElfW(Rela) *first = table_at(image, tag);
	const ElfW(Sym) *symbols = table_at(image, DT_SYMTAB);
	const char *strings = table_at(image, DT_STRTAB);

	for (size_t i = 0; i < image->tags[size_tag] / sizeof(*first); i++) {
		const uint32_t type = ELF64_R_TYPE(first[i].r_info);
		void **slot = (void **)(image->bias + first[i].r_offset);

		if (type != JUMP_SLOT && type != GLOB_DAT)
			continue;

		const char *name = strings + symbols[ELF64_R_SYM(first[i].r_info)].st_name;

		for (const struct redirection *each = pass->list; each < pass->list + pass->count;
		     each++) {
			if (!*each->real || strcmp(each->name, name))
				continue;

			/* A slot that is yet to be bound points into its own object. */
			bool will_be_real = type == JUMP_SLOT && image_holds(image, *slot) &&
					    !each->is_ambiguous;

			if (*slot == *each->real || will_be_real)
				write_slot(image, slot, each->hook);
		}
	}
}

static int redirect_object(struct dl_phdr_info *info, size_t size, void *context)
{
	const struct pass *pass = context;
	struct image image;

	/* An object that came meanwhile may not be relocated yet. The next pass will see it. */
	if (info->dlpi_adds != pass->loads)
		return 1;
	read_image(&image, info);
	if (image_holds(&image, redirect_calls) || image_holds(&image, gnu_get_libc_version()))
		return 0;
	redirect_table(pass, &image, DT_JMPREL, DT_PLTRELSZ);
	redirect_table(pass, &image, DT_RELA, DT_RELASZ);
	return 0;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *pass)
{
	((struct pass *)pass)->loads = info->dlpi_adds;
	return 1;
}

/* A program that is not position-independent gives its own stub as the address of a function. */
static void *find_real(const char *name)
{
	void *function = real_lookup(RTLD_DEFAULT, name, NULL);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	    symbol->st_shndx == SHN_UNDEF)
		return real_lookup(RTLD_NEXT, name, NULL);
	return function;
}

void redirect_calls(struct redirection *list, size_t count)
{
	static unsigned long long loads_done;
	struct pass pass = { list, count };

	loader_iterate(count_loads, &pass);
	if (__atomic_exchange_n(&loads_done, pass.loads, __ATOMIC_RELAXED) == pass.loads)
		return;
	/* These lookups also wait until a dlopen() in another thread has finished relocating. */
	for (struct redirection *each = list; each < list + count; each++) {
		void *real = find_real(each->name);

		each->is_ambiguous = loader_find_definition(each->name);
		if (!*each->real &&
		    (!each->only_if_glibc || loader_same_object(real, gnu_get_libc_version())))
			store_release(*each->real, real);
	}
	dlerror();
	publish_modules(0);
	/* The loader's lock keeps two passes from protecting a page under each other. */
	loader_iterate(redirect_object, &pass);
}
