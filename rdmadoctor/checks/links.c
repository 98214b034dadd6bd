// SPDX-License-Identifier: MIT
/* device-down, no-subnet-manager, pkey-missing and link-degraded. */
#include "checks.h"
#include "settings/settings.h"

#define PKEY_NUMBER 0x7fff
#define LAST_UNICAST_LID 0xbfff
/* An unused table ends in zeroes. Reading stops after a few, as each costs a firmware command. */
#define EMPTY_PKEYS_READ 8

static bool is_ethernet(const struct host_port *facts)
{
	return facts->fabric == FABRIC_ROCE || facts->fabric == FABRIC_IWARP;
}

/* An Ethernet port says "Disabled" also when it has no carrier: see bnxt_re_query_port(). */
static bool is_switched_off(const struct host_port *facts)
{
	if (is_ethernet(facts))
		return facts->interface && !facts->interface->is_up;
	return !strcmp(facts->physical_state.text, "Disabled");
}

/*
 * Many hosts have a port that was never cabled, which is no fault. This returns the evidence that a
 * port is meant to be up, or NULL.
 */
static const char *why_expected_up(const struct checkup *checkup, const struct port *port,
				   enum severity *severity)
{
	const struct interface_address *address =
		interface_routable_address(port->facts->interface);
	const struct rdmares_counter *downed = rdmares_counter(&port->earlier, "link_downed");
	size_t alike = 0, active = 0, any_active = 0;

	for_each_port(other, checkup) {
		bool is_active = other->facts->state == LINK_ACTIVE;

		alike += ports_are_alike(port, other);
		active += ports_are_alike(port, other) && is_active;
		any_active += is_active;
	}
	*severity = SEVERITY_ERROR;
	if (port->choice == CHOICE_NAMED)
		return "a setting names it";
	if (address)
		return phrase("%s has the address %s", port->facts->netdev.text,
			      ip_text(&address->address).text);
	if (!any_active)
		return "no other port is active";
	/* Someone may have switched it off on purpose. */
	if (2 * active <= alike || is_switched_off(port->facts))
		*severity = SEVERITY_WARNING;
	if (2 * active > alike)
		return phrase("%zu of the %zu ports of its kind are active", active, alike);
	if (port->facts->fabric == FABRIC_INFINIBAND && downed && downed->value)
		return "it had a link earlier";
	if (active && !is_switched_off(port->facts))
		return "other ports of its kind are active";
	return NULL;
}

static void check_down(struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;
	enum severity severity;
	const char *evidence = why_expected_up(checkup, port, &severity);

	if (!evidence)
		return;

	bool is_off = is_ethernet(facts) && is_switched_off(facts);
	bool is_disabled = !is_ethernet(facts) && is_switched_off(facts);
	struct finding *finding = add_finding_about(
		&checkup->report, RULE_DEVICE_DOWN, port_severity(checkup, port, severity),
		port->label, "is down: %s",
		is_off	    ? phrase("its interface %s is switched off", facts->netdev.text) :
		is_disabled ? "it is disabled" :
			      "it has no link");

	add_detail(finding, "expected", "to be up, since %s", evidence);
	if (is_off)
		set_fix(finding, "run 'ip link set %s up'", shell_word(facts->netdev.text));
	else if (is_disabled)
		set_fix(finding, "run 'ibportstate -C %s -P %u -D 0 %u enable'",
			shell_word(port->device->name), facts->number, facts->number);
	else
		set_fix(finding, "check the cable and the switch's port, and see dmesg");
}

static void check_pkeys(struct checkup *checkup, const struct port *port)
{
	long used = job_port_use(checkup, port).pkey_index;
	long pkey = host_port_pkey(port->facts, used), full = -1;

	if (pkey < 0 || (pkey & PKEY_FULL_MEMBER && pkey & PKEY_NUMBER))
		return;
	for (long index = 0, empty = 0; full < 0 && empty < EMPTY_PKEYS_READ; index++) {
		long other = host_port_pkey(port->facts, index);

		empty += other < 0 || !(other & PKEY_NUMBER);
		if (other > PKEY_FULL_MEMBER)
			full = index;
	}

	struct finding *finding = add_finding_about(
		&checkup->report, RULE_PKEY_MISSING,
		port_severity(checkup, port, full < 0 || used ? SEVERITY_ERROR : SEVERITY_WARNING),
		port->label, "%s",
		pkey & PKEY_NUMBER ?
			phrase("is only a limited member of the partition at P_Key index %ld (%#06lx), "
			       "so it cannot reach other limited members",
			       used, pkey) :
			phrase("has no P_Key at index %ld, which programs use", used));

	if (full >= 0)
		set_fix(finding, "use the P_Key at index %ld: NCCL_IB_PKEY=%ld, UCX_IB_PKEY=%#lx",
			full, full, host_port_pkey(port->facts, full) & PKEY_NUMBER);
	else
		set_fix(finding,
			"make the port a full member of the job's partition, in the subnet "
			"manager's partitions.conf");
}

static void check_subnet_manager(struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;

	if (facts->state != LINK_ACTIVE)
		add_finding_about(&checkup->report, RULE_NO_SUBNET_MANAGER,
				  port_severity(checkup, port, SEVERITY_ERROR), port->label,
				  "has a link, but stays in %s: no subnet manager has set it up",
				  link_state_name(facts->state));
	else if (facts->lid == 0 || facts->lid > LAST_UNICAST_LID)
		add_finding_about(&checkup->report, RULE_NO_SUBNET_MANAGER,
				  port_severity(checkup, port, SEVERITY_ERROR), port->label,
				  "has no LID: no subnet manager has given it one");
	else
		check_pkeys(checkup, port);
}

static void check_rate(struct checkup *checkup, const struct port *port)
{
	const struct host_port *facts = port->facts;
	const struct port *faster = NULL;
	size_t alike = 0, faster_count = 0;

	for_each_port(other, checkup) {
		if (!ports_are_alike(port, other) || other->facts->state != LINK_ACTIVE)
			continue;
		alike++;
		if (other->facts->gbps > facts->gbps) {
			faster = other;
			faster_count++;
		}
	}

	enum severity severity = port->choice == CHOICE_LEFT_OUT ? SEVERITY_NOTE : SEVERITY_WARNING;

	if (facts->gbps && faster && 2 * faster_count >= alike)
		add_finding_about(
			&checkup->report, RULE_LINK_DEGRADED, severity, port->label,
			"runs at %g Gb/s (%s), while %s of its kind run%s at %g Gb/s (%s)",
			facts->gbps, facts->lanes.text, counted(faster_count, "port"),
			faster_count == 1 ? "s" : "", faster->facts->gbps,
			faster->facts->lanes.text);
	else if (facts->fabric == FABRIC_INFINIBAND && !strncmp(facts->lanes.text, "1X", 2) &&
		 facts->gbps < 100)
		add_finding_about(&checkup->report, RULE_LINK_DEGRADED, severity, port->label,
				  "runs on a single lane, at %g Gb/s (%s)", facts->gbps,
				  facts->lanes.text);
}

void check_links(struct checkup *checkup)
{
	for_each_port(port, checkup) {
		const struct host_port *facts = port->facts;

		/* A port that this container was not given is another's concern. */
		if ((port->device->node_error && count_ready_ports(checkup)) ||
		    (!port_is_ready(port) && port_is_for_others(checkup, port)))
			continue;
		if (facts->state < 0)
			add_finding_about(
				&checkup->report, RULE_DEVICE_DOWN,
				port_severity(checkup, port, SEVERITY_ERROR), port->label,
				"does not tell its state: the driver or the firmware has failed");
		else if (facts->fabric == FABRIC_INFINIBAND && facts->state > LINK_DOWN)
			check_subnet_manager(checkup, port);
		else if (facts->state != LINK_ACTIVE)
			check_down(checkup, port);
		if (facts->state == LINK_ACTIVE)
			check_rate(checkup, port);
	}
}
