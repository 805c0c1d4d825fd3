//! What both Lambda functions need: their settings, their logs, and what the command may ask of them.

mod control;
mod environment;
mod shutdown;

pub use crate::logging::{init_logging, log_exit, lowest_kept_level};
pub use control::{DESCRIBE, Description, GET_RULES, answer_control_request, is_control_request, replay_request};
pub use environment::{Variables, deadline, require_lambda, rules_path, settings_from_environment, variable};
pub use shutdown::listen_for_shutdown;

/// Any error, as `lambda_runtime` takes it.
type Error = Box<dyn std::error::Error + Send + Sync>;
