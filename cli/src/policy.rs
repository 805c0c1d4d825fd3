//! `typestamp policy`: the least that a role needs under these rules. It calls nothing.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use typestamp::internal::{
    ON_FAILURE_PREFIX, OVERSIZED_PREFIX, QUARANTINE_PREFIX, RECEIPTS_PREFIX, Route, Rules, Service, variable,
};

use crate::command::{Common, Status};
use crate::output::print_json;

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

/// A statement's name, actions and resources.
type Grant = (&'static str, &'static [&'static str], Vec<String>);

fn statements(rules: &Rules, args: &Args) -> Vec<Value> {
    let sends = sends(rules, args).into_iter().filter(|_| args.role != Role::Backfill);
    let needed = storage(rules, args).into_iter().chain(sends).filter(|(_, _, resources)| !resources.is_empty());
    let statement = |(name, actions, resources)| json!({ "Sid": name, "Effect": "Allow", "Action": actions, "Resource": resources });
    needed.map(statement).collect()
}

/// All but the routes' targets.
fn storage(rules: &Rules, args: &Args) -> Vec<Grant> {
    const READ_STREAM: &[&str] =
        &["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator", "dynamodb:ListStreams"];
    let table = args.arn("dynamodb", &format!("table/{}", args.table));
    let writes = rules.table.type_field.is_some()
        || !rules.indexes.is_empty()
        || rules.types.iter().any(|rule| !rule.also_stamp.is_empty());
    let bucket = Vec::from_iter(args.bucket.as_ref().map(|name| format!("arn:{}:s3:::{name}", args.partition())));
    let under = |prefixes: &[&str]| -> Vec<String> {
        let used = prefixes.iter().filter(|&&prefix| prefix != OVERSIZED_PREFIX || !rules.routes.is_empty());
        used.flat_map(|prefix| bucket.iter().map(move |bucket| format!("{bucket}/{prefix}*"))).collect()
    };
    let function = Vec::from_iter(args.function.as_ref().map(|name| args.arn("lambda", &format!("function:{name}"))));
    let repair: Grant = ("Repair", &["dynamodb:UpdateItem"], Vec::from_iter(writes.then(|| table.clone())));
    match args.role {
        Role::Backfill => vec![repair, ("Scan", &["dynamodb:DescribeTable", "dynamodb:Scan"], vec![table])],
        Role::Processor => vec![
            repair,
            ("ReadStream", READ_STREAM, vec![format!("{table}/stream/*")]),
            ("SetAside", &["s3:PutObject"], under(&[QUARANTINE_PREFIX, ON_FAILURE_PREFIX, OVERSIZED_PREFIX])),
            ("OnFailure", &["s3:ListBucket"], bucket.clone()),
        ],
        Role::Replay => vec![
            repair,
            ("ReadItems", &["dynamodb:GetItem"], vec![table]),
            ("AskFunction", &["lambda:GetFunctionConfiguration", "lambda:InvokeFunction"], function),
            ("FindRecords", &["s3:ListBucket"], bucket.clone()),
            ("ReadRecords", &["s3:GetObject"], under(&[QUARANTINE_PREFIX, ON_FAILURE_PREFIX, RECEIPTS_PREFIX])),
            ("Receipts", &["s3:PutObject"], under(&[RECEIPTS_PREFIX, OVERSIZED_PREFIX])),
        ],
    }
}

fn sends(rules: &Rules, args: &Args) -> [Grant; 4] {
    let targets = |service: Service| {
        let routes = rules.routes.iter().filter(|route| route.to.service == service);
        Vec::from_iter(routes.map(|route| args.arn_of(route)).collect::<BTreeSet<_>>())
    };
    [
        ("Queues", &["sqs:SendMessage"], targets(Service::Sqs)),
        ("Topics", &["sns:Publish"], targets(Service::Sns)),
        ("Buses", &["events:DescribeEventBus", "events:PutEvents"], targets(Service::EventBridge)),
        ("Functions", &["lambda:InvokeFunction"], targets(Service::Lambda)),
    ]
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
