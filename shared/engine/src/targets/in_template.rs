//! ARNs in a CloudFormation template. Where an address has a variable, only the deployment knows its form.

use serde_json::{Value, json};

use crate::aws::Account;

pub const STACK: Account<'static> = Account { region: "${AWS::Region}", id: "${AWS::AccountId}" };
/// What an address may hold. It leaves out IAM's wildcards, and all that a template would read as its own syntax.
pub const ADDRESS_LETTERS: &str = "A-Za-z0-9_.:/-";

pub(super) fn substituted(text: &str) -> Value {
    match text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|name| !name.contains('}')) {
        Some(name) => json!({ "Ref": name }),
        None if text.contains("${") => json!({ "Fn::Sub": text }),
        None => json!(text),
    }
}

pub(super) fn select(position: usize, separator: &str, text: &Value) -> Value {
    json!({ "Fn::Select": [position, { "Fn::Split": [separator, text] }] })
}

/// What follows `start` in the address or, if it does not start so, in `otherwise`.
///
/// Both are put in one list, and the first that starts so is taken. No address has a comma. A condition would be
/// plainer, but CloudFormation allows no other resource's value in one.
pub(super) fn after(start: &str, address: &str, otherwise: &str) -> Value {
    select(1, &format!(",{start}"), &substituted(&format!(",{address},{otherwise}")))
}

pub(super) fn name_or_arn_pattern() -> String {
    format!("^[${ADDRESS_LETTERS}]+$")
}

/// For an address that is a name or an ARN. `by_name` is its ARN in [`STACK`] if it is a name.
pub(super) fn of_name_or_arn(address: &str, by_name: &str) -> Value {
    let by_name = by_name.replacen("arn:aws:", "arn:${AWS::Partition}:", 1);
    if address.starts_with("arn:") {
        substituted(address)
    } else if address.starts_with("${") {
        json!({ "Fn::Sub": ["arn:${Rest}", { "Rest": after("arn:", address, &by_name) }] })
    } else {
        substituted(&by_name)
    }
}
