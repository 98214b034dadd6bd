// SPDX-License-Identifier: MIT
#include "phrases.h"

#include "base/memory.h"
#include "symbols.h"
#include "text/escape.h"
#include "text/units.h"
#include "values.h"

static struct buf buffers[32];

struct buf *phrase_buffer(void)
{
	static unsigned int next;
	struct buf *buffer = &buffers[next++ % COUNT(buffers)];

	buffer->length = 0;
	return buffer;
}

void phrases_free(void)
{
	for (size_t i = 0; i < COUNT(buffers); i++)
		buf_free(&buffers[i]);
}

/* The text that `append` adds to an empty buffer. */
#define BUILT(append, ...)                           \
	({                                           \
		struct buf *built = phrase_buffer(); \
		append(built, __VA_ARGS__);          \
		buf_text(built);                     \
	})

const char *phrase(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *text = BUILT(buf_vprintf, format, args);

	va_end(args);
	return text;
}

const char *the_text(const char *text, size_t length)
{
	return BUILT(buf_escaped, text, strnlen(text, length));
}

const char *the_process(const struct process *process)
{
	struct buf *out = phrase_buffer();

	if (is_kernel_module(process))
		buf_str(out, "kernel module (");
	else
		buf_printf(out, "pid %u (", process->pid);
	buf_escaped(out, process->comm, strlen(process->comm));
	if (process->rank >= 0)
		buf_printf(out, ", rank %lld", (long long)process->rank);
	buf_char(out, ')');
	if (process->model->several_hosts) {
		buf_str(out, " on ");
		buf_escaped(out, process->host, strlen(process->host));
	}
	return buf_text(out);
}

const char *the_site(const struct process *process, struct place place)
{
	const struct call_site *site = call_site_of(process, place);

	return site ? BUILT(buf_call_site, site) : "an unknown caller";
}

const char *the_object(const struct object *object)
{
	return BUILT(buf_object, object->kind, object->serial);
}

const char *the_device(const struct object *object)
{
	const char *name = object_device(object);

	return *name ? the_text(name, SIZE_MAX) : "the device";
}

const char *the_qp(const struct qp *qp)
{
	if (!qp->object.origin)
		return the_object(&qp->object);
	return phrase("%s qp %u", the_device(&qp->object), qp->number);
}

const char *the_other_qp(const struct qp *qp, const struct process *from)
{
	const struct process *owner = qp->object.process;

	return owner == from ? the_qp(qp) : phrase("%s in %s", the_qp(qp), the_process(owner));
}

const char *the_caller(const struct object *object, struct mark mark, const struct process *from)
{
	const char *site = the_site(object->process, mark.place);

	if (object->process == from)
		return phrase("by %s", site);
	return phrase("in %s by %s", the_process(object->process), site);
}

const char *the_setup(const struct qp *qp, const struct process *from)
{
	return phrase("%s, set up %s", the_qp(qp), the_caller(&qp->object, qp->addressed, from));
}

const char *the_wr_id(uint64_t wr_id)
{
	return phrase(wr_id < 1000000 ? "wr_id %llu" : "wr_id %#llx", (unsigned long long)wr_id);
}

const char *the_request_id(const struct request *request)
{
	if (request_is_direct(request))
		return phrase("WQE %llu", (unsigned long long)request->wr_id);
	return the_wr_id(request->wr_id);
}

const char *the_status(int status)
{
	return the_enum(wc_status_constants, status);
}

const char *the_opcode(const struct request *request)
{
	return request->is_send ? the_enum(wr_opcode_constants, request->opcode) : "receive";
}

const char *the_enum(const struct name *names, int64_t value)
{
	return BUILT(buf_enum, names, value);
}

const char *the_flags(const struct name *names, uint64_t value)
{
	return BUILT(buf_flags, names, value);
}

const char *the_duration(uint64_t ns)
{
	return BUILT(buf_duration, ns);
}

const char *the_size(uint64_t bytes)
{
	return BUILT(buf_size, bytes);
}

const char *the_errno(int error)
{
	return error ? BUILT(buf_errno, error) : "no errno value";
}

const char *the_gid(const struct gid *gid)
{
	return BUILT(buf_gid, gid);
}

const char *the_address(const struct net_address *address)
{
	return BUILT(buf_address, address);
}

const char *the_destination(const struct address_vector *address)
{
	return address->is_global ? the_gid(&address->dgid) : phrase("LID %u", address->dlid);
}

const char *the_ending(const struct process *process)
{
	return BUILT(buf_ending, process);
}

const char *the_call(const struct record *record)
{
	return BUILT(buf_call, record);
}

const char *counted(uint64_t count, const char *noun)
{
	return phrase("%llu %s%s", (unsigned long long)count, noun, count == 1 ? "" : "s");
}
