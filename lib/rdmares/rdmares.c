// SPDX-License-Identifier: MIT
#include "rdmares.h"

#include <errno.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "constants.h"
#include "netlink.h"
#include "objects.h"
#include "owners.h"
#include "reply.h"

static int on_device(const struct nlmsghdr *message, void *res)
{
	return rdmares_parse_device(message, res);
}

static int on_port(const struct nlmsghdr *message, void *device)
{
	return rdmares_parse_port(message, device);
}

static int on_driver(const struct nlmsghdr *message, void *device)
{
	return rdmares_parse_driver(message, device);
}

static int list_devices(struct nldev *nldev, struct rdmares *res)
{
	nldev_request(nldev, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	return nldev_exchange(nldev, on_device, res);
}

/*
 * A software device's port follows its netdev. Querying it logs a warning each time if the netdev
 * has no speed, as in most virtual machines, so a monitor must not do that every second.
 */
static bool is_still_active(struct nldev *nldev, const struct rdmares_device *old)
{
	struct ifreq netdev = { 0 };

	if ((strcmp(old->driver, "rxe") != 0 && strcmp(old->driver, "siw") != 0) ||
	    old->port_count != 1 || old->ports->state != RDMARES_PORT_ACTIVE)
		return false;
	memcpy(netdev.ifr_name, old->ports->netdev, sizeof(netdev.ifr_name));
	return ioctl(mnl_socket_get_fd(nldev->socket), SIOCGIFFLAGS, &netdev) == 0 &&
	       (netdev.ifr_flags & IFF_RUNNING);
}

static int copy_description(struct rdmares_device *device, const struct rdmares_device *old)
{
	device->ports = malloc(sizeof(*device->ports));
	if (!device->ports)
		return -ENOMEM;
	*device->ports = *old->ports;
	device->port_count = 1;
	device->ports_are_copied = true;
	memcpy(device->driver, old->driver, sizeof(device->driver));
	return 0;
}

static int describe_device(struct nldev *nldev, struct rdmares_device *device,
			   const struct rdmares *previous)
{
	const struct rdmares_device *old =
		previous ? rdmares_device(previous, device->index) : NULL;

	if (old && is_still_active(nldev, old))
		return copy_description(device, old);

	struct nlmsghdr *request = nldev_request(nldev, RDMA_NLDEV_CMD_GET_CHARDEV, 0);

	/* Without ib_uverbs this fails, and the driver stays unknown. */
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs");
	nldev_exchange(nldev, on_driver, device);

	request = nldev_request(nldev, RDMA_NLDEV_CMD_PORT_GET, NLM_F_DUMP);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	return nldev_exchange(nldev, on_port, device);
}

/* EFA has one kind of DRIVER QP, and does not name it. */
static void name_srd_qps(struct rdmares *res, uint32_t device)
{
	rdmares_for_each(object, res, RDMARES_QP) {
		if (object->device == device && object->qp.type == RDMARES_QP_DRIVER)
			object->qp.type = RDMARES_QP_SRD;
	}
}

/*
 * Objects are read before the PDs and contexts that can name their owners, and QPs before their CM
 * ids, so that an object made during the reading does not appear without them.
 */
static int read_objects(struct nldev *nldev, struct rdmares *res, struct rdmares_device *device,
			const struct rdmares *previous, unsigned int kinds)
{
	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		if (!(kinds >> kind & 1))
			continue;

		int err = rdmares_read_objects(nldev, device->index, kind, &res->tables[kind],
					       previous ? &previous->tables[kind] : NULL);

		if (err == -ENOMEM)
			return err;
		if (err)
			device->incomplete |= 1U << kind;
	}
	if (!strcmp(device->driver, "efa"))
		name_srd_qps(res, device->index);
	return 0;
}

static void drop_device(struct rdmares *res, size_t at)
{
	struct rdmares_device *device = &res->devices[at];

	for (int kind = 0; kind < RDMARES_KINDS; kind++) {
		struct rdmares_table *table = &res->tables[kind];
		size_t kept = 0;

		rdmares_for_each(object, res, kind) {
			if (object->device != device->index)
				table->objects[kept++] = *object;
		}
		table->count = kept;
	}
	free(device->ports);
	memmove(device, device + 1, (--res->device_count - at) * sizeof(*device));
}

/* The kernel refuses a request for a device that has just gone as it refuses any other. */
static int drop_vanished_devices(struct nldev *nldev, struct rdmares *res)
{
	struct rdmares now = { 0 };
	int err = list_devices(nldev, &now);

	for (size_t i = res->device_count; !err && i-- > 0;) {
		if (!rdmares_device(&now, res->devices[i].index))
			drop_device(res, i);
	}
	rdmares_free(&now);
	return err;
}

static int read_all(struct nldev *nldev, struct rdmares *res, const struct rdmares *previous,
		    const char *only, unsigned int kinds)
{
	int err = list_devices(nldev, res);

	for (size_t i = 0; !err && i < res->device_count; i++) {
		if (describe_device(nldev, &res->devices[i], previous) == -ENOMEM)
			return -ENOMEM;
		if (!only || !strcmp(only, res->devices[i].name))
			err = read_objects(nldev, res, &res->devices[i], previous, kinds);
	}
	return err ? err : drop_vanished_devices(nldev, res);
}

int rdmares_read_some(struct rdmares *res, const struct rdmares *previous, const char *device,
		      unsigned int kinds)
{
	struct nldev nldev;
	int err = nldev_open(&nldev);

	memset(res, 0, sizeof(*res));
	if (err)
		return err;
	err = read_all(&nldev, res, previous, device, kinds);
	nldev_close(&nldev);
	if (err)
		rdmares_free(res);
	else
		rdmares_find_owners(res, previous, rdmares_process_of);
	return err;
}

int rdmares_read_devices(struct rdmares *res)
{
	return rdmares_read_some(res, NULL, NULL, 0);
}

int rdmares_read(struct rdmares *res, const struct rdmares *previous)
{
	return rdmares_read_some(res, previous, NULL, RDMARES_ALL_KINDS);
}

const char *rdmares_strerror(int err)
{
	if (err == -EPROTONOSUPPORT || err == -EAFNOSUPPORT)
		return "this kernel has no RDMA subsystem (the ib_core module is not loaded)";
	return strerror(-err);
}
