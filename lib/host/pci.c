// SPDX-License-Identifier: MIT
#include "pci.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define DEEPEST_PATH 16
#define WIDEST_LINK 32

/* realpath() would lose a prefix such as /proc/PID/root, so the kernel is asked for the name. */
static struct sysfs_value directory_name(const char *path)
{
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct sysfs_value name = sysfs_link_name("/proc/self/fd/%d", fd);

	if (fd >= 0)
		close(fd);
	return name;
}

static struct pci_link read_link(const char *path, const char *which)
{
	double gts = strtod(sysfs_read("%s/%s_link_speed", path, which).text, NULL);
	long width = sysfs_number("%s/%s_link_width", path, which);

	if (!(gts > 0) || width <= 0 || width > WIDEST_LINK)
		return (struct pci_link){ 0 };
	return (struct pci_link){ gts, width };
}

struct pci_path read_pci_path(const char *directory)
{
	struct pci_path path = { 0 };
	char at[PATH_MAX];

	snprintf(at, sizeof(at), "%s", directory);
	while (path.count < DEEPEST_PATH && sysfs_number("%s/class", at) >= 0) {
		*APPEND(path.hops, path.count) = (struct pci_function){
			.path = duplicate_text(at, SIZE_MAX),
			.address = directory_name(at),
			.vendor = sysfs_number("%s/vendor", at),
			.device = sysfs_number("%s/device", at),
			.class = sysfs_number("%s/class", at),
			.numa_node = sysfs_number("%s/numa_node", at),
			.link = read_link(at, "current"),
			.best_link = read_link(at, "max"),
		};
		strncat(at, "/..", sizeof(at) - strlen(at) - 1);
	}
	path.root = directory_name(at);
	return path;
}

double pci_link_gbps(struct pci_link link)
{
	return link.gts * link.width * (link.gts < 8 ? 8.0 / 10 : 128.0 / 130);
}

size_t pci_hops_below_fork(const struct pci_path *a, const struct pci_path *b)
{
	size_t shared = 0;

	while (shared < a->count && shared < b->count &&
	       !strcmp(a->hops[a->count - 1 - shared].address.text,
		       b->hops[b->count - 1 - shared].address.text))
		shared++;
	return a->count - shared;
}

enum pci_distance pci_distance(const struct pci_path *a, const struct pci_path *b)
{
	size_t below = pci_hops_below_fork(a, b);

	/* Below one switch, each has only itself and a downstream port. */
	if (below < a->count)
		return below <= 2 && pci_hops_below_fork(b, a) <= 2 ? PCI_SAME_SWITCH :
								      PCI_SWITCHES;
	if (!strcmp(a->root.text, b->root.text))
		return PCI_HOST_BRIDGE;
	return a->hops->numa_node == b->hops->numa_node ? PCI_SAME_NODE : PCI_OTHER_NODE;
}

const char *pci_distance_name(enum pci_distance distance)
{
	static const char *const names[] = { "PIX", "PXB", "PHB", "NODE", "SYS" };

	return names[distance];
}

static bool read_word(int config, unsigned int offset, uint32_t *word)
{
	if (pread(config, word, sizeof(*word), offset) != sizeof(*word))
		return false;
	*word = le32toh(*word);
	return true;
}

/*
 * The control register of ACS or ATS, both of which have it in the upper half of their second word
 * (PCIe Base Specification, 7.6). Returns 0 if the function lacks the capability, and -1 if it
 * cannot be read. Reading single words avoids touching the rest of a live device's registers.
 */
static long extended_control(const struct pci_function *function, unsigned int id)
{
	char path[PATH_MAX];
	uint32_t word;

	snprintf(path, sizeof(path), "%s/config", function->path);

	int config = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (config < 0)
		return -1;

	long control = read_word(config, PCI_CFG_SPACE_SIZE - sizeof(word), &word) ? 0 : -1;
	unsigned int at = PCI_CFG_SPACE_SIZE;

	for (int left = PCI_CFG_SPACE_EXP_SIZE / 8;
	     left && at >= PCI_CFG_SPACE_SIZE && read_word(config, at, &word); left--) {
		if (PCI_EXT_CAP_ID(word) == id) {
			control = read_word(config, at + sizeof(word), &word) ? (long)(word >> 16) :
										-1;
			break;
		}
		at = PCI_EXT_CAP_NEXT(word);
	}
	close(config);
	return control;
}

enum acs_state pci_acs_state(const struct pci_function *bridge)
{
	long control = extended_control(bridge, PCI_EXT_CAP_ID_ACS);

	if (control < 0)
		return ACS_UNREADABLE;
	return control & (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC) ? ACS_REDIRECTS : ACS_DIRECT;
}

bool pci_uses_ats(const struct pci_function *function)
{
	long control = extended_control(function, PCI_EXT_CAP_ID_ATS);

	return control > 0 && control & PCI_ATS_CTRL_ENABLE;
}

/* Hosts with Arm's SMMU, such as Grace, reach GPU memory through it by design. */
bool pci_is_translated(const struct pci_function *function)
{
	return !strncmp(sysfs_read("%s/iommu_group/type", function->path).text, "DMA", 3) &&
	       strncmp(sysfs_link_name("%s/iommu", function->path).text, "smmu", 4) != 0;
}
