//! JSON logs that Lambda's level filter understands.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt as _;
use tracing_subscriber::util::SubscriberInitExt as _;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Leaves a subscriber that the program has already set.
pub fn init_logging() {
    let level =
        std::env::var("AWS_LAMBDA_LOG_LEVEL").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // Below this level, the SDK and the runtime log payloads.
    let capped =
        ["aws_", "lambda_runtime", "hyper", "rustls", "h2"].map(|crates| (crates, level.min(LevelFilter::WARN)));
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_span_list(false);
    let _ = tracing_subscriber::registry()
        .with(json)
        .with(Targets::new().with_default(level).with_targets(capped))
        .try_init();
}

/// `INFO`, or the level above it from which Lambda keeps a line.
pub fn lowest_kept_level() -> &'static str {
    let level = std::env::var("AWS_LAMBDA_LOG_LEVEL").unwrap_or_default();
    ["WARN", "ERROR", "FATAL"].into_iter().find(|name| name.eq_ignore_ascii_case(&level)).unwrap_or("INFO")
}

/// Logs why a function stops, and gives an error that `main` prints legibly.
pub fn log_exit(reason: Error) -> Error {
    #[derive(thiserror::Error)]
    #[error("{0}")]
    struct Stopped(String);
    impl std::fmt::Debug for Stopped {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str(&self.0)
        }
    }

    tracing::error!(%reason, "cannot run");
    Box::new(Stopped(reason.to_string()))
}
