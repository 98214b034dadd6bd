# SPDX-License-Identifier: MIT
"""crowd.py ADDRESS PORT [COUNT]: an asyncio echo server, or COUNT callers that stay connected."""

import asyncio
import os
import sys

import rdmamsg


async def echo(conn):
    async for message in conn:
        await conn.send(message)


async def serve(address, port):
    server = await rdmamsg.aio.start_server(echo, address, port, transport="rdma",
                                            peer_timeout=120, connect_timeout=120)
    print("listening", flush=True)
    await server.serve_forever()


def call(address, port, count):
    crowd = [rdmamsg.connect(address, port, transport="rdma", peer_timeout=120,
                             connect_timeout=120) for _ in range(int(count))]
    # The first connections start with large buffers, and the last must borrow them.
    for conn in crowd[0], crowd[2], crowd[-1]:
        for size in 0, 1024, 1025, 50_000, 400_000:
            message = os.urandom(size)
            conn.send(message)
            assert conn.recv() == message
    print(len(crowd), "connected", flush=True)
    os._exit(0)


if sys.argv[3:]:
    call(*sys.argv[1:])
asyncio.run(serve(*sys.argv[1:]))
