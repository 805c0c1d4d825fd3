"""Makes one npm package."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


@contextmanager
def npm_package(manifest: dict[str, Any], out: Path) -> Iterator[Path]:
    """Packs what the caller puts into the folder."""
    readme = f"# {manifest['name']}\n\n{manifest['description']}.\n"
    # npm takes provenance only for a package that names the repository whose workflow built it.
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        manifest = manifest | {"repository": {"type": "git", "url": f"git+https://github.com/{repository}.git"}}
        readme += f"\nThe manual is at <https://github.com/{repository}>.\n"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2))
        (folder / "README.md").write_text(readme)
        shutil.copy(ROOT / "LICENSE", folder)
        yield folder
        subprocess.run(["npm", "pack", "--silent", "--pack-destination", out.resolve()], cwd=folder, check=True)
