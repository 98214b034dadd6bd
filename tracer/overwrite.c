// SPDX-License-Identifier: MIT
#include "overwrite.h"

#include <elf.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "host/program.h"
#include "lttng/destination.h"
#include "status.h"
#include "text/message.h"

struct output_path {
	const char *option;
	const char *path;
};

static bool same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool names_file(const char *path, const struct stat *file)
{
	struct stat status;

	return !stat(path, &status) && same_file(&status, file);
}

/* An earlier report that was saved beside a trace is text, and may be replaced. */
static bool is_part_of_trace(const char *directory, const struct stat *file, bool is_binary)
{
	FTS *walk = fts_open((char *[]){ (char *)directory, NULL }, FTS_LOGICAL, NULL);
	bool found = false;

	for (const FTSENT *entry; walk && !found && (entry = fts_read(walk));) {
		found = entry->fts_info == FTS_F && same_file(entry->fts_statp, file) &&
			(is_binary || !strcmp(entry->fts_name, "metadata") ||
			 !strcmp(entry->fts_name, COUNT_FILE));
	}
	if (walk)
		fts_close(walk);
	return found;
}

static const char *role_in_run(const struct options *options, const struct stat *file)
{
	char program[PATH_MAX];
	struct stat input;

	if (!options->operand_count)
		return NULL;
	if (program_find(program, options->operands[0], getenv("PATH")) &&
	    names_file(program, file))
		return "the program to run";
	for (int i = 1; i < options->operand_count; i++) {
		const char *value = strchr(options->operands[i], '=');

		if (names_file(options->operands[i], file) ||
		    (value && names_file(value + 1, file)))
			return "an argument of the program";
	}
	return !fstat(STDIN_FILENO, &input) && same_file(&input, file) ? "the program's input" :
									 NULL;
}

static const char *role_in_report(const struct options *options, const struct stat *file,
				  bool is_binary)
{
	for (int i = 0; i < options->operand_count; i++) {
		if (names_file(options->operands[i], file))
			return "a source of this report";
		if (is_part_of_trace(options->operands[i], file, is_binary))
			return "part of a source of this report";
	}
	return NULL;
}

/* Returns what an existing file is to the run, or NULL if it may be replaced. */
static const char *role_of(const struct options *options, const char *path)
{
	struct stat file;
	char start[512];

	if (stat(path, &file) || !S_ISREG(file.st_mode))
		return NULL;

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, start, sizeof(start));

	if (fd >= 0)
		close(fd);

	const char *role =
		options->command == COMMAND_REPORT ?
			role_in_report(options, &file, length > 0 && memchr(start, 0, length)) :
			role_in_run(options, &file);

	if (!role && length >= SELFMAG && !memcmp(start, ELFMAG, SELFMAG))
		return "a program, a library or a core file";
	return role;
}

static bool stat_directory_of(const char *path, struct stat *directory)
{
	char *copy = duplicate_text(path, strlen(path));
	bool found = !stat(dirname(copy), directory);

	free(copy);
	return found;
}

static const char *last_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Neither needs to exist yet. */
static bool same_destination(const char *one, const char *other)
{
	struct stat first;
	struct stat second;

	if (!stat(one, &first))
		return S_ISREG(first.st_mode) && names_file(other, &first);
	return !strcmp(last_name(one), last_name(other)) && stat_directory_of(one, &first) &&
	       stat_directory_of(other, &second) && same_file(&first, &second);
}

void refuse_to_overwrite_inputs(const struct options *options)
{
	const struct output_path outputs[] = {
		{ "-o", options_output_is_file(options) ? options->output : NULL },
		{ "--perfetto", options->perfetto },
		{ "-w", options->write_capture },
	};

	for (size_t i = 0; i < COUNT(outputs); i++) {
		const char *path = outputs[i].path;
		const char *role = path ? role_of(options, path) : NULL;

		if (role)
			exit_with_message(EXIT_OURS,
					  "%s would overwrite %s, which is %s; name a new file",
					  outputs[i].option, path, role);
		for (size_t earlier = 0; path && earlier < i; earlier++) {
			if (outputs[earlier].path && same_destination(outputs[earlier].path, path))
				exit_with_message(EXIT_OURS, "%s and %s both name %s",
						  outputs[earlier].option, outputs[i].option, path);
		}
	}
}
