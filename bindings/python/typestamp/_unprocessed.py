"""A batch's unprocessed items, as the caller gave them."""

from decimal import Decimal

from ._values import Item


def own_unprocessed(unprocessed: dict[str, list[Item]], sent: dict[str, list[Item]], keys: list[str]) -> Item:
    """Puts the caller's own actions in the place of those that DynamoDB gave back with our attributes."""

    def key_of(action: Item) -> object:
        item = action.get("PutRequest", {}).get("Item", {})
        values = [item[name] for name in keys if name in item]
        key = [Decimal(value["N"]) if "N" in value else value.get("S") or bytes(value["B"]) for value in values]
        return tuple(key) if len(key) == len(keys) else id(action)

    own = {(table, key_of(action)): action for table in unprocessed for action in sent.get(table, [])}
    return {table: [own.get((table, key_of(each)), each) for each in actions] for table, actions in unprocessed.items()}
