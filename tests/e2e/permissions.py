"""The roles: what they say, and what ministack lets them do."""

import json
from fnmatch import fnmatchcase

from emulator import ACCOUNT, REGION, client
from harness import expect, typestamp
from roles import Grants, granted, grants
from stack import Stack
from table import Table

ACCOUNT_SETTINGS = ("lambda:GetAccountSettings", "*")
# The stack grants only the keys that it is given, and its backfill neither reads exports nor asks the processor.
ONLY_PRINTED = ("kms:", "lambda:", "dynamodb:DescribeExport")


def effective(given: Grants) -> Grants:
    """Only one action means anything on a global table's ARN."""
    return {
        (action, on) for action, on in given if action == "dynamodb:DescribeGlobalTable" or ":global-table/" not in on
    }


def lambda_accepts_destination(given: Grants, bucket: str) -> bool:
    """What Lambda asks of the role when a mapping is created. ministack asks nothing."""
    needed = [("s3:PutObject", f"arn:aws:s3:::{bucket}/*"), ("s3:ListBucket", f"arn:aws:s3:::{bucket}")]
    return all(any(action == want and fnmatchcase(on, pattern) for action, pattern in given) for want, on in needed)


def check_on_failure_grant(role: str, bucket: str) -> None:
    expect("Lambda would accept the role for the on-failure bucket", lambda_accepts_destination(granted(role), bucket))
    by_prefix = {(action, on.replace(f"{bucket}/*", f"{bucket}/aws/lambda/*")) for action, on in granted(role)}
    expect("but not with a grant on aws/lambda/* alone", lambda_accepts_destination(by_prefix, bucket), False)


def check_words(stack: Stack) -> None:
    table, bucket = stack.outputs["Table"], stack.outputs["Bucket"]
    queues = {
        "SEARCH_QUEUE_URL": stack.outputs["SearchQueueUrl"],
        "VEHICLES_QUEUE_URL": stack.outputs["VehiclesQueueUrl"],
    }
    stream = Table(table).stream()
    # To publish its progress, and to work through an undo's worklist.
    only_deployed = {(action, f"arn:aws:s3:::{bucket}/backfill/*") for action in ["s3:PutObject", "s3:GetObject"]}
    table_arn = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{table}"
    only_deployed |= {("dynamodb:GetItem", table_arn), ACCOUNT_SETTINGS}
    # To seed.
    processor = f"arn:aws:lambda:{REGION}:{ACCOUNT}:function:{stack.ids['Processor']}"
    only_deployed |= {("dynamodb:BatchGetItem", table_arn), ("lambda:InvokeFunction", processor)}
    only_deployed |= {("s3:ListBucket", f"arn:aws:s3:::{bucket}")}
    for role, extra in [("processor", set()), ("backfill", only_deployed)]:
        options = ["--role", role, "--table", table, "--bucket", bucket, "--account", ACCOUNT, "--region", REGION]
        printed = grants(json.loads(typestamp("policy", *options, env=queues)))
        printed = {grant for grant in printed if not grant[0].startswith(ONLY_PRINTED)}
        # Only `audit` and `explain` read an index.
        printed = {(action, on) for action, on in printed if not on.endswith("/index/*")}
        least = {(action, stream if on.endswith("/stream/*") else on) for action, on in printed}
        deployed = {grant for grant in granted(stack.ids[f"{role.title()}Role"]) if not grant[0].startswith("logs:")}
        expect(f"the {role} role agrees with `typestamp policy`", effective(deployed), effective(least | extra))
    every = {grant for name, role in stack.ids.items() if name.endswith("Role") for grant in granted(role)}
    wildcards = [grant for grant in every if "*" in grant[0] or grant[1] == "*"]
    expect("no role has a wildcard, but for the action that takes no resource", wildcards, [ACCOUNT_SETTINGS])
    check_on_failure_grant(stack.ids["ProcessorRole"], bucket)


def check_deeds(stack: Stack) -> None:
    """Takes a function's rights away, to show that the other checks pass by the roles and not in spite of them."""
    iam, role = client("iam"), stack.ids["BackfillRole"]
    plan = {"plan": {"run": "rights", "bucket": stack.outputs["Bucket"], "request": {}}}
    expect("with its role, the backfill function plans", len(stack.invoke("Backfill", plan)["segments"]), 16)
    denial = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "dynamodb:*", "Resource": "*"}]}
    iam.put_role_policy(RoleName=role, PolicyName="denial", PolicyDocument=json.dumps(denial))
    expect("without it, ministack refuses the function", "AccessDenied" in json.dumps(stack.invoke("Backfill", plan)))
    iam.delete_role_policy(RoleName=role, PolicyName="denial")
