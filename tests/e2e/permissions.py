"""The roles: what they say, and what ministack lets them do."""

import json

from emulator import ACCOUNT, REGION, client
from harness import expect, typestamp
from roles import granted, grants
from stack import Stack
from table import Table


def check_words(stack: Stack) -> None:
    table, bucket = stack.outputs["Table"], stack.outputs["Bucket"]
    queues = {
        "SEARCH_QUEUE_URL": stack.outputs["SearchQueueUrl"],
        "VEHICLES_QUEUE_URL": stack.outputs["VehiclesQueueUrl"],
    }
    stream = Table(table).stream()
    for role, extra in [("processor", set()), ("backfill", {("s3:PutObject", f"arn:aws:s3:::{bucket}/backfill/*")})]:
        options = ["--role", role, "--table", table, "--bucket", bucket, "--account", ACCOUNT, "--region", REGION]
        printed = grants(json.loads(typestamp("policy", *options, env=queues)))
        least = {(action, stream if on.endswith("/stream/*") else on) for action, on in printed}
        deployed = {grant for grant in granted(stack.ids[f"{role.title()}Role"]) if not grant[0].startswith("logs:")}
        expect(f"the {role} role agrees with `typestamp policy`", deployed, least | extra)
    every = {grant for name, role in stack.ids.items() if name.endswith("Role") for grant in granted(role)}
    expect("no role has a wildcard action or resource", [g for g in every if "*" in g[0] or g[1] == "*"], [])


def check_deeds(stack: Stack) -> None:
    """Takes a function's rights away, to show that the other checks pass by the roles and not in spite of them."""
    iam, role = client("iam"), stack.ids["BackfillRole"]
    plan = {"plan": {"run": "rights", "order": {}}}
    expect("with its role, the backfill function plans", len(stack.invoke("Backfill", plan)["segments"]), 16)
    denial = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "dynamodb:*", "Resource": "*"}]}
    iam.put_role_policy(RoleName=role, PolicyName="denial", PolicyDocument=json.dumps(denial))
    expect("without it, ministack refuses the function", "AccessDenied" in json.dumps(stack.invoke("Backfill", plan)))
    iam.delete_role_policy(RoleName=role, PolicyName="denial")
