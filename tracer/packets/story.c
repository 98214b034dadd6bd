// SPDX-License-Identifier: MIT
#include "story.h"

#include "ibvtrace/constants.h"
#include "output/json.h"
#include "output/phrases.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"

/* Of one request in one capture: its first lines, and its last. */
#define FIRST_LINES 8
#define LAST_LINES 2

const char *fate_name(enum fate fate)
{
	static const char *const names[] = {
		[FATE_UNSEEN] = "unseen",	[FATE_PLAIN] = "plain",
		[FATE_RESENT] = "resent",	[FATE_CONGESTED] = "congested",
		[FATE_TIMED_OUT] = "timed-out", [FATE_UNANSWERED] = "unanswered",
		[FATE_LOST] = "lost",		[FATE_NOT_READY] = "not-ready",
		[FATE_REFUSED] = "refused",
	};

	return names[fate];
}

static void buf_fate(struct buf *out, const struct tie *tie)
{
	switch (tie->fate) {
	case FATE_UNSEEN:
		return buf_str(out, "none of its packets is in the capture");
	case FATE_RESENT:
		return buf_str(out, "it was sent again along with an earlier request");
	case FATE_CONGESTED:
		buf_str(out, "the network was congested: its QP got ");
		return buf_str(out, counted(tie->cnps, "CNP"));
	case FATE_TIMED_OUT:
		return buf_str(out, "it was sent again with no NAK asking for it: it or its answer "
				    "was lost on the way, or came late");
	case FATE_UNANSWERED:
		return buf_str(out, "the peer never answered: either the packets were lost on the "
				    "way, or no QP was ready for them");
	case FATE_LOST:
		return buf_printf(out, "PSN %u was lost on the way", tie->lost_psn);
	case FATE_NOT_READY:
		buf_str(out, "it arrived, but the peer had no receive for it: ");
		return buf_str(out, counted(tie->rnrs, "RNR NAK"));
	case FATE_REFUSED:
		buf_str(out, "it arrived, and the peer refused it: ");
		return buf_enum(out, nak_names, tie->nak_code);
	default:
		return buf_str(out, "the capture shows no retransmission, NAK or CNP for it");
	}
}

static void buf_result(struct buf *out, const struct finished_send *send)
{
	if (send->end == SEND_COMPLETED)
		buf_enum(out, wc_status_constants, send->status);
	else
		buf_str(out, send->end == SEND_IMPLIED ? "done" : "still outstanding");
	buf_str(out, " after ");
	buf_duration(out, send->ended - send->request->posted.time);
}

/* How many packets from `first` on make one line: consecutive PSNs in one direction. */
static size_t run_length(const struct tie *tie, size_t first)
{
	const struct tied_packet *run = &tie->packets[first];
	size_t length = 1;

	while (first + length < tie->count && run[length].inbound == run->inbound &&
	       opcode_describe(run->captured->opcode).operation != OPERATION_ACKNOWLEDGE &&
	       opcode_describe(run[length].captured->opcode).operation != OPERATION_ACKNOWLEDGE &&
	       run[length].captured->behind == run->captured->behind &&
	       run[length].captured->psn == ((run->captured->psn + length) & PSN_BITS))
		length++;
	return length;
}

static void print_run(struct buf *out, const struct tied_packet *run, size_t length,
		      uint64_t posted)
{
	const struct captured *first = run->captured;
	const struct captured *last = run[length - 1].captured;

	buf_printf(out, "    frame %-8u", first->frame);
	buf_cell(out, 8, buf_duration, first->time > posted ? first->time - posted : 0, true);
	buf_printf(out, "  %s %s", run->inbound ? "<-" : "->", captured_name(first));
	if (length > 1)
		buf_printf(out, " to %s, PSN %u-%u", captured_name(last), first->psn, last->psn);
	else if (opcode_describe(first->opcode).operation != OPERATION_CNP)
		buf_printf(out, ", PSN %u", first->psn);
	if (captured_is(first, ACK_NAK)) {
		buf_str(out, ": ");
		buf_enum(out, nak_names, first->ack_code);
	} else if (captured_is(first, ACK_RNR)) {
		buf_str(out, ": wait ");
		buf_duration(out, rnr_timer_ns(first->ack_code));
	} else if (first->behind && !first->has_ack) {
		buf_str(out, " (after later or equal PSNs)");
	}
	buf_char(out, '\n');
}

static void print_packets(struct buf *out, const struct tie *tie, uint64_t posted)
{
	size_t lines = 0;

	for (size_t i = 0; i < tie->count; i += run_length(tie, i))
		lines++;
	for (size_t i = 0, line = 0; i < tie->count; i += run_length(tie, i), line++) {
		if (line < FIRST_LINES || line + LAST_LINES >= lines)
			print_run(out, &tie->packets[i], run_length(tie, i), posted + tie->offset);
		else if (line == FIRST_LINES)
			buf_str(out, "    ...\n");
	}
}

static void print_tie(struct buf *out, const struct tie *tie, const char *path, uint64_t posted)
{
	buf_str(out, "  in ");
	buf_escaped(out, path, strlen(path));
	buf_str(out, ": ");
	buf_str(out, counted(tie->sent, "packet"));
	buf_str(out, " sent, ");
	buf_str(out, counted(tie->retransmissions, "retransmission"));
	buf_char(out, '\n');
	print_packets(out, tie, posted);
}

void print_story(struct page *page, const struct story *story)
{
	const struct process *process = story->qp->object.process;
	const struct finished_send *send = story->send;
	struct buf *out = &page->text;

	style_on(page, STYLE_CYAN);
	buf_printf(out, "wire[%s]", fate_name(story->telling->fate));
	style_off(page);
	buf_str(out, ": ");
	buf_request(out, send->request);
	buf_str(out, ": ");
	buf_fate(out, story->telling);
	buf_str(out, "\n  ");
	buf_str(out, the_process(process));
	buf_str(out, "  ");
	buf_qp(out, story->qp);
	buf_place(out, "  posted by ", process, send->request->posted.place);
	buf_str(out, "\n  result ");
	buf_result(out, send);
	buf_char(out, '\n');
	for (size_t i = 0; i < story->captures->count; i++) {
		if (story->ties[i].count)
			print_tie(out, &story->ties[i], story->captures->items[i]->path,
				  send->request->posted.time);
	}
}

static void write_packets(struct buf *out, const struct story *story)
{
	json_array(out, "packets");
	for (size_t i = 0; i < story->captures->count; i++) {
		for (size_t at = 0; at < story->ties[i].count; at++) {
			const struct tied_packet *packet = &story->ties[i].packets[at];

			json_object(out, NULL);
			json_uint(out, "capture", i);
			json_uint(out, "frame", packet->captured->frame);
			json_str(out, "direction", packet->inbound ? "in" : "out");
			json_str(out, "name", captured_name(packet->captured));
			json_uint(out, "psn", packet->captured->psn);
			json_object_end(out);
		}
	}
	json_array_end(out);
}

void write_story(struct page *page, const struct story *story)
{
	const struct process *process = story->qp->object.process;
	const struct finished_send *send = story->send;
	const struct tie *tie = story->telling;
	struct buf *out = &page->text;
	struct buf message = { 0 };

	buf_fate(&message, tie);
	json_line(out, "wire", send->ended, process->host, process->pid, send->request->tid);
	json_str(out, "fate", fate_name(tie->fate));
	json_str(out, "message", buf_text(&message));
	json_str(out, "device", object_device(&story->qp->object));
	json_uint(out, "qp_num", story->qp->number);
	json_hex(out, "wr_id", send->request->wr_id);
	json_str(out, "opcode", name_of(wr_opcode_constants, send->request->opcode));
	json_str(out, "status",
		 send->end == SEND_COMPLETED ? name_of(wc_status_constants, send->status) : NULL);
	json_uint(out, "latency_ns", send->ended - send->request->posted.time);
	json_uint(out, "first_psn", send->request->first_psn);
	json_uint(out, "psns", send->psns);
	json_uint(out, "retransmissions", tie->retransmissions);
	json_uint(out, "naks", tie->naks);
	json_uint(out, "rnrs", tie->rnrs);
	json_uint(out, "cnps", tie->cnps);
	json_call_site(out, "call_site", process, send->request->posted.place);
	write_packets(out, story);
	json_line_end(out);
	buf_free(&message);
}
