"""A deployed stack, and what can be read from it."""

import json
from pathlib import Path
from typing import Any

from emulator import client
from harness import sam
from roles import add_translations, remove_translations

ROLES = ["ProcessorRole", "BackfillRole"]

ARTIFACTS = "artifacts"


def deploy(template: Path, name: str, parameters: dict[str, str], status: int = 0) -> str:
    client("s3").create_bucket(Bucket=ARTIFACTS)
    overrides = [f"{key}={value}" for key, value in parameters.items()]
    return sam(
        *["deploy", "--template-file", str(template), "--stack-name", name, "--s3-bucket", ARTIFACTS],
        *["--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset", "--no-progressbar"],
        *(["--parameter-overrides", *overrides] if overrides else []),
        status=status,
        # Away from any samconfig.toml of the user's.
        cwd=template.parent,
        env={"SAM_CLI_POLL_DELAY": "0.5"},
    )


def restate_numbers(uuid: str) -> None:
    """ministack keeps a Number parameter as a string, and the Rust SDK cannot read such a mapping."""
    mapping = client("lambda").get_event_source_mapping(UUID=uuid)
    names = ["BatchSize", "MaximumBatchingWindowInSeconds", "ParallelizationFactor"]
    client("lambda").update_event_source_mapping(UUID=uuid, **{name: int(mapping[name]) for name in names})


def drain(queue: str) -> list[dict[str, Any]]:
    sqs, bodies = client("sqs"), []
    while messages := sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages"):
        for message in messages:
            bodies.append(json.loads(message["Body"]))
            sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
    return bodies


def waiting(queue: str) -> int:
    names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    counts = client("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=names)["Attributes"]
    return sum(int(counts[name]) for name in names)


def objects(bucket: str, prefix: str) -> list[str]:
    return [found["Key"] for found in client("s3").list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])]


class Stack:
    def __init__(self, template: Path, name: str, **parameters: str) -> None:
        deploy(template, name, parameters)
        self.read(name)

    @classmethod
    def deployed(cls, name: str) -> "Stack":
        """One that a user's own command has deployed."""
        stack = cls.__new__(cls)
        stack.read(name)
        return stack

    def read(self, name: str) -> None:
        self.name = name
        cloudformation = client("cloudformation")
        outputs = cloudformation.describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
        self.outputs: dict[str, str] = {output["OutputKey"]: output["OutputValue"] for output in outputs}
        resources = cloudformation.describe_stack_resources(StackName=name)["StackResources"]
        self.ids: dict[str, str] = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in resources}
        for role in ROLES:
            add_translations(self.ids[role])
        restate_numbers(self.ids["StreamMapping"])

    def logs(self, function: str) -> list[dict[str, Any]]:
        """The JSON lines of a function's log."""
        if function == "Processor":
            # It logs what it has gathered, and ministack collects a log only at an invocation.
            self.invoke(function, {"typestamp": "describe"})
        pages = client("logs").get_paginator("filter_log_events").paginate(logGroupName=self.ids[f"{function}Logs"])
        lines = [line for page in pages for event in page["events"] for line in event["message"].splitlines()]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def total(self, metric: str) -> int:
        lines = [line for line in self.logs("Processor") if "_aws" in line]
        return sum(line.get(metric, 0) for line in lines if "Type" not in line and "Route" not in line)

    def invoke(self, function: str, payload: object) -> Any:
        answer = client("lambda").invoke(
            FunctionName=self.ids[function], Payload=json.dumps(payload, separators=(",", ":"))
        )
        return json.load(answer["Payload"])

    def quarantine_a_record(self) -> None:
        """No table emits a record that cannot be decoded, so it is handed to the function."""
        change = {"SequenceNumber": "1", "Keys": {"PK": {"S": "a"}, "SK": {"S": "b"}}, "NewImage": {"PK": {"?": 1}}}
        source = client("lambda").get_event_source_mapping(UUID=self.ids["StreamMapping"])["EventSourceArn"]
        record = {"eventID": "1", "eventName": "INSERT", "eventSourceARN": source, "dynamodb": change}
        self.invoke("Processor", {"Records": [record]})

    def delete(self) -> None:
        for role in ROLES:
            remove_translations(self.ids[role])
        cloudformation = client("cloudformation")
        cloudformation.delete_stack(StackName=self.name)
        cloudformation.get_waiter("stack_delete_complete").wait(StackName=self.name, WaiterConfig={"Delay": 1})
