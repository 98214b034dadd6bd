// SPDX-License-Identifier: MIT
#include "tie.h"

#include <stdlib.h>

#include "base/memory.h"

/* For the copies that are still on their way when a request completes. */
#define STRAGGLING ((int64_t)(2 * MILLISECOND))
/* NTP slews a clock by at most one part in this many. */
#define DRIFT 2000

/* The times in a capture at which a request's packets can be. */
struct window {
	uint64_t from;
	uint64_t to;
};

struct search {
	struct tie *tie;
	struct capture *capture;
	const struct finished_send *send;
	uint32_t owner;
	struct window window;
};

static struct address address_of_gid(const struct gid *gid)
{
	struct address address;

	memcpy(&address, gid, sizeof(address));
	return address;
}

/* The stream that is known by this QP's own address and number. */
static struct stream *own_stream(const struct capture *capture, enum stream_kind kind,
				 const struct qp *qp, const struct address_vector *path)
{
	const struct port *port = qp_port(qp);
	const gid_event *gid = port && path->is_global ? port_gid(port, path->sgid_index) : NULL;

	if (!port || (path->is_global && !gid))
		return NULL;

	struct address address = gid ? address_of_gid(&gid->gid) :
				       address_from_lid(port->attributes.lid | path->src_path_bits);

	return capture_stream(capture, kind, &address, qp->number);
}

static struct stream *outward_stream(const struct capture *capture, const struct qp *qp,
				     const struct address_vector *path)
{
	struct address address =
		path->is_global ? address_of_gid(&path->dgid) : address_from_lid(path->dlid);

	if (qp_type_is(qp->type, QP_DATAGRAM))
		return own_stream(capture, STREAM_DATAGRAMS, qp, path);
	return capture_stream(capture, STREAM_REQUESTS, &address, qp->attributes.dest_qp_num);
}

/* Another run of the program can have had the same QP numbers and PSNs. */
static bool could_begin(const struct captured *captured, const struct request *request)
{
	struct opcode opcode = opcode_describe(captured->opcode);
	struct wr_info info = wr_info(request->opcode);
	enum operation operation = info.traits & WR_FILLS_RECEIVE ? OPERATION_SEND :
				   info.traits & WR_ATOMIC	  ? OPERATION_ATOMIC :
				   info.traits & WR_FETCHES	  ? OPERATION_READ_REQUEST :
								    OPERATION_WRITE;

	/* FLUSH and ATOMIC_WRITE have operations of their own on the wire. */
	if ((info.traits & WR_ATOMIC || !(info.traits & WR_ONE_PACKET)) &&
	    opcode.operation != operation)
		return false;
	return opcode.first && (!captured->has_addr || !request->length ||
				captured->addr == (uint32_t)request->remote_addr);
}

static struct window window_of(const struct stream *stream, const struct finished_send *send)
{
	uint64_t posted = send->request->posted.time;
	int64_t slack = STRAGGLING + (int64_t)((send->ended - stream->anchored_at) / DRIFT);
	int64_t from = (int64_t)(posted + stream->least_offset - slack);

	/* Some devices count their time from 0. */
	return (struct window){ from > 0 ? from : 0, send->ended + stream->most_offset + slack };
}

/* Its first packet left between its post and its end, which tells how the clocks stand. */
static void anchor(struct stream *stream, const struct captured *first,
		   const struct finished_send *send)
{
	int64_t least = (int64_t)(first->time - send->ended);
	int64_t most = (int64_t)(first->time - send->request->posted.time);
	uint64_t drift = (send->ended - stream->anchored_at) / DRIFT;
	int64_t old_least = (int64_t)(stream->least_offset - drift);
	int64_t old_most = (int64_t)(stream->most_offset + drift);
	bool agrees = stream->anchored && least <= old_most && most >= old_least;

	stream->least_offset = agrees && old_least > least ? old_least : least;
	stream->most_offset = agrees && old_most < most ? old_most : most;
	stream->anchored_at = send->ended;
	stream->anchored = true;
}

static const struct captured *find_first(const struct stream *stream,
					 const struct finished_send *send, struct window window)
{
	for (size_t i = stream_seek(stream, send->request->first_psn, window.from);
	     i < stream->count; i++) {
		const struct captured *captured = &stream->packets[i];

		if (captured->psn != send->request->first_psn || captured->time > window.to)
			break;
		if (!captured->owner && could_begin(captured, send->request))
			return captured;
	}
	return NULL;
}

/*
 * Where the clocks were last found to stand, or failing that anywhere. But a request that may never
 * have left must not take the packets of one that had its PSNs after a reset.
 */
static const struct captured *find_beginning(const struct stream *stream,
					     const struct finished_send *send)
{
	struct window same_clock = { send->request->posted.time - STRAGGLING,
				     send->ended + STRAGGLING };
	const struct captured *first =
		find_first(stream, send, stream->anchored ? window_of(stream, send) : same_clock);

	if (first || send->status == IBV_WC_WR_FLUSH_ERR ||
	    (stream->anchored && !send_succeeded(send)))
		return first;
	return find_first(stream, send, (struct window){ 0, UINT64_MAX });
}

static void claim_psns(struct search *search, struct stream *stream, uint32_t first, uint32_t last,
		       bool inbound)
{
	struct tie *tie = search->tie;

	for (size_t i = stream_seek(stream, first, search->window.from); i < stream->count;) {
		struct captured *captured = &stream->packets[i++];

		if (captured->psn > last)
			break;
		if (captured->time > search->window.to)
			i = stream_seek(stream, captured->psn + 1, search->window.from);
		if (captured->owner || captured->time < search->window.from ||
		    captured->time > search->window.to)
			continue;
		captured->owner = search->owner;
		search->capture->tied++;
		if (captured->copy)
			continue;
		if (tie->count == tie->room) {
			tie->room = 2 * tie->room + 16;
			tie->packets = reallocate(tie->packets, tie->room, sizeof(*tie->packets));
		}
		tie->packets[tie->count++] = (struct tied_packet){ captured, inbound };
	}
}

static void claim(struct search *search, struct stream *stream, bool inbound)
{
	uint32_t first = search->send->request->first_psn;
	uint32_t last = first + search->send->psns - 1;

	if (!stream)
		return;
	claim_psns(search, stream, first, last, inbound);
	if (last > PSN_BITS)
		claim_psns(search, stream, 0, last & PSN_BITS, inbound);
}

struct evidence {
	bool lost;
	bool refused;
	bool went_back;
};

static void note_loss(struct tie *tie, struct evidence *evidence, uint32_t psn)
{
	if (!evidence->lost)
		tie->lost_psn = psn;
	evidence->lost = true;
}

/* IBA volume 1, 9.7.5.2.4: a NAK for a sequence error names the PSN that did not arrive. */
static void weigh_answer(struct tie *tie, struct evidence *evidence, const struct captured *answer)
{
	if (captured_is(answer, ACK_RNR)) {
		tie->rnrs++;
	} else if (!captured_is(answer, ACK_NAK)) {
		tie->responses++;
	} else if (answer->ack_code == NAK_SEQUENCE_ERROR) {
		tie->naks++;
		note_loss(tie, evidence, answer->psn);
	} else {
		tie->naks++;
		tie->nak_code = answer->ack_code;
		evidence->refused = true;
	}
}

/* The packets are still in the order of their PSNs, outbound ones first. */
static struct evidence weigh(struct tie *tie, const struct capture *capture)
{
	struct evidence evidence = { 0 };

	for (size_t i = 0; i < tie->count; i++) {
		const struct tied_packet *packet = &tie->packets[i];
		const struct captured *captured = packet->captured;
		bool again = i && packet[-1].inbound == packet->inbound &&
			     packet[-1].captured->psn == captured->psn;

		/* It was skipped the first time round, unless the capture itself missed it. */
		if (!again && captured->resent && !capture->dropped)
			note_loss(tie, &evidence, captured->psn);
		if (packet->inbound) {
			weigh_answer(tie, &evidence, captured);
			continue;
		}
		tie->sent++;
		tie->retransmissions += again || captured->resent;
		evidence.went_back |= again && captured->goes_back;
	}
	return evidence;
}

static enum fate judge(const struct tie *tie, struct evidence evidence,
		       const struct finished_send *send)
{
	if (evidence.refused)
		return FATE_REFUSED;
	/* After an RNR NAK the peer discards what follows, and may call that a sequence error. */
	if (tie->rnrs)
		return FATE_NOT_READY;
	if (evidence.lost)
		return FATE_LOST;
	if (!send_succeeded(send) && !tie->responses &&
	    (evidence.went_back || send->status == IBV_WC_RETRY_EXC_ERR))
		return FATE_UNANSWERED;
	if (evidence.went_back)
		return FATE_TIMED_OUT;
	if (tie->cnps)
		return FATE_CONGESTED;
	return tie->retransmissions ? FATE_RESENT : FATE_PLAIN;
}

static int by_frame(const void *left, const void *right)
{
	uint32_t a = ((const struct tied_packet *)left)->captured->frame;
	uint32_t b = ((const struct tied_packet *)right)->captured->frame;

	return (a > b) - (a < b);
}

/* A CNP names no PSN. It goes to the first request that was under way when it came. */
static void claim_congestion(struct search *search, struct stream *stream)
{
	struct tie *tie = search->tie;
	size_t before = tie->count;

	search->window.from = tie->packets[0].captured->time;
	search->window.to = tie->packets[before - 1].captured->time;
	claim_psns(search, stream, 0, 0, true);
	tie->cnps = tie->count - before;
	qsort(tie->packets, tie->count, sizeof(*tie->packets), by_frame);
}

void tie_request(struct tie *tie, struct capture *capture, const struct qp *qp,
		 const struct finished_send *send, uint32_t owner)
{
	const struct address_handle *ah =
		process_object(qp->object.process, KIND_AH, send->request->ah);
	struct address_vector path = ah ? ah->address : qp_address(qp);
	struct stream *outward = outward_stream(capture, qp, &path);
	const struct captured *first = outward ? find_beginning(outward, send) : NULL;

	*tie = (struct tie){ tie->packets, .room = tie->room };
	if (first)
		anchor(outward, first, send);
	if (!outward || !outward->anchored)
		return;

	struct search search = { tie, capture, send, owner, window_of(outward, send) };
	struct stream *congestion = own_stream(capture, STREAM_CONGESTION, qp, &path);

	claim(&search, outward, false);
	claim(&search, own_stream(capture, STREAM_RESPONSES, qp, &path), true);
	if (!tie->count)
		return;

	struct evidence evidence = weigh(tie, capture);

	qsort(tie->packets, tie->count, sizeof(*tie->packets), by_frame);
	if (congestion)
		claim_congestion(&search, congestion);
	tie->fate = judge(tie, evidence, send);
	tie->offset =
		outward->least_offset <= 0 && outward->most_offset >= 0 ? 0 : outward->most_offset;
}
