"""One version number goes through every package, and through every page that names a package's file."""

import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def of_workspace(path: str) -> str:
    return str(tomllib.loads((ROOT / path).read_text())["workspace"]["package"]["version"])


def main() -> None:
    found = {("bindings/Cargo.toml", of_workspace("bindings/Cargo.toml"))}
    for path in ["bindings/node/package.json", "cdk/package.json", "packaging/npm/package.json"]:
        manifest = json.loads((ROOT / path).read_text())
        found |= {(path, version) for version in [manifest["version"], *manifest.get("dependencies", {}).values()]}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        found |= {(page.name, version) for version in re.findall(r"-(\d+\.\d+\.\d+)(?:\.tgz|-)", page.read_text())}
    wanted = of_workspace("Cargo.toml")
    if wrong := [f"{path} has {version}" for path, version in sorted(found) if version != wanted]:
        raise SystemExit(f"Cargo.toml has the version {wanted}, but {', '.join(wrong)}")


if __name__ == "__main__":
    main()
