// SPDX-License-Identifier: MIT
/*
 * Holds each SMC connection open from its start, so that the last close is always the
 * supervisor's, and comes after the data has left. See unsent.h.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../unsent.h"
#include "base/list.h"
#include "base/map.h"
#include "base/memory.h"
#include "host/proc.h"
#include "supervisor.h"

#define NO_SHUTDOWN (-1)
/* The supervisor's other work needs a few descriptors. */
#define SPARE_DESCRIPTORS 32
/* Nothing tells that a sendfile() has ended, so corked data waits far less than on TCP. */
#define CORK_TIME MILLISECOND

struct connection {
	uint64_t id;
	struct delivery delivery; /* its descriptor is -1 if the socket is not held */
	bool is_reported, is_corked;
	bool may_be_closed; /* one of the program's descriptors was */
	bool is_closed;	    /* all of them were */
	int shutdown;	    /* to do when the data has left */
	struct probe_socket_event *epoll_sets;
	size_t epoll_set_count;
	struct link link; /* in `watched` */
	uint64_t review_at, interval;
};

static struct map connections;
static struct list watched;
static uint64_t next_review = NEVER;

static void report(const struct probe_connection *state, bool is_unguarded)
{
	static const enum notice_kind kinds[] = {
		[TRANSPORT_RDMA] = NOTICE_RDMA,
		[TRANSPORT_MEMORY] = NOTICE_LOCAL,
		[TRANSPORT_FELL_BACK] = NOTICE_FELL_BACK,
		[TRANSPORT_NOT_SWITCHED] = NOTICE_NOT_SWITCHED,
	};
	struct notice notice = {
		.kind = NOTICE_LOCAL,
		.is_accepted = state->is_accepted,
		.peer.v6 = { AF_INET6, state->peer_port },
	};

	memcpy(&notice.peer.v6.sin6_addr, state->peer, sizeof(state->peer));
	if (!state->is_local || state->transport == TRANSPORT_RDMA) {
		notice.kind = kinds[state->transport];
		notice.reason = state->reason;
		notice.peer_reason = state->peer_reason;
		notice.is_unguarded = is_unguarded;
		memcpy(notice.device, state->device, sizeof(notice.device));
	}
	record_connection(&notice);
}

static void destroy(struct connection *connection)
{
	int fd = connection->delivery.fd;

	probes_map_delete(probes, CONNECTIONS_MAP, &connection->id);
	if (connection->delivery.unsent)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	if (fd >= 0)
		close(fd);
	map_remove(&connections, connection->id, connection);
	list_leave(&watched, &connection->link);
	free(connection->epoll_sets);
	free(connection);
}

static void watch(struct connection *connection, uint64_t interval)
{
	list_leave(&watched, &connection->link);
	list_append(&watched, &connection->link);
	connection->interval = interval;
	connection->review_at = clock_ns(CLOCK_MONOTONIC) + interval;
	next_review = MIN(next_review, connection->review_at);
}

/* A set knows a socket by its file and the program's number for it, so that number is borrowed. */
static void leave_epoll_set(int fd, const struct probe_socket_event *set)
{
	int found = copy_descriptor(set->thread, set->epoll);

	if (found < 0)
		return;

	int epoll = found == set->key ? dup(found) : found;
	int displaced = dup(set->key);

	if (displaced >= 0 || errno == EBADF) {
		dup2(fd, set->key);
		epoll_ctl(epoll, EPOLL_CTL_DEL, set->key, NULL);
		if (displaced >= 0) {
			dup2(displaced, set->key);
			close(displaced);
		} else {
			close(set->key);
		}
	}
	if (epoll != found)
		close(epoll);
	close(found);
}

/* When the supervisor closes a descriptor, the probes note how many references its file has. */
static void check_if_closed(struct connection *connection)
{
	struct probe_connection state;
	int fd = connection->delivery.fd, copy = dup(fd);

	if (copy < 0 || close(copy) ||
	    !probes_map_get(probes, CONNECTIONS_MAP, &connection->id, &state) ||
	    state.references != 2)
		return;
	connection->is_closed = true;
	connection->delivery.is_still_open = false;
	connection->delivery.moved_at = clock_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < connection->epoll_set_count; i++)
		leave_epoll_set(fd, &connection->epoll_sets[i]);
}

static struct linger linger_of(int fd)
{
	struct linger linger = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){ sizeof(linger) });
	return linger;
}

/* Where the supervisor cannot step in, as at io_uring's shutdown, SMC then waits by itself. */
static void linger_by_default(int fd)
{
	struct linger patient = { 1, DELIVERY_PATIENCE / SECOND };

	if (!linger_of(fd).l_onoff)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &patient, sizeof(patient));
}

/* A program that lingers for no time has asked that its data be dropped. */
static bool delivers_after_close(struct connection *connection)
{
	static char unwanted[65536];
	int fd = connection->delivery.fd;
	struct linger linger = linger_of(fd);

	if (!delivery_continues(&connection->delivery) || (linger.l_onoff && !linger.l_linger))
		return false;
	/* The peer may read only once it has written all that it has. */
	recv(fd, unwanted, sizeof(unwanted), MSG_DONTWAIT);
	return true;
}

static bool delivers_before_shutdown(struct connection *connection)
{
	if (delivery_continues(&connection->delivery))
		return true;
	if (!connection->delivery.unsent)
		shutdown(connection->delivery.fd, connection->shutdown);
	connection->shutdown = NO_SHUTDOWN;
	return false;
}

static void allow_more_events(const struct connection *connection)
{
	struct probe_connection state;

	if (!probes_map_get(probes, CONNECTIONS_MAP, &connection->id, &state))
		return;
	state.needs_wakeup = state.needs_push = false;
	probes_map_set(probes, CONNECTIONS_MAP, &connection->id, &state);
}

/* Returns false if the supervisor has no more to do with the connection. */
static bool take_outcome(struct connection *connection, const struct probe_connection *state,
			 struct stop *stop)
{
	int fd = connection->delivery.fd;
	bool is_smc = state->transport == TRANSPORT_RDMA || state->transport == TRANSPORT_MEMORY;

	if (state->transport == TRANSPORT_FAILED)
		return false;
	connection->is_reported = true;
	report(state, is_smc && fd < 0);
	if (is_smc && fd >= 0) {
		linger_by_default(fd);
		return true;
	}
	if (!is_smc && reporting.require && !state->is_local) {
		/* This resets the connection, and drops what has arrived. */
		if (fd >= 0 &&
		    connect(fd, &(struct sockaddr){ AF_UNSPEC }, sizeof(struct sockaddr)))
			shutdown(fd, SHUT_RDWR);
		if (stop && stop->number == SYS_connect)
			set_result(stop, -ECONNREFUSED);
	}
	return false;
}

/*
 * Does what the connection's state calls for. Until it is reported, any call on its socket might
 * wait for SMC's handshake. `stop` is that of the thread that has just opened it, or NULL.
 */
static void review(struct connection *connection, struct stop *stop)
{
	struct probe_connection state;

	if (!connection->is_reported &&
	    (!probes_map_get(probes, CONNECTIONS_MAP, &connection->id, &state) ||
	     (state.transport != TRANSPORT_CONNECTING &&
	      !take_outcome(connection, &state, stop)))) {
		destroy(connection);
		return;
	}
	if (connection->is_corked) {
		connection->is_corked = false;
		allow_more_events(connection);
		push_corked_data(connection->delivery.fd);
	}
	if (connection->may_be_closed && !connection->is_closed)
		check_if_closed(connection);
	if (connection->is_closed && !(connection->is_reported && delivers_after_close(connection)))
		destroy(connection);
	else if (connection->is_closed ||
		 (connection->shutdown != NO_SHUTDOWN && delivers_before_shutdown(connection)))
		watch(connection, delivery_interval(&connection->delivery));
	else if (connection->may_be_closed)
		/* No record tells when a reference that is not a descriptor goes. */
		watch(connection, MIN(MAX(2 * connection->interval, MILLISECOND), SECOND));
	else
		list_leave(&watched, &connection->link);
}

static int copy_if_same(pid_t thread, int fd, uint64_t id)
{
	struct stat status;
	struct rlimit limit;

	if (stat(proc_path(thread, "fd/%d", fd).text, &status) || !S_ISSOCK(status.st_mode) ||
	    status.st_ino != CONNECTION_INODE(id))
		return -1;

	int copy = copy_descriptor(thread, fd);

	getrlimit(RLIMIT_NOFILE, &limit);
	if (copy < 0 || ((rlim_t)copy + SPARE_DESCRIPTORS < limit.rlim_cur &&
			 !fstat(copy, &status) && status.st_ino == CONNECTION_INODE(id)))
		return copy;
	close(copy);
	return -1;
}

/* The registers name the descriptor, unless io_uring did the work. */
static int take_socket(const struct probe_socket_event *event, const struct stop *stop)
{
	int fd = -1;

	if (stop)
		fd = copy_if_same(event->thread,
				  stop->number == SYS_connect ? (int)stop->arguments[0] :
								(int)stop->result,
				  event->id);

	DIR *directory = fd < 0 ? opendir(proc_path(event->thread, "fd").text) : NULL;

	if (!directory)
		return fd;
	for (const struct dirent *entry; fd < 0 && (entry = readdir(directory));)
		fd = copy_if_same(event->thread, (int)strtol(entry->d_name, NULL, 10), event->id);
	closedir(directory);
	return fd;
}

static void open_connection(const struct probe_socket_event *event, struct stop *stop)
{
	struct connection *connection = allocate(sizeof(*connection));
	struct probe_connection state = { 0 };

	probes_map_get(probes, CONNECTIONS_MAP, &event->id, &state);
	connection->id = event->id;
	connection->shutdown = NO_SHUTDOWN;
	connection->delivery.is_still_open = true;
	connection->delivery.fd = state.transport < TRANSPORT_FELL_BACK || reporting.require ?
					  take_socket(event, stop) :
					  -1;
	map_put(&connections, event->id, connection);
	/* Another thread may have closed it already. */
	if (connection->delivery.fd >= 0)
		check_if_closed(connection);
	review(connection, stop);
}

/*
 * After a short send, TCP signals the next room to an edge-triggered epoll set, and SMC only after
 * a send that failed. poll() asks for that signal, and setting the buffer's size gives it.
 */
static void arm_wakeup(const struct connection *connection)
{
	int fd = connection->delivery.fd, size = 0;

	allow_more_events(connection);
	if (poll(&(struct pollfd){ fd, POLLOUT }, 1, 0) > 0 &&
	    !getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){ sizeof(size) }))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ size / 2 }, sizeof(size));
}

static void note_epoll_set(struct connection *connection, const struct probe_socket_event *event)
{
	size_t i = 0;

	while (i < connection->epoll_set_count && (connection->epoll_sets[i].key != event->key ||
						   connection->epoll_sets[i].epoll != event->epoll))
		i++;
	if (i == connection->epoll_set_count)
		APPEND(connection->epoll_sets, connection->epoll_set_count);
	connection->epoll_sets[i] = *event;
}

/* The probes refuse further sends and accepts, so calls that wait need only start again. */
static void complete_shutdown(struct connection *connection, const struct probe_socket_event *event,
			      struct stop *stop)
{
	int how = (int)stop->arguments[1];
	bool is_held = connection && connection->delivery.fd >= 0;

	if (is_held && how != SHUT_WR)
		shutdown(connection->delivery.fd, SHUT_RD);
	if (is_held && how != SHUT_RD)
		connection->shutdown = MAX(connection->shutdown, how);
	set_result(stop, is_held || event->kind == CALL_STOP_LISTENING ? 0 : RESTART_ALWAYS);
	if (event->is_shared)
		interrupt_other_callers(stop);
}

void handle_socket_event(const struct probe_socket_event *event, struct stop *stop)
{
	struct connection *connection = map_get(&connections, event->id);

	if (stop && stop->number == SYS_shutdown &&
	    (event->kind == CALL_SHUTDOWN || event->kind == CALL_STOP_LISTENING))
		complete_shutdown(connection, event, stop);
	if (!connection) {
		if (event->kind == SOCKET_OPENED)
			open_connection(event, stop);
		return;
	}
	switch (event->kind) {
	case SOCKET_FILLED:
		arm_wakeup(connection);
		return;
	case SOCKET_CORKED:
		if (!connection->is_corked)
			watch(connection, CORK_TIME);
		connection->is_corked = true;
		return;
	case SOCKET_IN_EPOLL:
		if (event->epoll >= 0)
			note_epoll_set(connection, event);
		return;
	case SOCKET_CLOSED:
		connection->may_be_closed = true;
		connection->is_closed |= connection->delivery.fd < 0;
		connection->interval = 0;
		break;
	case CALL_SHUTDOWN:
	case SOCKET_SETTLED:
		break;
	default:
		return;
	}
	review(connection, NULL);
}

/* Any connection may be the one whose close was missed. */
static void check_for_missed_records(uint64_t now)
{
	static uint64_t checked_at, missed;

	if (now - checked_at < SECOND)
		return;
	checked_at = now;

	uint64_t count = probes_lost(probes) + probes_skipped(probes);

	if (count == missed)
		return;
	missed = count;
	map_for_each(struct connection, connection, &connections) {
		connection->may_be_closed = true;
		watch(connection, 0);
	}
}

uint64_t review_connections(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!connections.count)
		return NEVER;
	check_for_missed_records(now);
	if (now >= next_review) {
		next_review = NEVER;
		list_for_each(struct connection, connection, &watched, link) {
			if (connection->review_at <= now)
				review(connection, NULL);
			else
				next_review = MIN(next_review, connection->review_at);
		}
	}
	return connections.count ? MIN(next_review, now + SECOND) : now;
}

bool awaits_shutdown(int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISSOCK(status.st_mode))
		return false;
	list_for_each(struct connection, connection, &watched, link) {
		if (CONNECTION_INODE(connection->id) == status.st_ino)
			return connection->shutdown != NO_SHUTDOWN;
	}
	return false;
}

bool has_connections(void)
{
	return connections.count;
}

bool has_undelivered_data(void)
{
	bool found = false;

	map_for_each(struct connection, connection, &connections)
		found |= connection->may_be_closed && connection->is_reported &&
			 unsent_bytes(connection->delivery.fd);
	return found;
}
