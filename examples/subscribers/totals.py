"""Keeps each shop's count and sum of open orders in a table of its own. Usage: totals.py QUEUE_URL TABLE

To add an event's difference would count a repeat twice. So the table also holds what each order adds at present, and
one transaction changes both. Its only key is the string `PK`.
"""

import hashlib
import sys
from decimal import Decimal
from typing import Any

import boto3
from boto3.dynamodb.types import DYNAMODB_CONTEXT
from botocore.exceptions import ClientError
from versions import Version, drain

LOST_A_RACE = {"ConditionalCheckFailed", "TransactionConflict"}


def share_of(version: Version) -> dict[str, Any]:
    """The row of one order. It outlives the order, or a late event would count that again."""
    total = (version.item or {}).get("total")
    return {
        # An item's two keys together can be too long for one.
        "PK": f"ITEM#{hashlib.sha256(version.key.encode()).hexdigest()}",
        "sequence": str(version.sequence),
        "orders": int(version.item is not None),
        "total": total if isinstance(total, int | Decimal) else 0,
    }


class Totals:
    def __init__(self, name: str) -> None:
        self.table = boto3.resource("dynamodb").Table(name)

    def apply(self, version: Version) -> None:
        # An order whose keys do not fit the type's `match` is of no shop.
        if "shop" not in version.captures:
            return
        share = share_of(version)
        while True:
            known = self.table.get_item(Key={"PK": share["PK"]}, ConsistentRead=True).get("Item")
            if known and int(known["sequence"]) >= version.sequence:
                return
            try:
                return self.replace(known, share, version.captures["shop"])
            except ClientError as error:
                if not LOST_A_RACE & {reason["Code"] for reason in error.response.get("CancellationReasons", [])}:
                    raise

    def replace(self, known: dict[str, Any] | None, share: dict[str, Any], shop: str) -> None:
        put: dict[str, Any] = {"Item": share, "ConditionExpression": "attribute_not_exists(PK)"}
        if known:
            put["ConditionExpression"] = "#sequence = :known"
            put["ExpressionAttributeNames"] = {"#sequence": "sequence"}
            put["ExpressionAttributeValues"] = {":known": known["sequence"]}
        # Python would round to 28 digits, and DynamoDB keeps 38.
        differences = {
            f":{name}": DYNAMODB_CONTEXT.subtract(share[name], known[name] if known else 0)
            for name in ["orders", "total"]
        }
        update = {
            "Key": {"PK": f"SHOP#{shop}"},
            "UpdateExpression": "ADD #orders :orders, #total :total",
            "ExpressionAttributeNames": {"#orders": "orders", "#total": "total"},
            "ExpressionAttributeValues": differences,
        }
        own = {"TableName": self.table.name}
        self.table.meta.client.transact_write_items(TransactItems=[{"Put": own | put}, {"Update": own | update}])


if __name__ == "__main__":
    drain(sys.argv[1], Totals(sys.argv[2]).apply)
