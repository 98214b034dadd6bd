// SPDX-License-Identifier: MIT
// An echo server for one client, and a client:  echo_cpp PORT  or  echo_cpp HOST PORT TEXT
#include <iostream>
#include <rdmamsg.hpp>

static void serve(const char *port)
{
	rmsg::connection conn = rmsg::listener("", port).accept();

	while (auto message = conn.receive())
		conn.send(*message);
	conn.close();
}

static void call(const char *host, const char *port, std::string_view text)
{
	rmsg::connection conn(host, port);
	std::string answer(text.size(), '\0');

	std::cerr << "using " << conn.transport_reason() << '\n';
	conn.send(text);
	answer.resize(conn.receive(std::as_writable_bytes(std::span(answer))).value().size());
	std::cout << answer << '\n';
	conn.close();
}

int main(int argc, char **argv)
try {
	if (argc == 2)
		serve(argv[1]);
	else if (argc == 4)
		call(argv[1], argv[2], argv[3]);
	else
		throw std::invalid_argument("usage: PORT, or HOST PORT TEXT");
} catch (const std::exception &error) {
	std::cerr << error.what() << '\n';
	return 1;
}
