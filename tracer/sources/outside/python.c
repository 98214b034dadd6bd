// SPDX-License-Identifier: MIT
/*
 * The process runs on while we read, and may be a build with other structures than those below. So
 * every walk is bounded, and a frame counts only if it points to a code object.
 */
#include "python.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbols.h"

#define MOST_THREADS 1024
#define MOST_FRAMES 256
#define MOST_CHARACTERS 300
#define MOST_TABLE_BYTES (1 << 20)

/* Offsets that are the same in all versions. */
#define OBJECT_TYPE 8
#define OBJECT_LENGTH 16
#define BYTES_DATA 32
#define STRING_STATE 32
#define NEXT_THREAD 8
/* Frames with this owner and above stand for C code. */
#define FIRST_C_OWNER 3

/* Offsets in 64-bit CPython, from the headers in its Include/internal. */
static const struct layout {
	uint16_t minor;
	uint16_t interpreter;			   /* in _PyRuntimeState */
	uint16_t threads;			   /* in PyInterpreterState */
	uint16_t tid, cframe, frame;		   /* in PyThreadState, or its _PyCFrame */
	uint16_t previous, code, position, owner;  /* in a frame */
	uint16_t file, name, line, table, opcodes; /* in PyCodeObject */
	uint16_t ascii, wide;			   /* where a string's characters start */
} layouts[] = {
	// clang-format off
	{  8,  40,    8,   0,  0, 24, 24, 32, 104,  0, 104, 112, 40, 120,   0, 48, 72 },
	{  9,  40,    8,   0,  0, 24, 24, 32, 104,  0, 104, 112, 40, 120,   0, 48, 72 },
	{ 10,  40,    8,   0,  0, 24, 24, 32,  96,  0, 104, 112, 40, 120,   0, 48, 72 },
	{ 11,  48,   16, 160, 56,  8, 48, 32,  56, 69, 112, 120, 72, 136, 184, 48, 72 },
	{ 12,  48,   72, 144, 56,  0,  8,  0,  56, 70, 112, 120, 68, 136, 192, 40, 56 },
	{ 13, 640, 7344, 160,  0, 72,  8,  0,  56, 70, 112, 120, 68, 136, 200, 40, 56 },
	{ 14, 816, 7344, 160,  0, 72,  8,  0,  56, 74, 112, 120, 68, 136, 208, 40, 56 },
	// clang-format on
};

/* The interpreter is in python3.N or libpython3.N.so. */
static int search_module(Dwfl_Module *module, void **user, const char *path, Dwarf_Addr base,
			 void *context)
{
	const char *version = strstr(basename(path), "python3.");
	long minor = version ? strtol(version + strlen("python3."), NULL, 10) : 0;
	struct python *python = context;

	for (int i = minor ? dwfl_module_getsymtab(module) : 0; i-- > 0;) {
		GElf_Word section;
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);

		if (name && section != SHN_UNDEF && !strcmp(name, "_PyRuntime"))
			python->runtime = address;
		if (name && section != SHN_UNDEF && !strcmp(name, "PyCode_Type"))
			python->code_type = address;
	}
	if (!python->runtime || !python->code_type)
		return DWARF_CB_OK;
	for (size_t i = 0; i < COUNT(layouts); i++) {
		if (layouts[i].minor == minor)
			python->layout = &layouts[i];
	}
	return DWARF_CB_ABORT;
}

struct python python_find(Dwfl *dwfl, pid_t pid, int memory)
{
	struct python python = { .pid = pid, .memory = memory };

	dwfl_getmodules(dwfl, search_module, &python, 0);
	return python;
}

/* What cannot be read is 0. */
static uint64_t read_number(const struct python *python, uint64_t address, size_t size)
{
	uint64_t number = 0;

	(void)!pread(python->memory, &number, size, (off_t)address);
	return number;
}

static uint64_t read_word(const struct python *python, uint64_t address)
{
	return read_number(python, address, sizeof(uint64_t));
}

/* Before 3.11 a thread's state lacks its id, but the main thread's is the last in the list. */
static uint64_t find_thread(const struct python *python, pid_t tid)
{
	const struct layout *layout = python->layout;
	uint64_t interpreter = read_word(python, python->runtime + layout->interpreter);
	uint64_t thread = read_word(python, interpreter + layout->threads);

	for (int i = 0; thread && i < MOST_THREADS; i++) {
		uint64_t next = read_word(python, thread + NEXT_THREAD);

		if (layout->tid ? read_word(python, thread + layout->tid) == (uint64_t)tid :
				  tid == python->pid && !next)
			return thread;
		thread = next;
	}
	return 0;
}

/* As the interpreter's own tracebacks do, this escapes what is not printable ASCII. */
static void buf_string(struct buf *out, const struct python *python, uint64_t string)
{
	uint64_t state = read_number(python, string + STRING_STATE, 1);
	uint64_t length = read_word(python, string + OBJECT_LENGTH);
	size_t width = state >> 2 & 7;
	bool is_compact = state & 1 << 5;
	bool is_ascii = state & 1 << 6;
	uint8_t bytes[MOST_CHARACTERS * sizeof(uint32_t)];
	ssize_t size = !is_compact || width > sizeof(uint32_t) ?
			       0 :
			       pread(python->memory, bytes,
				     width * (length < MOST_CHARACTERS ? length : MOST_CHARACTERS),
				     (off_t)(string + (is_ascii ? python->layout->ascii :
								  python->layout->wide)));

	for (ssize_t at = 0; at < size; at += (ssize_t)width) {
		uint32_t character = 0;

		memcpy(&character, bytes + at, width);
		if (character >= ' ' && character <= '~')
			buf_char(out, (char)character);
		else
			buf_printf(out, "\\u%04x", character);
	}
}

/* Up to 3.10, each pair of bytes steps through the code and through the lines. */
static int64_t lines_by_pairs(const uint8_t *table, size_t size, int64_t offset, int minor)
{
	int64_t lines = 0;

	for (size_t at = 0; at + 1 < size && offset >= 0; at += 2) {
		offset -= table[at];
		/* In 3.10 a step of lines comes before its code, and -128 marks code without a
		 * line. */
		if (minor == 10 ? (int8_t)table[at + 1] != INT8_MIN : offset >= 0)
			lines += (int8_t)table[at + 1];
	}
	return lines;
}

static int64_t signed_varint(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size && i < 6; i++) {
		value |= (uint64_t)(bytes[i] & 63) << 6 * i;
		if (!(bytes[i] & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11 on, an entry starts with a byte 1KKKKLLL: its kind, and its code units less one. */
static int64_t lines_by_entries(const uint8_t *table, size_t size, int64_t offset)
{
	int64_t lines = 0;

	for (size_t at = 0; at < size && offset >= 0; at++) {
		int kind = table[at] >> 3 & 15;

		if (!(table[at] & 0x80))
			continue;
		if (kind == 13 || kind == 14)
			lines += signed_varint(table + at + 1, size - at - 1);
		else if (kind == 11 || kind == 12)
			lines += kind - 10;
		offset -= 2L * ((table[at] & 7) + 1);
	}
	return lines;
}

static int64_t line_of(const struct python *python, uint64_t frame, uint64_t code)
{
	const struct layout *layout = python->layout;
	uint64_t position = read_word(python, frame + layout->position);
	int64_t offset = layout->opcodes ? (int64_t)(position - code - layout->opcodes) :
					   (int32_t)position * (layout->minor == 10 ? 2L : 1L);
	uint64_t object = read_word(python, code + layout->table);
	uint64_t size = read_word(python, object + OBJECT_LENGTH);

	if (size > MOST_TABLE_BYTES)
		return 0;

	uint8_t *table = allocate(size + 1);

	(void)!pread(python->memory, table, size, (off_t)(object + BYTES_DATA));

	int64_t lines = layout->opcodes ? lines_by_entries(table, size, offset) :
					  lines_by_pairs(table, size, offset, layout->minor);

	free(table);
	return (int32_t)read_number(python, code + layout->line, sizeof(int32_t)) + lines;
}

static void add_frame(const struct python *python, uint64_t frame, uint64_t code, struct buf *out,
		      size_t most)
{
	size_t start = out->length;

	buf_printf(out, "%lld\t", (long long)line_of(python, frame, code));
	buf_string(out, python, read_word(python, code + python->layout->name));
	buf_char(out, '\t');

	size_t file = out->length;

	buf_string(out, python, read_word(python, code + python->layout->file));
	buf_char(out, '\n');
	/* A framework's frames must leave room for the program's own, which are further out. */
	if (out->length > (is_python_library(buf_text(out) + file) ? most * 2 / 3 : most))
		out->length = start;
}

void python_stack(const struct python *python, pid_t tid, struct buf *out, size_t most)
{
	const struct layout *layout = python->layout;
	uint64_t holder = layout ? find_thread(python, tid) : 0;

	if (!holder)
		return;
	if (layout->cframe)
		holder = read_word(python, holder + layout->cframe);

	uint64_t frame = read_word(python, holder + layout->frame);

	for (int i = 0; frame && i < MOST_FRAMES;
	     i++, frame = read_word(python, frame + layout->previous)) {
		if (layout->owner && read_number(python, frame + layout->owner, 1) >= FIRST_C_OWNER)
			continue;

		/* The low bits of a reference to code can be tags. */
		uint64_t code = read_word(python, frame + layout->code) & ~3ULL;

		if (read_word(python, code + OBJECT_TYPE) != python->code_type)
			return;
		add_frame(python, frame, code, out, most);
	}
}
