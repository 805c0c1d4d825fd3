//! What a function is told by its environment and by Lambda.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::Error;
use crate::batch::Settings;

/// Looks up an environment variable, or what stands in for one.
pub type Variables<'v> = &'v dyn Fn(&str) -> Option<String>;

/// A template passes an empty value for a setting that was left out.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn rules_path() -> std::io::Result<PathBuf> {
    match variable("TYPESTAMP_RULES") {
        Some(path) => Ok(PathBuf::from(path)),
        None => Ok(std::env::current_exe()?.with_file_name("typestamp.toml")),
    }
}

pub fn settings_from_environment() -> Result<Settings, String> {
    let switch = |name: &str| match variable(name).map(|value| value.trim().to_lowercase()).as_deref() {
        None | Some("on") => Ok(true),
        Some("off") => Ok(false),
        Some(other) => Err(format!("{name} is `{other}`; set it to `on` or `off`")),
    };
    Ok(Settings {
        table: variable("TYPESTAMP_TABLE"),
        writes: switch("TYPESTAMP_WRITES")?,
        routes: switch("TYPESTAMP_ROUTES")?,
    })
}

/// The runtime panics without these.
pub fn require_lambda() -> Result<(), Error> {
    let needed = [
        "AWS_LAMBDA_RUNTIME_API",
        "AWS_LAMBDA_FUNCTION_NAME",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE",
        "AWS_LAMBDA_FUNCTION_VERSION",
    ];
    match needed.into_iter().find(|name| std::env::var_os(name).is_none()) {
        Some(name) => {
            Err(format!("{name} is not set: this program runs on Lambda, or under `cargo lambda watch`").into())
        }
        None => Ok(()),
    }
}

/// When to stop working, so that the answer still arrives in time.
pub fn deadline(context: &lambda_runtime::Context, most_reserved: Duration) -> Instant {
    let left = time_left(Duration::from_millis(context.deadline), SystemTime::now());
    let reserved = (left / 10).clamp(Duration::from_millis(100), most_reserved);
    Instant::now() + left.saturating_sub(reserved)
}

/// Lambda gives a time since 1970. `cargo lambda watch` gives the time allowed in its place, and a
/// test's default context gives zero.
fn time_left(deadline: Duration, now: SystemTime) -> Duration {
    const LONGEST_ALLOWED: Duration = Duration::from_secs(86_400);
    const LAMBDAS_LIMIT: Duration = Duration::from_secs(900);
    if deadline.is_zero() {
        return LAMBDAS_LIMIT;
    }
    if deadline <= LONGEST_ALLOWED {
        return deadline;
    }
    (SystemTime::UNIX_EPOCH + deadline).duration_since(now).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deadline_is_a_time_or_else_a_duration() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let left = [1_800_000_060, 1_799_999_999, 600, 0]
            .map(|seconds| time_left(Duration::from_secs(seconds), now).as_secs());
        assert_eq!(left, [60, 0, 600, 900]);
    }
}
