"""The steps of docs/deploy.md for `cargo lambda deploy`, with the role that `typestamp policy` prints."""

import json
import os

from emulator import ACCOUNT, REGION, client
from harness import eventually, expect, run, typestamp
from permissions import check_on_failure_grant
from roles import add_translations, create_lambda_role
from stack import waiting
from table import Table, document

NAME = "by-hand"


def check() -> None:
    table = Table(NAME)
    table.create()
    stream = table.start_stream()
    client("s3").create_bucket(Bucket=NAME)
    queue = client("sqs").create_queue(QueueName=NAME)["QueueUrl"]
    variables = {"TYPESTAMP_BUCKET": NAME, "SEARCH_QUEUE_URL": queue, "VEHICLES_QUEUE_URL": queue}

    role = create_lambda_role(NAME)
    policy = typestamp("policy", "--table", NAME, "--account", ACCOUNT, "--region", REGION, env=variables)
    client("iam").put_role_policy(RoleName=NAME, PolicyName="typestamp", PolicyDocument=policy)
    check_on_failure_grant(NAME, NAME)
    add_translations(NAME)
    run(
        *["cargo", "lambda", "deploy", NAME, "--binary-name", "processor", "--include", "typestamp.toml"],
        *["--role", role, "--memory", "512", "--timeout", "60"],
        *["--env-var", ",".join(f"{name}={value}" for name, value in variables.items())],
        *["--endpoint-url", os.environ["AWS_ENDPOINT_URL"]],
    )
    client("lambda").create_event_source_mapping(
        FunctionName=NAME,
        EventSourceArn=stream,
        StartingPosition="TRIM_HORIZON",
        FunctionResponseTypes=["ReportBatchItemFailures"],
        MaximumRecordAgeInSeconds=72000,
        DestinationConfig={"OnFailure": {"Destination": f"arn:aws:s3:::{NAME}"}},
    )
    table.put(document("1"))
    eventually(
        "after cargo lambda deploy, an item is indexed and routed",
        lambda: (table.indexed(), waiting(queue)),
        ({"DOC#1"}, 1),
    )
    checks = json.loads(typestamp("doctor", "--table", NAME, "--json"))["checks"]
    expect("and doctor finds nothing", [check for check in checks if check["status"] != "ok"], [])
