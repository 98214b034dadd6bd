// SPDX-License-Identifier: MIT
/* Looks each request up in the captures as it ends, and tells of those that are worth it. */
#include <stdlib.h>

#include "base/memory.h"
#include "comments.h"
#include "output/filter.h"
#include "output/json.h"
#include "output/phrases.h"
#include "output/timeline.h"
#include "sources/progress.h"
#include "story.h"
#include "text/escape.h"
#include "text/json.h"
#include "text/units.h"

/* As long as a stall. */
#define SLOW (100 * MILLISECOND)
/* In text, of each fate. JSON has them all. */
#define MOST_STORIES 10

struct wire_view {
	struct output output;
	struct page *page;
	struct captures *captures;
	struct tie *ties;
	struct owners owners;
	int fd; /* for -w */
	const char *host;

	uint64_t fates[FATE_COUNT];
	uint64_t told[FATE_COUNT];
	uint64_t without_psns;
	int64_t *offsets; /* of each capture's clock, at its last tie */
};

static void draw_packets(struct timeline *timeline, const struct qp *qp,
			 const struct finished_send *send, const struct tie *tie)
{
	for (size_t i = 0; timeline && i < tie->count; i++) {
		const struct captured *captured = tie->packets[i].captured;
		struct packet_mark mark = {
			.time = captured->time - tie->offset,
			.name = captured_name(captured),
			.inbound = tie->packets[i].inbound,
			.psn = captured->psn,
			.frame = captured->frame,
			.wr_id = send->request->wr_id,
		};

		timeline_packet(timeline, qp, &mark);
	}
}

static bool is_worth_telling(const struct options *options, const struct story *story)
{
	const struct finished_send *send = story->send;
	enum fate fate = story->telling->fate;
	bool slow = send->request->signaled && send->ended - send->request->posted.time >= SLOW;
	bool stuck = send->end == SEND_UNFINISHED && (slow || fate > FATE_TIMED_OUT);

	if (!filter_accepts_qp(options, object_device(&story->qp->object), story->qp->number))
		return false;
	if (send->status == IBV_WC_WR_FLUSH_ERR)
		return fate >= FATE_LOST;
	if (send->status || (stuck && fate != FATE_UNSEEN))
		return true;
	if (options->failures_only || (options->findings_only && !options->json))
		return false;
	return fate > (options->json ? FATE_PLAIN : FATE_RESENT) || (slow && fate != FATE_UNSEEN);
}

static void tell(struct wire_view *view, const struct story *story)
{
	enum fate fate = story->telling->fate;

	if (!is_worth_telling(view->page->options, story))
		return;
	if (view->page->options->json)
		write_story(view->page, story);
	else if (++view->told[fate] <= MOST_STORIES)
		print_story(view->page, story);
}

static void send_finished(void *context, const struct qp *qp, const struct finished_send *send)
{
	struct wire_view *view = context;
	struct story story = { qp, send, view->captures, view->ties, view->ties };

	view->without_psns += !send->request->has_psns;
	if (!send->request->has_psns || !send->psns)
		return;

	/* Without -w, a packet needs to know only that it is taken. */
	uint32_t owner = view->owners.count + 1;
	bool any = false;

	for (size_t i = 0; i < view->captures->count; i++) {
		struct tie *tie = &view->ties[i];
		uint64_t tied = view->captures->items[i]->tied;

		tie_request(tie, view->captures->items[i], qp, send, owner);
		any |= view->captures->items[i]->tied > tied;
		if (tie->count)
			view->offsets[i] = tie->offset;
		if (tie->fate > story.telling->fate)
			story.telling = tie;
	}

	enum fate fate = story.telling->fate;

	if (any && view->fd >= 0)
		owners_add(&view->owners, qp, send, fate > FATE_PLAIN ? fate_name(fate) : NULL);
	view->fates[fate]++;
	draw_packets(view->page->timeline, qp, send, story.telling);
	tell(view, &story);
}

static void wire_step(struct output *output, const struct step *step)
{
	struct wire_view *view = (struct wire_view *)output;

	view->host = view->host ?: step->host;
	finish_sends(step, send_finished, view);
}

static void warn_of_gaps(const struct capture *capture)
{
	unsigned long long packets = capture->packets;

	if (!packets && capture->iwarp_or_tcp)
		source_warn(capture->path, "it has no RoCE or InfiniBand traffic of any program; "
					   "iWARP has no PSNs, and is not tied to requests");
	else if (!packets)
		source_warn(capture->path, "it has no RoCE or InfiniBand traffic of any program");
	else if (!capture->tied)
		source_warn(capture->path,
			    "none of its %llu RDMA packets belongs to a traced request: it is of "
			    "other QPs, another link or another run",
			    packets);
	if (capture->dropped)
		source_warn(capture->path, "%llu frames were dropped while it was taken",
			    (unsigned long long)capture->dropped);
}

static void print_capture(struct buf *out, const struct capture *capture, int64_t offset)
{
	buf_str(out, "  ");
	buf_escaped(out, capture->path, strlen(capture->path));
	buf_printf(out, ": %llu of ", (unsigned long long)capture->tied);
	buf_str(out, counted(capture->packets, "RDMA packet"));
	buf_str(out, " tied to requests");
	if (offset > (int64_t)SLOW || offset < -(int64_t)SLOW) {
		buf_str(out, "; its clock is ");
		buf_duration(out, offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
		buf_str(out, offset < 0 ? " behind the report's" : " ahead of the report's");
	}
	buf_char(out, '\n');
}

static void print_totals(const struct wire_view *view)
{
	static const char *const meanings[] = {
		[FATE_UNSEEN] = "not in any capture",
		[FATE_PLAIN] = "sent once",
		[FATE_RESENT] = "sent again along with an earlier request",
		[FATE_CONGESTED] = "met by CNPs",
		[FATE_TIMED_OUT] = "sent again for want of an answer",
		[FATE_UNANSWERED] = "never answered",
		[FATE_LOST] = "had a packet lost on the way",
		[FATE_NOT_READY] = "found no receive at the peer",
		[FATE_REFUSED] = "refused by the peer",
	};
	struct buf *out = &view->page->text;

	print_heading(view->page, "Requests on the wire");
	for (int fate = FATE_COUNT - 1; fate >= 0; fate--) {
		if (!view->fates[fate])
			continue;
		buf_printf(out, "  %10llu %s", (unsigned long long)view->fates[fate],
			   meanings[fate]);
		if (view->told[fate] > MOST_STORIES)
			buf_printf(out, " (%d are shown; --json has all)", MOST_STORIES);
		buf_char(out, '\n');
	}
	if (view->without_psns)
		buf_printf(out, "  %10llu not looked for, as their PSNs are not known\n",
			   (unsigned long long)view->without_psns);
	for (size_t i = 0; i < view->captures->count; i++)
		print_capture(out, view->captures->items[i], view->offsets[i]);
}

static void write_totals(const struct wire_view *view, uint64_t now)
{
	struct buf *out = &view->page->text;

	json_line(out, "wire_summary", now, view->host, 0, 0);
	json_object(out, "requests");
	for (int fate = 0; fate < FATE_COUNT; fate++)
		json_uint(out, fate_name(fate), view->fates[fate]);
	json_uint(out, "no-psn", view->without_psns);
	json_object_end(out);
	json_array(out, "captures");
	for (size_t i = 0; i < view->captures->count; i++) {
		const struct capture *capture = view->captures->items[i];

		json_object(out, NULL);
		json_str(out, "path", capture->path);
		json_uint(out, "packets", capture->packets);
		json_uint(out, "tied", capture->tied);
		json_uint(out, "dropped", capture->dropped);
		json_int(out, "clock_offset_ns", view->offsets[i]);
		json_object_end(out);
	}
	json_array_end(out);
	json_line_end(out);
}

static bool wire_close(struct output *output, const struct model *model)
{
	struct wire_view *view = (struct wire_view *)output;
	const struct options *options = view->page->options;

	finish_all_sends(model, send_finished, view);
	if (options->json)
		write_totals(view, model->now);
	else
		print_totals(view);

	bool written = view->fd < 0 || comments_write(view->fd, options->write_capture,
						      view->captures, &view->owners);

	for (size_t i = 0; i < view->captures->count; i++) {
		warn_of_gaps(view->captures->items[i]);
		free(view->ties[i].packets);
	}
	owners_free(&view->owners);
	free(view->ties);
	free(view->offsets);
	free(view);
	return written;
}

struct output *wire_output(struct page *page, struct captures *captures)
{
	const char *path = page->options->write_capture;
	struct wire_view *view = allocate(sizeof(*view));

	*view = (struct wire_view){
		{ wire_step, .close = wire_close },
		page,
		captures,
		.ties = allocate(captures->count * sizeof(*view->ties)),
		.fd = path ? comments_open(path) : -1,
		.offsets = allocate(captures->count * sizeof(*view->offsets)),
	};
	return &view->output;
}
