"""As little of HTTP/1.1 as the stubs need, so that they take little from what is measured."""

import asyncio
import re
import ssl
from collections.abc import Callable
from typing import cast

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class Connection(asyncio.Protocol):
    def __init__(self, handle: "Handler") -> None:
        self.handle = handle
        self.buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        while (start := self.buffer.find(b"\r\n\r\n") + 4) >= 4:
            length = LENGTH.search(self.buffer, 0, start)
            end = start + (int(length[1]) if length else 0)
            if len(self.buffer) < end:
                return
            head, body, self.buffer = self.buffer[:start], self.buffer[start:end], self.buffer[end:]
            self.handle(self, head, body)

    def send(self, response: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(response)


Handler = Callable[[Connection, bytes, bytes], None]


def response(body: bytes, headers: str = "", status: str = "200 OK") -> bytes:
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def listen(handle: Handler, tls: ssl.SSLContext | None = None) -> tuple[asyncio.Server, str]:
    """A server on a free loopback port, and its address."""
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(handle), "127.0.0.1", 0, ssl=tls, backlog=1024)
    return server, f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
