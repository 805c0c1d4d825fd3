"""The three ways to deploy from a user's repository, each as docs/deploy.md has it."""

import json
import os
import shutil
from pathlib import Path

from emulator import ACCOUNT, REGION, client, start_proxy
from harness import ROOT, expect, passed, sam
from release import Release
from stack import deploy
from table import Table

HERE = Path(__file__).parent
NODE_TOOLS = ROOT / "node_modules/.bin"


class Way:
    """`folder` is the user's repository, with the rules in it. Every resource's name starts with `name`."""

    name: str

    def __init__(self, release: Release, folder: Path, table: Table) -> None:
        self.release, self.folder, self.table = release, folder, table

    def deploy(self, writes: str) -> None:
        """The first deployment has `writes` off. Every other setting keeps its default."""
        raise NotImplementedError

    def create_targets(self) -> tuple[str, str, str]:
        """The queue by its URL, the bus by its name and the stream by its ARN."""
        client("events").create_event_bus(Name=f"{self.name}-bus")
        client("kinesis").create_stream(StreamName=f"{self.name}-stream", ShardCount=1)
        queue = client("sqs").create_queue(QueueName=f"{self.name}-queue")["QueueUrl"]
        return queue, f"{self.name}-bus", f"arn:aws:kinesis:{REGION}:{ACCOUNT}:stream/{self.name}-stream"


class Sam(Way):
    name = "viasam"

    def __init__(self, release: Release, folder: Path, table: Table) -> None:
        super().__init__(release, folder, table)
        self.parameters = dict(zip(["BillingQueueUrl", "AuditBus", "Changes"], self.create_targets(), strict=True))
        self.parameters |= {"TableName": table.name, "StreamArn": table.stream()}

    def deploy(self, writes: str) -> None:
        self.release.run("typestamp", "synth", "--stack", "sam", "--out", "stack", cwd=self.folder)
        template = self.folder / "stack/template.yaml"
        if writes == "off":
            sam("validate", "--lint", "--template-file", template)
        deploy(template, self.name, self.parameters | {"Writes": writes})


class Cdk(Way):
    name = "viacdk"

    def __init__(self, release: Release, folder: Path, table: Table) -> None:
        super().__init__(release, folder, table)
        install = ["npm", "install", "--prefix", ".", "--prefer-offline", "--no-audit", "--no-fund"]
        release.run(*install, "--save-optional", *release.dist.glob("typestamp-cli-*.tgz"), cwd=folder)
        release.run(*install, *release.dist.glob("typestamp-cdk-*.tgz"), cwd=folder)
        for source in (HERE / "cdk").iterdir():
            shutil.copy(source, folder)
        options = ["--strict", "--skipLibCheck", "--module", "node16", "--target", "es2022", "--types", "node"]
        options += ["--typeRoots", str(ROOT / "node_modules/@types")]
        release.run(NODE_TOOLS / "tsc", *options, "app.ts", "checks.ts", cwd=folder)
        passed("the construct installs from its package, and an app that uses it type-checks")
        release.run("node", "--test", "checks.js", cwd=folder)
        # CDK puts values into the template's `Fn::Sub`s, and the linter warns that some are then not needed.
        (folder / ".cfnlintrc").write_text("ignore_checks: [W1020]")
        sam("validate", "--lint", "--template-file", "everything.json", cwd=folder)
        passed("its own checks hold, and the template with every setting passes the linter")
        client("s3").create_bucket(Bucket="cdk-assets")

    def deploy(self, writes: str) -> None:
        variables = {"STREAM_ARN": self.table.stream(), "WRITES": writes, "CDK_DISABLE_CLI_TELEMETRY": "true"}
        variables |= {
            "CDK_HOME": str(self.folder / "home"),
            "CDK_S3_FORCE_PATH_STYLE": "true",
            "CDK_DISABLE_VERSION_CHECK": "true",
        }
        options = ["--app", "node app.js", "--require-approval", "never", "--no-notices", "--no-version-reporting"]
        self.release.run(NODE_TOOLS / "cdk", "deploy", *options, cwd=self.folder, env=variables)


class Terraform(Way):
    name = "viatofu"

    def __init__(self, release: Release, folder: Path, table: Table) -> None:
        super().__init__(release, folder, table)
        self.values = dict(zip(["billing_queue_url", "audit_bus", "changes"], self.create_targets(), strict=True))
        self.values |= {"name": self.name, "table_name": table.name, "stream_arn": table.stream()}
        # For a bucket's tags, the provider puts the account's id in front of the endpoint's host.
        self.proxy = start_proxy()
        # conda-forge files the provider under Terraform's registry, and OpenTofu looks under its own.
        mirror = folder / "mirror"
        shutil.copytree(
            ROOT / ".tools/terraform/plugins/registry.terraform.io",
            mirror / "registry.opentofu.org",
            copy_function=os.symlink,
        )
        (folder / "tofurc").write_text(
            f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror}"\n  }}\n}}\n'
        )

    def tofu(self, *arguments: str, status: int = 0) -> str:
        variables = {"TF_CLI_CONFIG_FILE": str(self.folder / "tofurc"), "CHECKPOINT_DISABLE": "1"}
        return self.release.run(
            ROOT / ".tools/terraform/bin/tofu", *arguments, cwd=self.folder, env=variables, status=status
        )

    def deploy(self, writes: str) -> None:
        self.release.run("typestamp", "synth", "--stack", "terraform", "--out", "stack", cwd=self.folder)
        services = ["cloudwatch", "iam", "lambda", "logs", "s3", "s3control", "sfn", "sts"]
        provider = {
            "endpoints": dict.fromkeys(services, os.environ["AWS_ENDPOINT_URL"]),
            "s3_use_path_style": True,
            "skip_metadata_api_check": True,
            "http_proxy": self.proxy,
        }
        values = self.values | {"writes": writes}
        own = {"provider": {"aws": provider}, "module": {"typestamp": {"source": "./stack", **values}}}
        (self.folder / "main.tf.json").write_text(json.dumps(own))
        if writes == "off":
            self.tofu("init", "-input=false")
        self.tofu("apply", "-input=false", "-auto-approve", "-no-color", "-concise")
        if writes == "on":
            refusal = self.tofu("plan", "-destroy", "-input=false", "-no-color", status=1)
            expect("Terraform refuses to destroy the bucket", "prevent_destroy" in refusal)
