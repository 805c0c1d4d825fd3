"""IAM roles, and making ministack read them as AWS does."""

import json
from typing import Any

from emulator import client

# AWS authorises a batch call by the single action. ministack asks for an action that IAM does not have.
BATCH_FORMS = {"sqs:SendMessage": "sqs:SendMessageBatch", "sns:Publish": "sns:PublishBatch"}

Grants = set[tuple[str, str]]


def listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def grants(policy: dict[str, Any]) -> Grants:
    return {
        (action, resource)
        for statement in policy["Statement"]
        for action in listed(statement["Action"])
        for resource in listed(statement["Resource"])
    }


def granted(role: str) -> Grants:
    return grants(client("iam").get_role_policy(RoleName=role, PolicyName="typestamp")["PolicyDocument"])


def create_lambda_role(name: str) -> str:
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    return str(client("iam").create_role(RoleName=name, AssumeRolePolicyDocument=policy)["Role"]["Arn"])


def as_ministack_asks(action: str, resource: str) -> tuple[str, str]:
    if action == "events:DescribeEventBus":
        # It takes the bus's name for a rule's.
        return action, resource.replace(":event-bus/", ":rule/default/")
    if action == "dynamodb:DescribeGlobalTable" or (action.startswith("dynamodb:") and resource.endswith("/stream/*")):
        # It finds no resource in these calls.
        return action, "*"
    return BATCH_FORMS.get(action, action), resource


def translations(own: Grants) -> str | None:
    """Only of what is granted, so a grant that is lacking still fails the tests."""
    statements = [
        {"Effect": "Allow", "Action": action, "Resource": resource}
        for action, resource in {as_ministack_asks(*grant) for grant in own} - own
    ]
    return json.dumps({"Version": "2012-10-17", "Statement": statements}) if statements else None


def add_translations(role: str) -> None:
    if policy := translations(granted(role)):
        client("iam").put_role_policy(RoleName=role, PolicyName="translations", PolicyDocument=policy)


def remove_translations(role: str) -> None:
    if "translations" in client("iam").list_role_policies(RoleName=role)["PolicyNames"]:
        client("iam").delete_role_policy(RoleName=role, PolicyName="translations")


def credentials_for(name: str, policy: str) -> dict[str, str]:
    """The environment of a user who has this policy and no other."""
    iam = client("iam")
    iam.create_user(UserName=name)
    iam.put_user_policy(UserName=name, PolicyName="typestamp", PolicyDocument=policy)
    translation = translations(grants(json.loads(policy)))
    if translation:
        iam.put_user_policy(UserName=name, PolicyName="translations", PolicyDocument=translation)
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}
