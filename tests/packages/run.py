"""`make test-packages`: installs the built packages outside the checkout, and uses them against `typestamp local`."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TYPESTAMP = ROOT / "target/debug/typestamp"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
SDK = ["@aws-sdk/client-dynamodb", "@aws-sdk/lib-dynamodb", "@aws-sdk/util-dynamodb"]
NODE_PACKAGES = ["@aws-sdk/client-dynamodb@3.1186.0", "@aws-sdk/lib-dynamodb@3.1186.0", "@types/node@20.19.0"]
NODE_PACKAGES += ["electrodb@3.9.3", "dynamodb-toolbox@2.10.6", "dynamodb-onetable@2.7.7", "dynamoose@4.2.0"]
NODE_PACKAGES += ["vitest@3.2.4"]
OLD_SDK = [f"{name}@3.450.0" for name in SDK]
PYTHON_PACKAGES = ["boto3==1.45.8", "pynamodb==6.1.0", "pytest==8.4.2"]
ESBUILD = [str(ROOT / "node_modules/.bin/esbuild"), "--bundle", "--platform=node", "--log-level=error"]
TSC = [str(ROOT / "node_modules/.bin/tsc"), "--strict", "--noEmit", "--skipLibCheck", "--target", "es2022"]
MYPY = [str(ROOT / ".tools/lint/bin/mypy"), "--strict", "--ignore-missing-imports"]


def run(*command: str | Path, cwd: Path, url: str | None = None, status: int = 0) -> str:
    env = os.environ | ({"AWS_ENDPOINT_URL": url} if url else {})
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode != status:
        sys.exit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}\n{done.stderr}")
    return done.stdout


def expect(claim: str, found: object, wanted: object = True) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {claim}\n  wanted: {wanted!r}\n  found:  {found!r}")
    print("ok ", claim, flush=True)


def install(folder: Path) -> None:
    npm = [
        "npm",
        "install",
        "--silent",
        "--no-audit",
        "--no-fund",
        "--prefix",
        ".",
        str(ROOT / f"dist/typestamp-{VERSION}.tgz"),
    ]
    for place, packages in [(folder, NODE_PACKAGES), (folder / "old", OLD_SDK)]:
        shutil.copytree(HERE, place, dirs_exist_ok=True)
        run(*npm, *packages, cwd=place)
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", "--quiet", *PYTHON_PACKAGES, cwd=folder)
    built = ["--no-index", "--find-links", str(ROOT / "dist"), f"typestamp=={VERSION}"]
    run("venv/bin/pip", "install", "--quiet", "--no-deps", "--force-reinstall", *built, cwd=folder)
    shutil.copytree(ROOT / "examples/orders", folder / "orders", dirs_exist_ok=True)


@contextmanager
def serving(*command: str | Path, cwd: Path, url: str | None = None) -> Iterator[tuple[str, Path]]:
    """Gives the address that the program prints, and its log."""
    env = os.environ | ({"AWS_ENDPOINT_URL": url} if url else {})
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield wait_for(Path(log.name), r"http://127\.0\.0\.1:\d+"), Path(log.name)
        finally:
            process.kill()


def wait_for(log: Path, pattern: str) -> str:
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + 120
    while not (found := re.search(pattern, log.read_text(), re.DOTALL)):
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: no {pattern} in\n{log.read_text()}")
        time.sleep(0.05)
    return found[0]


def local(folder: Path, *options: str | Path) -> Any:
    return serving(TYPESTAMP, "local", "--port", "0", *options, cwd=folder)


def put_plainly(url: str, item: dict[str, str]) -> None:
    headers = {
        "x-amz-target": "DynamoDB_20120810.PutItem",
        "content-type": "application/x-amz-json-1.0",
        "x-amz-date": "20260101T000000Z",
    }
    headers["authorization"] = (
        "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0"
    )
    body = {"TableName": "local", "Item": {name: {"S": value} for name, value in item.items()}}
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).close()


def check_writers(claim: str, folder: Path, *command: str) -> None:
    with local(folder) as (url, log):
        run(*command, cwd=folder, url=url)
        # The stream is in order, so this one's repair comes after any other.
        put_plainly(url, {"PK": "WS#last", "SK": "DOC#1"})
        wait_for(log, "repair +WS#last")
        expect(
            f"{claim}, and the processor has nothing to write",
            re.findall(r"repair +(\S+)", log.read_text()),
            ["WS#last"],
        )


def check_clients(folder: Path) -> None:
    check_writers("the SDK's own clients write and query", folder, "node", "sdk.test.mjs")
    check_writers("so do those of SDK 3.450", folder / "old", "node", "sdk.test.mjs")
    check_writers("so do ElectroDB, DynamoDB-Toolbox, OneTable and Dynamoose", folder, "node", "mappers.test.mjs")
    check_writers("so do boto3 and PynamoDB", folder, "venv/bin/python", "-m", "unittest", "test_clients")
    for form, name in [("cjs", "bundle.cjs"), ("esm", "bundle.mjs")]:
        # The SDK itself needs `require` in an ES module.
        banner = [
            '--banner:js=import * as modules from "module"; const require = modules.createRequire(import.meta.url);'
        ] * (form == "esm")
        run(*ESBUILD, "sdk.test.mjs", f"--format={form}", f"--outfile={name}", *banner, cwd=folder)
        check_writers(f"so does an esbuild bundle as {form}", folder, "node", name)
    expect(
        "`require` finds the package",
        run("node", "-p", "typeof require('typestamp').Rules.parse", cwd=folder),
        "function\n",
    )


def check_types(folder: Path) -> None:
    orders = folder / "orders"
    tsc, mypy = [*TSC, "--module", "node16"], [*MYPY, "--python-executable", str(folder / "venv/bin/python")]
    for language, ending, checker in [("typescript", "ts", tsc), ("python", "py", mypy)]:
        printed = run(TYPESTAMP, "types", "--client", "--lang", language, cwd=orders)
        expect(
            f"the example has the {language} module that `types --client` prints",
            (orders / f"rules.{ending}").read_text(),
            printed,
        )
        run(*checker, f"server.{ending}", cwd=orders)
        lines = (HERE / f"mistakes.{ending}.txt").read_text().splitlines()
        (orders / f"mistakes.{ending}").write_text("\n".join(lines))
        said = run(*checker, f"mistakes.{ending}", cwd=orders, status=2 if ending == "ts" else 1)
        refused = {int(number) for number in re.findall(r"mistakes\.\w+[(:](\d+)\S* error", said)}
        expect(
            f"in {language}, just the wrong calls fail",
            refused,
            {number for number, line in enumerate(lines, 1) if line.endswith("wrong")},
        )


def check_example(folder: Path) -> None:
    orders = folder / "orders"
    run(*ESBUILD, "server.ts", "--outfile=server.cjs", cwd=orders)
    for server in [["node", "server.cjs"], [str(folder / "venv/bin/python"), "server.py"]]:
        with local(orders) as (table, _), serving(*server, "0", cwd=orders, url=table) as (url, _):
            for number in range(300):
                order = {"shop": "ab"[number % 2], "status": "open" if number % 5 else "paid"}
                order |= {
                    "order": str(number),
                    "placedAt": f"2026-01-{1 + number // 10:02}T{number % 10:02}:00:00+02:00",
                }
                urllib.request.urlopen(f"{url}/orders", json.dumps(order).encode()).close()
            pages: list[list[int]] = []
            cursor = ""
            while not pages or cursor:
                page = json.load(
                    urllib.request.urlopen(f"{url}/orders?shop=a&from=2026-01-03&to=2026-01-29&cursor={cursor}")
                )
                pages.append([int(order["order"]) for order in page["orders"]])
                cursor = page["cursor"] or ""
        wanted = [number for number in range(281, 21, -1) if number % 2 == 0 and number % 5]
        expect(
            f"{server[1]} serves a shop's open orders, newest first, 50 a page",
            pages,
            [wanted[:50], wanted[50:100], wanted[100:]],
        )


def check_cookbook(folder: Path) -> None:
    recipes = [recipe for recipe in (ROOT / "docs/cookbook.md").read_text().split("\n## ") if "rules.query(" in recipe]
    expect("the cookbook has its recipes", len(recipes), 8)
    for recipe in recipes:
        rules = ROOT / re.findall(r"\]\(\.\./(examples/.+?)\)", recipe)[0]
        (folder / "items.jsonl").write_text(
            "\n".join(json.dumps(each["item"]) for each in tomllib.loads(rules.read_text())["examples"])
        )
        queries = re.findall(r"```ts\n(.+?)```\n\nFinds (.+?)\.\n", recipe, re.DOTALL)
        with local(folder, "--rules", rules) as (url, _):
            found = [run("node", "recipe.mjs", rules, query, cwd=folder, url=url).strip() for query, _ in queries]
        expect(f"{rules.stem} finds what the cookbook says", found or None, [names for _, names in queries])


def check_fixtures(folder: Path) -> None:
    fixtures = shutil.copytree(ROOT / "examples/fixtures", folder / "fixtures")
    on_the_path = ["env", f"PATH={TYPESTAMP.parent}{os.pathsep}{os.environ['PATH']}", "NO_COLOR=1"]
    for name, command in [("Vitest", ["../node_modules/.bin/vitest", "run"]), ("pytest", ["../venv/bin/pytest"])]:
        expect(f"`local` is a fixture under {name}", "2 passed" in run(*on_the_path, *command, cwd=fixtures))
    run(*TSC, "--moduleResolution", "bundler", "--module", "preserve", "local.ts", cwd=fixtures)
    run(*MYPY, "--python-executable", folder / "venv/bin/python", "conftest.py", cwd=fixtures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", action="store_true", help="measure the packages, and test nothing")
    with tempfile.TemporaryDirectory(prefix="typestamp-packages-") as name:
        folder, is_a_benchmark = Path(name), parser.parse_args().bench
        install(folder)
        if is_a_benchmark:
            print(
                run("node", "bench.mjs", ESBUILD[0], cwd=folder), run("venv/bin/python", "bench.py", cwd=folder), sep=""
            )
            return
        for check in [check_clients, check_types, check_example, check_cookbook, check_fixtures]:
            check(folder)


if __name__ == "__main__":
    main()
