// SPDX-License-Identifier: MIT
#include "images.h"

/* The skeletons declare the settings. */
#include "events.h"
#include "packets.h"
#include "sockets.h"

#include "bytes.skel.h"
#include "loopback.skel.h"
#include "mad.skel.h"
#include "sockets.skel.h"
#include "trace.skel.h"

const void *image_bytes(enum probe_image image, size_t *size)
{
	switch (image) {
	case IMAGE_TRACE:
		return trace__elf_bytes(size);
	case IMAGE_LOOPBACK:
		return loopback__elf_bytes(size);
	case IMAGE_MAD:
		return mad__elf_bytes(size);
	case IMAGE_SOCKETS:
		return sockets__elf_bytes(size);
	default:
		return bytes__elf_bytes(size);
	}
}
