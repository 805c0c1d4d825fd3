"""One function's process behind a loopback Runtime API, and what each invocation costs it."""

import asyncio
import json
import os
import re
import ssl
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from server import Connection, listen, response
from services import Services

TIMEOUT = 60


@dataclass(frozen=True)
class Invocation:
    cpu_ms: float
    wall_ms: float
    updates: list[bytes]
    sends: list[bytes]


class Function:
    process: subprocess.Popen[bytes]
    poller: Connection
    start_ms: float
    log: IO[str]

    def __init__(self) -> None:
        self.services = Services()
        self.polls: asyncio.Queue[tuple[float, Connection]] = asyncio.Queue()
        self.answers: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        if b"/extension/register " in head:
            connection.send(response(b"{}", "Lambda-Extension-Identifier: 1\r\n"))
        elif b"/extension/" in head:
            pass
        elif head.startswith(b"GET"):
            self.polls.put_nowait((time.perf_counter(), connection))
        else:
            self.answers.put_nowait((time.perf_counter(), body))
            connection.send(response(b"", status="202 Accepted"))

    async def polled(self) -> float:
        when, self.poller = await asyncio.wait_for(self.polls.get(), TIMEOUT)
        return when

    def cpu_ms(self) -> float:
        """User and system time of all threads, from the clock that clock_getcpuclockid(3) names on Linux."""
        return time.clock_gettime(~self.process.pid << 3 | 2) * 1000

    def memory_mb(self, kind: str = "VmHWM") -> float:
        """The peak resident set, or another line of proc_pid_status(5)."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) / 1024

    async def logged_bytes(self) -> int:
        """Ends the process as Lambda does, so that it logs what it still holds."""
        self.process.terminate()
        await asyncio.to_thread(self.process.wait)
        return self.log.seek(0, os.SEEK_END)

    async def invoke(self, payload: bytes) -> Invocation:
        headers = (
            "Content-Type: application/json\r\nLambda-Runtime-Aws-Request-Id: bench\r\n"
            f"Lambda-Runtime-Deadline-Ms: {int((time.time() + TIMEOUT) * 1000)}\r\n"
            "Lambda-Runtime-Invoked-Function-Arn: arn:aws:lambda:us-east-1:123456789012:function:bench\r\n"
        )
        event = response(payload, headers)
        self.services.updates, self.services.sends = [], []
        cpu, began = self.cpu_ms(), time.perf_counter()
        self.poller.send(event)
        ended, answer = await asyncio.wait_for(self.answers.get(), TIMEOUT)
        await self.polled()
        cpu = self.cpu_ms() - cpu
        if json.loads(answer) != {"batchItemFailures": []}:
            raise RuntimeError(f"{self.process.args!r} answered {answer!r}")
        return Invocation(cpu, (ended - began) * 1000, self.services.updates, self.services.sends)


@asynccontextmanager
async def started(
    command: list[str],
    rules: str,
    variables: dict[str, str] | None = None,
    queue: str = "search",
    tls: ssl.SSLContext | None = None,
) -> AsyncIterator[Function]:
    """The function once it has asked for its first event. It inherits no variable, so it knows only the stubs."""
    function = Function()
    runtime, runtime_address = await listen(function.handle)
    services, services_address = await listen(function.services.handle, tls)
    endpoint = f"{'https' if tls else 'http'}://{services_address}"
    with tempfile.NamedTemporaryFile("w") as rules_file, tempfile.TemporaryFile("w+") as log:
        Path(rules_file.name).write_text(rules)
        environment = {
            "AWS_LAMBDA_RUNTIME_API": runtime_address,
            "AWS_LAMBDA_FUNCTION_NAME": "bench",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TYPESTAMP_RULES": rules_file.name,
            "TYPESTAMP_TABLE": "docs",
            "SEARCH_QUEUE_URL": f"{endpoint}/123456789012/{queue}",
            **(variables or {}),
        }
        function.log, began = log, time.perf_counter()
        function.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)  # noqa: ASYNC220
        try:
            function.start_ms = (await function.polled() - began) * 1000
            yield function
        except Exception as error:
            log.seek(0)
            error.add_note(f"The log of {command[-1]} ends:\n{log.read()[-2000:]}")
            raise
        finally:
            function.process.kill()
            function.process.wait()
            runtime.close()
            services.close()
