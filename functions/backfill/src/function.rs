//! The backfill function, which the state machine calls: once to plan, then for each segment until it is done.

use aws_config::SdkConfig;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use typestamp_core::rules::Rules;
use typestamp_engine::aws::{DynamoDb, S3Bucket, S3Folder, sdk_loader};
use typestamp_engine::distributed::Invocation;
use typestamp_engine::function::{require_lambda, rules_path, variable};
use typestamp_engine::rules_file::load_rules;

pub struct Function {
    pub rules: Rules,
    pub table: String,
    pub config: SdkConfig,
    pub client: DynamoDb,
}

pub async fn serve() -> Result<(), Error> {
    let rules = load_rules(&rules_path()?)?;
    let table = variable("TYPESTAMP_TABLE").ok_or("TYPESTAMP_TABLE is not set; set it to the table's name")?;
    require_lambda()?;
    let config = sdk_loader().load().await;
    let function = Function { rules, table, client: DynamoDb::in_lambda(&config), config };
    lambda_runtime::run(service_fn(async |event: LambdaEvent<Invocation>| -> Result<_, Error> {
        match event.payload {
            Invocation::Plan { run, bucket, request } => function.plan(run, bucket, request).await,
            Invocation::RunSegment(run) => Ok(serde_json::to_value(function.run_segment(*run, &event.context).await?)?),
        }
    }))
    .await
}

impl Function {
    pub fn folder(&self, bucket: &str, prefix: String) -> S3Folder {
        S3Folder { bucket: S3Bucket::new(&self.config, bucket.to_owned()), prefix }
    }

    pub fn require_rules(&self, digest: &str) -> Result<(), Error> {
        if self.rules.has_repair_digest(digest) {
            return Ok(());
        }
        Err("the deployed rules are not those that this backfill was given; deploy, then start it again".into())
    }
}
