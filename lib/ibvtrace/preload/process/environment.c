// SPDX-License-Identifier: MIT
#include "environment.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "host/launcher.h"
#include "ibvtrace/segment.h"

/* Set in a child whose parent did not give it our variables. */
#define ENV_ADDED ENV_PREFIX "ADDED"
#define MOST_LIST_BYTES 8192

static struct {
	bool saved;
	char *variables[MOST_SETTINGS + 1];
	char text[8192];
} settings;

static bool is_ours(const char *variable)
{
	return !strncmp(variable, ENV_PREFIX, strlen(ENV_PREFIX));
}

static bool same_name(const char *one, const char *other)
{
	return !strncmp(one, other, strcspn(one, "=") + 1);
}

/* They are copied, as servers clear their environment or write their title over it. */
static void save_settings(void)
{
	size_t count = 0;
	size_t used = 0;

	settings.saved = true;
	for (char **each = environ; each && *each && !getauxval(AT_SECURE); each++) {
		size_t size = strlen(*each) + 1;

		if (!is_ours(*each) || same_name(*each, ENV_ADDED "=") || count == MOST_SETTINGS ||
		    size > sizeof(settings.text) - used)
			continue;
		settings.variables[count++] = memcpy(settings.text + used, *each, size);
		used += size;
	}
}

const char *setting(const char *name)
{
	/* Another library's constructor can make a call before ours has run. */
	if (!settings.saved)
		save_settings();
	return environment_value(settings.variables, name);
}

/* Returns a variable without our item at the front of its list, or NULL if that was all of it. */
static char *without_item(char *variable, const char *item)
{
	size_t start = strcspn(variable, "=") + 1;

	if (strncmp(variable + start, item, strlen(item)) != 0)
		return variable;

	const char *rest = variable + start + strlen(item);
	char *shorter = *rest == ':' ? malloc(start + strlen(rest)) : NULL;

	if (!shorter)
		return *rest ? variable : NULL;
	memcpy(mempcpy(shorter, variable, start), rest + 1, strlen(rest));
	return shorter;
}

/*
 * This does not use unsetenv(), which a shell may define itself. It also leaves the first array as
 * it is, since some runtimes find the auxiliary vector at its end.
 */
static void remove_settings(void)
{
	char **kept =
		calloc(environment_joined_size(environ, &(struct additions){ 0 }), sizeof(*kept));
	size_t count = 0;

	for (char **each = environ; kept && *each; each++) {
		char *variable = is_ours(*each) ? NULL : *each;

		if (variable && same_name(variable, "LD_PRELOAD="))
			variable = without_item(variable, setting(ENV_PRELOAD));
		else if (variable && same_name(variable, "ASAN_OPTIONS="))
			variable = without_item(variable, ASAN_OPTION);
		if (variable)
			kept[count++] = variable;
	}
	environ = kept ?: environ;
}

__attribute__((constructor)) static void read_environment(void)
{
	if (setting(ENV_PRELOAD) && environment_value(environ, ENV_ADDED))
		remove_settings();
}

static size_t list_size(char *const *environment, const char *name, const char *item)
{
	const char *old = environment_value(environment, name);

	if (old && strstr(old, item))
		return 0;
	return strlen(name) + strlen(item) + strlen(old ?: "") + sizeof("=:");
}

/* Returns where the next list can go. */
static char *add_to_list(struct additions *additions, char *list, char *const *environment,
			 const char *name, const char *item)
{
	const char *old = environment_value(environment, name);

	if (!list_size(environment, name, item))
		return list;
	additions->variables[additions->count++] = list;
	list = stpcpy(stpcpy(stpcpy(list, name), "="), item);
	if (old)
		list = stpcpy(stpcpy(list, ":"), old);
	return list + 1;
}

static const char *preload_for(char *const *environment)
{
	return environment_value(environment, ENV_PRELOAD) ?: setting(ENV_PRELOAD) ?: "";
}

static size_t lists_size(char *const *environment)
{
	return list_size(environment, "LD_PRELOAD", preload_for(environment)) +
	       list_size(environment, "ASAN_OPTIONS", ASAN_OPTION);
}

/* This is the length of an array on the stack, so it is never 0. */
size_t environment_lists_size(char *const *environment)
{
	size_t size = lists_size(environment);

	return size && size <= MOST_LIST_BYTES ? size : 1;
}

static bool has_variable(char *const *environment, const char *variable)
{
	for (; environment && *environment; environment++) {
		if (same_name(variable, *environment))
			return true;
	}
	return false;
}

bool environment_lacks(char *const *environment, struct additions *additions, char *lists,
		       size_t room)
{
	const char *preload = preload_for(environment);

	additions->count = 0;
	if (!*preload || !setting(ENV_PRELOAD) || lists_size(environment) > room)
		return false;
	for (char **each = settings.variables; *each; each++) {
		if (!has_variable(environment, *each))
			additions->variables[additions->count++] = *each;
	}
	lists = add_to_list(additions, lists, environment, "LD_PRELOAD", preload);
	add_to_list(additions, lists, environment, "ASAN_OPTIONS", ASAN_OPTION);
	if (!additions->count)
		return false;
	additions->variables[additions->count++] = ENV_ADDED "=1";
	return true;
}

size_t environment_joined_size(char *const *environment, const struct additions *additions)
{
	size_t size = additions->count + 1;

	for (; environment && *environment; environment++)
		size++;
	return size;
}

void environment_join(char **joined, char *const *environment, const struct additions *additions)
{
	size_t count = 0;

	for (; environment && *environment; environment++)
		joined[count++] = *environment;
	for (size_t i = 0; i < additions->count; i++) {
		size_t at = 0;

		/* A list stays in its place, so that the child's variables keep their order. */
		while (at < count && !same_name(additions->variables[i], joined[at]))
			at++;
		joined[at] = (char *)additions->variables[i];
		count += at == count;
	}
	joined[count] = NULL;
}
