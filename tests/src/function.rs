//! A function's real process behind a Runtime API.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::{Reply, Running, Sandbox, Stub};

pub struct Function {
    pub process: Running,
    invocations: Sender<(String, Duration)>,
    answers: Receiver<Value>,
}

impl Function {
    pub fn start(sandbox: &Sandbox, program: &str) -> Self {
        let ((invocations, pending), (answered, answers)) = (channel::<(String, Duration)>(), channel());
        let pending = Mutex::new(pending);
        let api = Stub::start(move |request| {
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
        let mut command = sandbox.command(program);
        command.env("AWS_LAMBDA_RUNTIME_API", api.url.trim_start_matches("http://")).envs([
            ("AWS_LAMBDA_FUNCTION_NAME", "processor"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ("TYPESTAMP_RULES", "typestamp.toml"),
        ]);
        Self { process: Running::start(&mut command), invocations, answers }
    }

    /// The function's answer, or its error object.
    pub fn invoke(&self, payload: impl ToString, time: Duration) -> Value {
        self.invocations.send((payload.to_string(), time)).unwrap();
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

    /// Every line that it has printed, each of which must be JSON with a time and a level.
    pub fn logs(&self) -> Vec<Value> {
        let lines: Vec<Value> =
            self.process.log().lines().map(|line| serde_json::from_str(line).expect(line)).collect();
        assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
        lines
    }

    /// A metric's total over all invocations.
    pub fn metric(&self, name: &str) -> u64 {
        let is_total = |line: &&Value| line["_aws"]["CloudWatchMetrics"][0]["Dimensions"] == json!([[]]);
        self.logs().iter().filter(is_total).filter_map(|line| line[name].as_u64()).sum()
    }
}
