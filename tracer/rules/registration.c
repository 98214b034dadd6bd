// SPDX-License-Identifier: MIT
/*
 * mr-bad-access, mr-not-mapped and memlock-limit, in the order in which Linux checks:
 * ib_check_mr_access() in include/rdma/ib_verbs.h, then ib_umem_get() in core/umem.c.
 */
#include "checks.h"
#include "libraries.h"

/* What makes the kernel pin pages for writing: ib_access_writable() in ib_verbs.h. */
#define WRITES                                                                         \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | \
	 IBV_ACCESS_MW_BIND)

struct registration {
	struct rules *rules;
	const struct step *step;
	const memory_event *memory;
	uint64_t addr;
	uint64_t length;
	uint32_t access;
};

static struct finding *about_range(const struct registration *attempt, enum rule rule)
{
	struct finding *finding = about_call(attempt->rules, rule, attempt->step);

	add_detail(finding, "range", "%#" PRIx64 " + %" PRIu64 ", access %s", attempt->addr,
		   attempt->length, the_flags(access_constants, attempt->access));
	return finding;
}

static enum library library_of(const struct registration *attempt)
{
	return library_at(attempt->step->process, place_of(attempt->step->record));
}

static const char *the_mapping(const memory_event *memory)
{
	return memory->head.tail ? phrase(" (%s)", the_text(memory->mapping, memory->head.tail)) :
				   "";
}

/* ibv_reg_mr(3) requires local write access with remote write or atomic access. */
static struct finding *lacks_local_write(const struct registration *attempt)
{
	uint32_t remote = attempt->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);

	if (!remote || attempt->access & IBV_ACCESS_LOCAL_WRITE)
		return NULL;

	struct finding *finding = about_range(attempt, RULE_MR_BAD_ACCESS);

	life_of(finding)->never_a_probe = call_error(attempt->step) == EINVAL;
	set_message(finding, "%s access needs LOCAL_WRITE too",
		    the_flags(access_constants, remote));
	set_fix(finding, "add IBV_ACCESS_LOCAL_WRITE to the access flags");
	return finding;
}

static struct finding *over_limit(const struct registration *attempt)
{
	const memory_event *memory = attempt->memory;
	uint64_t page = memory->page_size ?: 4096;
	uint64_t pages = attempt->length / page +
			 (attempt->addr % page + attempt->length % page + page - 1) / page;
	int error = call_error(attempt->step);

	if ((error != ENOMEM && error != EPERM) || memory->may_exceed_limit ||
	    memory->memlock_limit == UINT64_MAX ||
	    memory->pinned / page + pages <= memory->memlock_limit / page)
		return NULL;

	struct finding *finding = about_range(attempt, RULE_MEMLOCK_LIMIT);

	set_message(finding, "pinning %s would pass this process's limit on locked memory, %s",
		    the_size(pages * page), the_size(memory->memlock_limit));
	add_detail(finding, "pinned",
		   "%s already; pages count again for each region that they are in",
		   the_size(memory->pinned));
	return finding;
}

/* With ibv_fork_init(), each registration splits a mapping: ibv_dontfork_range() in memory.c. */
static struct finding *over_map_count(const struct registration *attempt)
{
	const memory_event *memory = attempt->memory;
	int error = call_error(attempt->step);

	if ((error != ENOMEM && error != EAGAIN) || !memory->max_map_count ||
	    memory->map_count + 2 < memory->max_map_count)
		return NULL;

	struct finding *finding = about_range(attempt, RULE_MEMLOCK_LIMIT);

	set_message(
		finding,
		"the process has run out of mappings, not of locked memory: vm.max_map_count is %u",
		memory->max_map_count);
	set_fix(finding, "raise vm.max_map_count, or register fewer and larger regions");
	return finding;
}

static struct finding *not_mapped(const struct registration *attempt)
{
	const memory_event *memory = attempt->memory;
	const struct record *fact = &memory->head;
	bool unmapped = record_has(fact, HAS_UNMAPPED);
	bool device = !unmapped && record_has(fact, HAS_DEVICE_MEMORY);
	uint64_t at = unmapped ? memory->unmapped_at : memory->inaccessible_at;

	if (!unmapped && !device && !record_has(fact, HAS_INACCESSIBLE))
		return NULL;

	struct finding *finding = about_range(attempt, RULE_MR_NOT_MAPPED);

	if (device)
		set_message(finding, "the range is device memory%s, which cannot be pinned",
			    the_mapping(memory));
	else
		set_message(finding, "%s %s",
			    at == attempt->addr ?
				    phrase("address %#" PRIx64, at) :
				    phrase("from byte %" PRIu64 " on, at %#" PRIx64 ", the range",
					   at - attempt->addr, at),
			    unmapped ? "is not mapped" :
				       "is mapped with no access (PROT_NONE), as GPU memory is");
	if (unmapped)
		return finding;
	add_detail(finding, "host", "%s peer-memory module is loaded",
		   memory->peer_memory ? "a" : "no");
	if (memory->peer_memory) {
		add_detail(
			finding, "perhaps",
			"the GPU's BAR1 is full; the memory is managed, or from cuMemCreate without "
			"gpuDirectRDMACapable; the GPU has no GPUDirect");
		set_fix(finding,
			"see dmesg, and 'nvidia-smi -q -d MEMORY' for BAR1; else check the pointer");
	} else if (is_new(finding)) {
		advise_gpu_registration(finding, library_of(attempt));
		set_fix(finding, "for GPU memory, %s; else check the pointer", finding->fix);
	}
	return finding;
}

static struct finding *read_only(const struct registration *attempt)
{
	const memory_event *memory = attempt->memory;

	if (!(attempt->access & WRITES) || !record_has(&memory->head, HAS_READ_ONLY))
		return NULL;

	struct finding *finding = about_range(attempt, RULE_MR_BAD_ACCESS);

	set_message(finding,
		    "%s access was asked for, but the memory at %#" PRIx64 " is read-only%s",
		    the_flags(access_constants, attempt->access & WRITES), memory->read_only_at,
		    the_mapping(memory));
	set_fix(finding,
		"to send from it, register it with no write access; else use writable memory");
	return finding;
}

/*
 * The checks are those of UVERBS_METHOD_REG_DMABUF_MR in core/uverbs_std_types_mr.c, and then of
 * ib_umem_dmabuf_get(). A page has at least 4 KiB, and an exporter may give any other errno.
 */
static struct finding *refused_dmabuf(const struct registration *attempt)
{
	const ibv_reg_mr_event *event = (const void *)attempt->step->record;
	int error = call_error(attempt->step);
	bool is_unsupported = error == EOPNOTSUPP || error == EPROTONOSUPPORT;
	bool is_misaligned = error == EINVAL && (event->offset ^ event->iova) % 4096;

	if (error == EINVAL && !is_misaligned)
		return NULL;

	struct finding *finding =
		about_call(attempt->rules,
			   is_misaligned || error == EBADF ? RULE_CALL_FAILED : RULE_GPU_DIRECT,
			   attempt->step);

	if (is_misaligned) {
		set_message(finding,
			    "the offset %#" PRIx64 " and the iova %#" PRIx64
			    " differ within their page",
			    event->offset, event->iova);
		set_fix(finding,
			"export from the start of the buffer's page, and pass the rest as the offset");
	} else if (error == EBADF) {
		set_message(finding, "the dma-buf's descriptor, %d, is not open", event->fd);
		set_fix(finding,
			"check that the export succeeded, and close the descriptor only afterwards");
	} else if (is_unsupported) {
		set_message(finding,
			    "the kernel or the adapter's driver cannot register a dma-buf");
		if (is_new(finding))
			advise_gpu_registration(finding, library_of(attempt));
	} else {
		set_message(finding, "a dma-buf of %s could not be mapped for the adapter",
			    the_size(event->length));
		add_detail(
			finding, "perhaps",
			"the GPU's BAR1 is full; the kernel allows no peer-to-peer DMA between the two devices");
		set_fix(finding, "see dmesg, and 'nvidia-smi -q -d MEMORY' for BAR1");
		if (is_new(finding))
			advise_gpu_path(finding, library_of(attempt));
	}
	return finding;
}

static bool describe_attempt(struct registration *attempt)
{
	const struct step *step = attempt->step;
	const ibv_reg_mr_event *first = (const void *)step->record;
	const ibv_rereg_mr_event *again = (const void *)step->record;
	const struct region *region = (const struct region *)step->subject;

	if (step->info->like == EVENT_ibv_reg_mr) {
		attempt->addr = first->addr;
		attempt->length = first->length;
		attempt->access = first->access;
		return true;
	}
	if (step->info->like != EVENT_ibv_rereg_mr || !region)
		return false;

	bool moves = again->flags & IBV_REREG_MR_CHANGE_TRANSLATION;

	attempt->addr = moves ? again->addr : region->start;
	attempt->length = moves ? again->length : region->length;
	attempt->access =
		again->flags & IBV_REREG_MR_CHANGE_ACCESS ? again->access : region->access;
	return true;
}

struct finding *explain_registration(struct rules *rules, const struct step *step)
{
	struct registration attempt = { rules, step, step->thread->memory };

	if (!describe_attempt(&attempt))
		return NULL;
	if (step->info->like == EVENT_ibv_reg_mr && record_has(step->record, HAS_DESCRIPTOR))
		return (call_error(step) == EINVAL ? lacks_local_write(&attempt) : NULL) ?:
			       refused_dmabuf(&attempt);
	if (call_error(step) == EOPNOTSUPP)
		return NULL;

	struct finding *finding = lacks_local_write(&attempt);

	/* On-demand regions pin nothing, and need not be mapped. */
	if (finding || !attempt.memory || attempt.access & IBV_ACCESS_ON_DEMAND)
		return finding;
	/* A wild length passes the limit too, but raising the limit would not help. */
	if (record_has(&attempt.memory->head, HAS_UNMAPPED))
		return not_mapped(&attempt);
	return over_limit(&attempt)		?:
		       over_map_count(&attempt) ?:
		       not_mapped(&attempt)	?:
						  read_only(&attempt);
}
