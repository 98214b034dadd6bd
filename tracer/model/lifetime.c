// SPDX-License-Identifier: MIT
/* The creation and destruction of objects of every kind, as the schema describes it. */
#include <stdlib.h>

#include "apply.h"
#include "base/memory.h"

/* Destroyed objects are kept to explain a later use of them. */
#define DESTROYED_OBJECTS 4096

const struct step blank_step;

static size_t size_of(enum kind kind)
{
	static const size_t sizes[KIND_COUNT] = {
		[KIND_CONTEXT] = sizeof(struct context),
		[KIND_PD] = sizeof(struct domain),
		[KIND_MR] = sizeof(struct region),
		[KIND_MW] = sizeof(struct region),
		[KIND_AH] = sizeof(struct address_handle),
		[KIND_CHANNEL] = sizeof(struct channel),
		[KIND_CQ] = sizeof(struct cq),
		[KIND_QP] = sizeof(struct qp),
		[KIND_SRQ] = sizeof(struct receive_queue),
		[KIND_WQ] = sizeof(struct receive_queue),
		[KIND_CM_ID] = sizeof(struct cm_id),
	};

	return sizes[kind] ?: sizeof(struct object);
}

void *object_add(struct process *process, enum kind kind, uint32_t serial)
{
	struct object *object = allocate(size_of(kind));

	*object = (struct object){ process, kind, serial, kind == KIND_CONTEXT ? serial : 0 };
	if (kind == KIND_QP)
		((struct qp *)object)->state = IBV_QPS_UNKNOWN;
	map_put(&process->objects, object_key(kind, serial), object);
	list_append(&process->alive, &object->link);
	return object;
}

static void free_object(struct model *model, struct object *object)
{
	struct process *process = object->process;

	if (object->kind == KIND_CONTEXT)
		free_context((struct context *)object);
	if (object->kind == KIND_MR || object->kind == KIND_MW)
		free_region((struct region *)object);
	if (object->kind == KIND_CQ)
		free_cq((struct cq *)object);
	if (object->kind == KIND_CHANNEL)
		retire_channel((struct channel *)object);
	if (object->kind == KIND_QP)
		free_qp(model, (struct qp *)object);
	if (object->kind == KIND_CM_ID)
		forget_connection(model, (struct cm_id *)object);
	if (object->kind == KIND_SRQ || object->kind == KIND_WQ)
		queue_clear(&((struct receive_queue *)object)->queue);
	leave_groups(model, object);
	map_remove(&process->objects, object_key(object->kind, object->serial), object);
	list_remove(is_alive(object) ? &process->alive : &process->destroyed, &object->link);
	attachments_free(&object->attachments);
	free(object->origin);
	free(object);
}

void forget_old_objects(struct model *model, struct process *process)
{
	/* A record destroys one object at most, so freeing one keeps up. */
	if (process->destroyed.count > DESTROYED_OBJECTS)
		free_object(model, LIST_ENTRY(process->destroyed.first, struct object, link));
}

void free_objects(struct model *model, struct process *process)
{
	list_for_each(struct object, object, &process->destroyed, link)
		free_object(model, object);
	list_for_each(struct object, object, &process->alive, link)
		free_object(model, object);
	map_free(&process->objects);
	map_free(&process->lkeys);
	map_free(&process->rkeys);
}

/* The first object among the arguments that is known, and on a device, says which device. */
static uint32_t context_of_arguments(const struct step *step)
{
	for (const struct field *field = step->info->fields; field->name; field++) {
		if (field->type->format != FORMAT_OBJECT || field->role == ROLE_NEW)
			continue;

		const struct object *argument = object_get(step->process, field->type->kind,
							   field_get(step->record, field));

		if (argument && argument->context)
			return argument->context;
	}
	return 0;
}

static void create(struct step *step)
{
	const struct field *field = step->info->made;
	struct object *object =
		object_get(step->process, field->type->kind, field_get(step->record, field));

	/* Only a damaged trace creates an object twice, and the first time stands. */
	step->subject = object && !object->origin && is_alive(object) ? object : NULL;
	if (!step->subject)
		return;
	object->origin = duplicate(step->record, step->record->size);
	object->created = mark_of(step->record);
	object->context = object->context ?: context_of_arguments(step);
}

static void destroy(struct step *step, struct object *object)
{
	if (!is_alive(object))
		return;
	if (step->record->phase == PHASE_ENTER || record_failed(step->record)) {
		object->destroying =
			record_failed(step->record) ? (struct mark){ 0 } : mark_of(step->record);
		return;
	}
	object->destroyed = mark_of(step->record);
	object->destroyed.time |= !object->destroyed.time;
	if (!object->destroying.time)
		object->destroying = object->destroyed;
	list_remove(&step->process->alive, &object->link);
	list_append(&step->process->destroyed, &object->link);
	leave_groups(step->model, object);
	if (object->kind == KIND_QP)
		retire_qp(step->model, (struct qp *)object);
	if (object->kind == KIND_CQ)
		retire_cq((struct cq *)object);
	if (object->kind == KIND_CHANNEL)
		retire_channel((struct channel *)object);
}

/* Finds the objects that a call is about. */
static void find_subjects(struct step *step)
{
	for (const struct field *field = step->info->fields; field->name; field++) {
		if (field->type->format != FORMAT_OBJECT || !field_valid(step->record, field))
			continue;

		enum kind kind = field->type->kind;
		uint32_t serial = field_get(step->record, field);
		/* An id that is only being named may be long gone. */
		struct object *object = step->info->like == EVENT_rdma_ack_cm_event ?
						process_object(step->process, kind, serial) :
						object_get(step->process, kind, serial);

		if (field == step->info->fields ||
		    (!step->subject && step->info->fields->role == ROLE_OPT))
			step->subject = object;
		if (kind == KIND_QP && !step->qp)
			step->qp = (struct qp *)object;
		if (kind == KIND_CQ && !step->cq)
			step->cq = (struct cq *)object;
		if (kind == KIND_CM_ID && object && !step->qp)
			step->qp = process_object(step->process, KIND_QP,
						  ((struct cm_id *)object)->qp);
	}
}

void apply_lifetime(struct step *step)
{
	find_subjects(step);
	if (step->info->gone)
		destroy(step, step->subject);
	if (step->info->made && step_succeeded(step))
		create(step);
}

struct context *object_context(const struct object *object)
{
	return process_object(object->process, KIND_CONTEXT, object->context);
}

const char *object_device(const struct object *object)
{
	const struct context *context = object_context(object);

	return context ? context->name : "";
}
