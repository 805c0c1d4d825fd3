"""Makes the npm package from the built WebAssembly module, which it inlines: a separate file breaks in a bundle."""

import argparse
import json
import subprocess
import tempfile
import zlib
from pathlib import Path

from npm_pack import ROOT, npm_package

SOURCE = ROOT / "bindings/node"
TOOLS = ROOT / "node_modules/.bin"
# What Rust's WebAssembly target uses, and Node.js 20 has.
FEATURES = ["bulk-memory", "mutable-globals", "nontrapping-float-to-int", "sign-ext", "reference-types", "multivalue"]


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wasm", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    manifest = json.loads((SOURCE / "package.json").read_text())
    with tempfile.TemporaryDirectory() as folder, npm_package(manifest, given.out) as package:
        module = Path(folder, "core.wasm")
        run(
            ROOT / ".tools/wasm/bin/wasm-opt",
            "-Oz",
            *[f"--enable-{name}" for name in FEATURES],
            given.wasm,
            "-o",
            module,
        )
        # Node.js inflates it faster than it would read the longer text.
        module.write_bytes(zlib.compress(module.read_bytes(), 9))
        options = ["--bundle", "--platform=node", "--target=node20", "--external:@aws-sdk/*", "--log-level=warning"]
        options += [f"--alias:typestamp-wasm={module}", "--loader:.wasm=base64"]
        for form, name in [("cjs", "index.js"), ("esm", "index.mjs")]:
            run(TOOLS / "esbuild", SOURCE / "src/index.ts", *options, f"--format={form}", f"--outfile={package / name}")
        run(TOOLS / "tsc", "--project", SOURCE, "--emitDeclarationOnly", "--outDir", package / "types")


if __name__ == "__main__":
    main()
