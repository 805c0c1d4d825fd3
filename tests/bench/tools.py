"""Installs what the benchmarks need under .tools/, at fixed versions."""

import shutil
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOLS = ROOT / ".tools"

PYTHON_PACKAGES = ["aws-lambda-powertools==3.42.1", "boto3==1.45.8", "duckdb==2.0.1"]
NODE_PACKAGES = [
    "@aws-lambda-powertools/batch@2.35.0",
    "@aws-sdk/client-dynamodb@3.1189.0",
    "@aws-sdk/client-sqs@3.1193.0",
    "esbuild@0.28.2",
]


def install(folder: Path, packages: list[str], *commands: list[str]) -> None:
    ready = folder / "ready"
    if not ready.exists() or ready.read_text().split() != packages:
        folder.mkdir(parents=True, exist_ok=True)
        for command in commands:
            subprocess.run(command, cwd=folder, check=True)
        ready.write_text("\n".join(packages))


def python() -> str:
    """An interpreter that has Powertools, boto3 and DuckDB."""
    folder = TOOLS / "bench"
    pip = [str(folder / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
    install(folder, PYTHON_PACKAGES, [sys.executable, "-m", "venv", "."], pip + PYTHON_PACKAGES)
    return str(folder / "bin/python")


def node_peer() -> list[str]:
    """The command that runs the Node.js peer, bundled and minified as it would be deployed."""
    folder, node = TOOLS / "bench-node", shutil.which("node") or sys.exit("the benchmark needs Node.js 20 or later")
    install(folder, NODE_PACKAGES, ["npm", "install", "--silent", "--prefix", ".", *NODE_PACKAGES])
    for name in ["handler.mjs", "runtime.mjs"]:
        shutil.copy(HERE / "peers" / name, folder)
    options = ["--bundle", "--minify", "--platform=node", "--main-fields=module,main", "--log-level=error"]
    subprocess.run(["node_modules/.bin/esbuild", "runtime.mjs", "--outfile=peer.cjs", *options], cwd=folder, check=True)
    return [node, str(folder / "peer.cjs")]


def floor() -> list[str]:
    """The command that runs the Rust handler that does nothing, built as the functions are."""
    folder = TOOLS / "bench-floor"
    build = [str(TOOLS / "lambda/bin/cargo-lambda"), "lambda", "build", "--release", "--locked", "--example", "floor"]
    subprocess.run([*build, "--lambda-dir", str(folder)], cwd=ROOT, check=True)
    return [str(folder / "floor/bootstrap")]


def certificates(folder: Path) -> tuple[Path, Path]:
    """A throwaway authority's certificate, and a key and certificate from it for 127.0.0.1."""
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
    authority = ["-subj", "/CN=bench", "-keyout", "ca.key", "-out", "ca.pem", "-addext", "keyUsage=keyCertSign"]
    server = ["-subj", "/CN=stub", "-keyout", "stub.key", "-out", "stub.crt", "-CA", "ca.pem", "-CAkey", "ca.key"]
    server += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    for options in [authority, server]:
        subprocess.run(request + options, cwd=folder, check=True, capture_output=True)
    (folder / "stub.pem").write_text((folder / "stub.key").read_text() + (folder / "stub.crt").read_text())
    return folder / "ca.pem", folder / "stub.pem"


@contextmanager
def https() -> Iterator[tuple[ssl.SSLContext, dict[str, str]]]:
    """A stub's side of TLS, and the variables that make a function trust it."""
    with tempfile.TemporaryDirectory() as folder:
        authority, identity = certificates(Path(folder))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(identity)
        # Every contender gets the same key exchange. Left to choose, this OpenSSL takes 2.5 ms for the P-384 that rustls offers.
        tls.set_ecdh_curve("X25519")
        # The system's roots stay in the bundle: reading them is part of the cost.
        bundle, system = Path(folder, "bundle.pem"), ssl.get_default_verify_paths().cafile
        bundle.write_text(authority.read_text() + (Path(system).read_text() if system else ""))
        yield tls, {"SSL_CERT_FILE": str(bundle), "AWS_CA_BUNDLE": str(bundle), "NODE_EXTRA_CA_CERTS": str(authority)}
