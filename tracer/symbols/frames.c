// SPDX-License-Identifier: MIT
/* The function, file and line of one return address. */
#include "symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "ibvtrace/segment.h"
#include "stacks.h"

#define MOST_SITES 100000

struct image {
	Dwfl *dwfl;
	Dwfl_Module *module; /* NULL if the file is missing, or is not the one that ran */
};

static struct map images; /* by the digest of a module's path and build id */
static struct map sites;  /* by that and the offset */

static bool same_build(Dwfl_Module *module, const char *expected)
{
	const unsigned char *id;
	struct buf text = { 0 };
	GElf_Addr address;
	int length = dwfl_module_build_id(module, &id, &address);

	buf_hex_bytes(&text, id, length > 0 ? length : 0);

	bool same = !*expected || !strcmp(buf_text(&text), expected);

	buf_free(&text);
	return same;
}

static Dwfl_Module *open_module(Dwfl *dwfl, const struct module *module)
{
	struct stat status;

	/* The path is the trace's word, and may name a FIFO or a device. */
	if (stat(module->path, &status) || !S_ISREG(status.st_mode))
		return NULL;

	Dwfl_Module *opened = dwfl_report_elf(dwfl, module->path, module->path, -1, 0, true);

	dwfl_report_end(dwfl, NULL, NULL);
	return opened && same_build(opened, module->build_id) ? opened : NULL;
}

static Dwfl_Module *image_of(const struct module *module)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};
	struct image *image = map_get(&images, module->digest);

	if (!image) {
		/*
		 * A download would keep the traced program waiting. It has its own environment by
		 * now.
		 */
		unsetenv("DEBUGINFOD_URLS");
		image = allocate(sizeof(*image));
		image->dwfl = dwfl_begin(&callbacks);
		image->module = image->dwfl ? open_module(image->dwfl, module) : NULL;
		map_put(&images, module->digest, image);
	}
	return image->module;
}

/* clang leaves out the index that dwfl_module_addrdie() needs. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

	if (unit && dwarf_haspc(unit, address - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));) {
		if (dwarf_haspc(unit, address - *bias) > 0)
			break;
	}
	return unit;
}

static bool in_verbs_header(const char *file)
{
	return file && (strstr(file, "infiniband/verbs.h") || strstr(file, "rdma/rdma_verbs.h"));
}

static bool in_system_header(const char *file)
{
	return in_verbs_header(file) || (file && strstr(file, "/usr/include/"));
}

struct location {
	const char *function;
	const char *file;
	int line;
};

static void move_to_caller(struct location *location, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Word line;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &index) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	location->file = dwarf_filesrc(files, index, NULL, NULL);
	location->line = (int)line;
}

/* Steps out of the verbs and other library code that was inlined, to the program's own line. */
static void read_debug_info(struct location *location, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	Dwarf_Die *innermost = NULL;
	Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &innermost) > 0 ?
			    dwarf_getscopes_die(innermost, &scopes) :
			    0;

	if (line && !dwarf_lineno(line, &location->line))
		location->file = dwarf_linesrc(line, NULL, NULL);
	for (int i = 0; i < count; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag == DW_TAG_inlined_subroutine && in_system_header(location->file)) {
			move_to_caller(location, unit, &scopes[i]);
		} else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram) {
			location->function = dwarf_diename(&scopes[i]) ?: location->function;
			break;
		}
	}
	free(innermost);
	free(scopes);
}

static struct location locate(Dwfl_Module *module, uint64_t return_address)
{
	uint64_t address = return_address - 1;
	struct location location = { 0 };
	GElf_Off offset;
	GElf_Sym symbol;
	Dwarf_Addr bias;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
	Dwarf_Die *unit = unit_at(module, address, &bias);

	/* In a stripped file, the nearest symbol is some other function's. */
	if (name && offset < symbol.st_size)
		location.function = name;
	if (unit)
		read_debug_info(&location, unit, address - bias);
	return location;
}

static bool is_inline_verb(const struct location *location)
{
	if (location->file)
		return in_verbs_header(location->file);

	/* "ibv_post_send", "___ibv_query_port", or in C++ "_ZL13ibv_post_send...". */
	const char *name = location->function ?: "";

	return !strncmp(name + strspn(name, "_ZL0123456789"), "ibv_", 4);
}

static char *copy(const char *text)
{
	return text ? duplicate_text(text, 1024) : NULL;
}

static void resolve(struct call_site *site, const struct module *module, struct place place)
{
	Dwfl_Module *image = module ? image_of(module) : NULL;

	site->offset = place.caller - (module ? module->bias : 0);
	site->module = module ? copy(module->path) : NULL;
	if (!image)
		return;

	struct location location = locate(image, site->offset);
	uint64_t outer = place.caller + place.up;

	if (place.up && is_inline_verb(&location) && outer >= module->start &&
	    outer < module->end) {
		site->offset += place.up;
		location = locate(image, site->offset);
	}
	site->function = copy(location.function);
	site->file = location.line ? copy(location.file) : NULL;
	site->line = location.line;
}

static uint64_t site_key(const struct module *module, struct place place)
{
	return hash_mix(hash_mix(module ? module->digest : 0, place.up),
			place.caller - (module ? module->bias : 0));
}

const struct call_site *frame_site(const struct process *process, struct place place)
{
	if (!place.caller)
		return NULL;

	const struct module *module = process_module(process, place.caller);
	struct call_site *site = map_get(&sites, site_key(module, place));

	if (!site && sites.count < MOST_SITES) {
		site = allocate(sizeof(*site));
		resolve(site, module, place);
		map_put(&sites, site_key(module, place), site);
	}
	return site;
}

static char *copy_unless_empty(const char *text, size_t length)
{
	return length ? duplicate_text(text, length) : NULL;
}

static void learn_site(const struct process *process, const call_site_event *event)
{
	const struct module *module = process_module(process, event->address);
	uint64_t key = site_key(module, (struct place){ event->address, event->up });
	const char *tab = memchr(event->names, '\t', event->head.tail);

	if (!module || !tab || map_get(&sites, key) || sites.count >= MOST_SITES)
		return;

	struct call_site *site = allocate(sizeof(*site));

	site->function = copy_unless_empty(event->names, tab - event->names);
	site->file = copy_unless_empty(tab + 1, event->names + event->head.tail - tab - 1);
	site->line = (int)event->line;
	site->module = copy(module->path);
	site->offset = event->address - module->bias;
	map_put(&sites, key, site);
}

const struct call_site *call_site_of(const struct process *process, struct place place)
{
	return names_stack(place.up) ? stack_site(process, place) : frame_site(process, place);
}

void symbols_learn(const struct process *process, const struct record *record)
{
	if (record->event == EVENT_call_stack)
		stacks_learn(process, (const call_stack_event *)record);
	if (record->event == EVENT_call_site)
		learn_site(process, (const call_site_event *)record);
}

void symbols_free(void)
{
	stacks_free();
	map_for_each(struct call_site, site, &sites) {
		free(site->function);
		free(site->file);
		free(site->module);
		free(site);
	}
	map_for_each(struct image, image, &images) {
		dwfl_end(image->dwfl);
		free(image);
	}
	map_free(&sites);
	map_free(&images);
}
