"""A small application on PynamoDB. It takes the arguments of main.ts."""

import json
import os
import sys
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from pynamodb.attributes import DiscriminatorAttribute, NumberAttribute, UnicodeAttribute, UTCDateTimeAttribute
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex
from pynamodb.models import Model

_, _, JOB, TABLE, FIRST, END = sys.argv
UNSEEN = 100


class FirstIndex(GlobalSecondaryIndex):  # type: ignore[misc]
    class Meta:
        index_name = "gsi1"
        projection = AllProjection()

    gsi1pk = UnicodeAttribute(hash_key=True)
    gsi1sk = UnicodeAttribute(range_key=True)


class Base(Model):  # type: ignore[misc]
    class Meta:
        table_name = TABLE
        host = os.environ["AWS_ENDPOINT_URL"]

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    cls = DiscriminatorAttribute()
    note = UnicodeAttribute(default="none")
    gsi1pk = UnicodeAttribute(null=True)
    gsi1sk = UnicodeAttribute(null=True)
    first_index = FirstIndex()


class Device(Base, discriminator="device"):  # type: ignore[call-arg]
    site = UnicodeAttribute()
    model = UnicodeAttribute()


class Reading(Base, discriminator="reading"):  # type: ignore[call-arg]
    taken = UTCDateTimeAttribute()
    degrees = NumberAttribute()


class Alert(Base, discriminator="alert"):  # type: ignore[call-arg]
    state = UnicodeAttribute()
    engineer = UnicodeAttribute()
    raised = NumberAttribute()


def items(n: int) -> tuple[Device, Reading, Alert]:
    device, taken = f"DEVICE|d{7919 * (n + 1):x}", datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=31 * n)
    site = ["north", "south", "west", "Dock 9"][n % (3 if n < UNSEEN else 4)]
    state = ["active", "cleared", "muted"][n % (2 if n < UNSEEN else 3)]
    engineer, raised = ["ann", "bob", "cyd", "dee", "eve"][n % 5], int(taken.timestamp())
    day = datetime.fromtimestamp(raised, UTC).strftime("%Y-%m-%d")
    alert_key = f"CLEARED|{day}" if state == "cleared" else f"ENGINEER|{engineer}"
    return (
        Device(device, "INFO", site=site, model=f"m{n % 4}", gsi1pk=f"SITE|{site.upper()}", gsi1sk=device),
        Reading(device, f"READING|{taken:%Y-%m-%dT%H:%M}", taken=taken, degrees=n / 4),
        Alert(
            device,
            f"ALERT|{1000 + n}",
            state=state,
            engineer=engineer,
            raised=raised,
            gsi1pk=alert_key,
            gsi1sk=str(9_999_999_999 - raised),
        ),
    )


def listed(found: Iterable[Base]) -> list[dict[str, Any]]:
    return [each.to_simple_dict() for each in found]


def reads(n: int) -> dict[str, list[dict[str, Any]]]:
    device, _, alert = items(n)
    return {
        f"device {n}": listed([Device.get(device.pk, device.sk)]),
        f"partition {n}": listed(Base.query(device.pk)),
        f"readings {n}": listed(Reading.query(device.pk)),
        f"site {n}": listed(Device.first_index.query(device.gsi1pk)),
        f"alerts {n}": listed(Alert.first_index.query(alert.gsi1pk)),
    }


results: dict[str, list[dict[str, Any]]] = {}
for number in range(int(FIRST), int(END)):
    if JOB == "write":
        for each in items(number):
            each.save()
    else:
        results |= reads(number)
print(json.dumps(results))
