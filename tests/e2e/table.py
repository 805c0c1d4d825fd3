"""A table of string and number attributes, keyed as typestamp.toml says."""

from dataclasses import dataclass
from typing import Any

from emulator import client

Item = dict[str, str | int]


def encode(item: Item) -> dict[str, Any]:
    return {name: {"S" if isinstance(value, str) else "N": str(value)} for name, value in item.items()}


def decode(item: dict[str, Any]) -> Item:
    return {name: value["S"] if "S" in value else int(value["N"]) for name, value in item.items()}


def key_schema(partition: str, sort: str) -> list[dict[str, str]]:
    return [{"AttributeName": partition, "KeyType": "HASH"}, {"AttributeName": sort, "KeyType": "RANGE"}]


def document(name: str, status: str = "open") -> Item:
    """Each in a workspace of its own, so that they spread over a scan's segments."""
    return {"PK": f"WS#{name}", "SK": f"DOC#{name}", "status": status, "updatedAt": "2026-01-05"}


@dataclass
class Table:
    name: str

    def create(self, indexes: tuple[str, ...] = ("GSI1",)) -> None:
        """Without a stream, like a table from before typestamp."""
        keys = [index + key for index in ["", *indexes] for key in ["PK", "SK"]]
        projection = {"ProjectionType": "ALL"}
        client("dynamodb").create_table(
            TableName=self.name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
            KeySchema=key_schema("PK", "SK"),
            GlobalSecondaryIndexes=[
                {"IndexName": name, "KeySchema": key_schema(f"{name}PK", f"{name}SK"), "Projection": projection}
                for name in indexes
            ],
        )

    def start_stream(self) -> str:
        view = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
        client("dynamodb").update_table(TableName=self.name, StreamSpecification=view)
        return self.stream()

    def stream(self) -> str:
        return str(client("dynamodb").describe_table(TableName=self.name)["Table"]["LatestStreamArn"])

    def put(self, *items: Item) -> None:
        dynamodb = client("dynamodb")
        for item in items:
            dynamodb.put_item(TableName=self.name, Item=encode(item))

    def delete(self, item: Item) -> None:
        client("dynamodb").delete_item(TableName=self.name, Key=encode({"PK": item["PK"], "SK": item["SK"]}))

    def patch(self, item: Item, name: str, value: str) -> None:
        client("dynamodb").update_item(
            TableName=self.name,
            Key=encode({"PK": item["PK"], "SK": item["SK"]}),
            UpdateExpression="SET #name = :value",
            ExpressionAttributeNames={"#name": name},
            ExpressionAttributeValues=encode({":value": value}),
        )

    def items(self, **options: str) -> dict[str, Item]:
        """By sort key, which the tests keep unique."""
        pages = client("dynamodb").get_paginator("scan").paginate(TableName=self.name, **options)
        return {item["SK"]["S"]: decode(item) for page in pages for item in page["Items"]}

    def types(self) -> dict[str, str | int | None]:
        return {key: item.get("EntityType") for key, item in self.items().items()}

    def indexed(self) -> set[str]:
        return set(self.items(IndexName="GSI1"))
