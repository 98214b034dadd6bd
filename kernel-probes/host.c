// SPDX-License-Identifier: MIT
#include "host.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/proc.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

static bool exists(const char *directory, const char *name, const char *rest)
{
	char path[128];

	snprintf(path, sizeof(path), "%s%s%s", directory, name, rest);
	return !access(path, F_OK);
}

/* CAP_BPF and CAP_PERFMON would do, but that the kernel gives them no module's BTF. */
bool host_grants_probes(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

bool host_can_probe(struct buf *why)
{
	if (!host_grants_probes()) {
		buf_str(why, "kernel probes need root, or CAP_SYS_ADMIN: try sudo");
		return false;
	}
	if (!exists(BTF_DIRECTORY, "vmlinux", "")) {
		buf_str(why,
			"kernel probes need BTF, and " BTF_DIRECTORY "vmlinux is missing: boot a "
			"kernel built with CONFIG_DEBUG_INFO_BTF, or in a container mount /sys");
		return false;
	}
	return true;
}

bool module_is_present(const char *module)
{
	return exists("/sys/module/", module, "");
}

bool module_can_be_probed(const char *module, struct buf *why)
{
	if (!module_is_present(module)) {
		buf_printf(why, "the module %s is not loaded: run 'modprobe %s' first", module,
			   module);
		return false;
	}
	if (exists("/sys/module/", module, "/initstate") && !exists(BTF_DIRECTORY, module, "")) {
		buf_printf(why,
			   "the module %s has no BTF: use one built with "
			   "CONFIG_DEBUG_INFO_BTF_MODULES",
			   module);
		return false;
	}
	return true;
}

uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat(proc_path(0, "ns/pid").text, &status) || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}
