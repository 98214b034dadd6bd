// SPDX-License-Identifier: MIT
#include "samples.h"

#include "ibvtrace/constants.h"
#include "phrases.h"
#include "symbols.h"

static void print_thread(struct buf *out, const struct step *step)
{
	const thread_state_event *event = (const void *)step->record;
	struct frames frames = thread_frames(step->process, event);

	buf_printf(out, "  thread %u (%s): state %s", step->record->tid,
		   the_text(event->name, sizeof(event->name)),
		   the_text(event->state, sizeof(event->state)));
	if (*event->wait_channel)
		buf_printf(out, " in %s",
			   the_text(event->wait_channel, sizeof(event->wait_channel)));
	if (event->busy_ns)
		buf_printf(out, ", on a CPU for %s between the looks",
			   the_duration(event->busy_ns));
	for (size_t i = 0; i < frames.count; i++) {
		buf_str(out, "\n      ");
		buf_call_site(out, frames.at[i]);
	}
	buf_char(out, '\n');
}

static void print_qp(struct buf *out, const qp_sample_event *qp)
{
	buf_printf(out, "  %s %s/%u in %s", the_enum(qp_type_constants, qp->qp_type),
		   the_text(qp->device, sizeof(qp->device)), qp->qp_num,
		   the_enum(qp_state_constants, qp->qp_state));
	if (qp->dest_qp_num)
		buf_printf(out, ", to QP %u", qp->dest_qp_num);
	if (!qp->psns_known)
		buf_str(out, "; its driver tells no PSNs\n");
	else if (qp->sq_moved || qp->rq_moved)
		buf_printf(out, "; its PSNs move: %u sent, %u received\n", qp->sq_moved,
			   qp->rq_moved);
	else
		buf_str(out, "; its PSNs do not move\n");
}

void note_sample(struct samples *samples, const struct step *step)
{
	const void *event = step->record;

	if (step->record->event == EVENT_process)
		samples->untraced = ((const process_event *)event)->untraced;
	if (step->record->event == EVENT_process_state)
		samples->stopped = ((const process_state_event *)event)->stopped;
	if (step->record->event == EVENT_thread_state)
		print_thread(&samples->threads, step);
	if (step->record->event == EVENT_qp_sample)
		print_qp(&samples->qps, event);
}

void print_samples(struct page *page, const struct samples *samples)
{
	if (samples->threads.length) {
		print_heading(page, "Threads");
		buf_bytes(&page->text, samples->threads.data, samples->threads.length);
	}
	if (!samples->untraced)
		return;
	print_heading(page, "QPs that the kernel lists");
	if (samples->qps.length)
		buf_bytes(&page->text, samples->qps.data, samples->qps.length);
	else
		buf_str(&page->text,
			"  none; it never lists those that are created through DEVX, as UCX's are\n");
}

void samples_free(struct samples *samples)
{
	buf_free(&samples->threads);
	buf_free(&samples->qps);
}
