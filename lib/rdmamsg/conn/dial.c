// SPDX-License-Identifier: MIT
/* Connecting: each transport in turn, at each address of the name. */
#include <stdio.h>
#include <stdlib.h>

#include "conn/conn.h"

/* A shared listener refers a caller to one of its processes, which may have died meanwhile. */
#define MAX_REFERRALS 4

struct attempt {
	const struct transport *transport;
	const union address *source;
	const union address *destination;
};

struct dialer {
	char target[REASON_SIZE / 4];
	struct addresses sources;
	struct addresses destinations;
	struct attempt attempts[TRANSPORT_COUNT * MAX_ADDRESSES];
	unsigned int count;
	unsigned int current;
	uint16_t referred_port; /* of the current attempt, or 0 */
	unsigned int referrals;
	uint64_t deadline;
	char notes[REASON_SIZE];
};

static void plan_transport(struct dialer *dialer, const struct transport *transport)
{
	for (unsigned int i = 0; i < dialer->destinations.count; i++) {
		const union address *destination = &dialer->destinations.list[i];
		const union address *source =
			address_of_family(&dialer->sources, destination->any.sa_family);

		if (source || !dialer->sources.count)
			dialer->attempts[dialer->count++] =
				(struct attempt){ transport, source, destination };
	}
}

static int plan(struct conn *conn, const char *host, const char *port, const char *source)
{
	struct dialer *dialer = calloc(1, sizeof(*dialer));

	if (!dialer)
		return fail(ENOMEM, "no memory for a connection");
	conn->dialer = dialer;
	snprintf(dialer->target, sizeof(dialer->target), "%s port %s", host, port);

	int err = address_resolve(&dialer->destinations, host, port);

	if (!err && source)
		err = address_resolve(&dialer->sources, source, NULL);
	if (err)
		return err;

	for (int i = 0; i < TRANSPORT_COUNT; i++) {
		if (transport_is_allowed(transports[i], &conn->handle.settings))
			plan_transport(dialer, transports[i]);
	}
	if (!dialer->count)
		return fail(EAFNOSUPPORT, "one of %s and %s is IPv4, and the other IPv6", source,
			    host);
	dialer->deadline = clock_now() + conn->handle.settings.connect_timeout;
	return 0;
}

/* An attempt gets an equal share of the time left, so one that hangs leaves some for the rest. */
static int start_attempt(struct conn *conn)
{
	struct dialer *dialer = conn->dialer;
	const struct attempt *attempt = &dialer->attempts[dialer->current];
	uint64_t now = clock_now();
	uint64_t left = dialer->deadline > now ? dialer->deadline - now : 0;
	union address destination = *attempt->destination;

	if (dialer->referred_port)
		address_set_port(&destination, dialer->referred_port);

	int err =
		attempt->transport->dial(&conn->link, &conn->handle, attempt->source, &destination);

	return err ? err : conn_start(conn, now + left / (dialer->count - dialer->current));
}

int dial_next(struct conn *conn, int error)
{
	struct dialer *dialer = conn->dialer;

	while (error) {
		uint16_t port = conn->link ? conn->link->referred_port : 0;
		bool repeats = port ? dialer->referrals++ < MAX_REFERRALS :
				      dialer->referred_port && error == -ECONNREFUSED;

		dialer->referred_port = repeats ? port : 0;
		if (!repeats)
			transport_note_failure(dialer->attempts[dialer->current].transport,
					       dialer->notes);
		conn_drop_link(conn);
		if (!repeats && ++dialer->current == dialer->count)
			return fail(-error, "cannot connect to %s (%s)", dialer->target,
				    dialer->notes);
		error = start_attempt(conn);
	}
	return 0;
}

uint16_t dial_port(const struct conn *conn)
{
	return address_port(conn->dialer->attempts[conn->dialer->current].destination);
}

const char *dial_notes(const struct conn *conn)
{
	return conn->dialer->notes;
}

static int dial(struct conn *conn, bool waits)
{
	struct wait wait = wait_as_asked(&conn->handle, 0);
	int err = start_attempt(conn);

	if (err)
		err = conn_break(conn, err);
	while (!err && waits && !conn->is_open) {
		err = failure_report(&conn->handle.failure);
		if (!err)
			err = handle_wait(&conn->handle, &wait);
	}
	return !err && conn->fell_back ? handle_report_fallback(&conn->handle) : err;
}

int rdmamsg_connect(struct rdmamsg **handle, const char *host, const char *port,
		    const struct rdmamsg_options *options)
{
	struct settings settings;
	struct conn *conn;

	*handle = NULL;
	if (!host || !*host || !port)
		return fail(EINVAL, "connecting needs a host and a port");

	int result = settings_read(&settings, options, RDMAMSG_DONTWAIT | RDMAMSG_CONFIRM);

	if (!result)
		result = conn_new(&conn, &settings);
	if (result)
		return result;

	handle_lock(&conn->handle);
	result = plan(conn, host, port, options ? options->source : NULL);
	if (!result)
		result = dial(conn, !(options && options->flags & RDMAMSG_DONTWAIT));
	handle_leave(&conn->handle);

	if (result < 0)
		handle_free(&conn->handle);
	else
		*handle = &conn->handle;
	return result;
}
