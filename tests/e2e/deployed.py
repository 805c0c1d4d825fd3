"""What AWS's own calls say of a deployed stack, whichever tool deployed it."""

import json
from typing import Any

from emulator import client
from roles import granted

FUNCTION = ["Runtime", "Handler", "Architectures", "MemorySize", "Timeout"]
MAPPING = [
    *["StartingPosition", "BatchSize", "MaximumBatchingWindowInSeconds", "ParallelizationFactor"],
    *["FunctionResponseTypes", "BisectBatchOnFunctionError", "MaximumRetryAttempts", "MaximumRecordAgeInSeconds"],
    "DestinationConfig",
]
ALARM = [
    *["AlarmDescription", "Namespace", "MetricName", "Dimensions", "Statistic", "Period", "EvaluationPeriods"],
    *["ComparisonOperator", "Threshold", "TreatMissingData"],
]


def only(names: list[str], described: dict[str, Any]) -> dict[str, Any]:
    return {name: described.get(name) for name in names}


class Deployed:
    """`name` is what the resources' names start with."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.processor, self.backfill = (
            client("lambda").get_function_configuration(FunctionName=f"{name}-{job}")
            for job in ["processor", "backfill"]
        )
        mappings = client("lambda").list_event_source_mappings(FunctionName=f"{name}-processor")
        [self.mapping] = mappings["EventSourceMappings"]
        self.role: str = self.processor["Role"].rsplit("/", 1)[1]
        self.bucket: str = self.processor["Environment"]["Variables"]["TYPESTAMP_BUCKET"]

    def parts(self) -> dict[str, Any]:
        """With the names that differ from stack to stack taken out."""
        machines = client("stepfunctions").list_state_machines()["stateMachines"]
        [arn] = [machine["stateMachineArn"] for machine in machines if machine["name"] == f"{self.name}-Backfill"]
        machine = client("stepfunctions").describe_state_machine(stateMachineArn=arn)
        ours = [self.mapping["UUID"], f"{self.name}-processor"]
        alarms = [only(ALARM, alarm) for alarm in client("cloudwatch").describe_alarms()["MetricAlarms"]]
        dashboard = client("cloudwatch").get_dashboard(DashboardName=f"{self.name}-us-east-1")
        s3, roles = client("s3"), [self.processor["Role"], self.backfill["Role"], machine["roleArn"]]
        parts = {
            "functions": [only(FUNCTION, function) for function in [self.processor, self.backfill]],
            "mapping": only(MAPPING, self.mapping),
            "roles": [sorted(granted(role.rsplit("/", 1)[1])) for role in roles],
            "bucket": s3.get_public_access_block(Bucket=self.bucket)["PublicAccessBlockConfiguration"],
            "alarms": sorted(
                (alarm for alarm in alarms if any(name in json.dumps(alarm) for name in ours)),
                key=lambda alarm: str(alarm["MetricName"]),
            ),
            "dashboard": json.loads(dashboard["DashboardBody"]),
            "state machine": json.loads(machine["definition"]),
        }
        text = json.dumps(parts)
        for name, word in [
            (self.mapping["EventSourceArn"], "STREAM"),
            (self.mapping["UUID"], "MAPPING"),
            (self.bucket, "BUCKET"),
            (self.name, "NAME"),
        ]:
            text = text.replace(name, word)
        return dict(json.loads(text))
