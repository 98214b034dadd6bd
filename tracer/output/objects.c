// SPDX-License-Identifier: MIT
/* The live objects of a process, each with its attributes as they are now. */
#include "filter.h"
#include "ibvtrace/constants.h"
#include "json.h"
#include "phrases.h"
#include "state.h"
#include "symbols.h"
#include "text/escape.h"
#include "text/json.h"
#include "values.h"

#define INDENT "             "
#define LINE_WIDTH 100
#define MOST_UNFOLDED 4

static void update_region(ibv_reg_mr_event *event, const struct region *region)
{
	if (record_has(&event->head.record, HAS_IOVA))
		event->iova = region->start;
	else
		event->addr = region->start;
	event->pd = region->pd;
	event->length = region->length;
	event->access = region->access;
	event->lkey = region->lkey;
	event->rkey = region->rkey;
}

/* The record that created an object, with what has changed since. */
static const struct record *current_origin(union record_buffer *copy, const struct object *object)
{
	const struct region *region = (const void *)object;
	enum event_id like = event_info(object->origin->event)->like;

	memcpy(copy, object->origin, object->origin->size);
	if (like == EVENT_ibv_reg_mr && region->changed.time)
		update_region((void *)copy, region);
	if (like == EVENT_ibv_alloc_mw)
		((ibv_alloc_mw_event *)copy)->rkey = region->rkey;
	if (like == EVENT_ibv_create_cq)
		((ibv_create_cq_event *)copy)->granted_cqe = (int)((const struct cq *)object)->size;
	return &copy->record;
}

/* All that was set on a QP since its last reset, as if by one call. */
static const struct record *qp_settings(union record_buffer *buffer, const struct qp *qp)
{
	ibv_modify_qp_event *event = record_init(buffer, EVENT_ibv_modify_qp, PHASE_RETURN);

	GROUP_SET(event, qp_state, qp->attributes);
	event->head.record.present = qp->mask & ~(IBV_QP_STATE | IBV_QP_CUR_STATE);
	return &buffer->record;
}

static const char *cm_state(const struct cm_id *id)
{
	if (id->disconnected)
		return "disconnected";
	if (id->established)
		return "connected";
	if (id->connecting.time)
		return "connecting";
	return id->listening.time ? "listening" : NULL;
}

/* NULL if it has none, or it is not known. */
static const char *state_of(const struct object *object)
{
	const struct qp *qp = (const void *)object;

	if (object->kind == KIND_CM_ID)
		return cm_state((const struct cm_id *)object);
	if (object->kind != KIND_QP || (qp->state == IBV_QPS_UNKNOWN && !qp->failed_at))
		return NULL;
	/* A failure takes a connected QP to ERR, but others may only have stopped sending. */
	if (qp->failed_at && qp->state != IBV_QPS_ERR)
		return qp->type == IBV_QPT_RC ? "ERR" : "SQE or ERR";
	return name_of(qp_state_constants, qp->state);
}

static bool is_listed(const struct options *options, const struct object *object)
{
	const struct qp *qp = (const void *)object;

	return object->origin && (object->kind != KIND_QP ||
				  filter_accepts_qp(options, object_device(object), qp->number));
}

/* Breaks a list of "name=value" into indented lines. */
static void print_wrapped(struct buf *out, struct buf *list)
{
	const char *rest = buf_text(list);

	while (*rest) {
		size_t length = strlen(rest);
		size_t room = LINE_WIDTH - strlen(INDENT);

		for (const char *comma = strstr(rest, ", "); comma && strlen(rest) > room;
		     comma = strstr(comma + 1, ", ")) {
			if ((size_t)(comma - rest) >= room && length != strlen(rest))
				break;
			length = comma + 1 - rest;
		}
		buf_printf(out, INDENT "%.*s\n", (int)length, rest);
		rest += length + (rest[length] == ' ');
	}
	list->length = 0;
}

static void print_ports(struct buf *out, const struct context *context)
{
	for (size_t i = 0; i < context->port_count; i++) {
		const struct port *port = &context->ports[i];

		buf_printf(out, INDENT "port %u was ", port->number);
		buf_enum(out, port_state_constants, port->attributes.state);
		buf_str(out, ", link_layer=");
		buf_enum(out, link_layer_constants, port->attributes.link_layer);
		buf_str(out, ", active_mtu=");
		buf_enum(out, mtu_constants, port->attributes.active_mtu);
		buf_char(out, '\n');
	}
}

static void describe_id(struct buf *list, const struct cm_id *id)
{
	buf_str(list, "local=");
	buf_address(list, &id->source);
	buf_str(list, ", remote=");
	buf_address(list, &id->destination);
	if (id->qp)
		buf_printf(list, ", qp%u", id->qp);
}

static void print_particulars(struct buf *out, struct buf *list, const struct object *object)
{
	const struct cq *cq = (const void *)object;
	const struct qp *qp = (const void *)object;
	union record_buffer settings;

	if (object->kind == KIND_CONTEXT)
		print_ports(out, (const struct context *)object);
	if (object->kind == KIND_CM_ID)
		describe_id(list, (const struct cm_id *)object);
	if (object->kind == KIND_QP)
		buf_attributes(list, qp_settings(&settings, qp), true);
	if (object->kind == KIND_CQ && cq->empty_polls)
		buf_str(list, counted(cq->empty_polls, "empty poll"));
	print_wrapped(out, list);
	if (object->kind == KIND_QP && qp->peer) {
		buf_str(out, INDENT "connected to ");
		buf_qp(out, qp->peer);
		if (qp->peer->object.process != object->process) {
			buf_str(out, " of ");
			buf_str(out, the_process(qp->peer->object.process));
		}
		buf_char(out, '\n');
	}
}

static void print_state(struct page *page, const struct object *object)
{
	const struct qp *qp = (const void *)object;
	bool failed = object->kind == KIND_QP && qp->failed_at;
	struct buf *out = &page->text;

	if (!state_of(object))
		return;
	style_on(page, failed ? STYLE_RED : STYLE_BOLD);
	buf_str(out, state_of(object));
	style_off(page);
	if (failed && qp->failure) {
		buf_str(out, " after ");
		buf_enum(out, wc_status_constants, qp->failure);
	}
	buf_str(out, "; ");
}

static void print_object(struct page *page, struct buf *list, const struct object *object)
{
	const struct event_info *creator = event_info(object->origin->event);
	struct buf *out = &page->text;
	union record_buffer origin;

	buf_object(list, object->kind, object->serial);
	style_on(page, STYLE_CYAN);
	buf_printf(out, "  %-10s ", buf_text(list));
	style_off(page);
	list->length = 0;
	print_state(page, object);
	if (creator->classes & CLASS_ADOPTED) {
		buf_place(out, "first seen in ", object->process, object->created.place);
	} else {
		buf_printf(out, "created by %s", creator->name);
		buf_place(out, " in ", object->process, object->created.place);
	}
	buf_char(out, '\n');
	buf_attributes(list, current_origin(&origin, object), false);
	print_wrapped(out, list);
	print_particulars(out, list, object);
}

/* Live objects of one kind and state, from one call site. */
struct group {
	const struct object *first;
	const struct object *last;
	size_t count;
	uint64_t bytes; /* of regions, as far as they are bounded */
};

static struct group *group_of(struct map *groups, const struct object *object)
{
	const struct call_site *site = call_site_of(object->process, object->created.place);
	uint64_t key = hash_mix(object->origin->event, (uintptr_t)state_of(object));

	/* Only the frames that are printed count, since calls in a tight loop get no stack. */
	if (site)
		key = hash_mix(hash_mix(hash_mix(key, (uintptr_t)site->module), site->offset),
			       (uintptr_t)site->own);

	struct group *group = map_get(groups, key);

	if (!group) {
		group = allocate(sizeof(*group));
		group->first = object;
		map_put(groups, key, group);
	}
	return group;
}

static void add_to_group(struct group *group, const struct object *object)
{
	const struct region *region = (const void *)object;

	group->last = object;
	group->count++;
	if (object->kind == KIND_MR && region->length != SIZE_MAX)
		group->bytes += region->length;
}

static void print_rest(struct buf *out, const struct group *group)
{
	buf_printf(out, "  %-10s %zu more from there, the last of them %s", "...", group->count - 1,
		   the_object(group->last));
	if (group->bytes)
		buf_printf(out, "; %s in all", the_size(group->bytes));
	buf_str(out, "; -v lists them\n");
}

void print_objects(struct page *page, const struct process *process)
{
	struct map groups = { 0 };
	struct buf list = { 0 };

	list_for_each(struct object, object, &process->alive, link) {
		if (is_listed(page->options, object))
			add_to_group(group_of(&groups, object), object);
	}
	list_for_each(struct object, object, &process->alive, link) {
		if (!is_listed(page->options, object))
			continue;

		const struct group *group = group_of(&groups, object);
		bool folded = group->count > MOST_UNFOLDED && !page->options->verbose;

		if (!folded || object == group->first)
			print_object(page, &list, object);
		if (folded && object == group->first)
			print_rest(&page->text, group);
	}
	if (!groups.count)
		buf_str(&page->text, "  none\n");
	map_for_each(struct group, group, &groups)
		free(group);
	map_free(&groups);
	buf_free(&list);
}

static void write_qp(struct buf *out, const struct qp *qp)
{
	union record_buffer settings;

	json_object(out, "attributes");
	json_optional_fields(out, qp_settings(&settings, qp));
	json_object_end(out);
	json_uint(out, "outstanding_sends", qp->send.outstanding);
	if (!qp->srq)
		json_uint(out, "outstanding_receives", qp->recv.outstanding);
	if (qp->failure)
		json_str(out, "failure", name_of(wc_status_constants, qp->failure));
}

static void write_address(struct buf *out, const char *key, const struct net_address *address)
{
	struct buf text = { 0 };

	buf_address(&text, address);
	json_str(out, key, address->family ? buf_text(&text) : NULL);
	buf_free(&text);
}

static void write_object(struct buf *out, const struct object *object, uint64_t now)
{
	const struct process *process = object->process;
	const struct cm_id *id = (const void *)object;
	union record_buffer origin;

	json_line(out, "object", now, process->host, process->pid, object->origin->tid);
	json_str(out, "kind", kind_name(object->kind));
	json_object_name(out, "name", object->kind, object->serial);
	json_str(out, "made_by", event_info(object->origin->event)->name);
	json_time(out, "made_at", object->created.time);
	json_call_site(out, "call_site", process, object->created.place);
	if (object->kind != KIND_CONTEXT && *object_device(object))
		json_str(out, "device", object_device(object));
	if (state_of(object))
		json_str(out, "state", state_of(object));
	json_fields(out, current_origin(&origin, object));
	if (object->kind == KIND_QP)
		write_qp(out, (const struct qp *)object);
	if (object->kind == KIND_CQ)
		json_uint(out, "empty_polls", ((const struct cq *)object)->empty_polls);
	if (object->kind == KIND_CM_ID) {
		write_address(out, "local", &id->source);
		write_address(out, "remote", &id->destination);
	}
	json_line_end(out);
}

void write_objects(struct page *page, const struct process *process, uint64_t now)
{
	list_for_each(struct object, object, &process->alive, link) {
		if (is_listed(page->options, object))
			write_object(&page->text, object, now);
	}
}
