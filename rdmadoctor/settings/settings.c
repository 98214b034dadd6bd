// SPDX-License-Identifier: MIT
#include "settings.h"

#include <stdlib.h>

#include "base/count.h"
#include "findings/advice.h"
#include "reader.h"

#define PKEY_NUMBER 0x7fff
#define PKEY_INDEXES 128

static const struct reader *const readers[] = {
	&nccl_reader,		&ucx_reader,	      &nvshmem_reader,
	&verbs_provider_reader, &efa_provider_reader, &mooncake_reader,
};

const struct setting *find_setting(const struct checkup *checkup, const char *name)
{
	return setting_named(&checkup->settings, name);
}

const char *setting_phrase(const struct setting *setting)
{
	return phrase("%s=%s%s", setting->name, setting->value,
		      setting->file ? phrase(" (in %s)", setting->file) : "");
}

bool is_ib_or_roce(const struct checkup *checkup, const struct port *port)
{
	return port->facts->fabric == FABRIC_INFINIBAND || port->facts->fabric == FABRIC_ROCE;
}

bool any_port_up(const struct checkup *checkup,
		 bool (*test)(const struct checkup *checkup, const struct port *port))
{
	for_each_port(port, checkup) {
		if (port_is_up(port) && (!test || test(checkup, port)))
			return true;
	}
	return false;
}

struct finding *report_turned_off(struct checkup *checkup, const struct setting *setting,
				  const char *library)
{
	struct finding *finding =
		add_finding(&checkup->report, RULE_RDMA_UNUSED, SEVERITY_WARNING,
			    "%s keeps %s from using RDMA", setting_phrase(setting), library);

	if (setting->file)
		set_fix(finding, "remove %s from %s", setting->name, setting->file);
	else
		set_fix(finding, "unset %s", setting->name);
	return finding;
}

static struct device_list devices_of(const struct checkup *checkup, const struct reader *reader)
{
	struct device_list list = { 0 };

	reader->read_devices(checkup, &list);
	return list;
}

void mark_chosen_ports(struct checkup *checkup)
{
	for (size_t i = 0; i < COUNT(readers); i++) {
		struct device_list list = devices_of(checkup, readers[i]);
		bool takes_some = false;

		for_each_port(port, checkup)
			takes_some |= readers[i]->drives(checkup, port) && list_takes(&list, port);
		/* A list that fits nothing here says nothing about which ports matter. */
		if (!list.setting || !takes_some)
			continue;
		for_each_port(port, checkup) {
			enum choice choice = !list_takes(&list, port) ? CHOICE_LEFT_OUT :
					     list_names(&list, port)  ? CHOICE_NAMED :
									CHOICE_ALLOWED;

			if (readers[i]->drives(checkup, port) && choice > port->choice)
				port->choice = choice;
		}
	}
}

/* The index that a library would use on a port, if it takes that port and an index is set. */
static struct index_setting gid_index_on(const struct checkup *checkup, const struct reader *reader,
					 const struct device_list *list, const struct port *port)
{
	if (!reader->read_gid_index || !reader->drives(checkup, port) || !list_takes(list, port))
		return (struct index_setting){ NULL, NOT_SET };
	return reader->read_gid_index(checkup, port);
}

static long first_number(const struct checkup *checkup, const char *names, long most)
{
	struct words each = split(names, " ");

	for (size_t i = 0; i < each.count; i++) {
		const struct setting *setting = find_setting(checkup, each.all[i]);
		long number = setting ? strtol(setting->value, NULL, 0) : 0;

		if (number > 0 && number <= most)
			return number;
	}
	return 0;
}

/* NCCL and Mooncake are given the index, and UCX the P_Key itself. */
static uint16_t pkey_index(const struct checkup *checkup, const struct port *port)
{
	long pkey = first_number(checkup, "UCX_IB_PKEY", UINT16_MAX);

	if (port->facts->fabric != FABRIC_INFINIBAND)
		return 0;
	for (long index = 0; pkey && index < PKEY_INDEXES; index++) {
		long found = host_port_pkey(port->facts, index);

		if (found > 0 && !((found ^ pkey) & PKEY_NUMBER))
			return index;
	}
	return first_number(checkup, "NCCL_IB_PKEY MC_PKEY_INDEX", UINT16_MAX);
}

struct port_use job_port_use(const struct checkup *checkup, const struct port *port)
{
	struct port_use use = { port->facts, port->facts->best_gid, pkey_index(checkup, port) };

	if (!is_ib_or_roce(checkup, port))
		return use;
	use.mtu_limit = first_number(checkup, "UCX_IB_PATH_MTU MC_MTU", 4096);
	use.mtu_limit =
		use.mtu_limit < 256 || use.mtu_limit & (use.mtu_limit - 1) ? 0 : use.mtu_limit;
	use.service_level =
		first_number(checkup, "NCCL_IB_SL UCX_IB_SL NVSHMEM_IB_SL MC_IB_SL", 15);
	use.traffic_class = first_number(
		checkup, "NCCL_IB_TC UCX_IB_TRAFFIC_CLASS NVSHMEM_IB_TRAFFIC_CLASS MC_IB_TC",
		UINT8_MAX);
	for (size_t i = 0; i < COUNT(readers); i++) {
		struct device_list list = devices_of(checkup, readers[i]);
		long index = gid_index_on(checkup, readers[i], &list, port).index;

		if (index != NOT_SET) {
			use.gid = host_port_gid(port->facts, index);
			break;
		}
	}
	return use;
}

/* Says what is wrong with an index on a port, or returns NULL. */
static const char *gid_problem(const struct host_port *port, long index, enum severity *severity)
{
	const struct host_gid *gid = host_port_gid(port, index), *best = port->best_gid;

	*severity = SEVERITY_ERROR;
	if (!gid)
		return "an empty entry of the GID table";
	if (gid->is_foreign)
		return "a GID of another network namespace";
	*severity = SEVERITY_WARNING;
	if (port->fabric != FABRIC_ROCE || IN6_IS_ADDR_LINKLOCAL(&best->address))
		return NULL;
	if (IN6_IS_ADDR_LINKLOCAL(&gid->address))
		return "a link-local GID, which no router forwards,";
	return !gid->roce_v2 && best->roce_v2 ? "a RoCE v1 GID, which no router forwards," : NULL;
}

static void check_gid_index(struct checkup *checkup, const struct reader *reader,
			    const struct device_list *list)
{
	struct index_setting set = { 0 };
	const struct port *worst = NULL;
	const char *problem = NULL;
	enum severity severity = SEVERITY_NOTE, own;
	struct words labels = { 0 };
	long common = NOT_SET;
	bool agree = true;

	for_each_port(port, checkup) {
		struct index_setting here = gid_index_on(checkup, reader, list, port);

		/* A port that has no GID at all has a finding of its own. */
		if (here.index == NOT_SET || !port_is_up(port) || !port->facts->best_gid)
			continue;
		agree &= common == NOT_SET || common == port->facts->best_gid->index;
		common = port->facts->best_gid->index;

		const char *found = gid_problem(port->facts, here.index, &own);

		if (found && own > severity) {
			set = here, worst = port, problem = found, severity = own;
			labels.count = 0;
		}
		if (found && found == problem)
			add_word(&labels, port->label);
	}
	if (!worst)
		return;

	struct finding *finding =
		add_finding(&checkup->report, RULE_ENV_MISMATCH, severity, "%s is %s on %s",
			    setting_phrase(set.setting), problem, listed(labels, NAMES_LISTED));

	add_detail(finding, "best", "on %s, index %s", worst->label,
		   gid_phrase(worst->facts, worst->facts->best_gid));
	advise_gid_index(finding, reader->library, agree ? common : NOT_SET);
}

static void check_pkey_index(struct checkup *checkup, const char *name)
{
	long index = first_number(checkup, name, INT32_MAX);

	for_each_port(port, checkup) {
		if (!index || !port_is_up(port) || !is_ib_or_roce(checkup, port) ||
		    port->choice == CHOICE_LEFT_OUT || host_port_pkey(port->facts, index) >= 0)
			continue;
		set_fix(add_finding(&checkup->report, RULE_ENV_MISMATCH, SEVERITY_ERROR,
				    "%s is beyond the P_Key table of %s",
				    setting_phrase(find_setting(checkup, name)), port->label),
			"give the P_Key's index in /sys/class/infiniband/%s/ports/%u/pkeys, not its value",
			port->device->name, port->facts->number);
		return;
	}
}

void check_settings(struct checkup *checkup)
{
	/* Without a port that works, every setting would be blamed for what is the host's fault. */
	if (!any_port_up(checkup, NULL)) {
		if (checkup->settings.count)
			add_unchecked(&checkup->report, "the settings", "no port is usable");
		return;
	}
	for (size_t i = 0; i < COUNT(readers); i++) {
		const struct reader *reader = readers[i];
		struct device_list list = devices_of(checkup, reader);

		if (!reader->check(checkup) || !any_port_up(checkup, reader->drives))
			continue;
		if (list.setting)
			check_device_list(checkup, reader, &list);
		check_gid_index(checkup, reader, &list);
	}
	check_pkey_index(checkup, "NCCL_IB_PKEY");
	check_pkey_index(checkup, "MC_PKEY_INDEX");
}
