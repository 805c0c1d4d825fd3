"""The puts and updates inside each kind of request. A caller's objects are never changed."""

from collections.abc import Callable
from decimal import Decimal

from ._values import Item

OPERATIONS = frozenset({"PutItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems"})

Change = Callable[[Item, str], Item]


def each_write(operation: str, request: Item, change: Change) -> Item:
    """A copy of the request in which every write has been through `change`."""
    if operation == "BatchWriteItem":

        def of_batch(action: Item, table: str) -> Item:
            return action | {"PutRequest": change(action["PutRequest"], table)} if "PutRequest" in action else action

        tables = request["RequestItems"].items()
        return request | {"RequestItems": {table: [of_batch(each, table) for each in actions] for table, actions in tables}}
    if operation == "TransactWriteItems":

        def of_transaction(action: Item) -> Item:
            kind = "Put" if "Put" in action else "Update"
            # Every other action keeps its place too, since a cancellation gives its reasons by position.
            write = action.get(kind, {})
            changed = change(write, write.get("TableName", ""))
            return action | {kind: changed} if kind in action else action

        return request | {"TransactItems": [of_transaction(action) for action in request["TransactItems"]]}
    return change(request, request["TableName"])


def for_the_core(write: Item, table: str, attributes: frozenset[str]) -> Item:
    """A put's other attributes decide nothing, and can be large."""
    if "Item" not in write:
        return write
    item = write["Item"]
    return {"TableName": table, "Item": {name: item[name] for name in attributes.intersection(item)}, "Expected": write.get("Expected")}


def edited(write: Item, edit: Item | None) -> Item:
    if edit is None:
        return write
    within = edit["within"]
    changed = {**write.get(within, {}), **edit["set"]}
    for name in edit["remove"]:
        changed.pop(name, None)
    write = {**write, **edit.get("members", {}), within: changed}
    if not changed:
        del write[within]
    return write


def own_unprocessed(unprocessed: dict[str, list[Item]], sent: dict[str, list[Item]], keys: list[str]) -> Item:
    """Puts the caller's own actions in the place of those that DynamoDB gave back with our attributes."""

    def key_of(action: Item) -> object:
        item = action.get("PutRequest", {}).get("Item", {})
        values = [item[name] for name in keys if name in item]
        key = [Decimal(value["N"]) if "N" in value else value.get("S") or bytes(value["B"]) for value in values]
        return tuple(key) if len(key) == len(keys) else id(action)

    own = {(table, key_of(action)): action for table in unprocessed for action in sent.get(table, [])}
    return {table: [own.get((table, key_of(each)), each) for each in actions] for table, actions in unprocessed.items()}
