// SPDX-License-Identifier: MIT
#include "symbols.h"

#include <dlfcn.h>
#include <link.h>

#include "loader.h"
#include "tracer.h"

#define CACHE_SIZE 512

extern struct symbol __start_ibvtrace_symbols[] __attribute__((visibility("hidden")));
extern struct symbol __stop_ibvtrace_symbols[] __attribute__((visibility("hidden")));

/* By call site. `check` is the key XOR the function, so that a torn entry matches nothing. */
static struct {
	uintptr_t check;
	void *function;
} cache[CACHE_SIZE];

/* The copy of the library that this thread is working with. */
static __thread const void *last_function __attribute__((tls_model("initial-exec")));

/* It uses no C library function, since a sanitizer looks names up before those can be called. */
EARLY struct symbol *symbol_named(const char *name)
{
	for (struct symbol *each = __start_ibvtrace_symbols; each < __stop_ibvtrace_symbols;
	     each++) {
		if (same_text(each->name, name))
			return each;
	}
	return NULL;
}

/* We keep the function's address, so its library must never be unloaded. */
static void *pinned(void *function)
{
	Dl_info info;

	if (function && dladdr(function, &info))
		dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	return function;
}

static void *find_from(const char *library, const struct symbol *symbol)
{
	void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	void *function = handle ? real_lookup(handle, symbol->name, symbol->version) : NULL;

	/* A hook of this preload, or of another copy of it, would only call back here. */
	if (function && loader_same_object(function, real_lookup(handle, "dlvsym", NULL)))
		function = NULL;
	if (handle)
		dlclose(handle);
	return loader_is_ours(function) ? NULL : pinned(function);
}

static void *find_near(const void *address, const struct symbol *symbol)
{
	Dl_info info;

	return address && dladdr(address, &info) ? find_from(info.dli_fname, symbol) : NULL;
}

static void *find_anywhere(const struct symbol *symbol)
{
	return find_near(loader_find_definition(symbol->name), symbol);
}

void *symbol_find_global(struct symbol *symbol)
{
	if (!load_relaxed(symbol->global))
		store_relaxed(symbol->global,
			      pinned(real_lookup(RTLD_NEXT, symbol->name, symbol->version)));
	return load_relaxed(symbol->global);
}

bool symbol_accepts(struct symbol *symbol, void *function)
{
	if (symbol_find_global(symbol))
		return symbol_find_global(symbol) == function;
	if (!load_relaxed(symbol->first))
		store_relaxed(symbol->first, pinned(function));
	return load_relaxed(symbol->first) == function;
}

/*
 * A library that was loaded with RTLD_LOCAL is not in RTLD_NEXT's scope, and there can be several
 * copies of it under different names. The right one is among the caller's dependencies.
 */
static void *resolve(struct symbol *symbol, const void *caller)
{
	struct saved_state saved_state = save_state();
	void *function = symbol_find_global(symbol);

	if (!function)
		function = find_near(caller, symbol);
	if (!function)
		function = load_relaxed(symbol->first);
	if (!function)
		function = find_anywhere(symbol);
	if (!load_relaxed(symbol->first))
		store_relaxed(symbol->first, function);
	dlerror();
	restore_state(saved_state);
	return function;
}

void *symbol_find(struct symbol *symbol, const void *caller)
{
	void *function = load_relaxed(symbol->global);

	if (likely(function))
		return function;

	/* Our own calls, and the library's tail calls, stay in the copy that was last called. */
	bool inner = !caller || loader_is_ours(caller);

	if (inner)
		caller = last_function;

	uintptr_t key = (uintptr_t)caller ^ (uintptr_t)symbol << 20;
	typeof(cache[0]) *entry = &cache[key * 0x9e3779b97f4a7c15 >> 55];

	function = load_relaxed(entry->function);
	if (!function || load_relaxed(entry->check) != (key ^ (uintptr_t)function)) {
		function = resolve(symbol, caller);
		store_relaxed(entry->function, function);
		store_relaxed(entry->check, key ^ (uintptr_t)function);
	}
	if (!inner)
		last_function = function;
	return function;
}

static long missing_number(void)
{
	errno = ENOSYS;
	return -1;
}

static void *missing_pointer(void)
{
	errno = ENOSYS;
	return NULL;
}

void *symbol_real(struct symbol *symbol, const void *caller, bool returns_pointer)
{
	void *function = self.substitute ?: symbol_find(symbol, caller);

	if (likely(function))
		return function;
	return returns_pointer ? (void *)missing_pointer : (void *)missing_number;
}
