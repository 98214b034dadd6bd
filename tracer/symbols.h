/* SPDX-License-Identifier: MIT */
/* From return addresses to functions, files and lines, with libdw. */
#pragma once

#include "findings/finding.h"
#include "model/model.h"
#include "text/buf.h"

/* The result lasts until symbols_free(). Returns NULL if the record had no caller. */
const struct call_site *call_site_of(const struct process *process, struct place place);

/* The same place, with what `up` would be if it named no stack. */
struct place place_without_stack(const struct process *process, struct place place);

/* Innermost first, without those that start a thread. Python's stand in for its interpreter's. */
struct frames {
	const struct call_site **at;
	size_t count;
};

/* The result lasts until symbols_free(). */
struct frames thread_frames(const struct process *process, const thread_state_event *event);

static inline bool is_python_frame(const struct call_site *frame)
{
	return frame->file && !frame->module;
}

static inline bool has_python_frames(struct frames frames)
{
	return frames.count && is_python_frame(frames.at[frames.count - 1]);
}

/* Whether a Python file is part of an installed package, and so not the program's own. */
bool is_python_library(const char *file);

/* Takes note of a record that names a call site or a stack. Others are ignored. */
void symbols_learn(const struct process *process, const struct record *record);

void symbols_free(void);
