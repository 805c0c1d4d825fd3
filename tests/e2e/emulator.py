"""ministack on loopback, with IAM enforced."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import boto3
from harness import Failure

ACCOUNT = "000000000000"
REGION = "us-east-1"


def client(service: Any, **credentials: Any) -> Any:
    return boto3.client(service, endpoint_url=os.environ["AWS_ENDPOINT_URL"], **credentials)


def point_at(port: int) -> None:
    """Leaves this process and its children with no way to an AWS account."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "TYPESTAMP_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_REGION=REGION,
        AWS_DEFAULT_REGION=REGION,
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        SAM_CLI_TELEMETRY="0",
    )


class Forward(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        emulator = HTTPConnection(urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc)
        emulator.request("GET", urlsplit(self.path).path, headers=dict(self.headers))
        answer = emulator.getresponse()
        self.send_response_only(answer.status)
        self.end_headers()
        self.wfile.write(answer.read())


def start_proxy() -> str:
    """An HTTP proxy that sends each GET to the emulator, whatever its host. It ends with this process."""
    proxy = HTTPServer(("127.0.0.1", 0), Forward)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{proxy.server_port}"


def await_port(server: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise Failure("ministack did not start")


@contextlib.contextmanager
def running(scratch: Path) -> Iterator[None]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    point_at(port)
    environment = dict(
        os.environ,
        AUTH="true",
        LAMBDA_EXECUTOR="local",
        GATEWAY_PORT=str(port),
        BIND_HOST="127.0.0.1",
        MINISTACK_HOST="127.0.0.1",
        SFTP_ENABLED="0",
        IOT_MTLS_ENABLED="0",
        DOCKER_HOST=f"unix://{scratch}/no-docker",
        TMPDIR=str(scratch),
    )
    log = scratch / "ministack.log"
    with log.open("wb") as output:
        # The functions are its children. In a process group of their own, all can be ended together.
        server = subprocess.Popen(
            [Path(sys.executable).parent / "ministack"],
            cwd=scratch,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        await_port(server, port)
        yield
    except Exception:
        lines = [line for line in log.read_text(errors="replace").splitlines() if '"_aws"' not in line]
        print("The end of ministack's log:", *lines[-20:], sep="\n")
        raise
    finally:
        server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
