// SPDX-License-Identifier: MIT
/*
 * dlsym() and dlvsym(), for programs that load the verbs by hand, as NCCL does.
 *
 * The C library picks the scope of RTLD_NEXT and RTLD_DEFAULT by the return address, so these must
 * not be wrapped. trampoline.S asks here where to go, and jumps there with the stack as it found
 * it.
 */
#include <dlfcn.h>
#include <errno.h>

#include "loader.h"
#include "symbols.h"

void *route_dlsym(void *handle, const char *name, const char *unused, const void *caller);
void *route_dlvsym(void *handle, const char *name, const char *version, const void *caller);

/* Our export must not make a library seem loaded. Looking past it fails as the lookup should. */
static void *lookup_past_us(const char *name, const char *version)
{
	return real_lookup(RTLD_NEXT, name, version);
}

static void *lookup_in_library(void *handle, const char *name, const char *version)
{
	struct symbol *symbol = symbol_named(name);
	void *found = real_lookup(handle, name, version);

	if (found == symbol->hook)
		return lookup_past_us(name, version) ? found : NULL;
	if (!found)
		return NULL;

	int error = errno;
	bool ours = real_lookup(handle, name, symbol->version) == found &&
		    symbol_accepts(symbol, found);

	dlerror();
	errno = error;
	return ours ? symbol->hook : found;
}

static void *dlsym_in_library(void *handle, const char *name)
{
	return lookup_in_library(handle, name, NULL);
}

static void *dlsym_past_us(void *handle, const char *name)
{
	return lookup_past_us(name, NULL);
}

static void *dlvsym_past_us(void *handle, const char *name, const char *version)
{
	return lookup_past_us(name, version);
}

EARLY static struct symbol *hooked(void *handle, const char *name)
{
	struct symbol *symbol = symbol_named(name);

	return symbol && (symbol->is_default || handle != RTLD_NEXT) ? symbol : NULL;
}

/* Whether a search of the caller's own scope would have found the function without us. */
static bool in_scope(struct symbol *symbol, const void *caller)
{
	return symbol_find_global(symbol) ||
	       (!loader_in_main_program(caller) && loader_find_definition(symbol->name));
}

EARLY void *route_dlsym(void *handle, const char *name, const char *unused, const void *caller)
{
	struct symbol *symbol = hooked(handle, name);

	if (symbol && handle != RTLD_NEXT && handle != RTLD_DEFAULT)
		return (void *)dlsym_in_library;
	return symbol && !in_scope(symbol, caller) ? (void *)dlsym_past_us : (void *)real_dlsym();
}

EARLY void *route_dlvsym(void *handle, const char *name, const char *version, const void *caller)
{
	struct symbol *symbol = hooked(handle, name);

	if (symbol && handle != RTLD_NEXT && handle != RTLD_DEFAULT)
		return (void *)lookup_in_library;
	return symbol && !in_scope(symbol, caller) ? (void *)dlvsym_past_us : (void *)real_dlvsym();
}
