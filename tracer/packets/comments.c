// SPDX-License-Identifier: MIT
#include "comments.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/output_file.h"
#include "capfile/writer.h"
#include "capture.h"
#include "output/phrases.h"
#include "sources/progress.h"
#include "status.h"
#include "symbols.h"
#include "text/message.h"

#define WRITE_SIZE (256 * 1024UL)

struct owner {
	const char *qp_name;
	const struct call_site *site;
	const char *fate; /* NULL if nothing befell it */
	uint64_t wr_id;
	int opcode;
};

struct copying {
	struct capfile_writer writer;
	int fd;
	int error;
	uint32_t first_interface; /* of the current capture, in the output */
	struct buf comment;
};

static const char *qp_name(struct owners *owners, const struct qp *qp)
{
	const struct process *process = qp->object.process;
	char *known = map_get(&owners->qp_names, qp_key(qp));
	struct buf name = { 0 };

	if (known)
		return known;
	buf_process(&name, process);
	buf_str(&name, ", ");
	buf_qp(&name, qp);
	buf_text(&name);
	map_put(&owners->qp_names, qp_key(qp), name.data);
	return name.data;
}

void owners_add(struct owners *owners, const struct qp *qp, const struct finished_send *send,
		const char *fate)
{
	const struct request *request = send->request;

	*APPEND(owners->items, owners->count) = (struct owner){
		qp_name(owners, qp),
		call_site_of(qp->object.process, request->posted.place),
		fate,
		request->wr_id,
		request->opcode,
	};
}

void owners_free(struct owners *owners)
{
	map_for_each(char, name, &owners->qp_names)
		free(name);
	map_free(&owners->qp_names);
	free(owners->items);
}

int comments_open(const char *path)
{
	int fd = create_output_file(path);

	if (fd < 0)
		exit_with_errno(EXIT_OURS, "cannot write %s", path);
	return fd;
}

static void add_comment(struct buf *comment, struct frame *frame, const struct owner *owner)
{
	comment->length = 0;
	buf_printf(comment, "%s: ", owner->qp_name);
	buf_request(comment, &(struct request){ .is_send = true,
						.wr_id = owner->wr_id,
						.opcode = owner->opcode });
	if (owner->site) {
		buf_str(comment, ", posted by ");
		buf_call_site(comment, owner->site);
	}
	if (owner->fate)
		buf_printf(comment, " [%s]", owner->fate);
	if (frame->comment_length) {
		buf_char(comment, '\n');
		buf_bytes(comment, frame->comment, frame->comment_length);
	}
	frame->comment = comment->data;
	frame->comment_length = comment->length;
}

/* By frame number. To be freed. */
static uint32_t *index_owners(const struct capture *capture)
{
	uint32_t *index = allocate((capture->frames + 1) * sizeof(*index));

	map_for_each(struct stream, stream, &capture->streams) {
		for (size_t i = 0; i < stream->count; i++)
			index[stream->packets[i].frame] = stream->packets[i].owner;
	}
	return index;
}

static void copy_frames(struct copying *copying, struct capfile_reader *reader,
			const struct capture *capture, const struct owners *owners)
{
	uint32_t *index = index_owners(capture);
	struct frame frame;

	while (!copying->error && capfile_read(reader, &frame)) {
		const struct capfile_interface *interface =
			capfile_interface(reader, frame.interface);
		uint32_t owner = frame.number <= capture->frames ? index[frame.number] : 0;

		frame.interface += copying->first_interface;
		if (frame.interface >= CAPFILE_MAX_INTERFACES) {
			copying->error = E2BIG;
			break;
		}
		if (owner)
			add_comment(&copying->comment, &frame, &owners->items[owner - 1]);
		capfile_declare(&copying->writer, frame.interface, interface);
		capfile_write(&copying->writer, &frame);
		if (copying->writer.out.length >= WRITE_SIZE)
			copying->error = -buf_flush(&copying->writer.out, copying->fd);
	}
	copying->first_interface += capfile_interface_count(reader);
	free(index);
}

static void copy_capture(struct copying *copying, const struct capture *capture,
			 const struct owners *owners)
{
	int fd = open(capture->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct capfile_reader *reader = fd < 0 ? NULL : capfile_open(fd, NULL, NULL);

	if (reader) {
		copy_frames(copying, reader, capture, owners);
		capfile_close(reader);
	} else {
		copying->error = errno;
	}
	if (fd >= 0)
		close(fd);
}

bool comments_write(int fd, const char *path, const struct captures *captures,
		    const struct owners *owners)
{
	struct copying copying = { .fd = fd };

	capfile_begin(&copying.writer, CAPFILE_PCAPNG, "ibvtrace " RDMASCOPE_VERSION);
	for (size_t i = 0; i < captures->count && !copying.error; i++)
		copy_capture(&copying, captures->items[i], owners);
	copying.error = copying.error ?: -buf_flush(&copying.writer.out, fd);
	if (close(fd) && !copying.error)
		copying.error = errno;
	if (copying.error)
		source_warn(path, "cannot be written: %s", strerror(copying.error));
	buf_free(&copying.writer.out);
	buf_free(&copying.comment);
	return !copying.error;
}
