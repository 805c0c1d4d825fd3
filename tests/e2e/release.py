"""A release, unpacked outside the checkout, and a user's shell in which there is no Rust."""

import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TYPESTAMP, passed, run


@dataclass(frozen=True)
class Release:
    dist: Path
    """The folder of all its packages."""
    path: str

    def run(self, *command: str | Path, cwd: Path, status: int = 0, env: dict[str, str] | None = None) -> str:
        return run(*command, cwd=cwd, status=status, env={"PATH": self.path} | (env or {}))


def pack_this_build(scratch: Path) -> Path:
    """As `make dist` does, but with the debug build of the command, for this machine alone."""
    commands, dist = scratch / "commands", scratch / "dist"
    command = commands / f"{platform.machine()}-unknown-linux-gnu/typestamp"
    command.parent.mkdir(parents=True)
    run("strip", "-o", command, TYPESTAMP)
    dist.mkdir()
    for library in (ROOT / "dist").glob("typestamp-[0-9]*.[tw][gh][zl]"):
        shutil.copy(library, dist)
    parts: list[str | Path] = ["--commands", commands, "--x86_64", ROOT / "target/lambda", "--out", dist]
    run(sys.executable, "-B", "packaging/command.py", *parts)
    return dist


def unpack(scratch: Path, dist: Path) -> Release:
    run("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    [archive] = dist.glob(f"*-linux-{platform.machine()}.tar.gz")
    shutil.unpack_archive(archive, scratch / "unpacked")
    [folder] = (scratch / "unpacked").iterdir()
    run("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    passed("the release unpacks, and its checksums hold")

    programs = scratch / "programs"
    programs.mkdir()
    (programs / "typestamp").symlink_to(folder / "bin/typestamp")
    for name in ["node", "npm", "sh"]:
        (programs / name).symlink_to(os.path.realpath(shutil.which(name) or name))
    return Release(dist, str(programs))
