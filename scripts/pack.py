"""Packs what a release ships, from parts that are already built. `make dist` runs this."""

import argparse
import hashlib
import json
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FUNCTIONS = ["processor", "backfill"]
# In bytes 18 and 19 of an ELF file.
MACHINES = {"x86_64": b"\x3e\x00", "arm64": b"\xb7\x00"}


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def pack_construct(release: Path) -> None:
    """The package has the command and the functions in it, so that it needs nothing else installed."""
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch)
        shutil.copytree(release, package / "release")
        for file in ["cdk/package.json", "LICENSE"]:
            shutil.copy(ROOT / file, package)
        compiler = ROOT / "node_modules/.bin/tsc"
        subprocess.run([compiler, "--project", ROOT / "cdk", "--outDir", package / "lib"], check=True)
        subprocess.run(["npm", "pack", "--silent", "--pack-destination", release], cwd=package, check=True)


def write_checksums(folder: Path, files: list[Path]) -> None:
    """In the form that `sha256sum --check` reads."""
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder)}\n" for file in sorted(files)]
    (folder / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True)
    parser.add_argument("--x86_64", type=Path, required=True, help="a folder like target/lambda")
    parser.add_argument("--arm64", type=Path, help="the same for arm64")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()

    version = json.loads((ROOT / "cdk/package.json").read_text())["version"]
    if subprocess.check_output([given.command, "--version"], text=True).split() != ["typestamp", version]:
        parser.error("the command's version is not that of cdk/package.json")
    out = given.out.resolve()
    release = out / f"typestamp-{version}-{platform.system().lower()}-{platform.machine()}"
    shutil.rmtree(release, ignore_errors=True)

    copy(given.command, release / "bin/typestamp")
    for architecture, built in [("x86_64", given.x86_64), ("arm64", given.arm64)]:
        for function in FUNCTIONS if built else []:
            bootstrap = built / function / "bootstrap"
            if bootstrap.read_bytes()[18:20] != MACHINES[architecture]:
                parser.error(f"{bootstrap} is not built for {architecture}")
            copy(bootstrap, release / "lib/typestamp" / architecture / function / "bootstrap")
    pack_construct(release)
    shutil.copy(ROOT / "LICENSE", release)
    write_checksums(release, [file for file in release.rglob("*") if file.is_file()])
    archive = shutil.make_archive(str(release), "gztar", out, release.name)
    write_checksums(out, [Path(archive)])
    print(archive)


if __name__ == "__main__":
    main()
