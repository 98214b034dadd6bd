// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "host.h"
#include "host/proc.h"
#include "images.h"
#include "probes.h"
#include "types.h"

#define DEBUG_VARIABLE "RDMASCOPE_BPF_LOG"
#define SMALLEST_RING 65536
#define LARGEST_RING (1U << 30)

const bool probes_are_built = true;

/* libbpf's own words, with the verifier's log, are for whoever ports the programs. */
__attribute__((format(printf, 2, 0))) static int log_libbpf(enum libbpf_print_level level,
							    const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv(DEBUG_VARIABLE) ? vfprintf(stderr, format, args) : 0;
}

static void explain_refusal(struct buf *why, const char *action, int error)
{
	buf_printf(why, "the kernel refused to %s (%s): ", action, strerror(error));
	if (error == EPERM)
		buf_str(why,
			"a container, seccomp or kernel lockdown forbids eBPF here; run as root "
			"on the host");
	else
		buf_str(why, "they need Linux 6.1 or later with ftrace; " DEBUG_VARIABLE
			     "=1 shows the details");
}

/* Turns a feature off. Returns false if the plan cannot do without it. */
static bool give_up(struct feature_state *state, struct buf *why, struct buf *messages)
{
	const struct feature *feature = &state->feature;

	state->is_on = false;
	if (feature->is_essential)
		buf_printf(messages, "%s\n", buf_text(why));
	else if (!feature->is_unimportant)
		buf_printf(messages, "%s are not shown: %s\n", feature->what, buf_text(why));
	buf_free(why);
	return !feature->is_essential;
}

static uint32_t ring_size_for(size_t wanted)
{
	uint32_t size = SMALLEST_RING;

	while (size < wanted && size < LARGEST_RING)
		size *= 2;
	return size;
}

/* A plan, while it is being loaded. */
struct loading {
	const struct probe_plan *plan;
	struct proc_path types; /* the path of the kernel's types that it uses; empty for all */
};

/* With every program turned off. */
static struct bpf_object *open_image(const struct loading *loading)
{
	LIBBPF_OPTS(bpf_object_open_opts, options,
		    .btf_custom_path = *loading->types.text ? loading->types.text : NULL);
	const struct probe_plan *plan = loading->plan;
	size_t size;
	const void *bytes = image_bytes(plan->image, &size);
	struct bpf_object *object = bpf_object__open_mem(bytes, size, &options);
	struct bpf_program *program;

	if (!object)
		return NULL;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring"),
				 ring_size_for(plan->ring_size));
	if (plan->settings)
		bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"),
					   plan->settings, plan->settings_size);
	return object;
}

static struct bpf_program *program_of(const struct bpf_object *object, const struct hook *hook)
{
	return bpf_object__find_program_by_name(object, hook->program);
}

/* Turns on a feature's programs, if the kernel has all their targets. */
static bool enable_feature(struct bpf_object *object, const struct feature *feature,
			   struct buf *why)
{
	for_each_hook(hook, feature) {
		int err = bpf_program__set_attach_target(program_of(object, hook), 0, hook->target);

		if (!err)
			continue;
		if (err == -EPERM)
			explain_refusal(why, "read a module's BTF", -err);
		else if (!feature->module || module_can_be_probed(feature->module, why))
			buf_printf(why, "this kernel has no %s to attach to", hook->target);
		return false;
	}
	for_each_hook(hook, feature)
		bpf_program__set_autoload(program_of(object, hook), true);
	return true;
}

static bool choose_features(struct probes *probes, struct buf *messages)
{
	bool needs_fallback = false;

	for (size_t i = 0; i < probes->feature_count; i++) {
		struct feature_state *state = &probes->features[i];
		struct buf why = { 0 };

		if (state->feature.is_fallback && !needs_fallback)
			continue;
		state->is_on = enable_feature(probes->object, &state->feature, &why);
		if (!state->feature.is_fallback)
			needs_fallback = !state->is_on;
		if (!state->is_on && !give_up(state, &why, messages))
			return false;
	}
	return true;
}

/* Opens the object afresh, with those of the features that are on. */
static struct bpf_object *open_features(const struct loading *loading,
					const struct feature_state *states, size_t count)
{
	struct bpf_object *object = open_image(loading);
	struct buf unused = { 0 };

	for (size_t i = 0; object && i < count; i++) {
		if (states[i].is_on)
			enable_feature(object, &states[i].feature, &unused);
	}
	buf_free(&unused);
	return object;
}

/* Returns 0 or a negative errno. The verifier writes to the log of a feature that it refuses. */
static int load_object(struct probes *probes)
{
	if (!probes->object)
		return -ENOMEM;
	for (size_t i = 0; i < probes->feature_count; i++) {
		struct feature_state *state = &probes->features[i];

		state->log[0] = '\0';
		for_each_hook(hook, &state->feature)
			bpf_program__set_log_buf(program_of(probes->object, hook), state->log,
						 sizeof(state->log));
	}
	return bpf_object__load(probes->object);
}

static struct feature_state *find_refused(struct probes *probes)
{
	for (size_t i = 0; i < probes->feature_count; i++) {
		if (probes->features[i].is_on && probes->features[i].log[0])
			return &probes->features[i];
	}
	return NULL;
}

/* Loading it alone, with room for a whole log, gives the verifier's own errno and words. */
static void explain_verifier_error(const struct loading *loading, const struct feature_state *state,
				   struct buf *why)
{
	struct bpf_object *alone = open_features(loading, state, 1);
	int err = alone ? bpf_object__load(alone) : -ENOMEM;

	explain_refusal(why, "load the probes", -err ?: EINVAL);
	bpf_object__close(alone);
}

/* One program that the verifier refuses fails its whole object, which is then loaded without it. */
static bool load_what_works(struct probes *probes, const struct loading *loading,
			    struct buf *messages)
{
	for (int err; (err = load_object(probes));) {
		struct feature_state *refused = find_refused(probes);
		struct buf why = { 0 };

		if (!refused || err == -EPERM) {
			explain_refusal(messages, "load the probes", -err);
			buf_char(messages, '\n');
			return false;
		}
		explain_verifier_error(loading, refused, &why);
		if (!give_up(refused, &why, messages))
			return false;
		bpf_object__close(probes->object);
		probes->object = open_features(loading, probes->features, probes->feature_count);
	}
	return true;
}

static bool load(struct probes *probes, const struct loading *loading, struct buf *messages)
{
	probes->object = open_image(loading);
	if (!probes->object) {
		buf_printf(messages, "cannot open the probes: %s\n", strerror(errno));
		return false;
	}
	if (!choose_features(probes, messages) || !load_what_works(probes, loading, messages))
		return false;
	if (probes_open_ring(probes))
		return true;
	buf_printf(messages, "cannot map the probes' ring: %s\n", strerror(errno));
	return false;
}

/* Returns a descriptor to keep open while it loads, or -1. */
static int prepare_types(struct loading *loading)
{
	struct bpf_object *object = open_image(loading);
	int fd = object ? collect_kernel_types(bpf_object__btf(object)) : -1;

	bpf_object__close(object);
	loading->types = proc_path(0, "fd/%d", fd);
	if (access(loading->types.text, R_OK))
		*loading->types.text = '\0';
	return fd;
}

struct probes *probes_load(const struct probe_plan *plan, struct buf *messages)
{
	if (!host_can_probe(messages)) {
		buf_char(messages, '\n');
		return NULL;
	}

	struct probes *probes =
		allocate(sizeof(*probes) + plan->feature_count * sizeof(probes->features[0]));

	probes->feature_count = plan->feature_count;
	for (size_t i = 0; i < plan->feature_count; i++)
		probes->features[i].feature = plan->features[i];
	libbpf_set_print(log_libbpf);

	struct loading loading = { plan };
	int types = prepare_types(&loading);
	bool loaded = load(probes, &loading, messages);

	if (types >= 0)
		close(types);
	if (loaded)
		return probes;
	probes_close(probes);
	return NULL;
}

static void detach_feature(struct feature_state *state)
{
	for (size_t i = FEATURE_MAX_HOOKS; i--;) {
		bpf_link__destroy(state->links[i]);
		state->links[i] = NULL;
	}
}

static bool attach_feature(struct probes *probes, struct feature_state *state, struct buf *why)
{
	struct bpf_link **link = state->links;

	for_each_hook(hook, &state->feature) {
		*link = bpf_program__attach_trace(program_of(probes->object, hook));
		if (!*link++) {
			explain_refusal(why, "attach the probes", errno);
			detach_feature(state);
			return false;
		}
	}
	return true;
}

bool probes_attach(struct probes *probes, struct buf *messages)
{
	for (size_t i = 0; i < probes->feature_count; i++) {
		struct feature_state *state = &probes->features[i];
		struct buf why = { 0 };

		if (state->is_on && !attach_feature(probes, state, &why) &&
		    !give_up(state, &why, messages))
			return false;
	}
	return true;
}

void probes_detach(struct probes *probes)
{
	for (size_t i = probes->feature_count; i--;)
		detach_feature(&probes->features[i]);
}

void probes_close(struct probes *probes)
{
	if (!probes)
		return;
	probes_detach(probes);
	ring_buffer__free(probes->ring);
	bpf_object__close(probes->object);
	free(probes);
}
