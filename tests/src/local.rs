//! `typestamp local`, as a test suite uses it.

use serde_json::Value;

use crate::{Aws, Running, Sandbox, Table};

pub struct Local {
    pub process: Running,
    pub table: Table,
}

impl Local {
    /// With the table `docs`.
    pub fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let process = Running::start(
            sandbox.command("typestamp").args(["local", "--port", "0", "--json", "--table", "docs"]).args(flags),
        );
        process.wait_until(|log| log.contains("\"address\"") || log.contains("error"));
        let log = process.log();
        let address: Value = log.lines().find_map(|line| serde_json::from_str(line).ok()).expect(&log);
        Self { table: Table { aws: Aws::at(address["url"].as_str().unwrap()), name: "docs" }, process }
    }

    /// The answer's text, since a `Value` cannot hold every item.
    pub fn post(&self, action: &str) -> String {
        self.table.aws.rest("local", "POST", &format!("/_typestamp/{action}"), "")
    }

    pub fn settle(&self) -> Vec<Value> {
        serde_json::from_str::<Value>(&self.post("settle")).unwrap()["events"].as_array().unwrap().clone()
    }
}
