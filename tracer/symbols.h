/* From return addresses to functions, files and lines, with libdw. */
#pragma once

#include "findings/finding.h"
#include "model/model.h"
#include "text/buf.h"

/* The result lasts until symbols_free(). Returns NULL if the record had no caller. */
const struct call_site *call_site_of(const struct process *process, struct place place);

/* Takes note of a record that names a call site. Others are ignored. */
void symbols_learn(const struct process *process, const struct record *record);

/* "send_block (client.c:340)", "send_block (client+0x1a2b)" or "client+0x1a2b". */
void buf_call_site(struct buf *out, const struct call_site *site);

void symbols_free(void);
