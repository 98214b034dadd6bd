// SPDX-License-Identifier: MIT
// librdmamsg's connections for C++20. See rdmamsg-bindings(7).
// The namespace is not "rdmamsg", since the C header has a struct of that name.
#pragma once

#include <rdmamsg.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace rmsg {

using options = rdmamsg_options;

enum class transport { rdma = RDMAMSG_RDMA, tcp = RDMAMSG_TCP, both = rdma | tcp };

namespace detail {
template <class Result> Result check(Result result)
{
	if (result < 0)
		throw std::system_error(static_cast<int>(-result), std::generic_category(),
					rdmamsg_reason());
	return result;
}
} // namespace detail

// Owns a handle of the C library. Failures throw std::system_error.
class handle {
public:
	handle(handle &&other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}

	handle &operator=(handle &&other) noexcept
	{
		if (this != &other)
			rdmamsg_close(std::exchange(raw_, std::exchange(other.raw_, nullptr)));
		return *this;
	}

	// The destructor closes too, but cannot tell whether everything was delivered.
	void close() { detail::check(rdmamsg_close(std::exchange(raw_, nullptr))); }
	void abort() { detail::check(rdmamsg_abort(raw_)); }

	// Without a value, calls wait for ever. Zero makes the handle non-blocking.
	void set_timeout(std::optional<std::chrono::duration<int, std::milli>> timeout)
	{
		detail::check(rdmamsg_set_timeout(raw_, timeout ? timeout->count() : -1));
	}

	int fd() const { return detail::check(rdmamsg_fd(raw_)); }
	rmsg::transport transport() const
	{
		return static_cast<rmsg::transport>(detail::check(rdmamsg_transport(raw_)));
	}
	std::string transport_reason() const { return rdmamsg_transport_reason(raw_); }

	// For the calls of rdmamsg.h that have no method here.
	::rdmamsg *native_handle() const noexcept { return raw_; }

protected:
	handle() = default;
	~handle() { rdmamsg_close(raw_); }

	::rdmamsg *raw_ = nullptr;
};

class connection : public handle {
public:
	connection(const std::string &host, const std::string &port, const options &how = {})
	{
		detail::check(rdmamsg_connect(&raw_, host.c_str(), port.c_str(), &how));
	}

	void send(std::span<const std::byte> message)
	{
		detail::check(rdmamsg_send(raw_, message.data(), message.size(), 0));
	}

	void send(std::string_view text) { send(std::as_bytes(std::span(text))); }

	// The part of `buffer` that the next message fills, or nothing after the peer's last.
	std::optional<std::span<std::byte>> receive(std::span<std::byte> buffer)
	{
		ssize_t size = rdmamsg_recv(raw_, buffer.data(), buffer.size(), 0);

		if (size == RDMAMSG_EOF)
			return std::nullopt;
		return buffer.first(static_cast<std::size_t>(detail::check(size)));
	}

	// The next message, whatever its size, or nothing after the peer's last.
	std::optional<std::vector<std::byte>> receive()
	{
		struct freed {
			void *data = nullptr;
			~freed() { std::free(data); }
		} message;
		ssize_t size = rdmamsg_recv_alloc(raw_, &message.data, 0);

		if (size == RDMAMSG_EOF)
			return std::nullopt;

		const auto *bytes = static_cast<const std::byte *>(message.data);

		return std::vector<std::byte>(bytes, bytes + detail::check(size));
	}

	// Sends no more: the peer receives the end after the last message.
	void shutdown() { detail::check(rdmamsg_shutdown(raw_)); }

private:
	friend class listener;
	connection() = default;
};

class listener : public handle {
public:
	// An empty host means every address.
	listener(const std::string &host, const std::string &port, const options &how = {})
	{
		detail::check(rdmamsg_listen(&raw_, host.empty() ? nullptr : host.c_str(),
					     port.c_str(), &how));
	}

	connection accept()
	{
		connection accepted;

		detail::check(rdmamsg_accept(raw_, &accepted.raw_, 0));
		return accepted;
	}
};

} // namespace rmsg
