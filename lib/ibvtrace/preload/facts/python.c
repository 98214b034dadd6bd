// SPDX-License-Identifier: MIT
/*
 * The Python frames of the calling thread. The thread may have released the GIL, so nothing here
 * allocates or counts references. Its own frames cannot change while it is in our code.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../loader.h"
#include "stack.h"

#define MOST_FRAMES 16
/* Frames with this owner and above stand for C code. */
#define FIRST_C_OWNER 3

/*
 * From 3.13 on, _PyRuntime starts with a table of the interpreter's offsets, for debuggers. These
 * are the places in that table, which are fixed within a minor version.
 */
static const struct places {
	uint8_t minor, current_frame, previous, code, owner, file, name;
} versions[] = {
	{ 13, 23, 29, 30, 33, 35, 36 },
	{ 14, 26, 32, 33, 36, 40, 41 },
};

static struct {
	bool sought;
	void *(*thread_state)(void);
	int (*is_finalizing)(void);
	void (*dump_traceback)(int fd, void *thread); /* up to 3.12 */
	const uint64_t *offsets;
	int (*frame_line)(const void *frame);
	ssize_t (*text_length)(const void *text);
	uint32_t (*text_character)(const void *text, ssize_t index);
} python;

static void find_interpreter(void)
{
	python.thread_state = loader_find_definition("PyGILState_GetThisThreadState");
	if (python.thread_state) {
		python.is_finalizing = loader_find_definition("Py_IsFinalizing") ?:
					       loader_find_definition("_Py_IsFinalizing");
		python.dump_traceback = loader_find_definition("_Py_DumpTraceback");
		python.frame_line = loader_find_definition("PyUnstable_InterpreterFrame_GetLine");
		python.text_length = loader_find_definition("PyUnicode_GetLength");
		python.text_character = loader_find_definition("PyUnicode_ReadChar");
		if (!python.dump_traceback && python.frame_line)
			python.offsets = real_dlsym()(RTLD_DEFAULT, "_PyRuntime");
	}
	store_release(python.sought, true);
}

/* A frame that does not fit is left out. */
static size_t add_frame(char *text, size_t room, long line, const char *function, const char *file)
{
	int length = snprintf(text, room, "%ld\t%s\t%s\n", line, function, file);

	return (size_t)length < room ? (size_t)length : 0;
}

/* The interpreter writes lines like:   File "train.py", line 12 in step */
static size_t from_traceback(void *thread, char *text, size_t size)
{
	int fd = memfd_create("traceback", MFD_CLOEXEC);
	char dump[4096] = "";
	size_t length = 0;

	if (fd < 0)
		return 0;
	python.dump_traceback(fd, thread);
	(void)!pread(fd, dump, sizeof(dump) - 1, 0);
	close(fd);
	for (char *line = dump, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';

		char *file = strstr(line, "File \"");
		char *number = file ? strstr(file, "\", line ") : NULL;
		char *function = number ? strstr(number, " in ") : NULL;

		if (!function)
			continue;
		*number = '\0';
		length += add_frame(text + length, size - length,
				    strtol(number + strlen("\", line "), NULL, 10),
				    function + strlen(" in "), file + strlen("File \""));
	}
	return length;
}

/* The low bits of a reference to code can be tags. */
static const char *pointer_in(const char *object, uint8_t place)
{
	return (const char *)(*(const uintptr_t *)(object + python.offsets[place]) & ~(uintptr_t)3);
}

/* As the interpreter's own tracebacks do, this escapes what is not printable ASCII. */
static const char *ascii_of(const void *string, char *text, size_t size)
{
	size_t length = 0;

	*text = '\0';
	for (ssize_t i = 0; i < python.text_length(string) && length < size; i++) {
		uint32_t character = python.text_character(string, i);

		length += character >= ' ' && character <= '~' ?
				  snprintf(text + length, size - length, "%c", character) :
				  snprintf(text + length, size - length, "\\u%04x", character);
	}
	return text;
}

static size_t from_frames(const struct places *places, const void *thread, char *text, size_t size)
{
	const char *frame = pointer_in(thread, places->current_frame);
	size_t length = 0;
	char function[128];
	char file[512];

	for (int i = 0; frame && i < MOST_FRAMES;
	     i++, frame = pointer_in(frame, places->previous)) {
		if (frame[python.offsets[places->owner]] >= FIRST_C_OWNER)
			continue;

		const char *code = pointer_in(frame, places->code);

		length += add_frame(
			text + length, size - length, python.frame_line(frame),
			ascii_of(pointer_in(code, places->name), function, sizeof(function)),
			ascii_of(pointer_in(code, places->file), file, sizeof(file)));
	}
	return length;
}

size_t python_stack(char *text, size_t size)
{
	if (!load_acquire(python.sought))
		find_interpreter();

	/*
	 * An interpreter that shuts down frees the state of its daemon threads, which run on in C.
	 */
	if (!python.is_finalizing || python.is_finalizing())
		return 0;

	void *thread = python.thread_state();

	if (thread && python.dump_traceback)
		return from_traceback(thread, text, size);
	for (size_t i = 0; thread && python.offsets && i < COUNT(versions); i++) {
		/* The table's second word is PY_VERSION_HEX. */
		if (python.offsets[1] >> 16 == (3U << 8 | versions[i].minor))
			return from_frames(&versions[i], thread, text, size);
	}
	return 0;
}
