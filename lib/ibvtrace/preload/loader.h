/* SPDX-License-Identifier: MIT */
/* Reading the dynamic loader's tables, since asking it would mean calling our own dlsym(). */
#pragma once

#include <link.h>
#include <stdbool.h>

/* A sanitizer's runtime cannot serve its interceptors or checks while it is still starting. */
#define EARLY __attribute__((no_sanitize("address", "undefined", "thread")))

#ifdef __clang__
#define no_sanitize_global no_sanitize("address")
#else
#define no_sanitize_global
#endif

/* A section that is walked as an array, so nothing may pad its members or align them further. */
#define IN_SECTION(name) __attribute__((used, section(name), aligned(8), no_sanitize_global))

typedef void *dlsym_function(void *handle, const char *name);
typedef void *dlvsym_function(void *handle, const char *name, const char *version);

/* These work before any constructor has run: sanitizers call dlsym() that early. */
bool same_text(const char *a, const char *b);
dlsym_function *real_dlsym(void);
dlvsym_function *real_dlvsym(void);

/* dlvsym(), or dlsym() if `version` is NULL. RTLD_NEXT means after the preload. */
void *real_lookup(void *handle, const char *name, const char *version);

/* Some version of a function, in any loaded object but ours; or NULL. */
void *loader_find_definition(const char *name);

/* As dl_iterate_phdr(), whose lock a forked child would inherit in any state. */
void loader_iterate(int (*visit)(struct dl_phdr_info *info, size_t size, void *context),
		    void *context);
void loader_before_fork(void);
void loader_after_fork(bool in_child);

/* Whether two addresses are in one loaded object. */
bool loader_same_object(const void *one, const void *other);
bool loader_is_ours(const void *address);
bool loader_in_main_program(const void *address);
