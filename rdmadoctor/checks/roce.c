// SPDX-License-Identifier: MIT
/* addr-bad-gid, arp-flux, and link-degraded for an interface's MTU. */
#include "checks.h"

/* What iboe_get_mtu() in Linux's rdma/ib_addr.h takes off an interface's MTU. */
#define ROCE_HEADERS 96
#define LARGEST_ROCE_MTU 4096

static bool is_live_roce(const struct port *port)
{
	return port->facts->fabric == FABRIC_ROCE && port_is_up(port);
}

static void check_gids(struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;
	const struct interface_address *address = interface_routable_address(facts->interface);
	enum severity severity = port_severity(checkup, port, SEVERITY_WARNING);
	struct finding *finding;

	if (!facts->best_gid) {
		finding = add_finding_about(&checkup->report, RULE_ADDR_BAD_GID, severity,
					    port->label, "has no GID in this network namespace");
		if (*facts->netdev.text && !facts->interface)
			add_detail(finding, "cause", "its interface, %s, is in another one",
				   facts->netdev.text);
		set_fix(finding,
			"use the host's network (--network host, hostNetwork: true), or give "
			"the container a macvlan or a virtual function on that interface");
	} else if (address) {
		finding = add_finding_about(&checkup->report, RULE_ADDR_BAD_GID, severity,
					    port->label, "has no GID for its interface's address");
		add_detail(finding, "address", "%s on %s", ip_text(&address->address).text,
			   facts->netdev.text);
		set_fix(finding,
			"the GID table may be full: see dmesg, and remove unused addresses");
	} else {
		finding = add_finding_about(
			&checkup->report, RULE_ADDR_BAD_GID, severity, port->label,
			"has only a link-local GID, since its interface has no IP address");
		set_fix(finding, "run 'ip address add ADDRESS/PREFIX dev %s'%s",
			shell_word(facts->netdev.text),
			count_ready_ports(checkup) ?
				", or leave the port out with NCCL_IB_HCA or UCX_NET_DEVICES" :
				"");
	}
}

static const struct interface_address *subnet_of(const struct port *port)
{
	if (!is_live_roce(port) || !port_is_ready(port))
		return NULL;
	return interface_address(port->facts->interface, &port->facts->best_gid->address);
}

static bool share_subnet(const struct port *a, const struct port *b)
{
	return subnet_of(a) && subnet_of(b) && in_subnet(subnet_of(a), &subnet_of(b)->address);
}

static unsigned int roce_mtu(const struct port *port)
{
	unsigned int mtu = LARGEST_ROCE_MTU;

	while (mtu > 256 && mtu + ROCE_HEADERS > port->facts->interface->mtu)
		mtu /= 2;
	return port->probe->mtu ?: mtu;
}

static void check_mtu(struct checkup *checkup, const struct port *port)
{
	const struct interface *interface = port->facts->interface;
	const struct port *larger = NULL;
	size_t siblings = 0, larger_count = 0;

	for_each_port(other, checkup) {
		if (!subnet_of(other) ||
		    !(ports_are_alike(port, other) || share_subnet(port, other)))
			continue;
		siblings++;
		if (roce_mtu(other) > roce_mtu(port)) {
			larger = other;
			larger_count++;
		}
	}
	if (larger && 2 * larger_count >= siblings) {
		struct finding *finding = add_finding_about(
			&checkup->report, RULE_LINK_DEGRADED,
			port->choice == CHOICE_LEFT_OUT ? SEVERITY_NOTE : SEVERITY_WARNING,
			port->label, "has an MTU of %u, while %s has %u", roce_mtu(port),
			larger->label, roce_mtu(larger));

		add_detail(finding, "cause", "%s has an MTU of %u", interface->name,
			   interface->mtu);
		set_fix(finding, "run 'ip link set %s mtu %u', if the switch's port allows that",
			shell_word(interface->name), larger->facts->interface->mtu);
	} else if (interface->mtu >= LARGEST_ROCE_MTU && roce_mtu(port) < LARGEST_ROCE_MTU &&
		   interface->mtu < LARGEST_ROCE_MTU + ROCE_HEADERS) {
		set_fix(add_finding_about(
				&checkup->report, RULE_LINK_DEGRADED, SEVERITY_NOTE, port->label,
				"has an MTU of %u, since its interface's %u leaves no room for "
				"headers",
				roce_mtu(port), interface->mtu),
			"run 'ip link set %s mtu 4200'", shell_word(interface->name));
	}
}

/* Linux applies the larger of an interface's value and that for all. */
static long arp_setting(const struct port *port, const char *name)
{
	long own = sysfs_number("/proc/sys/net/ipv4/conf/%s/%s", port->facts->netdev.text, name);
	long all = sysfs_number("/proc/sys/net/ipv4/conf/all/%s", name);

	return own > all ? own : all;
}

/* See arp_ignore() in Linux's net/ipv4/arp.c. */
static bool answers_for_others(const struct port *port)
{
	long ignore = arp_setting(port, "arp_ignore");

	return ignore >= 0 && ignore != 1 && ignore != 2 && ignore != 8 &&
	       arp_setting(port, "arp_filter") <= 0;
}

static bool hear_the_same_requests(const struct checkup *checkup, const struct port *a,
				   const struct port *b)
{
	const char *net = phrase("%s/class/net", checkup->subject.sys);
	const struct interface *one = a->facts->interface, *other = b->facts->interface;

	if (!share_subnet(a, b) || one == other || !IN6_IS_ADDR_V4MAPPED(&subnet_of(a)->address))
		return false;
	/* The two ends of a veth pair hear only each other, and each VRF answers for its own. */
	return !(sysfs_number("%s/%s/iflink", net, one->name) == other->index &&
		 sysfs_number("%s/%s/iflink", net, other->name) == one->index) &&
	       !strcmp(sysfs_link_name("%s/%s/master", net, one->name).text,
		       sysfs_link_name("%s/%s/master", net, other->name).text);
}

static void check_arp(struct checkup *checkup)
{
	struct words sharing = { 0 }, lax = { 0 };

	for_each_port(port, checkup) {
		for_each_port(other, checkup) {
			if (!hear_the_same_requests(checkup, port, other) ||
			    !answers_for_others(port))
				continue;
			add_new_word(&lax, port->facts->netdev.text);
			add_new_word(&sharing, port->facts->netdev.text);
			add_new_word(&sharing, other->facts->netdev.text);
		}
	}
	if (!lax.count)
		return;

	struct finding *finding =
		add_finding(&checkup->report, RULE_ARP_FLUX, SEVERITY_WARNING,
			    "%s share a subnet, and a peer may learn the wrong one's MAC address",
			    listed(sharing, NAMES_LISTED));

	add_detail(finding, "cause", "arp_ignore lets %s answer for the others' addresses",
		   listed(lax, NAMES_LISTED));
	set_fix(finding, "run 'sysctl -w net.ipv4.conf.all.arp_ignore=1 "
			 "net.ipv4.conf.all.arp_announce=2', or give each a subnet of its own");
}

void check_roce(struct checkup *checkup)
{
	for_each_port(port, checkup) {
		if (port_is_for_others(checkup, port))
			continue;
		if (is_live_roce(port) && !port_is_ready(port))
			check_gids(checkup, port);
		else if (port_is_up(port) && !port_is_ready(port))
			set_fix(add_finding_about(
					&checkup->report, RULE_ADDR_BAD_GID,
					port_severity(checkup, port, SEVERITY_WARNING), port->label,
					"cannot connect, since its interface has no IP address"),
				"run 'ip address add ADDRESS/PREFIX dev %s'",
				shell_word(port->facts->netdev.text));
		else if (subnet_of(port))
			check_mtu(checkup, port);
	}
	check_arp(checkup);
}
