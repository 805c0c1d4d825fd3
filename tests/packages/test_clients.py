import copy
import json
import os
import unittest
from decimal import Decimal
from pathlib import Path
from typing import Any

import boto3
import typestamp
from boto3.dynamodb.conditions import Attr
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError
from pynamodb.attributes import UnicodeAttribute, VersionAttribute
from pynamodb.connection import Connection
from pynamodb.models import Model
from pynamodb.transactions import TransactWrite

rules = typestamp.Rules.parse(Path("typestamp.toml").read_text())


def item(workspace: str, doc: int) -> dict[str, Any]:
    return rules.key("Document", workspace=workspace, doc=doc) | {"status": "open", "updatedAt": str(doc)}


def set_day(workspace: str, doc: int, day: str) -> dict[str, Any]:
    key = rules.key("Document", {"workspace": workspace, "doc": doc})
    return {"Key": key, "UpdateExpression": "SET updatedAt = :day", "ExpressionAttributeValues": {":day": day}}


def days(client: Any, workspace: str) -> list[str]:
    page = rules.query(client, table="local", type="Document", index="GSI1", where={"workspace": workspace})
    return [each["GSI1SK"] for each in page.items]


def attached_table() -> tuple[Any, typestamp.Attachment]:
    table = boto3.resource("dynamodb").Table("local")
    return table, rules.attach(table)


class Clients(unittest.TestCase):
    def test_each_kind_of_write_of_a_resource_is_in_the_index_at_once(self) -> None:
        table, attachment = attached_table()
        table.put_item(Item=item("kinds", 1))
        with table.batch_writer() as batch:
            batch.put_item(Item=item("kinds", 2))
        table.update_item(
            **set_day("kinds", 1, "5"), ConditionExpression=Attr("status").eq("open") & Attr("PK").exists()
        )
        actions = [
            {"Update": {"TableName": "local", **set_day("kinds", 2, "6")}},
            {"Put": {"TableName": "local", "Item": item("kinds", 3)}},
        ]
        table.meta.client.transact_write_items(TransactItems=actions)
        self.assertEqual(days(table, "kinds"), ["3", "5", "6"])
        self.assertEqual(attachment.stats(), {"repaired": 5, "read": 2, "retried": 0, "left_to_stream": 0})

    def test_an_update_that_is_sent_again_follows_its_own_key_and_values(self) -> None:
        table, attachment = attached_table()
        sent = [("a", 1, "open"), ("b", 2, "open"), ("a", 3, "open"), ("a", 1, "closed"), ("b", 2, "closed")]
        for workspace, doc, status in [*sent, ("b", 4, "open")]:
            table.update_item(
                Key=rules.key("Document", workspace=f"again-{workspace}", doc=doc),
                UpdateExpression="SET #s = :s, updatedAt = :day",
                ExpressionAttributeNames={"#s": "status"},
                ExpressionAttributeValues={":s": status, ":day": str(doc)},
            )
        self.assertEqual((days(table, "again-a"), days(table, "again-b")), (["3"], ["4"]))
        self.assertEqual(attachment.stats(), {"repaired": 6, "read": 0, "retried": 0, "left_to_stream": 0})

    def test_a_wrong_option_is_refused_and_changes_nothing(self) -> None:
        table, _ = attached_table()
        with self.assertRaisesRegex(TypeError, "time_to_live"):
            rules.attach(table, time_to_live=False)
        table.put_item(Item=item("option", 1))
        self.assertEqual(days(table, "option"), ["1"])

    def test_a_bare_clients_request_is_not_changed(self) -> None:
        client = boto3.client("dynamodb")
        self.assertIs(rules.attach(client, table="local"), rules.attach(client, table="local"))
        typed = {name: {"S": value} for name, value in item("bare", 1).items()}
        given = copy.deepcopy(typed)
        client.put_item(TableName="local", Item=typed)
        self.assertEqual((typed, days(client, "bare")), (given, ["1"]))

    def test_results_and_errors_stay_the_callers(self) -> None:
        table, _ = attached_table()
        table.put_item(Item=item("own", 1))
        self.assertEqual(
            table.update_item(**set_day("own", 1, "2"), ReturnValues="UPDATED_NEW")["Attributes"], {"updatedAt": "2"}
        )
        with self.assertRaises(table.meta.client.exceptions.ConditionalCheckFailedException) as raised:
            table.update_item(**set_day("own", 1, "3"), ConditionExpression=Attr("nothing").exists())
        self.assertNotIn("Item", raised.exception.response)
        with self.assertRaisesRegex(ClientError, "ValidationException"):
            table.update_item(**set_day("own", 1, "3") | {"UpdateExpression": "SET"})

    def test_a_transaction_is_planned_again_after_a_race(self) -> None:
        (table, attachment), (rival, _) = attached_table(), attached_table()
        long = {"hash": b"\x00\xff", "size": Decimal("12345678901234567890123.5")}
        table.put_item(Item=item("race", 1) | long | {"status": "closed"})
        races = [item("race", 1) | long]
        event = "before-send.dynamodb.TransactWriteItems"
        table.meta.client.meta.events.register(
            event, lambda **_: (rival.put_item(Item=races.pop()) if races else None) and None
        )
        table.meta.client.transact_write_items(
            TransactItems=[{"Update": {"TableName": "local", **set_day("race", 1, "2")}}]
        )
        self.assertEqual((days(table, "race"), attachment.stats()["retried"]), (["2"], 1))
        page = rules.query(table, type="Document", index="GSI2", where={"hash": {"one_of": [long["hash"], b"x"]}})
        self.assertEqual([each["GSI2SK"] for each in page.items], [long["size"]])

    def test_unprocessed_items_are_the_callers_own_and_detaching_ends_it(self) -> None:
        (table, attachment), sent = attached_table(), []

        def echo(request: Any, **_: object) -> AWSResponse:
            sent.append(b"EntityType" in request.body)
            response = AWSResponse("", 200, {}, None)
            response._content = json.dumps({"UnprocessedItems": json.loads(request.body)["RequestItems"]}).encode()
            return response

        table.meta.client.meta.events.register("before-send.dynamodb", echo)
        puts = {"local": [{"PutRequest": {"Item": item("batch", doc)}} for doc in [1, 2]]}
        for _ in range(2):
            self.assertEqual(table.meta.client.batch_write_item(RequestItems=puts)["UnprocessedItems"], puts)
            attachment.detach()
        self.assertEqual(sent, [True, False])

    def test_pynamodb(self) -> None:
        class Document(Model):
            class Meta:
                table_name, host, region = "local", os.environ["AWS_ENDPOINT_URL"], "us-east-1"

            PK, SK = UnicodeAttribute(hash_key=True), UnicodeAttribute(range_key=True)
            status, updatedAt, version = UnicodeAttribute(), UnicodeAttribute(), VersionAttribute()

        connection, document = Connection(host=Document.Meta.host, region="us-east-1"), Document(**item("pynamo", 1))
        rules.attach(Document)
        rules.attach(connection, table="local")
        document.save()
        document.update([Document.updatedAt.set("2")])
        self.assertEqual(days(Document, "pynamo"), ["2"])
        with TransactWrite(connection=connection) as transaction:
            transaction.update(document, [Document.updatedAt.set(Document.status | "3")])
        self.assertEqual(days(Document, "pynamo"), ["open"])

    def test_plain_values_go_in_and_come_out_and_errors_are_classes(self) -> None:
        plain = item("a", 1)
        self.assertEqual(rules.repair(plain), plain | {"EntityType": "Document", "GSI1PK": "WS#a", "GSI1SK": "1"})
        self.assertEqual([rules.classify(plain), rules.classify({"PK": "a"})], ["Document", None])
        with self.assertRaises(typestamp.RulesError) as raised:
            typestamp.Rules.parse("[table]\npartition_key = 1")
        self.assertEqual((raised.exception.line, raised.exception.column), (2, 17))
        table = attached_table()[0]
        for cursor in ["x", "\ud800"]:
            with self.assertRaises(typestamp.CursorError):
                rules.query(table, type="Document", where={"workspace": "a"}, cursor=cursor)

    def test_a_limit_is_never_lost(self) -> None:
        table, options = attached_table()[0], {"type": "Document", "where": {"workspace": "limit"}}
        for number in range(3):
            table.put_item(Item=item("limit", number))
        self.assertEqual(len(rules.query(table, **options, limit=Decimal(2)).items), 2)
        for limit in [2.5, float("nan"), "2"]:
            with self.assertRaises(typestamp.QueryError):
                rules.query(table, **options, limit=limit)
