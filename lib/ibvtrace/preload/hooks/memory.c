// SPDX-License-Identifier: MIT
/* Memory regions. */
#include "../buffers/buffers.h"
#include "../facts.h"
#include "../patch.h"
#include "../process/wait.h"
#include "create.h"
#include "releases/releases.h"

void register_begin(struct call *call, struct ibv_pd *pd, uint32_t parts, size_t length,
		    unsigned int access)
{
	ibv_reg_mr_event *event = (ibv_reg_mr_event *)call->record;

	event->pd = serial(call, pd);
	event->length = length;
	event->access = access;
	call_has(call, parts);
	call_enter(call);
}

struct ibv_mr *register_end(struct call *call, struct ibv_mr *mr)
{
	ibv_reg_mr_event *event = (ibv_reg_mr_event *)call->record;

	if (got_pointer(call, mr)) {
		event->mr = creates(call, mr);
		event->lkey = mr->lkey;
		event->rkey = mr->rkey;
		note_fork_protection();
		if (tracer.checks_buffers && record_has(&event->head.record, HAS_ADDR)) {
			follow_releases();
			buffers_registered(call->subject, mr,
					   record_has(&event->head.record, HAS_IOVA) ? event->iova :
										       event->addr,
					   event->access);
		}
	} else if (call->traced && record_has(&event->head.record, HAS_ADDR)) {
		publish_memory(event->addr, event->length);
	}
	call_return(call);
	return mr;
}

HOOK(ibv_reg_mr, "IBVERBS_1.1");
struct ibv_mr *hook_ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	TRACE(ibv_reg_mr);
	event.addr = (uintptr_t)addr;
	register_begin(&call, pd, HAS_RANGE | HAS_ADDR, length, access);
	return register_end(&call, real(ibv_reg_mr)(pd, addr, length, access));
}

HOOK(ibv_reg_mr_iova, "IBVERBS_1.7");
struct ibv_mr *hook_ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				    int access)
{
	TRACE(ibv_reg_mr_iova);
	event.addr = (uintptr_t)addr;
	event.iova = iova;
	register_begin(&call, pd, HAS_RANGE | HAS_ADDR | HAS_IOVA, length, access);
	return register_end(&call, real(ibv_reg_mr_iova)(pd, addr, length, iova, access));
}

HOOK(ibv_reg_mr_iova2, "IBVERBS_1.8");
struct ibv_mr *hook_ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				     unsigned int access)
{
	TRACE(ibv_reg_mr_iova2);
	event.addr = (uintptr_t)addr;
	/* The ibv_reg_mr() macro comes here unless its flags are constant. */
	if (iova == event.addr) {
		event.head.record.event = EVENT_ibv_reg_mr;
	} else {
		event.iova = iova;
		call_has(&call, HAS_IOVA);
	}
	register_begin(&call, pd, HAS_RANGE | HAS_ADDR, length, access);
	return register_end(&call, real(ibv_reg_mr_iova2)(pd, addr, length, iova, access));
}

HOOK(ibv_reg_dmabuf_mr, "IBVERBS_1.12");
struct ibv_mr *hook_ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				      uint64_t iova, int fd, int access)
{
	TRACE(ibv_reg_dmabuf_mr);
	event.offset = offset;
	event.iova = iova;
	event.fd = fd;
	register_begin(&call, pd, HAS_RANGE | HAS_OFFSET | HAS_IOVA | HAS_DESCRIPTOR, length,
		       access);
	return register_end(&call, real(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access));
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				size_t length, unsigned int access)
{
	TRACE(ibv_reg_dm_mr);
	event.dm = serial(&call, dm);
	event.offset = offset;
	register_begin(&call, pd, HAS_RANGE | HAS_OFFSET, length, access);
	return register_end(
		&call, provider(pd->context)->extended.reg_dm_mr(pd, dm, offset, length, access));
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	TRACE(ibv_alloc_null_mr);
	register_begin(&call, pd, 0, 0, 0);
	return register_end(&call, provider(pd->context)->extended.alloc_null_mr(pd));
}

HOOK(ibv_import_mr, "IBVERBS_1.10");
struct ibv_mr *hook_ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	TRACE(ibv_import_mr);
	event.handle = handle;
	register_begin(&call, pd, HAS_HANDLE, 0, 0);
	return register_end(&call, real(ibv_import_mr)(pd, handle));
}

HOOK(ibv_rereg_mr, "IBVERBS_1.1");
int hook_ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		      int access)
{
	TRACE(ibv_rereg_mr);
	event.mr = changes(&call, mr);
	event.flags = flags;
	event.pd = flags & IBV_REREG_MR_CHANGE_PD ? serial(&call, pd) : 0;
	event.addr = (uintptr_t)addr;
	event.length = length;
	event.access = access;
	call_has(&call, flags & PROGRAM_MASK);
	/*
	 * Its pages are followed no longer, as the call can change them, its keys and its access.
	 */
	if (call.subject && tracer.checks_buffers)
		buffers_deregistered(mr);
	call_enter(&call);

	int status = real(ibv_rereg_mr)(mr, flags, pd, addr, length, access);

	/* Its negative results say which step failed, and errno says why. */
	if (got_status(&call, status ? -1 : 0)) {
		event.lkey = mr->lkey;
		event.rkey = mr->rkey;
	} else if (call.traced && flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
		publish_memory(event.addr, length);
	}
	event.head.result = status;
	call_return(&call);
	return status;
}

HOOK(ibv_dereg_mr, "IBVERBS_1.1");
int hook_ibv_dereg_mr(struct ibv_mr *mr)
{
	TRACE(ibv_dereg_mr);
	event.mr = destroys(&call, mr);
	if (call.subject && tracer.checks_buffers)
		buffers_deregistered(mr);
	call_enter(&call);
	return finish_status(&call, real(ibv_dereg_mr)(mr));
}

HOOK(ibv_unimport_mr, "IBVERBS_1.10");
void hook_ibv_unimport_mr(struct ibv_mr *mr)
{
	TRACE(ibv_unimport_mr);
	event.mr = destroys(&call, mr);
	call_enter(&call);
	real(ibv_unimport_mr)(mr);
	finish_void(&call);
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *sg_list, uint32_t num_sge)
{
	TRACE(ibv_advise_mr);
	event.pd = serial(&call, pd);
	event.advice = advice;
	event.flags = flags;
	call_enter(&call);

	int status = provider(pd->context)->extended.advise_mr(pd, advice, flags, sg_list, num_sge);

	/* Only now is it known that the list can be read. */
	if (got_status(&call, status))
		call_set_tail(&call, sg_list, num_sge * sizeof(*sg_list));
	call_return(&call);
	return status;
}

PATCHER(KIND_CONTEXT, patch_memory_calls)(struct object *context)
{
	PATCH_EXTENDED(context, reg_dm_mr, reg_dm_mr);
	PATCH_EXTENDED(context, alloc_null_mr, alloc_null_mr);
	PATCH_EXTENDED(context, advise_mr, advise_mr);
}
