// SPDX-License-Identifier: MIT
/* Protection, thread and XRC domains, and device memory. */
#include "../patch.h"
#include "create.h"

HOOK(ibv_alloc_pd, "IBVERBS_1.1");
struct ibv_pd *hook_ibv_alloc_pd(struct ibv_context *context)
{
	TRACE(ibv_alloc_pd);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_created(&call, event.pd, real(ibv_alloc_pd)(context));
}

HOOK(ibv_import_pd, "IBVERBS_1.10");
struct ibv_pd *hook_ibv_import_pd(struct ibv_context *context, uint32_t handle)
{
	TRACE(ibv_import_pd);
	event.context = serial(&call, context);
	event.handle = handle;
	call_has(&call, HAS_HANDLE);
	call_enter(&call);
	return finish_created(&call, event.pd, real(ibv_import_pd)(context, handle));
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	TRACE(ibv_alloc_parent_domain);
	event.context = serial(&call, context);
	if (attr) {
		event.protection_domain = serial(&call, attr->pd);
		event.td = serial(&call, attr->td);
	}
	call_enter(&call);
	return finish_created(&call, event.pd,
			      provider(context)->extended.alloc_parent_domain(context, attr));
}

HOOK(ibv_dealloc_pd, "IBVERBS_1.1");
int hook_ibv_dealloc_pd(struct ibv_pd *pd)
{
	TRACE(ibv_dealloc_pd);
	event.pd = destroys(&call, pd);
	call_enter(&call);
	return finish_status(&call, real(ibv_dealloc_pd)(pd));
}

HOOK(ibv_unimport_pd, "IBVERBS_1.10");
void hook_ibv_unimport_pd(struct ibv_pd *pd)
{
	TRACE(ibv_unimport_pd);
	event.pd = destroys(&call, pd);
	call_enter(&call);
	real(ibv_unimport_pd)(pd);
	finish_void(&call);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	TRACE(ibv_alloc_td);
	event.context = serial(&call, context);
	call_enter(&call);
	return finish_created(&call, event.td, provider(context)->extended.alloc_td(context, attr));
}

static int dealloc_td(struct ibv_td *td)
{
	TRACE(ibv_dealloc_td);
	event.td = destroys(&call, td);
	call_enter(&call);
	return finish_status(&call, provider(td->context)->extended.dealloc_td(td));
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	TRACE(ibv_open_xrcd);
	event.context = serial(&call, context);
	if (attr) {
		event.fd = attr->fd;
		event.oflags = attr->oflags;
	}
	call_enter(&call);
	return finish_created(&call, event.xrcd,
			      provider(context)->extended.open_xrcd(context, attr));
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	TRACE(ibv_close_xrcd);
	event.xrcd = destroys(&call, xrcd);
	call_enter(&call);
	return finish_status(&call, provider(xrcd->context)->extended.close_xrcd(xrcd));
}

void dm_begin(struct call *call, struct ibv_context *context, const struct ibv_alloc_dm_attr *attr)
{
	ibv_alloc_dm_event *event = (ibv_alloc_dm_event *)call->record;

	event->context = serial(call, context);
	if (attr) {
		event->length = attr->length;
		event->log_align_req = attr->log_align_req;
		call_has(call, HAS_ATTRIBUTES);
	}
	call_enter(call);
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	TRACE(ibv_alloc_dm);
	dm_begin(&call, context, attr);
	return finish_created(&call, event.dm, provider(context)->extended.alloc_dm(context, attr));
}

HOOK(ibv_import_dm, "IBVERBS_1.13");
struct ibv_dm *hook_ibv_import_dm(struct ibv_context *context, uint32_t handle)
{
	TRACE(ibv_import_dm);
	event.handle = handle;
	call_has(&call, HAS_HANDLE);
	dm_begin(&call, context, NULL);
	return finish_created(&call, event.dm, real(ibv_import_dm)(context, handle));
}

static int free_dm(struct ibv_dm *dm)
{
	TRACE(ibv_free_dm);
	event.dm = destroys(&call, dm);
	call_enter(&call);
	return finish_status(&call, provider(dm->context)->extended.free_dm(dm));
}

HOOK(ibv_unimport_dm, "IBVERBS_1.13");
void hook_ibv_unimport_dm(struct ibv_dm *dm)
{
	TRACE(ibv_unimport_dm);
	event.dm = destroys(&call, dm);
	call_enter(&call);
	real(ibv_unimport_dm)(dm);
	finish_void(&call);
}

static const struct ibv_dm *copy_begin(struct call *call, struct ibv_dm *dm, uint64_t offset,
				       const void *host_addr, size_t length)
{
	ibv_memcpy_to_dm_event *event = (ibv_memcpy_to_dm_event *)call->record;

	event->dm = serial(call, dm);
	event->dm_offset = offset;
	event->host_addr = (uintptr_t)host_addr;
	event->length = length;
	call_enter(call);
	return patched_state(KIND_DM, dm);
}

static int memcpy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *host_addr, size_t length)
{
	TRACE(ibv_memcpy_to_dm);

	const struct ibv_dm *saved = copy_begin(&call, dm, offset, host_addr, length);

	return finish_status(&call, saved->memcpy_to_dm(dm, offset, host_addr, length));
}

static int memcpy_from_dm(void *host_addr, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	TRACE(ibv_memcpy_from_dm);

	const struct ibv_dm *saved = copy_begin(&call, dm, offset, host_addr, length);

	return finish_status(&call, saved->memcpy_from_dm(host_addr, dm, offset, length));
}

PATCHER(KIND_DM, patch_dm)(struct object *object)
{
	struct ibv_dm *dm = (void *)object->pointer;
	struct ibv_dm *saved = patch_storage(object, sizeof(*saved));

	if (!saved)
		return;
	PATCH(dm, saved, memcpy_to_dm, memcpy_to_dm);
	PATCH(dm, saved, memcpy_from_dm, memcpy_from_dm);
}

PATCHER(KIND_CONTEXT, patch_domain_calls)(struct object *context)
{
	PATCH_EXTENDED(context, alloc_parent_domain, alloc_parent_domain);
	PATCH_EXTENDED(context, alloc_td, alloc_td);
	PATCH_EXTENDED(context, dealloc_td, dealloc_td);
	PATCH_EXTENDED(context, open_xrcd, open_xrcd);
	PATCH_EXTENDED(context, close_xrcd, close_xrcd);
	PATCH_EXTENDED(context, alloc_dm, alloc_dm);
	PATCH_EXTENDED(context, free_dm, free_dm);
}
