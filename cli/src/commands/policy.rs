//! `typestamp policy`: the least that a role needs under these rules. It calls nothing.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use typestamp_core::rules::{Route, Rules, Service};
use typestamp_engine::aws::Account;
use typestamp_engine::function::variable;
use typestamp_engine::journal::JOURNAL_PREFIX;
use typestamp_engine::quarantine::{
    COPIES_PREFIX, ON_FAILURE_PREFIX, OVERSIZED_PREFIX, QUARANTINE_PREFIX, RECEIPTS_PREFIX, oversized_folder,
};
use typestamp_engine::targets::{Permission, Tooling, tooling};

use crate::commands::{Common, Status, route_named};
use crate::output::{note, print_json};

/// Print the least IAM policy for the rules. What is not known stays in capitals, for you to fill in
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  SEARCH_QUEUE_URL=https://… typestamp policy --table app --bucket app-quarantine --account 123456789012"
)]
pub struct Args {
    /// Whose policy
    #[arg(long, value_enum, default_value_t = Role::Processor)]
    role: Role,
    /// For --role subscriber, the route whose stored events it may fetch. For --role seed, the only route
    #[arg(long, value_name = "NAME", required_if_eq("role", "subscriber"))]
    route: Option<String>,
    #[arg(long, value_name = "NAME", env = "TYPESTAMP_TABLE", default_value = "TABLE")]
    table: String,
    /// The stack's bucket. Without one, the processor's policy grants nothing on S3
    #[arg(long, value_name = "NAME", env = "TYPESTAMP_BUCKET")]
    bucket: Option<String>,
    /// The deployed processor, which `backfill`, `plan`, `undo`, `replay` and `seed` ask for its rules
    #[arg(long, value_name = "NAME", default_value = "PROCESSOR")]
    function: String,
    #[arg(long, env = "AWS_REGION", default_value = "REGION")]
    region: String,
    #[arg(long, value_name = "ID", default_value = "ACCOUNT")]
    account: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Role {
    /// The processor, logs aside
    Processor,
    /// `typestamp backfill`, `plan`, `audit`, `explain`, `infer` and `split` on a live table
    Backfill,
    /// `typestamp undo`, from a journal or the stream
    Undo,
    /// `typestamp replay`
    Replay,
    /// `typestamp seed`
    Seed,
    /// A consumer of one route, which fetches the events that were too large to send
    Subscriber,
}

pub fn run(common: &Common, args: &Args) -> Result<Status> {
    let rules = common.rules()?;
    if let Some(name) = &args.route {
        ensure!(matches!(args.role, Role::Subscriber | Role::Seed), "--route is for --role subscriber and --role seed");
        route_named(&rules, name)?;
    }
    let policy = json!({ "Version": "2012-10-17", "Statement": statements(&rules, args) });
    if let letters @ 6_145.. = policy.to_string().len() {
        note!(
            "warning: this policy has {letters} characters. IAM takes 6,144 in a managed policy, and 10,240 in all of a role's own, so split it"
        );
    }
    print_json(&policy)?;
    Ok(Status::Fine)
}

/// One statement of the policy.
struct Grant {
    name: &'static str,
    actions: &'static [&'static str],
    resources: Vec<String>,
    condition: Option<Value>,
}

fn grant(name: &'static str, actions: &'static [&'static str], resources: impl IntoIterator<Item = String>) -> Grant {
    Grant { name, actions, resources: resources.into_iter().collect(), condition: None }
}

impl Grant {
    fn into_statement(self) -> Value {
        let mut statement =
            json!({ "Sid": self.name, "Effect": "Allow", "Action": self.actions, "Resource": self.resources });
        if let Some(condition) = self.condition {
            statement["Condition"] = condition;
        }
        statement
    }
}

fn statements(rules: &Rules, args: &Args) -> Vec<Value> {
    let mut grants = Vec::new();
    match args.role {
        Role::Processor => grants.extend(processor_grants(args)),
        Role::Backfill => grants.extend([
            grant("ReadItems", &["dynamodb:BatchGetItem", "dynamodb:GetItem", "dynamodb:Scan"], [args.table_arn()]),
            grant("ReadIndexes", &["dynamodb:Query", "dynamodb:Scan"], [format!("{}/index/*", args.table_arn())]),
            grant("CheckExport", &["dynamodb:DescribeExport"], [format!("{}/export/*", args.table_arn())]),
            grant("Journal", &["s3:PutObject"], args.objects(&[JOURNAL_PREFIX])),
        ]),
        Role::Undo => grants.extend(undo_grants(args)),
        Role::Replay => grants.extend(replay_grants(rules, args)),
        Role::Seed => grants.extend(seed_grants(args)),
        Role::Subscriber => return subscriber_grants(args).map(Grant::into_statement).into(),
    }
    // An undo may take back what other rules wrote.
    if (rules.writes_anything() && args.role != Role::Seed) || args.role == Role::Undo {
        grants.push(grant("Repair", &["dynamodb:UpdateItem"], [args.table_arn()]));
    }
    grants.extend(safety_grants(args));
    grants.push(args.table_key());
    grants
        .extend(args.bucket.as_deref().map(|bucket| args.bucket_key(bucket, &["kms:Decrypt", "kms:GenerateDataKey"])));
    if matches!(args.role, Role::Processor | Role::Replay | Role::Seed) {
        grants.extend(sends(rules, args));
    }
    grants.into_iter().filter(|grant| !grant.resources.is_empty()).map(Grant::into_statement).collect()
}

/// A check that the role cannot make stops the writes.
fn safety_grants(args: &Args) -> Vec<Grant> {
    const DESCRIBE: &[&str] =
        &["dynamodb:DescribeGlobalTable", "dynamodb:DescribeTable", "dynamodb:DescribeTimeToLive"];
    let global_table =
        format!("arn:{}:dynamodb::{}:global-table/{}", args.account().partition(), args.account, args.table);
    let mut grants = vec![match args.role {
        Role::Seed => grant("CheckTable", &["dynamodb:DescribeTable"], [args.table_arn()]),
        _ => grant("CheckTable", DESCRIBE, [args.table_arn(), global_table]),
    }];
    if args.role != Role::Processor {
        let function = args.account().arn("lambda", &format!("function:{}", args.function));
        grants.extend([
            // Mappings can only be listed all together.
            grant("FindFunction", &["lambda:ListEventSourceMappings"], ["*".to_owned()]),
            grant("AskFunction", &["lambda:GetFunctionConfiguration", "lambda:InvokeFunction"], [function]),
        ]);
    }
    grants
}

fn processor_grants(args: &Args) -> [Grant; 3] {
    const READ_STREAM: &[&str] =
        &["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator", "dynamodb:ListStreams"];
    // Lambda refuses a mapping whose role may write to only a part of the on-failure bucket.
    let store = grant("SetAside", &["s3:PutObject"], args.objects(&[""]));
    [
        grant("ReadStream", READ_STREAM, [format!("{}/stream/*", args.table_arn())]),
        Grant { condition: Some(json!({ "StringEquals": { "s3:ResourceAccount": args.account } })), ..store },
        grant("OnFailure", &["s3:ListBucket"], args.bucket_arn()),
    ]
}

fn undo_grants(args: &Args) -> [Grant; 4] {
    const READ_STREAM: &[&str] = &["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"];
    [
        grant("ReadItems", &["dynamodb:GetItem"], [args.table_arn()]),
        grant("ReadStream", READ_STREAM, [format!("{}/stream/*", args.table_arn())]),
        grant("FindJournal", &["s3:ListBucket"], args.bucket_arn()),
        grant("ReadJournal", &["s3:GetObject"], args.objects(&[JOURNAL_PREFIX])),
    ]
}

fn replay_grants(rules: &Rules, args: &Args) -> [Grant; 4] {
    let mut written = vec![RECEIPTS_PREFIX];
    written.extend(rules.writes_anything().then_some(COPIES_PREFIX));
    written.extend((!rules.routes.is_empty()).then_some(OVERSIZED_PREFIX));
    [
        grant("ReadItems", &["dynamodb:GetItem"], [args.table_arn()]),
        grant("FindRecords", &["s3:ListBucket"], args.bucket_arn()),
        grant("ReadRecords", &["s3:GetObject"], args.objects(&[QUARANTINE_PREFIX, ON_FAILURE_PREFIX, RECEIPTS_PREFIX])),
        grant("Store", &["s3:PutObject"], args.objects(&written)),
    ]
}

fn seed_grants(args: &Args) -> [Grant; 2] {
    let folder = args.route.as_ref().map_or(OVERSIZED_PREFIX.to_owned(), |route| oversized_folder(&args.table, route));
    [
        grant("ReadItems", &["dynamodb:BatchGetItem", "dynamodb:Scan"], [args.table_arn()]),
        grant("Store", &["s3:PutObject"], args.objects(&[&folder])),
    ]
}

/// Another route's events may hold what this one hides, and the quarantine holds whole records.
fn subscriber_grants(args: &Args) -> [Grant; 2] {
    let (partition, bucket) = (args.account().partition(), args.bucket.as_deref().unwrap_or("BUCKET"));
    let folder = oversized_folder(&args.table, args.route.as_deref().unwrap_or_default());
    [
        grant("ReadOwnEvents", &["s3:GetObject"], [format!("arn:{partition}:s3:::{bucket}/{folder}*")]),
        args.bucket_key(bucket, &["kms:Decrypt"]),
    ]
}

/// One statement per service.
fn sends(rules: &Rules, args: &Args) -> Vec<Grant> {
    let mut grants = Vec::new();
    for &name in Service::ALL {
        let Some(service) = tooling(name) else { continue };
        let is_wanted = |route: &&Route| args.route.as_ref().is_none_or(|only| route.name.as_str() == only);
        let routes = rules.routes.iter().filter(is_wanted).filter(|route| route.to.service == name);
        let arns: BTreeSet<_> = routes.map(|route| target_arn(route, service, args.account())).collect();
        let Permission { name, actions } = service.permission();
        grants.push(grant(name, actions, arns));
    }
    grants
}

fn target_arn(route: &Route, service: &dyn Tooling, account: Account<'_>) -> String {
    // A variable that is not set stays as its name, for the user to fill in.
    let address = route.address(&variable).unwrap_or_else(|_| route.to.address.replace("${", "").replace('}', ""));
    if address.starts_with("arn:") { address } else { service.arn(&address, account) }
}

impl Args {
    fn account(&self) -> Account<'_> {
        Account { region: &self.region, id: &self.account }
    }

    fn table_arn(&self) -> String {
        self.account().arn("dynamodb", &format!("table/{}", self.table))
    }

    fn bucket_arn(&self) -> Option<String> {
        self.bucket.as_ref().map(|name| format!("arn:{}:s3:::{name}", self.account().partition()))
    }

    fn objects(&self, prefixes: &[&str]) -> Vec<String> {
        prefixes.iter().filter_map(|prefix| Some(format!("{}/{prefix}*", self.bucket_arn()?))).collect()
    }

    fn table_key(&self) -> Grant {
        let context = json!({ "kms:EncryptionContext:aws:dynamodb:tableName": self.table });
        self.key_grant("TableKey", &["kms:Decrypt"], "dynamodb", context)
    }

    fn bucket_key(&self, bucket: &str, actions: &'static [&'static str]) -> Grant {
        // With an S3 Bucket Key the context is the bucket, and without one the object.
        let arn = format!("arn:{}:s3:::{bucket}", self.account().partition());
        self.key_grant(
            "BucketKey",
            actions,
            "s3",
            json!({ "kms:EncryptionContext:aws:s3:arn": [&arn, format!("{arn}/*")] }),
        )
    }

    /// For a customer managed key, whichever it is: only through this service, and only for our table or bucket.
    fn key_grant(
        &self,
        name: &'static str,
        actions: &'static [&'static str],
        service: &str,
        mut context: Value,
    ) -> Grant {
        context["kms:ViaService"] = json!(format!("{service}.{}.amazonaws.com", self.region));
        let any_key = grant(name, actions, [self.account().arn("kms", "key/*")]);
        Grant { condition: Some(json!({ "StringLike": context })), ..any_key }
    }
}
