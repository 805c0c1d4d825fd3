"""Fails if sibling modules import each other in a circle, or a lower layer of the engine imports a job.

A folder counts as one module to its neighbours. A module may use what its parent defines.
"""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

ROOT = Path(__file__).resolve().parents[1]
BELOW_THE_JOBS = {"aws", "targets", "retry", "send"}
JOBS = {"backfill", "batch", "distributed", "job", "journal", "seed", "undo"}


def expand(tree: str) -> list[Module]:
    """`a::{b, c::d}` gives `a::b` and `a::c::d`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        tree = tree.replace(group[0], ",".join(group[1] + name.strip() for name in group[2].split(",") if name.strip()))
    return [tuple(path.split(" as ")[0].strip().split("::")) for path in tree.split(",")]


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if parts[-1] != "tests":
                module = parts[:-1] if parts[-1] in {"mod", "lib", "main"} else parts
                self.texts[module] = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests")[0])

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names, behind any `pub use`. None for another crate."""
        first, rest = path[0], path[1:]
        if first in {"crate", "super"} or (*module, first) in self.texts:
            inside = () if first == "crate" else module[:-1] if first == "super" else (*module, first)
            return self.home(inside, rest) or inside if rest else inside
        exports = re.findall(r"^pub(?:\(\w+\))? use ([^;]+);", self.texts[module], re.MULTILINE)
        named = [each for tree in exports for each in expand(tree) if each[-1] == first and each[0] != first]
        return self.home(module, named[0]) if named else None

    def imports(self, module: Module) -> set[Module]:
        text = self.texts[module]
        trees = re.findall(r"\buse ([^;]+);", text) + re.findall(r"\b(?:crate|super)(?:::\w+)+", text)
        paths = [path for tree in trees for path in expand(tree) if path[0] in {"crate", "super"}]
        return {home for path in paths if (home := self.home(module, path)) is not None}


def problems(source: Path) -> list[str]:
    crate, found = Crate(source), []
    siblings: dict[Module, set[Module]] = {}
    for module in crate.texts:
        for other in crate.imports(module):
            fork = next((at for at, pair in enumerate(zip(module, other, strict=False)) if pair[0] != pair[1]), None)
            if fork is not None:
                siblings.setdefault(module[: fork + 1], set()).add(other[: fork + 1])
                if source.parent.name == "engine" and module[0] in BELOW_THE_JOBS and other[0] in JOBS:
                    found.append(f"{'::'.join(module)} imports {other[0]}")
    try:
        TopologicalSorter(siblings).prepare()
    except CycleError as circle:
        found.append("a circle: " + " <- ".join("::".join(module) for module in circle.args[1]))
    return [f"{source.relative_to(ROOT)}: {problem}" for problem in found]


if __name__ == "__main__":
    sources = [*ROOT.glob("shared/*/src"), *ROOT.glob("functions/*/src"), ROOT / "shared/src", ROOT / "cli/src"]
    sys.exit("\n".join(problem for source in sources for problem in problems(source)) or 0)
