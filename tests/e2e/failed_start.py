"""A first deployment that fails."""

from pathlib import Path

from emulator import client
from harness import expect
from stack import ARTIFACTS, deploy

# It fails once the table and the bucket exist.
DOOMED = """Resources:
  Doomed:
    Type: AWS::SQS::QueuePolicy
    DependsOn: [Bucket, ExampleTable]
    Properties: { Queues: [!GetAtt Bucket.NoSuchAttribute], PolicyDocument: {} }
"""


def storage() -> list[str]:
    buckets = [bucket["Name"] for bucket in client("s3").list_buckets()["Buckets"] if bucket["Name"] != ARTIFACTS]
    return sorted(buckets + client("dynamodb").list_tables()["TableNames"])


def check(template: Path) -> None:
    doomed = template.with_name("doomed.yaml")
    doomed.write_text(template.read_text().replace("\nResources:\n", f"\n{DOOMED}"))
    before = storage()
    deploy(doomed, "doomed", {"Writes": "on"}, status=1)
    events = client("cloudformation").describe_stack_events(StackName="doomed")["StackEvents"]
    created = {event["LogicalResourceId"] for event in events if event["ResourceStatus"] == "CREATE_COMPLETE"}
    expect("a deployment fails after it has made the table and the bucket", {"Bucket", "ExampleTable"} <= created)
    expect("and leaves neither behind", storage(), before)
