"""Installs this platform's packages from a folder, and runs each once. It also works on macOS and Windows."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
RULES = '[table]\npartition_key = "PK"\ntype_field = "Type"\n[types.User]\nmatch = { PK = "USER#{user}" }\n'
IN_NODE = """require("typestamp").Rules.parse(fs.readFileSync("typestamp.toml", "utf8")).classify({ PK: "USER#1" })"""
IN_PYTHON = (
    """import typestamp; print(typestamp.Rules.parse(open("typestamp.toml").read()).classify({"PK": "USER#1"}))"""
)


def run(folder: Path, program: str | Path, *arguments: str | Path) -> str:
    # On Windows, npm and npx are scripts, which only a search by name finds.
    command = [shutil.which(program) or program, *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.strip()


def expect(claim: str, holds: bool) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print("ok ", claim, flush=True)


def check_command(folder: Path, name: str, *command: str | Path) -> None:
    expect(f"{name} is of this version", run(folder, *command, "--version") == f"typestamp {VERSION}")
    expect(f"{name} repairs an embedded table", "repair" in run(folder, *command, "demo"))
    for architecture in ["x86_64", "arm64"]:
        stack = folder / f"{name}-{architecture}"
        run(folder, *command, "synth", "--stack", "sam", "--architecture", architecture, "--out", stack)
        expect(f"{name} has the functions for {architecture}", (stack / "processor.zip").stat().st_size > 1_000_000)


def main() -> None:
    dist = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "typestamp.toml").write_text(RULES)
        quietly = ["--loglevel=error", "--no-audit", "--no-fund", "--prefix", "."]
        run(folder, "npm", "install", *quietly, "--save-optional", *dist.glob("typestamp-cli-*.tgz"))
        run(folder, "npm", "install", *quietly, dist / f"typestamp-{VERSION}.tgz")
        # As a teammate or a pipeline installs it.
        run(folder, "npm", "ci", *quietly)
        check_command(folder, "npm", "npx", "--offline", "typestamp-cli")
        expect("the Node.js library decides", run(folder, "node", "-p", IN_NODE) == "User")

        run(folder, sys.executable, "-m", "venv", "venv")
        programs = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
        run(folder, programs / "pip", "install", "--quiet", "boto3")
        run(folder, programs / "pip", "install", "--quiet", "--no-index", "-f", dist, "typestamp", "typestamp-cli")
        check_command(folder, "pip", programs / "typestamp")
        expect("the Python library decides", run(folder, programs / "python", "-c", IN_PYTHON) == "User")


if __name__ == "__main__":
    main()
