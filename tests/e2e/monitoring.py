"""The alarms and the dashboard. ministack reads no metrics from logs, so their names are held against the log."""

import json
import re

from emulator import client
from harness import eventually, expect
from stack import Stack

# Namespace, dimension name or "", and metric.
Metric = tuple[str, str, str]


def emitted(stack: Stack) -> set[Metric]:
    return {
        (group["Namespace"], "".join(group["Dimensions"][0]), metric["Name"])
        for line in stack.logs("Processor")
        for group in line.get("_aws", {}).get("CloudWatchMetrics", [])
        for metric in group["Metrics"]
    }


def alarms(stack: Stack) -> list[dict[str, object]]:
    names = [name for logical, name in stack.ids.items() if logical.endswith("Alarm")]
    return list(client("cloudwatch").describe_alarms(AlarmNames=names)["MetricAlarms"])


def check_alarms(stack: Stack, quiet: set[str]) -> None:
    """`quiet` are the metrics that this stack has had no cause to emit."""
    ours = [alarm for alarm in alarms(stack) if alarm["Namespace"] != "AWS/Lambda"]
    watched = {(str(alarm["Namespace"]), "", str(alarm["MetricName"])) for alarm in ours}
    expect("seven alarms watch the processor's own metrics", len(watched), 7)
    eventually("it emits those that it has cause to", lambda: {name for _, _, name in watched - emitted(stack)}, quiet)


def check_stopped_mapping_alarm(stack: Stack) -> None:
    [alarm] = client("cloudwatch").describe_alarms(AlarmNames=[stack.ids["StoppedMappingAlarm"]])["MetricAlarms"]
    watched = [alarm["MetricName"], alarm["Dimensions"][0]["Value"], alarm["TreatMissingData"]]
    expect("the mapping's silence is an alarm", watched, ["PolledEventCount", stack.ids["StreamMapping"], "breaching"])
    expect("long before the stream forgets", alarm["Period"] * alarm["EvaluationPeriods"] <= 4 * 3600)


def check_dashboard(stack: Stack, silent: set[str]) -> None:
    """`silent` are the metrics that this stack has had no cause to emit."""
    body = json.loads(client("cloudwatch").get_dashboard(DashboardName=stack.outputs["Dashboard"])["DashboardBody"])
    shown: set[Metric] = set()
    for row in [row for widget in body["widgets"] for row in widget["properties"]["metrics"]]:
        if isinstance(row[0], str):
            shown.add((row[0], "", row[1]))
        else:
            [search] = re.findall(r'\{"(.+)",(\w+)\} MetricName="(\w+)"', row[0]["expression"])
            shown.add(search)
    eventually("the dashboard shows what it emits", lambda: {name for _, _, name in shown - emitted(stack)}, silent)
