// SPDX-License-Identifier: MIT
#include "recorder.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "process/environment.h"

/* A recorder whose heartbeat stands still for so long has been stopped. */
#define PATIENCE (10 * SECOND)
#define SHORTEST_NAP (20 * MICROSECOND)
#define LONGEST_NAP (5 * MILLISECOND)

static struct {
	char path[sizeof(((struct sockaddr_un *)0)->sun_path) - 1];
	char token[TOKEN_LENGTH];
	bool drop;
	bool attached;
	/* We have given up on the recorder, until its heartbeat moves on from this. */
	bool given_up;
	uint32_t last_heartbeat;
	uint64_t last_heard;
} recorder;

static void read_settings(void)
{
	const char *value = setting(ENV_RECORDER);
	const char *gap = value ? strrchr(value, ' ') : NULL;

	if (!gap || strlen(gap + 1) != TOKEN_LENGTH ||
	    (size_t)(gap - value) >= sizeof(recorder.path))
		return;
	memcpy(recorder.path, value, gap - value);
	memcpy(recorder.token, gap + 1, TOKEN_LENGTH);
	recorder.drop = setting(ENV_DROP);
}

/*
 * The recorder listens on a path and on the abstract name like it: one survives a change of network
 * namespace, and the other a change of root. Returns 0 or an errno.
 */
static int send_message(struct msghdr *message)
{
	const struct timeval timeout = { PATIENCE / SECOND };
	/* Libraries such as librspreload answer socket() with RDMA calls of their own. */
	int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error = ECONNREFUSED;

	if (fd < 0)
		return errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	for (int abstract = 1; abstract >= 0 && error == ECONNREFUSED; abstract--) {
		struct sockaddr_un address = { AF_UNIX };
		size_t length = strlen(recorder.path);

		memcpy(address.sun_path + abstract, recorder.path, length);
		message->msg_name = &address;
		message->msg_namelen = offsetof(struct sockaddr_un, sun_path) + length + 1;
		error = TEMP_FAILURE_RETRY(sendmsg(fd, message, MSG_NOSIGNAL)) < 0 ? errno : 0;
		message->msg_name = NULL;
	}
	close(fd);
	return error;
}

static void complain(const char *what, int error)
{
	char line[200];
	int length = snprintf(line, sizeof(line), "ibvtrace: pid %u is not traced: %s: %s\n",
			      tracer.pid, what, strerror(error));

	(void)!write(STDERR_FILENO, line, length);
}

void recorder_offer(int fd)
{
	struct segment_offer offer = { .error = fd < 0 ? -fd : 0 };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct iovec part = { &offer, sizeof(offer) };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	read_settings();
	memcpy(offer.token, recorder.token, sizeof(offer.token));
	if (fd >= 0) {
		struct cmsghdr *rights = (struct cmsghdr *)control;

		*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}

	int error = *recorder.path ? send_message(&message) : ENOENT;

	recorder.attached = fd >= 0 && !error;
	recorder.given_up = false;
	recorder.last_heard = 0;
	/* A recorder says it better. One that has gone is no news to whoever ended it. */
	if (fd < 0 && error)
		complain("cannot create its segment", -fd);
	else if (error && error != ENOENT && error != ECONNREFUSED)
		complain("cannot reach the recorder", error);
}

bool recorder_attached(void)
{
	return recorder.attached;
}

static bool listening(void)
{
	if (!recorder.attached || load_relaxed(tracer.segment->detached) ||
	    load_relaxed(tracer.segment->recorder_thread) & FUTEX_OWNER_DIED)
		return false;
	if (load_relaxed(recorder.given_up) &&
	    load_relaxed(recorder.last_heartbeat) == load_relaxed(tracer.segment->heartbeat))
		return false;
	if (load_relaxed(recorder.given_up))
		store_relaxed(recorder.given_up, false);
	return true;
}

static void give_up(uint32_t heartbeat)
{
	store_relaxed(recorder.last_heartbeat, heartbeat);
	store_relaxed(recorder.given_up, true);
}

static bool has_room(const struct ring *ring, uint64_t end)
{
	return end <= load_acquire(ring->tail) + (uint64_t)ring->pages * RING_PAGE;
}

/* A seccomp filter that allows threads allows futex(), but may forbid nanosleep(). */
static void sleep_for(uint64_t ns)
{
	uint32_t unchanging = 0;

	syscall(SYS_futex, &unchanging, FUTEX_WAIT_PRIVATE, 0,
		&(struct timespec){ .tv_nsec = (long)ns });
}

static void wait_for_room(const struct ring *ring, uint64_t end)
{
	struct saved_state saved_state = save_state();
	uint32_t heartbeat = load_relaxed(tracer.segment->heartbeat);
	uint64_t nap = SHORTEST_NAP;
	uint64_t silence = 0; /* naps are added up, so that time spent stopped does not count */

	/* Waiting for some more than a page lets both sides run for a while undisturbed. */
	end += (uint64_t)ring->pages / 4 * RING_PAGE;
	while (!has_room(ring, end) && listening()) {
		if (silence > PATIENCE) {
			give_up(heartbeat);
			break;
		}
		sleep_for(nap);
		silence += nap;
		if (nap < LONGEST_NAP)
			nap += nap / 2;
		if (heartbeat != load_relaxed(tracer.segment->heartbeat)) {
			heartbeat = load_relaxed(tracer.segment->heartbeat);
			silence = 0;
		}
	}
	restore_state(saved_state);
}

/* Without waiting: a flight recorder's last records are worth more than a dead recorder's first. */
static void notice_silence(void)
{
	uint32_t heartbeat = load_relaxed(tracer.segment->heartbeat);
	uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);

	if (heartbeat != load_relaxed(recorder.last_heartbeat) ||
	    !load_relaxed(recorder.last_heard)) {
		store_relaxed(recorder.last_heartbeat, heartbeat);
		store_relaxed(recorder.last_heard, now);
	} else if (now > load_relaxed(recorder.last_heard) + PATIENCE) {
		give_up(heartbeat);
	}
}

bool recorder_make_room(struct ring *ring, uint64_t end, bool data)
{
	uint64_t reserve = recorder.drop && data ? (uint64_t)ring->pages / 4 * RING_PAGE : 0;

	if (!listening() || has_room(ring, end + reserve))
		return true;
	if (recorder.drop) {
		notice_silence();
		return false;
	}
	wait_for_room(ring, end);
	return true;
}
