// SPDX-License-Identifier: MIT
#include "link/link.h"

#include <stdio.h>
#include <string.h>

const struct transport *const transports[TRANSPORT_COUNT] = { &rdma_transport, &tcp_transport };

bool transport_is_allowed(const struct transport *transport, const struct settings *settings)
{
	return settings->transport == RDMAMSG_ANY || settings->transport == transport->id;
}

void transport_note_failure(const struct transport *transport, char *notes)
{
	char note[REASON_SIZE / 2];
	size_t length = strlen(notes);

	/* A name with several addresses often fails in the same way at each. */
	snprintf(note, sizeof(note), "%s: %s", transport->name, rdmamsg_reason());
	if (!strstr(notes, note))
		snprintf(notes + length, REASON_SIZE - length, "%s%s", length ? "; " : "", note);
}

int link_fail_reset(void)
{
	return fail(ECONNRESET, "the peer went away without closing the connection");
}
