"""The rules and the batches, each with the work that it calls for."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]
Need = Literal["nothing", "repair", "route"]
Shape = Callable[[int], Json]

STREAM = "arn:aws:dynamodb:us-east-1:123456789012:table/docs/stream/2026-01-01T00:00:00.000"
MAX_PAYLOAD = 6 * 1024 * 1024
UPDATED_AT = "2026-01-05T10:00:00Z"

# The peers have these rules written into them.
RULES = """
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"

[types]
Workspace.match = { PK = "WS#{workspace}", SK = "META" }
Document.match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }
Comment.match = { PK = "WS#{workspace}", SK = "DOC#{doc}#CMT#{comment}" }
Member.match = { PK = "WS#{workspace}", SK = "USER#{user}" }
Task.match = { PK = "WS#{workspace}", SK = "TASK#{task}" }

[[indexes]]
name = "GSI1"
types = ["Document"]
when = { status = "open" }
keys = { GSI1PK = "WS#{workspace}", GSI1SK = "{updatedAt}" }

[[routes]]
name = "search"
types = ["Document"]
changed = ["title"]
to = { sqs = "${SEARCH_QUEUE_URL}" }
"""


@dataclass(frozen=True)
class Batch:
    records: list[Json]
    need: Need
    payload: bytes

    @staticmethod
    def of(records: list[Json], need: Need) -> "Batch":
        return Batch(records, need, compact({"Records": records}).encode())


def compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def typed(value: object) -> Json:
    match value:
        case bool():
            return {"BOOL": value}
        case int() | float():
            return {"N": str(value)}
        case list():
            return {"L": [typed(member) for member in value]}
        case dict():
            return {"M": {name: typed(member) for name, member in value.items()}}
        case _:
            return {"S": value}


def tiny(_number: int) -> Json:
    return {}


def usual(number: int) -> Json:
    """Brings an image to about 1.2 KB."""
    return {
        "status": "open",
        "updatedAt": UPDATED_AT,
        "summary": f"Notes {number} from the planning meeting, with the decisions and who follows up on each. " * 3,
        "owner": {"id": f"user-{number % 97}", "name": "Ada Example", "address": {"city": "Lisbon", "zip": 1100}},
        "tags": ["planning", "finance", "draft", f"team-{number % 13}"],
        "sections": [
            {"heading": f"Section {part}", "words": 120 * part + number, "score": part + 0.25, "done": part == 1}
            for part in range(4)
        ],
        "settings": {"shared": True, "language": "en", "reviewers": [f"user-{number % 89}", "user-7"]},
    }


def huge(_number: int) -> Json:
    """Brings an item to just under DynamoDB's 400 KB."""
    return {"body": "All work and no play. " * 17_800}


def stamps(keys: Json, is_open: bool) -> Json:
    return {"EntityType": "Document", **({"GSI1PK": keys["PK"], "GSI1SK": UPDATED_AT} if is_open else {})}


def modify(number: int, old: Json, new: Json) -> Json:
    change = {
        "ApproximateCreationDateTime": 1767607200,
        "Keys": {name: typed(new[name]) for name in ["PK", "SK"]},
        "NewImage": typed(new)["M"],
        "OldImage": typed(old)["M"],
        "SequenceNumber": str(10**20 + number),
        "SizeBytes": 1500,
        "StreamViewType": "NEW_AND_OLD_IMAGES",
    }
    return {
        "eventID": f"{number:032x}",
        "eventName": "MODIFY",
        "eventVersion": "1.1",
        "eventSource": "aws:dynamodb",
        "awsRegion": "us-east-1",
        "dynamodb": change,
        "eventSourceARN": STREAM,
    }


def document(number: int, need: Need, shape: Shape, item: int) -> Json:
    keys, rest = {"PK": f"WS#{item % 50}", "SK": f"DOC#{item}"}, shape(item)
    managed = {} if need == "repair" else stamps(keys, "status" in rest)
    changing = "title" if need == "route" else "revision"
    old = {**keys, **managed, **({"title": "Plan"} if rest else {}), **rest, changing: f"v{number}"}
    return modify(number, old, {**old, changing: f"v{number + 1}"})


def documents(need: Need, count: int = 1000, shape: Shape = usual) -> Batch:
    return Batch.of([document(number, need, shape, number) for number in range(count)], need)


def hot_item(need: Need, changes: int) -> Batch:
    return Batch.of([document(number, need, usual, 0) for number in range(changes)], need)


def full(need: Need, shape: Shape) -> Batch:
    """As many records as fit in one invocation."""
    return documents(need, MAX_PAYLOAD // (len(compact(document(9999, need, shape, 9999))) + 1), shape)


def many_types(types: int, is_stamped: bool) -> tuple[str, Batch]:
    """Rules with so many types, and 1,000 records spread over all of them."""
    lines = [f'T{kind}.match = {{ PK = "WS#{{workspace}}", SK = "T{kind}#{{id}}" }}\n' for kind in range(5, types)]
    shapes = [("Workspace", "META"), ("Document", "DOC#1"), ("Comment", "DOC#1#CMT#1"), ("Member", "USER#1")]
    shapes += [("Task", "TASK#1")] + [(f"T{kind}", f"T{kind}#1") for kind in range(5, types)]
    records = []
    for number in range(1000):
        name, sort_key = shapes[number % types]
        old = {"PK": f"WS#{number}", "SK": sort_key, **usual(number), "status": "closed", "revision": "v1"}
        old |= {"EntityType": name} if is_stamped else {}
        records.append(modify(number, old, {**old, "revision": "v2"}))
    return RULES.replace("[types]\n", "[types]\n" + "".join(lines)), Batch.of(records, "nothing")


def everyday(count: int) -> Batch:
    """Of 11 records, one needs a repair and two go to the queue, as in the estimate of docs/cost.md. Two types."""
    needs: list[Need] = ["repair", "route", "route"]
    records = []
    for number in range(count):
        if number % 11 < len(needs):
            records.append(document(number, needs[number % 11], usual, number))
        else:
            old = {"PK": f"WS#{number % 50}", "SK": f"TASK#{number}", "EntityType": "Task", **usual(number)}
            records.append(modify(number, old, {**old, "revision": "v2"}))
    return Batch.of(records, "nothing")
