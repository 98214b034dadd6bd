// SPDX-License-Identifier: MIT
#include "arrows.h"

#include <stdlib.h>

#include "text/json.h"

#define MOST_ARROWS 65536

struct arrow {
	struct link link;
	uint64_t message;
	uint64_t time;
	uint32_t tid;
};

static void drop_arrow(struct list *arrows, struct link *link)
{
	list_remove(arrows, link);
	free(LIST_ENTRY(link, struct arrow, link));
}

void drop_arrows(struct list *arrows)
{
	while (arrows->first)
		drop_arrow(arrows, arrows->first);
}

void start_arrow(struct list *arrows, const struct step *post)
{
	struct arrow *arrow = allocate(sizeof(*arrow));

	*arrow = (struct arrow){ .message = post->request->messages,
				 post->record->time,
				 post->record->tid };
	/* Its number comes again after a refusal or a reset. */
	while (arrows->last &&
	       LIST_ENTRY(arrows->last, struct arrow, link)->message >= arrow->message)
		drop_arrow(arrows, arrows->last);
	if (arrows->count == MOST_ARROWS)
		drop_arrow(arrows, arrows->first);
	list_append(arrows, &arrow->link);
}

static void draw_arrow(struct trace_file *file, const struct arrow *arrow, const struct step *step)
{
	if (!trace_shows(file, arrow->time) || !trace_shows(file, step->record->time))
		return;
	trace_event(file, "s", "call", "message", step->qp->peer->object.process, arrow->tid,
		    arrow->time);
	json_uint(&file->out, "id", ++file->last_id);
	trace_event_end(file);
	trace_event(file, "f", "call", "message", step->process, step->record->tid,
		    step->record->time);
	json_uint(&file->out, "id", file->last_id);
	json_str(&file->out, "bp", "e");
	trace_event_end(file);
}

/* On a reliable connection the Nth message meets the Nth receive. */
void end_arrow(struct trace_file *file, struct list *arrows, const struct step *completion)
{
	const struct qp *qp = completion->qp;

	if (!qp->peer->counted || completion->process->history_lost ||
	    qp->peer->object.process->history_lost)
		return;
	list_for_each(struct arrow, arrow, arrows, link) {
		if (arrow->message > qp->receives_done)
			return;
		if (arrow->message == qp->receives_done)
			draw_arrow(file, arrow, completion);
		drop_arrow(arrows, &arrow->link);
	}
}
