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
import drafts
import emulator
import failed_start
import new_table
import own_routes
import schema
from harness import ROOT, Failure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--reuse", action="store_true", help="take the bootstraps in target/lambda, and compile nothing"
    )
    reuse = parser.parse_args().reuse
    os.environ["PATH"] = f"{ROOT / '.tools/lambda/bin'}{os.pathsep}{os.environ['PATH']}"
    # Unwinding is what stops the emulator.
    for ending in [signal.SIGTERM, signal.SIGHUP]:
        signal.signal(ending, lambda *_: sys.exit(1))

    schema.check()
    with tempfile.TemporaryDirectory(prefix="typestamp-e2e-") as folder, emulator.running(Path(folder)):
        template = build.check(Path(folder), reuse)
        failed_start.check(template)
        new_table.check(template)
        attached.check(template)
        own_routes.check(Path(folder))
        bad_rule.check(Path(folder))
        drafts.check(Path(folder))
        cargo_lambda.check()


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
