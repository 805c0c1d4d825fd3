//! A deployed function: its variables, and calls to it.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use aws_config::SdkConfig;
use aws_sdk_lambda::primitives::Blob;
use typestamp_core::rules::Rules;
use typestamp_engine::aws::{call_with_retries, fault_of};
use typestamp_engine::function::{DESCRIBE, Description, GET_RULES, variable};
use typestamp_engine::retry::{Cause, Fault};
use typestamp_engine::targets::lambda;

#[derive(Clone)]
pub struct Deployed {
    client: aws_sdk_lambda::Client,
    pub name: String,
    pub arn: String,
    pub variables: HashMap<String, String>,
    /// False on a managed runtime, such as Node.js.
    pub may_be_rust: bool,
}

impl Deployed {
    pub async fn read(config: &SdkConfig, name: &str) -> Result<Self> {
        let client = aws_sdk_lambda::Client::new(config);
        let request = client.get_function_configuration().function_name(name);
        let found = call_with_retries(&lambda::ERRORS, || request.clone().send()).await;
        let found = found.with_context(|| format!("cannot read the function {name}"))?;
        Ok(Self {
            client,
            name: name.to_owned(),
            may_be_rust: found.runtime().is_none_or(|runtime| runtime.as_str().starts_with("provided")),
            arn: found.function_arn.unwrap_or_default(),
            variables: found.environment.and_then(|each| each.variables).unwrap_or_default(),
        })
    }

    pub async fn describe(&self) -> Result<Description> {
        let described = async { anyhow::Ok(serde_json::from_slice(&self.invoke(DESCRIBE.to_owned()).await?)?) };
        described.await.with_context(|| format!("{} does not answer", self.name))
    }

    pub async fn rules(&self) -> Result<Rules> {
        let asked = async { anyhow::Ok(serde_json::from_slice::<String>(&self.invoke(GET_RULES.to_owned()).await?)?) };
        let source = asked.await.with_context(|| format!("{} does not tell its rules", self.name))?;
        Ok(Rules::parse(&source, &self.name)?)
    }

    pub async fn invoke(&self, payload: String) -> Result<Vec<u8>, Fault> {
        invoke(&self.client, &self.name, payload).await
    }
}

/// With a function, only its own variables count: one left in the shell could send its events elsewhere.
pub fn variable_of(deployed: Option<&Deployed>, name: &str) -> Option<String> {
    match deployed {
        Some(function) => function.variables.get(name).cloned().filter(|value| !value.is_empty()),
        None => variable(name),
    }
}

pub async fn invoke(client: &aws_sdk_lambda::Client, function: &str, payload: String) -> Result<Vec<u8>, Fault> {
    let invoked = client.invoke().function_name(function).payload(Blob::new(payload)).send().await;
    let invoked = invoked.map_err(|error| fault_of(&lambda::ERRORS, &error))?;
    let body = invoked.payload.map(Blob::into_inner).unwrap_or_default();
    match invoked.function_error {
        Some(_) => {
            let message = error_message(&String::from_utf8_lossy(&body));
            Err(Fault::new(Cause::Record, format!("the function failed: {message}")))
        }
        None => Ok(body),
    }
}

/// The words of a function's error object, which is JSON, and which may hold another.
pub fn error_message(text: &str) -> String {
    let object = serde_json::from_str::<serde_json::Value>(text).unwrap_or_default();
    object["errorMessage"].as_str().map_or_else(|| text.to_owned(), error_message)
}
