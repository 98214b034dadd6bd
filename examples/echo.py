#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""The echo server and client in Python:  echo.py PORT  or  echo.py HOST PORT TEXT"""

import sys

import rdmamsg


def serve(port: str) -> None:
    with rdmamsg.listen(None, port) as listener:
        conn, _ = listener.accept()
    with conn:
        for message in conn:
            conn.send(message)


def ask(host: str, port: str, text: str) -> None:
    with rdmamsg.connect(host, port) as conn:
        conn.send(text.encode())
        print(conn.recv().decode())


if len(sys.argv) == 2:
    serve(sys.argv[1])
elif len(sys.argv) == 4:
    ask(*sys.argv[1:])
else:
    sys.exit(__doc__)
