// SPDX-License-Identifier: MIT
/* The calls that every kind of handle takes. */
#include <string.h>

#include "core/handle.h"

int rdmamsg_fd(struct rdmamsg *handle)
{
	int result = handle_enter(handle, NULL);

	if (result)
		return result;
	if (!handle->poll_fd.is_open) {
		result = poll_fd_open(&handle->poll_fd);
		engine_wake_at(&handle->task, 0);
	}
	if (!result)
		result = handle->poll_fd.near;
	handle_leave(handle);
	return result;
}

int rdmamsg_set_timeout(struct rdmamsg *handle, int timeout_ms)
{
	int err = handle_enter(handle, NULL);

	if (err)
		return err;
	handle->timeout = timeout_ms < 0 ? NEVER : timeout_ms * MILLISECOND;
	handle_leave(handle);
	return 0;
}

/* Locks a handle that has a transport, which a connection lacks until it is made. */
static int enter_established(struct rdmamsg *handle)
{
	int err = handle_enter(handle, NULL);

	if (err || handle->transport)
		return err;
	err = failure_report(&handle->failure);
	handle_leave(handle);
	return err ? err : fail(EINPROGRESS, "still connecting");
}

int rdmamsg_transport(struct rdmamsg *handle)
{
	int err = enter_established(handle);

	if (err)
		return err;
	handle_leave(handle);
	return handle->transport;
}

const char *rdmamsg_transport_reason(struct rdmamsg *handle)
{
	return rdmamsg_transport(handle) < 0 ? "not connected" : handle->transport_reason;
}

ssize_t rdmamsg_max_message(struct rdmamsg *handle)
{
	int transport = rdmamsg_transport(handle);

	return transport < 0 ? transport : (ssize_t)handle->max_send;
}

static int export_address(struct sockaddr_storage *to, const union address *from)
{
	if (from->any.sa_family == AF_UNSPEC)
		return fail(ENOTCONN, "only a connection has a remote address");
	memset(to, 0, sizeof(*to));
	memcpy(to, from, address_size(from));
	return 0;
}

int rdmamsg_local_address(struct rdmamsg *handle, struct sockaddr_storage *address)
{
	int transport = rdmamsg_transport(handle);

	return transport < 0 ? transport : export_address(address, &handle->local);
}

int rdmamsg_remote_address(struct rdmamsg *conn, struct sockaddr_storage *address)
{
	int transport = rdmamsg_transport(conn);

	return transport < 0 ? transport : export_address(address, &conn->remote);
}

int rdmamsg_get_stats(struct rdmamsg *handle, struct rdmamsg_stats *stats)
{
	int err = handle_enter(handle, NULL);

	if (err)
		return err;
	*stats = handle->stats;
	handle_leave(handle);
	return 0;
}

int rdmamsg_abort(struct rdmamsg *handle)
{
	int err = handle_enter(handle, NULL);

	if (err)
		return err;
	handle_fail(handle, fail(ECONNABORTED, "the %s was aborted", handle->ops->noun));
	handle_leave(handle);
	return 0;
}

int rdmamsg_close(struct rdmamsg *handle)
{
	if (!handle)
		return 0;

	int err = handle_enter(handle, NULL);

	if (err)
		return err;
	if (handle->ops->finish)
		err = handle->ops->finish(handle);
	if (handle->orphaned_until) {
		poll_fd_close(&handle->poll_fd);
		engine_wake_at(&handle->task, 0);
		handle_unlock(handle);
		return err;
	}
	pthread_mutex_unlock(&handle->lock);
	handle_free(handle);
	return err;
}
