#include "launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/memory.h"
#include "status.h"
#include "text/escape.h"
#include "text/message.h"

#define PRELOAD "libibvtrace.so"
#define MOST_INTERPRETERS 4

char *module_path(const char *name, const char *in_build)
{
	char *self = realpath("/proc/self/exe", NULL);
	const char *folder = self ? dirname(self) : ".";
	struct buf candidates[3] = { 0 };
	char *found = NULL;

	buf_printf(&candidates[0], "%s/../%s/%s", folder, in_build, name);
	buf_printf(&candidates[1], "%s/%s/%s", folder, MODULES_FROM_BINDIR, name);
	buf_printf(&candidates[2], "%s/%s", MODULES_DIR, name);
	for (size_t i = 0; i < COUNT(candidates); i++) {
		found = found ?: realpath(buf_text(&candidates[i]), NULL);
		buf_free(&candidates[i]);
	}
	free(self);
	if (!found)
		exit_with_message(EXIT_OURS, "cannot find %s in %s, or beside this program", name,
				  MODULES_DIR);
	return found;
}

static void prepend(const char *variable, const char *item)
{
	const char *old = getenv(variable);
	struct buf value = { 0 };

	if (old && !strncmp(old, item, strlen(item)) && strchr(":", old[strlen(item)]))
		return;
	buf_printf(&value, "%s%s%s", item, old && *old ? ":" : "", old ?: "");
	if (setenv(variable, buf_text(&value), 1))
		exit_with_errno(EXIT_OURS, "cannot set %s", variable);
	buf_free(&value);
}

void launch_preload(const char *library)
{
	prepend("LD_PRELOAD", library);
}

static void set_environment(void)
{
	char *path = module_path(PRELOAD, "lib/ibvtrace/preload");

	if (strpbrk(path, ":;$"))
		exit_with_message(
			EXIT_OURS,
			"the loader cannot preload from a path with ':', ';' or '$' in it: %s",
			path);
	/* LD_PRELOAD splits at spaces, and LD_LIBRARY_PATH does not. */
	if (strchr(path, ' ')) {
		prepend("LD_LIBRARY_PATH", dirname(path));
		prepend("LD_PRELOAD", PRELOAD);
	} else {
		prepend("LD_PRELOAD", path);
	}
	/* AddressSanitizer otherwise refuses to start behind another library. */
	prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
	free(path);
}

static const char *shown(struct buf *out, const char *text)
{
	buf_escaped(out, text, strlen(text));
	return buf_text(out);
}

int launch_exec(char *const *argv)
{
	struct buf name = { 0 };

	set_environment();
	execvp(argv[0], argv);

	int error = errno;

	print_message("cannot run %s: %s", shown(&name, argv[0]), strerror(error));
	buf_free(&name);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool find_program(struct buf *path, const char *program)
{
	const char *folders = strchr(program, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";

	for (const char *end;; folders = end + 1) {
		struct stat status;

		end = strchrnul(folders, ':');
		path->length = 0;
		buf_printf(path, "%.*s%s%s", (int)(end - folders), folders,
			   end > folders ? "/" : "", program);
		if (!access(buf_text(path), X_OK) && !stat(path->data, &status) &&
		    S_ISREG(status.st_mode))
			return true;
		if (!*end)
			return false;
	}
}

/* Replaces the path of a script with that of its interpreter. */
static bool follow_interpreter(struct buf *path)
{
	int fd = open(buf_text(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char line[256] = "";

	if (fd < 0)
		return false;

	bool script = read(fd, line, sizeof(line) - 1) > 2 && !strncmp(line, "#!", 2);
	const char *name = line + 2 + strspn(line + 2, " \t");

	close(fd);
	if (script) {
		path->length = 0;
		buf_bytes(path, name, strcspn(name, " \t\n"));
	}
	return script;
}

static const char *privilege_obstacle(const char *path)
{
	struct statvfs filesystem;
	struct stat status;

	if (stat(path, &status) || (!statvfs(path, &filesystem) && filesystem.f_flag & ST_NOSUID))
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "is setuid, so the loader ignores preloads";
	if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
		return "is setgid, so the loader ignores preloads";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so the loader ignores preloads";
	return NULL;
}

static const char *linking_obstacle(Elf *elf)
{
	size_t count;
	GElf_Phdr header;

	if (elf_kind(elf) != ELF_K_ELF || elf_getphdrnum(elf, &count))
		return NULL;
	if (gelf_getclass(elf) != ELFCLASS64)
		return "is a 32-bit program";
	for (size_t i = 0; i < count; i++) {
		if (gelf_getphdr(elf, (int)i, &header) && header.p_type == PT_INTERP)
			return NULL;
	}
	return "is statically linked, so nothing can be preloaded into it";
}

static const char *obstacle(const char *path)
{
	const char *found = privilege_obstacle(path);
	/* The loader itself has no interpreter either, but can be run as a program. */
	int fd = found || strstr(path, "/ld-") ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return found;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	found = linking_obstacle(elf);
	elf_end(elf);
	close(fd);
	return found;
}

void launch_check(const char *program)
{
	struct buf path = { 0 };
	struct buf name = { 0 };

	if (find_program(&path, program)) {
		for (int i = 0; i < MOST_INTERPRETERS && follow_interpreter(&path); i++)
			continue;

		const char *reason = obstacle(buf_text(&path));

		if (reason)
			print_message(
				"%s %s: it runs untraced. 'ibvtrace kernel' can see part of what it does",
				shown(&name, path.data), reason);
	}
	buf_free(&path);
	buf_free(&name);
}

int exit_status_of(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	int number = WTERMSIG(wait_status);
	sigset_t set;

	/* A core of ours would overwrite the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}
