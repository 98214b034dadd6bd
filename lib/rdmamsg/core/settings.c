// SPDX-License-Identifier: MIT
#include "core/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/error.h"

#define DEFAULT_MAX_MESSAGE (UINT64_C(256) << 20)
#define DEFAULT_TIMEOUT_MS 10000
#define MIN_PEER_TIMEOUT_MS 100

int check_flags(int flags, int allowed)
{
	if (flags & ~allowed)
		return fail(EINVAL, "this call does not take flags %#x", flags & ~allowed);
	return 0;
}

static int transport_from_environment(void)
{
	const char *name = secure_getenv("RDMAMSG_TRANSPORT");

	if (!name || !*name || strcasecmp(name, "any") == 0)
		return RDMAMSG_ANY;
	if (strcasecmp(name, "rdma") == 0)
		return RDMAMSG_RDMA;
	if (strcasecmp(name, "tcp") == 0)
		return RDMAMSG_TCP;
	return fail(EINVAL, "RDMAMSG_TRANSPORT is \"%s\", not rdma, tcp or any", name);
}

static int check_options(const struct rdmamsg_options *options)
{
	for (size_t i = 0; i < sizeof(options->reserved) / sizeof(options->reserved[0]); i++) {
		if (options->reserved[i])
			return fail(EINVAL, "reserved options must be zero");
	}
	if (options->transport < RDMAMSG_ANY || options->transport > RDMAMSG_TCP)
		return fail(EINVAL, "there is no transport %d", options->transport);
	if (options->connect_timeout_ms < 0)
		return fail(EINVAL, "the connect timeout is negative");
	if (options->peer_timeout_ms && options->peer_timeout_ms < MIN_PEER_TIMEOUT_MS)
		return fail(EINVAL, "the peer timeout is under %d ms", MIN_PEER_TIMEOUT_MS);
	return 0;
}

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
	return value ? value : fallback;
}

int settings_read(struct settings *settings, const struct rdmamsg_options *options,
		  int allowed_flags)
{
	static const struct rdmamsg_options defaults;

	if (!options)
		options = &defaults;

	int err = check_options(options);

	if (!err)
		err = check_flags(options->flags, allowed_flags);
	if (err)
		return err;

	uint64_t max_message = or_default(options->max_message, DEFAULT_MAX_MESSAGE);

	*settings = (struct settings){
		.transport = options->transport ? options->transport : transport_from_environment(),
		.max_message = MIN(max_message, SSIZE_MAX / 2),
		.is_shared = options->flags & RDMAMSG_SHARED,
		.confirms = options->flags & RDMAMSG_CONFIRM,
		.connect_timeout =
			or_default(options->connect_timeout_ms, DEFAULT_TIMEOUT_MS) * MILLISECOND,
		.peer_timeout =
			or_default(options->peer_timeout_ms, DEFAULT_TIMEOUT_MS) * MILLISECOND,
		.spin = options->spin_us ? MAX(options->spin_us, 0) * MICROSECOND : SPIN_DEFAULT,
	};
	return MIN(settings->transport, 0);
}
