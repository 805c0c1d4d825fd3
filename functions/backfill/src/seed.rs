//! The function's part in a seed. The processor sends the events, so this role needs no grant on any target.

use aws_sdk_dynamodb::types::TableDescription;
use lambda_runtime::Error;
use typestamp_core::process::SeededRoute;
use typestamp_engine::distributed::{PlannedTask, SeedTask, seed_prefix};
use typestamp_engine::function::variable;
use typestamp_engine::seed::{SeedOptions, SeedRequest, SeededTable, ThroughProcessor, Unconfirmed};
use typestamp_engine::table_checks::key_problem;

use crate::function::Function;

impl Function {
    /// Also gives the segments, which an earlier run's unconfirmed keys can make more.
    pub async fn plan_seed(
        &self,
        task: SeedTask,
        dry_run: bool,
        segments: u32,
        bucket: &str,
        table: &TableDescription,
    ) -> Result<(PlannedTask, u32), Error> {
        let route = self.seeded_route(&task.route, task.rules.as_deref())?;
        key_problem(&self.rules, table).map_or(Ok(()), Err)?;
        let options = SeedOptions {
            table: self.table.clone(),
            route: task.route.clone(),
            types: route.types(&task.types)?,
            dry_run,
        };
        let request = SeedRequest {
            rules: self.rules.digest(),
            route: task.route,
            table: SeededTable::of(table),
            events: Vec::new(),
        };
        self.through_processor(&request)?.check().await?;
        let folder = self.folder(bucket, seed_prefix(&options.route));
        let segments = if dry_run { segments } else { Unconfirmed::new(&folder).prepare(segments).await? };
        Ok((PlannedTask::Seed { options, request }, segments))
    }

    pub fn seeded_route(&self, name: &str, digest: Option<&str>) -> Result<SeededRoute<'_>, Error> {
        if digest.is_some_and(|digest| digest != self.rules.digest()) {
            return Err("the deployed rules are not those that this seed was given; start it again".into());
        }
        Ok(SeededRoute::new(&self.rules, name)?)
    }

    pub fn through_processor(&self, request: &SeedRequest) -> Result<ThroughProcessor, Error> {
        let name =
            variable("TYPESTAMP_PROCESSOR").ok_or("TYPESTAMP_PROCESSOR is not set; set it to the processor's name")?;
        Ok(ThroughProcessor::new(&self.config, name, request.clone()))
    }
}
