#include "rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output_file.h"
#include "text/buf.h"
#include "text/message.h"

struct rotation {
	int socket;
	pid_t creator;
};

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static bool is_input(const char *path, const char *input)
{
	struct stat out;
	struct stat in;

	if (!input || stat(path, &out) || !S_ISREG(out.st_mode))
		return false;
	if (strcmp(input, "-") != 0 ? stat(input, &in) : fstat(STDIN_FILENO, &in))
		return false;
	return in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

/* Anyone can foresee the names of a series, and plant a link or a file in a shared directory. */
static int create_anew(const char *path)
{
	unlink(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		give_to_sudo_user(fd);
	return fd;
}

static int create(const char *path, const char *input, int (*open_file)(const char *path))
{
	if (is_input(path, input)) {
		print_message("%s is the file being read: writing it would destroy it", path);
		return -EINVAL;
	}

	int fd = open_file(path);

	if (fd >= 0)
		return fd;
	print_errno("cannot write %s", path);
	return -errno;
}

int create_capture(const char *path, const char *input)
{
	return create(path, input, create_output_file);
}

static const char *numbered(struct buf *name, const char *path, uint64_t number)
{
	const char *extension = strrchr(path, '.');

	if (!extension || strchr(extension, '/') || extension == path || extension[-1] == '/')
		extension = path + strlen(path);
	name->length = 0;
	buf_printf(name, "%.*s.%05" PRIu64 "%s", (int)(extension - path), path, number, extension);
	return buf_text(name);
}

/* A byte, with the descriptor if there is one. */
static void send_descriptor(int socket, int fd)
{
	union descriptor_message control = {
		.header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
			    .cmsg_level = SOL_SOCKET,
			    .cmsg_type = SCM_RIGHTS },
	};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "", 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd >= 0 ? sizeof(control) : 0,
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static _Noreturn void create_files(int socket, const char *path, uint64_t keep, const char *input)
{
	struct buf name = { 0 };
	char request;

	/* Signals meant for the capture leave it a backlog to write. This ends when it does. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	for (uint64_t number = 1; read(socket, &request, 1) == 1; number++) {
		int fd = create(numbered(&name, path, number), input, create_anew);

		if (fd >= 0 && keep && number > keep)
			unlink(numbered(&name, path, number - keep));
		send_descriptor(socket, fd);
		if (fd >= 0)
			close(fd);
	}
	_exit(EXIT_SUCCESS);
}

struct rotation *rotation_start(const char *path, uint64_t keep, const char *input)
{
	struct rotation *rotation = malloc(sizeof(*rotation));
	int sockets[2];

	if (!rotation || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		exit_with_errno(EXIT_FAILURE, "cannot prepare to rotate files");
	rotation->socket = sockets[0];
	rotation->creator = fork();
	if (rotation->creator < 0)
		exit_with_errno(EXIT_FAILURE, "cannot prepare to rotate files");
	if (!rotation->creator) {
		close(sockets[0]);
		create_files(sockets[1], path, keep, input);
	}
	close(sockets[1]);
	return rotation;
}

int rotation_next(struct rotation *rotation)
{
	union descriptor_message control;
	char byte = 0;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int fd = -EIO;

	if (TEMP_FAILURE_RETRY(send(rotation->socket, &byte, 1, MSG_NOSIGNAL)) != 1 ||
	    TEMP_FAILURE_RETRY(recvmsg(rotation->socket, &message, MSG_CMSG_CLOEXEC)) != 1)
		print_message("cannot start the next file: the process that creates them has gone");
	else if (CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

void rotation_end(struct rotation *rotation)
{
	close(rotation->socket);
	waitpid(rotation->creator, NULL, 0);
	free(rotation);
}
