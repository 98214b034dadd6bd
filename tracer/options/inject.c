// SPDX-License-Identifier: MIT
#include "inject.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "ibvtrace/constants.h"
#include "ibvtrace/injection.h"
#include "ibvtrace/schema.h"
#include "text/buf.h"
#include "text/units.h"

#define LARGEST_ERRNO 4095

static bool is_post(const struct event_info *info)
{
	return info == event_info(EVENT_ibv_post_send) || info == event_info(EVENT_ibv_post_recv) ||
	       info == event_info(EVENT_ibv_post_srq_recv) ||
	       info == event_info(EVENT_ibv_post_wq_recv);
}

static uint64_t errno_named(const char *text)
{
	uint64_t value;

	for (int error = 1; error <= LARGEST_ERRNO; error++) {
		if (strerrorname_np(error) && !strcasecmp(strerrorname_np(error), text))
			return error;
	}
	if (!strcasecmp(text, "ENOTSUP"))
		return ENOTSUP;
	if (!parse_number(text, LARGEST_ERRNO, &value) || !value)
		usage_error("--inject: '%s' is no errno, such as ENOMEM or 12", text);
	return value;
}

/* Takes a name with or without its prefix in verbs.h, in any case, or its number. */
static bool constant_named(const struct name *names, const char *prefix, const char *text,
			   uint64_t *value)
{
	if (!strncasecmp(text, prefix, strlen(prefix)))
		text += strlen(prefix);
	for (const struct name *each = names; each->name; each++) {
		if (!strcasecmp(each->name, text)) {
			*value = each->value;
			return true;
		}
	}
	return parse_number(text, UINT8_MAX, value) && name_of(names, *value);
}

static uint64_t status_named(const char *text)
{
	uint64_t value;

	if (!constant_named(wc_status_constants, "IBV_WC_", text, &value) || !value)
		usage_error("--inject: '%s' is no status of a failure, such as RETRY_EXC_ERR",
			    text);
	return value;
}

static bool is_device_event(uint64_t type)
{
	return type == IBV_EVENT_DEVICE_FATAL ||
	       (type >= IBV_EVENT_PORT_ACTIVE && type <= IBV_EVENT_SM_CHANGE) ||
	       type == IBV_EVENT_CLIENT_REREGISTER || type == IBV_EVENT_GID_CHANGE;
}

static uint64_t event_type_named(const char *text)
{
	uint64_t value;

	if (!constant_named(async_event_constants, "IBV_EVENT_", text, &value) ||
	    (!is_device_event(value) && !event_ends_qp(value)))
		usage_error(
			"--inject: '%s' is no event of a port or device, such as PORT_ERR, nor QP_FATAL, QP_REQ_ERR or QP_ACCESS_ERR",
			text);
	return value;
}

static void parse_when(struct injection *when, const char *text)
{
	char *first = duplicate_text(text, SIZE_MAX);
	char *plus = strchr(first, '+');

	if (plus)
		*plus = '\0';
	when->step = plus != NULL;
	if (!parse_number(first, INT64_MAX, &when->first) || !when->first ||
	    (plus && plus[1] && (!parse_number(plus + 1, INT64_MAX, &when->step) || !when->step)))
		usage_error("--inject: when= takes N, N+ or N+STEP, counted from 1, not '%s'",
			    text);
	free(first);
}

static uint64_t parse_probability(const char *text)
{
	char *end;
	double probability = strtod(text, &end);

	if (end != text && *end == '%') {
		probability /= 100;
		end++;
	}
	if (end == text || *end || !(probability >= 0 && probability <= 1))
		usage_error("--inject: probability= takes 0 to 1, or a percentage, not '%s'", text);
	return (uint64_t)(probability * CERTAIN);
}

/* One --inject. Its actions share the choice of occurrences. */
struct spec {
	struct injection when;
	bool has[INJECT_ACTIONS];
	uint64_t values[INJECT_ACTIONS];
};

static void set_action(struct spec *spec, enum injection_action action, uint64_t value)
{
	spec->has[action] = true;
	spec->values[action] = value;
}

static void parse_setting(struct spec *spec, char *value)
{
	const char *key = strsep(&value, "=");

	if (!value)
		usage_error("--inject: '%s' is no KEY=VALUE", key);
	else if (!strcmp(key, "error"))
		set_action(spec, INJECT_ERROR, errno_named(value));
	else if (!strcmp(key, "status"))
		set_action(spec, INJECT_STATUS, status_named(value));
	else if (!strcmp(key, "delay"))
		set_action(spec, INJECT_DELAY, time_for("--inject: delay=", value));
	else if (!strcmp(key, "event"))
		set_action(spec, INJECT_EVENT, event_type_named(value));
	else if (!strcmp(key, "when"))
		parse_when(&spec->when, value);
	else if (!strcmp(key, "probability"))
		spec->when.chance = parse_probability(value);
	else if (strcmp(key, "seed"))
		usage_error(
			"--inject: '%s' is none of error, status, delay, event, when, probability and seed",
			key);
	else if (!parse_number(value, UINT64_MAX, &spec->when.seed))
		usage_error("--inject: seed= takes a number, not '%s'", value);
}

static void check_target(const struct event_info *info, const char *name, const struct spec *spec)
{
	const bool is_completion = info == event_info(EVENT_completion);

	if (!info || info->classes & (CLASS_KERNEL | CLASS_ADOPTED) ||
	    (info->returns == RETURNS_NOT_A_CALL && !is_completion && !is_post(info)))
		usage_error("--inject: '%s' is neither a traced call nor 'completion'", name);
	if (spec->has[INJECT_STATUS] && !is_completion)
		usage_error("--inject: status= is for 'completion'; a call takes error=");
	if (spec->has[INJECT_ERROR] && is_completion)
		usage_error("--inject: 'completion' takes status=, not error=");
	if (spec->has[INJECT_ERROR] && info->returns == RETURNS_NOTHING)
		usage_error("--inject: %s cannot report an error", name);
	if (spec->has[INJECT_EVENT] && event_ends_qp(spec->values[INJECT_EVENT]) &&
	    !is_completion && (!info->fields->name || info->fields->type->kind != KIND_QP))
		usage_error("--inject: an event of a QP needs a call on one, and %s is none", name);
}

static void add_injections(struct options *options, const char *name, const struct spec *spec)
{
	/* A batch of the ibv_wr_*() calls is traced as posts. */
	const struct event_info *info =
		event_named(strcmp(name, "ibv_wr_complete") ? name : "ibv_post_send");
	unsigned int id = 0;

	check_target(info, name, spec);
	while (event_info(id) != info)
		id++;
	for (size_t action = 0; action < INJECT_ACTIONS; action++) {
		if (!spec->has[action])
			continue;
		if (options->injection_count == MOST_INJECTIONS)
			usage_error("--inject: at most %d calls and actions can be named",
				    MOST_INJECTIONS);

		struct injection *injection = APPEND(options->injections, options->injection_count);

		*injection = spec->when;
		injection->event = id;
		injection->action = action;
		injection->value = spec->values[action];
	}
}

void inject_parse(struct options *options, char *text)
{
	struct spec spec = { .when = { .first = 1, .step = 1, .chance = CERTAIN } };
	char *names = strsep(&text, ":");

	for (char *setting; (setting = strsep(&text, ":"));)
		parse_setting(&spec, setting);
	if (!memchr(spec.has, true, sizeof(spec.has)))
		usage_error(
			"--inject takes CALL:error=ERRNO, completion:status=STATUS, CALL:delay=TIME or CALL:event=EVENT");
	for (char *name; (name = strsep(&names, ","));)
		add_injections(options, name, &spec);
}

static void set_or_unset(const char *name, const char *value)
{
	if (value)
		setenv(name, value, 1);
	else
		unsetenv(name);
}

void inject_export(const struct options *options)
{
	struct buf plan = { 0 };

	for (size_t i = 0; i < options->injection_count; i++) {
		const struct injection *each = &options->injections[i];

		buf_printf(&plan,
			   "i %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64
			   " %" PRIx64 ";",
			   each->event, each->action, each->value, each->first, each->step,
			   each->chance, each->seed);
	}
	for (size_t i = 0; i < options->rank_range_count; i++)
		buf_printf(&plan, "r %x %x;", options->ranks[i].first, options->ranks[i].last);
	for (size_t i = 0; i < options->qp_count; i++)
		buf_printf(&plan, "q %x %s;", options->qps[i].number, options->qps[i].device ?: "");
	set_or_unset(ENV_INJECT, options->injection_count ? buf_text(&plan) : NULL);
	set_or_unset(ENV_BUFFERS, options->buffers ? "1" : NULL);
	buf_free(&plan);
}
