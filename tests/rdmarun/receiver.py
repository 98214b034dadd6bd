# SPDX-License-Identifier: MIT
"""receiver.py PORT COUNT [late|echo]: prints the size of the pattern that each caller sends.

With "late", it reads nothing until a line arrives on its standard input. With "echo", it sends
everything back instead."""

import contextlib
import socket
import sys

PATTERN = bytes(range(251)) * 2000

listener = socket.create_server(("", int(sys.argv[1])), family=socket.AF_INET6,
                                dualstack_ipv6=True)
print("listening", file=sys.stderr, flush=True)
callers = (listener.accept()[0] for _ in range(int(sys.argv[2])))
if "late" in sys.argv:
    callers = list(callers)
    input()
for caller in callers:
    data = b""
    with contextlib.suppress(ConnectionError):
        while "echo" in sys.argv and (part := caller.recv(65536)):
            caller.sendall(part)
        data = caller.makefile("rb").read()
    print(len(data) if PATTERN.startswith(data) else "damaged", flush=True)
    caller.close()
