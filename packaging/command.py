"""Packs the command and the functions, which are already built: as archives, npm packages and wheels."""

import argparse
import hashlib
import json
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

from npm_pack import ROOT, npm_package
from platforms import PLATFORMS, Platform

VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
MANIFEST = json.loads((ROOT / "packaging/npm/package.json").read_text())
FUNCTIONS = ["processor", "backfill"]
# In bytes 18 and 19 of an ELF file.
MACHINES = {"x86_64": b"\x3e\x00", "arm64": b"\xb7\x00"}

# By architecture, a folder like target/lambda.
Functions = dict[str, Path]


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)


def copy_program(source: Path, destination: Path) -> None:
    """A download from a workflow has lost its mode."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    Path(shutil.copyfile(source, destination)).chmod(0o755)


def copy_functions(functions: Functions, destination: Path) -> None:
    for architecture, built in functions.items():
        for function in FUNCTIONS:
            bootstrap = built / function / "bootstrap"
            if bootstrap.read_bytes()[18:20] != MACHINES[architecture]:
                raise SystemExit(f"{bootstrap} is not built for {architecture}")
            copy_program(bootstrap, destination / architecture / function / "bootstrap")


def write_checksums(folder: Path) -> None:
    """In the form that `sha256sum --check` reads."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.name != "SHA256SUMS")
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder)}\n" for file in files]
    (folder / "SHA256SUMS").write_text("".join(lines))


def pack_portable_npm_packages(platforms: list[Platform], functions: Functions, out: Path) -> None:
    compiler = ROOT / "node_modules/.bin/tsc"
    # Only those that are built. npm would look for any other in its registry, and `npm ci` would then fail.
    commands = {platform.npm_package: VERSION for platform in platforms}
    with npm_package(MANIFEST | {"optionalDependencies": commands}, out) as folder:
        run(compiler, "--project", "packaging/npm", "--outDir", folder)
        copy_functions(functions, folder / "functions")
    with npm_package(json.loads((ROOT / "cdk/package.json").read_text()), out) as folder:
        run(compiler, "--project", "cdk", "--outDir", folder / "lib")


def pack_npm_command(platform: Platform, command: Path, out: Path) -> None:
    manifest = {name: MANIFEST[name] for name in ["version", "license"]} | {
        "name": platform.npm_package,
        "description": f"The command of typestamp-cli for {platform.archive}",
        "os": [platform.npm_os],
        "cpu": [platform.npm_cpu],
        "preferUnplugged": True,
    }
    if platform.npm_os == "linux":
        manifest["libc"] = ["glibc"]
    with npm_package(manifest, out) as folder:
        copy_program(command, folder / platform.command)


def pack_wheel(platform: Platform, command: Path, functions: Functions, out: Path) -> None:
    """pip puts `scripts` on the path, and `data` one folder above it. So it installs what an archive holds."""
    with tempfile.TemporaryDirectory() as scratch:
        data, info = (Path(scratch, f"typestamp_cli-{VERSION}.{kind}") for kind in ["data", "dist-info"])
        copy_program(command, data / "scripts" / platform.command)
        copy_functions(functions, data / "data/lib/typestamp")
        (info / "licenses").mkdir(parents=True)
        shutil.copy(ROOT / "LICENSE", info / "licenses")
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.4\nName: typestamp-cli\nVersion: {VERSION}\nSummary: {MANIFEST['description']}\n"
            f"License-Expression: {MANIFEST['license']}\nLicense-File: LICENSE\n"
            f"\n{MANIFEST['description']}.\n"
        )
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform.wheel_tag}\n")
        run(ROOT / ".tools/wheel/bin/wheel", "pack", "--dest-dir", out, scratch)


def pack_archive(platform: Platform, command: Path, functions: Functions, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, f"typestamp-{VERSION}-{platform.archive}")
        copy_program(command, folder / "bin" / platform.command)
        copy_functions(functions, folder / "lib/typestamp")
        shutil.copy(ROOT / "LICENSE", folder)
        write_checksums(folder)
        shutil.make_archive(str(out / folder.name), "gztar", scratch, folder.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=Path, required=True, help="a folder with TARGET/typestamp for some targets")
    parser.add_argument("--x86_64", type=Path, required=True, help="a folder like target/lambda")
    parser.add_argument("--arm64", type=Path, help="the same for arm64")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    functions = {name: getattr(given, name) for name in MACHINES if getattr(given, name)}
    out = given.out.resolve()

    folders = sorted(given.commands.iterdir())
    pack_portable_npm_packages([PLATFORMS[folder.name] for folder in folders], functions, out)
    for folder in folders:
        platform = PLATFORMS[folder.name]
        pack_npm_command(platform, folder / platform.command, out)
        pack_wheel(platform, folder / platform.command, functions, out)
        pack_archive(platform, folder / platform.command, functions, out)
    write_checksums(out)


if __name__ == "__main__":
    main()
