//! A function's real process behind a Runtime API.

use std::cell::Cell;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::{Reply, Request, Running, Sandbox, Stub};

/// How the Runtime API takes an extension.
#[derive(Clone, Copy, PartialEq)]
pub enum Extensions {
    Accepted,
    Refused,
    Unanswered,
    /// After the function has stopped waiting.
    AcceptedLate,
}

pub struct Function {
    pub process: Running,
    pub api: Stub,
    invocations: Sender<(String, Duration)>,
    answers: Receiver<Value>,
    batches: Cell<usize>,
}

fn answer_extension(request: &Request, extensions: Extensions) -> Reply {
    if request.operation == "GET" || extensions == Extensions::Unanswered {
        loop {
            std::thread::park();
        }
    }
    if extensions == Extensions::AcceptedLate {
        std::thread::sleep(Duration::from_secs(2));
    }
    match extensions {
        Extensions::Accepted | Extensions::AcceptedLate => {
            Reply { headers: vec![("lambda-extension-identifier", "7".to_owned())], ..Reply::ok("{}") }
        }
        _ => Reply::error(403, "Extension.Forbidden", ""),
    }
}

impl Function {
    pub fn start(sandbox: &Sandbox, program: &str) -> Self {
        Self::start_with(sandbox, program, Extensions::Accepted)
    }

    /// `TEST_PROCESSOR` names a program to run in place of this build's processor, such as one for arm64.
    pub fn start_with(sandbox: &Sandbox, program: &str, extensions: Extensions) -> Self {
        let other = std::env::var("TEST_PROCESSOR").ok().filter(|_| program == "processor");
        let ((invocations, pending), (answered, answers)) = (channel::<(String, Duration)>(), channel());
        let pending = Mutex::new(pending);
        let api = Stub::start(move |request| {
            if request.path.contains("/extension/") {
                return answer_extension(request, extensions);
            }
            if request.operation == "POST" {
                let _ = answered.send(request.json());
                return Reply { status: 202, ..Reply::ok("") };
            }
            let Ok((payload, time)) = pending.lock().unwrap().recv() else { return Reply::error(500, "Over", "") };
            let deadline = (SystemTime::now() + time).duration_since(UNIX_EPOCH).unwrap().as_millis().to_string();
            let headers =
                vec![("lambda-runtime-aws-request-id", "1".to_owned()), ("lambda-runtime-deadline-ms", deadline)];
            Reply { headers, ..Reply::ok(payload) }
        });
        let mut command = sandbox.command(other.as_deref().unwrap_or(program));
        command.env("AWS_LAMBDA_RUNTIME_API", api.url.trim_start_matches("http://")).envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "processor"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ("TYPESTAMP_RULES", "typestamp.toml"),
        ]);
        Self { process: Running::start(&mut command), api, invocations, answers, batches: Cell::new(0) }
    }

    /// The function's answer, or its error object.
    pub fn invoke(&self, payload: impl ToString, time: Duration) -> Value {
        let payload = payload.to_string();
        self.batches.update(|batches| batches + usize::from(payload.contains(r#""Records""#)));
        self.invocations.send((payload, time)).unwrap();
        self.answers
            .recv_timeout(time + Duration::from_secs(60))
            .unwrap_or_else(|_| panic!("no answer:\n{}", self.process.log()))
    }

    /// The sequence number that it reports, if any.
    pub fn process(&self, records: &[Value]) -> Option<String> {
        let answer = self.invoke(json!({ "Records": records }), Duration::from_secs(60));
        let failures = answer["batchItemFailures"].as_array().unwrap_or_else(|| panic!("{answer}"));
        failures.first().map(|failure| failure["itemIdentifier"].as_str().unwrap().to_owned())
    }

    /// Every line, once the function has printed the counts that it gathered.
    pub fn logs(&self) -> Vec<Value> {
        if self.batches.get() > 1 {
            self.invoke(typestamp_engine::function::DESCRIBE, Duration::from_secs(60));
        }
        self.printed()
    }

    /// Every line so far, each of which must be JSON with a time and a level.
    pub fn printed(&self) -> Vec<Value> {
        let lines: Vec<Value> =
            self.process.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
        lines
    }

    /// A metric's total over all invocations.
    pub fn metric(&self, name: &str) -> u64 {
        total(&self.logs(), name)
    }

    /// As Lambda ends it.
    pub fn shut_down(&mut self) -> ExitStatus {
        let id = self.process.child.id().to_string();
        assert!(Command::new("sh").args(["-c", "kill -TERM $0", &id]).status().unwrap().success());
        self.process.child.wait().unwrap()
    }
}

pub fn total(lines: &[Value], metric: &str) -> u64 {
    let is_total = |line: &&Value| line["_aws"]["CloudWatchMetrics"][0]["Dimensions"] == json!([[]]);
    lines.iter().filter(is_total).filter_map(|line| line[metric].as_u64()).sum()
}
