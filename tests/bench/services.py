"""DynamoDB and SQS as stubs: they accept everything after 5 ms, and keep the requests for a later check."""

import asyncio
import json
from functools import cache

from server import Connection, response

LATENCY = 0.005
HEADERS = "Content-Type: application/x-amz-json-1.0\r\nx-amzn-RequestId: bench\r\n"
UPDATED = response(b'{"ConsumedCapacity":{"TableName":"docs","CapacityUnits":1.0}}', HEADERS)

# What the processor asks before its first repair.
DESCRIPTIONS = {
    b".DescribeTable\r\n": response(b'{"Table":{"TableName":"docs"}}', HEADERS),
    b".DescribeTimeToLive\r\n": response(b'{"TimeToLiveDescription":{"TimeToLiveStatus":"DISABLED"}}', HEADERS),
    b".DescribeGlobalTable\r\n": response(b'{"__type":"GlobalTableNotFoundException"}', HEADERS, "400 Bad Request"),
}
UNKNOWN = response(b'{"__type":"UnknownOperationException"}', HEADERS, "400 Bad Request")


@cache
def accepted(count: int) -> bytes:
    """Every contender names a batch's entries by their position."""
    entries = [{"Id": str(position), "MessageId": "0" * 36, "MD5OfMessageBody": "0" * 32} for position in range(count)]
    return response(json.dumps({"Successful": entries, "Failed": []}).encode(), HEADERS)


class Services:
    def __init__(self) -> None:
        self.updates: list[bytes] = []
        self.sends: list[bytes] = []

    def handle(self, connection: Connection, head: bytes, body: bytes) -> None:
        if b".UpdateItem\r\n" in head:
            self.updates.append(body)
            answer = UPDATED
        elif b".SendMessageBatch\r\n" in head:
            self.sends.append(body)
            answer = accepted(body.count(b'"MessageBody"'))
        else:
            answer = next((known for operation, known in DESCRIPTIONS.items() if operation in head), UNKNOWN)
        asyncio.get_running_loop().call_later(LATENCY, connection.send, answer)
