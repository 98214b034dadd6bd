// SPDX-License-Identifier: MIT
/* provider-mismatch, and no-device for want of libibverbs. */
#include <glob.h>

#include "base/count.h"
#include "checks.h"
#include "host/launcher.h"

#define PACKAGES "(ibverbs-providers on Debian and Ubuntu, libibverbs on Red Hat)"

/* The NAME of the provider libNAME-rdmavN.so, or NULL if the driver is not known. */
static const char *provider_of(const struct device *device)
{
	static const char *const names[][2] = {
		{ "mlx5_core", "mlx5" },  { "mlx4_core", "mlx4" }, { "efa", "efa" },
		{ "bnxt_re", "bnxt_re" }, { "irdma", "irdma" },	   { "rxe", "rxe" },
		{ "siw", "siw" },	  { "qede", "qedr" },	   { "cxgb4", "cxgb4" },
		{ "erdma", "erdma" },	  { "mana", "mana" },	   { "ionic", "ionic" },
	};

	for (size_t i = 0; i < COUNT(names); i++) {
		if (!strcmp(names[i][0], device->adapter->driver.text))
			return names[i][1];
	}
	return NULL;
}

static void report_no_library(struct checkup *checkup, const char *message, const char *reason)
{
	struct finding *finding =
		add_finding(&checkup->report, RULE_NO_DEVICE, SEVERITY_ERROR, "%s", message);

	add_detail(finding, "reason", "%s", reason);
	set_fix(finding, "install libibverbs and its providers " PACKAGES);
	for_each_device(device, checkup)
		device->is_usable = false;
}

/* A device that the settings leave out, or a spare one without a link, harms no job. */
static enum severity severity_of(const struct checkup *checkup, const struct device *device)
{
	enum severity severity = SEVERITY_NOTE;

	for_each_port(port, checkup) {
		if (port->device != device)
			continue;

		enum severity own = port_severity(
			checkup, port,
			port->facts->state == LINK_ACTIVE ? SEVERITY_ERROR : SEVERITY_WARNING);

		severity = own > severity ? own : severity;
	}
	return severity;
}

static void report_no_provider(struct checkup *checkup, const struct device *device,
			       const char *reason)
{
	const char *provider = provider_of(device);
	struct finding *finding = add_finding_about(
		&checkup->report, RULE_PROVIDER_MISMATCH, severity_of(checkup, device),
		device->name, "has no provider: libibverbs finds no library for %s devices",
		provider			      ?:
			*device->adapter->driver.text ? device->adapter->driver.text :
							"such");

	if (reason)
		add_detail(finding, "reason", "%s", reason);
	set_fix(finding, "install the provider from the same source as libibverbs " PACKAGES);
}

/* Returns what follows `start` in the first warning that also has `subject`, or NULL. */
static const char *find_warning(const char *start, const char *subject, bool at_end)
{
	struct words warnings = verbs_library()->warnings;

	for (size_t i = 0; i < warnings.count; i++) {
		const char *line = warnings.all[i], *found = strstr(line, subject);

		if (strstr(line, start) && found && (!at_end || !strcmp(found, subject)))
			return strstr(line, start);
	}
	return NULL;
}

/* The warnings are those of match_device() and load_driver() in libibverbs. */
static void report_unlisted(struct checkup *checkup, const struct device *device)
{
	const char *refusal = find_warning("does not support the kernel ABI",
					   phrase("/infiniband/%s", device->name), true);
	const char *provider = provider_of(device);

	if (!refusal) {
		report_no_provider(
			checkup, device,
			(provider ? find_warning("couldn't load", phrase("lib%s-", provider), false) : NULL) ?:
				find_warning("couldn't open config", "", false) ?:
				find_warning("Fatal", "", false));
		return;
	}

	const char *range = strstr(refusal, "(supports") ?: "";
	struct finding *finding = add_finding_about(
		&checkup->report, RULE_PROVIDER_MISMATCH, severity_of(checkup, device),
		device->name,
		"has a kernel driver of ABI version %ld, which its provider refuses %.*s)",
		device->adapter->abi_version, (int)strcspn(range, ")"), range);

	set_fix(finding,
		"install the provider that came with the host's %s driver, in the container too; or "
		"use the kernel's own driver",
		provider ?: device->adapter->driver.text);
}

static const char *find_file(const struct subject *subject, struct words directories,
			     const char *pattern)
{
	const char *found = NULL;

	for (size_t i = 0; i < directories.count && !found; i++) {
		glob_t matches;

		if (glob(phrase("%s%s/%s", subject->root, directories.all[i], pattern), 0, NULL,
			 &matches))
			continue;
		found = phrase("%s",
			       matches.gl_pathv[matches.gl_pathc - 1] + strlen(subject->root));
		globfree(&matches);
	}
	return found;
}

static const char *find_mapped(const struct subject *subject, const char *part)
{
	for (size_t i = 0; i < subject->mapped.count; i++) {
		if (strstr(subject->mapped.all[i], part))
			return subject->mapped.all[i];
	}
	return NULL;
}

/* A container's libraries are only looked at: loading them would run its code as our user. */
static void check_files(struct checkup *checkup)
{
	const struct subject *subject = &checkup->subject;
	struct words directories = split(
		phrase("%s:/usr/local/lib:/usr/local/lib64:/usr/lib64:/usr/lib/*-linux-gnu:/usr/lib",
		       environment_value(subject->environment, "LD_LIBRARY_PATH") ?: ""),
		":");

	checkup->verbs_path = find_mapped(subject, "/libibverbs") ?:
				      find_file(subject, directories, "libibverbs.so.1*");
	if (!checkup->verbs_path) {
		for_each_device(device, checkup) {
			/* It is linked statically. */
			if (device->is_open)
				return;
		}
		report_no_library(
			checkup, "the process has no libibverbs",
			"it is not loaded, nor in LD_LIBRARY_PATH or the usual directories");
		return;
	}
	add_word(&directories,
		 phrase("%.*s", (int)(strrchr(checkup->verbs_path, '/') - checkup->verbs_path),
			checkup->verbs_path));
	for_each_device(device, checkup) {
		const char *provider = provider_of(device);

		if (!device->is_usable || device->is_open)
			continue;
		if (!provider || find_mapped(subject, phrase("/lib%s", provider)) ||
		    find_file(subject, directories,
			      phrase("libibverbs/lib%s-rdmav*.so", provider)) ||
		    find_file(subject, directories, phrase("lib%s-rdmav*.so", provider))) {
			add_unchecked(&checkup->report,
				      "that the process's providers accept the devices",
				      "its libraries are not ours; run rdmadoctor where it runs");
			continue;
		}
		device->is_usable = false;
		report_no_provider(checkup, device, NULL);
	}
}

void check_providers(struct checkup *checkup)
{
	if (!checkup->device_count)
		return;

	const struct verbs_library *library = verbs_library();
	const char *loaded = find_mapped(&checkup->subject, "/libibverbs");

	if (!checkup->subject.shares_libraries || (loaded && strcmp(loaded, library->path ?: ""))) {
		check_files(checkup);
		return;
	}
	if (library->error) {
		report_no_library(checkup, "libibverbs cannot be loaded", library->error);
		return;
	}
	checkup->verbs_path = library->path;
	for_each_device(device, checkup) {
		if (!device->is_usable || device->is_open || verbs_device(device->name))
			continue;
		device->is_usable = false;
		report_unlisted(checkup, device);
	}
}
