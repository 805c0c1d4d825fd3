"""Generates a DynamoDB export for the rules in `workloads`, with a known number of items of each type."""

import gzip
import json
import os
import random
from collections import Counter
from pathlib import Path

ITEMS_A_FILE = 125_000
DISTINCT_FILES = 8
SORT_KEYS = {"Document": "DOC#{}", "Comment": "DOC#{}#CMT#1", "Member": "USER#{}", "Task": "TASK#{}"}
WORDS = "plan budget review draft launch notes team quarter design report client meeting goal risk owner status".split()  # noqa: SIM905
DATA = "AWSDynamoDB/01767607200000-bench/data"


def entity(number: int) -> str:
    return ["Document", "Comment", "Document", "Comment", "Comment", "Member", "Task"][number % 7]


def is_stamped(number: int) -> bool:
    return number % 10 != 0


def line(number: int, chance: random.Random) -> str:
    """About 400 bytes. Every tenth item lacks its type and its index keys."""
    kind, partition, day = entity(number), f"WS#{chance.randrange(50_000)}", f"2026-01-{chance.randint(10, 28)}"
    text = {"PK": partition, "SK": SORT_KEYS[kind].format(f"{number:08x}"), "updatedAt": day}
    text |= {"status": chance.choice(["open", "closed"]), "title": " ".join(chance.choices(WORDS, k=12))}
    if is_stamped(number):
        text["EntityType"] = kind
        if kind == "Document" and text["status"] == "open":
            text |= {"GSI1PK": partition, "GSI1SK": day}
    members = "".join(f'"{name}":{{"S":"{value}"}},' for name, value in text.items())
    owner = f'{{"id":{{"S":"{chance.getrandbits(64):016x}"}},"active":{{"BOOL":true}}}}'
    rest = f'"views":{{"N":"{chance.randrange(100_000)}"}},"owner":{{"M":{owner}}},"tags":{{"SS":["draft","team"]}}'
    return f'{{"Item":{{{members}{rest}}}}}\n'


def generate(folder: Path, items: int) -> tuple[Path, Counter[str], int]:
    """The export, its items by type, and how many lack a stamp. Past a million items, the files repeat."""
    export = folder / str(items)
    (export / DATA).mkdir(parents=True, exist_ok=True)
    listed, types, unstamped = [], Counter[str](), 0
    for position in range(items // ITEMS_A_FILE):
        first = position % DISTINCT_FILES * ITEMS_A_FILE
        numbers, original = range(first, first + ITEMS_A_FILE), folder / f"from-{first}.json.gz"
        if not original.exists():
            chance = random.Random(first)
            original.write_bytes(gzip.compress("".join(line(number, chance) for number in numbers).encode(), 6))
        key = f"{DATA}/{position:04}.json.gz"
        if not (export / key).exists():
            os.link(original, export / key)
        listed.append(json.dumps({"itemCount": ITEMS_A_FILE, "dataFileS3Key": key}) + "\n")
        types.update(map(entity, numbers))
        unstamped += ITEMS_A_FILE - sum(map(is_stamped, numbers))
    summary = {"itemCount": items, "outputFormat": "DYNAMODB_JSON"}
    (export / DATA).with_name("manifest-files.json").write_text("".join(listed))
    (export / DATA).with_name("manifest-summary.json").write_text(json.dumps(summary))
    return export, types, unstamped
