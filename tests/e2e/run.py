"""Builds the real functions, deploys the real template to ministack, and uses it. `make e2e` runs this."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

import attached
import bad_rule
import build
import cargo_lambda
import consumers
import drafts
import emulator
import failed_start
import kept_copy
import new_key_format
import new_table
import one_wrong_rule
import own_repository
import own_routes
import release
import schema
import seeding
import tutorial
import upgrade
from harness import ROOT, Failure
from ways import Cdk, Sam, Terraform


def check_this_build(scratch: Path, reuse: bool) -> None:
    schema.check()
    template = build.check(scratch, reuse)
    failed_start.check(template)
    new_table.check(template)
    kept_copy.check(scratch)
    attached.check(template)
    own_routes.check(scratch)
    bad_rule.check(scratch)
    one_wrong_rule.check(scratch)
    new_key_format.check(scratch)
    seeding.check(scratch)
    drafts.check(scratch)
    cargo_lambda.check()
    consumers.check(scratch)
    packed = release.unpack(scratch, release.pack_this_build(scratch))
    tutorial.check(scratch, packed)
    own_repository.check(scratch, packed, [Sam, Cdk, Terraform])


def check_release(scratch: Path, dist: Path) -> None:
    unpacked = release.unpack(scratch, dist.resolve())
    tutorial.check(scratch, unpacked)
    own_repository.check(scratch, unpacked, [Sam, Cdk, Terraform])
    upgrade.check(scratch, unpacked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--reuse", action="store_true", help="take the bootstraps in target/lambda, and compile nothing"
    )
    parser.add_argument(
        "--release", type=Path, help="deploy the packages in this folder of `make dist` in every way, and no more"
    )
    given = parser.parse_args()
    os.environ["PATH"] = f"{ROOT / '.tools/lambda/bin'}{os.pathsep}{os.environ['PATH']}"
    # Unwinding is what stops the emulator.
    for ending in [signal.SIGTERM, signal.SIGHUP]:
        signal.signal(ending, lambda *_: sys.exit(1))

    with tempfile.TemporaryDirectory(prefix="typestamp-e2e-") as folder, emulator.running(Path(folder)):
        if given.release:
            check_release(Path(folder), given.release)
        else:
            check_this_build(Path(folder), given.reuse)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
