"""Running commands, and stating what must hold."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TYPESTAMP = ROOT / "target/debug/typestamp"
STARTED = time.monotonic()
PATIENCE_SECONDS = 120


class Failure(Exception):
    """Something that must hold does not."""


def passed(claim: str) -> None:
    print(f"{time.monotonic() - STARTED:5.0f}s ok  {claim}", flush=True)


def expect(claim: str, found: object, wanted: object = True) -> None:
    if found != wanted:
        raise Failure(f"{claim}\n  wanted: {wanted!r}\n  found:  {found!r}")
    passed(claim)


def eventually(claim: str, look: Callable[[], object], wanted: object = True) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := look()) != wanted and time.monotonic() < deadline:
        time.sleep(0.25)
    expect(claim, found, wanted)


def execute(
    command: tuple[str | Path, ...], statuses: set[int], cwd: Path, env: dict[str, str] | None
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3600,
        check=False,
    )
    if done.returncode not in statuses:
        words = " ".join(map(str, command))
        raise Failure(f"`{words}` exited {done.returncode}, not {statuses}\n{done.stdout}\n{done.stderr}")
    return done


def run(*command: str | Path, status: int = 0, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    """Gives the standard output, and after a wanted failure the standard error too."""
    done = execute(command, {status}, cwd, env)
    return done.stdout + done.stderr if status else done.stdout


def sam(*arguments: str | Path, status: int = 0, cwd: Path = ROOT, env: dict[str, str] | None = None) -> str:
    return run(ROOT / ".tools/sam/bin/sam", *arguments, status=status, cwd=cwd, env=env)


def typestamp(*arguments: str | Path, status: int = 0, env: dict[str, str] | None = None) -> str:
    return run(TYPESTAMP, *arguments, status=status, env=env)


def report_of(*arguments: str | Path, env: dict[str, str] | None = None) -> Any:
    """A command's JSON, whatever its verdict."""
    return json.loads(execute((TYPESTAMP, *arguments, "--json"), {0, 1}, ROOT, env).stdout)
