//! `typestamp policy`: the least that a role needs under these rules. It calls nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use typestamp::internal::{OVERSIZED_PREFIX, QUARANTINE_PREFIX, Route, Rules, Service, variable};

use crate::output::print_json;
use crate::{Common, Status};

/// Print the least IAM policy for the rules. What is not known stays in capitals, for you to fill in
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  SEARCH_QUEUE_URL=https://… typestamp policy --table app --bucket app-aside --account 123456789012"
)]
pub struct Args {
    /// Whose policy
    #[arg(long, value_enum, default_value_t = Role::Processor)]
    role: Role,
    #[arg(long, value_name = "NAME", env = "TYPESTAMP_TABLE", default_value = "TABLE")]
    table: String,
    /// Without one, the policy grants nothing on S3
    #[arg(long, value_name = "NAME", env = "TYPESTAMP_BUCKET")]
    bucket: Option<String>,
    /// The function that `replay --function` names
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[arg(long, env = "AWS_REGION", default_value = "REGION")]
    region: String,
    #[arg(long, value_name = "ID", default_value = "ACCOUNT")]
    account: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Role {
    /// The stream function, logs aside
    Processor,
    /// `typestamp backfill`, `audit`, `infer` and `split` on a live table
    Backfill,
    /// `typestamp replay`
    Replay,
}

pub fn run(common: &Common, args: &Args) -> Result<Status> {
    print_json(&json!({ "Version": "2012-10-17", "Statement": statements(&common.rules()?, args) }))?;
    Ok(Status::Fine)
}

fn statements(rules: &Rules, args: &Args) -> Vec<Value> {
    let table = args.arn("dynamodb", &format!("table/{}", args.table));
    let writes = rules.table.type_field.is_some()
        || !rules.indexes.is_empty()
        || rules.types.iter().any(|rule| !rule.also_stamp.is_empty());
    let in_bucket = |paths: &[&str]| -> Vec<String> {
        args.bucket
            .iter()
            .flat_map(|bucket| paths.iter().map(move |path| format!("arn:{}:s3:::{bucket}{path}", args.partition())))
            .collect()
    };
    let (quarantine, oversized) = (format!("/{QUARANTINE_PREFIX}*"), format!("/{OVERSIZED_PREFIX}*"));
    let oversized = if rules.routes.is_empty() { Vec::new() } else { in_bucket(&[&oversized]) };
    let mut grants: Vec<(&str, &[&str], Vec<String>)> =
        vec![("Repair", &["dynamodb:UpdateItem"], Vec::from_iter(writes.then(|| table.clone())))];
    match args.role {
        Role::Backfill => grants.push(("Scan", &["dynamodb:DescribeTable", "dynamodb:Scan"], vec![table])),
        Role::Processor => grants.extend([
            (
                "ReadStream",
                &[
                    "dynamodb:DescribeStream",
                    "dynamodb:GetRecords",
                    "dynamodb:GetShardIterator",
                    "dynamodb:ListStreams",
                ][..],
                vec![format!("{table}/stream/*")],
            ),
            ("SetAside", &["s3:PutObject"], [in_bucket(&[&quarantine, "/aws/lambda/*"]), oversized].concat()),
            ("OnFailure", &["s3:ListBucket"], in_bucket(&[""])),
        ]),
        Role::Replay => grants.extend([
            ("ReadItems", &["dynamodb:GetItem"][..], vec![table]),
            (
                "AskFunction",
                &["lambda:GetFunctionConfiguration", "lambda:InvokeFunction"],
                args.function.iter().map(|name| args.arn("lambda", &format!("function:{name}"))).collect(),
            ),
            ("FindRecords", &["s3:ListBucket"], in_bucket(&[""])),
            ("ReadRecords", &["s3:GetObject"], in_bucket(&[&quarantine, "/aws/lambda/*", "/replayed/*"])),
            ("Receipts", &["s3:PutObject"], [in_bucket(&["/replayed/*"]), oversized].concat()),
        ]),
    }
    let sends: [(_, &[&str], _); 4] = [
        ("Queues", &["sqs:SendMessage"], Service::Sqs),
        ("Topics", &["sns:Publish"], Service::Sns),
        ("Buses", &["events:DescribeEventBus", "events:PutEvents"], Service::EventBridge),
        ("Functions", &["lambda:InvokeFunction"], Service::Lambda),
    ];
    for (name, actions, service) in sends.into_iter().filter(|_| args.role != Role::Backfill) {
        let targets: BTreeSet<_> =
            rules.routes.iter().filter(|route| route.to.service == service).map(|route| args.arn_of(route)).collect();
        grants.push((name, actions, targets.into_iter().collect()));
    }
    let needed = grants.into_iter().filter(|(_, _, resources)| !resources.is_empty());
    needed.map(|(name, actions, resources)| json!({ "Sid": name, "Effect": "Allow", "Action": actions, "Resource": resources })).collect()
}

impl Args {
    fn partition(&self) -> &'static str {
        partition_of(&self.region)
    }

    fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition(), self.region, self.account)
    }

    fn arn_of(&self, route: &Route) -> String {
        let address = route.address(&variable).unwrap_or_else(|_| route.to.address.replace("${", "").replace('}', ""));
        match (route.to.service, &address.split('/').collect::<Vec<_>>()[..]) {
            _ if address.starts_with("arn:") => address,
            (Service::Sqs, [_, "", host, account, queue]) => {
                let region = host.strip_prefix("sqs.").and_then(|rest| rest.split('.').next()).unwrap_or(&self.region);
                format!("arn:{}:sqs:{region}:{account}:{queue}", partition_of(region))
            }
            (Service::Sqs, _) => self.arn("sqs", &address),
            (Service::Sns, _) => self.arn("sns", &address),
            (Service::EventBridge, _) => self.arn("events", &format!("event-bus/{address}")),
            (Service::Lambda | Service::Handler, _) => self.arn("lambda", &format!("function:{address}")),
        }
    }
}

fn partition_of(region: &str) -> &'static str {
    let others = [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov"), ("eusc-", "aws-eusc")];
    others.into_iter().find(|(prefix, _)| region.starts_with(prefix)).map_or("aws", |(_, partition)| partition)
}
