/* SPDX-License-Identifier: MIT */
/* Things named in words, for the texts of findings. A result lasts for the next 31 calls. */
#pragma once

#include "ibvtrace/constants.h"
#include "model/model.h"

const char *phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* An empty buffer, for a phrase that is built up in parts. */
struct buf *phrase_buffer(void);
void phrases_free(void);

const char *the_process(const struct process *process);			 /* "pid 809 (server)" */
const char *the_site(const struct process *process, struct place place); /* "setup (server.c:88)" */
const char *the_object(const struct object *object);			 /* "mr1" */
const char *the_device(const struct object *object);			 /* "rxe0" */
const char *the_qp(const struct qp *qp);				 /* "rxe0 qp 17" */
/* With " in pid 809 (server)" if that is not the process that the finding is about. */
const char *the_other_qp(const struct qp *qp, const struct process *from);
/* "by setup (server.c:88)", or "in pid 809 (server) by setup (server.c:88)" */
const char *the_caller(const struct object *object, struct mark mark, const struct process *from);
/* "rxe0 qp 17, set up by connect (client.c:90)" */
const char *the_setup(const struct qp *qp, const struct process *from);
const char *the_wr_id(uint64_t wr_id); /* "wr_id 7", or in hex if it looks like a pointer */
const char *the_request_id(const struct request *request); /* that, or "WQE 7" */
const char *the_status(int status);
const char *the_opcode(const struct request *request); /* "RDMA_WRITE", or "receive" */

const char *the_enum(const struct name *names, int64_t value);
const char *the_flags(const struct name *names, uint64_t value);
const char *the_duration(uint64_t ns);
const char *the_size(uint64_t bytes);
const char *the_errno(int error);
const char *the_gid(const struct gid *gid);
const char *the_address(const struct net_address *address);
const char *the_destination(const struct address_vector *address); /* a GID, or "LID 5" */
const char *the_text(const char *text, size_t length);		   /* escaped */
const char *the_ending(const struct process *process);
const char *the_call(const struct record *record); /* with its arguments */

/* "1 byte", "2 bytes" */
const char *counted(uint64_t count, const char *noun);

static inline uint64_t time_between(uint64_t earlier, uint64_t later)
{
	return later > earlier ? later - earlier : 0;
}

static inline unsigned int mtu_bytes(int mtu)
{
	return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0;
}
