// SPDX-License-Identifier: MIT
#include "phrases.h"

#include "ibvtrace/constants.h"
#include "symbols.h"
#include "text/escape.h"
#include "text/units.h"

void buf_process(struct buf *out, const struct process *process)
{
	buf_str(out, the_process(process));
	if (process->model->several_hosts)
		return;
	buf_str(out, " on ");
	buf_escaped(out, process->host, strlen(process->host));
}

void buf_qp(struct buf *out, const struct qp *qp)
{
	const char *device = object_device(&qp->object);

	buf_printf(out, "qp%u", qp->object.serial);
	if (!qp->object.origin)
		return;
	buf_str(out, " (");
	buf_enum(out, qp_type_constants, qp->type);
	buf_char(out, ' ');
	buf_escaped(out, device, strlen(device));
	buf_printf(out, "/%u)", qp->number);
}

void buf_request(struct buf *out, const struct request *request)
{
	buf_str(out, the_opcode(request));
	if (!request_is_direct(request))
		buf_printf(out, " %s", the_wr_id(request->wr_id));
	if (request->present & HAS_LENGTH) {
		buf_str(out, ", ");
		buf_size(out, request->length);
	}
}

void buf_place(struct buf *out, const char *lead, const struct process *process, struct place place)
{
	const struct call_site *site = call_site_of(process, place);

	if (!site)
		return;
	buf_str(out, lead);
	buf_call_site(out, site);
}

void buf_rate(struct buf *out, uint64_t bytes_per_second)
{
	buf_size(out, bytes_per_second);
	buf_str(out, "/s");
}

void buf_cell(struct buf *out, int width, void (*format)(struct buf *, uint64_t), uint64_t value,
	      bool known)
{
	struct buf text = { 0 };

	if (known)
		format(&text, value);
	buf_printf(out, " %*s", width, known ? buf_text(&text) : "-");
	buf_free(&text);
}

void print_heading(struct page *page, const char *title)
{
	buf_char(&page->text, '\n');
	style_on(page, STYLE_BOLD);
	buf_str(&page->text, title);
	style_off(page);
	buf_char(&page->text, '\n');
}
