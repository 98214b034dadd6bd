// SPDX-License-Identifier: MIT
/* Counts connections by how they turned out, and says so. */
#include <netdb.h>
#include <stdio.h>

#include "base/memory.h"
#include "host/smc.h"
#include "rdmarun.h"
#include "text/message.h"

#define UNGUARDED ", but rdmarun could not hold the socket, so a slow peer can miss the last data"

/* Connections that turned out alike. */
struct outcome {
	struct notice first;
	unsigned long count;
};

struct text {
	char text[256];
};

static struct outcome *outcomes;
static size_t outcome_count;

static struct text describe_peer(const struct notice *notice)
{
	union peer_address peer = notice->peer;
	char host[INET6_ADDRSTRLEN + 32] = "?", port[8] = "?";
	struct text out;

	if (peer.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr))
		peer.v4 = (struct sockaddr_in){ AF_INET,
						notice->peer.v6.sin6_port,
						{ notice->peer.v6.sin6_addr.s6_addr32[3] } };
	getnameinfo(&peer.any, sizeof(peer), host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(out.text, sizeof(out.text),
		 peer.any.sa_family == AF_INET6 ? "%s [%s]:%s" : "%s %s:%s",
		 notice->is_accepted ? "from" : "to", host, port);
	return out;
}

static struct text describe_outcome(const struct notice *notice, bool require)
{
	const char *fate = require ? "refused by --require" : "over TCP";
	uint32_t reason = notice->peer_reason ? notice->peer_reason : notice->reason;
	struct text out;

	switch (notice->kind) {
	case NOTICE_RDMA:
		snprintf(out.text, sizeof(out.text), "over RDMA on %.63s%s", notice->device,
			 notice->is_unguarded ? UNGUARDED : "");
		break;
	case NOTICE_LOCAL:
		snprintf(out.text, sizeof(out.text), "within this machine, without RDMA");
		break;
	case NOTICE_FELL_BACK:
		snprintf(out.text, sizeof(out.text), "%s: %s%s (SMC reason 0x%08x)", fate,
			 notice->peer_reason ? "the peer says that " : "", smc_reason_text(reason),
			 reason);
		break;
	case NOTICE_NOT_SWITCHED:
		snprintf(
			out.text, sizeof(out.text),
			"%s: the socket was not created as SMC, or its listener uses TCP Fast Open",
			fate);
		break;
	default:
		snprintf(out.text, sizeof(out.text), "%s: cannot ask the kernel about it: %s",
			 require ? fate : "by an unknown way", strerror(notice->reason));
	}
	return out;
}

static bool is_alike(const struct notice *a, const struct notice *b)
{
	return a->kind == b->kind && a->reason == b->reason && a->peer_reason == b->peer_reason &&
	       a->is_unguarded == b->is_unguarded &&
	       strncmp(a->device, b->device, sizeof(a->device)) == 0;
}

static bool missed_rdma(const struct notice *notice)
{
	return notice->kind != NOTICE_RDMA && notice->kind != NOTICE_LOCAL;
}

void record_connection(const struct notice *notice)
{
	size_t i = 0;

	while (i < outcome_count && !is_alike(&outcomes[i].first, notice))
		i++;
	if (i == outcome_count)
		APPEND(outcomes, outcome_count)->first = *notice;
	outcomes[i].count++;

	/* A server may never end, so the first fall-back of each kind is told at once. */
	if (reporting.verbose ||
	    (outcomes[i].count == 1 && missed_rdma(notice) && !reporting.quiet))
		print_message("connection %s %s", describe_peer(notice).text,
			      describe_outcome(notice, reporting.require).text);
}

bool summarize(void)
{
	bool some_used = false, some_missed = false;

	for (size_t i = 0; i < outcome_count; i++) {
		const struct outcome *outcome = &outcomes[i];
		bool missed = missed_rdma(&outcome->first);

		some_used |= outcome->first.kind == NOTICE_RDMA;
		some_missed |= missed;
		if (!reporting.quiet || (missed && reporting.require))
			print_message("%lu connection%s %s", outcome->count,
				      outcome->count == 1 ? "" : "s",
				      describe_outcome(&outcome->first, reporting.require).text);
	}
	if (!outcome_count && (!reporting.quiet || reporting.require))
		print_message("saw no connection%s",
			      reporting.is_supervised ?
				      "" :
				      "; any that static or Go programs made used TCP");
	else if (reporting.require && !some_used && !some_missed)
		print_message("no connection went over RDMA, which --require asks for");
	if (some_used && !reporting.is_supervised && !reporting.quiet)
		print_message("the preload library guards only data that is sent through libc; see "
			      "SAFETY OF THE DATA in rdmarun(1)");
	return some_used && !some_missed;
}
