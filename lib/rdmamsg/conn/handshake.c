// SPDX-License-Identifier: MIT
/* Each end starts with HELLO, without waiting for the other's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "conn/conn.h"

/* Whether a transport before the link's was tried, and failed. */
static bool caller_fell_back(const struct conn *conn)
{
	return conn->dialer && conn->handle.settings.transport == RDMAMSG_ANY &&
	       conn->link->transport != transports[0];
}

/* A listener that asked for TCP has got what it wanted, whatever its caller tried first. */
static bool listener_fell_back(const struct conn *conn, const struct frame *hello)
{
	return conn->handle.settings.transport == RDMAMSG_ANY && hello->key & HELLO_FELL_BACK;
}

int handshake_send_hello(struct conn *conn)
{
	struct frame hello = {
		.type = FRAME_HELLO,
		.address = PROTOCOL_MAGIC,
		.key = PROTOCOL_VERSION << HELLO_VERSION_SHIFT,
		.value = conn->handle.settings.max_message,
	};

	if (caller_fell_back(conn))
		hello.key |= HELLO_FELL_BACK;
	return stream_queue(conn, hello, NULL);
}

static int fail_other_protocol(void)
{
	return fail(EPROTO, "the peer does not speak the rdmamsg protocol");
}

/* Another protocol shows in its first byte, which may be all that it sends. */
int handshake_check_start(const struct conn *conn, uint8_t first_byte)
{
	bool is_first = !conn->is_open && !conn->parser.header_count && !conn->parser.in_payload;

	return is_first && first_byte >> 4 != FRAME_HELLO ? fail_other_protocol() : 0;
}

static void describe_transport(struct conn *conn)
{
	const struct link *link = conn->link;
	const char *why = NULL;
	char name[REASON_SIZE / 4];

	if (conn->fell_back)
		why = conn->dialer ? dial_notes(conn) : "the caller could not use RDMA";
	else if (conn->handle.settings.transport != RDMAMSG_ANY)
		why = "as asked";
	else if (link->transport != transports[0])
		why = "as the caller asked";

	snprintf(name, sizeof(name), "%s%s%s", link->transport->name, link->device ? " on " : "",
		 link->device ? link->device : "");
	handle_describe_transport(&conn->handle, name, why);
}

int on_hello(struct conn *conn, const struct frame_part *part)
{
	const struct frame *hello = &part->frame;
	struct rdmamsg *handle = &conn->handle;
	unsigned int version = hello->key >> HELLO_VERSION_SHIFT;

	if (conn->is_open)
		return fail_unexpected(part);
	if (hello->address != PROTOCOL_MAGIC)
		return fail_other_protocol();
	if (version != PROTOCOL_VERSION)
		return fail(EPROTONOSUPPORT, "the peer speaks version %u of the protocol, not %u",
			    version, PROTOCOL_VERSION);
	if (!part_is_last(part))
		return 0;

	conn->is_open = true;
	conn->fell_back = conn->dialer ? caller_fell_back(conn) : listener_fell_back(conn, hello);
	describe_transport(conn);
	if (conn->dialer)
		address_set_port(&conn->link->remote, dial_port(conn));
	free(conn->dialer);
	conn->dialer = NULL;

	handle->transport = conn->link->transport->id;
	handle->max_send = MIN(hello->value, handle->settings.max_message);
	handle->local = conn->link->local;
	handle->remote = conn->link->remote;

	engine_wake_at(&handle->task, 0);
	if (conn->listener)
		engine_wake_at(conn->listener, 0);
	return 0;
}
