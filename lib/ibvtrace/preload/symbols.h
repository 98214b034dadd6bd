/* SPDX-License-Identifier: MIT */
/* The functions that we export in place of rdma-core's, and finding the real ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "loader.h"

struct symbol {
	const char *name;
	const char *version; /* NULL if the library has no versions */
	void *hook;
	bool is_default; /* a lookup without a version finds the hook */
	void *global;	 /* the real function, if it is in the global scope */
	void *first;	 /* otherwise, the one that was found first */
};

/*
 * Exports hook_NAME as NAME, with only its default version: users of an older version reach the
 * library's compatibility code, which calls this one.
 */
#define HOOK_AS(type, name, at, version)                                        \
	__attribute__((visibility("default"))) type hook_##name;                \
	__asm__(".symver hook_" #name ", " #name at version);                   \
	static struct symbol symbol_##name IN_SECTION("ibvtrace_symbols") = {   \
		#name, version, (void *)hook_##name, sizeof(at) == sizeof("@@") \
	}
#define HOOK(name, version) HOOK_AS(typeof(name), name, "@@", version)

/*
 * Any library may have an rread() or an rbind(). This catches only those who ask for librdmacm's.
 */
#define RSOCKET_HOOK(name) HOOK_AS(typeof(name), name, "@", "RDMACM_1.0")

/* Starts the hook of a function that older headers do not declare. */
#define NEWER_HOOK(result, name, version, ...)                     \
	HOOK_AS(typeof(result(__VA_ARGS__)), name, "@@", version); \
	result hook_##name(__VA_ARGS__)

/* Declares the hook of a function of a library that has no symbol versions. */
#define PLAIN_HOOK(result, name, ...)                                                          \
	__attribute__((visibility("default"))) result hook_##name(__VA_ARGS__) __asm__(#name); \
	static result alias_##name(__VA_ARGS__) __attribute__((alias(#name)));                 \
	static struct symbol symbol_##name IN_SECTION(                                         \
		"ibvtrace_symbols") = { #name, NULL, (void *)alias_##name, true }

/* A function that we call for ourselves. imported() is NULL if it is not loaded. */
#define IMPORT(name, version) static struct symbol import_##name = { #name, version }
#define imported(name) ((typeof(&name))symbol_find(&import_##name, NULL))

/* The function that `caller` would have reached without us, or NULL. */
void *symbol_find(struct symbol *symbol, const void *caller);

/* The same, but a missing function is one that fails with ENOSYS. */
void *symbol_real(struct symbol *symbol, const void *caller, bool returns_pointer);

/* The real function in the global scope, or NULL. */
void *symbol_find_global(struct symbol *symbol);

/* Offers a function that dlsym() found. Returns whether the hook will call that one. */
bool symbol_accepts(struct symbol *symbol, void *function);

/* NULL if we have no hook of that name. */
struct symbol *symbol_named(const char *name);
