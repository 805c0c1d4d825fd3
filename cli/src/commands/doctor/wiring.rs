//! Checks of the stream's readers, our mapping and our function.

use aws_config::SdkConfig;
use aws_sdk_lambda::types::{EventSourceMappingConfiguration as Mapping, EventSourcePosition, FunctionResponseType};
use typestamp_core::rules::Rules;

use super::Check;
use crate::aws::{Deployed, Readers, readers_of_earlier_streams};

/// The stream keeps a record for 24 hours. One that is older is gone before Lambda can store it.
const MAX_RECORD_AGE_SECONDS: i32 = 20 * 3600;

pub async fn checks(
    config: &SdkConfig,
    rules: &Rules,
    stream: Option<&str>,
    named: Option<&str>,
) -> (Vec<Check>, Option<Deployed>) {
    let Some(stream) = stream else { return (Vec::new(), None) };
    let Readers { ours, others, unreadable, .. } = match Readers::of_stream(config, stream, named).await {
        Ok(readers) => readers,
        Err(fault) => {
            let detail = format!("cannot list the stream's readers: {}", fault.in_full());
            let remedy = "doctor must be able to call lambda:ListEventSourceMappings";
            return (vec![Check::fail("readers", detail, remedy)], None);
        }
    };
    // Such a function may be ours, and then its mapping would go unchecked.
    let remedy = "allow lambda:GetFunctionConfiguration on it, or name ours with --function";
    let mut checks: Vec<_> =
        unreadable.iter().map(|error| Check::fail("function", format!("{error:#}"), remedy)).collect();
    if ours.is_empty() && !checks.is_empty() {
        return (checks, None);
    }
    checks.push(readers(ours.len(), &others));
    checks.extend(earlier_streams(config, stream).await);
    let Some((mapping, deployed)) = ours.into_iter().next() else {
        checks.push(match named {
            Some(name) => Check::fail(
                "function",
                format!("{name} does not read this table's stream"),
                "deploy it with this table's stream ARN",
            ),
            None => Check::warn(
                "function",
                "no typestamp function reads this stream",
                "deploy the stack, or name the processor with --function",
            ),
        });
        return (checks, None);
    };
    checks.extend(settings(&mapping));
    checks.extend(last_result(&mapping));
    checks.extend(function(rules, &deployed).await);
    (checks, Some(deployed))
}

/// Such a mapping looks healthy, and gets no record of any later write.
async fn earlier_streams(config: &SdkConfig, stream: &str) -> Option<Check> {
    match readers_of_earlier_streams(config, stream).await {
        Ok(names) if names.is_empty() => None,
        Ok(names) => Some(Check::fail(
            "mapping",
            format!("{} reads an earlier stream of this table, which gets no new record", names.join(" and ")),
            format!("once its IteratorAge is 0, deploy it with {stream}; then run a backfill"),
        )),
        Err(fault) => Some(Check::fail("mapping", "cannot look for mappings on earlier streams", fault.in_full())),
    }
}

fn readers(ours: usize, others: &[String]) -> Check {
    if ours > 1 {
        let remedy = "keep one: two sets of rules can undo each other, and each sends every event";
        return Check::fail("readers", format!("{ours} typestamp functions read this stream"), remedy);
    }
    match others {
        [] => Check::ok("readers", "no other function reads the stream"),
        [other] => Check::warn(
            "readers",
            format!("{other} also reads the stream, and sees each repair as a MODIFY"),
            "make sure that it does not answer a repair with a write",
        ),
        _ => Check::fail(
            "readers",
            format!("{} also read the stream, and a shard serves two readers", others.join(", ")),
            "feed them from routes instead",
        ),
    }
}

fn settings(mapping: &Mapping) -> Vec<Check> {
    let destination = mapping.destination_config().and_then(|config| config.on_failure()?.destination());
    let is_filtered = mapping.filter_criteria().is_some_and(|criteria| !criteria.filters().is_empty());
    let age = mapping.maximum_record_age_in_seconds().unwrap_or(-1);
    let failures = [
        (
            matches!(mapping.state(), Some("Disabled" | "Disabling")),
            "it is disabled",
            "enable it within 24 hours of the last record that it read",
        ),
        (
            !mapping.function_response_types().contains(&FunctionResponseType::ReportBatchItemFailures),
            "it ignores the processor's answer, so unfinished records are lost",
            "add ReportBatchItemFailures to FunctionResponseTypes",
        ),
        (
            !destination.is_some_and(|arn| arn.contains(":s3:")),
            "records that Lambda gives up on are not kept",
            "set an S3 bucket as its on-failure destination",
        ),
        (
            !(0..=MAX_RECORD_AGE_SECONDS).contains(&age),
            "a stuck record can outlive the stream",
            "set MaximumRecordAgeInSeconds to 72000 or less",
        ),
    ];
    let warnings = [
        (
            mapping.starting_position() == Some(&EventSourcePosition::Latest),
            "it starts at LATEST, which can skip records during an update",
            "start at TRIM_HORIZON",
        ),
        (
            is_filtered,
            "it has filters, and what they drop is neither repaired nor routed",
            "filter in the routes instead",
        ),
    ];
    let failed =
        failures.into_iter().filter(|each| each.0).map(|(_, detail, remedy)| Check::fail("mapping", detail, remedy));
    let warned =
        warnings.into_iter().filter(|each| each.0).map(|(_, detail, remedy)| Check::warn("mapping", detail, remedy));
    let checks: Vec<_> = failed.chain(warned).collect();
    if checks.is_empty() {
        vec![Check::ok("mapping", "it reports failures, and keeps what grows too old in S3")]
    } else {
        checks
    }
}

/// A mapping that Lambda cannot poll or invoke still says that it is enabled. Only this tells.
fn last_result(mapping: &Mapping) -> Option<Check> {
    let result = mapping.last_processing_result()?;
    let detail = format!("its last result was: {result}");
    Some(if result.starts_with("OK") || result.starts_with("No records") {
        Check::ok("mapping", detail)
    } else {
        Check::fail("mapping", detail, "read the processor's log and check its role; the stream keeps 24 hours")
    })
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

async fn function(rules: &Rules, deployed: &Deployed) -> Vec<Check> {
    let described = match deployed.describe().await {
        Ok(described) => described,
        Err(error) => return vec![Check::fail("function", format!("{error:#}"), "read its log for the reason")],
    };
    let mut checks = vec![if described.rules == rules.digest() {
        Check::ok("function", format!("{} runs these rules, on typestamp {}", deployed.name, described.version))
    } else {
        Check::fail(
            "function",
            format!("{} runs other rules", deployed.name),
            "deploy these rules before you backfill with them",
        )
    }];
    checks.extend((described.version != VERSION).then(|| {
        let versions = format!("{} is typestamp {}, and this command is {VERSION}", deployed.name, described.version);
        Check::warn(
            "version",
            versions,
            "use the command of the release that is deployed, or `typestamp synth` and deploy again",
        )
    }));
    for (name, _) in
        [("Writes", described.writes), ("Routes", described.routes)].into_iter().filter(|(_, is_on)| !is_on)
    {
        checks.push(Check::warn(
            "function",
            format!("{} are off: it only counts them", name.to_lowercase()),
            format!("when the counts look right, set the stack's {name}, or TYPESTAMP_{}, to on", name.to_uppercase()),
        ));
    }
    checks
}

#[cfg(test)]
mod tests {
    use aws_sdk_lambda::types::{DestinationConfig, OnFailure};

    use super::super::Level;
    use super::*;

    #[test]
    fn a_last_result_that_is_a_problem_fails() {
        let level = |result| last_result(&Mapping::builder().last_processing_result(result).build()).unwrap().status;
        let results = ["OK", "No records processed", "PROBLEM: Function call failed", "FAILED"];
        assert_eq!(results.map(level), [Level::Ok, Level::Ok, Level::Fail, Level::Fail]);
    }

    #[test]
    fn each_setting_that_can_lose_a_record_fails() {
        let sent_to =
            |arn: &str| DestinationConfig::builder().on_failure(OnFailure::builder().destination(arn).build()).build();
        let sound = Mapping::builder()
            .function_response_types(FunctionResponseType::ReportBatchItemFailures)
            .maximum_record_age_in_seconds(3600)
            .destination_config(sent_to("arn:aws:s3:::aside"));
        let cases = [
            (sound.clone(), Level::Ok),
            (sound.clone().set_function_response_types(None), Level::Fail),
            (sound.clone().maximum_record_age_in_seconds(-1), Level::Fail),
            (sound.clone().maximum_record_age_in_seconds(86_400), Level::Fail),
            (sound.clone().destination_config(sent_to("arn:aws:sqs:us-east-1:1:pointers")), Level::Fail),
            (sound.clone().state("Disabled"), Level::Fail),
            (sound.starting_position(EventSourcePosition::Latest), Level::Warn),
        ];
        for (mapping, level) in cases {
            assert_eq!(settings(&mapping.build()).iter().map(|check| check.status).collect::<Vec<_>>(), [level]);
        }
    }
}
