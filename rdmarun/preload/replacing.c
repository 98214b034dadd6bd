// SPDX-License-Identifier: MIT
/* Replaces a socket that cannot do what the program asks of it with one that can. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/count.h"
#include "host/smc.h"
#include "preload.h"

static bool copy_option(int from, int to, int level, int name)
{
	char wanted[16] = "", present[16] = "";
	socklen_t length = sizeof(wanted);

	real(getsockopt)(from, level, name, wanted, &length);
	real(getsockopt)(to, level, name, present, &(socklen_t){ sizeof(present) });
	return !memcmp(wanted, present, sizeof(wanted)) ||
	       !real(setsockopt)(to, level, name, wanted, length);
}

static bool copy_settings(int from, int to)
{
	static const int options[][2] = {
		{ SOL_SOCKET, SO_KEEPALIVE },
		{ SOL_SOCKET, SO_REUSEADDR },
		{ SOL_SOCKET, SO_REUSEPORT },
		{ SOL_SOCKET, SO_LINGER },
		{ SOL_SOCKET, SO_RCVTIMEO },
		{ SOL_SOCKET, SO_SNDTIMEO },
		{ SOL_SOCKET, SO_RCVBUF },
		{ SOL_SOCKET, SO_SNDBUF },
		{ SOL_SOCKET, SO_RCVLOWAT },
		{ SOL_SOCKET, SO_OOBINLINE },
		{ SOL_SOCKET, SO_MARK },
		{ SOL_SOCKET, SO_BINDTODEVICE },
		{ IPPROTO_IP, IP_TOS },
		{ IPPROTO_IP, IP_FREEBIND },
		{ IPPROTO_IPV6, IPV6_V6ONLY },
		{ IPPROTO_TCP, TCP_NODELAY },
		{ IPPROTO_TCP, TCP_KEEPIDLE },
		{ IPPROTO_TCP, TCP_KEEPINTVL },
		{ IPPROTO_TCP, TCP_KEEPCNT },
		{ IPPROTO_TCP, TCP_CORK },
		{ IPPROTO_TCP, TCP_USER_TIMEOUT },
	};

	for (size_t i = 0; i < COUNT(options); i++) {
		if (!copy_option(from, to, options[i][0], options[i][1]))
			return false;
	}
	return fcntl(to, F_SETFL, fcntl(from, F_GETFL)) == 0;
}

static ino_t inode_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static bool poses_as_ipv6(int fd)
{
	const struct descriptor *state = descriptor(fd);

	return state && state->posing_inode && state->posing_inode == inode_of(fd);
}

/*
 * Returns the family of an SMC socket, or AF_UNSPEC if it is none. One that is bound, or in an
 * epoll set, counts as none, since the program would notice its replacement.
 */
static int replaceable_family(int fd)
{
	const struct descriptor *state = descriptor(fd);
	union peer_address local = { 0 };

	if (!state || state->epoll_owner || !is_smc(fd) ||
	    real(getsockname)(fd, &local.any, &(socklen_t){ sizeof(local) }) < 0 ||
	    local.v6.sin6_port || local.v4.sin_addr.s_addr ||
	    !IN6_IS_ADDR_UNSPECIFIED(&local.v6.sin6_addr))
		return AF_UNSPEC;
	return local.any.sa_family;
}

static bool replace(int fd, int family, int protocol)
{
	int other = real(socket)(family, SOCK_STREAM | SOCK_CLOEXEC, protocol);

	if (other < 0)
		return false;

	bool is_replaced =
		copy_settings(fd, other) &&
		real(dup3)(other, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0) >= 0;

	real(close)(other);
	return is_replaced;
}

/* Since early 2025, Linux allows SO_REUSEPORT only in the Internet families. */
EXPORT int setsockopt(int fd, int level, int name, const void *value, socklen_t length)
{
	int result = real(setsockopt)(fd, level, name, value, length);

	if (result == 0 || errno != EOPNOTSUPP || level != SOL_SOCKET || name != SO_REUSEPORT)
		return result;

	int family = replaceable_family(fd);

	if (family != AF_UNSPEC && !replace(fd, family, SMC_IP_PROTOCOL))
		replace(fd, family, IPPROTO_TCP);
	return real(setsockopt)(fd, level, name, value, length);
}

/*
 * Java and others reach IPv4 hosts from IPv6 sockets, at mapped addresses. SMC-R version 2 refuses
 * those (Linux 6.12), so an IPv4 socket takes the place of such a one, and poses as it.
 */
static bool replace_with_ipv4(int fd)
{
	if (replaceable_family(fd) != AF_INET6 ||
	    !replace(fd, is_supervised ? AF_INET : SMC_FAMILY, 0))
		return false;
	descriptor(fd)->posing_inode = inode_of(fd);
	return true;
}

int connect_unmapped(int fd, const struct sockaddr *address, socklen_t length)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;

	if (address && length >= sizeof(*v6) && address->sa_family == AF_INET6 &&
	    IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) && (poses_as_ipv6(fd) || replace_with_ipv4(fd))) {
		struct sockaddr_in v4 = { AF_INET, v6->sin6_port, { v6->sin6_addr.s6_addr32[3] } };

		return real(connect)(fd, (struct sockaddr *)&v4, sizeof(v4));
	}
	return real(connect)(fd, address, length);
}

static int get_name(typeof(&getsockname) get, int fd, struct sockaddr *address, socklen_t *length)
{
	struct sockaddr_in v4;

	if (!poses_as_ipv6(fd))
		return get(fd, address, length);
	if (get(fd, (struct sockaddr *)&v4, &(socklen_t){ sizeof(v4) }) < 0)
		return -1;

	struct sockaddr_in6 v6 = { AF_INET6, v4.sin_port,
				   .sin6_addr.s6_addr32 = { 0, 0, htonl(0xffff),
							    v4.sin_addr.s_addr } };

	memcpy(address, &v6, MIN(*length, sizeof(v6)));
	*length = sizeof(v6);
	return 0;
}

EXPORT int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
	return get_name(real(getsockname), fd, address.__sockaddr__, length);
}

EXPORT int getpeername(int fd, __SOCKADDR_ARG address, socklen_t *length)
{
	return get_name(real(getpeername), fd, address.__sockaddr__, length);
}
