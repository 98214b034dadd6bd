// SPDX-License-Identifier: MIT
/* DEVX: the calls that send the program's own commands to the firmware. */
#include "../../facts.h"
#include "../../ring.h"
#include "commands.h"
#include "ibvtrace/semantics.h"

#define ANSWER_STATUS 0, 8
#define ANSWER_SYNDROME 0x20, 32
#define ANSWER_NUMBER 0x48, 24

struct exchange {
	struct mailbox in;
	struct mailbox out;
	uint64_t before; /* the start of the answer, before the call */
};

static struct exchange exchange_of(const void *in, size_t in_size, const void *out, size_t out_size)
{
	struct mailbox answer = { out, out_size };

	return (struct exchange){ { in, in_size }, answer, mailbox_get(answer, 0, 64) };
}

/* A command that the kernel refuses has no answer, and leaves whatever was in its place. */
static void publish_refusal(const struct call *call, const struct exchange *exchange)
{
	firmware_error_event event = {
		.command = command_opcode(exchange->in),
		.status = (int32_t)mailbox_get(exchange->out, ANSWER_STATUS),
		.syndrome = mailbox_get(exchange->out, ANSWER_SYNDROME),
	};

	if (!call_failed(call) || !event.status ||
	    (call->record->error != EREMOTEIO &&
	     mailbox_get(exchange->out, 0, 64) == exchange->before))
		return;
	publish_at(&event.head, sizeof(event), EVENT_firmware_error, self.outer);
	if (!(call->classes & CLASS_OPTIONAL))
		keep_failure(&event.head, NULL);
}

static int finish_command(struct call *call, const struct exchange *exchange, int status)
{
	got_status(call, status);
	publish_refusal(call, exchange);
	call_return(call);
	return status;
}

/* The object that a handle stands for, if the command that created it was decoded. */
static struct object *decoded_object(const struct mlx5dv_devx_obj *handle)
{
	static const enum kind kinds[] = { KIND_QP, KIND_CQ, KIND_SRQ, KIND_MR };
	struct object *found = NULL;
	bool entered = thread_enter();

	for (size_t i = 0; entered && !found && i < COUNT(kinds); i++) {
		struct object *object = object_find_surely(kinds[i], handle);

		found = object_alive(object) && object->by_firmware ? object : NULL;
	}
	if (entered)
		thread_leave();
	return found;
}

static void creation_end(struct creation *creation, const struct create_command *command,
			 const struct exchange *exchange, struct mlx5dv_devx_obj *handle)
{
	struct call *call = &creation->call;

	if (got_pointer(call, handle)) {
		creation->shape.number = mailbox_get(exchange->out, ANSWER_NUMBER);
		command->created(creation, handle);
	}
	publish_refusal(call, exchange);
	call_return(call);
	if (!call->subject || command->kind == KIND_MR)
		return;
	if (creation->shape.qp_type == VENDOR_QPT_DCT && thread_enter()) {
		publish_dct_state(creation);
		thread_leave();
	}
	direct_add(call->subject, creation->direct);
}

HOOK(mlx5dv_devx_obj_create, "MLX5_1.7");
struct mlx5dv_devx_obj *hook_mlx5dv_devx_obj_create(struct ibv_context *context, const void *in,
						    size_t in_size, void *out, size_t out_size)
{
	struct exchange exchange = exchange_of(in, in_size, out, out_size);
	const struct create_command *command = find_create_command(exchange.in);
	struct mlx5dv_devx_obj *handle;

	if (!command) {
		TRACE(mlx5dv_devx_obj_create);
		event.context = changes(&call, context);
		event.opcode = command_opcode(exchange.in);
		call_enter(&call);
		handle = real(mlx5dv_devx_obj_create)(context, in, in_size, out, out_size);
		got_pointer(&call, handle);
		publish_refusal(&call, &exchange);
		call_return(&call);
		return handle;
	}

	union record_buffer record = { .record.event = command->event };
	struct creation creation = { command->call, exchange.in, .shape.by_firmware = true,
				     .direct = { .reader = &mlx5_reader, .is_new = true } };

	creation.call.record = &record.call;
	call_begin(&creation.call, __builtin_return_address(0), __builtin_frame_address(0));
	creation.shape.context = call_object(&creation.call, KIND_CONTEXT, context);
	command->describe(&creation);
	call_enter(&creation.call);
	handle = real_for(creation.call, mlx5dv_devx_obj_create)(context, in, in_size, out,
								 out_size);
	creation_end(&creation, command, &exchange, handle);
	return handle;
}

static void transition_begin(struct call *call, struct object *qp, const struct exchange *exchange)
{
	ibv_modify_qp_event *event = (void *)call->record;

	if (call->traced && qp) {
		call->subject = qp;
		call->effect = EFFECT_CHANGES;
		event->qp = qp->serial;
		describe_transition(event, qp, exchange->in);
	}
	call_enter(call);
}

static int transition_end(struct call *call, const struct exchange *exchange, int status)
{
	const ibv_modify_qp_event *event = (const void *)call->record;
	struct object *qp = call->subject;

	if (got_status(call, status) && object_alive(qp))
		track_qp_modified(qp, event);
	if (call->traced && object_alive(qp) && qp->context && event->attr_mask & IBV_QP_AV)
		publish_ports_for(qp->context->verbs,
				  &(struct ibv_ah_attr){ .grh.sgid_index = event->ah_sgid_index,
							 .is_global = event->ah_is_global,
							 .port_num = event->ah_port_num },
				  event->path_mtu);
	publish_refusal(call, exchange);
	call_return(call);
	return status;
}

HOOK(mlx5dv_devx_obj_modify, "MLX5_1.7");
int hook_mlx5dv_devx_obj_modify(struct mlx5dv_devx_obj *handle, const void *in, size_t in_size,
				void *out, size_t out_size)
{
	struct exchange exchange = exchange_of(in, in_size, out, out_size);
	struct object *object = is_qp_transition(exchange.in) ? decoded_object(handle) : NULL;

	if (object && object->kind == KIND_QP) {
		TRACE(devx_modify_qp);
		transition_begin(&call, object, &exchange);
		return transition_end(
			&call, &exchange,
			real(mlx5dv_devx_obj_modify)(handle, in, in_size, out, out_size));
	}
	TRACE(mlx5dv_devx_obj_modify);
	event.handle = (uintptr_t)handle;
	event.command = command_opcode(exchange.in);
	call_enter(&call);
	return finish_command(&call, &exchange,
			      real(mlx5dv_devx_obj_modify)(handle, in, in_size, out, out_size));
}

HOOK(mlx5dv_devx_qp_modify, "MLX5_1.8");
int hook_mlx5dv_devx_qp_modify(struct ibv_qp *qp, const void *in, size_t in_size, void *out,
			       size_t out_size)
{
	struct exchange exchange = exchange_of(in, in_size, out, out_size);

	if (is_qp_transition(exchange.in)) {
		TRACE(devx_modify_qp);
		transition_begin(&call, call_object(&call, KIND_QP, qp), &exchange);
		return transition_end(&call, &exchange,
				      real(mlx5dv_devx_qp_modify)(qp, in, in_size, out, out_size));
	}
	TRACE(mlx5dv_devx_qp_modify);
	event.qp = changes(&call, qp);
	event.opcode = command_opcode(exchange.in);
	call_enter(&call);
	return finish_command(&call, &exchange,
			      real(mlx5dv_devx_qp_modify)(qp, in, in_size, out, out_size));
}

/* Defines the hook of a call that sends a command which is shown by its name alone. */
#define COMMAND_HOOK(name, version, type)                                                       \
	NEWER_HOOK(int, name, version, type *handle, const void *in, size_t in_size, void *out, \
		   size_t out_size)                                                             \
	{                                                                                       \
		struct exchange exchange = exchange_of(in, in_size, out, out_size);             \
                                                                                                \
		TRACE(name);                                                                    \
		event.handle = (uintptr_t)handle;                                               \
		event.command = command_opcode(exchange.in);                                    \
		call_enter(&call);                                                              \
		return finish_command(&call, &exchange,                                         \
				      real(name)(handle, in, in_size, out, out_size));          \
	}

COMMAND_HOOK(mlx5dv_devx_general_cmd, "MLX5_1.7", struct ibv_context)
COMMAND_HOOK(mlx5dv_devx_obj_query, "MLX5_1.7", struct mlx5dv_devx_obj)
COMMAND_HOOK(mlx5dv_devx_qp_query, "MLX5_1.8", struct ibv_qp)
COMMAND_HOOK(mlx5dv_devx_cq_modify, "MLX5_1.8", struct ibv_cq)
COMMAND_HOOK(mlx5dv_devx_srq_modify, "MLX5_1.8", struct ibv_srq)

HOOK(mlx5dv_devx_obj_destroy, "MLX5_1.7");
int hook_mlx5dv_devx_obj_destroy(struct mlx5dv_devx_obj *handle)
{
	struct object *object = decoded_object(handle);

#define DESTROY(name, field)                                                              \
	do {                                                                              \
		TRACE(name);                                                              \
		event.field = call_subject(&call, object->kind, handle, EFFECT_DESTROYS); \
		call_enter(&call);                                                        \
		return finish_status(&call, real(mlx5dv_devx_obj_destroy)(handle));       \
	} while (0)
	if (object && object->kind == KIND_QP)
		DESTROY(devx_destroy_qp, qp);
	if (object && object->kind == KIND_CQ)
		DESTROY(devx_destroy_cq, cq);
	if (object && object->kind == KIND_SRQ)
		DESTROY(devx_destroy_srq, srq);
	if (object)
		DESTROY(devx_destroy_mkey, mr);
	TRACE(mlx5dv_devx_obj_destroy);
	event.handle = (uintptr_t)handle;
	call_enter(&call);
	return finish_status(&call, real(mlx5dv_devx_obj_destroy)(handle));
}

static void umem_begin(struct call *call, struct ibv_context *context, const struct umem *umem,
		       uint32_t access)
{
	ibv_reg_mr_event *event = (void *)call->record;

	event->context = serial(call, context);
	*(umem->is_dmabuf ? &event->offset : &event->addr) = umem->addr;
	event->length = umem->size;
	event->access = access;
	call_has(call, HAS_UMEM | HAS_ATTRIBUTES | HAS_ACCESS |
			       (umem->is_dmabuf ? HAS_OFFSET | HAS_DESCRIPTOR : HAS_ADDR));
	call_enter(call);
}

static struct mlx5dv_devx_umem *umem_end(struct call *call, struct ibv_context *context,
					 const struct umem *umem, struct mlx5dv_devx_umem *handle)
{
	ibv_reg_mr_event *event = (void *)call->record;

	if (got_pointer(call, handle)) {
		event->umem_id = handle->umem_id;
		event->mr = call_created(call, KIND_MR, handle,
					 &(struct queue_shape){ .by_firmware = true,
								.number = handle->umem_id,
								.context = object_of(context) });
		if (call->subject && patch_storage(call->subject, sizeof(*umem)))
			memcpy(call->subject->patched, umem, sizeof(*umem));
	} else if (call->traced && !umem->is_dmabuf) {
		publish_memory(umem->addr, umem->size);
	}
	call_return(call);
	return handle;
}

HOOK(mlx5dv_devx_umem_reg, "MLX5_1.7");
struct mlx5dv_devx_umem *hook_mlx5dv_devx_umem_reg(struct ibv_context *context, void *addr,
						   size_t size, uint32_t access)
{
	const struct umem umem = { (uintptr_t)addr, size };

	TRACE(mlx5dv_devx_umem_reg);
	umem_begin(&call, context, &umem, access);
	return umem_end(&call, context, &umem,
			real(mlx5dv_devx_umem_reg)(context, addr, size, access));
}

HOOK(mlx5dv_devx_umem_reg_ex, "MLX5_1.19");
struct mlx5dv_devx_umem *hook_mlx5dv_devx_umem_reg_ex(struct ibv_context *context,
						      struct mlx5dv_devx_umem_in *in)
{
	const struct umem umem = { (uintptr_t)in->addr, in->size,
				   in->comp_mask & MLX5DV_UMEM_MASK_DMABUF };

	TRACE(mlx5dv_devx_umem_reg_ex);
	event.fd = umem.is_dmabuf ? in->dmabuf_fd : 0;
	umem_begin(&call, context, &umem, in->access);
	return umem_end(&call, context, &umem, real(mlx5dv_devx_umem_reg_ex)(context, in));
}

HOOK(mlx5dv_devx_umem_dereg, "MLX5_1.7");
int hook_mlx5dv_devx_umem_dereg(struct mlx5dv_devx_umem *handle)
{
	struct object *umem = decoded_object((void *)handle);

	TRACE(mlx5dv_devx_umem_dereg);
	/* One that we did not see registered cannot be adopted, as it is no struct ibv_mr. */
	if (umem)
		event.mr = call_subject(&call, KIND_MR, handle, EFFECT_DESTROYS);
	call_has(&call, HAS_UMEM);
	call_enter(&call);
	return finish_status(&call, real(mlx5dv_devx_umem_dereg)(handle));
}

HOOK(mlx5dv_devx_alloc_uar, "MLX5_1.7");
struct mlx5dv_devx_uar *hook_mlx5dv_devx_alloc_uar(struct ibv_context *context, uint32_t flags)
{
	TRACE(mlx5dv_devx_alloc_uar);
	event.context = serial(&call, context);
	event.flags = flags;
	call_enter(&call);
	return finish_pointer(&call, real(mlx5dv_devx_alloc_uar)(context, flags));
}
