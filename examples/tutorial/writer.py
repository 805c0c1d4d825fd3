"""Puts an order with no type and no index keys, and at once finds it in the index."""

from pathlib import Path

import boto3
import typestamp

table = boto3.resource("dynamodb").Table("shop")
rules = typestamp.Rules.parse(Path("typestamp.toml").read_text())
rules.attach(table)

table.put_item(Item={"PK": "CUSTOMER#zoe", "SK": "ORDER#2001", "status": "open", "placedAt": "2026-12-02", "total": 12})

page = rules.query(table, type="Order", index="GSI1", where={"customer": "zoe"})
print(f"Orders to ship: {len(page.items)}")
