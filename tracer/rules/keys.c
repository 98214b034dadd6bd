// SPDX-License-Identifier: MIT
/*
 * The lkey and rkey rules, and freed-in-flight for memory. A key must name a live region in the
 * QP's protection domain that covers the range and allows the access: ibv_reg_mr(3), and in Linux
 * lookup_mr() in sw/rxe/rxe_mr.c and check_rkey() in rxe_resp.c.
 */
#include <byteswap.h>

#include "checks.h"

/* How many earlier regions with one key are looked at. */
#define KEY_HOLDERS 64

/* One use of a key by a request. */
struct use {
	struct rules *rules;
	const struct object *owner; /* of the request */
	const struct request *request;
	const struct object *target; /* the queue whose domain the key must be in */
	uint32_t pd;
	bool remote;
	uint32_t key;
	uint64_t addr;
	uint64_t length;
	uint32_t access;
	unsigned int index; /* of the SGE */
};

static const char *the_key(const struct use *use)
{
	return use->remote ? "rkey" : "lkey";
}

static const char *the_part(const struct use *use)
{
	const char *whole = use->request->is_send ? the_opcode(use->request) : "the receive";

	if (use->remote || use->request->num_sge < 2)
		return whole;
	return phrase("SGE %u of %s", use->index, whole);
}

static struct finding *about_use(const struct use *use, enum rule local, enum rule remote)
{
	struct finding *finding =
		about_request(use->rules, use->remote ? remote : local, use->owner, use->request);

	if (is_new(finding))
		add_detail(finding, use->remote ? "target" : "buffer",
			   "%#" PRIx64 " + %" PRIu64 ", %s %#x", use->addr, use->length,
			   the_key(use), use->key);
	return finding;
}

static void describe_region(struct finding *finding, const char *label, const struct use *use,
			    const struct region *region)
{
	const struct object *object = &region->object;

	add_detail(finding, label, "%#" PRIx64 " + %" PRIu64 ", %s %#x, %s %s", region->start,
		   region->length, the_key(use), use->remote ? region->rkey : region->lkey,
		   object->kind == KIND_MW ? "bound" : "registered",
		   the_caller(object, region->changed.time ? region->changed : object->created,
			      use->owner->process));
}

/* Looks through every region of the process, which is affordable once for each finding. */
static void hint_at_key(struct finding *finding, const struct use *use)
{
	const struct region *covering = NULL;

	list_for_each(struct object, object, &use->target->process->alive, link) {
		const struct region *region = (const struct region *)object;

		if (object->kind != KIND_MR)
			continue;

		uint32_t key = use->remote ? region->rkey : region->lkey;

		if (key == use->key && object->context != use->target->context &&
		    region_covers(region, use->addr, use->length)) {
			set_message(finding,
				    "the %s of %s belongs to a region on %s, and the QP is on %s%s",
				    the_key(use), the_part(use), the_device(object),
				    the_device(use->target),
				    strcmp(object_device(object), object_device(use->target)) ?
					    "" :
					    " through another context");
			set_fix(finding,
				"register the memory in each device's own PD, and use that region's key");
		} else if (bswap_32(key) == use->key) {
			set_message(finding, "the %s of %s is byte-swapped: %#x should be %#x",
				    the_key(use), the_part(use), use->key, key);
			set_fix(finding,
				"convert the key back with be32toh() after receiving it; the verbs take host byte order");
		} else if (!use->remote ? region->rkey == use->key : region->lkey == use->key) {
			if (object->context != use->target->context)
				continue;
			set_message(finding, "%s has a region's %s where its %s belongs",
				    the_part(use), use->remote ? "lkey" : "rkey", the_key(use));
			set_fix(finding, "use mr->%s", the_key(use));
		} else {
			if (region->bounds_known && region_covers(region, use->addr, use->length) &&
			    (!covering || region->pd == use->pd))
				covering = region;
			continue;
		}
		describe_region(finding, "region", use, region);
		return;
	}
	if (covering)
		describe_region(finding, "covering", use, covering);
	else
		add_detail(finding, "covering", "no region of %s covers this range",
			   use->remote ? "the peer's" : "this process");
}

static const struct region *holder_of(const struct use *use)
{
	const struct process *process = use->target->process;

	return find_region(use->remote ? &process->rkeys : &process->lkeys, use->target->context,
			   use->key);
}

/*
 * A driver can give a freed key to the next region. Returns the one that the request is meant for.
 */
static const struct region *region_meant(const struct use *use)
{
	const struct region *holder = holder_of(use);
	const struct region *earlier = holder;

	if (!holder || !holder->bounds_known)
		return holder;

	bool is_newer = holder->object.created.time > use->request->posted.time;

	if (!is_newer && holder->pd == use->pd && region_covers(holder, use->addr, 1))
		return holder;
	for (int i = 0; i < KEY_HOLDERS && (earlier = region_before(earlier)); i++) {
		if (earlier->pd == use->pd && earlier->object.destroying.time &&
		    (use->remote ? earlier->rkey : earlier->lkey) == use->key &&
		    region_covers(earlier, use->addr, use->length))
			return earlier;
	}
	return holder;
}

static struct finding *unknown_key(const struct use *use, const struct region *region)
{
	struct finding *finding = about_use(use, RULE_LKEY_UNKNOWN, RULE_RKEY_UNKNOWN);
	const struct process *from = use->owner->process;
	const char *whose = use->remote ? "the peer" : "the program";

	life_of(finding)->success_disproves = true;
	if (!is_new(finding))
		return finding;
	if (!region) {
		set_message(finding, "%s uses %s %#x, which %s", the_part(use), the_key(use),
			    use->key,
			    use->remote ? "no region of the peer has" : "no registered region has");
		if (use->remote)
			add_detail(finding, "peer", "%s",
				   the_other_qp((const struct qp *)use->target, from));
		hint_at_key(finding, use);
	} else if (region->object.destroying.time || region->invalidated.time) {
		struct mark end = region->object.destroying.time ? region->object.destroying :
								   region->invalidated;
		uint64_t posted = use->request->posted.time;

		set_message(
			finding, "%s uses a stale %s: %s %s the region %s", the_part(use),
			the_key(use), whose,
			region->object.destroying.time ? "deregistered" : "invalidated",
			request_is_direct(use->request) ? "before the request failed" :
			end.time <= posted ? phrase("%s earlier", the_duration(posted - end.time)) :
					     "while it was on its way");
		describe_region(finding, "region", use, region);
		add_detail(finding, "ended", "%s", the_caller(&region->object, end, from));
		if (holder_of(use) != region)
			describe_region(finding, "now", use, holder_of(use));
		set_fix(finding,
			use->remote ?
				"deregister only once the other end has said that it is done, and send it each new key" :
				"keep the region until its requests have completed, and take the key from the latest registration");
	} else {
		set_message(finding, "the %s of %s belongs to pd%u, but %s is in pd%u",
			    the_key(use), the_part(use), region->pd,
			    use->remote ? "the peer's QP" : "the queue", use->pd);
		describe_region(finding, "region", use, region);
		set_fix(finding, "register the memory in the PD that the QP was created in");
	}
	return finding;
}

static struct finding *out_of_bounds(const struct use *use, const struct region *region)
{
	struct finding *finding = about_use(use, RULE_LKEY_BOUNDS, RULE_RKEY_BOUNDS);
	const char *which = use->remote ? "the peer's memory region" : "its memory region";
	uint64_t offset = use->addr - region->start;

	if (!is_new(finding))
		return finding;
	if (use->remote && region_covers(region, bswap_64(use->addr), use->length))
		set_message(finding,
			    "the remote_addr of %s is byte-swapped: it should be %#" PRIx64,
			    the_part(use), bswap_64(use->addr));
	else if (use->addr < region->start && region->start - use->addr <= UINT32_MAX / 4)
		set_message(finding, "%s starts %s before %s", the_part(use),
			    counted(region->start - use->addr, "byte"), which);
	else if (use->addr >= region->start && offset <= region->length)
		set_message(finding, "%s ends %s past %s", the_part(use),
			    counted(use->length - (region->length - offset), "byte"), which);
	else
		set_message(finding, "%s lies wholly outside %s", the_part(use), which);
	describe_region(finding, "region", use, region);
	if (use->addr < region->length && region->start > region->length)
		set_fix(finding, "%s is an address, not an offset: add the start of the region",
			use->remote ? "remote_addr" : "addr");
	return finding;
}

static struct finding *no_access(const struct use *use, const struct region *region)
{
	struct finding *finding = about_use(use, RULE_LKEY_ACCESS, RULE_RKEY_ACCESS);

	if (!is_new(finding))
		return finding;

	const char *needed = the_flags(access_constants, use->access);

	set_message(finding, "%s needs %s access, which %s lacks", the_part(use), needed,
		    use->remote ? "the peer's memory region" : "its memory region");
	describe_region(finding, "region", use, region);
	add_detail(finding, "access", "%s", the_flags(access_constants, region->access));
	set_fix(finding, "register the region with IBV_ACCESS_%s%s", needed,
		use->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
				!(region->access & IBV_ACCESS_LOCAL_WRITE) ?
			" and IBV_ACCESS_LOCAL_WRITE" :
			"");
	return finding;
}

/* How far the clocks of the request's host and the region's may be apart. */
static uint64_t skew(const struct use *use)
{
	return use->owner->process->host == use->target->process->host ? 0 : STALL;
}

/*
 * A send that has not been seen to fail may have succeeded long ago, unsignaled or unpolled. It can
 * be judged only if the key is known to have meant then what it means now.
 */
static bool is_as_posted(const struct use *use, const struct region *region)
{
	const struct process *process = use->target->process;
	uint64_t posted = use->request->posted.time;

	if (region)
		return region->object.created.time <= posted;
	return process->rkeys_since + skew(use) < posted &&
	       process->model->now >= posted + skew(use);
}

/* `refused`: the peer has refused access, so a region that went after the post can be why. */
static struct finding *check_use(const struct use *use, bool refused)
{
	const struct process *process = use->target->process;
	const struct region *region = region_meant(use);
	/* A window's bindings are requests, and can be among those that were lost. */
	bool all_known = !process->foreign_keys && !process->registering &&
			 !(use->remote && process->windows && process->history_lost);

	if (process->calls_lost || !use->pd || !use->target->context ||
	    (use->remote && !refused && !is_as_posted(use, region)))
		return NULL;
	if (!region || region->pd != use->pd)
		return all_known ? unknown_key(use, region) : NULL;

	/* A queue's requests run in order, but those of two queues do not. */
	uint64_t ended = region->object.destroyed.time ?:
				 use->remote	       ? region->invalidated.time :
							 0;

	if (ended && ended + (refused ? 0 : skew(use)) <= use->request->posted.time)
		return all_known || refused ? unknown_key(use, region) : NULL;
	if (region->changed.time > use->request->posted.time ||
	    (region->object.kind == KIND_MW && !all_known))
		return NULL;
	if (region->bounds_known && !region_covers(region, use->addr, use->length))
		return out_of_bounds(use, region);
	if (region->access_known && use->access & ~region->access)
		return no_access(use, region);
	return refused && (region->object.destroying.time || region->invalidated.time) ?
		       unknown_key(use, region) :
		       NULL;
}

struct finding *check_local_key(struct rules *rules, const struct object *owner, uint32_t pd,
				const struct request *request, unsigned int index, uint32_t access)
{
	const struct sge *sge = &request_sges(request)[index];
	struct use use = { rules,     owner,	   request, owner, pd, .key = sge->lkey,
			   sge->addr, sge->length, access,  index };
	struct finding *finding = sge->length ? check_use(&use, false) : NULL;

	if (finding) {
		/* A receive touches only as much as its message needs. */
		life_of(finding)->success_disproves &= request->is_send;
		life_of(finding)->success_excuses = true;
	}
	return finding;
}

struct finding *check_remote_key(struct rules *rules, const struct qp *qp,
				 const struct request *request, const struct qp *peer, bool refused)
{
	struct use use = { rules,	    &qp->object,
			   request,	    &peer->object,
			   peer->pd,	    .remote = true,
			   request->rkey,   request->remote_addr,
			   request->length, wr_info(request->opcode).remote_access };

	/* With no bytes to move, the key is not looked at: check_rkey() in Linux's rxe_resp.c. */
	return use.access && use.length ? check_use(&use, refused) : NULL;
}

bool lacks_remote_key(const struct request *request, const struct qp *peer)
{
	return wr_info(request->opcode).remote_access && request->length &&
	       !find_region(&peer->object.process->rkeys, peer->object.context, request->rkey);
}

/*
 * Buffers are in use until the completion is polled: ibv_post_send(3) and ibv_post_recv(3), NOTES.
 */
struct finding *check_freed_memory(struct rules *rules, const struct object *owner,
				   const struct request *request)
{
	const struct process *process = owner->process;

	for (unsigned int i = 0; !(request->send_flags & IBV_SEND_INLINE) && i < request->sge_count;
	     i++) {
		const struct sge *sge = &request_sges(request)[i];
		const struct region *region =
			find_region(&process->lkeys, owner->context, sge->lkey);

		for (int turn = 0; turn < KEY_HOLDERS && region &&
				   region->object.created.time > request->posted.time;
		     turn++)
			region = region_before(region);
		if (!region || !sge->length ||
		    region->object.destroying.time <= request->posted.time)
			continue;

		struct finding *finding =
			about_request(rules, RULE_FREED_IN_FLIGHT, owner, request);
		const struct object *object = &region->object;

		set_message(
			finding,
			"the memory region of a %s was deregistered while the request was still posted",
			request->is_send ? "send" : "receive");
		add_detail(finding, "buffer", "%#" PRIx64 " + %u, lkey %#x", sge->addr, sge->length,
			   sge->lkey);
		add_detail(finding, "region", "%s, registered %s", the_object(object),
			   the_caller(object, object->created, process));
		add_detail(finding, "freed", "%s after the post, %s",
			   the_duration(object->destroying.time - request->posted.time),
			   the_caller(object, object->destroying, process));
		return finding;
	}
	return NULL;
}
