"""A release, unpacked outside the checkout, and a user's shell in which there is no Rust."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TYPESTAMP, passed, run


@dataclass(frozen=True)
class Release:
    folder: Path
    path: str

    def run(self, *command: str | Path, cwd: Path, status: int = 0, env: dict[str, str] | None = None) -> str:
        return run(*command, cwd=cwd, status=status, env={"PATH": self.path} | (env or {}))


def pack_this_build(scratch: Path) -> Path:
    """As `make dist` does, but with the debug build of the command, and without arm64."""
    command = scratch / "typestamp"
    run("strip", "-o", command, TYPESTAMP)
    parts: list[str | Path] = ["--command", command, "--x86_64", ROOT / "target/lambda", "--out", scratch / "dist"]
    return Path(run(sys.executable, "scripts/pack.py", *parts).splitlines()[-1])


def unpack(scratch: Path, archive: Path) -> Release:
    run("sha256sum", "--check", "SHA256SUMS", cwd=archive.parent)
    shutil.unpack_archive(archive, scratch / "unpacked")
    [folder] = (scratch / "unpacked").iterdir()
    run("sha256sum", "--check", "SHA256SUMS", cwd=folder)
    passed("the release unpacks, and its checksums hold")

    programs = scratch / "programs"
    programs.mkdir()
    (programs / "typestamp").symlink_to(folder / "bin/typestamp")
    for name in ["node", "npm", "sh"]:
        (programs / name).symlink_to(os.path.realpath(shutil.which(name) or name))
    return Release(folder, str(programs))
