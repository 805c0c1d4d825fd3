"""Each library writes a table. `infer` drafts rules for it, and after their backfill the library must read as before."""

import json
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emulator import client
from harness import ROOT, expect, report_of, run, typestamp
from table import key_schema

HERE = Path(__file__).parent / "libraries"
INDEX_KEYS = ["gsi1pk", "gsi1sk", "gsi2pk", "gsi2sk"]
# The numbers of the items: the library's own, those that a legacy writer leaves without its marks, and those written
# after the draft, with values of new kinds.
SEEN, LEGACY, UNSEEN = (0, 36), (36, 42), (100, 112)

Items = dict[tuple[str, str], dict[str, Any]]


@dataclass(frozen=True)
class Library:
    name: str
    type_attribute: str
    # What it adds to an item beside that, and a legacy writer does not.
    marks: list[str]
    # The pairs of entity and index in its model.
    index_rules: int


LIBRARIES = [
    Library("ElectroDB", "__edb_e__", ["__edb_v__"], 6),
    Library("DynamoDB-Toolbox", "_et", ["_ct", "_md"], 4),
    Library("OneTable", "_type", ["created", "updated"], 4),
    Library("PynamoDB", "cls", [], 2),
]


class Application:
    def __init__(self, library: Library, bundle: Path) -> None:
        self.library = library
        self.program: list[str | Path] = ["node", bundle]
        if library.name == "PynamoDB":
            self.program = [sys.executable, "-B", HERE / "pynamo.py"]
        indexes = [
            {
                "IndexName": name,
                "KeySchema": key_schema(f"{name}pk", f"{name}sk"),
                "Projection": {"ProjectionType": "ALL"},
            }
            for name in ["gsi1", "gsi2"]
        ]
        client("dynamodb").create_table(
            TableName=library.name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ["pk", "sk", *INDEX_KEYS]],
            KeySchema=key_schema("pk", "sk"),
            GlobalSecondaryIndexes=indexes,
        )

    def call(self, job: str, numbers: tuple[int, int]) -> dict[str, list[Any]]:
        return dict(json.loads(run(*self.program, self.library.name, job, self.library.name, *map(str, numbers))))

    def write(self, numbers: tuple[int, int]) -> Items:
        before = self.items()
        self.call("write", numbers)
        return {key: item for key, item in self.items().items() if key not in before}

    def reads(self) -> dict[str, list[Any]]:
        return self.call("read", (SEEN[1] - 6, LEGACY[1])) | self.call("read", UNSEEN)

    def items(self) -> Items:
        pages = client("dynamodb").get_paginator("scan").paginate(TableName=self.library.name)
        return {(item["pk"]["S"], item["sk"]["S"]): item for page in pages for item in page["Items"]}

    def put(self, item: dict[str, Any]) -> None:
        client("dynamodb").put_item(TableName=self.library.name, Item=item)


def without(item: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name not in names}


def is_entity(item: dict[str, Any]) -> bool:
    return not item["pk"]["S"].startswith("_unique#")


def act_as_legacy_writer(application: Application, own: Items) -> Items:
    """Adds items without the library's marks, and some of a kind of its own, and patches a fifth of the library's."""
    library = application.library
    added = {key: item for key, item in application.write(LEGACY).items() if is_entity(item)}
    for item in added.values():
        application.put(without(item, [library.type_attribute, *library.marks, *INDEX_KEYS]))
    for number in range(8):
        application.put({"pk": {"S": f"JOB#{number}"}, "sk": {"S": "LOCK"}, "holder": {"S": "cron"}})
    for item in list(filter(is_entity, own.values()))[::5]:
        application.put(item | {"note": {"S": "patched"}})
    return added


def lost_results(before: dict[str, list[Any]], after: dict[str, list[Any]]) -> list[str]:
    """A result may gain attributes, such as the stamp."""

    def is_kept(item: dict[str, Any], results: list[dict[str, Any]]) -> bool:
        return any(result | item == result for result in results)

    return [name for name, items in before.items() if not all(is_kept(item, after[name]) for item in items)]


def grouped_right(library: Library, items: Items, folder: Path) -> int:
    """How many items are, with their types stripped, in a drafted type that is their entity and no other."""
    stripped, rules = folder / "stripped.jsonl", folder / "stripped.toml"
    marks = [library.type_attribute, "__edb_v__"]
    stripped.write_text("".join(json.dumps(without(item, marks)) + "\n" for item in items.values()))
    rules.write_text(typestamp("infer", stripped))
    given = [
        json.loads(line)["type"] for line in typestamp("explain", stripped, "--rules", rules, "--json").splitlines()
    ]
    pairs = Counter(zip((item[library.type_attribute]["S"] for item in items.values()), given, strict=True))
    matched: dict[str, str] = {}
    for (entity, drafted), _ in pairs.most_common():
        if drafted and entity not in matched and drafted not in matched.values():
            matched[entity] = drafted
    return sum(pairs[pair] for pair in matched.items())


def check_library(library: Library, bundle: Path, folder: Path) -> int:
    """Gives the number of index rules that were found."""
    application, name, rules = Application(library, bundle), library.name, folder / "draft.toml"
    own = application.write(SEEN)
    legacy = act_as_legacy_writer(application, own)
    rules.write_text(typestamp("infer", "--table", name, "--indexes"))
    own |= application.write(UNSEEN)

    items_before, reads_before = application.items(), application.reads()
    expect(f"{name}: its reads find items", sum(map(bool, reads_before.values())) > len(reads_before) * 2 / 3)
    options: list[str | Path] = ["--table", name, "--rules", rules, "--state", folder / "state.json"]
    report = report_of("backfill", *options, "--allow-removals")
    items = application.items()
    expect(
        f"{name}: the unedited draft repairs {report['repaired']} legacy items", 0 < report["repaired"] <= len(legacy)
    )
    expect(
        f"{name}: no item that it wrote is changed, seen or not", [k for k in own if items[k] != items_before[k]], []
    )
    wrong = [key for key, item in legacy.items() if any(item.get(each) != value for each, value in items[key].items())]
    expect(f"{name}: legacy items get only what it would have written", wrong, [])
    expect(f"{name}: every read returns all that it did", lost_results(reads_before, application.reads()), [])

    entities = {key: item for key, item in own.items() if is_entity(item)}
    right = grouped_right(library, entities, folder)
    expect(
        f"{name}: without types, {right} of {len(entities)} items group as their entity", right >= 0.95 * len(entities)
    )
    found = len(tomllib.loads(rules.read_text()).get("indexes", []))
    expect(f"{name}: {found} of {library.index_rules} index rules are found", 0 < found <= library.index_rules)
    return found


def check(scratch: Path) -> None:
    bundle, found = scratch / "libraries.cjs", 0
    options = ["--bundle", "--platform=node", "--log-level=error", f"--outfile={bundle}"]
    run(
        ROOT / ".tools/node/node_modules/.bin/esbuild",
        HERE / "main.ts",
        *options,
        env={"NODE_PATH": str(ROOT / ".tools/node/node_modules")},
    )
    for library in LIBRARIES:
        folder = scratch / library.name
        folder.mkdir()
        found += check_library(library, bundle, folder)
    rules = sum(library.index_rules for library in LIBRARIES)
    expect(f"{found} of all {rules} index rules are found", found >= 0.75 * rules)
