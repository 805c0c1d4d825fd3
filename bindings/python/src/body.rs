//! The puts and updates inside a request's body. Editing that, and not the parameters, spares botocore the work of
//! checking and serialising our part.

use serde_json::{Map, Value, json};
use typestamp_core::attach::{self, Edit, Step};
use typestamp_core::rules::Rules;

/// Each with its table. A transaction's other actions keep their places, since a cancellation gives its reasons by position.
fn writes_in<'b>(operation: &str, body: &'b mut Value) -> Option<Vec<(Value, Option<&'b mut Value>)>> {
    let with_table =
        |write: Option<&'b mut Value>| (write.as_ref().map_or(json!(""), |write| write["TableName"].clone()), write);
    Some(match operation {
        "BatchWriteItem" => {
            let of_table = |(table, actions): (&'b String, &'b mut Value)| {
                actions
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .map(move |action| (json!(table), action.get_mut("PutRequest")))
            };
            body.get_mut("RequestItems")?.as_object_mut()?.iter_mut().flat_map(of_table).collect()
        }
        "TransactWriteItems" => {
            let of_action = |action: &'b mut Value| {
                with_table(action.get_mut(if action.get("Put").is_some() { "Put" } else { "Update" }))
            };
            body.get_mut("TransactItems")?.as_array_mut()?.iter_mut().map(of_action).collect()
        }
        _ => vec![with_table(Some(body))],
    })
}

fn apply(edit: Edit, write: &mut Map<String, Value>) -> Option<()> {
    write.extend(edit.members);
    let within = write.entry(edit.within).or_insert_with(|| json!({})).as_object_mut()?;
    within.append(&mut serde_json::from_str(edit.set.get()).ok()?);
    within.retain(|name, _| !edit.remove.contains(name));
    if within.is_empty() {
        write.remove(edit.within);
    }
    Some(())
}

/// `call` is the JSON of an [`attach::Call`] without its writes. Gives the step, the attributes to hide, and any edited body.
pub fn plan(rules: &Rules, operation: &str, body: &[u8], call: &str) -> Option<(Step, Vec<String>, Option<Vec<u8>>)> {
    let mut body: Value = serde_json::from_slice(body).ok()?;
    let writes = writes_in(operation, &mut body)?;
    let as_json = |(table, write): &(Value, Option<&mut Value>)| match write {
        Some(write) if write.get("TableName").is_some() => serde_json::to_string(write).ok(),
        Some(put) => serde_json::to_string(&json!({ "TableName": table, "Item": put["Item"] })).ok(),
        None => Some("{}".to_owned()),
    };
    let texts: Vec<_> = writes.iter().map(as_json).collect::<Option<_>>()?;
    let call = format!(r#"{{"writes":[{}],{}"#, texts.join(","), call.strip_prefix('{')?);
    let mut step = attach::step(rules, serde_json::from_str(&call).ok()?);
    let (edits, mut hidden) = (std::mem::take(&mut step.edits), Vec::new());
    if edits.is_empty() {
        return Some((step, hidden, None));
    }
    for (mut edit, write) in edits.into_iter().zip(writes).filter_map(|(edit, (_, write))| edit.zip(write)) {
        hidden.append(&mut edit.hide);
        apply(edit, write.as_object_mut()?)?;
    }
    Some((step, hidden, Some(serde_json::to_vec(&body).ok()?)))
}
