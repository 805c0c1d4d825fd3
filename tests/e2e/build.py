"""`sam validate` and `sam build`."""

import re
import shutil
from pathlib import Path

from harness import ROOT, expect, passed, sam

NEWEST_GLIBC = (2, 34)
FILES = {
    "Processor": ["bootstrap", "typestamp.toml"],
    "Backfill": ["bootstrap", "typestamp.toml"],
    "ExampleHandler": ["bootstrap"],
}


def build(folder: Path, *options: str, cargo: str | Path = "cargo", project: Path = ROOT) -> Path:
    """Gives the built template. With a stand-in for cargo, the bootstraps are those already in target/lambda."""
    env = {} if cargo == "cargo" else {"CARGO": str(cargo), "BOOTSTRAPS": "target/lambda"}
    sam("build", "--build-dir", folder, *options, cwd=project, env=env)
    return folder / "template.yaml"


def copy_project(project: Path, template: str, rules: str) -> Path:
    """No Rust source is copied: new rules need the built bootstraps only."""
    (project / "functions").mkdir(parents=True)
    shutil.copy(ROOT / "functions/Makefile", project / "functions")
    (project / "target").symlink_to(ROOT / "target")
    (project / "template.yaml").write_text(template)
    (project / "typestamp.toml").write_text(rules)
    return project


def glibc_needed(binary: Path) -> tuple[int, int]:
    return max((int(major), int(minor)) for major, minor in re.findall(rb"GLIBC_(\d+)\.(\d+)", binary.read_bytes()))


def check_architecture(scratch: Path) -> None:
    """A stand-in for cargo notes what it is asked, so that no arm64 toolchain is needed."""
    cargo, calls = scratch / "cargo", scratch / "cargo.calls"
    cargo.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\n')
    cargo.chmod(0o755)
    for architecture, flag in [("x86_64", "--x86-64"), ("arm64", "--arm64")]:
        calls.write_text("")
        build(scratch / architecture, "--parameter-overrides", f"Architecture={architecture}", cargo=cargo)
        flags = re.findall("--x86-64|--arm64", calls.read_text())
        expect(f"Architecture={architecture} builds with {flag}", flags, [flag] * len(FILES))


def check_bad_rules(scratch: Path) -> None:
    rules = (ROOT / "typestamp.toml").read_text().replace("type_field", "type_feild")
    project = copy_project(scratch / "misspelt", (ROOT / "template.yaml").read_text(), rules)
    refusal = sam("build", status=1, cwd=project, env={"CARGO": "true", "BOOTSTRAPS": "target/lambda"})
    expect("sam build refuses bad rules, and shows why", "type_feild" in refusal)


def check(scratch: Path, reuse: bool) -> Path:
    sam("validate", "--lint")
    passed("sam validate --lint")
    template = build(scratch / "build", cargo="true" if reuse else "cargo")
    built = {name: sorted(path.name for path in (template.parent / name).iterdir()) for name in FILES}
    expect("sam build packs each bootstrap, and the rules beside those that read them", built, FILES)
    needed = max(glibc_needed(template.parent / name / "bootstrap") for name in FILES)
    expect(f"the bootstraps need glibc {needed[0]}.{needed[1]}, which Lambda has", needed <= NEWEST_GLIBC)
    check_architecture(scratch)
    check_bad_rules(scratch)
    return template
